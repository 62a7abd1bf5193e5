"""The forms in which the models read a table, and the statistics that they are made with."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
from safetensors.numpy import load, save
from scipy.special import exprel, ndtri

from ...store.base.arrays import Bools, Features, Floats, Ints

T = TypeVar("T")

# Stored models read their inputs through these constants: a change needs a new pool format.
ONE_HOT_LEVELS = 32
QUANTILES = 128
LARGEST = 1e30
CLIP = 3.0
_MOST_GROWTH = 3.0

Form = Literal["plain", "log", "poisson"]


@dataclass(frozen=True)
class Preparation:
    """Statistics of the training features. No label goes into them, so all folds share them."""

    center: Floats
    """Half of each numeric column's median: the difference of two halves cannot overflow."""
    spread: Floats
    """Half of a robust standard deviation."""
    quantiles: Floats
    """[p, QUANTILES] of the scaled columns."""
    has_gaps: Bools
    ranks: Ints
    """For each code of each categorical column in turn: 1 if the commonest, 0 if never seen."""
    offsets: Ints
    """Where each categorical column starts in `ranks`."""
    levels: Ints
    """How many codes of each categorical column were seen."""

    @staticmethod
    def fit(features: Features) -> "Preparation":
        width = features.numeric.shape[1]
        center, spread, quantiles = np.zeros(width), np.ones(width), np.zeros((width, QUANTILES))
        for index, column in enumerate(features.numeric.T):
            halves = np.sort(column[~np.isnan(column)]) / 2
            if len(halves):
                low, center[index], high = np.quantile(halves, [0.25, 0.5, 0.75])
                spread[index] = (high - low) / 1.35 or (halves[-1] - halves[0]) / 2 or 1.0
                picks = (np.arange(QUANTILES) + 0.5) * len(halves) / QUANTILES
                quantiles[index] = _scale(halves[picks.astype(int)], center[index], spread[index])
        ranks = [
            _frequency_ranks(column, size)
            for column, size in zip(features.categorical.T, features.cardinalities, strict=True)
        ]
        return Preparation(
            center,
            spread,
            quantiles,
            np.asarray(np.isnan(features.numeric).any(axis=0)),
            np.concatenate([np.zeros(0, np.int32), *ranks]),
            np.cumsum([0, *features.cardinalities])[:-1],
            np.array([column.max() for column in ranks], np.int64),
        )

    @cached_property
    def normal_curves(self) -> list[tuple[Floats, Floats]]:
        """For each numeric column: its distinct quantiles, and where a normal curve has them."""
        found = (np.unique(each, return_index=True, return_counts=True) for each in self.quantiles)
        return [(knots, ndtri((first + ties / 2) / QUANTILES)) for knots, first, ties in found]

    def to_bytes(self) -> bytes:
        return save({field.name: getattr(self, field.name) for field in fields(self)})

    @staticmethod
    def from_bytes(stored: bytes) -> "Preparation":
        return Preparation(**load(stored))


def _scale(halves: Floats, center: Floats, spread: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.clip((halves - center) / spread, -LARGEST, LARGEST).astype(np.float32)


def _frequency_ranks(codes: Ints, size: int) -> Ints:
    counts = np.bincount(codes, minlength=size)
    ranks = np.empty(size, np.int32)
    ranks[np.argsort(-counts, kind="stable")] = np.arange(1, size + 1)
    ranks[counts == 0] = 0
    return ranks


@dataclass(frozen=True)
class Inputs:
    """Some rows. Each form is made when a model first asks for it, and is float32."""

    features: Features
    preparation: Preparation

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: Ints | Bools | slice) -> "Inputs":
        return Inputs(self.features.take(rows), self.preparation)

    def form(self, make: Callable[["Inputs"], T]) -> T:
        """A form of a model's own, made once for all of its folds."""
        if make not in self._forms:
            self._forms[make] = make(self)
        made: T = self._forms[make]
        return made

    @cached_property
    def _forms(self) -> dict[object, Any]:
        return {}

    @property
    def categorical_columns(self) -> list[int]:
        """Where the categories are in `table`."""
        start = self.features.numeric.shape[1]
        return list(range(start, start + len(self.features.cardinalities)))

    @cached_property
    def scaled(self) -> Floats:
        """Numbers, centred and scaled so that float32 can hold them; NaN where missing."""
        return _scale(self.features.numeric / 2, self.preparation.center, self.preparation.spread)

    @cached_property
    def codes(self) -> Ints:
        """Categories by frequency, from 1; 0 for one that training never saw."""
        return self.preparation.ranks.take(self.features.categorical + self.preparation.offsets)

    @cached_property
    def many_levels(self) -> Ints:
        """The codes of the categories that have more levels than `one_hot` shows."""
        return self.codes[:, self.preparation.levels > ONE_HOT_LEVELS]

    @cached_property
    def table(self) -> Floats:
        """For boosted trees: `scaled`, then `codes` with NaN for the unseen."""
        codes = np.where(self.codes > 0, self.codes - 1, np.nan)
        return np.concatenate([self.scaled, codes], axis=1, dtype=np.float32)

    @cached_property
    def clipped(self) -> Floats:
        """Numbers, squeezed smoothly into (-CLIP, CLIP); the median where missing."""
        scaled = np.clip(np.nan_to_num(self.scaled), -1e9, 1e9)
        return np.asarray(scaled / np.sqrt(1 + np.square(scaled / CLIP)), np.float32)

    @cached_property
    def ranked(self) -> Floats:
        """Numbers, mapped by their quantiles to a normal curve; the median where missing."""
        ranked = np.nan_to_num(self.scaled)
        for column, curve in zip(ranked.T, self.preparation.normal_curves, strict=True):
            column[:] = np.interp(column, *curve)
        return ranked

    @cached_property
    def one_hot(self) -> Floats:
        """A column for each of a categorical feature's commonest levels; one if it has two."""
        levels = self.preparation.levels
        widths = np.where(levels == 2, 1, np.minimum(levels, ONE_HOT_LEVELS))
        source = np.repeat(np.arange(len(widths)), widths)
        level = np.arange(len(source)) - (np.cumsum(widths) - widths)[source] + 1
        return np.asarray(self.codes[:, source] == level, np.float32)

    @cached_property
    def flags(self) -> Floats:
        """Where numbers are missing, then `one_hot`."""
        gaps = np.isnan(self.scaled[:, self.preparation.has_gaps])
        return np.concatenate([gaps, self.one_hot], axis=1, dtype=np.float32)


@dataclass(frozen=True)
class TargetScale:
    """Brings a regression target to the form that a model learns, whatever its size.

    `plain` standardises it, `log` standardises its logarithm, and `poisson` divides it by its mean.
    """

    peak: float = 1.0
    mean: float = 0.0
    deviation: float = 1.0
    form: Form = "plain"
    shift: float = 0.0
    """What is added before taking the logarithm."""
    factor: float = 1.0
    """Makes up for the mean of logarithms falling short of the logarithm of the mean."""
    signed: bool = True
    """Whether a prediction may be below zero."""

    @staticmethod
    def fit(y: Floats, form: Form = "plain", shift: float = 0.0) -> "TargetScale":
        peak = float(np.abs(y).max()) or 1.0
        values = np.log((y + shift) / peak) if form == "log" else y / peak
        mean, deviation = float(np.mean(values)), float(np.std(values))
        if form == "poisson":
            mean, deviation = 0.0, mean
        return TargetScale(peak, mean, deviation or 1.0, form, shift, signed=bool(y.min() < 0))

    def standardize(self, y: Floats) -> Floats:
        values = (y.astype(np.float64) + self.shift) / self.peak
        return ((np.log(values) if self.form == "log" else values) - self.mean) / self.deviation

    def restore(self, standardized: Floats) -> Floats:
        largest = np.finfo(np.float64).max
        with np.errstate(over="ignore"):
            values = standardized.astype(np.float64) * self.deviation + self.mean
            y = (np.exp(values) if self.form == "log" else values) * self.factor * self.peak
        if self.form != "plain":  # An exponential makes a wild value of a mild extrapolation.
            y = np.minimum(y, _MOST_GROWTH * (self.peak + self.shift))
        return np.clip(y - self.shift, -largest if self.signed else 0, largest)

    def in_units(self, contributions: Floats) -> Floats:
        """[rows, features, 1] parts of a model's raw score, as parts of its prediction."""
        if self.form == "plain":
            return contributions * self.deviation * self.peak
        logs, typical = contributions, self.deviation
        if self.form == "log":
            logs, typical = contributions * self.deviation, np.exp(self.mean) * self.factor
        return np.asarray(logs * exprel(logs.sum(axis=1, keepdims=True)) * typical * self.peak)
