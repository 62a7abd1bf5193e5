"""The result of a request's SQL, in the shape that its kind defines."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from .compiler import compile_request
from .literals import spelled
from .plain_words import describe
from .query import CHANGE_KINDS, ROW_KINDS, Query, QueryError, comparisons
from .result import Order, Result
from .table import Place, Table, json_value


def answer_request(
    request: Query,
    table: Table,
    name: str,
    run_sql: Callable[[str], Result],
    select: Callable[[str], pl.DataFrame],
) -> Result:
    """A change rests on the rows that it affects, and its frame is the whole new table."""
    sql = compile_request(request, table, name)
    if request.kind in CHANGE_KINDS:
        result = run_sql(compile_request(Query(kind="count", where=request.where), table, name))
        if result.is_estimate:
            raise QueryError("No row can be changed by a column that is filled for a sample only.")
        named = [*(change.column for change in request.changes), table.label]
        columns = (*result.columns, *(Place(table, table.field(column)) for column in named))
        result = replace(result, sql=sql, columns=tuple(dict.fromkeys(columns)), frame=select(sql))
        answer = result.answer
    else:
        result = run_sql(sql)
        answer = answer_of(request, result.frame)
    frame, order = result.frame, result.order
    if request.names_rows:
        kind = "projection" if request.kind == "retrieval" else request.kind
        whole = request.model_copy(update={"kind": kind, "columns": tuple(table.fields)})
        frame = select(compile_request(whole, table, name))
    elif request.kind == "group" and request.order is not None:
        order = Order(frame.to_series(1).rle_id().to_list())  # The names only break ties.
    values = [value for test in comparisons(request.where) for value in test.values]
    headings = dict(zip(_headings(request, table), frame, strict=True))
    if request.names_rows or request.kind in CHANGE_KINDS:
        shares = [name for name in headings if table.fields[name].holds_percentages]
    else:
        shares = [name for name, cells in headings.items() if cells.name in result.percentages]
    return replace(
        result,
        answer=answer,
        frame=pl.DataFrame(headings),
        percentages=tuple(shares),
        words=describe(request),
        constants=tuple(map(spelled, values)),
        order=order,
        request=request,
    )


def answer_of(request: Query, frame: pl.DataFrame) -> Any:
    """From the result of its SQL, unless it is a change."""
    if request.kind in (*ROW_KINDS, "distinct", "group"):
        return json_value(frame.rows() if frame.width > 1 else frame.to_series().to_list())
    return bool(frame.item()) if request.kind == "existence" else json_value(frame.item())


def _headings(request: Query, table: Table) -> list[str]:
    if request.names_rows or request.kind in CHANGE_KINDS:
        return list(table.fields)
    if request.kind in ROW_KINDS:
        return list(dict.fromkeys(table.field(name).name for name in request.columns))
    measure: str = (request.aggregate or "") if request.kind == "group" else request.kind
    if request.column is not None and measure != "count":
        name = table.field(request.column).name
        measure = name if request.kind == "distinct" else f"{measure}_{name}"
    by = [table.field(request.by or "").name] if request.kind == "group" else []
    return [*by, measure + "_" * (measure in by)]
