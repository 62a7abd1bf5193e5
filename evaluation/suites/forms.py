"""A result of SQL in the form that a suite's question asks for."""

from typing import Any

from ...agents.questions.answerer import Form
from ...tools.answers.table_set import TableSet
from ...tools.sql.query import CHANGE_KINDS, Query
from ...tools.sql.shapes import answer_of
from ...tools.sql.table import json_value

FORMS: dict[str, Form] = {
    "retrieval": "names", "deletion": "names", "update": "pairs", "superlative": "name",
    "sum": "number", "count": "number", "existence": "verdict", "projection": "pairs",
}  # fmt: skip


def answer_in_form(tables: TableSet, request: Query, form: Form) -> tuple[Any, list[Any] | None]:
    """The answer and, for a verdict, its rationale. A request of another kind may fit no form."""
    table, kind = tables.find(None)[1].table, request.kind
    key = table.fields[table.label]

    def answer(asked: Query) -> Any:
        counted = Query(kind="count", where=asked.where) if asked.kind in CHANGE_KINDS else asked
        return answer_of(counted, tables.select_request(counted))

    if form == "verdict":
        return answer(request), answer(Query(kind="retrieval", where=request.where))
    if form == "names" and kind == "deletion":
        return json_value(tables.select_request(request)[key.sql_name].to_list()), None
    if form in ("names", "name") and kind in ("projection", "superlative"):
        return answer(request.model_copy(update={"columns": (key.name,)})), None
    if form == "pairs" and kind == "update":
        frame, changed = tables.select_request(request), table.field(request.changes[0].column)
        pairs = zip(frame[key.sql_name], frame[changed.sql_name].to_list(), strict=True)
        return json_value(list(pairs)), None
    if form == "pairs" and kind == "projection":
        others = {table.field(name).name for name in request.columns} - {key.name}
        if len(others) == 1:
            return answer(request.model_copy(update={"columns": (key.name, *others)})), None
    return answer(request), None
