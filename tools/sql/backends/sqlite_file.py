"""A SQLite file, queried in place and in SQLite's own dialect."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl

from ....store.base.errors import did_you_mean
from ....store.base.wording import quoted
from ....store.files.database import quote_name
from ....store.tables.formats.databases import SqliteFile
from ..guard import ONE_SELECT, Admitted, SqlError, check_text, no_table
from ..sandbox import Limits, Process
from ..sandbox_process import folded
from ..table import FieldType, Table
from .backend import VIEW_SECONDS, Session, with_definitions
from .database_file import DatabaseFile
from .stored_table import StoredTable

if TYPE_CHECKING:
    from sqlglot import exp

_CLOCKS = "date|time|datetime|julianday|unixepoch"
# The place of the moment in a call that leaves it out, or gives it as 'now'.
_NOW = re.compile(
    rf"(\b(?:{_CLOCKS})\s*\(\s*|\bstrftime\s*\(\s*'[^']*'\s*)(?:,?\s*['\"]now['\"]|(?=\)))",
    re.IGNORECASE,
)
_TODAY = re.compile(r"\bcurrent_(?:date|time|timestamp)\b", re.IGNORECASE)
_EVERY_COLUMN = re.compile(r"(?:\bselect|\bdistinct|\ball|[,.])\s*\*|\bnatural\b", re.IGNORECASE)


class SqliteBackend(DatabaseFile):
    dialect = "sqlite"
    database: SqliteFile

    def __init__(self, database: SqliteFile) -> None:
        super().__init__(database)
        database.functions["folded"] = folded

    def source(self, table: str) -> str:
        return f"main.{quote_name(table)}"

    def row_id(self, table: str) -> str | None:
        taken = {name.lower() for name in self.schema(table).columns}
        names = ("rowid", "oid", "_rowid_") if self.database.has_row_ids(table) else ()
        return next((name for name in names if name not in taken), None)

    def sampled(self, table: str) -> str:
        cells = self.database.cells(self.schema(table).columns)
        return ", ".join(f"{cell} AS {quote_name(name)}" for name, cell in cells.items())

    def read_as(self, text: str, kind: FieldType) -> str:
        if kind in ("date", "datetime"):
            return f"CASE WHEN {text} LIKE '____-__-__%' THEN {kind}({text}) END"
        # Beside a number, text is compared as one only if all of it spells one.
        return f"CASE WHEN CAST({text} AS NUMERIC) = {text} THEN CAST({text} AS NUMERIC) END"

    def folded(self, text: str) -> str:
        return f"folded({text})"

    def without_blanks(self, table: str, columns: Sequence[str]) -> dict[str, str]:
        """Those columns of numbers that hold text for a missing value, with it as null.

        SQLite ranks such text above every number, and averages it as 0.
        """
        schema, found = self.schema(table), {}
        for name in columns:
            if test := self.database.blank_test(name, schema.columns[name]):
                probe = f"SELECT 1 FROM {self.source(table)} WHERE {test} LIMIT 1"
                try:
                    blank = len(self.recall(probe, VIEW_SECONDS if schema.is_view else None))
                except SqlError:
                    blank = True
                if blank:
                    # Unlike CASE, a sub-query keeps the column's affinity.
                    found[name] = f"(SELECT {quote_name(name)} WHERE NOT ({test}))"
        return found

    def admit(self, sql: str, tables: Mapping[str, Table]) -> Admitted:
        """This only explains. The walls are SQLite's authorizer and the read-only file."""
        from sqlglot import exp

        check_text(sql)
        sql = sql.strip().rstrip("; \t\r\n")
        tree = Admitted(sql, (), False, "sqlite").tree
        if tree is None:
            used = [name for name in tables if _is_named(name, sql.lower())]
        elif not isinstance(tree, exp.Query | exp.Values):
            raise SqlError(ONE_SELECT)
        else:
            written = {table.name.lower() for table in tree.find_all(exp.Table)}
            used = [name for name in tables if name.lower() in written]
            _check_quoted(tree, [tables[name] for name in used])
        return Admitted(sql, tuple(used), bool(_NOW.search(sql) or _TODAY.search(sql)), "sqlite")

    def session(self, tables: Mapping[str, Table], today: date) -> Session:
        return SqliteSession(self, tables, today)


class SqliteSession(Process):
    """Runs a SELECT on the file, which is opened read-only and behind an authorizer."""

    def __init__(
        self,
        backend: SqliteBackend,
        tables: Mapping[str, Table],
        today: date,
        limits: Limits | None = None,
    ) -> None:
        self._backend, self._today, size = backend, today, backend.database.path.stat().st_size
        self._tables = {n: table for n, table in tables.items() if isinstance(table, StoredTable)}
        self._blanks: dict[tuple[str, str], dict[str, str]] = {}
        super().__init__((limits or Limits()).for_tables(size // 16, size))

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> pl.DataFrame:
        moment = f"'{self._today} 00:00:00'"
        sql = _NOW.sub(lambda call: call[1] + ", " * ("'" in call[1]) + moment, sql)
        named = {n: t for n, t in self._tables.items() if _is_named(n, sql.lower())}
        selects = {name: self._select(name, table, sql) for name, table in named.items()}
        selects = {name: select for name, select in selects.items() if select}
        # A join finds no index on a computed column, unless that is stored first.
        stored = any(" WHERE NOT " in s for s in selects.values()) and _is_named(
            "join", sql.lower()
        )
        try:
            return super().run(
                with_definitions(sql, selects, "NOT " * (not stored) + "MATERIALIZED ")
            )
        except SqlError as error:
            if lacked := re.match(
                "no such table: (.*)|access to (.*?)\\..* is prohibited", str(error)
            ):
                raise no_table(lacked[1] or lacked[2], self._tables) from None
            if str(error).startswith("not authorized"):
                why = "A query can only read the tables, and its result must be repeatable"
                raise SqlError(f"{why}. SQLite says: {error}.") from None
            raise

    def _select(self, name: str, table: StoredTable, sql: str) -> str:
        """What a name must stand for, if the stored table will not do."""
        text, own = sql.lower(), [field.sql_name for field in table.fields.values()]
        added = [column for column in table.added_names() if _is_named(column, text)]
        named, blanks = [column for column in own if _is_named(column, text)], dict[str, str]()
        for column in named:
            if (table.name, column) not in self._blanks:
                self._blanks[table.name, column] = self._backend.without_blanks(
                    table.name, [column]
                )
            blanks |= self._blanks[table.name, column]
        if not added and not blanks and name == table.name:
            return ""
        return table.select([*(own if _EVERY_COLUMN.search(sql) else named or own), *added], blanks)

    def _setup(self) -> dict[str, Any]:
        database, given = self._backend.database, {table.name for table in self._tables.values()}
        hidden = set(database.tables()) - given
        return {"uri": database.uri, "today": str(self._today), "given": given, "hidden": hidden}


def _is_named(name: str, sql: str) -> bool:
    """Whether lower-case SQL may name it."""
    ways = {name.lower(), name.lower().replace('"', '""')}
    return any(way in sql and re.search(rf"(?<!\w){re.escape(way)}(?!\w)", sql) for way in ways)


def _check_quoted(tree: "exp.Expression", tables: list[Table]) -> None:
    """SQLite takes a name in double quotes that it does not know for a text, even if misspelt."""
    from sqlglot import exp

    names = [name for table in tables for name in table.sql_frame.columns]
    defined = (
        i.name for i in tree.find_all(exp.Identifier) if not isinstance(i.parent, exp.Column)
    )
    known = {name.lower() for name in (*names, *defined)}
    for column in tree.find_all(exp.Column):
        if column.this.args.get("quoted") and column.name.lower() not in known:
            beside = column.parent.find_all(exp.Column) if column.parent else ()
            is_value = column.arg_key != "this" and not isinstance(
                column.parent, exp.Query | exp.Group
            )
            if not is_value or not any(other.name.lower() in known for other in beside):
                hint = did_you_mean(column.name, names) or " Text goes in single quotes."
                raise SqlError(f"There is no column {quoted(column.name)}.{hint}")
