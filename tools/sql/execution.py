"""Running a request in DuckDB, and reading its result as an answer."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb
import polars as pl

from ...store.files.database import Connection, connect
from .compiler import TABLE_NAME, Statement, compile_request
from .query import Query, QueryError
from .table import Table, json_value

ROW_KINDS = ("retrieval", "projection", "superlative", "top")
CHANGE_KINDS = ("deletion", "update")


@dataclass(frozen=True)
class Result:
    """What SQL answered."""

    answer: Any
    """A JSON value: a number, yes or no, a list of values or of rows, or how many rows changed."""
    frame: pl.DataFrame
    """The result as a table. After a deletion or an update, the whole new table."""
    rows: list[int]
    """The rows behind the answer, numbered from 0."""
    unknown: int
    """The rows left out because a cell that the request needs is empty."""
    sql: str
    parameters: list[Any]
    warnings: tuple[str, ...]


class Engine:
    """Runs requests on one table, which it never changes."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._names = {field.sql_name: name for name, field in table.fields.items()}
        self._arrow = table.sql_frame.with_row_index(table.row_name).to_arrow()

    def run(self, request: Query) -> Result:
        """Raises RequestError if the request does not fit the table."""
        plan = compile_request(request, self.table)
        with _database().cursor() as connection:
            connection.register(TABLE_NAME, self._arrow)
            frame, support = _fetch(connection, plan.answer), _fetch(connection, plan.support)
        rows = support.to_series(0).filter(support.to_series(1)).to_list()
        unknown = support.height - len(rows)
        if request.kind in ROW_KINDS:
            rows = frame[self.table.row_name].to_list()
        frame = self._named(request, frame)
        return Result(
            self._answer(request, frame, rows),
            frame,
            rows,
            unknown,
            plan.answer.sql,
            json_value(plan.answer.parameters),
            plan.warnings,
        )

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
        return pl.DataFrame(dict(zip(names, map(_undecimal, frame), strict=True)))

    def _answer(self, request: Query, frame: pl.DataFrame, rows: list[int]) -> Any:
        if request.kind in CHANGE_KINDS:
            return len(rows)
        if request.kind in ROW_KINDS and (request.kind == "retrieval" or not request.columns):
            return json_value(frame[self.table.label].to_list())
        if request.kind in (*ROW_KINDS, "distinct", "group"):
            return json_value(frame.rows() if frame.width > 1 else frame.to_series().to_list())
        return json_value(frame.item())


@cache
def _database() -> Connection:
    """Starting one costs more than most questions. A cursor's tables are its own."""
    database = connect()
    # Otherwise a filter is handed to Arrow, whose casts are stricter than SQL's.
    database.execute("SET disabled_optimizers = 'filter_pushdown'")
    return database


def _fetch(connection: Connection, statement: Statement) -> pl.DataFrame:
    try:
        relation = connection.sql(statement.sql, params=list(statement.parameters))
        return pl.DataFrame(relation.to_arrow_table())
    except (duckdb.DataError, duckdb.BinderException, duckdb.InvalidInputException) as error:
        raise QueryError(f"SQL refused the request: {str(error).splitlines()[0]}") from error


def _undecimal(column: pl.Series) -> pl.Series:
    """DuckDB sums integers in 128 bits, which arrive as decimals."""
    if not isinstance(column.dtype, pl.Decimal):
        return column
    narrow = column.cast(pl.Int64, strict=False)
    return narrow if narrow.null_count() == column.null_count() else column.cast(pl.Int128)
