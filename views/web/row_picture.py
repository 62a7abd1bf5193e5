"""The geometry of a row's picture: what is highlighted, struck out, and how long each bar is."""

from dataclasses import dataclass

import numpy as np

from ...agents.reasoners.briefing import model_labels
from ...graph.trace.trace_types import Label, Neighbor, RowTrace, Step
from ..formatting import number

_TONES = 6


@dataclass(frozen=True)
class ModelColumn:
    letter: str
    name: str
    chosen: bool


@dataclass(frozen=True)
class Stage:
    title: str
    values: list[float]
    note: str = ""
    aside: bool = False
    """Evidence that goes into the result, and not a state of it."""


@dataclass(frozen=True)
class Picture:
    columns: list[ModelColumn]
    chooser: str
    """Whose choices are highlighted and struck out."""
    names: list[str]
    """Of the neighbours."""
    id_width: int
    label_width: int
    """In pixels. The steps are separate tables, so their columns align only if they are fixed."""
    struck: set[int]
    """The ranks of the neighbours that the deciding reasoner set aside."""
    stages: list[Stage]
    shown: list[int]
    """The classes that get a colour and a segment of their own."""
    tones: dict[Label, int]
    right: bool | None
    axis: tuple[float, float]
    """For regression."""

    def place(self, value: float) -> float:
        """Along the axis, in percent."""
        low, high = self.axis
        return round(4 + 92 * (value / 2 - low / 2) / (high / 2 - low / 2) if high > low else 50, 2)


def draw(trace: RowTrace) -> Picture:
    _, outliers, selected, result = trace.steps
    names = [model.model for model in selected.models]
    chosen = _llm_choice(trace, selected)
    chooser = "the statistical reasoner" if chosen is None else "the LLM"
    if chosen is None:
        chosen = [model.model for model in selected.models if model.weight > 0]
    kept = _llm_choice(trace, outliers)
    if kept is None:
        kept = [neighbor.rank for neighbor in outliers.neighbors if not neighbor.outlier]
    stages, classes = _stages(trace), trace.classes or []
    peaks = np.max([result.final, *(stage.values for stage in stages)], axis=0)
    shown = sorted(np.argsort(-peaks, kind="stable")[:_TONES].tolist()) if classes else []
    points = [0.0]
    if not classes:
        points = [stage.values[0] for stage in stages] + [m.values[0] for m in selected.models]
        points += [] if trace.label is None else [float(trace.label)]
    ids = [_name(neighbor) for neighbor in outliers.neighbors]
    return Picture(
        columns=[
            ModelColumn(letter, name, name in chosen)
            for letter, name in zip(model_labels(names, named=False), names, strict=True)
        ],
        chooser=chooser,
        names=ids,
        id_width=_width(ids, 26),
        label_width=_width([number(n.label, outliers.tolerance) for n in outliers.neighbors], 14),
        struck={neighbor.rank for neighbor in outliers.neighbors if neighbor.rank not in kept},
        stages=stages,
        shown=shown,
        tones={classes[index]: tone for tone, index in enumerate(shown)},
        right=_is_right(trace),
        axis=(min(points), max(points)),
    )


def _name(neighbor: Neighbor) -> str:
    if neighbor.id is None:
        return f"row {neighbor.training_row}"
    return f"id {neighbor.id}" if neighbor.id.isdecimal() else neighbor.id


def _width(texts: list[str], margin: int) -> int:
    widest = max((sum(7 if c.islower() else 9 for c in text) for text in texts), default=0)
    return min(max(widest + margin, 68), 150)


def _llm_choice(trace: RowTrace, step: Step) -> list[str] | list[int] | None:
    return step.llm.kept if trace.decided_by == "llm" and step.llm else None


def _is_right(trace: RowTrace) -> bool | None:
    tolerance = trace.steps[1].tolerance
    if trace.label is None:
        return None
    if tolerance is None:
        return trace.label == trace.prediction
    return abs(float(trace.label) - float(trace.prediction)) <= tolerance


def _stages(trace: RowTrace) -> list[Stage]:
    result = trace.steps[3]
    mean = np.mean([model.values for model in trace.steps[2].models], axis=0).tolist()
    stages = [
        Stage("Plain average", mean),
        Stage("After step 1", result.trusted),
        Stage("After step 3", result.selected),
    ]
    if trace.classes:
        stages.append(Stage("Neighbours’ vote", result.local, f"counts {result.blend:.0%}", True))
    stages.append(Stage("Statistical result", result.statistical))
    if trace.decided_by in ("llm", "vote"):
        swapped = trace.classes and trace.prediction != trace.statistical_prediction
        title = "After the LLM" if trace.decided_by == "llm" else "After the vote"
        stages.append(Stage(title, result.final, "swapped, uncalibrated" if swapped else ""))
    return stages
