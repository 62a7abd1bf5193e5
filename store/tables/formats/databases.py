"""The tables of a SQLite or DuckDB file. The file is only ever opened for reading."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from ...files.manifest import digest
from ..cells.missing import AMONG_NUMBERS
from .arrow_values import arrow_result, from_arrow
from .frames import as_series

_BLOCK_ROWS = 2**15
_WHOLE_VIEW_SECONDS = 60.0


class TooSlowError(InputError):
    """A query on a database was ended at its time limit."""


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

    def is_view(self, table: str) -> bool:
        raise NotImplementedError

    def declared(self, table: str) -> dict[str, str]:
        """Each column's type."""
        raise NotImplementedError

    def comments(self, table: str) -> tuple[str, dict[str, str]]:
        """On the table, and on its columns."""
        return "", {}

    def columns(self, table: str) -> list[str]:
        return list(self.declared(table))

    def query(self, sql: str, seconds: float | None = None) -> pl.DataFrame:
        raise NotImplementedError

    def _allowed(self, table: str) -> float | None:
        """The time for reading it whole."""
        return _WHOLE_VIEW_SECONDS if self.is_view(table) else None

    def frames(self, table: str) -> Iterator[pl.DataFrame]:
        """The rows in their stored order, in blocks that all have the same types."""
        raise NotImplementedError

    @contextmanager
    def _within(self, seconds: float | None, interrupt: Callable[[], None]) -> Iterator[None]:
        timer = threading.Timer(seconds or 0, interrupt)
        if seconds is not None:
            timer.start()
        try:
            yield
        except (sqlite3.Error, duckdb.Error, OSError) as error:
            if "interrupt" not in str(error).lower():
                raise
            cause = f"Reading from {self.path} passed the time limit of {seconds:g} seconds."
            raise TooSlowError(cause, file=str(self.path)) from error
        finally:
            timer.cancel()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, duckdb.Error, pl.exceptions.PolarsError) as error:
            raise InputError(
                f"Cannot read the database {self.path}: {describe(error)}.", file=str(self.path)
            ) from error


class SqliteFile(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.uri = f"{path.resolve().as_uri()}?mode=ro"
        self.functions: dict[str, Callable[[Any], Any]] = {}
        """Those of one argument that `query` may call."""

    def tables(self) -> list[str]:
        return list(self._kinds)

    def is_view(self, table: str) -> bool:
        return self._kinds[table] == "view"

    def has_row_ids(self, table: str) -> bool:
        return self._kinds[table] == "table"

    @cached_property
    def _kinds(self) -> dict[str, str]:
        """Without SQLite's own tables, and those in which a virtual one keeps its index."""
        query = (
            "SELECT name, iif(listed.wr, 'keyed', listed.type) FROM sqlite_master JOIN "
            "pragma_table_list AS listed USING (name) WHERE listed.type <> 'shadow' AND "
            "sqlite_master.type IN ('table', 'view') ORDER BY sqlite_master.rowid"
        )
        return {name: kind for name, kind in self._rows(query) if not name.startswith("sqlite_")}

    def primary_key(self, table: str) -> tuple[str, ...]:
        query = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        if self._kinds.get(table) in ("view", "virtual"):
            return ()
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

    def declared(self, table: str) -> dict[str, str]:
        return dict(
            self._rows("SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1", table)
        )

    def blank_test(self, column: str, declared: str) -> str:
        """For a column that is not declared as text, the test of a cell such as '' or 'N/A'."""
        if not declared or any(
            kind in declared.upper() for kind in ("CHAR", "CLOB", "TEXT", "BLOB", "STRING")
        ):
            return ""
        # Text ranks above all numbers, so an index can answer the first part.
        name, words = quote_name(column), ", ".join(map(quote_text, AMONG_NUMBERS))
        return f"{name} >= '' AND lower(trim({name})) IN ({words})"

    def cells(self, columns: Mapping[str, str]) -> dict[str, str]:
        """An expression for each column, which is null for such a cell."""
        tests = {name: self.blank_test(name, declared) for name, declared in columns.items()}
        return {
            name: f"iif({test}, NULL, {quote_name(name)})" if test else quote_name(name)
            for name, test in tests.items()
        }

    def query(self, sql: str, seconds: float | None = None) -> pl.DataFrame:
        with self._open(seconds) as connection:
            cursor = connection.execute(sql)
            rows, names = cursor.fetchall(), [name for name, *_ in cursor.description]
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        return pl.DataFrame({n: _series(cells) for n, cells in zip(names, columns, strict=True)})

    def frames(self, table: str) -> Iterator[pl.DataFrame]:
        source, cells = quote_name(table), self.cells(self.declared(table))
        with self._open(self._allowed(table)) as connection:
            schema = {name: self._type(connection, source, cell) for name, cell in cells.items()}
            chosen = ", ".join(
                f"CAST({cells[name]} AS TEXT)" if dtype == pl.String else cells[name]
                for name, dtype in schema.items()
            )
            cursor = connection.execute(f"SELECT {chosen} FROM {source}")
            while rows := cursor.fetchmany(_BLOCK_ROWS):
                yield pl.DataFrame(rows, schema, orient="row")

    def _type(self, connection: sqlite3.Connection, source: str, cell: str) -> type[pl.DataType]:
        """A declared type binds nothing in SQLite, so the stored values decide."""
        found = connection.execute(f"SELECT DISTINCT typeof({cell}) FROM {source}")
        kinds = {kind for (kind,) in found}
        if kinds & {"text", "blob"} or kinds == {"null"}:
            return pl.String
        return pl.Float64 if "real" in kinds else pl.Int64

    def _rows(self, query: str, *parameters: str) -> list[Any]:
        with self._open() as connection:
            return connection.execute(query, parameters).fetchall()

    @contextmanager
    def _open(self, seconds: float | None = None) -> Iterator[sqlite3.Connection]:
        # Blocks may be asked for from one thread after another.
        with (
            self._errors(),
            closing(sqlite3.connect(self.uri, uri=True, check_same_thread=False)) as connection,
            self._within(seconds, connection.interrupt),
        ):
            connection.text_factory = lambda text: text.decode(errors="backslashreplace")
            for name, function in self.functions.items():
                connection.create_function(name, 1, function, deterministic=True)
            yield connection


def _series(cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    return pl.Series(cells) if kinds in ({str}, {int}, {float}) else as_series(cells)


class DuckDBFile(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._name = f"source_{digest(str(path.resolve()))[:8]}"
        self.attaching = f"ATTACH {quote_text(str(path.resolve()))} AS {self._name} (READ_ONLY)"

    def tables(self) -> list[str]:
        return list(self._paths)

    def primary_key(self, table: str) -> tuple[str, ...]:
        return next((tuple(row[0]) for row in self._constraints(table, "PRIMARY KEY")), ())

    def foreign_keys(self, table: str) -> tuple[ForeignKey, ...]:
        found = self._constraints(table, "FOREIGN KEY")
        return tuple(ForeignKey(tuple(own), other, tuple(theirs)) for own, other, theirs in found)

    def is_view(self, table: str) -> bool:
        return bool(self._paths[table][2] == "VIEW")

    def declared(self, table: str) -> dict[str, str]:
        with self._open() as connection:
            relation = connection.sql(f"FROM {self.source(table)}")
            return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def comments(self, table: str) -> tuple[str, dict[str, str]]:
        notes = [row for row in self._catalog["comments"] if row[:2] == self._paths[table][:2]]
        return self._paths[table][3] or "", {column: text for *_, column, text in notes}

    def query(self, sql: str, seconds: float | None = None) -> pl.DataFrame:
        with self._open(seconds) as connection:
            return arrow_result(connection.sql(sql).to_arrow_table())

    def frames(self, table: str) -> Iterator[pl.DataFrame]:
        """A type that Arrow would give as raw bytes comes as its text."""
        raw = ("BIGNUM", "BIT", "UUID", "UHUGEINT", "TIME WITH", "UNION", "VARIANT")
        columns = self.declared(table).items()
        cells = (quote_name(n) + "::VARCHAR" * kind.startswith(raw) for n, kind in columns)
        with self._open(self._allowed(table)) as connection:
            relation = connection.sql(f"SELECT {', '.join(cells)} FROM {self.source(table)}")
            for batch in relation.to_arrow_reader(_BLOCK_ROWS):
                yield pl.DataFrame({str(at): from_arrow(c) for at, c in enumerate(batch.columns)})

    def contents(self) -> list[str]:
        """Everything that a user can keep in it. A table is given as schema.name."""
        own = f"WHERE database_name = '{self._name}'"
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

    def source(self, table: str) -> str:
        """Its name in SQL, after `attaching`."""
        return ".".join([self._name, *map(quote_name, self._paths[table][:2])])

    @cached_property
    def _catalog(self) -> dict[str, list[Any]]:
        own = f"WHERE database_name = '{self._name}'"
        queries = {
            "tables": "SELECT table_schema, table_name, table_type, table_comment FROM "
            f"information_schema.tables WHERE table_catalog = '{self._name}' "
            "ORDER BY table_schema = 'main', 1, 2",
            "comments": "SELECT schema_name, table_name, column_name, comment FROM "
            f"duckdb_columns() {own} AND comment IS NOT NULL",
            "constraints": "SELECT schema_name, table_name, constraint_type, "
            "constraint_column_names, referenced_table, referenced_column_names "
            f"FROM duckdb_constraints() {own}",
        }
        with self._open() as connection:
            return {name: connection.execute(query).fetchall() for name, query in queries.items()}

    @cached_property
    def _paths(self) -> dict[str, Any]:
        """Each table's schema, name, kind and comment. Outside main, it is known as schema_name."""
        return {t[1] if t[0] == "main" else f"{t[0]}_{t[1]}": t for t in self._catalog["tables"]}

    def _constraints(self, table: str, kind: str) -> list[Any]:
        wanted = (*self._paths[table][:2], kind)
        return [row[3:] for row in self._catalog["constraints"] if row[:3] == wanted]

    @contextmanager
    def _open(self, seconds: float | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._errors(), connect() as connection:
            connection.execute(f"{self.attaching}; USE {self._name}; SET TimeZone = 'UTC'")
            # A view in someone else's file must not read this machine's files.
            connection.execute("SET enable_external_access = false")
            with self._within(seconds, connection.interrupt):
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
