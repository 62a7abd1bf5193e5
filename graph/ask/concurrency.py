"""Working on many items at once, with progress, and stopping all at the first error."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from ...agents.llm.client import Client
from ...store.base.events import Listener, Progress

T = TypeVar("T")
R = TypeVar("R")


async def each(
    items: Sequence[T],
    work: Callable[[T], Awaitable[R]],
    task: str,
    client: Client,
    listener: Listener,
) -> list[R]:
    """Work on the items in order, with only as many under way as the client can serve."""
    results: dict[int, R] = {}
    waiting = iter(enumerate(items))

    async def worker() -> None:
        for position, item in waiting:
            results[position] = await work(item)
            listener(Progress(task, len(results), len(items), client.usage.brief()))

    listener(Progress(task, 0, len(items)))
    await together(worker() for _ in range(min(client.llm.concurrency, len(items))))
    return [results[position] for position in range(len(items))]


async def together(jobs: Iterable[Awaitable[R]]) -> list[R]:
    """Like `gather`, but the first error ends the other jobs."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
