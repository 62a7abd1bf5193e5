"""The trace of one row: each step's evidence and decision, rebuilt from its run alone."""

import json
from typing import Any

import numpy as np
import polars as pl

from ...agents.reasoners import statistical
from ...agents.reasoners.correction import moved
from ...agents.reasoners.intervals import ClassSets, ValueIntervals
from ...agents.reasoners.reasoner import STEPS
from ...agents.reasoners.shared_cells import SHARING_STEPS
from ...store.base.arrays import Floats
from ...store.runs.call_log import CallLog
from ...tools.evidence import MODEL_SCORES, Evidence, NeighborEvidence, neighbor_query
from ..fit.model import Summary, members_table
from ..predict.decisions import decisions
from ..predict.quick import QUICK
from ..predict.stored_run import StoredRun
from .trace_types import (
    DetectOutliers,
    FilterModels,
    Interval,
    Label,
    LLMStep,
    Neighbor,
    Predict,
    RowResult,
    RowTrace,
    SelectedModel,
    SelectModels,
    TrustedModel,
)

_OF_THE_RESULT = ("row", "id", "written", "probability", "label", "error", "wrong", "decided_by")


def row_result(run: StoredRun, stored: pl.DataFrame) -> RowResult:
    """`stored` is the row's record."""
    return _result(run, stored.row(0, named=True), _decision(run, stored))


def _result(run: StoredRun, record: dict[str, Any], found: dict[str, Any]) -> RowResult:
    model, classes = run.model, _classes(run.model)
    quick = record["decided_by"] == QUICK
    used = zip(model.names, record["model_weights"], strict=True)
    return RowResult(
        **{name: found[name] for name in _OF_THE_RESULT},
        target=model.target.name,
        classes=classes or None,
        prediction=_label(classes, record["decided"]),
        threshold=run.threshold,
        tolerance=None if classes else model.strengths.tolerance,
        path="quick" if quick else "full",
        first_stage={name: weight for name, weight in used if quick and weight},
    )


def trace_row(
    run: StoredRun, stored: pl.DataFrame, log: CallLog, replayed: pl.DataFrame | None = None
) -> RowTrace:
    """`replayed` is the full path's record of the row, if the stored one lacks its steps."""
    record = steps = stored.row(0, named=True)
    own = full = _decision(run, stored)
    if replayed is not None:
        steps = replayed.row(0, named=True) | {"values": record["values"]}
        full = _decision(run, replayed)
    tracer = _Tracer(run, steps, log)
    return RowTrace(
        **dict(_result(run, record, own)),
        **{name: own[name] for name in ("vote", "vote_weight", "swapped", "overruled")},
        statistical_prediction=tracer.best(np.array(tracer.record["statistical"])),
        statistical_written=(full if own["decided_by"] == QUICK else own)["statistical"],
        hard=full["hard"],
        mixture_only=run.model.mixture_only,
        replayed=replayed is not None,
        agreement=full["gate"] if tracer.classes else None,
        spread=None if tracer.classes else full["gate"],
        hard_share=run.folder.identity.get("hard_share"),
        interval=tracer.interval(own["written"]),
        steps=(
            tracer.filter_models(),
            tracer.detect_outliers(),
            tracer.select_models(),
            tracer.predict(),
        ),
    )


def _decision(run: StoredRun, record: pl.DataFrame) -> dict[str, Any]:
    """With the classes' own labels."""
    found = decisions(record, run.model, run.threshold).row(0, named=True)
    classes, named = _classes(run.model), ("written", "statistical", "vote", "label")
    return found | {n: _label(classes, found[n]) for n in named if found[n] is not None}


def _label(classes: list[Label], value: float) -> Label:
    return classes[int(value)] if classes else float(value)


class _Tracer:
    def __init__(self, run: StoredRun, record: dict[str, Any], log: CallLog) -> None:
        self.run, self.record, self.model = run, record, run.model
        self.strengths = run.model.strengths
        self.classes = _classes(run.model)
        self.pool = np.reshape(record["pool"], (len(run.model.members), run.model.width))
        self.positions = [position for position in record["neighbors"] if position >= 0]
        self.nearby = run.training.filter(pl.col("position").is_in(self.positions))
        evidence = Evidence(self.nearby, members_table(run.model.members))
        self.evidence: NeighborEvidence = evidence.neighbors(np.array([record["neighbors"]]))
        self.notes = json.loads(record["llm"] or "{}")
        keys = [note["call"] for note in self.notes.values()]
        self.calls = log.attempts(keys).to_dicts() if keys else []

    def label(self, value: float) -> Label:
        return _label(self.classes, value)

    def best(self, values: Floats) -> Label:
        return self.label(float(values.argmax() if self.classes else values[0]))

    def filter_models(self) -> FilterModels:
        weights = self.strengths.weights
        return FilterModels(
            query=MODEL_SCORES,
            effect=len(set(weights)) > 1,
            llm=self._llm(0),
            metric=self.model.metric,
            positive=self.model.positive_label,
            models=[
                TrustedModel(model=member.name, weight=weight, **member.model_dump())
                for member, weight in zip(self.model.members, weights, strict=True)
            ],
        )

    def detect_outliers(self) -> DetectOutliers:
        record, evidence, strengths = self.record, self.evidence, self.strengths
        wrong = statistical.mistakes(strengths, evidence)[0]
        about = {row["position"]: row for row in self.nearby.iter_rows(named=True)}
        matters = strengths.discount > 0 and bool(
            strengths.sharpness or strengths.blend or strengths.correction
        )
        return DetectOutliers(
            query=self._query(np.flatnonzero(strengths.weights).tolist()),
            effect=matters and any(record["outliers"]),
            llm=self._llm(1),
            discount=strengths.discount,
            tolerance=None if self.classes else strengths.tolerance,
            class_shares=strengths.class_shares,
            neighbors=[
                Neighbor(
                    rank=n + 1,
                    training_row=about[position]["row"],
                    line=about[position]["line"],
                    id=about[position]["id"],
                    distance=record["distances"][n],
                    label=self.label(evidence.labels[0, n]),
                    predictions=[self.label(value) for value in evidence.predicted[0, n]],
                    right=(~wrong[n]).tolist(),
                    support=None if evidence.support is None else evidence.support[0, n].tolist(),
                    outlier=record["outliers"][n],
                    weight=record["neighbor_weights"][n],
                )
                for n, position in enumerate(self.positions)
            ],
        )

    def select_models(self) -> SelectModels:
        kept, weights = (
            np.array([self.record["neighbor_weights"]], float),
            self.record["model_weights"],
        )
        skills = statistical.competence(self.strengths, self.evidence, kept)[0]
        return SelectModels(
            query=self._query(list(range(len(weights)))),
            effect=not np.allclose(weights, self.strengths.weights, rtol=0, atol=1e-9),
            llm=self._llm(2),
            sharpness=self.strengths.sharpness,
            models=[
                SelectedModel(
                    model=name,
                    competence=skill,
                    weight=weight,
                    prediction=self.best(values),
                    values=values.tolist(),
                )
                for name, skill, weight, values in zip(
                    self.model.names, skills, weights, self.pool, strict=True
                )
            ],
        )

    def predict(self) -> Predict:
        record, strengths = self.record, self.strengths
        kept, models = (np.array([record[n]], float) for n in ("neighbor_weights", "model_weights"))
        step = statistical.LastStep(strengths, self.pool[None], self.evidence, kept, models)
        moves = step.moves()
        totals = zip(moves, np.cumsum(list(moves.values()), axis=0), strict=True)
        return Predict(
            moves={kind: move[0].tolist() for kind, move in moves.items()},
            after_moves={kind: moved(step.blended, total)[0].tolist() for kind, total in totals},
            query=self._query(np.flatnonzero(strengths.weights).tolist()),
            effect=strengths.blend > 0 or bool(moves) or strengths.class_weights is not None,
            llm=self._llm(3),
            average=self.pool.mean(axis=0).tolist(),
            trusted=(strengths.weights @ self.pool).tolist(),
            selected=(record["model_weights"] @ self.pool).tolist(),
            local=record["local"],
            blend=strengths.blend,
            class_weights=strengths.class_weights,
            floor=strengths.floor,
            statistical=record["statistical"],
            final=record["values"],
        )

    def interval(self, written: Label) -> Interval | None:
        if (stored := self.run.folder.details.get("interval")) is None:
            return None
        values = np.array([self.record["values"]])
        if self.classes:
            chosen = np.array([self.classes.index(written)])
            plausible = ClassSets(**stored).plausible(values, chosen)[0]
            labels = [self.classes[index] for index in np.flatnonzero(plausible)]
            return Interval(level=stored["level"], plausible=labels)
        low, high = ValueIntervals(**stored).ends(values[:, 0], self.pool[None], self.evidence)
        return Interval(level=stored["level"], low=low[0], high=high[0])

    def _query(self, models: list[int]) -> str:
        return neighbor_query(models, with_support=bool(self.classes))

    def _llm(self, step: int) -> LLMStep | None:
        note = self.notes.get(STEPS[step])
        if note is None:
            return None
        kept = note.get("kept")
        if kept is not None:
            by_rank = STEPS[step] == "detect_outliers"
            kept = [index + 1 if by_rank else self.model.names[index] for index in kept]
        attempts = [call for call in self.calls if call["key"] == note["call"]]
        shared = self.run.folder.identity.get("share", []) if STEPS[step] in SHARING_STEPS else []
        return LLMStep(
            kept=kept,
            reason=note["reason"],
            cause=note["cause"],
            attempts=attempts,
            shared=shared,
            vote=self.label(note["vote"]) if "vote" in note else None,
            weight=note.get("weight"),
        )


def _classes(model: Summary) -> list[Label]:
    if model.width == 1:
        return []
    labels = model.target.labels(np.arange(model.width)).to_list()
    return [label if isinstance(label, Label) else str(label) for label in labels]
