"""Setting the quick path's first stage on a model's held-out rows."""

import numpy as np

from ...agents.reasoners.first_stage import FirstStage, FullPath, fit_first_stage
from ...agents.reasoners.statistical import Strengths, decide
from ...tools.metrics import Metric
from ...tools.pool.pool import Pool
from ...tools.threshold import parse_threshold
from .held_out import HeldOutRows, held_out_rows
from .model import FittedModel

# In the catalogue's units: the four steps, and the search among a thousand training rows.
_STEPS_WORK, _SEARCH_WORK = 12.0, 2.0


def first_stage_of(
    held: HeldOutRows,
    strengths: Strengths,
    pool: Pool | None,
    rows: int,
    metric: Metric,
    threshold: tuple[int, float] | None,
) -> FirstStage | None:
    predictions = held.cases.predictions
    if pool is None or len(pool.names) < predictions.shape[1]:  # The user brings the others.
        return None
    if held.mixture_only:  # A result could jump either way where the stages meet.
        return None
    results = decide(strengths, predictions, held.evidence)
    return fit_first_stage(
        FullPath(held.y, results, metric, strengths.class_weights, threshold),
        predictions,
        np.array(pool.work(rows)),
        np.array(strengths.weights) > 0,
        _STEPS_WORK + _SEARCH_WORK * rows / 1000,
    )


def first_stage(model: FittedModel, threshold: str | None) -> FirstStage | None:
    """The stored one, if it was bounded for this threshold. Any other is worked out now."""
    card, rows = model.card, len(model.training.y)
    level = parse_threshold(threshold, card.target)
    if card.mixture_only:
        return None
    if level == parse_threshold(card.threshold, card.target) and not card.first_stage_deferred:
        return card.first_stage

    def fit() -> FirstStage | None:
        held = held_out_rows(model)
        return first_stage_of(held, card.strengths, model.pool, rows, card.scoring, level)

    return model.memo.get("first stage", level, fit)
