"""A paired bootstrap whose cost hardly grows with the rows.

Every metric is a function of sums over the rows. So the rows are dealt into blocks, each block is
summed once, and a resample is a weighted sum of blocks. Where the rows are few, each is a block.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...store.base.arrays import Bools, Floats, Ints, Labels, Weights
from ...tools.metrics import counts_by_level, judged_classes, log_errors

DRAWS = 2_000
_MOST_BLOCKS = 2_000
_TAILS = (0.025, 0.975)


class Bootstrap:
    """The same resamples for every method, which is what pairs them."""

    def __init__(
        self,
        y: Labels,
        groups: Ints | None = None,
        weights: Weights = None,
        positive: int | None = None,
    ) -> None:
        random = np.random.default_rng(0)
        units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        count = min(int(units.max()) + 1, _MOST_BLOCKS)
        self._y, self._count, self._weights, self._positive = y, count, weights, positive
        self._blocks = (random.permutation(int(units.max()) + 1) % count)[units]
        drawn = random.multinomial(count, np.full(count, 1 / count), DRAWS)
        self._drawn = np.vstack([np.ones(count), drawn])

    def scores(self, metric: str, predictions: Floats) -> tuple[float, Floats]:
        """The score on the rows as they are, and on each resample; NaN where it is undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = _METRICS[metric](self, predictions)
        return float(scores[0]), scores[1:]

    def _sums(self, values: Any, columns: Ints | None = None, width: int = 1) -> Floats:
        """[resamples, width]: the weighted sum of `values`, each counted in its row's column."""
        cells = self._blocks * width + (0 if columns is None else columns)
        each = np.asarray(values, np.float64) * (1 if self._weights is None else self._weights)
        each = np.broadcast_to(each, cells.shape)
        sums = np.bincount(cells, each, self._count * width).reshape(self._count, width)
        return np.asarray(self._drawn @ sums)

    def _mean(self, values: Any) -> Floats:
        return np.asarray(self._sums(values)[:, 0] / self._sums(1)[:, 0])

    def _root_mean_square(self, errors: Floats) -> Floats:
        unit = float(np.abs(errors).max()) or 1.0
        return unit * np.sqrt(self._mean(np.square(errors / unit)))

    def _balanced_accuracy(self, predictions: Floats) -> Floats:
        y, width = self._y.astype(np.intp), predictions.shape[1]
        hits = self._sums(predictions.argmax(axis=1) == y, y, width)
        return _mean_of_defined(hits / self._sums(1, y, width))

    def _f1(self, predictions: Floats) -> Floats:
        y, chosen, width = self._y.astype(np.intp), predictions.argmax(axis=1), predictions.shape[1]
        both = self._sums(1, y, width) + self._sums(1, chosen, width)
        scores = 2 * self._sums(chosen == y, y, width) / both
        judged = judged_classes(predictions, self._positive)
        return np.nan_to_num(scores[:, judged[0]]) if len(judged) == 1 else _mean_of_defined(scores)

    def _levels(self, predictions: Floats, number: int) -> tuple[Bools, Ints, Floats, Floats]:
        """Each row's side and level of probability, and the weight in and outside at each level."""
        inside, scores = self._y == number, predictions[:, number]
        levels, hits, alarms = counts_by_level(inside, scores, self._weights)
        return inside, np.searchsorted(-levels, -scores), hits, alarms

    def _auc(self, predictions: Floats) -> Floats:
        """To first order, from the share of the other side that each row is ranked rightly against.

        These are DeLong's components; they spare a sort for each resample.
        """
        areas = []
        for number in judged_classes(predictions, None):
            inside, places, hits, alarms = self._levels(predictions, number)
            below = 1 - (alarms.cumsum() - alarms / 2) / alarms.sum()
            above = (hits.cumsum() - hits / 2) / hits.sum()
            shares, sides = np.where(inside, below[places], above[places]), inside.astype(np.intp)
            means = self._sums(shares, sides, 2) / self._sums(1, sides, 2)
            areas.append(np.clip(means.sum(axis=1) - means[0, 1], 0, 1))
        return _mean_of_defined(np.column_stack(areas))

    def _pr_auc(self, predictions: Floats) -> Floats:
        """To first order too, from how a little more of each row would move the area."""
        areas = []
        for number in judged_classes(predictions, self._positive):
            inside, places, hits, alarms = self._levels(predictions, number)
            flagged = np.maximum((hits + alarms).cumsum(), 1e-300)
            precision = hits.cumsum() / flagged
            area = precision @ hits / hits.sum() if alarms.any() else np.nan
            # A row takes part in the precision at its own level, and at every lower one.
            gain, cost = (
                (each / flagged)[::-1].cumsum()[::-1] for each in (hits, hits * precision)
            )
            slopes = inside * (precision - area + gain)[places] - cost[places]
            areas.append(np.clip(area + self._sums(slopes)[:, 0] / hits.sum(), 0, 1))
        return _mean_of_defined(np.column_stack(areas))

    def _log_loss(self, predictions: Floats) -> Floats:
        on_label = predictions[np.arange(len(self._y)), self._y.astype(np.intp)]
        return self._mean(-np.log(np.maximum(on_label, 1e-15)))


def interval(draws: Floats) -> tuple[float, float]:
    """The central 95%."""
    defined = draws[np.isfinite(draws)]
    low, high = np.quantile(defined, _TAILS) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)


def _mean_of_defined(scores: Floats) -> Floats:
    return np.asarray(np.nansum(scores, axis=1) / np.isfinite(scores).sum(axis=1))


_METRICS: dict[str, Callable[[Bootstrap, Floats], Floats]] = {
    "accuracy": lambda rows, predictions: rows._mean(predictions.argmax(axis=1) == rows._y),
    "balanced_accuracy": Bootstrap._balanced_accuracy,
    "f1": Bootstrap._f1,
    "auc": Bootstrap._auc,
    "pr_auc": Bootstrap._pr_auc,
    "log_loss": Bootstrap._log_loss,
    "rmse": lambda rows, predictions: rows._root_mean_square(predictions[:, 0] - rows._y),
    "mae": lambda rows, predictions: rows._mean(np.abs(predictions[:, 0] - rows._y)),
    "rmsle": lambda rows, predictions: rows._root_mean_square(log_errors(rows._y, predictions)),
}
