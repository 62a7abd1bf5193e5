"""Telling when the predictions that a user brings were made on rows their model had seen."""

import numpy as np

from ...store.base.arrays import Floats, Ints, Labels
from ...store.base.events import Listener, Notice
from ...tools.pool.registry import resolve_models
from ...tools.pool.training.cross_validation import PoolSettings, train_pool
from ...tools.pool.training.folds import random_folds, splits_of
from ...tools.workers.local import InProcess
from .model import MemberCard, TrainingRows

_SAMPLE = 20_000
# Honest models seldom have less than this share of a well-trained rival's squared error.
_TOO_GOOD = 0.65
_STANDARD_ERRORS = 3


def warn_of_in_sample(
    training: TrainingRows, members: list[MemberCard], seed: int, listener: Listener
) -> None:
    rows = np.random.default_rng(seed).permutation(training.held)[:_SAMPLE]
    y, predictions = training.y[rows], training.held_out[rows]
    own = sum(not member.brought for member in members)
    rivals = predictions[:, :own] if own else _reference(training, rows, predictions.shape[2], seed)
    best = min((_errors(y, each) for each in rivals.transpose(1, 0, 2)), key=np.mean)
    for number, member in enumerate(members[own:], own):
        errors = _errors(y, predictions[:, number])
        noise = _STANDARD_ERRORS * np.std(best - errors) / np.sqrt(len(y))
        if errors.mean() < min(_TOO_GOOD * best.mean(), best.mean() - noise):
            text = (
                f"The predictions of {member.name!r} look in-sample: their squared error is "
                f"{errors.mean() / best.mean():.0%} of the best cross-validated model's. Give "
                "out-of-fold predictions, or that model will be trusted too much."
            )
            listener(Notice(text, "warning"))


def _reference(training: TrainingRows, rows: Ints, width: int, seed: int) -> Floats:
    y, classes = training.y[rows], width if width > 1 else 0
    folds = splits_of(random_folds(y, classes > 0, 3, seed))
    settings = PoolSettings("fast", resolve_models("fast", ["lightgbm"]), seed, None)
    features = training.features.take(rows)
    return train_pool(features, y, classes, folds, settings, InProcess(), lambda _: None).held_out


def _errors(y: Labels, predictions: Floats) -> Floats:
    if predictions.shape[1] == 1:
        return np.square((predictions[:, 0] - y) / (np.abs(y).max() or 1))
    return np.asarray(
        np.square(predictions - (np.arange(predictions.shape[1]) == y[:, None])).sum(axis=1)
    )
