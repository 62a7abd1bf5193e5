"""Workers on a Ray cluster. Arguments travel through Ray's object store, so no disk is shared."""

import logging
import os
import secrets
import site
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from ipaddress import ip_address
from pathlib import Path
from typing import Any, TypeVar, cast

from ...store.base.errors import InputError
from ...store.base.wording import option_name
from ...store.files.atomic import write_errors

T = TypeVar("T")

_RETRIES = 3
_BEYOND_LOOPBACK = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # On any system, despite its name.
_HEAD = """
import ray, sys
ray.init("local", num_cpus=int(sys.argv[1]), include_dashboard=False, logging_level="error",
         log_to_driver=False)
print(ray.get_runtime_context().gcs_address, flush=True)
sys.stdin.read()
"""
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
    try:
        ray = _import_ray(loopback=address == "local")
    except ImportError:
        raise InputError(f"{option_name('ray')} needs tabthink's extra, [ray].") from None
    with ExitStack() as stack:
        if not ray.is_initialized():
            _check_listening(address)
            if address == "local":
                loopback = ip_address(ray.util.get_node_ip_address()).is_loopback
                address = stack.enter_context(_local_cluster(count, loopback))
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
            stack.callback(ray.shutdown)
        yield stack.enter_context(closing(RayWorkers()))


def _import_ray(*, loopback: bool) -> Any:
    """Ray reads whether to stay on loopback once, as it is imported."""
    if not loopback or _BEYOND_LOOPBACK in os.environ:
        return import_module("ray")
    os.environ[_BEYOND_LOOPBACK] = "0"
    try:
        return import_module("ray")
    finally:
        del os.environ[_BEYOND_LOOPBACK]


@contextmanager
def _local_cluster(count: int, loopback: bool) -> Iterator[str]:
    """The address of a cluster in a child process, which ends when its input closes."""
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [sys.executable, "-c", _HEAD, str(count)],
            env=os.environ | head_environment(Path(home), loopback) | _shared_token(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as head,
    ):
        if not (address := head.stdout and head.stdout.readline().strip()):
            raise InputError("The local Ray cluster did not start; its error is above.")
        yield address


def _shared_token() -> dict[str, str]:
    """Have the head node admit the token that Ray presents here, which is in the real home."""
    if os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}:
        return {}
    path = Path.home() / ".ray" / "auth_token"
    if not path.exists():
        with write_errors(path):
            path.parent.mkdir(exist_ok=True)
            path.touch(0o600)
            path.write_text(secrets.token_hex())
    return {"RAY_AUTH_TOKEN_PATH": str(path)}


def head_environment(home: Path, loopback: bool = True) -> dict[str, str]:
    """What keeps a head node from calling out.

    Even with usage statistics off, it asks cloud metadata servers where it is running, unless it
    finds a cluster configuration in the home folder. So it gets a home that has one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        _BEYOND_LOOPBACK: "0" if loopback else "1",
    }


def _check_listening(address: str) -> None:
    """Ray itself would retry a wrong address for many minutes."""
    if address in ("local", "auto"):
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"{option_name('ray')} takes HOST:PORT, auto or local; got {address!r}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}.") from error
