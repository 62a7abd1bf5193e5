"""Which rows go to the LLM, and what goes with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from ...agents.reasoners.intervals import ErrorScale, fit_error_scale
from ...agents.reasoners.reasoner import Cases
from ...agents.reasoners.settings import Reasoning
from ...agents.reasoners.shared_cells import Cells, Sharing
from ...agents.reasoners.statistical import decide, untilted
from ...store.base.arrays import Bools, Features, Floats, Ints
from ...store.base.errors import InputError
from ...store.base.wording import option_name, quoted
from ...store.schema.schema import decode
from ...store.tables.names import find_column
from ...store.tables.raw import RawTable
from ...tools.evidence import Evidence, NeighborEvidence
from ...tools.threshold import parse_threshold
from ..fit.held_out import HeldOutRows, held_out_rows
from ..fit.model import FittedModel
from .batches import NewRows


@dataclass(frozen=True)
class Doubt:
    """How unsure the statistical reasoner is of a row, beside the held-out rows."""

    threshold: tuple[int, float] | None
    scale: ErrorScale | None
    """For regression: what sets the width of a row's interval."""

    @classmethod
    def fit(
        cls, model: FittedModel, held: HeldOutRows, results: Floats, threshold: str | None
    ) -> Self:
        level, scale = parse_threshold(threshold, model.card.target), None
        if model.card.width == 1:
            pool, weights = held.cases.predictions, model.card.strengths.weights
            scale, _ = fit_error_scale(
                held.y, results[:, 0], pool, held.evidence, weights, held.parts
            )
        return cls(level, scale)

    def of(self, results: Floats, cases: Cases, evidence: NeighborEvidence) -> Floats:
        """[rows]: larger is less sure."""
        if self.scale is not None:
            doubt = np.log(self.scale.of(results[:, 0], cases.predictions, evidence))
        elif self.threshold is not None:
            doubt = -np.abs(results[:, self.threshold[0]] - self.threshold[1])
        else:
            second, first = np.sort(results, axis=1)[:, -2:].T
            doubt = second - first
        # Of rows that tie, as under models that give only a class, the more remote are less sure.
        remoteness = np.nan_to_num(cases.distances.astype(np.float64), posinf=0).mean(axis=1)
        return np.asarray(doubt + 1e-7 * remoteness / (1 + remoteness))


def least_sure(doubts: Floats, held_out: Floats, share: float) -> Bools:
    """The rows beyond the bound that this share of the held-out rows passes."""
    if share in (0, 1):
        return np.full(len(doubts), bool(share))
    return np.asarray(doubts >= np.quantile(held_out, 1 - share))


def hard_held_out(
    model: FittedModel, held: HeldOutRows, results: Floats, reasoning: Reasoning
) -> Bools:
    """Which held-out rows are hard, given the statistical reasoner's results for them."""
    if reasoning.hard_share is None:
        return model.card.gate.hard(held.cases.predictions, reasoning.agreement)
    doubt = Doubt.fit(model, held, results, reasoning.threshold)
    doubts = doubt.of(results, held.cases, held.evidence)
    return least_sure(doubts, doubts, reasoning.hard_share)


class Router:
    """Adds to new rows' cases what `share` and `hard_share` need."""

    def __init__(self, model: FittedModel, reasoning: Reasoning) -> None:
        self._model, self._share = model, reasoning.hard_share
        self._columns = shared_columns(model, reasoning.share)
        if self._share is not None:
            held, strengths = held_out_rows(model), model.card.strengths
            results = decide(strengths, held.cases.predictions, held.evidence)
            self._doubt = Doubt.fit(model, held, results, reasoning.threshold)
            cases = _as_new_rows(model, held.positions)
            nearby = model.evidence.neighbors(cases.neighbors)
            results = decide(strengths, cases.predictions, nearby)
            self._held_out = self._doubt.of(results, cases, nearby)

    def route(self, cases: Cases, rows: NewRows, evidence: Evidence) -> Cases:
        if self._share is None and not self._columns:
            return cases
        nearby = evidence.neighbors(cases.neighbors)
        results = decide(self._model.card.strengths, cases.predictions, nearby, cases.distances)
        if self._share is not None:
            doubts = self._doubt.of(results, cases, nearby)
            cases = replace(cases, hard=least_sure(doubts, self._held_out, self._share))
        features = rows.queries.features
        return with_cells(cases, self._model, self._columns, results, features, rows.raw)


def _as_new_rows(model: FittedModel, positions: Ints) -> Cases:
    """With neighbours from every fold, which are nearer, and make a row look surer."""
    training = model.training
    keys = training.keys[positions]
    in_time = model.card.order is not None
    barred = np.column_stack([keys, np.full_like(keys, np.inf) if in_time else keys])
    nearest = model.search.find(training.features.take(positions), model.card.neighbors, barred)
    return Cases(training.held_out[positions], nearest.rows, nearest.distances)


def shared_columns(model: FittedModel, names: Sequence[str]) -> tuple[str, ...]:
    """The model's columns that the names stand for, in its own order."""
    card = model.card
    own = [column.name for column in card.features.columns]
    roles = (card.target.name, card.id_column, card.group_column, *card.features.left_out)
    chosen = set()
    for name in names:
        if name == "all" and name not in own:
            return tuple(own)
        found = find_column(name, [*own, *filter(None, set(roles) - set(own))], "The model")
        if found not in own:
            use = f" To share it, fit again with {option_name('use', found)}."
            raise InputError(
                f"{option_name('share')} takes the columns that the model learnt from, and "
                f"{quoted(found)} is not one.{'' if found == card.target.name else use}",
                column=found,
            )
        chosen.add(found)
    return tuple(name for name in own if name in chosen)


def sharing_of(model: FittedModel, reasoning: Reasoning) -> Sharing | None:
    if not (columns := shared_columns(model, reasoning.share)):
        return None
    target = model.card.target
    cells = partial(_training_cells, model, columns)
    return Sharing(columns, target.name, tuple(target.classes), reasoning.about, cells)


def with_cells(
    cases: Cases,
    model: FittedModel,
    columns: Sequence[str],
    results: Floats,
    features: Features,
    raw: RawTable | None = None,
) -> Cases:
    """The cases with their shared cells, and the statistical reasoner's `results` for them."""
    if not columns:
        return cases
    cells, schema = _cells(model, columns, features), model.card.features
    if raw is not None:
        # A value that the model has never seen means something to an LLM all the same.
        found = schema.match(raw.frame.columns, raw.name, raw.named)
        categories = [c.name for c in schema.columns if c.kind == "category" and c.name in columns]
        cells = cells.with_columns(
            pl.when(pl.col(name) == "(other)")
            .then(raw.cells(found[name]).cast(pl.String))
            .otherwise(cells[name])
            .alias(name)
            for name in categories
        )
    return replace(
        cases, cells=cells, statistical=untilted(results, model.card.strengths.class_weights)
    )


def _training_cells(
    model: FittedModel, columns: Sequence[str], positions: Sequence[int]
) -> list[Cells]:
    features = model.training.features.take(np.array(positions, np.intp))
    return list(_cells(model, columns, features).rows())


def _cells(model: FittedModel, columns: Sequence[str], features: Features) -> pl.DataFrame:
    """As the model read them, so that a new row and its neighbours are spelled alike."""
    frame = decode(features, model.card.features)
    return pl.DataFrame(
        cells.round_sig_figs(12) if cells.dtype.is_float() else cells.cast(pl.String)
        for cells in map(frame.get_column, columns)
    )
