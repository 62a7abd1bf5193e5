"""Regularised linear models: one for a plain table, and one for the words of its text."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from safetensors.numpy import load, save
from scipy import sparse
from scipy.special import softmax

from ....store.base.arrays import Floats, Ints, Labels, Sparse, Weights
from ..inputs import Inputs
from ..model import Fold, Params, as_columns
from ..threads import one_blas_thread

# Beside TF-IDF rows of unit length, a table's own columns would hardly be penalised at full size.
_TABLE_BESIDE_TEXT = 0.1
# Large, so that the intercept is hardly penalised.
_CONSTANT = 10
_INNER_FOLDS = 5
_CALIBRATION_ROWS = 10_000
_MOST_STEPS = 100


@dataclass(frozen=True)
class Linear:
    """Logistic or ridge regression. The validation rows choose the penalty."""

    weights: Floats
    """[columns of `design`, classes or 1]"""
    penalty: float = 1.0

    @staticmethod
    def design(inputs: Inputs) -> Sparse:
        """A constant, the numbers, where they are missing, and every level of each category."""
        gaps = np.isnan(inputs.scaled[:, inputs.preparation.has_gaps])
        dense = np.column_stack([np.full(len(inputs), _CONSTANT), inputs.clipped, gaps])
        codes = inputs.features.categorical + inputs.preparation.offsets
        rows, width = dense.shape
        values = np.hstack([dense, np.ones(codes.shape)], dtype=np.float32)
        columns = np.hstack([np.tile(np.arange(width), (rows, 1)), width + codes], dtype=np.int32)
        starts = np.arange(rows + 1) * values.shape[1]
        shape = rows, width + len(inputs.preparation.ranks)
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape)

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        train, y = fold.sample(params["rows"])
        design, valid = cls.design(train), cls.design(fold.valid)
        truth = as_columns(fold.valid_y, fold.n_classes)

        def attempt(penalty: float) -> tuple[float, Floats]:
            if fold.n_classes:
                weights = _logistic(design, y, fold.n_classes, penalty, np.ones(len(y)))
            else:
                weights = _ridge(design, y[:, None], penalty, np.ones(len(y)), fold)
            return _error(_link(valid @ weights), truth, fold.valid_weights), weights

        penalty, weights = _best(attempt, params, fold)
        return cls(weights.astype(np.float32), penalty)

    def choices(self) -> dict[str, float]:
        return {"log_penalty": math.log(self.penalty)}

    def predict(self, inputs: Inputs) -> Floats:
        return _link(inputs.form(self.design) @ self.weights)

    def to_bytes(self) -> bytes:
        return save({"weights": np.ascontiguousarray(self.weights)})

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(load(stored)["weights"])


class TextLinear(Linear):
    """Ridge regression on the text's terms and the other columns, with one score for each class.

    A second, small regression turns held-out scores into the prediction. It learns which classes
    are alike, as four stars and five are, and the two together are still one linear map.
    """

    @staticmethod
    def design(inputs: Inputs) -> Sparse:
        """The terms come last."""
        table, terms = Linear.design(inputs) * _TABLE_BESIDE_TEXT, inputs.features.terms
        return table if terms is None else _side_by_side(table, terms)

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        design, truth = cls.design(fold.train), as_columns(fold.y, fold.n_classes)
        counts = np.ones(len(truth)) if fold.weights is None else fold.weights
        parts = _inner_folds(design, fold.seed)
        held = np.concatenate(parts)

        def attempt(penalty: float) -> tuple[float, Floats]:
            rests = (np.where(np.isin(np.arange(len(truth)), p), 0, counts) for p in parts)
            fits = (_ridge(design, truth, penalty, rest, fold) for rest in rests)
            scores = np.vstack([design[p] @ fit for p, fit in zip(parts, fits, strict=True)])
            return _error(scores, truth[held], counts[held]), scores

        penalty, scores = _best(attempt, params, fold)
        center, spread = scores.mean(axis=0), scores.std() or 1.0
        standard = np.column_stack([np.full(len(held), _CONSTANT), (scores - center) / spread])
        standard = sparse.csr_array(standard)
        if fold.n_classes:
            second = _logistic(standard, fold.y[held], fold.n_classes, 1.0, counts[held])
        else:
            second = _ridge(standard, truth[held], 1.0, counts[held], fold)
        slopes = second[1:] / spread
        weights = np.einsum("ik,kc->ic", _ridge(design, truth, penalty, counts, fold), slopes)
        weights[0] += (_CONSTANT * second[0] - center @ slopes) / design[0, 0]
        return cls(weights.astype(np.float32), penalty)


def _best(
    attempt: Callable[[float], tuple[float, Floats]], params: Params, fold: Fold
) -> tuple[float, Floats]:
    """Try the penalties in turn, until the error rises. Returns the best, and its result."""
    chosen = "log_penalty" in params
    best: tuple[float, float, Floats] = math.inf, 1.0, np.zeros(0)
    for penalty in [math.exp(params["log_penalty"])] if chosen else params["penalties"]:
        error, result = attempt(penalty)
        if error >= best[0]:
            break
        best = error, penalty, result
        if fold.overdue:
            break
    return best[1:]


def _inner_folds(design: Sparse, seed: int) -> list[Ints]:
    """Enough folds to calibrate on. Equal rows stay together, or their scores would be too sure."""
    random = np.random.default_rng(seed)
    hashes = design @ random.random(design.shape[1], np.float32)
    distinct, which = np.unique(hashes, return_inverse=True)
    folds = random.permutation(len(distinct))[which] % _INNER_FOLDS
    parts: list[Ints] = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    return parts[: math.ceil(_CALIBRATION_ROWS / len(parts[0]))]


def _error(predicted: Floats, truth: Floats, counts: Weights) -> float:
    return float(np.average(np.square(predicted - truth).sum(axis=1), weights=counts))


def _side_by_side(left: Sparse, right: Sparse) -> Sparse:
    return sparse.hstack([left, right], format="csr", dtype=np.float32)


def _link(scores: Floats) -> Floats:
    return np.asarray(softmax(scores, axis=1)) if scores.shape[1] > 1 else scores


def _ridge(design: Sparse, truth: Floats, penalty: float, counts: Floats, fold: Fold) -> Floats:
    """Conjugate gradients, for all columns of `truth` at once and with each row's weight."""
    used = counts.astype(np.float32)[:, None]
    residual = design.T @ (used * truth)
    weights, direction = np.zeros_like(residual), residual.copy()
    size = start = np.square(residual).sum(axis=0) + 1e-30
    for step in range(_MOST_STEPS):
        image = design.T @ (used * (design @ direction)) + penalty * direction
        length = size / ((direction * image).sum(axis=0) + 1e-30)
        weights += length * direction
        residual -= length * image
        before, size = size, np.square(residual).sum(axis=0) + 1e-30
        if (size < 1e-8 * start).all() or (fold.overdue and step > 10):
            break
        direction = residual + size / before * direction
    return np.asarray(weights)


def _logistic(design: Sparse, y: Labels, classes: int, penalty: float, counts: Floats) -> Floats:
    from scipy.optimize import minimize

    design, truth = (
        sparse.csr_array(design, dtype=np.float64),
        as_columns(y, classes) * counts[:, None],
    )

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(-1, classes)
        shares = softmax(design @ weights, axis=1)
        value = penalty / 2 * np.square(flat).sum() - (truth * np.log(shares + 1e-300)).sum()
        slope = design.T @ (shares * counts[:, None] - truth) + penalty * weights
        return value / len(y), slope.ravel() / len(y)

    start, options = np.zeros(design.shape[1] * classes), {"maxiter": _MOST_STEPS}
    with one_blas_thread("linear"):
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x.reshape(-1, classes))
