"""The learned part of step 4: three kinds of evidence, each of which moves the mixture.

A kind is a few terms for each row and class, and its move is their weighted sum. Moves add to the
log of a probability, or to a value, so a trace can show each one by itself.
"""

from typing import Literal

import numpy as np
from scipy.special import softmax

from ...store.base.arrays import Floats, Labels, Weights
from ...tools.evidence import NeighborEvidence

Kind = Literal["pool", "vote", "errors"]
Terms = dict[Kind, Floats]
"""[rows, classes, terms] for each kind."""
Coefficients = dict[Kind, list[float]]

# The terms take memory for each class.
MOST_CLASSES = 30
# The pull towards no move, as a penalty on the squared coefficients.
_PENALTY = 25.0
_NEWTON_STEPS = 4


def terms_of(
    mixed: Floats, predictions: Floats, models: Floats, evidence: NeighborEvidence, kept: Floats
) -> Terms:
    """From the mixture so far, the trusted models' part of `predictions`, and their weights.

    `evidence` is of those models too, and `kept` holds the neighbours' weights.
    """
    by_rank = kept / np.arange(1, kept.shape[1] + 1)
    shares = np.stack([_shares(kept), _shares(by_rank)], axis=2)
    present = shares.sum(axis=1)[:, None]
    labels, predicted = np.nan_to_num(evidence.labels), np.nan_to_num(evidence.predicted)
    dissent = predictions.swapaxes(1, 2) - mixed[:, :, None]
    if evidence.support is None:
        shortfall = labels - np.einsum("nkm,nm->nk", predicted, models)
        median = np.median(dissent, axis=2, keepdims=True)
        return {
            "pool": np.concatenate([dissent, median], axis=2),
            "vote": (labels[:, None] @ shares - present * mixed[:, :, None]) / 4,
            "errors": shortfall[:, None] @ shares,
        }
    rows, classes = mixed.shape
    logs = _log(mixed)[:, :, None]
    by_logs = np.einsum("nmc,nm->nc", _log(predictions), models)[:, :, None]
    truth = (labels[:, None] == np.arange(classes)[:, None]).astype(np.float64)
    missed = 1 - np.einsum("nkm,nm->nk", np.nan_to_num(evidence.support), models)
    # What a neighbour's own class lacked is charged to the classes that it was taken for.
    k = kept.shape[1]
    cells = (predicted.astype(np.intp) + classes * np.arange(rows)[:, None, None]) * k
    cells += np.arange(k)[:, None]
    wrongly = (predicted != labels[:, :, None]) * models[:, None]
    taken_for = np.bincount(cells.ravel(), wrongly.ravel(), truth.size).reshape(truth.shape)
    charged = taken_for / np.maximum(taken_for.sum(axis=1, keepdims=True), 1e-9)
    errors = ((truth - charged) * missed[:, None]) @ shares
    pool = [0.5 * logs, 2 * mixed[:, :, None], by_logs - logs, 2 * dissent]
    return {
        "pool": np.concatenate(pool, axis=2),
        "vote": truth @ shares - present * mixed[:, :, None],
        "errors": np.concatenate([2 * errors, logs * (missed[:, None] @ shares[:, :, :1])], axis=2),
    }


def moves(coefficients: Coefficients, terms: Terms) -> dict[Kind, Floats]:
    """[rows, classes] for each kind."""
    # A running sum has one order. A matrix product rounds a lone row otherwise than a batch.
    return {kind: (terms[kind] * own).cumsum(2)[:, :, -1] for kind, own in coefficients.items()}


def moved(mixed: Floats, move: Floats) -> Floats:
    if mixed.shape[1] == 1:
        return mixed + move
    return np.asarray(softmax(np.log(mixed + 1e-9) + move, axis=1))


def fit_coefficients(y: Labels, mixed: Floats, terms: Terms, row_weights: Weights) -> Coefficients:
    """Ridge regression on what the mixture got wrong; for classes, its logistic form."""
    stacked = np.concatenate(list(terms.values()), axis=2)
    weights = np.ones(len(y)) if row_weights is None else row_weights / row_weights.mean()
    fit = _least_squares if mixed.shape[1] == 1 else _logistic
    ends = np.cumsum([each.shape[2] for each in terms.values()])
    parts = np.split(fit(y, mixed, stacked, weights), ends[:-1])
    return {kind: part.tolist() for kind, part in zip(terms, parts, strict=True)}


def _least_squares(y: Labels, mixed: Floats, terms: Floats, weights: Floats) -> Floats:
    errors = y - mixed[:, 0]
    # In units of the usual error, found without squaring numbers that might overflow.
    unit = 1.25 * float(np.abs(errors / len(y)).sum()) or 1.0
    x = np.clip(terms[:, 0] / unit, -1e4, 1e4)
    products = (x.T * weights) @ x + 4 * _PENALTY * np.eye(x.shape[1])
    return np.asarray(np.linalg.solve(products, (x.T * weights) @ (errors / unit)))


def _logistic(y: Labels, mixed: Floats, terms: Floats, weights: Floats) -> Floats:
    truth, flat = y[:, None] == np.arange(mixed.shape[1]), terms.reshape(-1, terms.shape[2])
    found = np.zeros(terms.shape[2])
    for _ in range(_NEWTON_STEPS):
        now = moved(mixed, terms @ found)
        means, mass = (now[:, None] @ terms)[:, 0], (now * weights[:, None]).ravel()
        curvature = (flat.T * mass) @ flat - (means.T * weights) @ means
        slope = flat.T @ ((now - truth) * weights[:, None]).ravel() + _PENALTY * found
        found -= np.linalg.solve(curvature + _PENALTY * np.eye(len(found)), slope)
    return found


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300))


def _log(probabilities: Floats) -> Floats:
    """With a floor, so that one model's certainty cannot dominate a term."""
    return np.asarray(np.log(probabilities + 2e-3))
