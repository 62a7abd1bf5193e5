"""Where CPU-bound tasks run: in this process, in worker processes, or on a Ray cluster."""

import math
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from multiprocessing import current_process
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

# One thread a worker: beside a busy core, spinning OpenMP threads slow a fit fifty-fold.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "PASSIVE",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
}

CALLER_WAITS = ContextVar("caller_waits", default=False)
"""Whether the event loop serves one blocking call alone, so that work on it holds up no one."""


class Workers(Protocol):
    """Runs module-level functions on picklable arguments."""

    @property
    def count(self) -> int:
        """How many tasks run at once."""

    def share(self, value: T) -> T:
        """A stand-in for a large argument of many tasks. Pass it to `submit`; never read it."""

    def submit(self, function: Callable[..., T], /, *arguments: Any) -> Future[T]: ...


class InProcess:
    """Runs each task at once, in the caller's thread."""

    count = 1

    def share(self, value: T) -> T:
        return value

    def submit(self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Threads:
    """Threads of this process, for tasks that release the GIL and are too short to send away."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._executor = ThreadPoolExecutor(count)

    def share(self, value: T) -> T:
        return value

    def submit(self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:
        return self._executor.submit(function, *arguments)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


class Processes:
    """Worker processes, started on first use.

    Loky spawns them, since LightGBM hangs in a child forked after threaded training, and it
    needs no `__main__` guard in the user's script.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self._executor = self._start()

    def share(self, value: T) -> T:
        return value

    def submit(self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:
        try:
            future: Future[T] = self._executor.submit(function, *arguments)
        except BrokenExecutor:  # A worker that dies, of memory or a crash, breaks its executor.
            self._executor = self._start()
            future = self._executor.submit(function, *arguments)
        return future

    def _start(self) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        return ProcessPoolExecutor(self.count, env=WORKER_ENVIRONMENT, initializer=_prepare_worker)

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


def _prepare_worker() -> None:
    from joblib.externals.loky import process_executor

    # Loky takes the libraries' memory for a leak, and would replace the worker with one that has
    # to import them all again. It has no setting for this.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    # Ctrl-C reaches the whole process group; the parent alone answers it, and ends the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def count_jobs(jobs: int | None) -> int:
    """The cores to use: all of them for None or -1, all but one for -2, and so on."""
    jobs = -1 if jobs is None else int(jobs)
    if jobs > 0:
        return jobs
    from joblib import cpu_count  # Not at the top: `ask` imports this module, and needs no joblib.

    return max(1, int(cpu_count()) + 1 + jobs)


@contextmanager
def start_workers(
    jobs: int | None, ray_address: str | None = None, *, threads: bool = False
) -> Iterator[Workers]:
    """Yield workers, and end them, with any task still running, when the block is left."""
    count = count_jobs(jobs)
    if ray_address is not None:
        from .ray_cluster import ray_workers

        with ray_workers(ray_address, count) as workers:
            yield workers
    elif threads:
        with closing(Threads(count)) as local:
            yield local
    elif count == 1 or current_process().daemon:  # A daemon may have no children.
        yield InProcess()
    else:
        with closing(Processes(count)) as processes:
            yield processes
