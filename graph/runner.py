"""The batch runner: batches go through the graph side by side, and come out in order."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from ..agents.reasoner import Cases
from ..store.run_folder import RunFolder
from .gathering import Gatherer, gather_cases
from .intake import NewRows
from .model import Model
from .prediction import Context, decide_batch
from .records import record_batch
from .stored_run import part_name
from .workers import Workers

Deliver = Callable[[NewRows, pl.DataFrame], None]


@dataclass(frozen=True)
class Runner:
    model: Model
    context: Context
    workers: Workers
    folder: RunFolder | None
    """Where finished batches are kept; None keeps nothing."""
    search_threads: int = 1

    async def run(self, batches: Iterator[NewRows], deliver: Deliver) -> None:
        """Decide each batch, or read it back if it is finished, and deliver it with its record."""
        gatherer = self.workers.share(Gatherer.of(self.model))
        finished = self.folder.parts() if self.folder else {}
        flight: deque[tuple[NewRows, asyncio.Task[pl.DataFrame]]] = deque()

        async def gather(rows: NewRows) -> Cases:
            task = self.workers.submit(gather_cases, gatherer, rows.queries, self.search_threads)
            return await asyncio.wrap_future(task)

        async def decide(rows: NewRows) -> pl.DataFrame:
            name = part_name(rows.start)
            if self.folder and name in finished:
                record = self.folder.read_frame(finished[name])
                # A shorter part was cut off by an earlier --limit.
                if len(record) >= len(rows) and not (record["decided_by"] == "fallback").any():
                    return record.head(len(rows))
            state = await decide_batch(partial(gather, rows), self.context)
            record = record_batch(state, rows.about, self.model.card.preset == "paper")
            if self.folder:
                await asyncio.to_thread(self.folder.write_part, name, record)
            return record

        async def deliver_oldest() -> None:
            rows, task = flight[0]
            await asyncio.to_thread(deliver, rows, await task)
            flight.popleft()

        try:
            while (rows := await asyncio.to_thread(next, batches, None)) is not None:
                flight.append((rows, asyncio.create_task(decide(rows))))
                if len(flight) > self.workers.count + 1:
                    await deliver_oldest()
            while flight:
                await deliver_oldest()
        finally:
            for _, task in flight:
                task.cancel()
            await asyncio.gather(*(task for _, task in flight), return_exceptions=True)
