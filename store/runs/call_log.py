"""Following a journal as it grows, without keeping its prompts and replies in memory."""

import mmap
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from threading import Lock

import polars as pl

from .journal import CALL_COLUMNS, FILE, calls_frame, read_attempts, reading, settled
from .run_folder import run_price

_BRIEF = {name: kind for name, kind in CALL_COLUMNS.items() if name not in ("prompt", "reply")}
_INDEX = pl.Schema({"offset": pl.Int64(), **_BRIEF})
_BLOCK = 10_000


class CallLog:
    def __init__(self, run_path: Path) -> None:
        self.path = run_path / FILE
        self._lock, self._index = Lock(), pl.DataFrame(schema=_INDEX)
        self._version: object = None
        self._size = 0

    def index(self) -> pl.DataFrame:
        """A line for each attempt so far, in order. Only the file's new lines are read."""
        with self._lock, reading(self.path) as file:
            # The first line holds a time, so it differs if the run was deleted and made again.
            price = run_price(self.path.parent)
            if (version := (file.readline(), price)) != self._version:
                self._version, self._size, self._index = version, 0, self._index.clear()
            if (size := file.seek(0, 2)) != self._size:
                last = self._index.select(pl.col("offset").max()).item() or 0
                found, blocks = read_attempts(file, [last], onward=True), [self._index]
                while block := list(islice(found, _BLOCK)):
                    rows = [vars(settled(call, price)) | {"offset": at} for at, call in block]
                    blocks.append(pl.DataFrame({c: [r[c] for r in rows] for c in _INDEX}, _INDEX))
                self._size = size
                sent = pl.concat(blocks).filter(pl.col("attempt") > 0)
                self._index = sent.unique("call", keep="last").sort("call")
            return self._index

    def attempts(self, keys: Iterable[str]) -> pl.DataFrame:
        """Every attempt at these requests, whole, as `read_calls` gives them."""
        keys = set(keys)
        # Indexing a long journal takes seconds, which the first row to be opened need not wait for.
        offsets = self.index().filter(pl.col("key").is_in(keys))["offset"] if self._size else None
        with reading(self.path) as file:
            if offsets is None and file.seek(0, 2):
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    offsets = pl.Series(sorted(at for key in keys for at in _lines(content, key)))
            found = read_attempts(file, () if offsets is None else offsets)
            return calls_frame(found, keys, run_price(self.path.parent))


def _lines(content: mmap.mmap, key: str) -> Iterable[int]:
    """Where the lines start that hold this key."""
    found = -1
    while (found := content.find(key.encode(), found + 1)) >= 0:
        yield content.rfind(b"\n", 0, found) + 1
