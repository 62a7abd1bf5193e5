"""A predicted row in the sentences and stages that both the terminal and the viewer show."""

from dataclasses import dataclass

from ..graph.trace.trace_types import Label, LLMStep, RowResult, RowTrace
from ..store.base.wording import counted, quoted
from .audit_findings import vote_effect
from .formatting import amount, exact_percent, number, percent

DECIDERS = {
    "statistical": "the statistical reasoner",
    "vote": "the models’ vote",
    "llm": "the LLM",
    "fallback": "fallback",
    "quick": "the first stage",
}
_MOVES = {
    "pool": "the models’ disagreement",
    "vote": "the neighbours’ labels",
    "errors": "the errors nearby",
}
STEP_TITLES = ("Filter the models", "Find the outliers", "Choose the models", "Predict")
_NO_EFFECT = "so this step had no effect."


@dataclass(frozen=True)
class Stage:
    title: str
    values: list[float]
    note: str = ""
    aside: bool = False
    """Evidence that goes into the result, and not a state of it."""


def gate(trace: RowTrace) -> str:
    if trace.hard_share is not None:
        share = exact_percent(trace.hard_share)
        return f"{'' if trace.hard else 'not '}among the least sure {share}"
    said = f"{percent(trace.agreement)} of the models agree"
    if trace.agreement is None:
        said = f"the models’ spread is {number(trace.spread)}"
    return said + " (worked out afterwards)" * trace.replayed


def decision(trace: RowResult) -> str:
    """How what was written stands to what the statistical reasoner would have written."""
    quick = f"the quick path ran only {', '.join(trace.first_stage)}"
    if not isinstance(trace, RowTrace):
        return quick if trace.path == "quick" else "no LLM was asked"
    statistical = _spelled(trace, trace.statistical_written)
    if trace.path == "quick":
        return f"{quick}. The four steps would have given {statistical}"
    if trace.decided_by == "fallback":
        return "the LLM failed, so the statistical result stands"
    if trace.vote is None:
        return "no LLM was asked"
    said, written = f"it voted for {_spelled(trace, trace.vote)}", _spelled(trace, trace.written)
    if trace.overruled and trace.vote == trace.written:
        return f"{said}, overruling the statistical {statistical}"
    if trace.overruled:
        return f"{said}, overruling the statistical {statistical} to give {written}"
    if trace.vote == trace.written:
        return f"{said}, agreeing with the statistical result"
    why = "its vote has too little weight" if trace.vote_weight else "its vote has no weight"
    if trace.threshold and trace.vote == trace.prediction and trace.vote_weight != 0:
        why = f"the threshold {trace.threshold} comes after its vote"
    return f"{said}, but {why}, so the statistical {statistical} stands"


def trust(weight: float | None, classifying: bool) -> str:
    """What a run lets its LLM's vote count for."""
    if weight is None:
        return "The LLM’s answers are taken as given, unweighed."
    return f"By its audit, the LLM’s vote {vote_effect(weight, classifying)}."


def reasons(trace: RowTrace) -> str:
    return "; ".join(f"{reason.text} ({amount(reason.effect, '+')})" for reason in trace.reasons)


def interval(trace: RowTrace) -> str:
    assert trace.interval is not None
    if trace.interval.plausible is not None:
        return ", ".join(map(str, trace.interval.plausible))
    return " to ".join(_spelled(trace, end) for end in (trace.interval.low, trace.interval.high))


def stages(trace: RowTrace) -> list[Stage]:
    """From the models' plain average to the result, which is last."""
    step = trace.steps[3]
    found = [
        Stage("Plain average", step.average),
        Stage("After step 1", step.trusted),
        Stage("After step 3", step.selected),
    ]
    if trace.classes:
        found.append(Stage("Neighbours’ vote", step.local, f"counts {percent(step.blend)}", True))
    found += [Stage(f"After {_MOVES[kind]}", after) for kind, after in step.after_moves.items()]
    found.append(Stage("Statistical result", step.statistical))
    if trace.path == "quick":
        found.append(Stage("The first stage’s result", step.final))
    elif trace.vote is not None:
        note = "swapped, uncalibrated" * trace.swapped
        if trace.vote_weight is not None:
            note = f"a vote for {_spelled(trace, trace.vote)}, of weight {trace.vote_weight:.2g}"
        found.append(Stage(f"After {DECIDERS[trace.decided_by]}", step.final, note))
    return found


def _spelled(trace: RowResult, label: Label | None) -> str:
    return number(label, trace.tolerance)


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
    return f"{found}, but discounting outliers {_why_not(trace)}, {_NO_EFFECT}"


def _why_not(trace: RowTrace) -> str:
    if trace.mixture_only:
        return "has no part in an export or a monotone model"
    return "did not help in validation"


def _selection(trace: RowTrace) -> str:
    step = trace.steps[2]
    if step.effect:
        factor = f"exp({step.sharpness:g} × competence)"
        return f"Weight moves to the models that do well on those neighbours, by {factor}."
    if step.sharpness:
        return f"Competence does not tell the trusted models apart here, {_NO_EFFECT}"
    return f"Competence on the neighbours {_why_not(trace)}, {_NO_EFFECT}"


def _prediction(trace: RowTrace) -> str:
    step, said = trace.steps[3], ["The chosen models’ predictions are blended by weight."]
    if not step.blend and not step.moves:
        said.append(f"The neighbours add nothing, since that {_why_not(trace)}.")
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
        said.append(f"The threshold {trace.threshold} then gives {trace.statistical_written}.")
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
