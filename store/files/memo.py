"""Keeping what was read until the files behind it change."""

from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")
Signature = tuple[tuple[str, int, int], ...]


def signature(paths: Iterable[Path]) -> Signature:
    """The name, size and time of each of these files that exists."""
    found = []
    for path in paths:
        try:
            status = path.stat()
        except OSError:
            continue
        found.append((path.name, status.st_size, status.st_mtime_ns))
    return tuple(found)


class Memo:
    """One value for each name. Threads that want the same one wait for a single build."""

    def __init__(self) -> None:
        self._values: dict[Hashable, tuple[object, Any]] = {}
        self._locks: dict[Hashable, Lock] = {}

    def get(self, name: Hashable, version: object, build: Callable[[], T]) -> T:
        with self._locks.setdefault(name, Lock()):
            if name not in self._values or self._values[name][0] != version:
                self._values[name] = version, build()
            value: T = self._values[name][1]
            return value

    def of_files(self, name: Hashable, paths: Iterable[Path], build: Callable[[], T]) -> T:
        return self.get(name, signature(sorted(paths)), build)
