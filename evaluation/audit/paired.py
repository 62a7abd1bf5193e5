"""Whether one method beats another on the same rows, or only had luck."""

import math
from dataclasses import asdict, dataclass
from typing import Literal, Self

import numpy as np

from ...store.base.arrays import Bools, Floats, Labels, Weights
from ...tools.metrics import Metric, root_mean_square

Verdict = Literal["helps", "hurts", "inconclusive"]

_LEVEL = 0.05
_Z = 1.959964
_DRAWS = 20_000
_DRAWS_AT_ONCE = 200
_EXCHANGES = 499


@dataclass(frozen=True)
class Gain:
    """The mean gain on a row, with its 95% interval and two-sided p-value."""

    mean: float
    low: float
    high: float
    p_value: float

    def to_json(self) -> dict[str, float | None]:
        return {name: x if math.isfinite(x) else None for name, x in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, float | None]) -> Self:
        unbounded = {"mean": math.nan, "low": -math.inf, "high": math.inf}
        return cls(**unbounded | {name: x for name, x in stored.items() if x is not None})

    @property
    def verdict(self) -> Verdict:
        if self.p_value >= _LEVEL:
            return "inconclusive"
        return "helps" if math.copysign(1, self.mean) > 0 else "hurts"


def accuracy_gain(fixed: int, broken: int, rows: int) -> Gain:
    """By the exact McNemar test."""
    # Bonett and Price's interval alone would call 5 to 0 a win; the exact conditional one alone
    # would take the number of changed rows for certain. Together they agree with the test.
    up, down = (fixed + 1) / (rows + 2), (broken + 1) / (rows + 2)
    margin = _Z * math.sqrt((up + down - (up - down) ** 2) / (rows + 2))
    low, high = max(up - down - margin, -1.0), min(up - down + margin, 1.0)
    if not (changed := fixed + broken):
        return Gain(0.0, low, high, 1.0)
    from scipy.stats import binomtest  # Slow to load, and most predictions need no audit.

    test = binomtest(fixed, changed)
    least, most = ((2 * share - 1) * changed / rows for share in test.proportion_ci(1 - _LEVEL))
    mean = (fixed - broken) / rows
    return Gain(mean, float(min(low, least)), float(max(high, most)), float(test.pvalue))


def squared_error_gain(before: Floats, after: Floats) -> Gain:
    """The fall in squared error, from each row's two errors."""
    # Squares of errors near 1e200 or 1e-200 would leave the floats, and spoil the verdict.
    unit = float(np.abs([before, after]).max(initial=0)) or 1.0
    gain = mean_gain(np.square(before / unit) - np.square(after / unit))
    mean, low, high = (value * unit * unit for value in (gain.mean, gain.low, gain.high))
    return Gain(mean, low, high, gain.p_value)


def mean_gain(gains: Floats) -> Gain:
    """By the sign-flip test, which needs no normal errors: squared ones are far from it.

    Flipping the signs of a random half of the gains beats the observed total exactly when that
    half's mean is below zero, so the halves' means give both the test and its interval.
    """
    if not len(gains):
        return Gain(0.0, -math.inf, math.inf, 1.0)
    random, draws = np.random.default_rng(0), []
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        halves = random.integers(2, size=(_DRAWS_AT_ONCE, len(gains)), dtype=bool)
        with np.errstate(invalid="ignore"):
            draws.append(halves @ gains / halves.sum(axis=1))
    means = np.concatenate(draws)
    # An empty half, or the observed signs themselves, is a tie on either side.
    lows = np.sort(np.append(np.where(np.isnan(means), -np.inf, means), -np.inf))
    highs = np.sort(np.append(np.where(np.isnan(means), np.inf, means), np.inf))[::-1]
    tail = math.ceil(_LEVEL / 2 * len(lows)) - 1
    p_value = min(1.0, 2 * min((lows <= 0).mean(), (highs >= 0).mean()))
    return Gain(float(gains.mean()), float(lows[tail]), float(highs[tail]), float(p_value))


def metric_gain(metric: Metric, y: Labels, before: Floats, after: Floats, weights: Weights) -> Gain:
    """In any metric, by exchanging the two results of a random half of the rows.

    The interval is the normal one, from the spread of the gains that such exchanges give.
    """

    def gain(exchanged: Bools) -> float:
        first, second = before.copy(), after.copy()
        first[exchanged], second[exchanged] = after[exchanged], before[exchanged]
        return metric.loss(y, first, weights) - metric.loss(y, second, weights)

    random, changed = np.random.default_rng(0), (before != after).any(axis=1)
    if not changed.any():
        return Gain(0.0, 0.0, 0.0, 1.0)
    if math.isnan(found := gain(np.zeros_like(changed))):
        return Gain(0.0, -math.inf, math.inf, 1.0)
    by_luck = np.array([gain(changed & (random.random(len(y)) < 0.5)) for _ in range(_EXCHANGES)])
    margin = _Z * root_mean_square(by_luck)
    as_large = (np.abs(by_luck) >= abs(found) * (1 - 1e-9)).sum()
    return Gain(found, found - margin, found + margin, float((as_large + 1) / (_EXCHANGES + 1)))
