"""Querying a run with SQL, and exporting it as one DuckDB file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from ...store.base.errors import InputError
from ...store.files.atomic import PathLike, check_output, writing_file
from ...store.files.database import (
    Connection,
    connect,
    literal_path,
    quote_name,
    quote_text,
    undecimal,
)
from ...store.model_folder import is_model_database
from .reader import RunReader


def query_run(run: RunReader, query: str) -> pl.DataFrame:
    """The result of one query. It can read the run and no other file, and can change nothing."""
    with _database(run) as (database, names):
        try:
            statements = database.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise InputError("The SQL must be one query, such as: from results limit 5")
            path = str(run.folder.path.resolve())
            database.execute(
                f"SET allowed_directories = [{quote_text(path)}, {literal_path(path)}]"
            )
            database.execute("SET enable_external_access = false")
            result = pl.DataFrame(database.sql(query).pl())
        except duckdb.Error as error:
            raise InputError(
                f"{_cause(error)}. The run's tables are {', '.join(names)}."
            ) from error
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(
                f"{_cause(error)}. Cast that column to a number or to text."
            ) from error
    return pl.DataFrame([undecimal(column) for column in result])


def _cause(error: BaseException) -> str:
    return " ".join(str(error).split("\n\n")[0].split()).rstrip(".")


def export_run(run: RunReader, path: PathLike) -> list[str]:
    """Write every view as a table of a new file, and return their names."""
    target = Path(path)
    if target.suffix.lower() not in (".duckdb", ".db"):
        raise InputError(f"Cannot export to {path}: its name must end in .duckdb or .db.")
    if is_model_database(target):
        raise InputError(f"{path} is part of a model. Choose another name.")
    check_output(path, [run.folder.path])
    with _database(run) as (database, names), writing_file(path) as temporary:
        try:
            database.execute(f"ATTACH {quote_text(str(temporary))} AS export (TYPE duckdb)")
            for name in map(quote_name, names):
                database.execute(f"CREATE TABLE export.{name} AS FROM {name}")
            database.execute("DETACH export")
        except duckdb.Error as error:
            raise OSError(str(error)) from error
    return names


@contextmanager
def _database(run: RunReader) -> Iterator[tuple[Connection, list[str]]]:
    with connect() as database:
        try:
            names = run.define_tables(database)
        except duckdb.Error as error:
            raise InputError(
                f"The run folder {run.folder.path} is damaged: {_cause(error)}. Delete that "
                "file and run the same command again to rebuild it.",
                file=str(run.folder.path),
            ) from error
        yield database, names
