"""The geometry of a row's picture: what is highlighted, struck out, and how long each bar is."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ...agents.reasoners.briefing import model_labels
from ...graph.trace.trace_types import (
    FilterModels,
    Label,
    Neighbor,
    RowResult,
    RowTrace,
    SelectModels,
    Step,
)
from ..formatting import number
from ..row_explanations import DECIDERS, Stage, stages

_SEGMENTS = 6
_TONES = 12


@dataclass(frozen=True)
class ModelColumn:
    letter: str
    name: str


@dataclass(frozen=True)
class Picture:
    columns: list[ModelColumn]
    chosen: list[Collection[object]]
    """For each step, the names of the models that are highlighted."""
    choosers: list[str]
    """Whose choice that is."""
    names: list[str]
    """Of the neighbours."""
    id_width: int
    label_width: int
    """In pixels. The steps are separate tables, so their columns align only if they are fixed."""
    struck: set[int]
    """The ranks of the neighbours that the deciding reasoner set aside."""
    stages: list[Stage]
    shown: list[int]
    """The classes that get a segment of their own."""
    axis: tuple[float, float]
    """For regression."""

    def place(self, value: float) -> float:
        """Along the axis, in percent."""
        low, high = self.axis
        return round(4 + 92 * (value / 2 - low / 2) / (high / 2 - low / 2) if high > low else 50, 2)


def tone(trace: RowResult, label: Label) -> int:
    """A class's colour, which is the same on every page."""
    return (trace.classes or []).index(label) % _TONES


def draw(trace: RowTrace) -> Picture:
    trusted, outliers, selected, result = trace.steps
    names = [model.model for model in selected.models]
    choosing = (trusted, trusted, selected, selected)
    kept = _llm_choice(trace, outliers)
    if kept is None:
        kept = [n.rank for n in outliers.neighbors if not (n.outlier and outliers.effect)]
    drawn, classes = stages(trace), trace.classes or []
    peaks = np.max([result.final, *(stage.values for stage in drawn)], axis=0)
    shown = sorted(np.argsort(-peaks, kind="stable")[:_SEGMENTS].tolist()) if classes else []
    points = [0.0]
    if not classes:
        points = [stage.values[0] for stage in drawn] + [m.values[0] for m in selected.models]
        points += [] if trace.label is None else [float(trace.label)]
    ids = [_name(neighbor) for neighbor in outliers.neighbors]
    return Picture(
        columns=[
            ModelColumn(letter, name)
            for letter, name in zip(model_labels(names, named=False), names, strict=True)
        ],
        chosen=[_in_play(trace, step) for step in choosing],
        choosers=[_chooser(trace, step) for step in choosing],
        names=ids,
        id_width=_width(ids, 26),
        label_width=_width([number(n.label, outliers.tolerance) for n in outliers.neighbors], 14),
        struck={neighbor.rank for neighbor in outliers.neighbors if neighbor.rank not in kept},
        stages=drawn,
        shown=shown,
        axis=(min(points), max(points)),
    )


def _name(neighbor: Neighbor) -> str:
    if neighbor.id is None:
        return f"row {neighbor.training_row}"
    return f"id {neighbor.id}" if neighbor.id.isdecimal() else neighbor.id


def _width(texts: list[str], margin: int) -> int:
    widest = max((sum(7 if c.islower() else 9 for c in text) for text in texts), default=0)
    return min(max(widest + margin, 68), 150)


def _in_play(trace: RowTrace, step: FilterModels | SelectModels) -> Collection[object]:
    chosen = _llm_choice(trace, step)
    return [model.model for model in step.models if model.weight] if chosen is None else chosen


def _chooser(trace: RowTrace, step: Step) -> str:
    return DECIDERS["statistical" if _llm_choice(trace, step) is None else "llm"]


def _llm_choice(trace: RowTrace, step: Step) -> list[str] | list[int] | None:
    return step.llm.kept if trace.decided_by == "llm" and step.llm else None
