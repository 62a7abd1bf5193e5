"""The space in which rows are near or far: standardised features, weighted by what they tell."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from ...store.base.arrays import Features, Floats, Ints, Task
from . import Distance

# Min-max scaling alone would erase the least informative feature.
WEIGHT_FLOOR = 0.05
_SAMPLE = 50_000
_FARTHEST = 1e6  # In standard deviations; keeps sums of squares finite in float32.


@dataclass(frozen=True)
class Points:
    """Rows placed in the space."""

    numeric: Floats
    """float32 [rows, p], already weighted."""
    codes: Ints
    """int32 [rows, q]: two rows are either the same or different in each column."""

    @staticmethod
    def of_numbers(numeric: Floats) -> "Points":
        return Points(numeric, np.empty((len(numeric), 0), np.int32))

    def __len__(self) -> int:
        return len(self.numeric)

    def take(self, rows: Ints | slice) -> "Points":
        return Points(self.numeric[rows], self.codes[rows])


class Space(BaseModel, frozen=True):
    """A distance between rows.

    A missing number lies at its column's mean. If the column had gaps in training, a gap is also
    one unit away from any value, and no distance from another gap.
    """

    distance: Distance
    means: list[float]
    scales: list[float]
    weights: list[float]
    """One for each feature: the numeric ones, then the categorical ones."""
    gappy: list[int]
    """The numeric columns that had missing values in training."""

    def place(self, features: Features) -> Points:
        weights = np.array(self.weights[: len(self.means)])
        with np.errstate(over="ignore"):
            standard = (features.numeric - self.means) / self.scales
        standard = np.nan_to_num(standard.clip(-_FARTHEST, _FARTHEST), copy=False)
        standard *= weights if self.distance == "manhattan" else np.sqrt(weights)
        gaps = np.isnan(features.numeric[:, self.gappy])
        codes = np.hstack([features.categorical, gaps], dtype=np.int32)
        return Points(np.ascontiguousarray(standard, np.float32), np.ascontiguousarray(codes))

    def mismatch_costs(self) -> Floats:
        """What a difference in each column of `Points.codes` adds to the distance."""
        costs = self.weights[len(self.means) :] + [self.weights[column] for column in self.gappy]
        return np.array(costs, np.float32)


def fit_space(
    features: Features, y: Floats | Ints, task: Task, distance: Distance, seed: int
) -> Space:
    """Standardise the numbers, and weight each feature by its mutual information with the label."""
    moments = [_moments(column) for column in features.numeric.T]
    information = _information(features, y, task, seed)
    span = np.ptp(information)
    scaled = (information - information.min()) / span if span > 0 else np.ones_like(information)
    return Space(
        distance=distance,
        means=[mean for mean, _ in moments],
        scales=[scale for _, scale in moments],
        weights=(WEIGHT_FLOOR + (1 - WEIGHT_FLOOR) * scaled).tolist(),
        gappy=np.flatnonzero(np.isnan(features.numeric).any(axis=0)).tolist(),
    )


def _moments(column: Floats) -> tuple[float, float]:
    values = column[~np.isnan(column)]
    if len(values) == 0 or values.min() == values.max():
        return float(values[0]) if len(values) else 0.0, 1.0
    size = np.abs(values).max()  # Squares of values near 1e300 would overflow.
    return float((values / size).mean() * size), float((values / size).std() * size) or 1.0


def _information(features: Features, y: Floats | Ints, task: Task, seed: int) -> Floats:
    """Mutual information over quantile bins, less what a shuffled label would show.

    Without that correction a column of many categories would look informative by chance alone.
    """
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(y))[:_SAMPLE]
    bins = int(np.clip(np.sqrt(len(rows) / 5), 2, 16))
    labels = y[rows].astype(np.int64) if task == "classification" else quantile_bins(y[rows], bins)
    shuffles = [rng.permutation(labels) for _ in range(3)]
    columns = [quantile_bins(column[rows], bins) for column in features.numeric.T]
    columns += [column[rows].astype(np.int64) for column in features.categorical.T]
    excess = [
        np.mean([_joint_entropy(column, shuffled) for shuffled in shuffles])
        - _joint_entropy(column, labels)
        for column in columns
    ]
    return np.asarray(np.maximum(np.round(excess, 12), 0))


def quantile_bins(values: Floats | Ints, bins: int) -> Ints:
    return bin_numbers(values, quantile_edges(values, bins))


def quantile_edges(values: Floats | Ints, bins: int) -> Floats:
    present = values[~np.isnan(values)].astype(np.float64)
    if len(present) == 0:
        return present
    edges = np.quantile(present, np.arange(1, bins) / bins, method="lower")
    # An edge at the maximum divides nothing, and a flag that is mostly on would have only those.
    below = present[present < present.max()]
    return np.unique(np.minimum(edges, below.max()) if len(below) else edges)


def bin_numbers(values: Floats | Ints, edges: Floats) -> Ints:
    """Each value's bin, from 0 to len(edges); a missing value has the one after."""
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))


def _joint_entropy(column: Ints, labels: Ints) -> float:
    _, counts = np.unique(column * (labels.max() + 1) + labels, return_counts=True)
    shares = counts / len(labels)
    return float(-(shares * np.log(shares)).sum())
