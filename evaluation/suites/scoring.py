"""The paper's metrics for one answer, and for one built table."""

import math
import re
from dataclasses import dataclass
from typing import Any, Literal

from ...tools.answers.agreement import comparable
from ...tools.sql.literals import as_number, as_truth, means_empty
from ...tools.sql.query import QueryError
from ...tools.sql.spellings import normalize_value, words_of
from .formats import Question, Reference, Suite, SystemAnswer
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

    @property
    def right(self) -> bool:
        return self.values.get("f1", self.values.get("accuracy")) == 1


class _UnreadableError(Exception):
    pass


def score_answer(question: Question, given: SystemAnswer | None, reference: Reference) -> Score:
    """An answer that is missing or of the wrong form gets the worst score that a real one could."""
    try:
        if given is None or given.error:
            raise _UnreadableError
        return Score(_values(question, given, reference))
    except _UnreadableError:
        worst: dict[MetricName, float] = dict.fromkeys(METRICS[question.kind], 0.0)
        if question.kind == "count":
            worst["absolute_difference"] = max(
                question.answer, len(reference.rows) - question.answer
            )
        return Score(worst, readable=False)


def blame(question: Question, given: SystemAnswer | None, suite: Suite) -> Blame:
    """A miss is extraction's if the same request is right on the reference table."""
    if given is None or given.request is None:
        return "request"
    try:
        answer, rationale = answer_in_form(suite.engine, given.request, question.form)
    except QueryError:
        return "request"
    redone = SystemAnswer(id=given.id, answer=answer, rationale=rationale)
    return "extraction" if score_answer(question, redone, suite.reference).right else "request"


def fill_rate(rows: list[dict[str, Any]], reference: Reference) -> float:
    """The share of the reference's filled cells that a table has right, in the row of their key."""
    built: dict[str, dict[str, Any]] = {}
    for row in rows:
        cells = {normalize_value(words_of(name)): value for name, value in row.items()}
        built.setdefault(comparable(cells.get(normalize_value(words_of(reference.key)))), cells)
    hits = [
        _cell(value) == _cell(found.get(normalize_value(words_of(name))), isinstance(value, list))
        for row in reference.rows
        for found in [built.get(comparable(row[reference.key]), {})]
        for name, value in row.items()
        if value is not None
    ]
    return sum(hits) / len(hits)


def f1(given: set[Any], expected: set[Any]) -> float:
    """1 if both are empty."""
    return 2 * len(given & expected) / (len(given) + len(expected)) if given or expected else 1.0


def _values(
    question: Question, given: SystemAnswer, reference: Reference
) -> dict[MetricName, float]:
    answer, gold = given.answer, question.answer
    match question.kind:
        case "retrieval":
            return {"f1": f1(_names(answer), _names(gold))}
        case "deletion":
            # On those removed: nearly all rows remain, so a list of everyone would score near 1.
            everyone = _names([row[reference.key] for row in reference.rows])
            return {"f1": f1(everyone ^ _names(answer), everyone - _names(gold))}
        case "update":
            column = question.request.changes[0].column
            before = _pairs([[row[reference.key], row[column]] for row in reference.rows])
            return {"f1": f1(_pairs(answer) - before, _pairs(gold) - before)}
        case "projection":
            return {"f1": f1(_pairs(answer), _pairs(gold))}
        case "superlative":
            return {"accuracy": float(_among(_names(answer), _names(gold)))}
        case "existence":
            verdict = as_truth(answer.rstrip(".") if isinstance(answer, str) else answer)
            if verdict is None or isinstance(answer, list | dict):
                raise _UnreadableError
            cited = given.rationale if isinstance(given.rationale, list) else [given.rationale]
            reasoned = given.rationale is not None and _among(
                set(map(comparable, cited)), _names(question.rationale or [])
            )
            return {"accuracy": float(verdict == gold), "rationale_accuracy": float(reasoned)}
        case _:
            number = as_number(answer)
            runaway = question.kind == "count" and number is not None and abs(number) > 2**53
            if number is None or runaway or not math.isfinite(number):
                raise _UnreadableError
            right = float(math.isclose(number, gold or 0, rel_tol=1e-12, abs_tol=1e-6))
            if question.kind == "sum":
                return {"accuracy": right}
            return {"absolute_difference": abs(number - gold), "accuracy": right}


def _among(given: set[str], expected: set[str]) -> bool:
    """Whether some of those expected are named, and no others."""
    return given <= expected and bool(given) == bool(expected)


def _names(answer: Any) -> set[str]:
    names = [answer] if isinstance(answer, str) else answer
    if not isinstance(names, list) or any(isinstance(name, list | dict) for name in names):
        raise _UnreadableError
    return set(map(comparable, names))


def _pairs(answer: Any) -> set[tuple[str, str]]:
    pairs = [list(pair) for pair in answer.items()] if isinstance(answer, dict) else answer
    if not isinstance(pairs, list) or not all(isinstance(p, list) and len(p) == 2 for p in pairs):
        raise _UnreadableError
    return {(comparable(name), _cell(value)) for name, value in pairs}


def _cell(value: Any, listed: bool = False) -> str:
    if listed and isinstance(value, str):
        value = re.split(r"[,;|]| and ", value)
    if isinstance(value, list):
        return ",".join(sorted(map(comparable, value)))
    return "" if means_empty(value) else comparable(value)
