"""One row's trace in the terminal: each step's evidence and decision as a table."""

from string import ascii_uppercase

from rich.text import Text

from ...graph.trace.trace_types import (
    DetectOutliers,
    FilterModels,
    LLMStep,
    Predict,
    RowTrace,
    SelectModels,
    Step,
)
from ...tools.metrics import METRICS
from ..formatting import spell
from .console import out, plain, say, table

_DECIDERS = {
    "statistical": "the statistical reasoner",
    "vote": "the models' vote",
    "llm": "the LLM",
    "fallback": "the statistical reasoner, since the LLM gave no usable reply",
}
_NOT_FITTED = "on held-out rows, {} did not help"


def show_trace(trace: RowTrace, *, prompts: bool = False) -> None:
    trusted, outliers, selected, result = trace.steps
    named = f"Row {trace.row}" + ("" if trace.id is None else f" (id {trace.id})")
    under = f" (under --threshold {trace.threshold})" if trace.threshold else ""
    say(f"{named}: {trace.target} = {spell(trace.written)}{under}", style="bold")
    gate = f"the models' spread is {spell(trace.spread)}"
    if trace.agreement is not None:
        gate = f"{trace.agreement:.0%} of the models agree"
    kind = "A hard" if trace.hard else "An easy"
    say(f"{kind} row: {gate}. Decided by {_DECIDERS[trace.decided_by]}.")
    if trace.label is not None:
        say(f"Its label in the data is {spell(trace.label)}.")
    _filter_models(trusted)
    _show_llm(trusted.llm, prompts)
    _detect_outliers(outliers, len(trusted.models))
    _show_llm(outliers.llm, prompts)
    _select_models(selected, trace)
    _show_llm(selected.llm, prompts)
    _predict(result, trace)
    _show_llm(result.llm, prompts)


def _heading(number: int, title: str, step: Step, effect: str, otherwise: str) -> None:
    say()
    say(f"Step {number}: {title}", style="bold cyan")
    whose = "In the statistical reasoner, this" if step.llm else "This"
    say(effect if step.effect else f"{whose} step had no effect: {otherwise}.")


def _letter(number: int) -> str:
    return (_letter(number // 26 - 1) if number >= 26 else "") + ascii_uppercase[number % 26]


def _with_llm(step: Step, items: list[str] | list[int], yes: str) -> list[list[str]]:
    """A last column, header first, of what the LLM kept; no column if it chose nothing."""
    kept = step.llm.kept if step.llm else None
    if kept is None:
        return [[] for _ in range(len(items) + 1)]
    return [["LLM"], *([yes if item in kept else "dropped"] for item in items)]


def _filter_models(step: FilterModels) -> None:
    _heading(
        1,
        "filter the models",
        step,
        "The weights that did best on held-out rows.",
        "every model counts the same",
    )
    title = METRICS[step.metric].title
    header, *marks = _with_llm(step, [model.model for model in step.models], "kept")
    rows = [
        [_letter(n), m.model, m.training_score, m.validation_score, m.weight,
         "kept" if m.weight else plain("dropped", "dim"), *mark]
        for n, (m, mark) in enumerate(zip(step.models, marks, strict=True))
    ]  # fmt: skip
    out.print(
        table(
            ["", "model", f"training {title}", f"validation {title}", "weight", "", *header], rows
        )
    )


def _detect_outliers(step: DetectOutliers, models: int) -> None:
    effect = (
        f"An outlier, which most trusted models get wrong, loses {step.discount:.0%} of its weight."
    )
    found = any(neighbor.outlier for neighbor in step.neighbors)
    otherwise = _NOT_FITTED.format("discounting outliers") if found else "there is no outlier"
    _heading(2, "find outliers among the neighbours", step, effect, otherwise)
    if not step.neighbors:
        say("No training row can be this row's neighbour.")
        return
    header, *marks = _with_llm(step, [neighbor.rank for neighbor in step.neighbors], "kept")
    with_ids = any(neighbor.id is not None for neighbor in step.neighbors)
    rows = [
        [n.rank, n.training_row, n.line, *([n.id] if with_ids else []), n.distance, n.label,
         _ticks(n.right), n.weight, plain("outlier", "red") if n.outlier else "", *mark]
        for n, mark in zip(step.neighbors, marks, strict=True)
    ]  # fmt: skip
    place = ["training row", "line", *(["id"] if with_ids else [])]
    letters = " ".join(map(_letter, range(models)))
    out.print(table(["", *place, "distance", "label", letters, "weight", "", *header], rows))
    within = "" if step.tolerance is None else f", within {spell(step.tolerance)}"
    say(f"✓: the model got that neighbour right{within}. Training rows count from 0.", style="dim")


def _ticks(right: list[bool]) -> Text:
    return Text(" ").join(Text("✓", "green") if each else Text("✗", "red") for each in right)


def _select_models(step: SelectModels, trace: RowTrace) -> None:
    effect = f"Each weight is multiplied by exp({step.sharpness:g} × competence on the neighbours)."
    otherwise = (
        "the weights stay as they were" if step.sharpness else _NOT_FITTED.format("re-weighting")
    )
    _heading(3, "choose the suitable models", step, effect, otherwise)
    header, *marks = _with_llm(step, [model.model for model in step.models], "chosen")
    sure = ["probability"] if trace.classes else []
    rows = [
        [_letter(n), m.model, m.competence, m.weight, m.prediction,
         *([max(m.values)] if sure else []), "suitable" if m.weight else "", *mark]
        for n, (m, mark) in enumerate(zip(step.models, marks, strict=True))
    ]  # fmt: skip
    out.print(table(["", "model", "competence", "weight", "predicts", *sure, "", *header], rows))


def _predict(step: Predict, trace: RowTrace) -> None:
    local = "neighbours' vote" if trace.classes else "neighbours' residual"
    effect = f"The {local} counts for {step.blend:.0%}."
    _heading(4, "predict", step, effect, _NOT_FITTED.format(f"adding the {local}"))
    columns = {"after step 1": step.trusted, "after step 3": step.selected, local: step.local}
    if step.class_weights is not None:
        columns["class weight"] = step.class_weights
    columns["statistical"] = step.statistical
    if trace.decided_by in ("llm", "vote"):
        columns[f"after the {'LLM' if trace.decided_by == 'llm' else 'vote'}"] = step.final
    rows = zip(trace.classes or [trace.target], *columns.values(), strict=True)
    out.print(table(["class" if trace.classes else "", *columns], rows))
    if trace.threshold:
        say(f"Most probable: {spell(trace.prediction)}. Threshold: {trace.threshold}.")
    say(f"Result: {spell(trace.written)}", style="bold")


def _show_llm(step: LLMStep | None, prompts: bool) -> None:
    if step is None:
        return
    say("LLM: ", f"failed ({step.cause})" if step.cause else step.reason or "(no reason given)")
    for call in step.attempts:
        cost = f"{call['input_tokens']} + {call['output_tokens']} tokens, {call['seconds']:.2f} s"
        outcome = f", {call['cause']}" if call["cause"] else ""
        say(f"  attempt {call['attempt']}: {cost}{outcome}", style="dim")
        if prompts:
            say("  Prompt:\n", call["prompt"])
            say("  Reply:\n", call["reply"])
