"""Compiling a loop with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, *, fastmath: bool = False) -> F:
    """Kept on disk where numba finds a folder to write to, and else compiled in each process."""
    loop = njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):
        loop.enable_caching()
    return cast(F, loop)


def compiled_loosely(function: F) -> F:
    """For finite numbers only. Sums may be reordered, which lets them run many at a time."""
    return compiled(function, fastmath=True)


def inlined(function: F) -> F:
    return cast(F, njit(inline="always")(function))
