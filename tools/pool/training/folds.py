"""Dividing the training rows into folds."""

import warnings
from collections.abc import Iterable
from itertools import islice

import numpy as np

from ....store.base.arrays import Floats, Ints, Labels
from ....store.base.errors import InputError
from ....store.base.wording import option_name

NEVER_HELD_OUT = -1
# In time, the rows before the first fold. They are predicted to serve as neighbours, not scored.
EARLY = -2
Split = tuple[Ints, Ints]

# The share held out by a single split: 16 of the paper's 64 + 16.
_VALIDATION_FOLDS = 5


def random_folds(y: Labels, stratify: bool, count: int, seed: int) -> Ints:
    """Each row's fold. With `stratify`, a class is spread evenly over the folds."""
    from sklearn.model_selection import KFold, StratifiedKFold  # Predicting needs none of it.

    parts = min(_parts(count), len(y))
    stratify = stratify and np.bincount(y).max() >= parts
    splitter = (StratifiedKFold if stratify else KFold)(parts, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of any small class.
        return _numbered(splitter.split(y, y), len(y), count)


def grouped_folds(groups: Ints, count: int, seed: int) -> Ints:
    """Whole groups, in folds of about the same size."""
    from sklearn.model_selection import GroupKFold

    names, groups = np.unique(groups, return_inverse=True)
    if len(names) < 2:
        raise InputError(
            f"{option_name('group')} needs at least two groups; every row has the same value."
        )
    # GroupKFold's own shuffle would give up balancing the folds.
    shuffled = np.random.default_rng(seed).permutation(len(names))[groups]
    splitter = GroupKFold(min(_parts(count), len(names)))
    return _numbered(splitter.split(groups, groups=shuffled), len(groups), count)


def ordered_folds(times: Floats, count: int) -> Ints:
    """The later half of the rows in consecutive folds (the last fifth, for a single split).

    Rows of one moment stay together.
    """
    moments = np.unique(times)
    if len(moments) < 2:
        raise InputError(
            f"{option_name('order_by')} needs at least two values; every row has the same one."
        )
    first = 0.5 if count > 1 else 1 - 1 / _VALIDATION_FOLDS
    starts = np.quantile(times, np.linspace(first, 1, count, endpoint=False), method="higher")
    starts = np.unique(np.maximum(starts, moments[1]))
    folds = np.searchsorted(starts, times, side="right") - 1
    return np.where(folds < 0, EARLY, folds).astype(np.int32)


def splits_of(folds: Ints) -> list[Split]:
    """(rows to train on, rows held out) for each fold."""
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[folds >= 0])
    ]


def splits_in_time(folds: Ints, times: Floats, gap: float, seed: int) -> list[Split]:
    """Two halves of the early rows, each predicted from the other; then each fold from its past."""
    early = np.random.default_rng(seed).permutation(np.flatnonzero(folds == EARLY))
    first, second = np.sort(early[::2]), np.sort(early[1::2])
    splits = [(first, second), (second, first)] if len(second) else [(first, first)]
    for _, held_out in splits_of(folds):
        past = np.flatnonzero(times < times[held_out].min() - gap)
        if not len(past):
            raise InputError(
                f"{option_name('gap', gap)} leaves nothing to learn from: the first rows to "
                f"validate on come {times[held_out].min() - times.min():g} after the earliest."
            )
        splits.append((past, held_out))
    return splits


def _parts(count: int) -> int:
    return count if count > 1 else _VALIDATION_FOLDS


def _numbered(splits: Iterable[Split], rows: int, count: int) -> Ints:
    folds = np.full(rows, NEVER_HELD_OUT, np.int32)
    for fold, (_, held_out) in enumerate(islice(splits, count)):
        folds[held_out] = fold
    return folds
