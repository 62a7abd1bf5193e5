"""Step 2, turned on the training data: the rows whose labels are probably wrong.

A row is judged by models that never saw it, and its neighbours are called as witnesses.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from ...agents.reasoners.statistical import weighted_predictions
from ...store.base.arrays import Bools, Floats, Labels
from .model import FittedModel

# A label is suspect when it gets less than this share of its class's usual probability.
_OF_USUAL = 0.2
# For values: an error of this many usual errors, which the neighbours' labels confirm.
_FAR = 6.0


def find_suspects(model: FittedModel) -> pl.DataFrame:
    """Most doubtful first. `neighbors` holds the training rows that speak against each label."""
    model.check_rows("Judging the labels")
    training, card = model.training, model.card
    held = training.held
    y, weights = training.y[held], np.array([card.strengths.weights])
    mixed = weighted_predictions(training.held_out[held], weights.repeat(len(held), axis=0))
    judge = _doubt_values if card.width == 1 else _doubt_classes
    suggested, score, doubtful = judge(y, mixed)
    rows = np.flatnonzero(doubtful)[np.argsort(-score[doubtful], kind="stable")]
    positions, y, suggested, score = held[rows], y[rows], suggested[rows], score[rows]

    itself = np.column_stack([training.keys[positions]] * 2)
    near = model.search.find(training.features.take(positions), card.neighbors, itself).rows
    theirs = training.y[near]
    if card.width == 1:
        against = np.abs(theirs - suggested[:, None]) < np.abs(theirs - y[:, None])
    else:
        against = theirs != y[:, None]
    against &= near >= 0
    numbers = training.about["row"].to_numpy()
    witnesses = [numbers[each[mask]].tolist() for each, mask in zip(near, against, strict=True)]
    spelled: Callable[[Any], pl.Series] = pl.Series if card.width == 1 else card.target.labels
    return (
        training.about[positions]
        .select("row", "line", *["id"] * (card.id_column is not None))
        .with_columns(
            label=spelled(y),
            suggested=spelled(suggested),
            score=pl.Series(score),
            neighbors=pl.Series(witnesses, dtype=pl.List(pl.Int64)),
        )
        .filter(pl.Series(2 * against.sum(axis=1) >= (near >= 0).sum(axis=1)))
    )


def _doubt_classes(y: Labels, probabilities: Floats) -> tuple[Labels, Floats, Bools]:
    """Against each class's usual probability, so that rarity alone makes no suspect."""
    classes, rows, y = probabilities.shape[1], np.arange(len(y)), y.astype(np.intp)
    own = probabilities[rows, y]
    usual = np.bincount(y, own, classes) / np.maximum(np.bincount(y, minlength=classes), 1)
    suggested = probabilities.argmax(axis=1)
    others_sure = probabilities[rows, suggested] >= 0.8 * usual[suggested]
    return suggested, 1 - own, (suggested != y) & (own < _OF_USUAL * usual[y]) & others_sure


def _doubt_values(y: Labels, predictions: Floats) -> tuple[Labels, Floats, Bools]:
    """The usual error is the mean among the tenth of the rows with the nearest predictions."""
    values = predictions[:, 0]
    errors, usual = np.abs(y - values), np.empty(len(y))
    for rows in np.array_split(np.argsort(values), min(10, len(y) // 50 + 1)):
        # Capped, so that the wrong labels themselves do not set the standard.
        usual[rows] = np.minimum(errors[rows], np.quantile(errors[rows], 0.9)).mean()
    far = errors / np.maximum(usual, 1e-9 * errors.max() or 1.0)
    return values, far / (far + _FAR), far > _FAR
