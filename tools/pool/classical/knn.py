"""K nearest neighbours among a bounded sample of the training rows."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from safetensors.numpy import load, save

from ....store.base.arrays import Floats, weights_of
from ...neighbors.exact import NO_COSTS, ExactIndex
from ...neighbors.space import Points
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
        if "k" in params:
            return cls(columns, labels, min(round(params["k"]), len(y)), params["fading"])
        most = min(params["most_neighbors"], len(y))
        checked = slice(None, None, len(fold.valid_y) // VALIDATION_ROWS + 1)
        nearest, distances = _index(columns).search(
            Points.of_numbers(_table(fold.valid.take(checked))), most
        )
        truth, votes = as_columns(fold.valid_y[checked], fold.n_classes), labels[nearest]

        def error(choice: tuple[int, float]) -> float:
            k, fading = choice
            errors = np.square(_vote(votes[:, :k], distances[:, :k], fading) - truth).sum(axis=1)
            return float(np.average(errors, weights=weights_of(fold.valid_weights, checked)))

        choices = [(max(most >> halvings, 1), fading) for halvings in range(4) for fading in (0, 2)]
        return cls(columns, labels, *min(choices, key=error))

    def choices(self) -> dict[str, float]:
        return {"k": self.k, "fading": self.fading}

    def predict(self, inputs: Inputs) -> Floats:
        table = _table(inputs)
        if self.columns.shape != (table.shape[1], len(self.labels)):
            raise ValueError("the kept rows do not match the table")
        nearest, distances = self._kept.search(Points.of_numbers(table), self.k)
        return _vote(self.labels[nearest], distances, self.fading)

    @cached_property
    def _kept(self) -> ExactIndex:
        return _index(self.columns)

    def to_bytes(self) -> bytes:
        return save({field.name: np.asarray(getattr(self, field.name)) for field in fields(self)})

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


def _index(columns: Floats) -> ExactIndex:
    return ExactIndex(Points.of_numbers(columns.T), NO_COSTS, "knn")
