"""What has been worked out from a large file, kept for as long as that file is unchanged."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import polars as pl

from ..base.errors import InputError
from .atomic import write_errors
from .manifest import digest

LARGE_BYTES = 2**24
_END_BYTES = 2**16
_KEPT_SECONDS = 30 * 24 * 3600
# SQLite and DuckDB keep their latest changes in these.
_LOGS = ("-wal", ".wal")


def cache_root() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("TABTHINK_CACHE") or user_cache_path("tabthink", False)) / "sources"


def outline(path: Path) -> str:
    """A hash of a file's size and both its ends, which costs the same at any size."""
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _END_BYTES))
        return hashlib.sha256(b"%d%b%b" % (size, start, file.read())).hexdigest()


class SourceCache:
    """A folder that only its owner can read. That of the file's earlier content is deleted."""

    def __init__(self, path: Path, *, always: bool = False) -> None:
        self._path = path.resolve()
        self.is_worthwhile = always or self._path.stat().st_size >= LARGE_BYTES
        self._version = self._current_version()

    @cached_property
    def folder(self) -> Path:
        """Raises InputError if it cannot be made."""
        root = cache_root()
        place = digest(str(self._path))[:16]
        folder = root / f"{place}-{self._version}"
        with write_errors(root):
            root.parent.mkdir(parents=True, exist_ok=True)
            root.mkdir(0o700, exist_ok=True)
            root.chmod(0o700)  # Which fails if it is someone else's.
            folder.mkdir(0o700, exist_ok=True)
            folder.touch()
        for other in root.glob(f"{'[0-9a-f]' * 16}-*"):
            with suppress(OSError):
                unused = time.time() - other.stat().st_mtime > _KEPT_SECONDS
                if other != folder and (unused or other.name.startswith(place)):
                    shutil.rmtree(other)
        return folder

    def frame(self, key: object, make: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        """Whatever goes wrong with the cache, the frame is made."""
        if not self.is_worthwhile or self._current_version() != self._version:
            return make()
        try:
            path = self.folder / f"{digest(key)[:32]}.arrow"
        except InputError:
            return make()
        with suppress(OSError, pl.exceptions.PolarsError):
            return pl.read_ipc(path.read_bytes())
        made = make()
        if self._current_version() == self._version:
            # One that is cut short has no footer, and is made again.
            with suppress(OSError):
                path.write_bytes(made.write_ipc(None, compression="lz4").getvalue())
        return made

    def _current_version(self) -> str:
        files = (self._path.with_name(self._path.name + log) for log in _LOGS)
        logs = [log.stat() for log in files if log.is_file()]
        own = self._path.stat()
        marks = [(s.st_size, s.st_mtime_ns) for s in (own, *logs) if s.st_size]
        return digest([outline(self._path), own.st_ino, own.st_ctime_ns, marks])[:16]
