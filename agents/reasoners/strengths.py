"""Fitting the statistical reasoner on held-out rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...store.base.arrays import Bools, Floats, Ints, Labels, Weights, weights_of
from ...store.schema.column import Record
from ...tools.evidence import NeighborEvidence
from ...tools.metrics import Metric, judged_classes
from ...tools.pool.mixture import best_mixture, error_products
from . import correction, statistical
from .statistical import Strengths

Loss = Callable[[Labels, Floats, Weights], float]

_ROUNDS = 30
# A count of right answers moves in jumps, and a search on it follows noise.
_BY_SQUARED_ERROR = ("accuracy", "f1", "balanced_accuracy", "rmse")
# The pull towards equal weights is worth the best model's error on this many rows.
_PRIOR_ROWS = 20
_PARTS = 5
_MOST_FOLDS = 0.7
_CHUNKS = 20
_STANDARD_ERRORS = 1.5
_DISCOUNTS = (0.0, 0.5, 1.0)
_SHARPNESSES = (0.0, 2.0, 5.0, 10.0)
_BLENDS = (0.0, 0.05, 0.1, 0.2, 0.4)
_TILTS = np.exp(np.linspace(-3, 3, 25))
_TOLERANCE_QUANTILE = 0.9


class Lean(Record):
    """How far step 1 is moved to one model. With a share of 1, that model decides alone."""

    model: int
    share: float


def fit_strengths(
    y: Labels,
    predictions: Floats,
    evidence: NeighborEvidence,
    metric: Metric,
    row_weights: Weights = None,
    folds: Ints | None = None,
    *,
    last_step: bool = True,
    mixture_only: bool = False,
    lean: Lean | None = None,
    moments: int | None = None,
) -> Strengths:
    """From held-out `predictions` [rows, models, classes] and every model's record nearby.

    Without `last_step`, step 4 adds nothing to the chosen models' mixture. Rows of one moment share
    their luck, so in time the evidence for the weights is the number of `moments`. With
    `mixture_only`, no neighbour counts, and the weights are the same for every row.
    """
    if folds is None or folds.min() == folds.max():
        folds = np.arange(len(y)) % _PARTS
    loss = _objective(metric)
    if metric.name in _BY_SQUARED_ERROR:
        weights = ridge_weights(y, predictions, row_weights, moments)
    else:
        weights = greedy_weights(y, predictions, loss, row_weights)
    if lean is not None:
        weights = (1 - lean.share) * weights + lean.share * np.eye(len(weights))[lean.model]
    if metric.task == "regression":
        errors = np.abs(predictions[:, :, 0] @ weights - y)
        tolerance = float(np.quantile(errors, _TOLERANCE_QUANTILE)) or 1.0
        strengths = Strengths(weights=weights.tolist(), tolerance=tolerance)
    else:
        shares = _class_shares(y, predictions.shape[2], row_weights)
        strengths = Strengths(weights=weights.tolist(), class_shares=shares.tolist())
    if lean is not None and lean.share == 1:
        return strengths
    if not mixture_only:
        judge = _Judge(y, loss, row_weights, folds)
        trials = _grid(strengths, predictions, evidence, _BLENDS if last_step else (0.0,))
        strengths = _best_of(trials, judge)
        if last_step:
            strengths = _fit_correction(strengths, predictions, evidence, judge)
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


def ridge_weights(
    y: Labels, predictions: Floats, row_weights: Weights = None, moments: int | None = None
) -> Floats:
    """The mixture with the least squared error, pulled towards equal weights where rows are few.

    Greedy selection on squared error approaches it, but for the pull.
    """
    rows, _, width = predictions.shape
    truth = y[:, None] if width == 1 else y[:, None] == np.arange(width)
    errors = predictions.astype(np.float64) - truth[:, None]
    if row_weights is not None:
        errors *= np.sqrt(row_weights)[:, None, None]
    return best_mixture(error_products(errors), pull=_PRIOR_ROWS / (moments or rows))


def _objective(metric: Metric) -> Loss:
    by_brier = metric.task == "classification" and metric.name in _BY_SQUARED_ERROR
    return _brier if by_brier else metric.loss


def _brier(y: Labels, predictions: Floats, row_weights: Weights = None) -> float:
    on_label = predictions[np.arange(len(y)), y.astype(np.intp)]
    errors = np.einsum("nc,nc->n", predictions, predictions) - 2 * on_label + 1
    return float(np.average(errors, weights=row_weights))


@dataclass(frozen=True)
class _Judge:
    y: Labels
    loss: Loss
    weights: Weights
    folds: Ints

    def loss_of(self, results: Floats, rows: Bools | slice = slice(None)) -> float:
        weights = None if self.weights is None else self.weights[rows]
        return self.loss(self.y[rows], results[rows], weights)

    def confirms(self, results: Floats, others: Floats) -> bool:
        """Whether `results` are clearly better on the whole, and better in most folds."""
        folds = [self.folds == fold for fold in np.unique(self.folds)]
        better = [self.loss_of(results, rows) < self.loss_of(others, rows) for rows in folds]
        return bool(np.mean(better) >= _MOST_FOLDS) and _clearly_better(
            self.y, results, others, self.loss, self.weights
        )


def _best_of(trials: Iterator[tuple[Strengths, Floats]], judge: _Judge) -> Strengths:
    """The best point of a grid, if it clearly beats the first, which is all zeros."""
    start, plain = next(trials)
    best, results, least = start, plain, judge.loss_of(plain)
    for trial, trial_results in trials:
        if (trial_loss := judge.loss_of(trial_results)) < least - 1e-9 * abs(least):
            best, results, least = trial, trial_results, trial_loss
    return best if judge.confirms(results, plain) else start


def _fit_correction(
    start: Strengths, predictions: Floats, evidence: NeighborEvidence, judge: _Judge
) -> Strengths:
    """With the learned part of step 4, if it helps the folds that it was not fitted on."""
    if len(predictions) < _CHUNKS or predictions.shape[2] > correction.MOST_CLASSES:
        return start
    step = statistical.LastStep.after_the_others(start, predictions, evidence)
    terms, results = step.terms(), np.empty_like(step.blended)

    def of(rows: Bools) -> correction.Terms:
        return {kind: values[rows] for kind, values in terms.items()}

    def fit(rows: Bools) -> correction.Coefficients:
        weights = weights_of(judge.weights, rows)
        return correction.fit_coefficients(judge.y[rows], step.blended[rows], of(rows), weights)

    for inside in (judge.folds == fold for fold in np.unique(judge.folds)):
        move = np.sum(list(correction.moves(fit(~inside), of(inside)).values()), axis=0)
        results[inside] = correction.moved(step.blended[inside], move)
    if not judge.confirms(results, step.blended):
        return start
    return start.model_copy(update={"correction": fit(np.ones(len(results), bool))})


def _grid(
    start: Strengths, predictions: Floats, evidence: NeighborEvidence, blends: Sequence[float]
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
            for share in blends:
                trial = trial.model_copy(update={"blend": share})
                yield trial, statistical.blend(share, pooled, local)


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
    gains = np.nan_to_num(np.subtract(losses[0], losses[1]))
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
