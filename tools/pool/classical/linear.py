"""Regularised linear models: one for a plain table, and one for the words of its text."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from safetensors.numpy import load, save
from scipy import sparse
from scipy.special import softmax

from ....store.base.arrays import Floats, Ints, Labels, Sparse
from ..inputs import Inputs
from ..model import Fold, Params, as_columns
from ..threads import one_blas_thread

# Beside TF-IDF rows of unit length, a table's own columns would hardly be penalised at full size.
_TABLE_BESIDE_TEXT = 0.1
_INNER_FOLDS = 5
_CALIBRATION_ROWS = 10_000
_MOST_STEPS = 100


@dataclass(frozen=True)
class Linear:
    """Logistic or ridge regression. The validation rows choose the penalty."""

    weights: Floats
    """[columns of `design`, classes or 1]"""

    @staticmethod
    def design(inputs: Inputs) -> Sparse:
        """A constant, the numbers, where they are missing, and every level of each category."""
        gaps = np.isnan(inputs.scaled[:, inputs.preparation.has_gaps])
        dense = np.column_stack([np.full(len(inputs), 10), inputs.clipped, gaps])
        codes = inputs.features.categorical + inputs.preparation.offsets
        starts = np.arange(len(inputs) + 1) * codes.shape[1]
        shape = len(inputs), len(inputs.preparation.ranks)
        levels = sparse.csr_array((np.ones(codes.size), codes.ravel(), starts), shape)
        return _side_by_side(sparse.csr_array(dense), levels)

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        train, y = fold.sample(params["rows"])
        design, valid = cls.design(train), cls.design(fold.valid)
        truth, best = as_columns(fold.valid_y, fold.n_classes), (math.inf, np.zeros(0))
        for penalty in params["penalties"]:
            if fold.n_classes:
                weights = _logistic(design, y, fold.n_classes, penalty)
            else:
                weights = _ridge(design, y[:, None], penalty, fold)
            error = float(np.square(_link(valid @ weights) - truth).sum())
            if error >= best[0]:
                break
            best = error, weights
            if fold.overdue:
                break
        return cls(best[1].astype(np.float32))

    def predict(self, inputs: Inputs) -> Floats:
        return _link(self.design(inputs) @ self.weights)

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
        order = np.random.default_rng(fold.seed).permutation(len(truth))
        parts = np.array_split(order, min(_INNER_FOLDS, len(order)))
        parts = parts[: math.ceil(_CALIBRATION_ROWS / len(parts[0]))]
        held, best = np.concatenate(parts), (math.inf, 0.0, np.zeros(0))
        for penalty in params["penalties"]:
            scores = np.vstack([design[p] @ _ridge(design, truth, penalty, fold, p) for p in parts])
            error = float(np.square(scores - truth[held]).sum())
            if error >= best[0]:
                break
            best = error, penalty, scores
            if fold.overdue:
                break
        _, penalty, scores = best
        center, spread = scores.mean(axis=0), scores.std() or 1.0
        standard = np.column_stack([np.full(len(held), 10), (scores - center) / spread])
        if fold.n_classes:
            second = _logistic(standard, fold.y[held], fold.n_classes, 1.0)
        else:
            second = _ridge(standard, truth[held], 1.0, fold)
        slopes = second[1:] / spread
        weights = _ridge(design, truth, penalty, fold) @ slopes
        weights[0] += (10 * second[0] - center @ slopes) / design[0, 0]
        return cls(weights.astype(np.float32))


def _side_by_side(left: Sparse, right: Sparse) -> Sparse:
    return sparse.hstack([left, right], format="csr", dtype=np.float32)


def _link(scores: Floats) -> Floats:
    return np.asarray(softmax(scores, axis=1)) if scores.shape[1] > 1 else scores


def _ridge(
    design: Sparse, truth: Floats, penalty: float, fold: Fold, left_out: Ints | None = None
) -> Floats:
    """Conjugate gradients, for all columns of `truth` at once and with no copy of the rows."""
    used = np.ones((len(truth), 1), np.float32)
    used[[] if left_out is None else left_out] = 0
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


def _logistic(design: Sparse, y: Labels, classes: int, penalty: float) -> Floats:
    from scipy.optimize import minimize

    truth = as_columns(y, classes)

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(-1, classes)
        shares = softmax(design @ weights, axis=1)
        value = penalty / 2 * np.square(flat).sum() - (truth * np.log(shares + 1e-300)).sum()
        slope = design.T @ (shares - truth) + penalty * weights
        return value / len(y), slope.ravel() / len(y)

    start, options = np.zeros(design.shape[1] * classes), {"maxiter": _MOST_STEPS}
    with one_blas_thread("linear"):
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x.reshape(-1, classes))
