"""Held-out training rows that stand in for new ones, to fit the reasoner and to score it."""

from dataclasses import dataclass, replace

import numpy as np

from ...agents.reasoners.reasoner import Cases
from ...agents.reasoners.statistical import Strengths, decide
from ...agents.reasoners.strengths import Lean, fit_strengths
from ...store.base.arrays import Bools, Floats, Ints, Labels, Weights, weights_of
from ...tools.evidence import Evidence, NeighborEvidence
from ...tools.metrics import Metric
from ...tools.neighbors.search import NeighborSearch
from ...tools.neighbors.space import Space
from .model import FittedModel, TrainingRows

# More would not move the few numbers that are fitted, and the search would become quadratic.
SAMPLE = 10_000
_PARTS_OF_ONE_SPLIT = 5
_LEANS = (0.2, 0.5, 0.8, 1.0)


@dataclass(frozen=True)
class HeldOutRows:
    positions: Ints
    y: Labels
    parts: Ints
    """What cross-fitting leaves out in turn: the folds, or fifths of a single validation set."""
    cases: Cases
    evidence: NeighborEvidence
    """Every model's record on every neighbour."""
    weights: Weights = None
    floor: float | None = None
    moments: Floats | None = None
    lean: Lean | None = None
    mixture_only: bool = False

    def fit(self, metric: Metric, rows: Bools | None = None) -> Strengths:
        """The statistical reasoner's strengths, from `rows`; from all, if that leaves none."""
        if rows is None or not rows.any():
            rows = np.ones(len(self.y), bool)
        predictions, weights = self.cases.predictions[rows], weights_of(self.weights, rows)
        evidence, folds = self.evidence.take(rows), self.parts[rows]
        # In time the models that predict are trained anew, so the amount by which the folds' models
        # fell short on a neighbour is no longer theirs to make up.
        moments = None if self.moments is None else len(np.unique(self.moments[rows]))
        stale = moments is not None and metric.task == "regression"
        fitted = fit_strengths(
            self.y[rows],
            predictions,
            evidence,
            metric,
            weights,
            folds,
            last_step=not stale,
            mixture_only=self.mixture_only,
            lean=self.lean,
            moments=moments,
        )
        return fitted.model_copy(update={"floor": self.floor})

    def cross_fit(self, metric: Metric) -> Floats:
        """Each row's result, from strengths that were fitted without its part."""
        results = np.empty_like(self.cases.predictions[:, 0], np.float64)
        for part in np.unique(self.parts):
            inside = self.parts == part
            strengths = self.fit(metric, ~inside)
            predictions = self.cases.predictions[inside]
            results[inside] = decide(strengths, predictions, self.evidence.take(inside))
        return results

    def no_worse_than_a_member(self, metric: Metric) -> tuple["HeldOutRows", Floats]:
        """These rows and their cross-fitted results, with the least lean to the best model at which
        the mixture validates as well as that model does.
        """
        members = self.cases.predictions.transpose(1, 0, 2)
        losses = [metric.loss(self.y, each, self.weights) for each in members]
        best, rows, results = int(np.argmin(losses)), self, self.cross_fit(metric)
        for share in _LEANS:
            # A score that the rows leave undefined is NaN, and no worse.
            if not metric.loss(self.y, results, self.weights) > losses[best]:
                break
            rows = replace(self, lean=Lean(model=best, share=share))
            results = rows.cross_fit(metric)
        return rows, results


def sample_held_out(training: TrainingRows, seed: int, most: int = SAMPLE) -> Ints:
    return np.sort(np.random.default_rng(seed).permutation(training.held)[:most])


def find_held_out_rows(
    training: TrainingRows, positions: Ints, space: Space, k: int, evidence: Evidence, gap: float
) -> HeldOutRows:
    """Give each row only such neighbours as cannot give its label away.

    They are of its own fold, since the models behind any other fold's predictions have seen that
    label. In time, a fold stands for a later batch, so they come from before the whole fold.
    """
    folds, keys = training.folds, training.keys
    in_time = not training.about["moment"].has_nulls()
    barred = np.column_stack([keys, keys])[positions]
    neighbors = np.empty((len(positions), k), np.int32)
    distances = np.empty((len(positions), k), np.float32)
    for fold in np.unique(folds[positions]):
        inside = folds[positions] == fold
        own: Ints = np.flatnonzero(folds == fold)
        if in_time:
            barred[inside] = keys[own].min() - gap, np.inf
        if in_time or training.in_sample is not None:
            own = training.candidates
        search = NeighborSearch.over(space, training.features, own, keys)
        rows = training.features.take(positions[inside])
        neighbors[inside], distances[inside] = search.find(rows, k, barred[inside])
    single = len(np.unique(folds[training.held])) == 1
    return HeldOutRows(
        positions,
        training.y[positions],
        np.arange(len(positions)) % _PARTS_OF_ONE_SPLIT if single else folds[positions],
        Cases(training.held_out[positions], neighbors, distances),
        evidence.neighbors(neighbors),
        weights_of(training.weights, positions),
        0.0 if training.held_out.shape[2] == 1 and training.y.min() >= 0 else None,
        keys[positions] if in_time else None,
    )


def held_out_rows(model: FittedModel, positions: Ints | None = None) -> HeldOutRows:
    """By default, the rows on which the model's reasoner was fitted."""
    model.check_rows("Scoring held-out rows")
    card = model.card
    if positions is None:
        positions = sample_held_out(model.training, card.seed)
    rows = find_held_out_rows(
        model.training, positions, card.space, card.neighbors, model.evidence, card.gap
    )
    return replace(rows, lean=card.lean, mixture_only=card.mixture_only)
