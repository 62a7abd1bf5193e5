"""Fitting the statistical reasoner on held-out rows."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import nnls

from ...store.base.arrays import Floats, Labels, Weights, weights_of
from ...tools.evidence import NeighborEvidence
from ...tools.metrics import Metric, judged_classes
from . import statistical
from .statistical import Strengths

Loss = Callable[[Labels, Floats, Weights], float]

_ROUNDS = 30
# A count of right answers moves in jumps, and a search on it follows noise.
_BY_SQUARED_ERROR = ("accuracy", "f1", "balanced_accuracy", "rmse")
# The pull towards equal weights is worth the best model's error on this many rows.
_PRIOR_ROWS = 20
_NEGLIGIBLE = 0.02
_CHUNKS = 20
_STANDARD_ERRORS = 1.5
_DISCOUNTS = (0.0, 0.5, 1.0)
_SHARPNESSES = (0.0, 2.0, 5.0, 10.0)
_BLENDS = (0.0, 0.05, 0.1, 0.2, 0.4)
_TILTS = np.exp(np.linspace(-3, 3, 25))
_TOLERANCE_QUANTILE = 0.9


def fit_strengths(
    y: Labels,
    predictions: Floats,
    evidence: NeighborEvidence,
    metric: Metric,
    row_weights: Weights = None,
) -> Strengths:
    """From held-out `predictions` [rows, models, classes] and every model's record nearby."""
    loss = _objective(metric)
    if metric.name in _BY_SQUARED_ERROR:
        weights = ridge_weights(y, predictions, row_weights)
    else:
        weights = greedy_weights(y, predictions, loss, row_weights)
    if metric.task == "regression":
        errors = np.abs(predictions[:, :, 0] @ weights - y)
        tolerance = float(np.quantile(errors, _TOLERANCE_QUANTILE)) or 1.0
        strengths = Strengths(weights=weights.tolist(), tolerance=tolerance)
    else:
        shares = _class_shares(y, predictions.shape[2], row_weights)
        strengths = Strengths(weights=weights.tolist(), class_shares=shares.tolist())
    strengths = _fit_local_steps(strengths, y, predictions, evidence, loss, row_weights)
    if metric.name in ("f1", "balanced_accuracy"):
        results = statistical.decide(strengths, predictions, evidence)
        tilt = _class_weights(y, results, metric, row_weights)
        strengths = strengths.model_copy(update={"class_weights": tilt.tolist()})
    return strengths


def greedy_weights(
    y: Labels, predictions: Floats, loss: Loss, row_weights: Weights = None
) -> Floats:
    """Ensemble selection (Caruana and others, 2004): keep adding the model that helps most."""
    models = np.ascontiguousarray(predictions.transpose(1, 0, 2), np.float64)
    counts, total = np.zeros(len(models)), np.zeros_like(models[0])
    best, best_loss = np.ones(len(models)), np.inf
    for size in range(1, _ROUNDS + 1):
        losses = [loss(y, (total + model) / size, row_weights) for model in models]
        chosen = int(np.argmin(losses))
        counts[chosen] += 1
        total += models[chosen]
        if losses[chosen] < best_loss:
            best, best_loss = counts.copy(), losses[chosen]
    return np.asarray(best / best.sum())


def ridge_weights(y: Labels, predictions: Floats, row_weights: Weights = None) -> Floats:
    """The mixture with the least squared error, pulled towards equal weights where rows are few.

    Greedy selection on squared error approaches it, but for the pull.
    """
    rows, models, width = predictions.shape
    truth = y[:, None] if width == 1 else y[:, None] == np.arange(width)
    errors = predictions.astype(np.float64) - truth[:, None]
    if row_weights is not None:
        errors *= np.sqrt(row_weights)[:, None, None]
    errors = errors.swapaxes(0, 1).reshape(models, -1)
    # By the best model's worst error, so that a wild model neither overflows nor drowns the rest.
    unit = np.abs(errors).max(axis=1).min()
    if unit == 0:
        perfect = ~errors.any(axis=1)
        return np.asarray(perfect / perfect.sum())
    errors = np.clip(errors, -1e4 * float(unit), 1e4 * float(unit)) / unit
    products = errors @ errors.T
    products = products / products.diagonal().min() + np.eye(models) * _PRIOR_ROWS / rows
    values, vectors = np.linalg.eigh(products)
    # A last equation draws the weights' sum away from zero; it changes only their scale.
    system = np.vstack([(vectors * np.sqrt(values.clip(0))).T, np.ones(models)])
    weights = nnls(system, np.eye(models + 1)[-1], maxiter=100 * models)[0]
    weights[weights < _NEGLIGIBLE * weights.max()] = 0
    return np.asarray(weights / weights.sum())


def _objective(metric: Metric) -> Loss:
    by_brier = metric.task == "classification" and metric.name in _BY_SQUARED_ERROR
    return _brier if by_brier else metric.loss


def _brier(y: Labels, predictions: Floats, row_weights: Weights = None) -> float:
    on_label = predictions[np.arange(len(y)), y.astype(np.intp)]
    errors = np.einsum("nc,nc->n", predictions, predictions) - 2 * on_label + 1
    return float(np.average(errors, weights=row_weights))


def _fit_local_steps(
    start: Strengths,
    y: Labels,
    predictions: Floats,
    evidence: NeighborEvidence,
    loss: Loss,
    row_weights: Weights,
) -> Strengths:
    """The best point of a grid, if it clearly beats the first, which is all zeros."""
    trials = _grid(start, predictions, evidence)
    best, plain = next(trials)
    results, least = plain, loss(y, plain, row_weights)
    for trial, trial_results in trials:
        if (trial_loss := loss(y, trial_results, row_weights)) < least - 1e-9 * abs(least):
            best, results, least = trial, trial_results, trial_loss
    return best if _clearly_better(y, results, plain, loss, row_weights) else start


def _grid(
    start: Strengths, predictions: Floats, evidence: NeighborEvidence
) -> Iterator[tuple[Strengths, Floats]]:
    outliers = statistical.find_outliers(start, evidence)
    for discount in _DISCOUNTS:
        trial = start.model_copy(update={"discount": discount})
        kept = statistical.neighbor_weights(trial, evidence, outliers)
        skill = statistical.competence(trial, evidence, kept)
        for sharpness in _SHARPNESSES:
            trial = trial.model_copy(update={"sharpness": sharpness})
            models = statistical.model_weights(trial, skill)
            pooled = statistical.weighted_predictions(predictions, models)
            local = statistical.local_evidence(evidence, kept, models, pooled)
            for share in _BLENDS:
                trial = trial.model_copy(update={"blend": share})
                yield trial, statistical.blend(trial, pooled, local)


def _clearly_better(
    y: Labels, results: Floats, others: Floats, loss: Loss, row_weights: Weights = None
) -> bool:
    """Whether a gain stands out from its noise. The best of a grid always shows some gain."""
    if len(y) < _CHUNKS:
        return False
    # Dealt out by label, so that every chunk holds the rare classes that it can.
    order = np.argsort(y, kind="stable")
    chunks = [order[start::_CHUNKS] for start in range(_CHUNKS)]
    losses = [
        [loss(y[rows], each[rows], weights_of(row_weights, rows)) for rows in chunks]
        for each in (others, results)
    ]
    gains = np.nan_to_num(np.subtract(*losses))
    gains /= np.abs(gains).max() or 1.0
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / _CHUNKS**0.5)


def _class_shares(y: Labels, classes: int, row_weights: Weights) -> Floats:
    counts = np.bincount(y.astype(np.intp), row_weights, classes)
    counts = counts * len(y) / counts.sum() + 1
    return np.asarray(counts / counts.sum())


def _class_weights(
    y: Labels, probabilities: Floats, metric: Metric, row_weights: Weights
) -> Floats:
    """Factors that move the most probable class to where the metric wants it."""
    classes = probabilities.shape[1]
    shares = _class_shares(y, classes, row_weights)
    trials = [shares**-power for power in np.linspace(0, 1.25, 11)]
    if len(judged := judged_classes(probabilities, metric.positive)) == 1:
        trials += [np.where(np.arange(classes) == judged[0], tilt, 1) for tilt in _TILTS]
    best = min(trials, key=lambda tilt: metric.loss(y, probabilities * tilt, row_weights))
    return np.asarray(best / best.mean())
