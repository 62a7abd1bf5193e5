"""The JSON in which a model writes a request: its schema, and how it is read.

It is shorter than a stored request, since every token of it is paid for.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from pydantic import ValidationError

from ...tools.answers.table_set import TableSet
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
_MOST_LISTED_NAMES = 200
_SCALAR = either(*map(of_type, ("string", "number", "boolean")))


@dataclass(frozen=True)
class Request:
    """What a model asks to have run: a typed request about a table, or SQL."""

    query: Query | str
    table: str | None = None
    text: str = field(default="", compare=False)
    """As the model wrote it."""


@dataclass(frozen=True)
class Refusal:
    """The model's word that nothing answers the question."""

    reason: str
    wants_text: bool = False
    """Whether it could, with a column that is yet to be read from the text."""


def request_schema(tables: TableSet, *, sql: bool = True, read_text: bool = False) -> JsonSchema:
    shown = tables.shown()
    column, where = _ref("column"), _ref("where")
    order = one_of(["highest", "lowest"])
    table = {"table": _ref("table")} if len(shown) > 1 else {}

    def form(kinds: list[str], **fields: JsonSchema) -> JsonSchema:
        return record({"do": one_of(kinds), **table, **fields, "where": where})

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
        form(["update"], set=array(record({"column": column, "value": nullable(_SCALAR)}))),
        *[record({"do": one_of(["sql"]), "sql": of_type("string")})] * sql,
        *[record({"do": one_of(["read_text"])})] * read_text,
        record({"do": one_of(["unanswerable"]), "reason": of_type("string")}),
    ]
    definitions = condition_definitions(tables)
    definitions |= {"table": _name(list(shown))} if table else {}
    return record({"request": either(*forms)}) | {"$defs": definitions}


def condition_definitions(tables: TableSet) -> dict[str, JsonSchema]:
    """What a schema needs under `$defs` to refer to `where` and `column`."""
    fields = (f for queried in tables.shown().values() for f in queried.table.fields.values())
    return {"column": _name([f.sql_name for f in fields]), **_conditions(_ref("column"), _SCALAR)}


def _name(names: list[str]) -> JsonSchema:
    """Some servers refuse a schema whose allowed values are many, or hold what JSON escapes."""
    names = list(dict.fromkeys(names))
    plain = all(name.isprintable() and not set(name) & set('"\\') for name in names)
    return one_of(names) if plain and len(names) <= _MOST_LISTED_NAMES else of_type("string")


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


def read_request(reply: str, tables: TableSet, *, sql: bool = True) -> Request | Refusal:
    """Raises ValueError, in words for the model, if the reply is not a request."""
    found = json_object(reply)
    form = found.get("request", found)
    if not isinstance(form, dict) or not isinstance(action := form.get("do"), str):
        raise ValueError('it has no object with "do" under "request"')
    if action == "unanswerable":
        return Refusal(str(form.get("reason") or "The LLM gave no reason."))
    if action == "read_text":
        return Refusal("It needs a column that the table lacks.", wants_text=True)
    if form is not found:
        _check_keys(found, ["request"], "the reply")
    text = json.dumps({"request": form}, ensure_ascii=False)
    if action != "sql":
        name = None if form.get("table") is None else str(form["table"])
        return Request(_typed(form, action, tables.find(name)[1].table), name, text)
    if not sql:
        raise ValueError("SQL is not allowed here, but only a typed request")
    _check_keys(form, ["do", "sql", "table"], "SQL")
    if not isinstance(form.get("sql"), str) or not form["sql"].strip():
        raise ValueError('it has no text under "sql"')
    return Request(form["sql"].strip(), None, text)


def _typed(form: dict[str, Any], action: str, table: Table) -> Query:
    allowed = [name for name in (*_FIELDS, "set") if action in _ONLY_FOR[name]]
    _check_keys(form | {"table": None}, ["do", *allowed, "where"], f'a request to "{action}"')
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
                "where": read_condition(where, table),
                "changes": form.get("set") or (),
                "negated": action == "none_exists",
                **fields,
            }
        )
    except ValidationError as error:
        first = error.errors()[0]
        fault = [*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")]
        raise ValueError(": ".join(fault)) from None


def read_condition(form: Any, table: Table) -> Condition | None:
    return None if form is None else _condition(form, table, 0)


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
    known = table.sql_field(str(column))
    if known and known.holds_lists and op in ("=", "!=", "in") and values:
        # Of such a column, a value with no separator in it means an item.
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
