"""A large Parquet file, queried in place: a user's own, or the one that a text file became."""

from functools import cache
from pathlib import Path

import duckdb
import polars as pl

from ....store.base.errors import describe
from ....store.files.cache import SourceCache
from ....store.files.database import Connection, connect, literal_path
from ....store.tables.formats.arrow_values import arrow_result
from ..guard import SqlError
from ..sandbox import View
from .backend import Sample, TableSchema
from .duckdb_tables import DuckDBDialect
from .stored_table import StoredTable

ROW_NUMBER = "file_row_number"


@cache
def _connection() -> Connection:
    """Opening one takes longer than most of our queries. It keeps nothing of a file."""
    connection = connect()
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL enable_external_file_cache = false")
    return connection


class ParquetBackend(DuckDBDialect):
    """It has one table, whatever that is called. `cache` is that of the user's file."""

    def __init__(self, path: Path, cache: SourceCache) -> None:
        import pyarrow.parquet as pq

        self.path, self._cache, self._about = path.resolve(), cache, pq.read_metadata(path)

    def schema(self, table: str) -> TableSchema:
        described = self.recall(f"DESCRIBE SELECT * EXCLUDE {ROW_NUMBER} FROM {self.source(table)}")
        return TableSchema(dict(described[:, :2].rows()))

    def sample(self, table: str, rows: int) -> Sample:
        first = f"SELECT * EXCLUDE {ROW_NUMBER} FROM {self.source(table)} LIMIT {rows}"
        return Sample(self.recall(first), self._about.num_rows)

    def source(self, table: str) -> str:
        path = literal_path(str(self.path))
        # A file's statistics leave NaN out, and by default DuckDB trusts them.
        options = f"{ROW_NUMBER} = true, hive_partitioning = false, can_have_nan = true"
        return f"read_parquet({path}, {options})"

    def row_number(self, table: str) -> str:
        return ROW_NUMBER

    def read(self, sql: str, seconds: float | None = None) -> pl.DataFrame:
        try:
            with _connection().cursor() as cursor:
                cursor.execute("SET enable_progress_bar = false")
                return arrow_result(cursor.sql(sql).to_arrow_table())
        except duckdb.Error as error:
            raise SqlError(f"Cannot read {self.path}: {describe(error)}.") from error

    def recall(self, sql: str, seconds: float | None = None) -> pl.DataFrame:
        return self._cache.frame(sql, lambda: self.read(sql))

    def view(self, table: StoredTable) -> View:
        about = self._about
        size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        # Packed, a column may take far less than it does to sort.
        size = max(size, 4 * about.num_rows * about.num_columns)
        return View(table.select(table.sql_frame.columns), about.num_rows, size, files=(self.path,))
