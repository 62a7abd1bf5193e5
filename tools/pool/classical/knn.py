"""K nearest neighbours among a bounded sample of the training rows."""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np
from safetensors.numpy import load, save

from ....store.base.arrays import Floats
from ..inputs import Inputs
from ..model import Fold, Params, as_columns

VALIDATION_ROWS = 2_000


@dataclass(frozen=True)
class KNN:
    """Manhattan distance. The validation rows choose k, and how fast a vote fades with distance."""

    columns: Floats
    """[features, kept rows]"""
    labels: Floats
    k: int
    fading: float

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        inputs, y = fold.sample(params["rows"])
        columns, labels = np.ascontiguousarray(_table(inputs).T), as_columns(y, fold.n_classes)
        most = min(params["most_neighbors"], len(y))
        checked = slice(None, None, len(fold.valid_y) // VALIDATION_ROWS + 1)
        nearest, distances = _nearest(_table(fold.valid.take(checked)), columns, most)
        truth, votes = as_columns(fold.valid_y[checked], fold.n_classes), labels[nearest]

        def error(choice: tuple[int, float]) -> float:
            k, fading = choice
            return float(np.square(_vote(votes[:, :k], distances[:, :k], fading) - truth).sum())

        choices = [(max(most >> halvings, 1), fading) for halvings in range(4) for fading in (0, 2)]
        return cls(columns, labels, *min(choices, key=error))

    def predict(self, inputs: Inputs) -> Floats:
        table = _table(inputs)
        if self.columns.shape != (table.shape[1], len(self.labels)):
            raise ValueError("the kept rows do not match the table")
        nearest, distances = _nearest(table, self.columns, self.k)
        return _vote(self.labels[nearest], distances, self.fading)

    def to_bytes(self) -> bytes:
        return save({name: np.asarray(value) for name, value in vars(self).items()})

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        arrays = load(stored)
        k = max(int(arrays["k"]), 1)
        return cls(arrays["columns"], arrays["labels"], k, float(arrays["fading"]))


def _table(inputs: Inputs) -> Floats:
    return np.concatenate([inputs.clipped, inputs.flags], axis=1)


def _vote(labels: Floats, distances: Floats, fading: float) -> Floats:
    # The floor keeps one duplicate of a row from silencing all its other neighbours.
    weights = (distances + 0.1 * distances[:, -1:] + 1e-6) ** -fading
    return np.asarray(np.einsum("nk,nkc->nc", weights / weights.sum(1, keepdims=True), labels))


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _nearest(table: Floats, columns: Floats, k: int) -> tuple[np.ndarray, Floats]:
    """The k nearest columns to each row, nearest first; of equals, the earlier."""
    nearest = np.zeros((len(table), k), np.int64)
    distances = np.full((len(table), k), np.inf, np.float32)
    to_all = np.empty(columns.shape[1], np.float32)
    for row in range(len(table)):
        to_all[:] = 0
        for feature in range(len(columns)):
            value, column = table[row, feature], columns[feature]
            for other in range(len(to_all)):
                to_all[other] += abs(column[other] - value)
        best, who, bar = distances[row], nearest[row], np.float32(np.inf)
        for other in range(len(to_all)):
            if to_all[other] < bar:
                place = k - 1
                while place and best[place - 1] > to_all[other]:
                    best[place], who[place] = best[place - 1], who[place - 1]
                    place -= 1
                best[place], who[place] = to_all[other], other
                bar = best[k - 1]
    return nearest, distances
