"""Fitting the statistical reasoner on held-out rows."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ..store.arrays import Floats
from ..tools.evidence import NeighborEvidence
from ..tools.metrics import Labels, Metric
from . import statistical
from .statistical import Strengths

Loss = Callable[[Labels, Floats], float]

_ROUNDS = 30
_DISCOUNTS = (0.0, 0.5, 1.0)
_SHARPNESSES = (0.0, 2.0, 5.0, 10.0)
_BLENDS = (0.0, 0.05, 0.1, 0.2, 0.4)
_TILTS = np.exp(np.linspace(-3, 3, 25))
_TOLERANCE_QUANTILE = 0.9


def fit_strengths(
    y: Labels, predictions: Floats, evidence: NeighborEvidence, metric: Metric
) -> Strengths:
    """From held-out `predictions` [rows, models, classes] and every model's record nearby."""
    loss = _objective(metric)
    weights = greedy_weights(y, predictions, loss)
    strengths = Strengths(weights=weights.tolist())
    if metric.task == "regression":
        errors = np.abs(predictions[:, :, 0] @ weights - y)
        tolerance = float(np.quantile(errors, _TOLERANCE_QUANTILE)) or 1.0
        strengths = strengths.model_copy(update={"tolerance": tolerance})
    strengths = _fit_local_steps(strengths, y, predictions, evidence, loss)
    if metric.name in ("f1", "balanced_accuracy"):
        tilt = _class_weights(y, statistical.decide(strengths, predictions, evidence), metric)
        strengths = strengths.model_copy(update={"class_weights": tilt.tolist()})
    return strengths


def greedy_weights(y: Labels, predictions: Floats, loss: Loss) -> Floats:
    """Ensemble selection (Caruana and others, 2004): keep adding the model that helps most."""
    models = np.ascontiguousarray(predictions.transpose(1, 0, 2), np.float64)
    counts, total = np.zeros(len(models)), np.zeros_like(models[0])
    best, best_loss = np.ones(len(models)), np.inf
    for size in range(1, _ROUNDS + 1):
        losses = [loss(y, (total + model) / size) for model in models]
        chosen = int(np.argmin(losses))
        counts[chosen] += 1
        total += models[chosen]
        if losses[chosen] < best_loss:
            best, best_loss = counts.copy(), losses[chosen]
    return np.asarray(best / best.sum())


def _objective(metric: Metric) -> Loss:
    # A count of right answers moves in jumps, and a search on it follows noise.
    return _brier if metric.name in ("accuracy", "f1", "balanced_accuracy") else metric.loss


def _brier(y: Labels, predictions: Floats) -> float:
    on_label = predictions[np.arange(len(y)), y.astype(np.intp)]
    return float(np.square(predictions).sum() / len(y) - 2 * on_label.mean() + 1)


def _fit_local_steps(
    start: Strengths, y: Labels, predictions: Floats, evidence: NeighborEvidence, loss: Loss
) -> Strengths:
    """The best point of a grid. The first point is all zeros, and wins a tie."""
    outliers = statistical.find_outliers(start, evidence)
    best, best_loss = start, np.inf
    for discount, sharpness in product(_DISCOUNTS, _SHARPNESSES):
        trial = start.model_copy(update={"discount": discount, "sharpness": sharpness})
        kept = statistical.neighbor_weights(trial, evidence, outliers)
        models = statistical.model_weights(trial, statistical.competence(trial, evidence, kept))
        pooled = statistical.weighted_predictions(predictions, models)
        local = statistical.local_evidence(evidence, kept, models, pooled)
        for share in _BLENDS:
            trial = trial.model_copy(update={"blend": share})
            trial_loss = loss(y, statistical.blend(trial, pooled, local))
            if trial_loss < best_loss - 1e-9 * abs(trial_loss):
                best, best_loss = trial, trial_loss
    return best


def _class_weights(y: Labels, probabilities: Floats, metric: Metric) -> Floats:
    """Factors that move the most probable class to where the metric wants it."""
    classes = probabilities.shape[1]
    shares = (np.bincount(y.astype(np.intp), minlength=classes) + 1) / (len(y) + classes)
    trials = [shares**-power for power in np.linspace(0, 1.25, 11)]
    if classes == 2:
        trials += [np.array([1, tilt]) for tilt in _TILTS]
    best = min(trials, key=lambda tilt: metric.loss(y, probabilities * tilt))
    return np.asarray(best / best.mean())
