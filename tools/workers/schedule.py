"""Hands tasks to the workers, shares a time limit among them, and survives a worker's death."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from typing import Any

from ...store.base.errors import describe
from .local import Workers

OUT_OF_TIME = "the time limit came first"
# Importing PyTorch cannot be cut short.
IMPORT_SECONDS = 3.0
# A model that has begun may finish this share of the time limit late.
GRACE = 0.08


@dataclass(frozen=True, eq=False)
class ScheduledTask:
    """A call whose last argument, added when it starts, is the seconds that it may take."""

    model: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    cost: float
    needs_torch: bool = False


class Schedule:
    """Runs tasks in order. When one fails, the rest of its model's tasks are dropped."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._torch_imported = False

    @property
    def workers(self) -> int:
        return self._workers.count

    def run(
        self, tasks: Iterable[ScheduledTask], deadline: float, *, least_share: float = 0.0
    ) -> Iterator[tuple[ScheduledTask, Any]]:
        """Yield each task as it ends, with its result, or None if it failed or was dropped.

        A model may take `least_share` of the time left, at the expense of those after it. If that
        is above 0, one model runs however late it is.
        """
        self.failures: dict[str, str] = {}
        self._deadline, self._least_share = deadline, least_share
        self._grace = GRACE * max(deadline - time.monotonic(), 0.0)
        self._allowed: dict[str, float] = {}
        self._waiting = deque(tasks)
        self._running: dict[Future[Any], ScheduledTask] = {}
        self._suspects: set[ScheduledTask] = set()
        while self._waiting or self._running:
            if self._waiting and self._has_room_for(self._waiting[0]):
                task = self._waiting.popleft()
                if not self._start(task):
                    yield task, None
                continue
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                yield from self._finish(future)

    def _has_room_for(self, task: ScheduledTask) -> bool:
        # A dying worker takes its neighbours' tasks with it, so each is tried again alone.
        alone = self._suspects.intersection([task, *self._running.values()])
        return len(self._running) < (1 if alone else self._workers.count)

    def _start(self, task: ScheduledTask) -> bool:
        left = self._deadline - time.monotonic()
        if self._is_too_late(task, left):
            self.failures.setdefault(task.model, OUT_OF_TIME)
        if task.model in self.failures:
            return False
        self._torch_imported |= task.needs_torch
        seconds = self._allow(task, max(left, 0.0))
        self._running[self._workers.submit(task.function, *task.arguments, seconds)] = task
        return True

    def _is_too_late(self, task: ScheduledTask, left: float) -> bool:
        alive = [model for model in self._allowed if model not in self.failures]
        if self._least_share and alive[:1] in ([], [task.model]):
            return False
        if task.model in alive:
            return left < -self._grace
        return left <= (IMPORT_SECONDS if task.needs_torch and not self._torch_imported else 0.0)

    def _allow(self, task: ScheduledTask, left: float) -> float:
        """A task's seconds. All of a model's tasks get the same, while the time lasts."""
        to_come = [task, *(other for other in self._waiting if other.model not in self.failures)]
        own = sum(other.model == task.model for other in to_come)
        if task.model not in self._allowed:
            share = max(own * task.cost / sum(other.cost for other in to_come), self._least_share)
            self._allowed[task.model] = left * share * self._workers.count / own
        return min(self._allowed[task.model], left / math.ceil(own / self._workers.count))

    def _finish(self, future: Future[Any]) -> Iterator[tuple[ScheduledTask, Any]]:
        task, error = self._running.pop(future), future.exception()
        if error is None:
            yield task, future.result()
        elif isinstance(error, BrokenExecutor) and task not in self._suspects:
            self._suspects.add(task)
            self._waiting.appendleft(task)
        else:
            crashed = isinstance(error, BrokenExecutor)
            cause = "its worker crashed or ran out of memory" if crashed else describe(error)
            self.failures.setdefault(task.model, cause)
            yield task, None
