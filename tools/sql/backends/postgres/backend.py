"""A PostgreSQL database behind the interface that every backend has."""

import re
import time
from collections.abc import Mapping
from datetime import date

import polars as pl
from pglast.keywords import RESERVED_KEYWORDS, TYPE_FUNC_NAME_KEYWORDS

from .....store.files.database import quote_name
from ...guard import Admitted, SqlError, no_table
from ...sandbox import Limits
from ...table import FieldType, SqlColumn, Table
from ..backend import VIEW_SECONDS, Backend, Sample, Session, TableSchema
from ..stored_table import StoredTable
from .catalog import Attribute, read_names, read_relations
from .guard import check
from .server import Server

_MOST_SAMPLED, _SAMPLED_IN_ALL, _FEWEST_SAMPLED = 1000, 50_000, 100
_LONGEST_SAMPLED = 1000
_MOST_LABELS = 30
_FRESH_SECONDS = 2.0
_SECONDS, _SECONDS_A_MILLION, _MOST_SECONDS = 30.0, 10.0, 300.0
_NUMBER = r"^ *[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)? *$"
_DATE = r"^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])($|[ T][0-9]{2}:[0-9]{2})"


class PostgresTable(StoredTable):
    """Its rows may change at any time, so the sample never stands for them, nor a count."""

    backend: "PostgresBackend"
    live = True
    _looked = 0.0

    @property
    def definition(self) -> str:
        return repr(self.backend.schema(self.name))

    @property
    def size_text(self) -> str:
        small = self._size == len(self.frame)
        return super().size_text.removeprefix("about " * small)

    def values(self, field: SqlColumn, *, items: bool | None = None) -> pl.DataFrame:
        """Kept only while one query is compiled and checked, since a conversation can be long."""
        if time.monotonic() - self._looked > _FRESH_SECONDS:
            self._values = {}
        found = super().values(field, items=items)
        self._looked = time.monotonic()
        return found

    def identifier(self, name: str) -> str:
        plain = re.fullmatch("[a-z_][a-z0-9_]*", name)
        reserved = name in RESERVED_KEYWORDS or name in TYPE_FUNC_NAME_KEYWORDS
        return name if plain and not reserved else quote_name(name)

    def table_identifier(self, name: str) -> str:
        return self.backend.relations[name].written


class PostgresBackend(Backend):
    dialect = "postgres"
    scanned_rows = 200_000

    def __init__(self, address: str, today: date | None = None) -> None:
        """Without `today`, queries read the server's clock. Raises InputError and SqlError."""
        self.server, self.today = Server(address), today
        self.relations = read_relations(self.server)
        self.names = read_names(self.server, self.relations)
        self._sizes: dict[str, int | None] = {}

    def schema(self, table: str) -> TableSchema:
        relation = self.relations[table]
        is_view = relation.kind != "table"
        return TableSchema(
            {column.name: column.type for column in relation.columns},
            relation.primary_key,
            relation.foreign_keys,
            is_view,
            " ".join(filter(None, [f"It is a {relation.kind}." * is_view, relation.comment])),
            {column.name: note for column in relation.columns if (note := _note(column))},
            [column.name for column in relation.columns if _is_opaque(column)],
        )

    def sample(self, table: str, rows: int) -> Sample:
        """Pages from all over a large table, but the first rows of a view."""
        relation, share = self.relations[table], _SAMPLED_IN_ALL // len(self.relations)
        rows = min(rows, _MOST_SAMPLED, max(share, _FEWEST_SAMPLED))
        select = f"SELECT {', '.join(map(_sampled, relation.columns))} FROM {self.source(table)}"
        size, frame = relation.estimated_rows or None, pl.DataFrame()
        try:
            if relation.kind == "table" and relation.estimated_rows > 10 * rows:
                pages = f"SYSTEM ({100 * rows / relation.estimated_rows:.10f}) REPEATABLE (0)"
                frame = self.read(f"{select} TABLESAMPLE {pages} LIMIT {rows}", VIEW_SECONDS)
            if len(frame) < rows // 10:
                frame = self.read(f"{select} LIMIT {rows}", VIEW_SECONDS)
                # Statistics that promise fewer rows than there are say nothing.
                size = len(frame) if len(frame) < rows else size if (size or 0) >= rows else None
        except SqlError:
            frame = self.read(f"{select} LIMIT 0", VIEW_SECONDS)
        self._sizes[table] = size
        numbers = [column.name for column in relation.columns if column.type.startswith("numeric")]
        numbers = [name for name in numbers if frame.schema[name].is_numeric()]
        return Sample(frame.cast(dict.fromkeys(numbers, pl.Float64)), size, exact=False)

    def source(self, table: str) -> str:
        relation = self.relations[table]
        return f"{quote_name(relation.schema)}.{quote_name(relation.own_name)}"

    def row_number(self, table: str) -> str:
        if (size := self._sizes.get(table)) is None or size > self.scanned_rows:
            raise SqlError(f"The rows of {table} are too many to number.")
        relation = self.relations[table]
        # With no key, by all that a row holds: rows that tie on it are the same.
        cells = (f"CAST({quote_name(column.name)} AS text)" for column in relation.columns)
        order = ", ".join(map(quote_name, relation.primary_key)) or ", ".join(cells)
        return f"row_number() OVER (ORDER BY {order}) - 1"

    def read_as(self, text: str, kind: FieldType) -> str:
        text = f"CAST({text} AS text)"
        form, cast = (_DATE, kind) if kind in ("date", "datetime") else (_NUMBER, "numeric")
        cast = "timestamp" if cast == "datetime" else cast
        return f"CASE WHEN {text} ~ '{form}' THEN CAST({text} AS {cast}) END"

    def folded(self, text: str) -> str:
        text = f"CAST({text} AS text)"
        if not self.server.normalizes:
            return f"lower({text})"
        return rf"lower(regexp_replace(normalize({text}, NFD), '[\u0300-\u036f]', '', 'g'))"

    def read(self, sql: str, seconds: float | None = None) -> pl.DataFrame:
        limits = Limits(seconds=seconds or _SECONDS, rows=1_000_000, result_bytes=2**28)
        as_user = any(r.needs_user and self.source(n) in sql for n, r in self.relations.items())
        return self.server.run(sql, limits, as_user=as_user)

    def admit(self, sql: str, tables: Mapping[str, Table]) -> Admitted:
        checked = check(sql, self.names)
        for name in checked.tables:
            if name not in tables:
                raise no_table(name, tables)
        uses_today = bool(checked.clocks) and self.today is not None
        return Admitted(checked.sql.strip(), checked.tables, uses_today, "postgres")

    def session(self, tables: Mapping[str, Table], today: date) -> Session:
        return PostgresSession(self, tables)


class PostgresSession:
    def __init__(self, backend: PostgresBackend, tables: Mapping[str, Table]) -> None:
        self._backend, self._closed = backend, False
        self._tables = {n: table for n, table in tables.items() if isinstance(table, StoredTable)}
        rows = sum(relation.estimated_rows for relation in backend.relations.values())
        self.limits = Limits(seconds=min(_SECONDS + _SECONDS_A_MILLION * rows / 1e6, _MOST_SECONDS))

    def run(self, sql: str) -> pl.DataFrame:
        if self._closed:
            raise SqlError("The run has ended.")
        backend, selects = self._backend, {}
        checked = check(sql, backend.names)
        for name in self._tables.keys() & checked.tables:
            table = self._tables[name]
            if added := [column for column in table.added_names() if column in checked.columns]:
                selects[name] = table.select([*table.fields, *added])
        as_user = any(backend.relations[name].needs_user for name in checked.tables)
        rewritten = checked.rewritten(backend.today, selects)
        return backend.server.run(rewritten, self.limits, as_user=as_user)

    def close(self) -> None:
        self._closed = True
        self._backend.server.hang_up()


def _is_opaque(column: Attribute) -> bool:
    """All but text, enums, lists of text, numbers, booleans, dates and timestamps."""
    if column.category == "A":
        return not column.type.startswith(("text", "character"))
    odd = re.match(r"(money|oid|reg[a-z]+)$|time\b", column.type) and column.category != "E"
    return column.category not in "SENBD" or bool(odd)


def _sampled(column: Attribute) -> str:
    cell = name = quote_name(column.name)
    if _is_opaque(column) or column.category == "S":
        cell = f"left(CAST({name} AS text), {_LONGEST_SAMPLED})"
    elif column.type.startswith(("date", "timestamp")):
        cell = f"CASE WHEN {name} BETWEEN '0001-01-02' AND '9999-12-30' THEN {name} END"
    return f"{cell} AS {name}"


def _note(column: Attribute) -> str:
    labels = ", ".join(column.labels[:_MOST_LABELS]) + ", ..." * (len(column.labels) > _MOST_LABELS)
    return "; ".join(filter(None, [column.comment, labels and f"an enum, in the order {labels}"]))
