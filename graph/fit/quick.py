"""Setting the quick path's first stage on a model's held-out rows."""

import numpy as np

from ...agents.reasoners.first_stage import FirstStage, fit_first_stage
from ...agents.reasoners.statistical import Strengths, decide
from ...tools.pool.pool import Pool
from .held_out import HeldOutRows, held_out_rows
from .model import FittedModel

# In the catalogue's units: the four steps, and the search among a thousand training rows.
_STEPS_WORK, _SEARCH_WORK = 12.0, 2.0


def first_stage_of(
    held: HeldOutRows, strengths: Strengths, pool: Pool | None, rows: int
) -> FirstStage | None:
    predictions = held.cases.predictions
    if pool is None or len(pool.names) < predictions.shape[1]:  # The user brings the others.
        return None
    return fit_first_stage(
        held.y,
        predictions,
        decide(strengths, predictions, held.evidence),
        np.array(pool.work(rows)),
        np.array(strengths.weights) > 0,
        _STEPS_WORK + _SEARCH_WORK * rows / 1000,
        strengths.class_weights,
    )


def first_stage(model: FittedModel) -> FirstStage | None:
    """The stored one. For a model that was fitted without, it is worked out now."""
    card = model.card
    if not card.first_stage_deferred:
        return card.first_stage
    return first_stage_of(held_out_rows(model), card.strengths, model.pool, len(model.training.y))
