"""The JSON in which a model writes a request: its schema, and how it is read.

It is shorter than a stored request, since every token of it is paid for.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import ValidationError

from ...tools.sql.query import Aggregate, Comparison, Condition, Logic, Operator, Query
from ...tools.sql.table import Table
from ..llm.cleaning import json_object
from .schemas import JsonSchema, array, either, nullable, of_type, one_of, record

_MEASURES = ["sum", "mean", "minimum", "maximum", "distinct", "count_distinct"]
_KINDS = {
    "list": "retrieval", "show": "projection", "exists": "existence", "none_exists": "existence",
    "delete": "deletion", "highest": "top", "lowest": "top",
}  # fmt: skip
_FIELDS = ("column", "columns", "by", "aggregate", "order", "n")
_ONLY_FOR = {
    "column": (*_MEASURES, "group", "highest", "lowest"), "columns": ("show", "highest", "lowest"),
    "by": ("group",), "aggregate": ("group",), "set": ("update",),
    "order": ("group", "highest", "lowest"), "n": ("group", "highest", "lowest"),
}  # fmt: skip
_DEPTH = 3
_REMARKS = ("reason", "reasoning", "explanation")
_MOST_LISTED_COLUMNS = 200

GUIDE = """\
Turn the question about a table into a JSON request: {"request": {"do": ..., ..., "where": ...}}.
"do" is one of:
- list, count, exists, none_exists, delete
- show, with "columns"
- sum, mean, minimum, maximum, distinct, count_distinct, with "column"
- highest, lowest: the rows that rank first, with "column", "n" and "columns" ([] for their names)
- group, with "by", "aggregate" (count, count_distinct, sum, mean, minimum, maximum), "column", \
"order" (highest, lowest) and "n"; the last three may be null
- update, with "set": [{"column": ..., "value": ...}]; null empties a cell
- unanswerable, with only "reason": if the columns cannot answer it, or no request says exactly \
what it asks. Never guess.
"where" is null, {"and": [...]}, {"or": [...]}, {"not": ...} or {"column", "op", "value"}.
"op" is =, !=, <, <=, >, >=, has (an item of a list), contains, starts_with, ends_with, missing \
(value null), in (a list of values) or between (a list of two). Dates are YYYY-MM-DD.
Keep the question's own values: never swap one for a different value that the table has."""


@dataclass(frozen=True)
class Refusal:
    """The model's word that no request answers the question."""

    reason: str


def request_schema(table: Table) -> JsonSchema:
    names = list(table.fields)
    column, where = _ref("column"), _ref("where")
    scalar = either(*map(of_type, ("string", "number", "boolean")))
    order = one_of(["highest", "lowest"])

    def form(kinds: list[str], **fields: JsonSchema) -> JsonSchema:
        return record({"do": one_of(kinds), **fields, "where": where})

    forms = [
        form(["list", "count", "exists", "none_exists", "delete"]),
        form(["show"], columns=array(column)),
        form(_MEASURES, column=column),
        form(["highest", "lowest"], column=column, n=of_type("integer"), columns=array(column)),
        form(
            ["group"],
            by=column,
            aggregate=one_of(get_args(Aggregate)),
            column=nullable(column),
            order=nullable(order),
            n=nullable(of_type("integer")),
        ),
        form(["update"], set=array(record({"column": column, "value": nullable(scalar)}))),
        record({"do": one_of(["unanswerable"]), "reason": of_type("string")}),
    ]
    definitions = {
        "column": one_of(names) if len(names) <= _MOST_LISTED_COLUMNS else of_type("string"),
        **_conditions(column, scalar),
    }
    return record({"request": either(*forms)}) | {"$defs": definitions}


def _conditions(column: JsonSchema, scalar: JsonSchema) -> dict[str, JsonSchema]:
    """Nesting is unrolled, since some servers refuse a schema that refers to itself."""
    # One form for every test: OpenAI refuses alternatives that start with the same key.
    value = nullable(either(scalar, array(scalar)))
    levels = {
        "level0": record({"column": column, "op": one_of(get_args(Operator)), "value": value})
    }
    for level in range(1, _DEPTH + 1):
        inner = _ref(f"level{level - 1}")
        joined = (record({op: array(inner)}) for op in ("and", "or"))
        levels[f"level{level}"] = either(_ref("level0"), *joined, record({"not": inner}))
    return levels | {"where": nullable(_ref(f"level{_DEPTH}"))}


def read_request(reply: str, table: Table) -> Query | Refusal:
    """Raises ValueError, in words for the model, if the reply is not a request."""
    found = json_object(reply)
    form = found.get("request", found)
    if not isinstance(form, dict) or not isinstance(action := form.get("do"), str):
        raise ValueError('it has no object with "do" under "request"')
    if action == "unanswerable":
        return Refusal(str(form.get("reason") or "The LLM gave no reason."))
    if form is not found:
        _check_keys(found, ["request"], "the reply")
    allowed = [name for name in (*_FIELDS, "set") if action in _ONLY_FOR[name]]
    _check_keys(form, ["do", *allowed, "where"], f'a request to "{action}"')
    fields = {name: form[name] for name in _FIELDS if form.get(name) is not None}
    kind, where = _KINDS.get(action, action), form.get("where")
    if kind == "top":
        fields["order"] = action
        if fields.get("n", 1) == 1:
            kind, fields["n"] = "superlative", None
    try:
        return Query.model_validate(
            {
                "kind": kind,
                "where": None if where is None else _condition(where, table, 0),
                "changes": form.get("set") or (),
                "negated": action == "none_exists",
                **fields,
            }
        )
    except ValidationError as error:
        first = error.errors()[0]
        fault = [*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")]
        raise ValueError(": ".join(fault)) from None


def _condition(form: Any, table: Table, depth: int) -> Condition:
    if not isinstance(form, dict) or depth > 20:
        raise ValueError("a condition must be an object")
    if len(form) == 1 and (op := next(iter(form))) in ("and", "or", "not"):
        parts = form[op] if isinstance(form[op], list) else [form[op]]
        return _logic(op, [_condition(part, table, depth + 1) for part in parts])
    _check_keys(form, ["column", "op", "value"], "a test")
    value, column, op = form.get("value"), form.get("column"), form.get("op")
    values = value if isinstance(value, list) else [] if value is None else [value]
    if op == "missing" and not isinstance(value, bool | None):
        raise ValueError('"missing" takes the value null')
    if op == "missing" or (value is None and op in ("=", "!=")):
        missing = _test(column, "missing", [])
        return _logic("not", [missing]) if op == "!=" or value is False else missing
    field = table.fields.get(str(column))
    if field and field.holds_lists and op in ("=", "!=", "in") and values:
        # The prompt shows such a column by its items, so an item is what the model means.
        tests = [_test(column, "has", [item]) for item in values]
        any_item = tests[0] if len(tests) == 1 else _logic("or", tests)
        return _logic("not", [any_item]) if op == "!=" else any_item
    return _test(column, op, values)


def _test(column: Any, op: Any, values: list[Any]) -> Comparison:
    return Comparison(column=column, op=op, values=tuple(values))


def _logic(op: Any, conditions: Sequence[Condition]) -> Logic:
    return Logic(op=op, conditions=tuple(conditions))


def _check_keys(form: dict[str, Any], allowed: list[str], what: str) -> None:
    """To pass over a misplaced condition would answer another question."""
    for name, value in form.items():
        if name not in allowed and name not in _REMARKS and value not in (None, [], ""):
            raise ValueError(f'{what} takes only {", ".join(allowed)}, not "{name[:40]}"')


def _ref(name: str) -> JsonSchema:
    return {"$ref": f"#/$defs/{name}"}
