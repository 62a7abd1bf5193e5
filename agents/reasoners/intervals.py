"""How sure a prediction is, by conformal prediction on held-out rows.

For a value, a row's usual error is learned from the pool's spread and the neighbours' errors, and
the held-out errors, measured in that unit, give the interval's ends. For each class, the held-out
probabilities of its own rows give the least at which it is still plausible.
"""

import math

import numpy as np
from pydantic import BaseModel

from ...store.base.arrays import Bools, Floats, Ints, Labels
from ...tools.evidence import NeighborEvidence

# In units of the mean error. It keeps a spread of zero from promising an error of zero.
_LEAST = 0.02
_PENALTY = 2.0
_STEPS = 30
_KNOTS = (0.02, 0.25, 0.5, 0.75, 0.98)


class ClassSets(BaseModel, frozen=True):
    level: float
    least_probability: list[float] | float
    """For each class. A run of release 0.1 has one for all, and no `class_weights`."""
    class_weights: list[float] | None = None
    """The factors to take off the probabilities, to find the likeliest class."""

    def plausible(self, probabilities: Floats, predicted: Ints) -> Bools:
        """[rows, classes]. The class that is predicted always is, and so is the likeliest."""
        plausible, rows = probabilities >= self.least_probability, np.arange(len(predicted))
        plausible[rows, predicted] = True
        if self.class_weights is not None:
            plausible[rows, (probabilities / self.class_weights).argmax(axis=1)] = True
        return plausible


class ErrorScale(BaseModel, frozen=True):
    """A row's usual error: the exponential of a weighted sum of signs of doubt."""

    model_weights: list[float]
    unit: float
    knots: list[float]
    """Predicted values, between which the error may rise or fall."""
    coefficients: list[float]

    def of(self, values: Floats, predictions: Floats, evidence: NeighborEvidence) -> Floats:
        signs = self.signs(values, predictions, evidence)
        return np.asarray(self.unit * np.exp(signs @ self.coefficients))

    def signs(self, values: Floats, predictions: Floats, evidence: NeighborEvidence) -> Floats:
        """[rows, signs], from [rows] values and [rows, models, 1] predictions."""
        dissent = np.abs(predictions[:, :, 0] - values[:, None]) / self.unit
        known = ~np.isnan(evidence.labels)
        shares = known / np.maximum(known.sum(axis=1, keepdims=True), 1)

        def nearby(sizes: Floats) -> Floats:
            mean = (np.abs(np.where(known, sizes, 0) / self.unit) * shares).sum(axis=1)
            return np.where(known.any(axis=1), mean, 1.0)

        sizes = [
            dissent @ self.model_weights,
            np.median(dissent, axis=1),
            nearby(evidence.labels - evidence.predicted @ self.model_weights),
            nearby(evidence.labels - values[:, None]),
        ]
        places = (np.interp(values, self.knots, peak) for peak in np.eye(len(self.knots)))
        return np.column_stack([*(np.log(size + _LEAST) for size in sizes), *places])


class ValueIntervals(BaseModel, frozen=True):
    level: float
    scale: ErrorScale
    below: float
    above: float
    """Each end's distance from the value, in the row's usual errors."""
    floor: float | None = None

    def ends(
        self, values: Floats, predictions: Floats, evidence: NeighborEvidence
    ) -> tuple[Floats, Floats]:
        usual = self.scale.of(values, predictions, evidence)
        low = values - self.below * usual
        return low if self.floor is None else low.clip(self.floor), values + self.above * usual


Intervals = ClassSets | ValueIntervals


def least_rows(level: float, classifying: bool) -> int:
    """How many held-out rows it takes to promise this level."""
    return math.ceil((1 if classifying else 2) / (1 - level) - 1 - 1e-6)


def fit_class_sets(
    level: float, y: Labels, probabilities: Floats, class_weights: list[float] | None = None
) -> ClassSets:
    """A class with too few rows to promise the level is never ruled out."""
    own = [each[y == number] for number, each in enumerate(probabilities.T)]
    least = [-_conformal(-p, level) if len(p) >= least_rows(level, True) else 0.0 for p in own]
    return ClassSets(
        level=level, least_probability=least, class_weights=class_weights or [1.0] * len(own)
    )


def fit_value_intervals(
    level: float, errors: Floats, usual: Floats, scale: ErrorScale, floor: float | None
) -> ValueIntervals:
    """Each side may miss half of the rows that the level allows."""
    below, above = (max(_conformal(sign * errors / usual, (1 + level) / 2), 0) for sign in (-1, 1))
    return ValueIntervals(level=level, scale=scale, below=below, above=above, floor=floor)


def fit_error_scale(
    y: Labels,
    values: Floats,
    predictions: Floats,
    evidence: NeighborEvidence,
    model_weights: list[float],
    parts: Ints,
) -> tuple[ErrorScale, Floats]:
    """The scale, and each row's usual error by a scale that was fitted without its part."""
    errors = np.abs(y - values)
    unit = float((errors / len(y)).sum()) or 1e-300
    knots = np.unique(np.quantile(values, _KNOTS)).tolist()
    scale = ErrorScale(model_weights=model_weights, unit=unit, knots=knots, coefficients=[])
    signs, sizes = scale.signs(values, predictions, evidence), errors / unit + _LEAST
    usual = np.empty(len(y))
    for part in np.unique(parts):
        inside = parts == part
        usual[inside] = unit * np.exp(signs[inside] @ _fit_sizes(signs[~inside], sizes[~inside]))
    return scale.model_copy(update={"coefficients": _fit_sizes(signs, sizes).tolist()}), usual


def _fit_sizes(signs: Floats, sizes: Floats) -> Floats:
    """A gamma regression with a log link, by Fisher scoring in half steps."""
    inverse = np.linalg.inv(signs.T @ signs + _PENALTY * np.eye(signs.shape[1]))
    found = np.zeros(signs.shape[1])
    for _ in range(_STEPS):
        surprise = np.minimum(sizes * np.exp(-signs @ found), 20) - 1
        found += inverse @ (signs.T @ surprise - _PENALTY * found) / 2
    return found


def _conformal(scores: Floats, level: float) -> float:
    """The score that a new row stays within with at least this probability."""
    rank = min(math.ceil((len(scores) + 1) * level - 1e-9), len(scores))
    return float(np.partition(scores, rank - 1)[rank - 1])
