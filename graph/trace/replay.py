"""What a run does not store of a row, worked out again from its model and data."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from ...agents.reasoners.reasoner import Cases
from ...agents.reasoners.statistical import StatisticalReasoner
from ..predict.batches import BATCH_ROWS, BatchReader, NewRows
from ..predict.cases import CaseBuilder, gather_cases
from ..predict.graph import Context, decide_batch
from ..predict.output import explain
from ..predict.parts import record_batch
from .sources import Sources
from .trace_types import Reason

REASONS = 3


def four_steps(sources: Sources, row: int) -> pl.DataFrame:
    """The record that the full path gives a row of a quick run."""
    model, rows = sources.model(), _row(sources, row)

    async def gather() -> Cases:
        return gather_cases(CaseBuilder.of(model), rows.queries)

    async def decide() -> pl.DataFrame:
        card, agreement = model.card, sources.folder.identity.get("agreement", 0.0)
        context = Context(model.evidence, card.gate, agreement, StatisticalReasoner(card.strengths))
        return record_batch(await decide_batch(gather, context), rows.about, False)

    with ThreadPoolExecutor(1) as thread:  # The caller's own may be running a loop.
        return thread.submit(asyncio.run, decide()).result()


def reasons(sources: Sources, row: int, output: int) -> list[Reason]:
    """The columns that moved one output most, as `--reasons` writes them."""
    model = sources.model()
    count = min(REASONS, len(model.card.features.columns))
    found = explain(model, _row(sources, row), pl.Series([output]).to_numpy(), count)
    return [Reason(text=text[0], effect=effect[0]) for text, effect in found]


def _row(sources: Sources, row: int) -> NewRows:
    number, place = divmod(row, BATCH_ROWS)
    reader = BatchReader(sources.model(), sources.data(), lambda _: None, watch=False)
    return reader.prepare(sources.batch(number).take(slice(place, place + 1)), row)
