"""The threshold at which one class's F1 is highest, or its mistakes cost least."""

import math
from dataclasses import dataclass

import numpy as np

from ...store.base.arrays import Bools, Floats, Weights
from ...store.base.errors import InputError
from ...store.base.wording import option_name
from ...tools.metrics import counts_by_level

Costs = tuple[float, float]


@dataclass(frozen=True)
class SuggestedThreshold:
    """It is chosen on the scored rows, so its figures flatter it a little."""

    positive: str
    threshold: float
    precision: float
    recall: float
    f1: float
    costs: Costs | None
    """Of a false positive and of a false negative, if the threshold is for those and not for F1."""
    cost: float | None
    """For a row, on average."""


def parse_costs(given: object) -> Costs | None:
    """From `FP,FN` or a pair of numbers."""
    if given is None:
        return None
    try:
        alarm, miss = map(float, given.split(",") if isinstance(given, str) else given)  # type: ignore[call-overload]
    except (TypeError, ValueError):
        alarm = miss = math.nan
    if not (0 < alarm < math.inf and 0 < miss < math.inf):
        raise InputError(
            f"Cannot use {option_name('cost', given)}. Give two numbers above 0: the cost of a "
            "false positive, and that of a false negative."
        )
    return alarm, miss


def suggest_threshold(
    positive: str, inside: Bools, probabilities: Floats, weights: Weights, costs: Costs | None
) -> SuggestedThreshold | None:
    """None where the rows are all on one side."""
    levels, hits, alarms = counts_by_level(inside, probabilities, weights)
    if not (hits.any() and alarms.any()):
        return None
    # Choice n flags the rows of the n highest levels.
    hits, alarms = (np.concatenate([[0], each.cumsum()]) for each in (hits, alarms))
    f1 = 2 * hits / (hits + alarms + hits[-1])
    losses = -f1 if costs is None else costs[0] * alarms + costs[1] * (hits[-1] - hits)
    first = int(levels[0] >= 1)  # No threshold passes over a probability of 1.
    best = first + int(losses[first:].argmin())
    edges = [1.0, *levels.tolist(), 0.0]
    flagged = float(hits[best] + alarms[best])
    return SuggestedThreshold(
        positive,
        _round_between(edges[best + 1], edges[best]),
        float(hits[best]) / flagged if flagged else math.nan,
        float(hits[best] / hits[-1]),
        float(f1[best]),
        costs,
        None if costs is None else float(losses[best] / (hits[-1] + alarms[-1])),
    )


def _round_between(low: float, high: float) -> float:
    """A number of few digits, above `low` and at most `high`."""
    rounded = (round((low + high) / 2, digits) for digits in range(2, 17))
    return next((value for value in rounded if low < value <= high), high)
