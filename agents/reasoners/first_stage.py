"""The quick path's first stage: a few cheap models that decide the rows they are sure of.

They are mixed to imitate the full path on held-out rows. The bound on their doubt is the widest at
which the rows that they decide, taken together, still cost less than an allowance: in log loss,
in changed decisions under the threshold in use, and in the metric that the model was fitted for.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field
from scipy.special import rel_entr

from ...store.base.arrays import Bools, Floats, Ints, Labels
from ...store.schema.column import Record
from ...tools.metrics import METRICS, Metric, log_loss, rmse
from ...tools.pool.mixture import best_mixture, error_products
from ...tools.threshold import choose_classes
from .statistical import untilted

# Shares of the full path's log loss, of its rows decided rightly, and of its squared error.
_LOG_LOSS, _ACCURACY, _SQUARED_ERROR = 0.02, 0.001, 0.02
# A changed decision near a tie costs little on average, but is a coin toss for whoever measures it.
_CHANGED = 0.005
# For the fitted metric: points of a score, or a share of an error.
_OF_A_SCORE, _OF_AN_ERROR = 0.002, 0.01
_DRAWN_LABELS = 20_000
_NARROWINGS = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
_POWERS = (1.0, 1.1, 1.25, 1.5)


class FirstStage(Record):
    weights: list[float]
    """One for each model of the pool. Those with none are not run."""
    power: float = 1.0
    """Sharpens the mixed probabilities, as step 4 may."""
    class_weights: list[float] | None = None
    threshold: tuple[int, float] | None = None
    """The class and the level of the threshold for which it was bounded."""
    bound: float | None = None
    """The most doubt at which it decides a row; None for any."""
    share: float = 0.0
    """Of the held-out rows, those that it decides."""
    work: float = 1.0
    """The estimated share of the full path's work that is left."""
    changes: dict[str, float] = Field(default_factory=dict)
    """On held-out rows: by metric, the change in a score or the relative one in an error."""
    flipped: float | None = None
    """The share of the held-out rows whose class it changes."""

    @property
    def models(self) -> Bools:
        return np.array(self.weights) > 0

    def decide(self, predictions: Floats) -> tuple[Floats, Bools]:
        """From its own models' [rows, models, classes]: the results, and which of them stand."""
        values, doubt = self._mix(predictions)
        return values, doubt <= (np.inf if self.bound is None else self.bound)

    def _mix(self, predictions: Floats) -> tuple[Floats, Floats]:
        weights = np.array(self.weights)[self.models]
        values = np.einsum("nmc,m->nc", predictions, weights)
        if values.shape[1] == 1:
            return values, np.abs(predictions[:, :, 0] - values) @ weights
        values = values**self.power * (self.class_weights or 1.0)
        values /= values.sum(axis=1, keepdims=True)
        if self.threshold is None:
            return values, 1 - values.max(axis=1)
        index, level = self.threshold
        own, others = values[:, index], np.delete(values, index, axis=1)
        # One half at the level, and none at either end, as without a threshold.
        doubt = np.minimum(own / max(level, 1e-9), (1 - own) / max(1 - level, 1e-9)) / 2
        among_others = 1 - others.max(axis=1) / np.maximum(1 - own, 1e-9)
        return values, np.where(own < level, np.maximum(doubt, among_others), doubt)


@dataclass(frozen=True)
class FullPath:
    """Its results for the held-out rows, and what a first stage is judged by."""

    y: Labels
    results: Floats
    metric: Metric
    class_weights: list[float] | None = None
    threshold: tuple[int, float] | None = None

    @cached_property
    def untilted(self) -> Floats:
        return untilted(self.results, self.class_weights)

    def keeps_its_metric(self, quick: Floats) -> bool:
        """By the labels, and by labels drawn from the full path, which are far less noisy."""
        if self.metric.name == "accuracy":  # It can lose no more than the rows that change.
            return True
        return not any(
            self._loss(y, quick, rows) > full + self._allowance(full)
            for rows, y, full in self._judges
        )

    def decisions(self, values: Floats) -> Floats:
        return np.eye(values.shape[1])[choose_classes(values, self.threshold)]

    def _allowance(self, loss: float) -> float:
        return _OF_A_SCORE if self.metric.higher_is_better else _OF_AN_ERROR * loss

    def _loss(self, y: Labels, values: Floats, rows: Ints) -> float:
        return self.metric.loss(y, self.scored(self.metric, values)[rows])

    def scored(self, metric: Metric, values: Floats) -> Floats:
        return self.decisions(values) if metric.of_decisions else values

    @cached_property
    def _judges(self) -> list[tuple[Ints, Labels, float]]:
        """Rows, their labels, and the full path's loss on them."""
        rows = np.arange(len(self.y))
        judges = [(rows, self.y)]
        if (classes := self.results.shape[1]) > 1:
            rows = np.tile(rows, -(-_DRAWN_LABELS // len(rows)))
            chances = np.random.default_rng(0).random((len(rows), 1))
            drawn = (self.untilted[rows].cumsum(axis=1) < chances).sum(axis=1)
            judges.append((rows, np.minimum(drawn, classes - 1)))
        return [(rows, y, self._loss(y, self.results, rows)) for rows, y in judges]


def fit_first_stage(
    full: FullPath, predictions: Floats, costs: Floats, weighty: Bools, steps_cost: float
) -> FirstStage | None:
    """Keep adding the model that leaves the least work. None if no stage saves any.

    `costs` holds each model's work for a row. A row that the stage does not decide pays for the
    steps, and for the other models that are `weighty`.
    """
    whole = costs.sum() + steps_cost
    products = error_products(predictions - full.untilted[:, None])

    def stage(models: list[int]) -> FirstStage:
        weights = np.zeros(len(costs))
        weights[models] = best_mixture(products[np.ix_(models, models)])
        found = FirstStage(
            weights=weights.tolist(), class_weights=full.class_weights, threshold=full.threshold
        )
        found = _bounded(found, predictions[:, found.models], full)
        later = costs[weighty & ~found.models].sum() + steps_cost
        work = costs[found.models].sum() + (1 - found.share) * later
        return found.model_copy(update={"work": float(work / whole)})

    chosen: list[int] = []
    best = None
    while rest := [model for model in range(len(costs)) if model not in chosen]:
        if costs[chosen].sum() >= whole * (best.work if best else 1):
            break
        tried = {model: stage([*chosen, model]) for model in rest}
        chosen.append(min(tried, key=lambda model: tried[model].work))
        if tried[chosen[-1]].work < (best.work if best else 1):
            best = tried[chosen[-1]]
    return best and _with_changes(best, predictions[:, best.models], full)


def _bounded(stage: FirstStage, predictions: Floats, full: FullPath) -> FirstStage:
    results = full.results
    if results.shape[1] > 1:
        powered = [stage.model_copy(update={"power": power}) for power in _POWERS]
        stage = min(powered, key=lambda each: _divergence(results, each._mix(predictions)[0]).sum())
    values, doubt = stage._mix(predictions)
    order = np.argsort(doubt, kind="stable")
    affordable = (np.cumsum(_costs(full, values)[order], axis=0) <= len(doubt)).all(axis=1)
    most = len(doubt) if affordable.all() else int(affordable.argmin())
    for count in (int(most * narrowing) for narrowing in _NARROWINGS):
        bound = None if count == len(doubt) else float(np.nextafter(doubt[order[count]], -np.inf))
        stands = doubt <= (np.inf if bound is None else bound)
        if full.keeps_its_metric(np.where(stands[:, None], values, results)):
            return stage.model_copy(update={"bound": bound, "share": float(stands.mean())})
    return stage.model_copy(update={"bound": -1.0})


def _costs(full: FullPath, values: Floats) -> Floats:
    """[rows, allowances]: what deciding each row is expected to cost, if the full path is right.

    The labels themselves would be too noisy a judge of so small a difference.
    """
    y, results = full.y, full.results
    if results.shape[1] == 1:
        departure = np.clip((values - results) / (rmse(y, results) or 1e-300), -1e100, 1e100)
        return np.asarray(np.square(departure) / _SQUARED_ERROR)
    changes = full.decisions(results) - full.decisions(values)
    regret = (changes * results).sum(axis=1)
    divergence = _divergence(results, values) / (_LOG_LOSS * max(log_loss(y, results), 1e-9))
    return np.column_stack([divergence, regret / _ACCURACY, changes.any(axis=1) / _CHANGED])


def _divergence(full: Floats, values: Floats) -> Floats:
    return np.asarray(rel_entr(full, np.maximum(values, 1e-9)).sum(axis=1))


def _with_changes(stage: FirstStage, predictions: Floats, full: FullPath) -> FirstStage:
    values, stands = stage.decide(predictions)
    quick, classifying = np.where(stands[:, None], values, full.results), values.shape[1] > 1
    usual = [METRICS[name] for name in (("log_loss", "accuracy") if classifying else ("rmse",))]
    changes = {}
    for metric in (full.metric, *usual):
        now, was = (metric.score(full.y, full.scored(metric, x)) for x in (quick, full.results))
        change = now - was if metric.higher_is_better else now / was - 1 if was else 0.0
        changes[metric.name] = float(np.nan_to_num(change))
    flipped = (full.decisions(quick) != full.decisions(full.results)).any(axis=1).mean()
    return stage.model_copy(
        update={"changes": changes, "flipped": float(flipped) if classifying else None}
    )
