"""The statistical reasoner: the four steps as arithmetic, with fitted strengths."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...store.base.arrays import Bools, Floats
from ...store.schema.column import Record
from ...tools.evidence import NeighborEvidence
from .copies import with_copies
from .correction import Coefficients, Kind, Terms, moved, moves, terms_of
from .reasoner import Choice, Decision, Track

# An error counts up to this many tolerances, so that one wild neighbour cannot veto a model.
_WORST_ERROR = 2.0


class Strengths(Record):
    """All that the statistical reasoner has learned. A strength of 0 switches its step off."""

    weights: list[float]
    """Step 1: one for each model; they sum to 1."""
    discount: float = 0.0
    """Step 2: the share of its weight that an outlier loses."""
    tolerance: float = 1.0
    """For regression: the error beyond which a model has got a neighbour wrong."""
    class_shares: list[float] | None = None
    """For classification: each class's share of the rows, by which a miss is judged."""
    sharpness: float = 0.0
    """Step 3: a model's weight is multiplied by exp(sharpness x competence)."""
    blend: float = 0.0
    """Step 4: the share of the neighbours' vote, or of their mean residual, in the result."""
    correction: Coefficients | None = None
    """Step 4: how each kind of evidence then moves the result, if folds confirmed that."""
    copy_trust: float = 0.0
    """Step 4: the share of the result that then goes to the label of one identical neighbour."""
    class_weights: list[float] | None = None
    """Step 4, for F1 and balanced accuracy: factors on the probabilities."""
    floor: float | None = None
    """Step 4, for regression: the least result. It is 0 if no label was below that."""


@dataclass(frozen=True)
class StatisticalReasoner:
    strengths: Strengths

    async def filter_models(self, track: Track) -> Choice:
        return Choice(np.tile(self.strengths.weights, (len(track.cases), 1)))

    async def detect_outliers(self, track: Track, evidence: NeighborEvidence) -> Choice:
        flagged = find_outliers(self.strengths, evidence, track.cases.distances)
        return Choice(neighbor_weights(self.strengths, evidence, flagged), flagged)

    async def select_models(self, track: Track, evidence: NeighborEvidence) -> Choice:
        assert track.kept is not None
        skill = competence(self.strengths, evidence, track.kept.weights)
        return Choice(model_weights(self.strengths, skill))

    async def predict(self, track: Track, evidence: NeighborEvidence) -> Decision:
        assert track.kept is not None
        assert track.selected is not None
        cases, kept, models = track.cases, track.kept.weights, track.selected.weights
        step = LastStep(self.strengths, cases.predictions, evidence, kept, models, cases.distances)
        return step.decision()


class LastStep:
    """Step 4: the chosen models' mixture, blended with the neighbours' part and then corrected.

    Without the neighbours' `distances`, none is taken for a copy of the row.
    """

    def __init__(
        self,
        strengths: Strengths,
        predictions: Floats,
        evidence: NeighborEvidence,
        kept: Floats,
        models: Floats,
        distances: Floats | None = None,
    ) -> None:
        self.strengths, self._given = strengths, (predictions, evidence, kept, models)
        pooled = weighted_predictions(predictions, models)
        self.local = local_evidence(evidence, kept, models, pooled)
        self.blended = blend(strengths.blend, pooled, self.local)
        self.copies = trusted_copies(strengths, evidence, distances)

    @classmethod
    def after_the_others(
        cls,
        strengths: Strengths,
        predictions: Floats,
        evidence: NeighborEvidence,
        distances: Floats | None = None,
    ) -> Self:
        kept = neighbor_weights(strengths, evidence, find_outliers(strengths, evidence, distances))
        models = model_weights(strengths, competence(strengths, evidence, kept))
        return cls(strengths, predictions, evidence, kept, models, distances)

    def terms(self) -> Terms:
        predictions, evidence, kept, models = self._given
        trusted = np.flatnonzero(self.strengths.weights)
        support = None if evidence.support is None else evidence.support[:, :, trusted]
        theirs = NeighborEvidence(evidence.labels, evidence.predicted[:, :, trusted], support)
        return terms_of(self.blended, predictions[:, trusted], models[:, trusted], theirs, kept)

    def moves(self) -> dict[Kind, Floats]:
        correction = self.strengths.correction
        return {} if correction is None else moves(correction, self.terms())

    def decision(self) -> Decision:
        strengths, result = self.strengths, self.blended
        if each := self.moves():
            result = moved(result, np.sum(list(each.values()), axis=0))
        if self.copies.any():
            labels = np.where(self.copies, self._given[1].labels, np.nan)
            result = with_copies(strengths.copy_trust, result, labels)
        if result.shape[1] == 1:
            floor = strengths.floor
            return Decision(result if floor is None else np.maximum(result, floor), self.local)
        if strengths.class_weights is not None:
            result = result * strengths.class_weights
            result /= result.sum(axis=1, keepdims=True)
        return Decision(result, self.local)


def decide(
    strengths: Strengths,
    predictions: Floats,
    evidence: NeighborEvidence,
    distances: Floats | None = None,
) -> Floats:
    """All four steps at once, outside the graph: for fitting and scoring the strengths."""
    return LastStep.after_the_others(strengths, predictions, evidence, distances).decision().values


def untilted(results: Floats, class_weights: list[float] | None) -> Floats:
    """Results as probabilities, without the factors that F1 and balanced accuracy put on them."""
    if class_weights is None:
        return results
    return np.asarray((plain := results / class_weights) / plain.sum(axis=1, keepdims=True))


def mistakes(strengths: Strengths, evidence: NeighborEvidence) -> Bools:
    """[rows, k, models]: where a model got a neighbour wrong.

    A rare class is seldom any model's first choice. So it is missed only by a model that finds it
    less likely for this neighbour than its share suggests.
    """
    errors = np.abs(evidence.predicted - evidence.labels[:, :, None])
    if evidence.support is None:
        return np.asarray(errors > strengths.tolerance)
    if strengths.class_shares is None:
        return np.asarray(errors > 0)
    shares = np.array(strengths.class_shares)
    expected = (shares / (shares + shares.max()))[np.nan_to_num(evidence.labels).astype(np.intp)]
    return np.asarray((errors > 0) & (evidence.support <= expected[:, :, None]))


def trusted_copies(
    strengths: Strengths, evidence: NeighborEvidence, distances: Floats | None
) -> Bools:
    """[rows, k]: the neighbours that equal the row, if such are trusted at all."""
    if distances is None or not strengths.copy_trust:
        return np.zeros(evidence.labels.shape, bool)
    return np.asarray(distances == 0)


def find_outliers(
    strengths: Strengths, evidence: NeighborEvidence, distances: Floats | None = None
) -> Bools:
    """[rows, k]: the neighbours that most of the trusted models, by weight, get wrong.

    A trusted copy is none: it has most to add just where the models miss it.
    """
    missed = np.einsum("nkm,m->nk", mistakes(strengths, evidence), strengths.weights)
    return np.asarray((missed > 0.5 + 1e-9) & ~trusted_copies(strengths, evidence, distances))


def neighbor_weights(strengths: Strengths, evidence: NeighborEvidence, outliers: Bools) -> Floats:
    return np.where(np.isnan(evidence.labels), 0.0, 1 - strengths.discount * outliers)


def competence(strengths: Strengths, evidence: NeighborEvidence, kept: Floats) -> Floats:
    """[rows, models], from 0 to 1: how well each model did on the kept neighbours."""
    merit = evidence.support
    if merit is None:
        errors = np.abs(evidence.predicted - evidence.labels[:, :, None])
        merit = 1 - np.minimum(errors / strengths.tolerance / _WORST_ERROR, 1)
    return _mean_over_neighbors(merit, kept)


def model_weights(strengths: Strengths, skill: Floats) -> Floats:
    weights = np.array(strengths.weights) * np.exp(strengths.sharpness * skill)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def weighted_predictions(predictions: Floats, weights: Floats) -> Floats:
    return np.asarray(np.einsum("nmc,nm->nc", predictions, weights))


def local_evidence(
    evidence: NeighborEvidence, kept: Floats, models: Floats, pooled: Floats
) -> Floats:
    """The kept neighbours' vote, or the mean by which the weighted models fell short on them.

    Without a neighbour, it is whatever leaves the result as it was.
    """
    if evidence.support is None:
        shortfall = _mean_over_neighbors(evidence.labels[:, :, None] - evidence.predicted, kept)
        return np.asarray((shortfall * models).sum(axis=1, keepdims=True))
    rows, classes = pooled.shape
    cells = np.nan_to_num(evidence.labels).astype(np.intp) + classes * np.arange(rows)[:, None]
    counts = np.bincount(cells.ravel(), kept.ravel(), rows * classes).reshape(rows, classes)
    total = counts.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(counts, total, out=pooled.copy(), where=total > 0))


def blend(share: float, pooled: Floats, local: Floats) -> Floats:
    if pooled.shape[1] == 1:
        return pooled + share * local
    mixed = (1 - share) * pooled + share * local
    return np.asarray(mixed / mixed.sum(axis=1, keepdims=True))


def _mean_over_neighbors(values: Floats, kept: Floats) -> Floats:
    shares = kept / np.maximum(kept.sum(axis=1, keepdims=True), 1e-300)
    return np.asarray(np.einsum("nkm,nk->nm", np.where(np.isnan(values), 0, values), shares))
