"""Small tables and pools for the tests of the model pool."""

from dataclasses import replace

import numpy as np

from tabthink.store.base.arrays import FIRST_CATEGORY, Features
from tabthink.tools.pool.registry import ModelSpec, resolve_models
from tabthink.tools.pool.training.cross_validation import PoolSettings, train_pool
from tabthink.tools.workers.local import InProcess

SHORT = {"rounds": 50, "trees": 10, "steps": 40}


def table(numeric=None, categorical=None):
    """Features from numbers and from categories counted from 0."""
    rows = len(numeric if numeric is not None else categorical)
    numeric = np.empty((rows, 0)) if numeric is None else np.asarray(numeric, float)
    codes = np.empty((rows, 0)) if categorical is None else np.asarray(categorical)
    codes = (codes + FIRST_CATEGORY).astype(np.int32)
    return Features(numeric, codes, tuple(int(column.max()) + 1 for column in codes.T))


def planted(n_classes, rows=240, seed=0):
    """A label that follows the first number and the first category, beside noise and gaps."""
    random = np.random.default_rng(seed)
    numeric, categorical = random.normal(size=(rows, 3)), random.integers(0, 3, (rows, 2))
    signal = 2 * numeric[:, 0] + (categorical[:, 0] == 1)
    numeric[::7, 2] = np.nan
    if not n_classes:
        return table(numeric, categorical), 1000 + 50 * signal
    edges = np.quantile(signal, np.arange(1, n_classes) / n_classes)
    return table(numeric, categorical), np.searchsorted(edges, signal)


def folds(rows, count=2):
    every = np.arange(rows)
    return [(every[every % count != fold], every[fold::count]) for fold in range(count)]


def shortened(models, **changes):
    """The models, with little training."""
    short = SHORT | changes
    return [
        replace(spec, params={name: short.get(name, value) for name, value in spec.params.items()})
        for spec in resolve_models("default", models)
    ]


def train(features, y, n_classes, models, *, splits=None, workers=None, events=None, **settings):
    if not any(isinstance(model, ModelSpec) for model in models):
        models = shortened(models)
    return train_pool(
        features,
        y,
        n_classes,
        splits or folds(len(y)),
        PoolSettings(models=models, **settings),
        workers or InProcess(),
        ([] if events is None else events).append,
    )
