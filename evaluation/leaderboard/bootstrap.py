"""A paired bootstrap whose cost hardly grows with the rows.

Every metric is a function of sums over the rows. So the rows are dealt into blocks, each block is
summed once, and a resample is a weighted sum of blocks. Where the rows are few, each is a block.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...store.base.arrays import Floats, Ints, Labels

DRAWS = 2_000
_MOST_BLOCKS = 2_000
_TAILS = (0.025, 0.975)


class Bootstrap:
    """The same resamples for every method, which is what pairs them."""

    def __init__(self, y: Labels, groups: Ints | None = None) -> None:
        random = np.random.default_rng(0)
        units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        count = min(int(units.max()) + 1, _MOST_BLOCKS)
        self._y, self._count = y, count
        self._blocks = (random.permutation(int(units.max()) + 1) % count)[units]
        drawn = random.multinomial(count, np.full(count, 1 / count), DRAWS)
        self._weights = np.vstack([np.ones(count), drawn])

    def scores(self, metric: str, predictions: Floats) -> tuple[float, Floats]:
        """The score on the rows as they are, and on each resample; NaN where it is undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = _METRICS[metric](self._y, predictions, self._sums)
        return float(scores[0]), scores[1:]

    def _sums(self, values: Any, columns: Ints | None = None, width: int = 1) -> Floats:
        """[resamples, width]: the sum of `values`, each counted in its row's column."""
        cells = self._blocks * width + (0 if columns is None else columns)
        each = np.broadcast_to(np.asarray(values, np.float64), cells.shape)
        sums = np.bincount(cells, each, self._count * width).reshape(self._count, width)
        return np.asarray(self._weights @ sums)


def interval(draws: Floats) -> tuple[float, float]:
    """The central 95%."""
    defined = draws[np.isfinite(draws)]
    low, high = np.quantile(defined, _TAILS) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)


Sums = Callable[..., Floats]


def _mean(values: Any, sums: Sums) -> Floats:
    return np.asarray(sums(values)[:, 0] / sums(1)[:, 0])


def _mean_of_defined(scores: Floats) -> Floats:
    return np.asarray(np.nansum(scores, axis=1) / np.isfinite(scores).sum(axis=1))


def _accuracy(y: Labels, predictions: Floats, sums: Sums) -> Floats:
    return _mean(predictions.argmax(axis=1) == y, sums)


def _balanced_accuracy(y: Labels, predictions: Floats, sums: Sums) -> Floats:
    width = predictions.shape[1]
    return _mean_of_defined(sums(predictions.argmax(axis=1) == y, y, width) / sums(1, y, width))


def _f1(y: Labels, predictions: Floats, sums: Sums) -> Floats:
    chosen, width = predictions.argmax(axis=1), predictions.shape[1]
    scores = 2 * sums(chosen == y, y, width) / (sums(1, y, width) + sums(1, chosen, width))
    return np.nan_to_num(scores[:, 1]) if width == 2 else _mean_of_defined(scores)


def _auc(y: Labels, predictions: Floats, sums: Sums) -> Floats:
    """To first order, from the share of the other side that each row is ranked rightly against.

    These are DeLong's components; they spare a sort for each resample.
    """
    areas = []
    for number in [1] if predictions.shape[1] == 2 else range(predictions.shape[1]):
        inside, scores, shares = y == number, predictions[:, number], np.empty(len(y))
        shares[inside] = _share_below(scores[inside], scores[~inside])
        shares[~inside] = 1 - _share_below(scores[~inside], scores[inside])
        means = sums(shares, inside, 2) / sums(1, inside, 2)
        areas.append(np.clip(means.sum(axis=1) - means[0, 1], 0, 1))
    return _mean_of_defined(np.column_stack(areas))


def _share_below(values: Floats, others: Floats) -> Floats:
    others = np.sort(others)
    below = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return below / 2 / len(others)


def _log_loss(y: Labels, predictions: Floats, sums: Sums) -> Floats:
    return _mean(
        -np.log(np.maximum(predictions[np.arange(len(y)), y.astype(np.intp)], 1e-15)), sums
    )


def _rmse(y: Labels, predictions: Floats, sums: Sums) -> Floats:
    errors = predictions[:, 0] - y
    unit = float(np.abs(errors).max()) or 1.0
    return unit * np.sqrt(_mean(np.square(errors / unit), sums))


def _mae(y: Labels, predictions: Floats, sums: Sums) -> Floats:
    return _mean(np.abs(predictions[:, 0] - y), sums)


_METRICS: dict[str, Callable[[Labels, Floats, Sums], Floats]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "f1": _f1,
    "auc": _auc,
    "log_loss": _log_loss,
    "rmse": _rmse,
    "mae": _mae,
}
