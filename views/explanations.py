"""What a result means, in the sentences that both the terminal and the viewer show."""

from collections.abc import Iterator
from typing import Any

from ..graph.trace.trace_types import LLMStep, RowTrace
from ..store.base.wording import counted, listed, quoted
from ..tools.answers.answer import Answer, OtherQuery
from ..tools.sql.query import CHANGE_KINDS
from .audit_findings import vote_effect
from .formatting import brief, number, percent, percentage

DECIDERS = {
    "statistical": "the statistical reasoner",
    "vote": "the models’ vote",
    "llm": "the LLM",
    "fallback": "fallback",
    "quick": "the first stage",
}
MOVES = {
    "pool": "the models’ disagreement",
    "vote": "the neighbours’ labels",
    "errors": "the errors nearby",
}
STEP_TITLES = ("Filter the models", "Find the outliers", "Choose the models", "Predict")
_SHOWN_NOTES, _LONGEST_NOTE = 8, 300
_SHOWN_ITEMS = 5
_NO_EFFECT = "so this step had no effect."


def gate(trace: RowTrace) -> str:
    if trace.hard_share is not None:
        return f"{'' if trace.hard else 'not '}among the least sure {percent(trace.hard_share)}"
    if trace.agreement is None:
        return f"the models’ spread is {number(trace.spread)}"
    return f"{percent(trace.agreement)} of the models agree"


def decision(trace: RowTrace) -> str:
    """How the result stands to the statistical reasoner's."""
    if trace.decided_by == "fallback":
        return "the LLM failed, so the statistical result stands"
    statistical = number(trace.statistical_prediction, trace.steps[1].tolerance)
    if trace.path == "quick":
        models = ", ".join(trace.first_stage)
        return f"the quick path ran only {models}. The four steps would have given {statistical}"
    if trace.prediction != trace.statistical_prediction:
        return f"overruling the statistical {statistical}"
    asked = trace.decided_by != "statistical"
    return "agreeing with the statistical result" if asked else "no LLM was asked"


def reasons(trace: RowTrace) -> str:
    return "; ".join(f"{reason.text} ({reason.effect:+.3g})" for reason in trace.reasons)


def interval(trace: RowTrace) -> str:
    assert trace.interval is not None
    if trace.interval.plausible is not None:
        return ", ".join(map(str, trace.interval.plausible))
    ends = trace.interval.low, trace.interval.high
    return " to ".join(number(end, trace.steps[1].tolerance) for end in ends)


def steps(trace: RowTrace) -> list[str]:
    """What each of the statistical reasoner's steps did."""
    whose = "" if trace.decided_by in ("statistical", "quick") else "Statistical reasoner: "
    return [whose + step(trace) for step in (_filtering, _outliers, _selection, _prediction)]


def _filtering(trace: RowTrace) -> str:
    step = trace.steps[0]
    if not step.effect:
        return f"Every model keeps the same weight, {_NO_EFFECT}"
    kept = f"{sum(model.weight > 0 for model in step.models)} of {len(step.models)}"
    return f"{kept} models keep a weight: the mix that did best on held-out rows."


def _outliers(trace: RowTrace) -> str:
    step = trace.steps[1]
    if not step.neighbors:
        return "No training row can be this row’s neighbour."
    rows = counted(len(step.neighbors), "nearest training row")
    within = "" if step.tolerance is None else f", within {number(step.tolerance)}"
    key = f"✓ and ✗ show how each model did on the {rows}{within}."
    if any(
        right and predicted != neighbor.label
        for neighbor in (step.neighbors if step.class_shares else ())
        for right, predicted in zip(neighbor.right, neighbor.predictions, strict=True)
    ):
        key += " A rarer class gets ✓ where the model finds it likelier than its share."
    if not (outliers := sum(neighbor.outlier for neighbor in step.neighbors)):
        return f"{key} None fools most of the trusted models, {_NO_EFFECT}"
    found = f"{key} By weight, most trusted models miss {outliers} of them"
    if step.effect:
        return f"{found}. Such an outlier loses {percent(step.discount)} of its weight."
    return f"{found}, but discounting outliers did not help in validation, {_NO_EFFECT}"


def _selection(trace: RowTrace) -> str:
    step = trace.steps[2]
    if step.effect:
        factor = f"exp({step.sharpness:g} × competence)"
        return f"Weight moves to the models that do well on those neighbours, by {factor}."
    if step.sharpness:
        return f"Competence does not tell the trusted models apart here, {_NO_EFFECT}"
    return f"Competence on the neighbours did not help in validation, {_NO_EFFECT}"


def _prediction(trace: RowTrace) -> str:
    step, said = trace.steps[3], ["The chosen models’ predictions are blended by weight."]
    if not step.blend and not step.moves:
        said.append("The neighbours add nothing, since that did not help in validation.")
    elif step.blend and trace.classes:
        said.append(f"The neighbours’ vote counts for {percent(step.blend)}.")
    elif step.blend:
        short = f"The models fell short on the neighbours by {number(step.local[0])}"
        said.append(f"{short}, and {percent(step.blend)} of that is added.")
    if step.moves:
        said.append("Three kinds of evidence then move the result, as the folds confirmed.")
    if step.class_weights:
        weights = ", ".join(map(number, step.class_weights))
        said.append(f"The classes are then weighted by {weights} for the metric.")
    if step.floor is not None and step.statistical[0] == step.floor:
        said.append("No training label is below zero, so no result is.")
    if trace.threshold:
        said.append(f"The threshold {trace.threshold} then gives {trace.written}.")
    return " ".join(said)


def sent_and_weighed(llm: LLMStep, classifying: bool) -> str:
    """What of the user's cells a step sent, and what its vote counted for."""
    said = []
    if llm.shared:
        columns = ", ".join(map(quoted, llm.shared))
        said.append(f"Sent: {columns}, of this row and its nearest neighbours.")
    if llm.weight is not None:
        effect = vote_effect(llm.weight, classifying)
        said.append(f"By its audit, its vote for {number(llm.vote)} {effect}.")
    return " ".join(said)


def is_tabular(answer: Answer) -> bool:
    """Whether its items are rows of several columns."""
    rows = answer.answer if isinstance(answer.answer, list) else []
    return len(answer.columns) > 1 and bool(rows) and isinstance(rows[0], list)


def as_written(answer: Answer | OtherQuery) -> Any:
    """Its value, with 7.5% for each 0.075 that is a percentage."""
    shares, value = [name in answer.percentages for name in answer.columns], answer.answer
    if not any(shares):
        return value
    if len(shares) == 1 and not isinstance(value, list):
        return percentage(value)
    # A typed request may answer with a count or with names, and not with its result's rows.
    rows = [[item] if shares == [True] else item for item in value] if type(value) is list else []
    if not rows or any(not isinstance(row, list) or len(row) != len(shares) for row in rows):
        return value
    rows = [[percentage(c) if s else c for c, s in zip(row, shares, strict=True)] for row in rows]
    return rows if len(shares) > 1 else [row[0] for row in rows]


def headline(answer: Answer, shown: int = 25) -> str:
    if answer.status == "unanswerable":
        return "cannot say"
    if answer.parts:
        return answer.answer or counted(len(answer.parts), "result")
    if answer.request is None:
        return brief(as_written(answer), shown)
    if answer.request.kind in CHANGE_KINDS:
        verb = "deleted" if answer.request.kind == "deletion" else "updated"
        return f"{counted(answer.matched, 'row')} {verb}"
    tied = answer.request.kind == "superlative" and answer.matched > 1
    return brief(as_written(answer), shown) + " (a tie)" * tied


def status(answer: Answer) -> str:
    """Why an answer has its status."""
    if (second := answer.checker) is not None and second.agrees is not None:
        gives = "the same" if second.agrees else brief(as_written(second), _SHOWN_ITEMS)
        return f"the query that {second.model} wrote gives {gives}."
    detail = {
        "agreed": "the LLM's own answer is the same.",
        "disagreed": f"the LLM's own answer is {brief(answer.llm_answer)}.",
    }
    return detail.get(answer.status) or answer.reason or ""


def meanings(answer: Answer) -> Iterator[tuple[str, str]]:
    """How the question was taken, and how else it could be: each line with its label."""
    for at, text in enumerate(answer.table_notes[:_SHOWN_NOTES]):
        yield "" if at else "File says", text[:_LONGEST_NOTE] + "..." * (len(text) > _LONGEST_NOTE)
    if (more := len(answer.table_notes) - _SHOWN_NOTES) > 0:
        yield "", f"... and {counted(more, 'more note')}, which tabthink describe shows"
    if answer.notes_file is not None:
        used = counted(len(answer.notes), "note") if answer.notes else "no note"
        yield "Notes", f"Read {answer.notes_file}; the LLM says that it followed {used}."
    for note in answer.notes:
        yield (
            "Note",
            f"line {note.line}: " * bool(note.line) + " ".join(str(note).split("```")[0].split()),
        )
    yield from (("Assumed", text) for text in answer.assumptions)
    for at, other in enumerate(answer.other_readings, 2):
        gives = brief(as_written(other), _SHOWN_ITEMS)
        yield f"Reading {at}", f"{other.meaning.rstrip('.')}. That gives {gives}."
        yield from (
            ("", f"Warning: {text}") for text in other.warnings if text not in answer.warnings
        )
    if answer.checker is not None and answer.checker.agrees is False:
        yield "Checker", answer.checker.sql or ""
        yield from (("", f"It assumed: {text}") for text in answer.checker.assumptions)


def checks(answer: Answer) -> str:
    """What ran, on one line. The warnings say what a failed one found."""
    failed = dict.fromkeys(check.name for check in answer.checks if not check.passed)
    passed = dict.fromkeys(check.name for check in answer.checks if check.name not in failed)
    parts = (("failed", failed), ("passed", passed))
    return "; ".join(
        f"{verdict}: {', '.join(names).replace('_', ' ')}" for verdict, names in parts if names
    )


def warnings(answer: Answer) -> list[str]:
    changed = "This answer is outdated: a later command changed the table. Ask again."
    return [changed] * answer.outdated + answer.warnings


def against_reference(answer: Answer) -> list[str]:
    """The verdict of a reference table, and then what caused a miss."""
    if answer.correct is None:
        return []
    if answer.correct:
        return ["Correct: the reference table gives the same."]
    causes = {
        "Rows missing from the table": list(map(brief, answer.missing_rows)),
        "Rows that the reference lacks": list(map(brief, answer.extra_rows)),
        "Wrong cells": [
            f"{c.column} of {brief(c.name)} is {_held(c.value)}, not {_held(c.expected)}"
            for c in answer.wrong_cells
        ],
    }
    return [
        f"Wrong: the reference table gives {brief(answer.reference_answer)}.",
        *(f"{kind}: {listed(found, len(found), 10)}." for kind, found in causes.items() if found),
    ]


def _held(value: object) -> str:
    return "empty" if value is None else brief(value)
