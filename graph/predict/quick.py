"""The quick path: a first stage decides the rows it is sure of, and the rest take the graph."""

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


@dataclass(frozen=True, kw_only=True)
class QuickRunner(Runner):
    stage: FirstStage

    async def decide_rows(self, builder: CaseBuilder, rows: NewRows) -> pl.DataFrame:
        arguments = builder, self.stage, rows.queries, self.search_threads
        known, values, stands, rest = await asyncio.wrap_future(
            self.workers.submit(first_pass, *arguments)
        )
        quick = self._record(rows.about.filter(stands), known[stands], values[stands])
        if rest is None:
            return quick

        async def gather() -> Cases:
            return rest

        full = await self._decide(gather, rows.about.filter(~stands))
        return pl.concat([quick, full]).sort("row") if len(quick) else full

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
            hard=False,
            decided_by=pl.lit(QUICK),
            **{name: pl.Series(array) for name, array in arrays.items()},
            llm=pl.lit(None, pl.String),
            cause=pl.lit(None, pl.String),
        )


def first_pass(
    builder: CaseBuilder, stage: FirstStage, queries: Queries, threads: int
) -> tuple[Floats, Floats, Bools, Cases | None]:
    """The first stage's predictions and results, where they stand, and the other rows' cases."""
    pool, features = builder.pool, queries.features
    assert pool is not None
    names = [name for name, runs in zip(pool.names, stage.models, strict=True) if runs]
    known = pool.predict(features, names)
    values, stands = stage.decide(known)
    stands &= np.isfinite(values).all(axis=1)
    if stands.all():
        return known, values, stands, None
    barred = None if queries.barred is None else queries.barred[~stands]
    rest = Queries(features.take(~stands), barred=barred)
    # The first stage's models have been paid for, and join the others' as if brought.
    others = {name: folds for name, folds in pool.members.items() if name not in names}
    unpaid = replace(builder, pool=replace(pool, members=others))
    cases = gather_cases(unpaid, replace(rest, brought=known[~stands]), threads)
    order = np.argsort([pool.names.index(name) for name in (*others, *names)])
    return known, values, stands, replace(cases, predictions=cases.predictions[:, order])
