"""The JSON in which a model writes a request: its schema, and how it is read.

It is shorter than a stored request, since every token of it is paid for.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError

from ...store.notes import Note
from ...tools.answers.table_set import TableSet
from ...tools.sql.query import Aggregate, Comparison, Condition, Logic, Operator, Query
from ...tools.sql.table import Table
from ..llm.cleaning import encodable, json_object
from .guides import Offer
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
_BESIDE = ("assumptions", "other_readings", "notes")
_MOST_LISTED_NAMES, _MOST_ASSUMPTIONS, _MOST_READINGS, _LONGEST_SENTENCE = 200, 8, 3, 400
_SCALAR = either(*map(of_type, ("string", "number", "boolean")))


class SecondReading(NamedTuple):
    """Another thing that a question may mean, and the SQL for it."""

    meaning: str
    sql: str


@dataclass(frozen=True)
class Request:
    """What a model asks to have run: a typed request about a table, or SQL."""

    query: Query | str
    table: str | None = None
    text: str = field(default="", compare=False)
    """As the model wrote it."""
    assumptions: tuple[str, ...] = field(default=(), compare=False)
    other_readings: tuple[SecondReading, ...] = field(default=(), compare=False)
    notes: tuple[Note, ...] = field(default=(), compare=False)
    """Those that the model says it followed."""


@dataclass(frozen=True)
class ModelRefusal:
    """The model's word that nothing answers the question."""

    reason: str
    wants_text: bool = False
    """Whether it could, with a column that is yet to be read from the text."""
    wants_queries: bool = False
    """Whether it could, with several queries and some prose."""


def request_schema(
    tables: TableSet, offer: Offer, *, read_text: bool = False, notes: bool = False
) -> JsonSchema:
    column, where, text = _ref("column"), _ref("where"), of_type("string")
    order = one_of(["highest", "lowest"])
    table = {"table": _ref("table")} if offer.several else {}

    def form(kinds: list[str], **fields: JsonSchema) -> JsonSchema:
        return record({"do": one_of(kinds), **table, **fields, "where": where})

    typed = [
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
    ]
    written = record({"do": one_of(["sql"]), "sql": text})
    forms = [
        *(typed if offer.typed else [form(["delete"])]),
        form(["update"], set=array(record({"column": column, "value": nullable(_SCALAR)}))),
        *[written] * (offer.dialect is not None),
        *[record({"do": one_of(["read_text"])})] * read_text,
        *[record({"do": one_of(["explore"])})] * offer.explores,
        record({"do": one_of(["unanswerable"]), "reason": text}),
    ]
    reply = {"request": written if offer.only_sql else either(*forms)}
    if offer.assumptions:
        reply["assumptions"] = array(text)
    if offer.other_readings:
        reply["other_readings"] = array(record({"meaning": text, "sql": text}))
    if notes:
        reply["notes"] = array(of_type("integer"))
    definitions = condition_definitions(tables)
    definitions |= {"table": _name(list(tables.shown()))} if table else {}
    return record(reply) | {"$defs": definitions}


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


def read_request(
    reply: str, tables: TableSet, *, sql: bool = True, notes: Sequence[Note] = ()
) -> Request | ModelRefusal:
    """Raises ValueError, in words for the model, if the reply is not a request.

    `notes` are those that the model was sent, which it numbers from 1.
    """
    found = json_object(reply)
    form = found.get("request", found)
    if not isinstance(form, dict) or not isinstance(action := form.get("do"), str):
        raise ValueError('it has no object with "do" under "request"')
    if action == "unanswerable":
        return ModelRefusal(str(form.get("reason") or "The LLM gave no reason."))
    if action == "read_text":
        return ModelRefusal("It needs a column that the table lacks.", wants_text=True)
    if action == "explore":
        return ModelRefusal("No single query answers it.", wants_queries=True)
    # Without a schema, a model may put these inside its request.
    beside = {key: form.pop(key, None) or found.pop(key, None) for key in _BESIDE}
    beside = {key: v if isinstance(v, list) else [v] for key, v in beside.items() if v}
    if form is not found:
        _check_keys(found, ["request"], "the reply")
    numbers = {str(number) for number in beside.get("notes", ())}
    readings = (r for r in beside.get("other_readings", ()) if sql and isinstance(r, dict))
    return replace(
        _request(form, action, tables, sql),
        text=json.dumps({"request": form} | beside, ensure_ascii=False),
        assumptions=tuple(filter(None, map(_sentence, beside.get("assumptions", ()))))[
            :_MOST_ASSUMPTIONS
        ],
        other_readings=tuple(
            SecondReading(meaning, reading["sql"].strip())
            for reading in readings
            if (meaning := _sentence(reading.get("meaning")))
            and isinstance(reading.get("sql"), str)
        )[:_MOST_READINGS],
        notes=tuple(note for number, note in enumerate(notes, 1) if str(number) in numbers),
    )


def _sentence(text: Any) -> str:
    words = " ".join(encodable(text).split()) if isinstance(text, str) else ""
    return words[:_LONGEST_SENTENCE] + "..." * (len(words) > _LONGEST_SENTENCE)


def _request(form: dict[str, Any], action: str, tables: TableSet, sql: bool) -> Request:
    if action != "sql":
        name = None if form.get("table") is None else str(form["table"])
        return Request(_typed(form, action, tables.find(name)[1].table), name)
    if not sql:
        raise ValueError("SQL is not allowed here, but only a typed request")
    _check_keys(form, ["do", "sql", "table"], "SQL")
    if not isinstance(form.get("sql"), str) or not form["sql"].strip():
        raise ValueError('it has no text under "sql"')
    return Request(form["sql"].strip())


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
