"""The quick path: a first stage decides the rows it is sure of, and the rest take the graph.

There, the models with no weight do not run: that leaves the result as it is, and the gate unknown.
"""

import asyncio
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...agents.reasoners.first_stage import FirstStage
from ...agents.reasoners.reasoner import Cases
from ...store.base.arrays import Bools, Floats
from .batches import NewRows
from .cases import CaseBuilder, Queries, gather_cases
from .parts import pick
from .runner import Runner

QUICK = "quick"
_UNKNOWN = pl.lit(None, pl.Boolean)


@dataclass(frozen=True, kw_only=True)
class QuickRunner(Runner):
    stage: FirstStage

    async def decide_rows(self, builder: CaseBuilder, rows: NewRows) -> pl.DataFrame:
        card = self.model.card
        weighty = np.array(card.strengths.weights) > 0
        needed = weighty | self.stage.models | card.method.vote_on_easy_rows
        copied = self.model.has_trusted_copy(rows.queries.features)
        arguments = builder, self.stage, needed, rows.queries, copied, self.search_threads
        known, values, stands, rest = await asyncio.wrap_future(
            self.workers.submit(first_pass, *arguments)
        )
        if rest is None:
            return self._record(rows.about, known, values)

        async def gather() -> Cases:
            return rest

        full = await self._decide(gather, rows.about.filter(~stands))
        if not needed.all():
            pool = np.where(needed[:, None], rest.predictions, np.nan).reshape(len(rest), -1)
            full = full.with_columns(hard=_UNKNOWN, pool=pl.Series(pool))
        if not stands.any():
            return full
        quick = self._record(rows.about.filter(stands), known[stands], values[stands])
        return pl.concat([quick, full]).sort("row")

    def _record(self, about: pl.DataFrame, known: Floats, values: Floats) -> pl.DataFrame:
        """As the graph's, with no neighbours, and NaN for what was never worked out."""
        rows, stage = len(about), self.stage
        pool = np.full((rows, len(stage.weights), values.shape[1]), np.nan, known.dtype)
        pool[:, stage.models] = known
        nearby = (rows, self.model.card.neighbors)
        arrays = {
            "decided": pick(values),
            "values": values,
            "statistical": values,
            "pool": pool.reshape(rows, pool.shape[1] * pool.shape[2]),
            "neighbors": np.full(nearby, -1, np.int32),
            "distances": np.full(nearby, np.inf, np.float32),
            "outliers": np.zeros(nearby, bool),
            "neighbor_weights": np.zeros(nearby, np.float32),
            "model_weights": np.tile(stage.weights, (rows, 1)),
            "local": np.full_like(values, np.nan),
        }
        return about.with_columns(
            hard=_UNKNOWN,
            decided_by=pl.lit(QUICK),
            **{name: pl.Series(array) for name, array in arrays.items()},
            llm=pl.lit(None, pl.String),
            cause=pl.lit(None, pl.String),
        )


def first_pass(
    builder: CaseBuilder,
    stage: FirstStage,
    needed: Bools,
    queries: Queries,
    copied: Bools,
    threads: int,
) -> tuple[Floats, Floats, Bools, Cases | None]:
    """The first stage's predictions and results, where they stand, and the other rows' cases.

    Those have zeros for the models that are not `needed`. The stage was bounded on unseen rows, so
    it decides none that is `copied` from the training rows.
    """
    pool, features = builder.pool, queries.features
    assert pool is not None
    known = pool.only(stage.models).predict(features)
    values, stands = stage.decide(known)
    stands &= np.isfinite(values).all(axis=1) & ~copied
    if stands.all():
        return known, values, stands, None
    barred = None if queries.barred is None else queries.barred[~stands]
    # The first stage's models have been paid for, and join the others' as if brought.
    unpaid, rest = needed & ~stage.models, Queries(features.take(~stands), known[~stands], barred)
    cases = gather_cases(replace(builder, pool=pool.only(unpaid)), rest, threads)
    predictions = np.zeros((len(cases), len(needed), known.shape[2]), known.dtype)
    predictions[:, np.r_[np.flatnonzero(unpaid), np.flatnonzero(stage.models)]] = cases.predictions
    return known, values, stands, replace(cases, predictions=predictions)
