"""Workers on a Ray cluster. Arguments travel through Ray's object store, so no disk is shared."""

import logging
import os
import site
import socket
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from ...store.base.errors import InputError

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

    def __init__(self) -> None:
        import ray

        self.count = max(1, int(ray.cluster_resources().get("CPU", 1)))
        self._ray = ray
        self._unfinished: set[Any] = set()
        self._remote = ray.remote(_run).options(
            num_cpus=1,
            max_retries=_RETRIES,
            scheduling_strategy="SPREAD",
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
def ray_workers(address: str, count: int) -> Iterator[RayWorkers]:
    """Join the cluster at `address`, or start one of `count` cores for "local".

    A connection that the caller's program has made already is used, and left open.
    """
    with ExitStack() as stack:
        if address == "local":
            stack.enter_context(kept_on_this_machine())
        try:
            import ray
        except ImportError:
            raise InputError("--ray needs Ray. Install tabthink with its extra, [ray].") from None
        if not ray.is_initialized():
            _check_listening(address)
            local = {"num_cpus": count, "include_dashboard": False} if address == "local" else {}
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
            stack.callback(ray.shutdown)
        yield stack.enter_context(closing(RayWorkers()))


@contextmanager
def kept_on_this_machine() -> Iterator[None]:
    """An environment in which a new cluster stays on loopback. Enter it before importing Ray.

    Even with usage statistics off, a head node asks cloud metadata servers where it is running,
    unless it finds a cluster configuration in the home folder. So it gets a home that has one.
    """
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        settings = {
            "HOME": home,
            "USERPROFILE": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback only.
        }
        before = {name: os.environ[name] for name in settings if name in os.environ}
        os.environ.update(settings)
        try:
            yield
        finally:
            for name in settings:
                del os.environ[name]
            os.environ.update(before)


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
