"""Finding a feature that gives the label away by itself."""

import numpy as np

from ..store.base.arrays import Features, Floats, Labels, Task

_SAMPLE = 20_000
_FEWEST_ROWS = 30
# The share of the label's variation that may be left unexplained.
_UNEXPLAINED = {"classification": 0.02, "regression": 0.002}


def find_giveaways(features: Features, y: Labels, task: Task) -> list[int]:
    """The features, numeric then categorical, along which the label barely changes.

    Sorted by a useless feature, adjacent rows differ in label as much as any two rows do.
    """
    if len(y) < _FEWEST_ROWS:
        return []
    # Shuffled, since rows that tie keep their order, and files are often sorted by label.
    rows = np.random.default_rng(0).permutation(len(y))[:_SAMPLE]
    labels = y[rows] / (np.abs(y).max() or 1)
    by_chance, least = _roughness(labels, task), _roughness(np.sort(labels), task)
    limit = least + _UNEXPLAINED[task] * by_chance
    if limit > by_chance / 4:  # So few rows differ that any order might look smooth.
        return []
    columns = [*features.numeric[rows].T, *features.categorical[rows].T]
    return [
        number
        for number, column in enumerate(columns)
        if _roughness(labels[np.argsort(column, kind="stable")], task) <= limit
    ]


def _roughness(labels: Floats, task: Task) -> float:
    steps = np.diff(labels)
    return float(np.count_nonzero(steps) if task == "classification" else np.square(steps).sum())
