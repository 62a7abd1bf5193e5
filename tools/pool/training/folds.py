"""Dividing the training rows into folds."""

import numpy as np

from ....store.base.arrays import Floats, Ints, Labels
from ....store.base.errors import InputError

NEVER_HELD_OUT = -1
Split = tuple[Ints, Ints]

# The share held out by a single split: 16 of the paper's 64 + 16.
_VALIDATION_FOLDS = 5


def random_folds(y: Labels, stratify: bool, count: int, seed: int) -> Ints:
    """Each row's fold. Rows are dealt out class by class, so that a class of any size is spread."""
    order = np.random.default_rng(seed).permutation(len(y))
    if stratify:
        order = order[np.argsort(y[order], kind="stable")]
    folds = np.empty(len(y), np.int32)
    folds[order] = np.arange(len(y)) % _dealt(count)
    return _held(folds, count)


def grouped_folds(groups: Ints, count: int, seed: int) -> Ints:
    """Whole groups, the largest first, each to the fold that has the fewest rows so far."""
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise InputError("--group needs at least two groups; every row has the same value.")
    order = np.random.default_rng(seed).permutation(len(sizes))
    filled, homes = [0] * _dealt(count), np.empty(len(sizes), np.int32)
    for group in order[np.argsort(-sizes[order], kind="stable")].tolist():
        homes[group] = fold = filled.index(min(filled))
        filled[fold] += sizes[group]
    return _held(homes[groups], count)


def ordered_folds(times: Floats, count: int) -> Ints:
    """The later half of the rows in consecutive folds (the last fifth, for a single split).

    Rows of one moment stay together.
    """
    moments = np.unique(times)
    if len(moments) < 2:
        raise InputError("--order-by needs at least two values; every row has the same one.")
    first = 0.5 if count > 1 else 1 - 1 / _VALIDATION_FOLDS
    starts = np.quantile(times, np.linspace(first, 1, count, endpoint=False), method="higher")
    starts = np.unique(np.maximum(starts, moments[1]))
    return np.asarray(np.searchsorted(starts, times, side="right") - 1, np.int32)


def splits_of(folds: Ints, ordered: bool) -> list[Split]:
    """(rows to train on, rows held out) for each fold. In time, a model sees only the past."""
    return [
        (np.flatnonzero(folds < fold if ordered else folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[folds != NEVER_HELD_OUT])
    ]


def _dealt(count: int) -> int:
    return count if count > 1 else _VALIDATION_FOLDS


def _held(folds: Ints, count: int) -> Ints:
    return folds if count > 1 else np.where(folds == 0, 0, NEVER_HELD_OUT).astype(np.int32)
