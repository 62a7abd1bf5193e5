"""The held-out rows that an audit asks about, and the others, among which it scores them."""

from dataclasses import dataclass, replace

import numpy as np

from ...agents.reasoners.reasoner import Cases
from ...agents.reasoners.settings import Reasoning
from ...graph.fit.held_out import HeldOutRows, held_out_rows, sample_held_out
from ...graph.fit.model import FittedModel
from ...graph.predict.routing import hard_held_out, with_cells
from ...store.base.arrays import Floats, Ints


@dataclass(frozen=True)
class AuditSample:
    held: HeldOutRows
    results: Floats
    """[held rows, classes], from strengths that were fitted without the row's fold."""
    audited: Ints
    """The places, among those, of the hard rows that the LLM is asked about."""
    hard_rows: int
    all_rows: int
    """The held-out rows, of which `hard_rows` are hard."""
    cases: Cases

    @property
    def positions(self) -> Ints:
        return self.held.positions[self.audited]


def draw_sample(
    model: FittedModel, reasoning: Reasoning, rows: int, seed: int, among: Ints | None
) -> AuditSample:
    def draw(hard: Ints) -> Ints:
        # A prefix of one shuffle, so that a larger audit reuses every call of a smaller one.
        return np.sort(np.random.default_rng(seed).permutation(hard)[:rows])

    model.check_rows("An LLM")
    training, card = model.training, model.card
    positions = pool = sample_held_out(training, card.seed)
    if reasoning.hard_share is None:
        pool = training.held if among is None else among
        hard = pool[card.gate.hard(training.held_out[pool], reasoning.agreement)]
        positions = np.union1d(positions, draw(hard))
    held = held_out_rows(model, positions)
    results = held.cross_fit(card.scoring)
    if reasoning.hard_share is not None:
        hard = positions[hard_held_out(model, held, results, reasoning)]
    audited = np.searchsorted(positions, draw(hard))
    cases = replace(held.cases.take(audited), hard=np.ones(len(audited), bool))
    features = training.features.take(positions[audited])
    cases = with_cells(cases, model, reasoning.share, results[audited], features)
    return AuditSample(held, results, audited, len(hard), len(pool), cases)
