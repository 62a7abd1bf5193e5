"""One row's trace in the terminal: each step's evidence and decision as a table."""

from rich.table import Table
from rich.text import Text

from ...agents.reasoners.briefing import model_labels
from ...graph.trace.trace_types import RowTrace, Step
from ...tools.metrics import METRICS
from .. import explanations
from ..formatting import number
from .console import out, plain, say, table
from .usage import show_calls


def show_trace(trace: RowTrace, *, prompts: bool = False) -> None:
    named = f"Row {trace.row}" + ("" if trace.id is None else f" (id {trace.id})")
    under = f" (under --threshold {trace.threshold})" if trace.threshold else ""
    say(f"{named}: {trace.target} = {_label(trace, trace.written).plain}{under}", style="bold")
    say(f"{'A hard' if trace.hard else 'An easy'} row: {explanations.gate(trace)}.")
    say(f"Decided by {explanations.DECIDERS[trace.decided_by]}: {explanations.decision(trace)}.")
    if trace.label is not None:
        say("Its label in the data is ", _label(trace, trace.label), ".")
    tables = (_filter_models, _detect_outliers, _select_models, _predict)
    for at, (step, account) in enumerate(zip(trace.steps, explanations.steps(trace), strict=True)):
        say()
        say(f"Step {at + 1}: {explanations.STEP_TITLES[at]}", style="bold cyan")
        say(account)
        out.print(tables[at](trace))
        if llm := step.llm:
            say(
                "LLM: ", f"failed ({llm.cause})" if llm.cause else llm.reason or "(no reason given)"
            )
            if said := explanations.sent_and_weighed(llm, bool(trace.classes)):
                say(said)
            show_calls(llm.attempts, prompts)
    say("Result: ", _label(trace, trace.written), style="bold")


def _label(trace: RowTrace, label: object) -> Text:
    return plain(number(label, trace.steps[1].tolerance))


def _letters(trace: RowTrace) -> list[str]:
    return model_labels([model.model for model in trace.steps[0].models], named=False)


def _with_llm(step: Step, items: list[str] | list[int], yes: str) -> list[list[str]]:
    """A last column, header first, of what the LLM kept; no column if it chose nothing."""
    kept = step.llm.kept if step.llm else None
    if kept is None:
        return [[] for _ in range(len(items) + 1)]
    return [["LLM"], *([yes if item in kept else "dropped"] for item in items)]


def _filter_models(trace: RowTrace) -> Table:
    step = trace.steps[0]
    title = METRICS[step.metric].title_for(step.positive)
    header, *marks = _with_llm(step, [model.model for model in step.models], "kept")
    rows = [
        [letter, m.model, m.training_score, m.validation_score, m.weight,
         "kept" if m.weight else plain("dropped", "dim"), *mark]
        for letter, m, mark in zip(_letters(trace), step.models, marks, strict=True)
    ]  # fmt: skip
    scores = [f"training {title}", f"validation {title}"]
    return table(["", "model", *scores, "weight", "", *header], rows)


def _detect_outliers(trace: RowTrace) -> Table:
    step = trace.steps[1]
    header, *marks = _with_llm(step, [neighbor.rank for neighbor in step.neighbors], "kept")
    with_ids = any(neighbor.id is not None for neighbor in step.neighbors)
    rows = [
        [n.rank, n.training_row, n.line, *([n.id] if with_ids else []), n.distance,
         _label(trace, n.label), _ticks(n.right), n.weight,
         plain("outlier", "red") if n.outlier else "", *mark]
        for n, mark in zip(step.neighbors, marks, strict=True)
    ]  # fmt: skip
    place = ["training row", "line", *(["id"] if with_ids else [])]
    letters = " ".join(_letters(trace))
    return table(["", *place, "distance", "label", letters, "weight", "", *header], rows)


def _ticks(right: list[bool]) -> Text:
    return Text(" ").join(Text("✓", "green") if each else Text("✗", "red") for each in right)


def _select_models(trace: RowTrace) -> Table:
    step = trace.steps[2]
    header, *marks = _with_llm(step, [model.model for model in step.models], "chosen")
    sure = ["probability"] if trace.classes else []
    rows = [
        [letter, m.model, m.competence, m.weight, _label(trace, m.prediction),
         *([max(m.values)] if sure else []), "suitable" if m.weight else "", *mark]
        for letter, m, mark in zip(_letters(trace), step.models, marks, strict=True)
    ]  # fmt: skip
    return table(["", "model", "competence", "weight", "predicts", *sure, "", *header], rows)


def _predict(trace: RowTrace) -> Table:
    step, local = trace.steps[3], "neighbours' vote" if trace.classes else "neighbours' residual"
    columns = {"after step 1": step.trusted, "after step 3": step.selected, local: step.local}
    if step.class_weights is not None:
        columns["class weight"] = step.class_weights
    columns["statistical"] = step.statistical
    if trace.decided_by in ("llm", "vote"):
        columns[f"after {explanations.DECIDERS[trace.decided_by]}"] = step.final
    lines = zip(trace.classes or [trace.target], *columns.values(), strict=True)
    rows = ([_label(trace, cell) for cell in line] for line in lines)
    return table(["class" if trace.classes else "", *columns], rows)
