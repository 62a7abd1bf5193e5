"""A large file, read once by the rules for a small one, and from then on queried as Parquet.

A Parquet file stays in place if SQL can give each column as the reader would. Any other file
streams into a typed copy in the cache.
"""

import pickle
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice, Progress
from ...store.files.atomic import writing_file
from ...store.files.cache import SourceCache
from ...store.files.database import quote_name, quote_text
from ...store.files.manifest import digest
from ...store.files.stream import File
from ...store.schema.typed import LEARNT_ROWS, TypedColumn, Typing
from ...store.tables.cells.missing import ANYWHERE
from ...store.tables.raw import RawTable
from ...store.tables.source import WORKBOOK_MAGIC, TableSource
from ...tools.sql.backends.backend import Sample
from ...tools.sql.backends.duckdb_tables import SMALL_INTEGERS
from ...tools.sql.backends.parquet_file import ROW_NUMBER, ParquetBackend
from ...tools.sql.backends.stored_table import StoredTable
from ...tools.sql.table import Table, exact_type, plain_frame

LARGE_CELLS = 2_000_000
_BATCH_CELLS = 500_000
_MOST_ODD_CELLS = 100
_SPACES = [code for code in range(0x3001) if chr(code).isspace()]


@dataclass(frozen=True)
class LargeFile:
    first: RawTable
    """Its first rows, with the layout of the whole."""
    typed: dict[str, TypedColumn]
    """Of those rows."""
    rows: int
    columns: list[str]
    """An expression over the Parquet file for each column, followed by those beside it."""
    copy: str | None
    """The name of that file in the cache; None if it is the user's own."""
    notices: list[Notice]
    totals: RawTable | None = None

    def stored(self, sample: Table, path: Path) -> StoredTable:
        cache = SourceCache(path, always=True)
        backend = ParquetBackend(cache.folder / self.copy if self.copy else path, cache)
        names = [column.sql_name for field in sample.fields.values() for column in field.family]
        columns = dict(zip(names, self.columns, strict=True))
        return StoredTable(backend, "", sample, Sample(sample.frame, self.rows), columns)


def large_file(
    source: TableSource, path: Path, heard: list[Notice], listener: Listener
) -> LargeFile | None:
    """None for a file that is better read whole. `heard` is where the reader's notices gather."""
    if not path.is_file() or not _is_large(source, path):
        return None
    cache, layout = SourceCache(path, always=True), source.layout
    try:
        folder = cache.folder
    except InputError as error:
        listener(
            Notice(f"{error} So {source.name} is read whole. TABTHINK_CACHE names another folder.")
        )
        return None
    key = digest([source.options.identity(), source.name, source.number, source.columns, _code()])
    about, copy = folder / f"{key[:32]}.pickle", folder / f"{key[:32]}.parquet"
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        found: LargeFile = pickle.loads(about.read_bytes())
        if found.copy is None or copy.is_file():
            vars(layout).update(vars(found.first.layout))
            return found
    made = _in_place(source, ParquetBackend(path, cache)) if _is_parquet(path) else None
    if (made := made or _copied(source, copy, listener)) is None:
        return None
    totals = source.totals() if layout.totals else None
    made = replace(made, notices=[*heard, *made.notices], totals=totals)
    with writing_file(about) as temporary:
        temporary.write_bytes(pickle.dumps(made))
    return made


def _is_large(source: TableSource, path: Path) -> bool:
    if _is_parquet(path):
        return source.count() > max(LEARNT_ROWS, LARGE_CELLS / max(len(source.columns), 1))
    return not File(path).magic.startswith(WORKBOOK_MAGIC) and SourceCache(path).is_worthwhile


def _is_parquet(path: Path) -> bool:
    return File(path).magic.startswith(b"PAR1\x15")


@cache
def _code() -> list[int]:
    """What one version of the reader has cached is of no use to another."""
    root = Path(__file__).parents[2]
    files = [*sorted(root.glob("store/**/*.py")), root / "tools/sql/table.py", Path(__file__)]
    return [file.stat().st_mtime_ns for file in files]


def _copied(source: TableSource, path: Path, listener: Listener) -> LargeFile | None:
    """A late cell may change how a column is read, and then the writing starts again."""
    import pyarrow.parquet as pq

    size, task = max(LEARNT_ROWS, _BATCH_CELLS // len(source.columns)), f"Reading {source.name}"
    typing, faults = Typing(), set(source.layout.faults)
    with writing_file(path) as temporary:
        while True:
            made, rows = None, 0
            typed: dict[str, TypedColumn] | None = {}
            with ExitStack() as stack:
                for raw in source.batches(size):
                    if (typed := typing.read(raw)) is None:
                        break
                    cells, columns = _packed(raw, typed)
                    if made is None:
                        made = LargeFile(*_first_rows(raw, typed), 0, columns, path.name, [])
                        # Only a column of few values gains from a dictionary, which is slow to try.
                        few = [c.name for c in cells if 10 * c.to_physical().n_unique() < len(c)]
                        opening = {"use_dictionary": few, "store_decimal_as_integer": True}
                        writer = pq.ParquetWriter(temporary, cells.to_arrow().schema, **opening)
                        stack.enter_context(writer)
                    made.columns[:] = map(max, made.columns, columns)  # The wider of two decimals.
                    writer.write_table(cells.to_arrow())
                    listener(Progress(task, rows := rows + len(raw)))
            if faults != set(source.layout.faults):
                typing, faults = Typing(), set(source.layout.faults)
            elif typed is not None:
                break
        temporary.touch()
    listener(Progress(task, rows, rows))
    return made and replace(made, rows=rows, notices=typing.notices())


def _family(column: TypedColumn) -> list[pl.Series]:
    return [cells for cells in (column.values, column.parsed, column.units) if cells is not None]


def _packed(raw: RawTable, typed: dict[str, TypedColumn]) -> tuple[pl.DataFrame, list[str]]:
    """The columns as the copy holds them, and the expressions that unpack them."""
    packed, columns = {}, list[str]()
    for name, cells in ((n, cells) for n, column in typed.items() for cells in _family(column)):
        place = expression = f"c{len(columns)}"
        if isinstance(cells.dtype, pl.Decimal):
            # The reader's own decimals have at most 15 digits, and short ones are quick to scan.
            own = not raw.frame[name].dtype.is_decimal()
            cells = cells.cast(pl.Decimal(18, cells.dtype.scale)) if own else cells
            expression += _decimal_cast(cells.dtype, 0 if own else cells.abs().max())
        elif cells.dtype == pl.Duration:
            cells, expression = cells.dt.total_microseconds(), f"to_microseconds({place})"
        elif cells.dtype not in (pl.String, pl.Date):
            cells = plain_frame(cells.to_frame()).to_series()
        packed[place] = cells
        columns.append(expression)
    return pl.DataFrame(packed), columns


def _decimal_cast(dtype: Any, largest: Any = 0) -> str:
    wide = exact_type(dtype, largest or 0)
    return f"::DECIMAL({wide.precision}, {wide.scale})"


def _first_rows(
    raw: RawTable, typed: dict[str, TypedColumn]
) -> tuple[RawTable, dict[str, TypedColumn]]:
    def head(cells: pl.Series | None) -> pl.Series | None:
        return None if cells is None else cells.head(LEARNT_ROWS)

    heads = {
        name: replace(
            c, values=c.values.head(LEARNT_ROWS), parsed=head(c.parsed), units=head(c.units)
        )
        for name, c in typed.items()
    }
    return raw.take(slice(LEARNT_ROWS)), heads


def _in_place(source: TableSource, backend: ParquetBackend) -> LargeFile | None:
    """SQL finds the cells that the first rows may not stand for, and the reader decides on them."""
    import pyarrow.parquet as pq

    if ROW_NUMBER in map(str.lower, pq.read_schema(backend.path).names):
        return None
    first, typing, declared = (
        next(source.batches(LEARNT_ROWS)),
        Typing(),
        backend.schema("").columns,
    )
    columns: dict[str, str] = {}
    for name in source.columns:
        alone = replace(first, frame=first.frame.get_column(name).to_frame())
        if name not in declared or not (
            found := _expression(alone, name, declared[name], typing, backend)
        ):
            return None
        columns[name] = found
    typed = typing.read(first)
    assert typed is not None
    return LargeFile(first, typed, source.count(), list(columns.values()), None, typing.notices())


def _expression(
    first: RawTable, name: str, declared: str, typing: Typing, backend: ParquetBackend
) -> str | None:
    cell, typed = quote_name(name), (typing.read(first) or typing.read(first) or {})[name]
    dtype, given = typed.values.dtype, first.frame[name].dtype

    def odd_cells(test: str) -> pl.Series:
        query = f"SELECT DISTINCT {cell} FROM {backend.source('')} WHERE {test}"
        return backend.read(f"{query} LIMIT {_MOST_ODD_CELLS + 1}").to_series()

    def reading(cells: pl.Series) -> pl.Series | None:
        """None if they changed the column's."""
        read = typing.read(replace(first, frame=cells.to_frame(name), lines=np.arange(len(cells))))
        return None if read is None else read[name].values

    if len(_family(typed)) > 1:
        return None
    if declared == "VARCHAR" and dtype == pl.String and typed.values.count():
        words, spaces = sorted({*ANYWHERE, "NA", "na"}), ", ".join(map(str, _SPACES))
        ends = (f"unicode({end})" for end in (cell, f"{cell}[-1]"))
        padded = (f"CASE WHEN {e} NOT BETWEEN 33 AND 126 THEN {e} IN ({spaces}) END" for e in ends)
        odd = pl.concat(
            [
                odd_cells(f"{cell} IN ({', '.join(map(quote_text, words))})"),
                odd_cells(" OR ".join(padded)),
            ]
        )
        if len(odd) > _MOST_ODD_CELLS or (read := reading(odd)) is None:
            return None
        changed = ((old, new) for old, new in zip(odd, read, strict=True) if old != new)
        cases = " ".join(
            f"WHEN {quote_text(old)} THEN {'NULL' if new is None else quote_text(new)}"
            for old, new in changed
        )
        return f"CASE {cell} {cases} ELSE {cell} END" if cases else cell
    if declared in ("FLOAT", "DOUBLE") and given.is_float():
        number = cell if declared == "DOUBLE" else f"{cell}::VARCHAR::DOUBLE"
        if isinstance(dtype, pl.Decimal):
            size = f"1e{dtype.scale}"
            inexact = f"round({cell} * {size}) / {size} <> {cell} OR abs({cell}) * {size} >= 1e15"
            unfit = odd_cells(f"NOT isnan({cell}) AND ({inexact})")
            if len(unfit):
                return (
                    _expression(first, name, declared, typing, backend)
                    if reading(unfit) is None
                    else None
                )
            number = cell + _decimal_cast(dtype)
        finite = f"isfinite({cell})"
        return (
            f"CASE WHEN {finite} THEN {number} END" if len(odd_cells(f"NOT {finite}")) else number
        )
    if isinstance(dtype, pl.Decimal) and given == dtype:
        largest = f"SELECT max(abs({cell})) FROM {backend.source('')}"
        return cell + _decimal_cast(
            dtype, backend.read(largest).item() if dtype.precision > 16 else 0
        )
    if isinstance(dtype, pl.Datetime) and declared.startswith("TIMESTAMP"):
        zone = dtype.time_zone
        return f"timezone({quote_text(zone)}, {cell})" if zone else f"{cell}::TIMESTAMP"
    if dtype.is_integer():
        return f"{cell}::BIGINT" if SMALL_INTEGERS.fullmatch(declared) else cell
    return cell if declared in ("BOOLEAN", "DATE") else None
