"""What a reasoner is: four steps over a batch of cases, which hold no feature unless shared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from ...store.base.arrays import Bools, Floats, Ints
from ...tools.evidence import ModelScores, NeighborEvidence

STEPS = ("filter_models", "detect_outliers", "select_models", "predict")


@dataclass(frozen=True)
class Cases:
    """Rows to decide, as a reasoner knows them."""

    predictions: Floats
    """[rows, models, classes]: the pool's probabilities; for regression, [rows, models, 1]."""
    neighbors: Ints
    """[rows, k]: positions among the training rows, nearest first; -1 where there are fewer."""
    distances: Floats
    """[rows, k]"""
    hard: Bools | None = None
    """[rows], where that is settled already, and not by the gate."""
    cells: pl.DataFrame | None = None
    """The rows' values in the columns that the user shares with an LLM."""
    statistical: Floats | None = None
    """With those, [rows, classes]: the statistical reasoner's result, which the LLM is told."""

    def __len__(self) -> int:
        return len(self.predictions)

    def take(self, rows: Ints | Bools | slice) -> "Cases":
        places = np.arange(len(self))[rows]
        return replace(self, **{name: a[places] for name, a in vars(self).items() if a is not None})


@dataclass(frozen=True)
class StepNote:
    """What the trace keeps of one step that an LLM took for one row."""

    call: str
    """The request's key in the journal, which holds its prompt, replies, tokens and latency."""
    reason: str = ""
    cause: str | None = None
    """Why the step failed, if it did. The row then falls back to the statistical answer."""


@dataclass(frozen=True)
class Choice:
    """The outcome of step 1, 2 or 3."""

    weights: Floats
    """[rows, models] or [rows, k]. What has weight 0 is not fetched for the next step."""
    flagged: Bools | None = None
    """In step 2, [rows, k]: the outliers, whether or not they lost all their weight."""
    notes: Sequence[StepNote | None] | None = None
    """One for each row, from an LLM; None where it was not asked."""


@dataclass(frozen=True)
class Decision:
    """The outcome of step 4."""

    values: Floats
    """[rows, classes] probabilities (an LLM's are one-hot) or [rows, 1]; NaN if it failed."""
    local: Floats | None = None
    """The neighbours' part in it: their vote, or their mean residual."""
    notes: Sequence[StepNote | None] | None = None


@dataclass(frozen=True)
class Track:
    """One reasoner's way through the steps, on its share of a batch."""

    rows: Ints
    """Which rows of the batch are its own."""
    cases: Cases
    scores: ModelScores | None = None
    trusted: Choice | None = None
    kept: Choice | None = None
    selected: Choice | None = None
    decision: Decision | None = None


class Reasoner(Protocol):
    """Each step sees the track so far, and the evidence that the step before left in play."""

    async def filter_models(self, track: Track) -> Choice:
        """Step 1: the models that do well overall, by `track.scores`."""

    async def detect_outliers(self, track: Track, evidence: NeighborEvidence) -> Choice:
        """Step 2: the neighbours to keep. `evidence` covers the trusted models."""

    async def select_models(self, track: Track, evidence: NeighborEvidence) -> Choice:
        """Step 3: the models that suit this row. `evidence` covers the kept neighbours."""

    async def predict(self, track: Track, evidence: NeighborEvidence) -> Decision:
        """Step 4. `evidence` covers the kept neighbours, and the trusted and selected models."""
