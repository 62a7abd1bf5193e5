"""Running a typed request in DuckDB, and reading its result as an answer."""

import glob
from functools import cache
from typing import Any

import duckdb
import polars as pl

from ...store.files.database import Connection, connect, quote_name, quote_text
from .compiler import TABLE_NAME, BoundSql, Plan, compile_request
from .literals import spelled
from .plain_words import describe
from .query import CHANGE_KINDS, ROW_KINDS, Query, QueryError, comparisons
from .result import Order, Result, RowsBehind
from .sandbox import undecimal
from .scanned_table import ScannedTable
from .table import Place, Table, json_value

__all__ = ["CHANGE_KINDS", "Engine", "Result"]


class Engine:
    """Runs requests on one table, which it never changes."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._names = {field.sql_name: name for name, field in table.fields.items()}
        self._arrow = table.sql_frame.to_arrow()

    def run(self, request: Query, name: str = TABLE_NAME) -> Result:
        """Raises QueryError if it does not fit the table, which its shown SQL calls `name`."""
        plan = compile_request(request, self.table, name)
        with _database(isinstance(self.table, ScannedTable)).cursor() as connection:
            self._register(connection)
            frame = _fetch(connection, plan.answer)
            behind = self._behind(connection, request, plan, frame)
        frame = self._named(request, frame)
        keys = {"group": request.by, "distinct": request.column, "count_distinct": request.column}
        counted = request.column if request.aggregate == "count_distinct" else None
        return Result(
            answer=self._answer(request, frame, behind.count),
            frame=frame,
            sql=plan.repeatable,
            words=describe(request),
            behind=behind,
            warnings=plan.warnings,
            columns=plan.columns,
            grouped=tuple(
                Place(self.table, self.table.field(key))
                for key in filter(None, [keys.get(request.kind), counted])
            ),
            texts=plan.texts,
            constants=tuple(spelled(v) for test in comparisons(request.where) for v in test.values),
            order=self._order(request, frame, behind),
            request=request,
        )

    def _register(self, connection: Connection) -> None:
        if not isinstance(self.table, ScannedTable):
            connection.register(TABLE_NAME, self._arrow)
            return
        path = quote_text(glob.escape(str(self.table.path)))
        connection.execute(
            f"CREATE TEMP VIEW {TABLE_NAME} AS SELECT * EXCLUDE file_row_number, file_row_number "
            f"AS _row FROM read_parquet({path}, file_row_number = true, hive_partitioning = false)"
        )

    def _behind(
        self, connection: Connection, request: Query, plan: Plan, frame: pl.DataFrame
    ) -> RowsBehind:
        table, row, counts = self.table, quote_name(self.table.row_name), plan.counts

        def fetch(sql: str) -> pl.DataFrame:
            return _fetch(connection, BoundSql(sql, counts.parameters))

        count, unknown = fetch(
            f"SELECT count(*) FILTER (counts), count(*) FILTER (counts IS NULL) FROM "
            f"(SELECT {counts.sql} AS counts FROM {TABLE_NAME})"
        ).row(0)
        if request.kind in ROW_KINDS:
            count, rows = len(frame), frame[table.row_name].head(table.most_listed)
        else:
            first = f"SELECT {row} FROM {TABLE_NAME} WHERE {counts.sql} LIMIT {table.most_listed}"
            rows = fetch(first).to_series()
        return RowsBehind(table, rows.to_list(), count, unknown)

    def _named(self, request: Query, frame: pl.DataFrame) -> pl.DataFrame:
        if request.kind in ROW_KINDS + CHANGE_KINDS:
            kept = (column for column in frame if column.name in self._names)
            return pl.DataFrame({self._names[column.name]: column for column in kept})
        measure: str = (request.aggregate or "") if request.kind == "group" else request.kind
        if request.column is not None and measure != "count":
            name = self.table.field(request.column).name
            measure = name if request.kind == "distinct" else f"{measure}_{name}"
        by = [self.table.field(request.by or "").name] if request.kind == "group" else []
        names = [*by, measure + "_" * (measure in by)]
        return pl.DataFrame(dict(zip(names, map(undecimal, frame), strict=True)))

    def _answer(self, request: Query, frame: pl.DataFrame, count: int) -> Any:
        if request.kind in CHANGE_KINDS:
            return count
        if request.names_rows:
            return json_value(frame[self.table.label].to_list())
        if request.kind in (*ROW_KINDS, "distinct", "group"):
            return json_value(frame.rows() if frame.width > 1 else frame.to_series().to_list())
        return json_value(frame.item())

    def _order(self, request: Query, frame: pl.DataFrame, behind: RowsBehind) -> Order | None:
        if request.kind == "top" and self.table.sample is self.table:
            keys = self.table.cells(self.table.field(request.column or "")).gather(behind.numbers)
        elif request.kind == "group" and request.order is not None:
            keys = frame.to_series(1)
        else:
            return None
        return Order(keys.rle_id().to_list())


@cache
def _database(for_files: bool) -> Connection:
    """Starting one costs more than most questions. A cursor's tables are its own."""
    database = connect()
    if not for_files:
        # Otherwise a filter is handed to Arrow, whose casts are stricter than SQL's.
        database.execute("SET disabled_optimizers = 'filter_pushdown'")
    return database


def _fetch(connection: Connection, statement: BoundSql) -> pl.DataFrame:
    try:
        relation = connection.sql(statement.sql, params=list(statement.parameters))
        return pl.DataFrame(relation.to_arrow_table())
    except (duckdb.DataError, duckdb.BinderException, duckdb.InvalidInputException) as error:
        raise QueryError(f"SQL refused the request: {str(error).splitlines()[0]}") from error
