"""The tables that DuckDB queries: frames, and DuckDB and Parquet files, which stay in place."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any

import polars as pl

from ....store.files.database import quote_name
from ....store.tables.formats.databases import DuckDBFile
from ..guard import Admitted, SqlError, admit
from ..sandbox import Sandbox, View
from ..table import FieldType, Table
from .backend import Backend, Session, with_definitions
from .database_file import DatabaseFile
from .stored_table import StoredTable

SMALL_INTEGERS = re.compile("U?(?:TINYINT|SMALLINT|INTEGER)")
_PLAIN = r"U?(?:TINYINT|SMALLINT|INTEGER|BIGINT)|HUGEINT|FLOAT|DOUBLE|BOOLEAN|VARCHAR|DATE"
_PLAIN_TYPES = re.compile(rf"(?:{_PLAIN}|DECIMAL\([0-9, ]*\)|TIMESTAMP[ _A-Z]*)|VARCHAR\[\]")
# On decimals these keep the scale, so that the median of 0.10 and 0.15 would be 0.12.
_MORE_PLACES = 4
_INTERPOLATING = re.compile(r"(?:median|quantile_cont|percentile_cont|\bmad)\s*\(", re.IGNORECASE)


class DuckDBDialect(Backend):
    """A backend whose tables can be joined with frames, and with each other."""

    dialect = "duckdb"
    scanned_rows = float("inf")

    def view(self, table: StoredTable) -> View:
        raise NotImplementedError

    def read_as(self, text: str, kind: FieldType) -> str:
        return f"TRY_CAST({text} AS {kind.upper() if kind in ('date', 'datetime') else 'DOUBLE'})"

    def folded(self, text: str) -> str:
        return f"lower(strip_accents({text}))"

    def admit(self, sql: str, tables: Mapping[str, Table]) -> Admitted:
        return admit(sql, tables)

    def session(self, tables: Mapping[str, Table], today: date) -> Session:
        return DuckDBSession(tables, today)


class DuckDBBackend(DuckDBDialect, DatabaseFile):
    database: DuckDBFile

    def source(self, table: str) -> str:
        return self.database.source(table)

    def row_id(self, table: str) -> str | None:
        schema = self.schema(table)
        return None if schema.is_view or "rowid" in map(str.lower, schema.columns) else "rowid"

    def opaque(self, declared: str) -> bool:
        return not _PLAIN_TYPES.fullmatch(declared)

    def sampled(self, table: str) -> str:
        """An infinite date is left out, or its column would arrive as text."""
        schema, shown = self.schema(table), []
        for name, declared in schema.columns.items():
            cell = column = quote_name(name)
            if name in schema.opaque:
                cell = f"{column}::VARCHAR"
            elif declared.startswith(("DATE", "TIMESTAMP")):
                cell = f"CASE WHEN year({column}) BETWEEN 1 AND 9999 THEN {column} END"
            shown.append(f"{cell} AS {column}")
        return ", ".join(shown)

    def view(self, table: StoredTable) -> View:
        """Small integers are widened, so that 100 + 100 does not overflow."""
        columns = self.schema(table.name).columns.items()
        wide = {
            n: f"{quote_name(n)}::BIGINT" for n, kind in columns if SMALL_INTEGERS.fullmatch(kind)
        }
        select, size = (
            table.select(table.sql_frame.columns, wide),
            self.database.path.stat().st_size,
        )
        share = 4 * size // len(self.database.tables())
        return View(select, table.known_size or 0, share, self.database.attaching)


class DuckDBSession(Sandbox):
    """With `masked`, the withheld columns are empty."""

    def __init__(self, tables: Mapping[str, Table], today: date, *, masked: bool = False) -> None:
        held = {table: _held(table, masked) for table in set(tables.values())}
        super().__init__({name: held[table] for name, table in tables.items()}, today=today)
        self._tables = tables

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> pl.DataFrame:
        """With what DuckDB lacks: a sum of intervals, and the digits that decimals may need."""
        admitted = admit(sql, self.tables)
        tables = {name: self._tables[name] for name in admitted.tables}
        timed = {name.lower() for table in tables.values() for name in _intervals(table)}
        sql = admit(_adding_up(admitted, timed), self.tables).sql if timed else admitted.sql
        if _INTERPOLATING.search(sql):
            return self.run_admitted(_widened(sql, tables, _MORE_PLACES), parameters)
        try:
            return self.run_admitted(sql, parameters)
        except SqlError as error:
            if "DECIMAL(18" not in str(error) or (wider := _widened(sql, tables, 0)) == sql:
                raise
        return self.run_admitted(wider, parameters)


def _widened(sql: str, tables: Mapping[str, Table], places: int) -> str:
    """Not to all 38 digits: without some to spare, a mix of scales is rounded."""
    selects = {}
    for name, table in tables.items():
        kinds = {quote_name(column): cells.dtype for column, cells in table.exact.items()}
        if wider := ", ".join(
            f"{column}::DECIMAL({24 + places}, {kind.scale + places}) AS {column}"
            for column, kind in kinds.items()
            if isinstance(kind, pl.Decimal) and kind.precision == 18
        ):
            selects[name] = f"SELECT * REPLACE ({wider}) FROM main.{quote_name(name)}"
    return with_definitions(sql, selects)


def _intervals(table: Table) -> list[str]:
    fields = table.fields.values()
    return [f.sql_name for f in fields if f.type == "duration" or f.stored_as == "INTERVAL"]


def _adding_up(admitted: Admitted, intervals: Collection[str]) -> str:
    from sqlglot import exp

    tree, found = admitted.tree and admitted.tree.copy(), False
    for total in list(tree.find_all(exp.Sum)) if tree else ():
        if isinstance(total.this, exp.Column) and total.this.name.lower() in intervals:
            name = f"sum({total.this.name})"
            total.set("this", exp.Anonymous(this="epoch_us", expressions=[total.this]))
            whole: exp.Expression = total
            found = True
            while isinstance(whole.parent, exp.Filter | exp.Window):
                whole = whole.parent
            micros = exp.cast(whole.copy(), "BIGINT")
            length = exp.Anonymous(this="to_microseconds", expressions=[micros])
            shown = whole.parent is tree and whole.arg_key == "expressions"
            whole.replace(length.as_(name, quoted=True) if shown else length)
    return tree.sql("duckdb") if tree and found else admitted.sql


def _held(table: Table, masked: bool) -> pl.DataFrame | View:
    if isinstance(table, StoredTable):
        assert isinstance(table.backend, DuckDBDialect)
        return table.backend.view(table)
    private = [table.fields[name] for name in table.private if masked and name in table.fields]
    hidden = {c.sql_name for field in private for c in field.family}
    columns = (table.exact.get(c.name, c).alias(c.name) for c in table.sql_frame)
    return pl.DataFrame([c.clear(len(c)) if c.name in hidden else c for c in columns])
