"""One row's trace in the terminal: each step's evidence and decision as a table."""

from rich.table import Table
from rich.text import Text

from ...agents.reasoners.briefing import model_labels
from ...graph.trace.trace_types import RowResult, RowTrace, SelectedModel, Step
from ...tools.metrics import METRICS
from .. import row_explanations as explanations
from ..formatting import exact_percent, number, percent
from .console import out, plain, say, table
from .usage import show_calls

_WIDTH = 80
_MOST_CLASSES = 4


def show_trace(trace: RowResult, *, prompts: bool = False, full: bool = False) -> None:
    """With `full`, a step that had no effect is shown with its evidence too."""
    named = f"Row {trace.row}" + ("" if trace.id is None else f" (id {trace.id})")
    under = f" (under --threshold {trace.threshold})" if trace.threshold else ""
    result = f"{trace.target} = {_label(trace, trace.written).plain}"
    if trace.classes:
        result += f", with probability {percent(trace.probability)}"
    _tell(f"{named}: {result}{under}", "bold")
    if isinstance(trace, RowTrace):
        _show_doubt(trace)
    _tell(f"Decided by {explanations.DECIDERS[trace.decided_by]}: {explanations.decision(trace)}.")
    if trace.label is not None:
        _tell(f"Its label in the data is {_label(trace, trace.label).plain}.")
    if isinstance(trace, RowTrace):
        _show_steps(trace, prompts, full)
    elif trace.note:
        _tell(trace.note, "yellow")


def _show_doubt(trace: RowTrace) -> None:
    if trace.reasons:
        _tell(f"Moved most by: {explanations.reasons(trace)}")
    if trace.interval:
        kind = "Plausible at" if trace.classes else "Interval at"
        _tell(f"{kind} {exact_percent(trace.interval.level)}: {explanations.interval(trace)}.")
    _tell(f"{'A hard' if trace.hard else 'An easy'} row: {explanations.gate(trace)}.")


def _show_steps(trace: RowTrace, prompts: bool, full: bool) -> None:
    tables = (_filter_models, _detect_outliers, _select_models, _predict)
    shown = [full or step.effect or bool(step.llm) for step in trace.steps]
    for at, (step, account) in enumerate(zip(trace.steps, explanations.steps(trace), strict=True)):
        title = plain(f"Step {at + 1}: {explanations.STEP_TITLES[at]}", "bold cyan")
        if at == 0 or shown[at] or shown[at - 1]:
            say()
        if not shown[at]:
            say(title, ". No effect on this row.")
            continue
        say(title)
        _tell(account)
        out.print(tables[at](trace))
        if llm := step.llm:
            said = f"failed ({llm.cause})" if llm.cause else llm.reason or "(no reason given)"
            _tell(f"LLM: {said}")
            if said := explanations.sent_and_weighed(llm, bool(trace.classes)):
                _tell(said)
            show_calls(llm.attempts, prompts)
    if not all(shown):
        say("--full shows every step's evidence, such as the neighbours.", style="dim")


def _tell(sentence: str, style: str = "") -> None:
    out.print(plain(sentence, style), width=min(out.width, _WIDTH))


def _label(trace: RowResult, label: object) -> Text:
    return plain(number(label, trace.tolerance))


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
    own = trace.steps[2].models
    rows = [
        [letter, m.model, m.validation_score, m.weight or plain("dropped", "dim"),
         *_predicts(trace, chosen), *mark]
        for letter, m, chosen, mark in zip(_letters(trace), step.models, own, marks, strict=True)
    ]  # fmt: skip
    return table(["", "model", f"validation {title}", "weight", *_headers(trace), *header], rows)


def _headers(trace: RowTrace) -> list[str]:
    return ["predicts", *["probability"] * bool(trace.classes)]


def _predicts(trace: RowTrace, model: SelectedModel) -> list[object]:
    return [_label(trace, model.prediction), *([max(model.values)] if trace.classes else [])]


def _detect_outliers(trace: RowTrace) -> Table:
    step = trace.steps[1]
    header, *marks = _with_llm(step, [neighbor.rank for neighbor in step.neighbors], "kept")
    with_ids = any(neighbor.id is not None for neighbor in step.neighbors)
    rows = [
        [n.rank, n.id if with_ids else n.line, n.distance, _label(trace, n.label),
         _ticks(n.right), plain("outlier", "red") if n.outlier else "", *mark]
        for n, mark in zip(step.neighbors, marks, strict=True)
    ]  # fmt: skip
    place, letters = "id" if with_ids else "line", "".join(_letters(trace))
    return table(["", place, "distance", "label", letters, "", *header], rows)


def _ticks(right: list[bool]) -> Text:
    return Text().join(Text("✓", "green") if each else Text("✗", "red") for each in right)


def _select_models(trace: RowTrace) -> Table:
    step = trace.steps[2]
    header, *marks = _with_llm(step, [model.model for model in step.models], "chosen")
    rows = [
        [letter, m.model, m.competence, m.weight, *_predicts(trace, m), *mark]
        for letter, m, mark in zip(_letters(trace), step.models, marks, strict=True)
    ]
    return table(["", "model", "competence", "weight", *_headers(trace), *header], rows)


def _predict(trace: RowTrace) -> Table:
    """A line for each stage, and a column for each of the likeliest classes."""
    final = trace.steps[3].final
    likeliest = sorted(range(len(final)), key=lambda at: -final[at])[:_MOST_CLASSES]
    shown, names = sorted(likeliest), trace.classes or [trace.target]
    rows = (
        [s.title + f" ({s.note})" * bool(s.note), *(_label(trace, s.values[at]) for at in shown)]
        for s in explanations.stages(trace)
    )
    return table(["", *(names[at] for at in shown)], rows)
