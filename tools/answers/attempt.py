"""One try at a model's query, and what of it may go back to the model."""

from dataclasses import dataclass

from ..sql.guard import SqlError
from ..sql.query import Query, QueryError
from ..sql.result import Result
from .table_set import TableSet


@dataclass(frozen=True)
class Attempt:
    result: Result | None
    error: str = ""
    """For the user."""
    faults: str = ""
    """For the model: the error, in words that quote no withheld cell."""

    @property
    def summary(self) -> str:
        return self.error if self.result is None else self.result.sql


def attempt(tables: TableSet, query: Query | str, table: str | None = None) -> Attempt:
    try:
        if isinstance(query, str):
            result = tables.run_sql(query, by_model=True)
        else:
            result = tables.run_request(query, table)
    except SqlError as error:
        return Attempt(None, str(error), _harmless(tables, str(query), error))
    except QueryError as error:
        # Ours name only columns and the request's own values; DuckDB's can quote a cell.
        return Attempt(None, str(error), "" if error.__cause__ and tables.withholds else str(error))
    return Attempt(result)


def _harmless(tables: TableSet, sql: str, error: SqlError) -> str:
    """An error can quote a cell, so the model gets only one that needs no withheld value."""
    if not tables.withholds:
        return str(error)
    try:
        tables.select(sql, masked=True)
    except SqlError as masked:
        return str(masked)
    return ""
