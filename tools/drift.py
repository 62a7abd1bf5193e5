"""Comparing new rows with the training rows: what has shifted, and what was trained on."""

import numpy as np
import polars as pl
from pydantic import BaseModel
from scipy.special import chdtrc

from ..store.base.arrays import Features, Ints
from .copies import row_hashes
from .neighbors.space import bin_numbers, quantile_edges

# A column has drifted when the shift is both large (population stability index) and no accident.
_LARGE = 0.1
_FALSE_ALARMS = 0.001
_BINS = 10
_SAMPLE = 50_000
FEWEST_ROWS = 30


class TrainingBins(BaseModel, frozen=True):
    """How the training rows fall into each feature's deciles, or its commonest categories."""

    edges: list[list[float]]
    commonest: list[list[int]]
    counts: list[list[int]] = []

    @staticmethod
    def of(training: Features) -> "TrainingBins":
        sample = training.take(np.random.default_rng(0).permutation(len(training))[:_SAMPLE])
        bins = TrainingBins(
            edges=[quantile_edges(column, _BINS).tolist() for column in sample.numeric.T],
            commonest=[
                np.argsort(-np.bincount(codes, minlength=size), kind="stable")[:_BINS].tolist()
                for codes, size in zip(sample.categorical.T, sample.cardinalities, strict=True)
            ],
        )
        return bins.model_copy(update={"counts": bins.count(sample).tolist()})

    def count(self, features: Features) -> Ints:
        numbers = zip(features.numeric.T, self.edges, strict=True)
        bins = [bin_numbers(column, np.array(edges)) for column, edges in numbers]
        for codes, size, commonest in zip(
            features.categorical.T, features.cardinalities, self.commonest, strict=True
        ):
            ranks = np.full(size, _BINS)
            ranks[commonest] = np.arange(len(commonest))
            bins.append(ranks[codes])
        return np.array([np.bincount(column, minlength=_BINS + 1) for column in bins])


class Drift:
    """Counts new rows into the bins of the training rows."""

    def __init__(self, training: TrainingBins) -> None:
        self._profile, self._before = training, np.array(training.counts)
        self._after = np.zeros_like(self._before)

    def add(self, features: Features) -> None:
        self._after += self._profile.count(features)

    def shifted(self) -> dict[int, float]:
        """The stability index of each feature that has drifted, by its number."""
        found = {}
        for number, (before, after) in enumerate(zip(self._before, self._after, strict=True)):
            counts = np.array([before, after])[:, before + after > 0]
            if after.sum() < FEWEST_ROWS or counts.shape[1] < 2:
                continue
            old, new = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
            index = float(((new - old) * np.log(new / old)).sum())
            if index > _LARGE and _chance(counts) < _FALSE_ALARMS / len(self._before):
                found[number] = index
        return found


def _chance(counts: Ints) -> float:
    """The p-value of the G-test, which rare bins mislead less than they do Pearson's."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = 2 * (counts * np.log(np.maximum(counts, 1) / expected)).sum()
    return float(chdtrc(counts.shape[1] - 1, statistic))


class Repeats:
    """Counts the new rows that equal a training row in every feature, and in id if there is one."""

    def __init__(self, training: Features, ids: pl.Series | None) -> None:
        self._by_id = ids is not None
        self._known, counts = np.unique(row_hashes(training, ids), return_counts=True)
        self._natural_share = counts[counts > 1].sum() / len(training)
        self._rows = self._repeats = 0

    def add(self, features: Features, ids: pl.Series | None) -> None:
        hashes = row_hashes(features, ids if self._by_id else None)
        places = np.searchsorted(self._known, hashes) % len(self._known)
        self._repeats += int((self._known[places] == hashes).sum())
        self._rows += len(features)

    def count(self) -> int:
        """0 unless there are more than the training rows' own repeats would lead one to expect."""
        expected = self._rows * self._natural_share
        noise = 4 * np.sqrt(expected * (1 - self._natural_share)) + 0.1 * expected
        all_of_them = self._repeats == self._rows >= FEWEST_ROWS and self._natural_share < 0.8
        return self._repeats if self._repeats > expected + noise or all_of_them else 0
