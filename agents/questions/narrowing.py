"""A request's schema for a small model, without the choices that the question has no words for.

A model of a few hundred million parameters picks the kind, the columns and `and` or `or` nearly at
random. So the English of the question narrows them first, often to one, and the model settles
what is left. A condition is seen only if it has a value of the table, a proper name or a
number, a word that follows a column's name, a yes-or-no column's name, or "no" before a column's.
A question with a sign of any other condition is refused.
"""

import re
from dataclasses import dataclass
from typing import Any

from ...store.text.documents import Document
from ...tools.extraction.chunks import Chunk, Span
from ...tools.extraction.grounding import SourceText
from ...tools.sql.spellings import words_of
from ...tools.sql.table import SqlColumn, Table
from .schemas import JsonSchema, either, of_type, one_of, record

_ACTIONS = {
    "count": r"how many|count|number of",
    "sum": r"sum|total|add up",
    "mean": r"mean|average",
    "highest": r"highest|largest|greatest|biggest|longest|maximum|top",
    "lowest": r"lowest|smallest|shortest|minimum",
    "exists": r"^(is|are) there|there (is|are)|exists?|^(does|do|is) any",
    "delete": r"delete|remove|forget|drop",
    "update": r"update|replace|set|change",
    "distinct": r"distinct|different|unique",
    "group": r"(for|in|of) each|per|by each|the (most|fewest)",
}
_ORDERS = {
    ">=": r"at least",
    "<=": r"at most|up to",
    ">": r"(more|higher|greater|longer|older|later) than|above|over|after",
    "<": r"(less|fewer|lower|shorter|younger|earlier) than|below|under|before",
}
_PARTS = {
    "contains": r"(?:does not )?contains?",
    "starts_with": r"(?:does not )?starts? with",
    "ends_with": r"(?:does not )?ends? with",
}
_ABSENT = "missing|empty|blank|unknown"
_TOKEN = r"[^\s\"']*[^\s\"'.,;?!]"
_OPPOSITES = {"=": "!=", ">": "<=", "<": ">=", ">=": "<", "<=": ">"}
_NEGATION = r"not|\w+n['’]t|other than|except"
_LINKS = (
    rf"(\s+(is|are|was|of|a|an|the|does|do|=|includes?|contains?|(starts?|ends?) with|"
    rf"{_NEGATION}|{'|'.join(_ORDERS.values())}))*[\s:\"']*"
)
_QUALIFIERS = "|".join([_NEGATION, *_ORDERS.values()])
_CONDITION = (
    f"{_QUALIFIERS}|{_ABSENT}|no|without|between|than|or more|or less|since|until|neither|nor"
)
_EXISTENCE = r"\b(?:there (?:is |are )?no|that no|at least one|over all)\b"
_NEARBY = 30


@dataclass(frozen=True)
class _Value:
    span: Span
    literal: Any
    fields: list[SqlColumn]


def narrowed_schema(table: Table, question: str) -> JsonSchema:
    """A question with no word for another kind of request lists what its conditions select."""
    fields = table.subjects()
    values, rest, at = _values(table, fields, question), question, 0
    alternatives: list[list[JsonSchema]] = [[]]
    changes = []
    for value in values:
        lead, at = question[at : value.span[0]], value.span[1]
        named = _named_last(fields, lead)
        hidden = value.span[0] - (len(lead) - named[1] if named else 0)
        near = value.span[0] - len(_near(lead))
        spent = re.sub(rf"\b(?:{_QUALIFIERS})\b", _blank, rest[near:hidden], flags=re.IGNORECASE)
        rest = rest[: min(near, hidden)] + spent + " " * (at - hidden) + rest[at:]
        if _says(_ACTIONS["update"], question) and re.search(r"\b(to|with) $", lead) and not named:
            changes.append(value.literal)
        elif not lead.lower().endswith("top "):
            if alternatives[-1] and _says("or", lead):
                alternatives.append([])
            alternatives[-1].append(_test(value, lead, named[0] if named else None))
    where = _joined("or", [_joined("and", tests) for tests in alternatives if tests])
    free = [field for field in fields if _says(_spoken(field), rest)]
    for field in free:
        rest = re.sub(rf"\b{_spoken(field)}\b", " ", rest, flags=re.IGNORECASE)
    if not (values or free or _says("|".join([*_ACTIONS.values(), "list", "all"]), rest)):
        return _refusal("The question names no column of the table, and no value in it.")
    forms = _forms(table, fields, free, rest, changes)
    cues = re.finditer(rf"\b(?:{_CONDITION})\b", re.sub(_EXISTENCE, "", rest.lower()))
    unread = [cue[0] for cue in cues]
    if all(len(form) == 1 for form in forms):
        unread += [words_of(field.name) for field in free if field.name != table.label]
    changing = _says(f"{_ACTIONS['delete']}|{_ACTIONS['update']}", rest)
    if changing and not any(alternatives) and not _says("all rows|every row|everything", rest):
        unread.append(question)
    if unread:
        return _refusal(
            f"With --small-model, no condition could be made of {unread[0]!r}. Write each as "
            "'COLUMN is VALUE', or use a larger model without that option."
        )
    return record({"request": either(*(record(form | {"where": where}) for form in forms))})


def _refusal(reason: str) -> JsonSchema:
    return record({"request": record({"do": one_of(["unanswerable"]), "reason": one_of([reason])})})


def _forms(
    table: Table, fields: list[SqlColumn], free: list[SqlColumn], rest: str, changes: list[Any]
) -> list[dict[str, JsonSchema]]:
    """`free` are the columns that the question names outside its conditions, in `rest`."""
    said = [action for action, cue in _ACTIONS.items() if _says(cue, rest)]
    others = [field for field in free if field.name != table.label]
    numeric = [field for field in fields if field.type in ("integer", "number")]
    column = _names(others or fields)
    measured = _names([field for field in numeric if field in free] or numeric or fields)
    if "group" in said and others:
        by = _names([field for field in others if field not in numeric] or others)
        aggregates = [action for action in said if action in ("sum", "mean")]
        order = "highest" if _says("most", rest) else "lowest" if _says("fewest", rest) else None
        ranking = {"order": one_of([order]), "n": one_of([1], "integer")} if order else {}
        measure = {"column": measured} if aggregates else {}
        aggregate = one_of(aggregates or ["count"])
        return [{"do": one_of(["group"]), "by": by, "aggregate": aggregate, **measure, **ranking}]
    if "distinct" in said:
        return [
            {"do": one_of(["count_distinct" if "count" in said else "distinct"]), "column": column}
        ]
    forms: list[dict[str, JsonSchema]] = []
    for action in said:
        do = {"do": one_of([action])}
        if action in ("count", "delete"):
            forms.append(do)
        elif action in ("sum", "mean"):
            forms.append(do | {"column": measured})
        elif action in ("highest", "lowest"):
            count = of_type("integer") if _says("top", rest) else one_of([1], "integer")
            forms.append(do | {"column": measured, "n": count})
        elif action == "update":
            new = {"enum": changes} if changes else of_type("null")
            forms.append(do | {"set": _exactly([record({"column": column, "value": new})])})
        elif action == "exists" and len(said) == 1:
            forms.append({"do": one_of(["none_exists" if _says("no|none", rest) else "exists"])})
    shown = {"do": one_of(["show"]), "columns": _exactly([_names([field]) for field in free])}
    return forms or [shown if others else {"do": one_of(["list"])}]


def _values(table: Table, fields: list[SqlColumn], question: str) -> list[_Value]:
    """A name that the table lacks is kept: to drop it would answer another question."""
    source = SourceText(Chunk(Document("", question), 0, len(question)))
    found: dict[Span, _Value] = {}

    def is_free(span: Span) -> bool:
        return not any(span[0] < end and start < span[1] for start, end in found)

    for field in fields:
        name = _spoken(field)
        lacking = rf"\b(?:(?:with|has|have) no|without(?: an?)?) {name}\b|\b{name} is (?:{_ABSENT})"
        if field.type == "boolean":
            for match in re.finditer(rf"\b{name}\b( is (no|false|not)\b)?", question, re.I):
                found[match.span()] = _Value(match.span(), not match[1], [field])
        else:
            for match in re.finditer(lacking, question, re.IGNORECASE):
                found[match.span()] = _Value(match.span(), None, [field])
    texts = [field for field in fields if field.type in ("text", "list")]
    numeric = [field for field in fields if field.type in ("integer", "number")]
    names = [name for name in source.names() if " and " not in name]
    # The longest first, so that "Spain" is not found inside "Spain Primera Division".
    literals = {value: None for _, value in table.mentions(question)} | dict.fromkeys(names)
    for literal in sorted(literals, key=len, reverse=True):
        holders = [f for f in texts if table.spellings(f, literal, items=f.holds_lists)]
        for span in filter(is_free, source.occurrences(literal)):
            opens = re.search(r"(^|[.?!] )$", question[: span[0]])
            header = any(re.fullmatch(_spoken(f), literal, re.IGNORECASE) for f in fields)
            absent = "N/A" in question[max(span[0] - 2, 0) : span[1] + 2]
            if texts and not (header or absent) and (holders or not (opens or literal == "I")):
                found[span] = _Value(span, question[slice(*span)], holders or texts)
    for number in source.numbers(inside_names=True) if numeric else ():
        for span in filter(is_free, source.quotes(number)):
            found[span] = _Value(span, number, numeric)
    for field in texts:
        stated = (
            rf"\b{_spoken(field)} (?:is|is not|{'|'.join(_PARTS.values())}) (?!not\b)({_TOKEN})"
        )
        for match in re.finditer(stated, question, re.IGNORECASE):
            if is_free(match.span(1)) and not re.match(r"(the|an?|missing)$", match[1]):
                found[match.span(1)] = _Value(match.span(1), match[1], [field])
    return [found[span] for span in sorted(found)]


def _test(value: _Value, lead: str, named: SqlColumn | None) -> JsonSchema:
    near, text = _near(lead), isinstance(value.literal, str)
    if value.literal is None or isinstance(value.literal, bool):
        denied = _says(f"{_NEGATION}|non", near)
        kind = "null" if value.literal is None else "boolean"
        equal, literal = one_of(["!=" if denied else "="]), one_of([value.literal], kind)
        return record({"column": _names(value.fields), "op": equal, "value": literal})
    fits = named is not None and (not text or named.type in ("text", "list"))
    cues = _PARTS if text else _ORDERS
    op, negated = (
        next((op for op, cue in cues.items() if _says(cue, near)), "="),
        _says(_NEGATION, near),
    )
    test = record(
        {
            "column": _names([named] if named and fits else value.fields),
            "op": one_of([_OPPOSITES.get(op, op) if negated else op]),
            "value": one_of([value.literal], "string" if text else "number"),
        }
    )
    return record({"not": test}) if negated and op in _PARTS else test


def _near(lead: str) -> str:
    """The words that qualify the value after `lead`."""
    return re.split(r"\b(?:and|or|but|at least one|over all)\b", lead[-_NEARBY:])[-1]


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _named_last(fields: list[SqlColumn], lead: str) -> tuple[SqlColumn, int] | None:
    """The column whose name leads straight to a value ("club is not"), and where it starts."""
    matches = ((f, re.search(rf"\b{_spoken(f)}{_LINKS}$", lead, re.IGNORECASE)) for f in fields)
    found = [(field, match.start()) for field, match in matches if match]
    return min(found, key=lambda pair: (pair[1], -len(pair[0].name)), default=None)


def _spoken(field: SqlColumn) -> str:
    return "[ _]?".join(map(re.escape, words_of(field.name).split())) + "s?"


def _says(cue: str, text: str) -> bool:
    return re.search(rf"(?<!\w)(?:{cue})(?!\w)", text, re.IGNORECASE) is not None


def _names(fields: list[SqlColumn]) -> JsonSchema:
    return one_of(field.name for field in fields)


def _exactly(items: list[JsonSchema]) -> JsonSchema:
    return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}


def _joined(op: str, parts: list[JsonSchema]) -> JsonSchema:
    if len(parts) > 1:
        return record({op: _exactly(parts)})
    return parts[0] if parts else of_type("null")
