"""The tables of a SQLite or DuckDB file. The file is only ever opened for reading."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from ...base.errors import InputError, describe, did_you_mean
from ...base.wording import listed, option_name, quoted
from ...files.database import connect, quote_name, quote_text

_BLOCK_ROWS = 2**15


@dataclass(frozen=True)
class ForeignKey:
    """These columns hold values of `references` in `table`."""

    columns: tuple[str, ...]
    table: str
    references: tuple[str, ...]


class Database:
    """What both engines offer: the names of tables and views, their keys, and their rows."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def tables(self) -> list[str]:
        raise NotImplementedError

    def find(self, table: str | None) -> str:
        """The table of this name, up to case; without a name, the only one."""
        names = self.tables()
        fitting = [name for name in names if table is None or name.lower() == table.lower()]
        if len(fitting) == 1:
            return fitting[0]
        every = listed(map(quoted, names), len(names), 20)
        if not names:
            cause = "holds no table."
        elif table is None:
            cause = f"has the tables {every}. Pick one, as in {option_name('table', names[0])}."
        else:
            hint = did_you_mean(table, names) or f" Its tables are {every}."
            cause = f"has no table {quoted(table)}.{hint}"
        raise InputError(f"{self.path} {cause}", file=str(self.path))

    def primary_key(self, table: str) -> tuple[str, ...]:
        raise NotImplementedError

    def foreign_keys(self, table: str) -> tuple[ForeignKey, ...]:
        raise NotImplementedError

    def columns(self, table: str) -> list[str]:
        raise NotImplementedError

    def frames(self, table: str) -> Iterator[pl.DataFrame]:
        """The rows in their stored order, in blocks that all have the same types."""
        raise NotImplementedError

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, duckdb.Error, pl.exceptions.PolarsError) as error:
            raise InputError(
                f"Cannot read the database {self.path}: {describe(error)}.", file=str(self.path)
            ) from error


class SqliteFile(Database):
    def tables(self) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
        return [name for (name,) in self._rows(query) if not name.startswith("sqlite_")]

    def primary_key(self, table: str) -> tuple[str, ...]:
        query = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        return tuple(name for (name,) in self._rows(query, table))

    def foreign_keys(self, table: str) -> tuple[ForeignKey, ...]:
        query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
        pairs: dict[tuple[int, str], list[tuple[str, str]]] = {}
        for number, other, column, reference in self._rows(query, table):
            pairs.setdefault((number, other), []).append((column, reference))
        names = {name.lower(): name for name in self.tables()}
        return tuple(
            ForeignKey(
                tuple(column for column, _ in found),
                names.get(other.lower(), other),
                tuple(name for _, name in found if name) or self.primary_key(other),
            )
            for (_, other), found in pairs.items()
        )

    def columns(self, table: str) -> list[str]:
        query = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden <> 1"
        return [name for (name,) in self._rows(query, table)]

    def frames(self, table: str) -> Iterator[pl.DataFrame]:
        source = quote_name(table)
        schema = {name: self._type(source, quote_name(name)) for name in self.columns(table)}
        chosen = ", ".join(
            f"CAST({quote_name(name)} AS TEXT)" if dtype == pl.String else quote_name(name)
            for name, dtype in schema.items()
        )
        with self._open() as connection:
            cursor = connection.execute(f"SELECT {chosen} FROM {source}")
            while rows := cursor.fetchmany(_BLOCK_ROWS):
                yield pl.DataFrame(rows, schema, orient="row")

    def _type(self, source: str, column: str) -> type[pl.DataType]:
        """A declared type binds nothing in SQLite, so the stored values decide."""
        kinds = {kind for (kind,) in self._rows(f"SELECT DISTINCT typeof({column}) FROM {source}")}
        if kinds & {"text", "blob"} or kinds == {"null"}:
            return pl.String
        return pl.Float64 if "real" in kinds else pl.Int64

    def _rows(self, query: str, *parameters: str) -> list[Any]:
        with self._open() as connection:
            return connection.execute(query, parameters).fetchall()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        uri = f"{self.path.resolve().as_uri()}?mode=ro"
        # Blocks may be asked for from one thread after another.
        with self._errors(), closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as db:
            db.text_factory = lambda text: text.decode(errors="backslashreplace")
            yield db


class DuckDBFile(Database):
    def tables(self) -> list[str]:
        return list(self._paths)

    def primary_key(self, table: str) -> tuple[str, ...]:
        return next((tuple(row[0]) for row in self._constraints(table, "PRIMARY KEY")), ())

    def foreign_keys(self, table: str) -> tuple[ForeignKey, ...]:
        found = self._constraints(table, "FOREIGN KEY")
        return tuple(ForeignKey(tuple(own), other, tuple(theirs)) for own, other, theirs in found)

    def columns(self, table: str) -> list[str]:
        with self._open() as connection:
            return list(connection.sql(f"FROM {self._source(table)}").columns)

    def frames(self, table: str) -> Iterator[pl.DataFrame]:
        with self._open() as connection:
            for batch in connection.sql(f"FROM {self._source(table)}").to_arrow_reader(_BLOCK_ROWS):
                yield pl.DataFrame(batch)

    def contents(self) -> list[str]:
        """Everything that a user can keep in it. A table is given as schema.name."""
        own = "WHERE database_name = 'source'"
        queries = [
            f"SELECT schema_name || '.' || table_name FROM duckdb_tables() {own}",
            f"SELECT schema_name FROM duckdb_schemas() {own} AND schema_name <> 'main'",
            f"SELECT sequence_name FROM duckdb_sequences() {own}",
            *(
                f"SELECT {kind}_name FROM duckdb_{kind}s() {own} AND NOT internal"
                for kind in ("view", "function", "type")
            ),
        ]
        with self._open() as connection:
            return [name for (name,) in connection.execute(" UNION ALL ".join(queries)).fetchall()]

    @cached_property
    def _paths(self) -> dict[str, tuple[str, str]]:
        """Each table's schema and name. One outside the main schema is known as schema_name."""
        query = (
            "SELECT table_schema, table_name FROM information_schema.tables "
            "WHERE table_catalog = 'source' ORDER BY table_schema = 'main', 1, 2"
        )
        with self._open() as connection:
            found = connection.execute(query).fetchall()
        return {n if schema == "main" else f"{schema}_{n}": (schema, n) for schema, n in found}

    def _source(self, table: str) -> str:
        return ".".join(["source", *map(quote_name, self._paths[table])])

    def _constraints(self, table: str, kind: str) -> list[Any]:
        query = (
            "SELECT constraint_column_names, referenced_table, referenced_column_names FROM "
            "duckdb_constraints() WHERE schema_name = ? AND table_name = ? AND constraint_type = ?"
        )
        with self._open() as connection:
            return connection.execute(query, [*self._paths[table], kind]).fetchall()

    @contextmanager
    def _open(self) -> Iterator[duckdb.DuckDBPyConnection]:
        location = quote_text(str(self.path.resolve()))
        with self._errors(), connect() as connection:
            connection.execute(f"ATTACH {location} AS source (READ_ONLY)")
            # A view in someone else's file must not read this machine's files.
            connection.execute("USE source; SET enable_external_access = false")
            yield connection


def open_database(path: Path) -> Database | None:
    """The database in a file, or None if its first bytes show something else."""
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError:
        return None  # Whoever reads it next gives the reason.
    if start == b"SQLite format 3\0":
        return SqliteFile(path)
    return DuckDBFile(path) if start[8:12] == b"DUCK" and start.endswith(b"\0\0") else None
