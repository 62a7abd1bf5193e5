"""The usual ways to combine a pool, fitted on the same held-out rows as the reasoner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...agents.reasoners.statistical import Strengths
from ...agents.reasoners.strengths import greedy_weights
from ...graph.fit.held_out import HeldOutRows
from ...graph.fit.model import Summary
from ...store.base.arrays import Bools, Floats, Labels, Weights, weights_of
from ...tools.evidence import NeighborEvidence
from ...tools.metrics import Metric, best_constant, log_loss
from .meta_xgb import MetaXGB, is_affordable
from .methods import AVERAGE, BEST, CONSTANT, GREEDY, META_XGB, STEP_ONE, WEIGHTED, pool_methods

_TIE_BREAK = 1e-9


@dataclass(frozen=True)
class Baselines:
    models: Sequence[str]
    weights: Mapping[str, Floats]
    """By method, a weight for each model."""
    class_weights: Sequence[float] | None
    """The reasoner's, for F1 and balanced accuracy: it must not win by its threshold alone."""
    meta: MetaXGB | None = None
    constant: Floats | None = None

    def predict(self, pool: Floats, evidence: NeighborEvidence | None) -> dict[str, Floats]:
        """Each method's [rows, classes] from [rows, models, classes]. MetaXGB needs `evidence`."""
        combined = {
            method: np.einsum("nmc,m->nc", pool, weights / weights.sum())
            for method, weights in self.weights.items()
        }
        if self.meta is not None and evidence is not None:
            combined[META_XGB] = self.meta.predict(pool, evidence)
        own = dict(zip(self.models, pool.transpose(1, 0, 2), strict=True))
        if self.constant is not None:
            own[CONSTANT] = np.tile(self.constant, (len(pool), 1))
        return own | {name: _tilted(each, self.class_weights) for name, each in combined.items()}


def simple_baselines(model: Summary) -> Baselines:
    """Those that need only what a run folder keeps of its model."""
    return _from_scores(model, _validation_scores(model), model.strengths)


def fit_baselines(model: Summary, held_rows: HeldOutRows, seed: int) -> Baselines:
    """For new rows."""
    everything = np.ones(len(held_rows.y), bool)
    return _with_fitted(simple_baselines(model), model, held_rows, everything, seed)


def refit_baselines(
    model: Summary, held_rows: HeldOutRows, rows: Bools, strengths: Strengths, seed: int
) -> Baselines:
    """From `rows` alone, as `strengths` were, so that the other stand-ins can score them."""
    y, weights = held_rows.y[rows], weights_of(held_rows.weights, rows)
    pool = held_rows.cases.predictions[rows].transpose(1, 0, 2)
    scores = np.array([model.scoring.score(y, each, weights) for each in pool])
    simple = _from_scores(model, scores, strengths)
    return _with_fitted(simple, model, held_rows, rows, seed)


def _from_scores(model: Summary, validation: Floats, strengths: Strengths) -> Baselines:
    metric = model.scoring
    # A score is undefined for all the models or for none: AUC, where there is one class.
    validation = np.nan_to_num(validation, nan=1.0)
    best = validation.argmax() if metric.higher_is_better else validation.argmin()
    weights = {
        BEST: np.eye(len(validation))[best],
        AVERAGE: np.ones(len(validation)),
        WEIGHTED: _voting_weights(model, metric, validation),
        STEP_ONE: np.array(strengths.weights),
    }
    return Baselines(pool_methods(model.names), weights, strengths.class_weights)


def _with_fitted(
    simple: Baselines, model: Summary, held_rows: HeldOutRows, rows: Bools, seed: int
) -> Baselines:
    metric, y, pool = model.scoring, held_rows.y[rows], held_rows.cases.predictions[rows]

    def loss(y: Labels, predictions: Floats, weights: Weights) -> float:
        if metric.task == "regression":
            return metric.loss(y, predictions, weights)
        # Counts tie often, and the first model of the pool would win each tie.
        main = metric.loss(y, _tilted(predictions, simple.class_weights), weights)
        return float(np.nan_to_num(main)) + _TIE_BREAK * log_loss(y, predictions, weights)

    meta, row_weights = None, weights_of(held_rows.weights, rows)
    if is_affordable(held_rows.cases.predictions, held_rows.evidence):
        meta = MetaXGB.fit(y, pool, held_rows.evidence.take(rows), seed, row_weights)
    weights = {**simple.weights, GREEDY: greedy_weights(y, pool, loss, row_weights)}
    # One for all folds: constants that differ would rank the rows, and have an AUC of their own.
    constant = best_constant(metric, held_rows.y, model.width, held_rows.weights)
    return Baselines(simple.models, weights, simple.class_weights, meta, constant)


def _validation_scores(model: Summary) -> Floats:
    return np.array([member.validation_score for member in model.members], np.float64)


def _voting_weights(model: Summary, metric: Metric, validation: Floats) -> Floats:
    if not metric.higher_is_better:
        least = validation.min()
        return np.asarray(least / validation if least > 0 else validation == 0, np.float64)
    training = np.array([member.training_score for member in model.members], np.float64)
    by_training = model.method.vote_by_training_score and np.isfinite(training).all()
    scores = training if by_training else validation
    return scores if scores.any() else np.ones(len(scores))


def _tilted(probabilities: Floats, class_weights: Sequence[float] | None) -> Floats:
    if class_weights is None:
        return probabilities
    tilted = probabilities * np.array(class_weights)
    return np.asarray(tilted / tilted.sum(axis=1, keepdims=True))
