"""The gate: which rows are hard. It decides only who may go to an LLM."""

import numpy as np
from pydantic import BaseModel

from ...store.base.arrays import Bools, Floats

_LEVELS = np.linspace(0, 1, 101)


class Gate(BaseModel, frozen=True):
    spreads: list[float] = []
    """For regression: the percentiles, 0 to 100, of the models' spread on held-out rows."""
    fences: bool = False
    """For regression, the paper's rule instead: a prediction lies outside the 1.5 IQR fences."""

    def hard(self, predictions: Floats, agreement: float) -> Bools:
        """From [rows, models, classes]. For regression, `agreement` is the spread's quantile."""
        if predictions.shape[2] > 1:
            return np.asarray(votes(predictions).max(axis=1) < agreement - 1e-9)
        values = predictions[:, :, 0]
        if not self.fences:
            return np.asarray(spread(values) > np.interp(agreement, _LEVELS, self.spreads))
        low, high = np.quantile(values, [0.25, 0.75], axis=1, keepdims=True)
        margin = 1.5 * (high - low)
        return np.asarray(((values < low - margin) | (values > high + margin)).any(axis=1))


def fit_gate(held_out: Floats, fences: bool) -> Gate:
    if held_out.shape[2] > 1:
        return Gate()
    return Gate(spreads=np.quantile(spread(held_out[:, :, 0]), _LEVELS).tolist(), fences=fences)


def votes(predictions: Floats) -> Floats:
    """[rows, classes]: the share of the models that put each class first."""
    rows, models, classes = predictions.shape
    cells = predictions.argmax(axis=2) + classes * np.arange(rows)[:, None]
    counts = np.bincount(cells.ravel(), minlength=rows * classes)
    return np.asarray(counts.reshape(rows, classes) / models)


def spread(values: Floats) -> Floats:
    """[rows]: the mean distance of the models' values from their mean."""
    return np.asarray(np.abs(values - values.mean(axis=1, keepdims=True)).mean(axis=1))
