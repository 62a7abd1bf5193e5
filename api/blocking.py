"""Calling async code from blocking code, in a script or a notebook."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Wait for a coroutine. Inside a running loop (Jupyter) it gets a thread of its own."""
    if not _in_running_loop():
        return asyncio.run(coroutine)
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    def finish() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(finish)
        try:
            return outcome.result()
        except KeyboardInterrupt:
            # Otherwise the run would go on spending behind an interrupted cell.
            if not outcome.done():
                loop.call_soon_threadsafe(task.cancel)
            raise


def _in_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
