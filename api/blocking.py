"""Calling async code from blocking code, in a script or a notebook."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, ParamSpec, TypeVar

from ..tools.workers.local import CALLER_WAITS

P = ParamSpec("P")
T = TypeVar("T")


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Wait for a coroutine. Inside a running loop (Jupyter) it gets a thread of its own."""
    if not _in_running_loop():
        context = copy_context()
        context.run(CALLER_WAITS.set, True)
        return context.run(asyncio.run, coroutine)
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


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The blocking twin of an async function, named without its leading `a`."""

    @functools.wraps(function)
    def twin(*arguments: P.args, **keywords: P.kwargs) -> T:
        return run_blocking(function(*arguments, **keywords))

    twin.__name__ = twin.__qualname__ = function.__name__[1:]
    return twin
