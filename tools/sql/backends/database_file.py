"""What SQLite and DuckDB files share: rows with ids, views that may not end, and a cache."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import polars as pl

from ....store.base.errors import InputError
from ....store.files.cache import SourceCache
from ....store.files.database import quote_name
from ....store.tables.formats.databases import Database, TooSlowError
from ..guard import SqlError
from .backend import VIEW_SECONDS, Backend, Sample, TableSchema

_RUNS = 10
# No sample shows much of a vast table, so a small one will do.
_VAST_ROWS, _FEW_ROWS = 2_000_000, 1_000


class DatabaseFile(Backend):
    def __init__(self, database: Database) -> None:
        self.database, self._cache = database, SourceCache(database.path)
        self._schemas, self._numbers = cache(self._schema), cache(self._row_number)

    @abstractmethod
    def row_id(self, table: str) -> str | None:
        """The name of the whole number by which the engine finds a row, if it has one."""

    @abstractmethod
    def sampled(self, table: str) -> str:
        """The columns of a sample, for a SELECT."""

    def opaque(self, declared: str) -> bool:
        return False

    def schema(self, table: str) -> TableSchema:
        return self._schemas(table)

    def sample(self, table: str, rows: int) -> Sample:
        """Runs of rows from all over a table, but the first ones of a view."""
        source, row_id = self.source(table), self.row_id(table)
        select = f"SELECT {self.sampled(table)} FROM {source}"
        seconds = VIEW_SECONDS if self.schema(table).is_view else None
        try:
            first = f"SELECT count(*) FROM (SELECT 1 FROM {source} LIMIT {rows + 1}) AS first"
            if (size := self.recall(first, seconds).item()) <= rows or row_id is None:
                frame = self.recall(f"{select} {self._order(table)} LIMIT {rows}", seconds)
                return Sample(frame, len(frame) if size <= rows else self._count(table))
        except SqlError as error:
            if not isinstance(error.__cause__, TooSlowError):
                raise
            return Sample(self.read(f"{select} LIMIT 0", seconds), None)
        low, high = self._ids(table)
        rows = min(rows, _FEW_ROWS) if high - low > _VAST_ROWS else rows
        starts = (low + (high - low) * run // _RUNS for run in range(_RUNS))
        runs = (
            f"SELECT * FROM ({select} WHERE {row_id} >= {start} ORDER BY {row_id} "
            f"LIMIT {rows // _RUNS}) AS run"
            for start in starts
        )
        return self._sized(table, self.recall(" UNION ALL ".join(runs)), high - low + 1)

    def row_number(self, table: str) -> str:
        return self._numbers(table)

    def read(self, sql: str, seconds: float | None = None) -> pl.DataFrame:
        with _as_sql_error():
            return self.database.query(sql, seconds)

    def recall(self, sql: str, seconds: float | None = None) -> pl.DataFrame:
        return self._cache.frame(sql, lambda: self.read(sql, seconds))

    def _schema(self, table: str) -> TableSchema:
        database = self.database
        with _as_sql_error():
            columns, (comment, comments) = database.declared(table), database.comments(table)
            return TableSchema(
                columns,
                database.primary_key(table),
                database.foreign_keys(table),
                database.is_view(table),
                comment,
                comments,
                [name for name, declared in columns.items() if self.opaque(declared)],
            )

    def _sized(self, table: str, frame: pl.DataFrame, span: int) -> Sample:
        """A long count is put off, unless the ids are too far apart to be an estimate."""
        likely = span * self._row_bytes(table) <= self.database.path.stat().st_size
        if span > self.scanned_rows and likely:
            return Sample(frame, span, exact=False)
        return Sample(frame, self._count(table))

    def _row_bytes(self, table: str) -> int:
        """The least that a row can take."""
        return 6 + 2 * len(self.schema(table).columns)

    def _count(self, table: str) -> int | None:
        seconds = VIEW_SECONDS if self.schema(table).is_view else None
        try:
            return int(self.recall(f"SELECT count(*) FROM {self.source(table)}", seconds).item())
        except SqlError:
            return None

    def _ids(self, table: str) -> tuple[int, int]:
        row_id, source = self.row_id(table), self.source(table)
        ends = (f"(SELECT {end}({row_id}) FROM {source}) AS {end}imum" for end in ("min", "max"))
        low, high = self.recall(f"SELECT {', '.join(ends)}").row(0)
        return low or 0, high or 0

    def _order(self, table: str) -> str:
        keys = self.row_id(table) or ", ".join(map(quote_name, self.schema(table).primary_key))
        return f"ORDER BY {keys}" if keys else ""

    def _row_number(self, table: str) -> str:
        if (row_id := self.row_id(table)) is not None:
            low, high = self._ids(table)
            if high - low + 1 == self._count(table):
                return f"{row_id} - ({low})" if low else row_id
        return f"row_number() OVER ({self._order(table)}) - 1"


@contextmanager
def _as_sql_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SqlError(str(error)) from error
