"""From a trained pool to a model: the neighbour space, the gate and the reasoner's strengths."""

import hashlib
import math
import platform
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from ...agents.reasoners.copies import fit_copy_trust
from ...agents.reasoners.gate import fit_gate
from ...agents.reasoners.statistical import untilted
from ...store.base.arrays import Floats
from ...store.files.manifest import digest
from ...tools.copies import row_hashes
from ...tools.evidence import Evidence
from ...tools.metrics import best_constant, choose_metric, f1, pr_auc, precision_and_recall
from ...tools.neighbors.search import EXACT_LIMIT
from ...tools.neighbors.space import Space, fit_space
from ...tools.pool.pool import Pool
from ...tools.threshold import choose_classes, parse_threshold
from .held_out import HeldOutRows, find_held_out_rows, sample_held_out
from .model import Card, ClassRecord, FittedModel, PoolCard, TrainingRows, members_table
from .quick import first_stage_of
from .settings import FitSettings

_LIBRARIES = "tabthink numpy scipy polars scikit-learn xgboost xgboost-cpu lightgbm catboost torch"


def calibrate(
    facts: PoolCard, training: TrainingRows, pool: Pool | None, settings: FitSettings
) -> FittedModel:
    """It trains no model, so a fitted one's card can be given to try other neighbour settings."""
    task, seed, k = facts.target.task, settings.seed, settings.neighbors
    metric = replace(choose_metric(settings.metric, task), positive=facts.positive)
    known = training.candidates
    space = fit_space(
        training.features.take(known), training.y[known], task, settings.distance, seed
    )
    evidence = Evidence(training.evidence_table, members_table(facts.members))
    held = sample_held_out(training, seed)
    held_rows = find_held_out_rows(training, held, space, k, evidence, facts.gap)
    held_rows = replace(held_rows, mixture_only=facts.mixture_only)
    held_rows, results = held_rows.no_worse_than_a_member(metric)
    y, weights = held_rows.y, held_rows.weights
    constant = np.tile(best_constant(metric, y, facts.width, weights), (len(y), 1))
    strengths = held_rows.fit(metric)
    if _may_trust_copies(facts, settings):
        sets = np.unique(row_hashes(training.features), return_inverse=True)[1]
        plain = untilted(results, strengths.class_weights)
        trust = fit_copy_trust(sets, training.y, held, plain, weights, k)
        strengths = strengths.model_copy(update={"copy_trust": trust})
    if pool is not None:
        pool = pool.thinned(dict(zip(facts.names, strengths.weights, strict=True)))
    level = parse_threshold(facts.threshold, facts.target)
    card = Card(
        **{name: getattr(facts, name) for name in PoolCard.model_fields},
        identity="",
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=library_versions(),
        metric=metric.name,
        strengths=strengths,
        first_stage=first_stage_of(held_rows, strengths, pool, len(training.about), metric, level),
        gate=fit_gate(held_rows.cases.predictions, fences=facts.method.fences),
        seed=seed,
        neighbors=k,
        space=space,
        cells=_cells(training, space, settings),
        validation_score=finite(metric.score(y, results, weights)),
        lean=held_rows.lean,
        constant_score=finite(metric.score(y, constant, weights)),
        positive_record=_class_record(held_rows, results, facts.positive, level),
    )
    return FittedModel(
        card.model_copy(update={"identity": _identity(card, training)}), training, pool
    )


@cache
def library_versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES.split():
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def finite(score: float) -> float | None:
    return score if math.isfinite(score) else None


def _may_trust_copies(facts: PoolCard, settings: FitSettings) -> bool:
    """Copies within a group or an order say little of a new group's, or of later rows.

    By cosine, rows at no distance need not be equal. The paper has no such step.
    """
    apart = facts.group_column is not None or facts.order is not None
    plain = facts.mixture_only or facts.method.in_sample_evidence
    return not (apart or plain or settings.distance == "cosine")


def _class_record(
    held: HeldOutRows, results: Floats, positive: int | None, threshold: tuple[int, float] | None
) -> ClassRecord | None:
    if positive is None:
        return None
    decisions = np.eye(results.shape[1])[choose_classes(results, threshold)]
    precision, recall = precision_and_recall(held.y, decisions, held.weights, positive)
    return ClassRecord(
        share=float(np.average(held.y == positive, weights=held.weights)),
        precision=finite(precision),
        recall=finite(recall),
        f1=f1(held.y, decisions, held.weights, positive),
        pr_auc=finite(pr_auc(held.y, results, held.weights, positive)),
    )


def _cells(training: TrainingRows, space: Space, settings: FitSettings) -> list[list[float]] | None:
    rows = training.candidates
    if settings.search == "exact" or (settings.search == "auto" and len(rows) <= EXACT_LIMIT):
        return None
    from ...tools.neighbors.approximate import fit_cells

    points = space.place(training.features.take(rows))
    cells = fit_cells(points, space.mismatch_costs(), space.distance, settings.seed)
    return [list(map(float, cell)) for cell in cells]


def _identity(card: Card, training: TrainingRows) -> str:
    """A hash of the content. The held-out predictions stand for the models that made them."""
    content = hashlib.sha256(training.about.write_csv().encode())
    for array in (training.features.numeric, training.features.categorical, training.held_out):
        content.update(np.ascontiguousarray(array).ravel().data)
    passing: Any = {"members": {"__all__": {"seconds"}}, "created": True, "versions": True}
    settings = card.model_dump(mode="json", exclude=passing)
    return digest([settings, content.hexdigest()])
