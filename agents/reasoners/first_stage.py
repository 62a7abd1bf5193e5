"""The quick path's first stage: a few cheap models that decide the rows they are sure of.

They are mixed to imitate the full path on held-out rows. The bound on their doubt is the widest at
which the rows that they decide, taken together, still cost less than an allowance.
"""

import numpy as np
from pydantic import Field
from scipy.special import rel_entr

from ...store.base.arrays import Bools, Floats, Labels
from ...store.schema.column import Record
from ...tools.metrics import accuracy, log_loss, rmse
from ...tools.pool.mixture import best_mixture, error_products

# Shares of the full path's log loss, of its rows decided rightly, and of its squared error.
_LOG_LOSS, _ACCURACY, _SQUARED_ERROR = 0.02, 0.001, 0.02
# A changed decision near a tie costs little on average, but is a coin toss for whoever measures it.
_CHANGED = 0.005
_POWERS = (1.0, 1.1, 1.25, 1.5)


class FirstStage(Record):
    weights: list[float]
    """One for each model of the pool. Those with none are not run."""
    power: float = 1.0
    """Sharpens the mixed probabilities, as step 4 may."""
    class_weights: list[float] | None = None
    bound: float | None = None
    """The most doubt at which it decides a row; None for any."""
    share: float = 0.0
    """Of the held-out rows, those that it decides."""
    work: float = 1.0
    """The estimated share of the full path's work that is left."""
    changes: dict[str, float] = Field(default_factory=dict)
    """On held-out rows: the change in accuracy, and the relative one in log loss or RMSE."""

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
        return values, 1 - values.max(axis=1)


def fit_first_stage(
    y: Labels,
    predictions: Floats,
    full: Floats,
    costs: Floats,
    weighty: Bools,
    steps_cost: float,
    class_weights: list[float] | None,
) -> FirstStage | None:
    """Keep adding the model that leaves the least work. None if no stage saves any.

    `full` holds the full path's results, and `costs` each model's work for a row. A row that the
    stage does not decide pays for the steps, and for the other models that are `weighty`.
    """
    whole = costs.sum() + steps_cost
    products = _products(predictions, full, class_weights)

    def stage(models: list[int]) -> FirstStage:
        weights = np.zeros(len(costs))
        weights[models] = best_mixture(products[np.ix_(models, models)])
        found = FirstStage(weights=weights.tolist(), class_weights=class_weights)
        found = _bounded(found, y, predictions[:, found.models], full)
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
    return best and _with_changes(best, y, predictions[:, best.models], full)


def _products(predictions: Floats, full: Floats, class_weights: list[float] | None) -> Floats:
    """[models, models]: the products of the models' departures from the full path."""
    if class_weights is not None:
        full = full / class_weights
        full /= full.sum(axis=1, keepdims=True)
    return error_products(predictions - full[:, None])


def _bounded(stage: FirstStage, y: Labels, predictions: Floats, full: Floats) -> FirstStage:
    if full.shape[1] > 1:
        powered = [stage.model_copy(update={"power": power}) for power in _POWERS]
        stage = min(powered, key=lambda each: _divergence(full, each._mix(predictions)[0]).sum())
    values, doubt = stage._mix(predictions)
    order = np.argsort(doubt, kind="stable")
    affordable = (np.cumsum(_costs(y, full, values)[order], axis=0) <= len(y)).all(axis=1)
    if affordable.all():
        return stage.model_copy(update={"share": 1.0})
    bound = float(np.nextafter(doubt[order[affordable.argmin()]], -np.inf))
    return stage.model_copy(update={"bound": bound, "share": float(np.mean(doubt <= bound))})


def _costs(y: Labels, full: Floats, values: Floats) -> Floats:
    """[rows, allowances]: what deciding each row is expected to cost, if the full path is right.

    The labels themselves would be too noisy a judge of so small a difference.
    """
    if full.shape[1] == 1:
        departure = np.clip((values - full) / (rmse(y, full) or 1e-300), -1e100, 1e100)
        return np.asarray(np.square(departure) / _SQUARED_ERROR)
    regret = full.max(axis=1) - full[np.arange(len(y)), values.argmax(axis=1)]
    allowed = _LOG_LOSS * max(log_loss(y, full), 1e-9)
    divergence = _divergence(full, values) / allowed
    return np.column_stack([divergence, regret / _ACCURACY, (regret > 0) / _CHANGED])


def _divergence(full: Floats, values: Floats) -> Floats:
    return np.asarray(rel_entr(full, np.maximum(values, 1e-9)).sum(axis=1))


def _with_changes(stage: FirstStage, y: Labels, predictions: Floats, full: Floats) -> FirstStage:
    values, stands = stage.decide(predictions)
    quick = np.where(stands[:, None], values, full)
    name, loss = ("rmse", rmse) if full.shape[1] == 1 else ("log_loss", log_loss)
    changes = {name: loss(y, quick) / loss(y, full) - 1 if loss(y, full) else 0.0}
    if full.shape[1] > 1:
        changes["accuracy"] = accuracy(y, quick) - accuracy(y, full)
    return stage.model_copy(update={"changes": changes})
