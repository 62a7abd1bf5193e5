"""Hands tasks to the workers, shares a time limit among them, and survives a worker's death."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from typing import Any

from ..tools.pool.member import describe
from .workers import Workers

OUT_OF_TIME = "the time limit came first"
# Most models stop early, so a task may overdraw its share on the time that others will leave.
OVERDRAFT = 1.5


@dataclass(frozen=True, eq=False)
class Task:
    """A call whose last argument, added when it starts, is the seconds that it may take."""

    model: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    cost: float
    least_seconds: float = 0.0
    """With less time than this left for it, its model is not begun."""


class Schedule:
    """Runs tasks in order. When one fails, the rest of its model's tasks are dropped."""

    def __init__(
        self,
        workers: Workers,
        deadline: float,
        *,
        finish_one: bool = False,
        overdraft: float = OVERDRAFT,
    ) -> None:
        self._overdraft = overdraft
        self.failures: dict[str, str] = {}
        self._workers = workers
        self._deadline = deadline
        self._finish_one = finish_one
        self._begun: set[str] = set()
        self._waiting: deque[Task] = deque()
        self._running: dict[Future[Any], Task] = {}
        self._suspects: set[Task] = set()

    def run(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        """Yield each task as it ends, with its result, or None if it failed or was dropped."""
        self._waiting.extend(tasks)
        while self._waiting or self._running:
            while self._waiting and self._has_room_for(self._waiting[0]):
                task = self._waiting.popleft()
                if not self._start(task):
                    yield task, None
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                yield from self._finish(future)

    def _has_room_for(self, task: Task) -> bool:
        # A dying worker takes its neighbours' tasks with it, so each is tried again alone.
        alone = self._suspects.intersection([task, *self._running.values()])
        return len(self._running) < (1 if alone else self._workers.count)

    def _start(self, task: Task) -> bool:
        left = self._deadline - time.monotonic()
        others = self._begun - self.failures.keys() - {task.model}
        essential = self._finish_one and not others
        if task.model not in self._begun and left <= task.least_seconds and not essential:
            self.failures.setdefault(task.model, OUT_OF_TIME)
        if task.model in self.failures:
            return False
        self._begun.add(task.model)
        seconds = max(left, 0.0) * self._share(task) if math.isfinite(left) else math.inf
        self._running[self._workers.submit(task.function, *task.arguments, seconds)] = task
        return True

    def _share(self, task: Task) -> float:
        """The part of the time left that a task may take."""
        live = [other for other in self._waiting if other.model not in self.failures]
        to_come = task.cost + sum(other.cost for other in live)
        folds_left = 1 + sum(other.model == task.model for other in live)
        turns = math.ceil(folds_left / self._workers.count)
        return min(self._overdraft * self._workers.count * task.cost / to_come, 1 / turns)

    def _finish(self, future: Future[Any]) -> Iterator[tuple[Task, Any]]:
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
