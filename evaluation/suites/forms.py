"""A result of SQL in the form that a suite's question asks for."""

from typing import Any

from ...agents.questions.answerer import Form
from ...tools.answers.table_set import TableSet
from ...tools.sql.query import Query
from ...tools.sql.table import json_value

FORMS: dict[str, Form] = {
    "retrieval": "names", "deletion": "names", "update": "pairs", "superlative": "name",
    "sum": "number", "count": "number", "existence": "verdict", "projection": "pairs",
}  # fmt: skip


def answer_in_form(tables: TableSet, request: Query, form: Form) -> tuple[Any, list[Any] | None]:
    """The answer and, for a verdict, its rationale. A request of another kind may fit no form."""
    result, table = tables.run_request(request), tables.find(None)[1].table
    names = json_value(table.frame[table.label].gather(result.rows).to_list())
    frame, key = result.frame, table.label
    if form == "verdict":
        return result.answer, names
    if form == "names" and request.kind == "deletion":
        return json_value(frame[key].to_list()), None
    if form in ("names", "name") and request.kind in ("projection", "superlative"):
        return names, None
    if form == "pairs" and request.kind == "update":
        changed = frame[table.field(request.changes[0].column).name]
        return json_value(list(zip(frame[key], changed.to_list(), strict=True))), None
    others = [name for name in frame.columns if name != key]
    if form == "pairs" and request.kind == "projection" and len(others) == 1:
        return json_value(list(zip(names, frame[others[0]].to_list(), strict=True))), None
    return result.answer, None
