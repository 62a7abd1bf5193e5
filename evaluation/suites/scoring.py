"""The paper's metrics for one answer, and for one built table."""

import math
import re
from dataclasses import dataclass
from typing import Any, Literal

from ...tools.answers.comparison import SideBySide, located
from ...tools.answers.matching import Difference, items_of, number_in, unmatched, value_key
from ...tools.answers.table_set import TableSet
from ...tools.sql.literals import as_truth, means_empty
from ...tools.sql.query import QueryError
from ...tools.sql.spellings import normalize_value, words_of
from .answers import SystemAnswer
from .formats import Question, Reference, Suite
from .forms import answer_in_form

MetricName = Literal["f1", "accuracy", "absolute_difference", "rationale_accuracy"]
Blame = Literal["extraction", "request"]
METRICS: dict[str, tuple[MetricName, ...]] = {
    "retrieval": ("f1",),
    "deletion": ("f1",),
    "update": ("f1",),
    "superlative": ("accuracy",),
    "sum": ("accuracy",),
    "count": ("absolute_difference", "accuracy"),
    "existence": ("accuracy", "rationale_accuracy"),
    "projection": ("f1",),
}


@dataclass(frozen=True)
class Score:
    values: dict[MetricName, float]
    readable: bool = True
    refused: bool = False

    @property
    def right(self) -> bool:
        return self.values.get("f1", self.values.get("accuracy")) == 1


@dataclass(frozen=True)
class WrongCell:
    row: int | None
    """In the built table; None if that has no row with this key."""
    key: Any
    column: str
    found: Any
    expected: Any


class _UnreadableError(Exception):
    pass


def score_answer(question: Question, given: SystemAnswer | None, reference: Reference) -> Score:
    """An answer that is missing or of the wrong form gets the worst score that a real one could."""
    try:
        if given is None or given.error or given.refused:
            raise _UnreadableError
        return Score(_values(question, given, reference))
    except _UnreadableError:
        worst: dict[MetricName, float] = dict.fromkeys(METRICS[question.kind], 0.0)
        if question.kind == "count":
            worst["absolute_difference"] = max(
                question.answer, len(reference.rows) - question.answer
            )
        return Score(worst, readable=False)


def blame(question: Question, given: SystemAnswer | None, suite: Suite, tables: TableSet) -> Blame:
    """A miss is extraction's if the same request is right on `tables`, the suite's own."""
    if given is None or given.request is None:
        return "request"
    try:
        answer, rationale = answer_in_form(tables, given.request, question.form)
    except QueryError:
        return "request"
    redone = SystemAnswer(id=given.id, answer=answer, rationale=rationale)
    return "extraction" if score_answer(question, redone, suite.reference).right else "request"


def fill_rate(rows: list[dict[str, Any]], reference: Reference) -> float:
    """The share of the reference's filled cells that a table has right, in the row of their key."""
    filled = sum(value is not None for row in reference.rows for value in row.values())
    return (filled - len(wrong_cells(rows, reference))) / filled


def wrong_cells(rows: list[dict[str, Any]], reference: Reference) -> list[WrongCell]:
    """The reference's filled cells that a table lacks or has otherwise."""
    built = [{_heading(name): value for name, value in row.items()} for row in rows]
    numbers: dict[str, int] = {}
    for number, cells in enumerate(built):
        numbers.setdefault(value_key(cells.get(_heading(reference.key))), number)
    every: list[Any] = []
    filled, found = [], []
    for row in reference.rows:
        at = numbers.get(value_key(row[reference.key]))
        for name, value in row.items():
            if value is not None:
                given = None if at is None else built[at].get(_heading(name))
                filled.append([len(every), _cell(value)])
                found.append([len(every), _cell(given, isinstance(value, list))])
                every.append(WrongCell(at, row[reference.key], name, given, value))
    return [every[place] for place in sorted(x[0] for x in unmatched(found, filled).missed)]


def comparison(question: Question, given: SystemAnswer, reference: Reference) -> SideBySide:
    """Of an answer that is not right. The marks are what its score counted against it."""
    ours, theirs = items_of(given.answer), items_of(question.answer)
    try:
        found = _compared(question, given.answer, reference)[0]
    except _UnreadableError:
        return located(ours, theirs, Difference(ours, theirs))
    if question.kind in ("projection", "update"):
        ours, theirs = _pairs(given.answer), _pairs(question.answer)
    elif question.kind == "deletion":
        # The score compares the names removed, and the answers list those that remain.
        found = unmatched(ours, theirs)
    return located(ours, theirs, found)


def _compared(question: Question, answer: Any, reference: Reference) -> tuple[Difference, int]:
    """How the items differ, as multisets, and how many the gold has."""
    invented: list[Any] = []
    match question.kind:
        case "retrieval" | "superlative":
            ours, theirs = _names(answer), _names(question.answer)
        case "projection":
            ours, theirs = _pairs(answer), _pairs(question.answer)
        case "deletion":
            # On those removed: nearly all rows remain, so a list of everyone would score near 1.
            everyone = [row[reference.key] for row in reference.rows]
            invented, ours = unmatched(_names(answer), everyone)
            theirs = unmatched(_names(question.answer), everyone).missed
        case "update":
            column = question.request.changes[0].column
            before = _pairs([[row[reference.key], row[column]] for row in reference.rows])
            ours, theirs = (unmatched(_pairs(a), before).extra for a in (answer, question.answer))
        case _:
            ours, theirs = items_of(answer), items_of(question.answer)
    extra, missed = unmatched(ours, theirs)
    return Difference(extra + invented, missed), len(theirs)


def _values(
    question: Question, given: SystemAnswer, reference: Reference
) -> dict[MetricName, float]:
    answer, gold = given.answer, question.answer
    match question.kind:
        case "retrieval" | "deletion" | "update" | "projection":
            (extra, missed), wanted = _compared(question, answer, reference)
            hits, errors = wanted - len(missed), len(extra) + len(missed)
            return {"f1": 2 * hits / (2 * hits + errors) if errors else 1.0}
        case "superlative":
            return {"accuracy": float(_among(_names(answer), _names(gold)))}
        case "existence":
            verdict = as_truth(answer.rstrip(".") if isinstance(answer, str) else answer)
            if verdict is None or isinstance(answer, list | dict):
                raise _UnreadableError
            cited = given.rationale if isinstance(given.rationale, list) else [given.rationale]
            reasoned = given.rationale is not None and _among(cited, question.rationale or [])
            return {"accuracy": float(verdict == gold), "rationale_accuracy": float(reasoned)}
        case _:
            number = number_in(answer)
            runaway = question.kind == "count" and number is not None and abs(number) > 2**53
            if number is None or runaway or not math.isfinite(number):
                raise _UnreadableError
            right = float(math.isclose(number, gold or 0, rel_tol=1e-12, abs_tol=1e-6))
            if question.kind == "sum":
                return {"accuracy": right}
            return {"absolute_difference": abs(number - gold), "accuracy": right}


def _among(given: list[Any], expected: list[Any]) -> bool:
    """Whether some of those expected are named, once each, and no others."""
    return not unmatched(given, expected).extra and bool(given) == bool(expected)


def _names(answer: Any) -> list[Any]:
    names = [answer] if isinstance(answer, str) else answer
    if not isinstance(names, list) or any(isinstance(name, list | dict) for name in names):
        raise _UnreadableError
    return names


def _pairs(answer: Any) -> list[list[Any]]:
    pairs = [list(pair) for pair in answer.items()] if isinstance(answer, dict) else answer
    if not isinstance(pairs, list) or not all(isinstance(p, list) and len(p) == 2 for p in pairs):
        raise _UnreadableError
    return [[name, _cell(value)] for name, value in pairs]


def _cell(value: Any, listed: bool = False) -> Any:
    if listed and isinstance(value, str):
        value = re.split(r"[,;|]| and ", value)
    if isinstance(value, list):
        return ",".join(sorted(map(value_key, value)))
    return None if means_empty(value) else value


def _heading(name: str) -> str:
    return normalize_value(words_of(name))
