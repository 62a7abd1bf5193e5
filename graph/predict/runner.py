"""The batch runner: batches go through the graph side by side, and come out in order."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...agents.reasoners.reasoner import Cases, Track
from ...store.base.arrays import Ints
from ...store.runs.run_folder import RunFolder
from ...tools.workers.local import InProcess, Workers
from ..fit.model import FittedModel
from .batches import NewRows
from .cases import CaseBuilder, gather_cases
from .draft import Draft, discard_draft
from .graph import Context, decide_batch
from .parts import record_batch
from .routing import Router
from .stored_run import part_name
from .workload import MOST_ROWS_IN_A_SLICE, Workload

Deliver = Callable[[NewRows, pl.DataFrame], None]
Gather = Callable[[], Awaitable[Cases]]

# However few of their rows are hard, no more batches than this are held for the LLM's sake.
_MOST_BATCHES = 16
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Runner:
    model: FittedModel
    context: Context
    router: Router
    workers: Workers
    folder: RunFolder | None
    """Where finished batches are kept; None keeps nothing."""
    search_threads: int = 1
    workload: Workload | None = None
    """With an LLM: what tells whether it needs more batches in flight."""

    async def run(self, batches: Iterator[NewRows], deliver: Deliver) -> None:
        """Decide each batch, or read it back if it is finished, and deliver it with its record."""
        builder = self.workers.share(CaseBuilder.of(self.model))
        parts = self.folder.parts() if self.folder else {}
        flight: deque[tuple[NewRows, asyncio.Task[pl.DataFrame]]] = deque()

        async def deliver_oldest() -> None:
            rows, task = flight[0]
            await self._aside(deliver, rows, await task)
            flight.popleft()

        try:
            while (rows := await self._aside(next, batches, None)) is not None:
                if self.workload:
                    self.workload.expect()
                settling = self._settle(builder, rows, parts.get(part_name(rows.start)))
                flight.append((rows, asyncio.create_task(settling)))
                while not await self._takes_another(len(flight), flight[0][1]):
                    await deliver_oldest()
            while flight:
                await deliver_oldest()
        finally:
            await _cancel(task for _, task in flight)

    async def _aside(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if isinstance(self.workers, InProcess):
            return function(*arguments)
        return await asyncio.to_thread(function, *arguments)

    async def _takes_another(self, batches: int, oldest: asyncio.Task[pl.DataFrame]) -> bool:
        """Whether to start another batch, rather than wait for the oldest."""
        if batches <= self.workers.count + 1:
            return True
        while self.workload and batches < _MOST_BATCHES and not oldest.done():
            if self.workload.runs_short:
                return True
            await asyncio.wait([oldest], timeout=_POLL_SECONDS)
        return False

    async def _settle(self, builder: CaseBuilder, rows: NewRows, part: Path | None) -> pl.DataFrame:
        # An earlier --limit may have left a shorter part, and this one may want less than all.
        earlier = self.folder.read_frame(part) if self.folder and part else None
        if earlier is not None and not _are_alike(earlier, rows.about):
            earlier = None
        if earlier is not None and len(earlier) >= len(rows):
            record = earlier.head(len(rows))
            if not (record["decided_by"] == "fallback").any():
                if self.workload:
                    self.workload.add(len(rows), int(record["hard"].sum()), finished=True)
                return record
        record = await self.decide_rows(builder, rows)
        if self.folder:
            whole = record if earlier is None else pl.concat([record, earlier[len(rows) :]])
            await asyncio.to_thread(self.folder.write_part, part_name(rows.start), whole)
            discard_draft(self.folder, part_name(rows.start))
        return record

    async def decide_rows(self, builder: CaseBuilder, rows: NewRows) -> pl.DataFrame:
        async def gather() -> Cases:
            task = self.workers.submit(gather_cases, builder, rows.queries, self.search_threads)
            return self.router.route(await asyncio.wrap_future(task), rows, self.context.evidence)

        decide = self._decide if self.context.llm is None else self._decide_in_slices
        return await decide(gather, rows.about)

    async def _decide(self, gather: Gather, about: pl.DataFrame) -> pl.DataFrame:
        state = await decide_batch(gather, self.context)
        vote_on_easy_rows = self.model.card.method.vote_on_easy_rows
        return record_batch(state, about, vote_on_easy_rows, self.context.trust)

    async def _decide_in_slices(self, gather: Gather, about: pl.DataFrame) -> pl.DataFrame:
        """A node waits for its slowest reply; meanwhile, other slices go on to their next step."""
        cases = await gather()
        hard = np.flatnonzero(self.context.hard(cases))
        if self.workload:
            self.workload.add(len(cases), len(hard))

        draft = Draft(self.folder, part_name(about["row"][0]))

        async def decide(rows: Ints) -> None:
            async def take() -> Cases:
                return cases.take(rows)

            draft.add(await self._decide(take, about[rows]))

        size = self.workload.slice_rows if self.workload else MOST_ROWS_IN_A_SLICE
        easy = np.setdiff1d(np.arange(len(cases)), hard)
        tasks: list[asyncio.Task[None]] = []
        try:
            if len(easy):
                await decide(easy)
            if len(hard) > size and self.context.llm is not None:
                # All slices would wait for step 1 and wake at once, holding back the first sends.
                scores = self.context.evidence.model_scores
                await self.context.llm.filter_models(Track(hard[:1], cases.take(hard[:1]), scores))
            for start in range(0, len(hard), size):
                if tasks and self.workload:
                    await self.workload.make_way(len(hard) - start)
                if any(task.done() and task.exception() for task in tasks):
                    break
                tasks.append(asyncio.create_task(decide(hard[start : start + size])))
            await asyncio.gather(*tasks)
        except BaseException:
            draft.write()
            raise
        finally:
            await _cancel(tasks)
            draft.close()
        return draft.frame()


def _are_alike(part: pl.DataFrame, about: pl.DataFrame) -> bool:
    """Whether a stored part has these rows' ids and labels, as far as both go."""
    return part[about.columns].head(len(about)).equals(about.head(len(part)))


async def _cancel(tasks: Iterable[asyncio.Task[Any]]) -> None:
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
