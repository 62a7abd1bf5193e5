"""Comparing methods over many data sets: average ranks, and Wilcoxon's test with Holm's rule."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.stats import rankdata, wilcoxon

from ...store.base.arrays import Floats

LEVEL = 0.05
_MOST_EXACT = 50


@dataclass(frozen=True)
class Ranking:
    average_ranks: dict[str, float]
    """Best first."""
    p_values: dict[str, dict[str, float]]
    """For each pair, after Holm's correction."""
    cliques: list[list[str]]
    """The longest runs of methods, in order of rank, within which no pair differs."""


def rank_methods(methods: list[str], losses: Floats) -> Ranking:
    """From [data sets, methods], on a scale where differences compare between data sets."""
    ranks = rankdata(losses, axis=1).mean(axis=0)
    order = np.argsort(ranks, kind="stable").tolist()
    names, losses = [methods[n] for n in order], losses[:, order]
    pairs = list(combinations(range(len(names)), 2))
    p_values = np.ones((len(names), len(names)))
    adjusted = holm(np.array([signed_rank_test(losses[:, a] - losses[:, b]) for a, b in pairs]))
    for (a, b), p_value in zip(pairs, adjusted, strict=True):
        p_values[a, b] = p_values[b, a] = p_value
    return Ranking(
        dict(zip(names, ranks[order].tolist(), strict=True)),
        {
            name: {other: float(p) for other, p in zip(names, row, strict=True) if other != name}
            for name, row in zip(names, p_values, strict=True)
        },
        [names[first:end] for first, end in _cliques(p_values)],
    )


def signed_rank_test(differences: Floats) -> float:
    """Two-sided. A data set on which the two tie is left out."""
    differences = np.round(differences, 12)
    differences = differences[differences != 0]
    if len(differences) > _MOST_EXACT:
        return float(wilcoxon(differences, method="approx").pvalue)
    # SciPy's exact distribution assumes no tied sizes, and its permutation test is slow. So count
    # the sign patterns that give each sum of ranks, doubled since tied ranks end in a half.
    ranks = (2 * rankdata(np.abs(differences))).astype(int)
    chances = np.zeros(ranks.sum() + 1)
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    smaller = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    return min(2 * float(chances[: smaller + 1].sum()), 1.0)


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def fewest_data_sets(methods: int) -> int:
    """Below this, not even a method that wins on every data set differs significantly."""
    pairs = methods * (methods - 1) / 2
    return int(np.log2(2 * pairs / LEVEL)) + 1


def _cliques(p_values: Floats) -> list[tuple[int, int]]:
    cliques: list[tuple[int, int]] = []
    for first in range(len(p_values)):
        end = first + 1
        while end < len(p_values) and (p_values[first:end, end] >= LEVEL).all():
            end += 1
        if end - first > 1 and (not cliques or end > cliques[-1][1]):
            cliques.append((first, end))
    return cliques
