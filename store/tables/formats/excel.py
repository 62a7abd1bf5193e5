"""One sheet of a workbook."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import fastexcel
import numpy as np
import polars as pl

from ...base.errors import InputError, did_you_mean
from ...base.events import Listener, Notice
from ...base.wording import listed, option_name, quoted
from ...files.limits import MAX_SHEET_CELLS, check_unpacked
from ...files.stream import File
from ..options import ReadOptions
from .frames import THREE_DECIMALS
from .header import SAMPLE_ROWS, find_header
from .odd_rows import OddRows
from .reader import Block, Reader
from .totals import without_totals

_CELL = re.compile(rb"""<(?:\w+:)?c r=["']([A-Z]+)([0-9]+)["'][^>]*(?<!/)>""")


class ExcelReader(Reader):
    def __init__(self, file: File, options: ReadOptions, listener: Listener) -> None:
        with _opened(file) as book:
            sheet = _choose(book, options.sheet, file.name, listener)
            cells = _cells(book, sheet)
        head = [[cell or "" for cell in row] for row in cells.head(SAMPLE_ROWS).rows()]
        header = find_header(head, file.name, options.header, listener)
        body = _unmistakable(book, sheet, cells)[header.row + 1 :]
        odd, lines = OddRows(file.name, self.unit), np.arange(len(body)) + header.row + 2
        filled = odd.with_values(body, lines, len(header.names))
        names = dict(enumerate(header.names, header.start))
        columns = [
            column.alias(names.get(at, f"column_{at + 1 - header.start}"))
            for at, column in enumerate(body.filter(filled).get_columns())
            if at in names or column.count()
        ]
        repeated = header.written if len(columns) == len(header.names) else ()
        block = odd.without_headers(pl.DataFrame(columns), lines[filled], repeated)
        self.columns = block[0].columns
        self._blocks = [
            (pl.DataFrame([_typed(c.alias("")).alias(c.name) for c in frame]), lines)
            for frame, lines in without_totals([block], lambda: [block], odd)
        ]
        odd.announce(listener)

    def blocks(self) -> Iterator[Block]:
        return iter(self._blocks)


def table_sheets(file: File) -> list[str]:
    """The visible sheets that hold more than one row; first, the one that is read by default."""
    with _opened(file) as book:
        widths = {name: width for name, (rows, width) in _sizes(book).items() if rows > 1}
    return sorted(widths, key=lambda name: widths[name] < 2)


@contextmanager
def _opened(file: File) -> Iterator[fastexcel.ExcelReader]:
    try:
        _check_size(file)
        with file.open() as stream:
            book = fastexcel.read_excel(stream.read())
        yield book
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise file.error(
            "is not a workbook that can be read: it may be damaged, protected by a password, "
            "or another kind of archive."
        ) from error


def _sizes(book: fastexcel.ExcelReader) -> dict[str, tuple[int, int]]:
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
    return {s.name: (s.total_height, s.width) for s in sheets if s.visible == "visible"}


def _choose(book: fastexcel.ExcelReader, sheet: str | None, table: str, listener: Listener) -> str:
    names = book.sheet_names
    every = listed(map(quoted, names), len(names), 20)
    if sheet is not None:
        for name in sorted(names, key=lambda name: name != sheet):
            if name.casefold() == sheet.casefold():
                return name
        if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
            return names[int(sheet) - 1]
        hint = did_you_mean(sheet, names) or f" Its sheets are {every}."
        raise InputError(f"{table} has no sheet {quoted(sheet)}.{hint}", file=table)
    if len(names) == 1:
        return names[0]
    sizes = _sizes(book)
    tables = [name for name, size in sizes.items() if min(size) > 1]
    chosen = (tables or [name for name, size in sizes.items() if min(size)] or names)[0]
    other = f"{option_name('sheet')} picks another"
    text = f"{table} has the sheets {every}; {quoted(chosen)} was read. {other}."
    listener(Notice(text, "warning" if len(tables) > 1 else "note", table))
    return chosen


def _cells(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    text = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    exact = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for shown, number in zip(text.get_columns(), exact.get_columns(), strict=True):
        # As text, the library rounds numbers to nine decimals.
        rounded = (shown.cast(pl.Float64, strict=False) != number).fill_null(False)
        whole = number.cast(pl.String).zip_with(rounded, shown).str.strip_chars()
        columns.append(whole.str.replace(r"^([0-9-]{10}) 00:00:00$", "${1}").replace("", None))
    return pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])


def _unmistakable(book: fastexcel.ExcelReader, sheet: str, cells: pl.DataFrame) -> pl.DataFrame:
    """The cells with the number 1.234 as 1.2340, unlike the text 1.234, which may be thousands."""
    doubtful = cells.select(pl.all().str.contains(THREE_DECIMALS).fill_null(False))
    if not any(column.any() for column in doubtful):
        return cells
    # Asked for booleans, the library gives null for text alone.
    typed = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="boolean").to_polars()
    return pl.DataFrame(
        [
            (text + "0").zip_with(doubt & flags.is_not_null(), text)
            for text, doubt, flags in zip(cells, doubtful, typed, strict=True)
        ]
    )


def _typed(text: pl.Series) -> pl.Series:
    """Numbers where every cell is written as the library writes a number; 007 stays text."""
    if text.count() and text.str.contains(r"^-?(?:0|[1-9][0-9]{0,14})$").all():
        return text.cast(pl.Int64)
    number = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*[1-9]|\.[0-9]{2}[1-9]0)?(?:e[-+]?[0-9]+)?$"
    numbers = text.str.contains(number) & ~text.str.contains(THREE_DECIMALS)
    return text.cast(pl.Float64) if text.count() and numbers.all() else text


def _check_size(file: File) -> None:
    if not file.magic.startswith(b"PK"):
        return
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        check_unpacked(file.name, file.size, sum(part.file_size for part in archive.infolist()))
        for part in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
                continue
            # The library allocates the whole rectangle, so one far cell could take all memory.
            rows = columns = 0
            with archive.open(part) as xml:
                tail = b""
                while chunk := xml.read(2**20):
                    if found := _CELL.findall(tail + chunk):
                        letters, numbers = map(set, zip(*found, strict=True))
                        rows = max(rows, *(int(number[:12]) for number in numbers))
                        columns = max(columns, *map(_column_number, letters))
                    tail = chunk[-200:]
            if rows * columns > MAX_SHEET_CELLS:
                raise file.error(
                    f"has a sheet that reaches row {rows:,} and column {columns:,}; "
                    f"the limit is {MAX_SHEET_CELLS:,} cells. Delete stray cells, or use CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters[:6])))
