"""Writing one table as a DuckDB file, which replaces only an earlier file of that table."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from ..base.errors import InputError, describe
from ..base.wording import listed, quoted
from ..files.atomic import check_output, writing_file
from ..files.database import connect, literal_path, quote_name
from .formats.databases import DuckDBFile, open_database
from .writing import table_writer


def is_database_output(path: Path) -> bool:
    return path.suffix.lower() in (".duckdb", ".ddb")


def check_database_output(path: Path, table: str, inputs: Iterable[object] = ()) -> None:
    check_output(path, inputs)
    if not path.exists() or not path.stat().st_size:
        return
    database = open_database(path)
    if not isinstance(database, DuckDBFile):
        cause = "is not a DuckDB file"
    elif Path(f"{path.resolve()}.wal").exists():
        cause = "is open in another program, or was not closed"
    elif others := [quoted(name) for name in database.contents() if name != f"main.{table}"]:
        cause = f"also holds {listed(others, len(others))}, which would be lost"
    else:
        return
    raise InputError(f"Cannot replace {path}: it {cause}. Choose another name.", file=str(path))


@contextmanager
def database_writer(path: Path, table: str) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yield a function that appends a frame. The file appears when the block ends without error."""
    with writing_file(path) as temporary:
        # Parquet gathers small batches, and gives them one type for each column.
        rows = temporary.with_name("rows.parquet")
        with table_writer(rows, into=rows) as write:
            yield write
        try:
            with connect(temporary) as connection:
                source = f"read_parquet({literal_path(str(rows))}, hive_partitioning = false)"
                connection.execute(f"CREATE TABLE {quote_name(table)} AS FROM {source}")
        except duckdb.Error as error:
            raise InputError(f"Cannot write {path}: {describe(error)}.", file=str(path)) from error
        # The database may have gained a table since the work began.
        check_database_output(path, table)
