"""What a random sample, drawn without replacement, leaves possible. The bounds are exact."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from math import ceil, floor, hypot
from typing import NamedTuple

import numpy as np

from ...store.base.arrays import Bools, Floats
from ...store.text.learning import CONFIDENCE

LOOKS = 3


@lru_cache(maxsize=4096)
def most(found: int, drawn: int, among: int, risk: float) -> int:
    """The most rows of a kind that there can be, if `drawn` of `among` rows held `found`.

    The true number is higher with a chance of at most `risk`.

    Example:
        >>> most(0, 100, 10_000, 0.05)
        293
    """
    from scipy.special import gammaln

    def ways(of: np.ndarray | int, chosen: np.ndarray | int) -> np.ndarray:
        return np.asarray(gammaln(of + 1) - gammaln(chosen + 1) - gammaln(of - chosen + 1))

    def is_ruled_out(count: int) -> bool:
        few = np.arange(found + 1)
        chances = ways(count, few) + ways(among - count, drawn - few) - ways(among, drawn)
        return bool(np.exp(chances).sum() <= risk)

    possible = range(found, among - drawn + found + 1)
    return possible[bisect_left(possible, True, lo=1, key=is_ruled_out) - 1]


def fewest(found: int, drawn: int, among: int, risk: float) -> int:
    return among - most(drawn - found, drawn, among, risk)


class CheckedRows(NamedTuple):
    """What one random sample found out about a count."""

    changes: Floats
    """For each row that it had judged: 1 if the local model had missed it, -1 if it was false."""
    is_drawn: Bools
    """The other rows only have the same text as one that was drawn."""
    among: int
    risk: float


def count_interval(count: int, checks: Iterable[CheckedRows]) -> tuple[int, int]:
    """Prediction-powered: a count that has predicted rows in it, and what samples say it is off by.

    The margins of the missed rows and the false ones add in squares, as in Newcombe's interval.
    """
    shift = down = up = 0.0
    for changes, is_drawn, among, risk in checks:
        drawn, below, above = int(is_drawn.sum()), [], []
        for sign in (1, -1):
            found = int(np.sum(changes[is_drawn] == sign))
            likely = found * among / max(drawn, 1)
            shift += sign * (likely - np.sum(changes == sign))
            below.append(likely - fewest(found, drawn, among, risk / 2))
            above.append(most(found, drawn, among, risk / 2) - likely)
        down, up = hypot(down, below[0], above[1]), hypot(up, above[0], below[1])
    return max(count + floor(min(shift - down, 0)), 0), count + ceil(max(shift + up, 0))


def risk_of_a_look(check: int) -> float:
    """The first check gets 4/5 of the 5%, and check n gets 1 / (5 n (n - 1)). These sum to 1."""
    share = 4 / 5 if check == 1 else 1 / (5 * check * (check - 1))
    return (1 - CONFIDENCE) * share / LOOKS
