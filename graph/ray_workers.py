"""Workers on a Ray cluster. Arguments travel through Ray's object store, so no disk is shared."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from ..store.errors import InputError

T = TypeVar("T")

_RETRIES = 3
# In a worker: the latest shared values, since unpickling a pool costs more than a batch does.
_fetched: dict[str, Any] = {}
_MOST_FETCHED = 4


@dataclass(frozen=True)
class _Shared:
    reference: Any

    def fetch(self) -> Any:
        import ray

        key = self.reference.hex()
        if key not in _fetched:
            if len(_fetched) >= _MOST_FETCHED:
                del _fetched[next(iter(_fetched))]
            _fetched[key] = ray.get(self.reference)
        return _fetched[key]


def _run(function: Callable[..., T], *arguments: Any) -> T:
    return function(*(each.fetch() if isinstance(each, _Shared) else each for each in arguments))


class RayWorkers:
    """Ray runs a task again if its worker or node dies; tasks are pure, so that is safe."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        import ray

        self.count = max(1, int(ray.cluster_resources().get("CPU", 1)))
        self._ray = ray
        self._unfinished: set[Any] = set()
        self._remote = ray.remote(_run).options(
            num_cpus=1,
            max_retries=_RETRIES,
            scheduling_strategy="SPREAD",
            runtime_env={"env_vars": dict(environment)},
        )

    def share(self, value: T) -> T:
        return cast(T, _Shared(self._ray.put(value)))

    def submit(self, function: Callable[..., T], /, *arguments: Any) -> Future[T]:
        reference = self._remote.remote(function, *arguments)
        self._unfinished.add(reference)
        outcome: Future[T] = Future()
        outcome.set_running_or_notify_cancel()

        def finish(done: Future[T]) -> None:
            self._unfinished.discard(reference)
            if (error := done.exception()) is None:
                outcome.set_result(done.result())
            else:  # The task's own error, as the local workers would give it.
                outcome.set_exception(getattr(error, "cause", None) or error)

        reference.future().add_done_callback(finish)
        return outcome

    def close(self) -> None:
        for reference in list(self._unfinished):
            self._ray.cancel(reference, force=True)


@contextmanager
def ray_workers(address: str, count: int, environment: Mapping[str, str]) -> Iterator[RayWorkers]:
    """Join the cluster at `address`, or start one of `count` cores for "local".

    A connection that the caller's program has made already is used, and left open.
    """
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray. Install tabthink with its extra, [ray].") from None
    joining = not ray.is_initialized()
    if joining:
        local = {"num_cpus": count, "include_dashboard": False} if address == "local" else {}
        _check_listening(address)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
    workers = RayWorkers(environment)
    try:
        yield workers
    finally:
        workers.close()
        if joining:
            ray.shutdown()


def _check_listening(address: str) -> None:
    """Ray itself would retry a wrong address for many minutes."""
    if address in ("local", "auto"):
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--ray takes HOST:PORT, auto or local; got {address!r}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}.") from error
