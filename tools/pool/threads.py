"""Keeps the numerical libraries to one thread while a model works, from any number of callers."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from .registry import KINDS, model_class


@cache
def _pools(kind: str, api: str) -> ThreadpoolController:
    # A controller sees only the libraries that are loaded, and takes milliseconds to find them.
    model_class(kind)
    return ThreadpoolController().select(user_api=api)


# Only the thread that limited OpenBLAS can lift the limit, so its users take turns.
_BLAS = threading.RLock()


@contextmanager
def one_blas_thread(kind: str) -> Iterator[None]:
    with _BLAS, _pools(kind, "blas").limit(limits=1):
        yield


@contextmanager
def one_thread(kind: str) -> Iterator[None]:
    """OpenMP's count belongs to the calling thread, and BLAS's to the process."""
    with ExitStack() as stack:
        if kind == "estimator":
            stack.enter_context(one_blas_thread(kind))
        # PyTorch takes its default from OpenMP on first use, so the networks limit themselves.
        if not KINDS[kind].is_network:
            stack.enter_context(_pools(kind, "openmp").limit(limits=1))
        yield
