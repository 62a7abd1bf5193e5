"""What an analyst asks of one classifier: precision, recall, lift and calibration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...store.base.arrays import Bools, Floats, Ints, Labels

_BINS = 10


@dataclass(frozen=True)
class ClassScores:
    label: str
    rows: int
    precision: float
    recall: float
    top_decile_lift: float
    """How much more common the class is in the tenth of the rows where it is most probable."""


@dataclass(frozen=True)
class Bin:
    """The rows whose probability is from `low` up to `high`."""

    low: float
    high: float
    rows: int
    predicted: float
    observed: float


@dataclass(frozen=True)
class Diagnostics:
    precision: float
    recall: float
    top_decile_lift: float
    calibration_error: float
    """The mean distance between a bin's predicted and observed shares, weighted by its rows."""
    positive: str | None
    """The class of `precision`, `recall`, `top_decile_lift` and the calibration. Without one,
    the first three are means over the classes."""
    classes: list[ClassScores]
    calibration: list[Bin]
    """Of the positive class's probability or, without one, of each row's highest."""


def diagnose(
    y: Labels, probabilities: Floats, chosen: Ints, classes: Sequence[str], positive: int | None
) -> Diagnostics:
    each = [
        _class_scores(label, y == number, chosen == number, probabilities[:, number])
        for number, label in enumerate(classes)
    ]
    if positive is None:
        bins = calibration_bins(probabilities.max(axis=1), probabilities.argmax(axis=1) == y)
        present = [(c.precision, c.recall, c.top_decile_lift) for c in each if c.rows]
        # A class that is never predicted counts as 0, or ignoring it would raise the precision.
        precision, recall, lift = map(float, np.nan_to_num(present).mean(axis=0))
    else:
        bins, own = calibration_bins(probabilities[:, positive], y == positive), each[positive]
        precision, recall, lift = own.precision, own.recall, own.top_decile_lift
    error = sum(bin.rows * abs(bin.predicted - bin.observed) for bin in bins) / len(y)
    label = None if positive is None else classes[positive]
    return Diagnostics(precision, recall, lift, error, label, each, bins)


def top_decile_lift(inside: Bools, probabilities: Floats) -> float:
    """Rows that tie at the edge of the decile share its last places, so their order is moot."""
    size = math.ceil(len(inside) / 10)
    edge = np.partition(probabilities, -size)[-size]
    above = probabilities > edge
    found = inside[above].sum() + (size - above.sum()) * inside[probabilities == edge].mean()
    return _ratio(found / size, inside.mean())


def calibration_bins(probabilities: Floats, happened: Bools) -> list[Bin]:
    places = np.clip((probabilities * _BINS).astype(np.intp), 0, _BINS - 1)
    rows, predicted, observed = (
        np.bincount(places, weights, _BINS).tolist() for weights in (None, probabilities, happened)
    )
    return [
        Bin(n / _BINS, (n + 1) / _BINS, rows[n], predicted[n] / rows[n], observed[n] / rows[n])
        for n in range(_BINS)
        if rows[n]
    ]


def _class_scores(label: str, inside: Bools, chosen: Bools, probabilities: Floats) -> ClassScores:
    hits, rows = int((inside & chosen).sum()), int(inside.sum())
    lift = top_decile_lift(inside, probabilities)
    return ClassScores(label, rows, _ratio(hits, int(chosen.sum())), _ratio(hits, rows), lift)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
