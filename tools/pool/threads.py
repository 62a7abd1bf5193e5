"""Keeps the numerical libraries to one thread while a model works, from any number of callers."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Generic, TypeVar

from threadpoolctl import ThreadpoolController

from .registry import KINDS, model_class

T = TypeVar("T")


class Shared(Generic[T]):
    """A context that the first thread to come enters, and the last to go leaves."""

    def __init__(self, make: Callable[[], AbstractContextManager[T]]) -> None:
        self._make = make
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._holders = 0

    @contextmanager
    def hold(self) -> Iterator[T]:
        with self._lock:
            if not self._holders:
                self._value = self._stack.enter_context(self._make())
            self._holders += 1
        try:
            yield self._value
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._stack.close()


@cache
def _pools(kind: str, api: str) -> ThreadpoolController:
    # A controller sees only the libraries that are loaded, and takes milliseconds to find them.
    model_class(kind)
    return ThreadpoolController().select(user_api=api)


# Only the thread that limited OpenBLAS can lift the limit, so users' estimators take turns.
_BLAS = threading.RLock()


@contextmanager
def one_thread(kind: str) -> Iterator[None]:
    """OpenMP's count belongs to the calling thread, and BLAS's to the process."""
    with ExitStack() as stack:
        if kind == "estimator":
            stack.enter_context(_BLAS)
            stack.enter_context(_pools(kind, "blas").limit(limits=1))
        # PyTorch takes its default from OpenMP on first use, so the networks limit themselves.
        if not KINDS[kind].is_network:
            stack.enter_context(_pools(kind, "openmp").limit(limits=1))
        yield
