"""Compiling a loop with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Kept on disk where numba finds a folder to write to, and else compiled in each process."""
    loop = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        loop.enable_caching()
    return cast(F, loop)


def inlined(function: F) -> F:
    return cast(F, njit(inline="always")(function))
