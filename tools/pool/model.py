"""What a pool model is given, and what it must do."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ...store.base.arrays import Floats, Ints, Weights
from .inputs import Inputs
from .trees.forest import Forest

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Fold:
    """Rows to learn from, and rows to stop by.

    Labels are standardised numbers, or classes from 0 of which each occurs in training.
    """

    train: Inputs
    y: NDArray[Any]
    valid: Inputs
    valid_y: NDArray[Any]
    n_classes: int
    """0 for regression."""
    seed: int
    deadline: float = math.inf
    """When training must end, on the clock of `time.monotonic`."""
    weights: Weights = None
    valid_weights: Weights = None
    counts: bool = False
    """Whether the labels are counts over their mean, for models that have a Poisson loss."""
    curve: list[float] = field(default_factory=list)
    """A model that trains in rounds adds its validation error after each."""

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self.deadline

    def sample(self, limit: int) -> tuple[Inputs, NDArray[Any]]:
        """At most `limit` training rows and their labels, for models that take no weights."""
        if len(self.y) <= limit and self.weights is None:
            return self.train, self.y
        rows = self.sample_rows(limit)
        return self.train.take(rows), self.y[rows]

    def sample_rows(self, limit: int) -> Ints:
        """Weighted rows are drawn at even steps along their weight, so heavy ones repeat."""
        random, size = np.random.default_rng(self.seed), min(limit, len(self.y))
        if self.weights is None:
            return np.sort(random.choice(len(self.y), size, replace=False))
        order = random.permutation(len(self.y))
        ends = self.weights[order].cumsum()
        return np.sort(order[np.searchsorted(ends, (np.arange(size) + 0.5) / size * ends[-1])])


class PoolModel(Protocol):
    """One model of one fold. It keeps to one thread."""

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self: ...

    def predict(self, inputs: Inputs) -> Floats:
        """[rows, classes] probabilities, or [rows, 1] standardised numbers."""

    def to_bytes(self) -> bytes: ...

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self: ...


@runtime_checkable
class Validated(Protocol):
    """A model that chooses something, such as when to stop, by its fold's validation rows."""

    def choices(self) -> dict[str, float]:
        """Parameters that repeat the choice. A refit on all rows gets their mean over the folds."""


@runtime_checkable
class Compilable(Protocol):
    def compiled(self) -> Forest | None:
        """The same model as a Forest over `Inputs.table`, if it can be one."""


@runtime_checkable
class Explainable(Protocol):
    def contributions(self, inputs: Inputs) -> Floats:
        """[rows, features, outputs] SHAP values. Two classes have one output, the second's."""


@dataclass(frozen=True)
class Constant:
    """Stands in for any model on a fold where the label or every feature never varies."""

    answer: list[float]

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        return cls(as_columns(fold.y, fold.n_classes).mean(axis=0).tolist())

    def predict(self, inputs: Inputs) -> Floats:
        return np.tile(self.answer, (len(inputs), 1))

    def to_bytes(self) -> bytes:
        return json.dumps(self.answer).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(json.loads(stored))


class RecentLevel(Constant):
    """In a pool that learns the change from a series' level, it predicts no change."""

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        return cls(params["scale"].standardize(np.zeros(1)).tolist())


def as_columns(y: NDArray[Any], n_classes: int) -> Floats:
    """Labels in the shape of predictions: one-hot classes, or one column of numbers."""
    columns = y[:, None] == np.arange(n_classes) if n_classes else y[:, None]
    return np.asarray(columns, np.float32)


def with_first_class(second: Floats) -> Floats:
    """Both probabilities of a binary task, from the second's."""
    return np.column_stack([1 - second, second])
