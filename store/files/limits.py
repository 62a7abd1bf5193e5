"""How large a table or a document may be. A limit is checked before the memory is spent."""

import polars as pl

from ..base.arrays import Ints
from ..base.errors import InputError

MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_CATEGORIES = 1_000
MAX_CELL_CHARACTERS = 4_000_000
MAX_LINE_CHARACTERS = 16_000_000
MAX_CELLS_IN_MEMORY = 500_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_PAGES = 2_000
UNPACKED_BYTES = 100 * 2**20
UNPACKED_RATIO = 200


def check_columns(name: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has {count:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Keep the columns that matter.",
            file=name,
        )


def check_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS_IN_MEMORY:
        raise InputError(
            f"{name} has over {MAX_CELLS_IN_MEMORY:,} cells, the limit for a table that is read "
            "whole. Take a sample of its rows.",
            file=name,
        )


def check_pages(name: str, count: int) -> None:
    if count > MAX_PAGES:
        cause = f"has {count:,} pages; the limit is {MAX_PAGES:,}. Split it."
        raise InputError(f"{name} {cause}", file=name, cause=cause)


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        cause = (
            f"decompresses to over {UNPACKED_BYTES // 2**20} MB and over {UNPACKED_RATIO} times "
            "its size, which is the limit. If you trust it, save it as plain CSV or text."
        )
        raise InputError(f"{name} {cause}", file=name, cause=cause)


def check_lengths(cells: pl.DataFrame, lines: Ints, name: str, unit: str) -> None:
    for column in cells.select(pl.col(pl.String)).get_columns():
        if (long := column.str.len_chars() > MAX_CELL_CHARACTERS).any():
            line = int(lines[long.arg_true()[0]])
            raise InputError(
                f"{name}, {unit} {line}: a cell is longer than the limit of "
                f"{MAX_CELL_CHARACTERS:,} characters. Shorten it, or close a quote left open.",
                file=name,
                line=line,
            )
