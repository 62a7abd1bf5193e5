"""Following a journal as it grows, without keeping its prompts and replies in memory."""

import mmap
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO

import polars as pl
from pydantic import TypeAdapter, ValidationError

from ...store.base.errors import InputError
from ...store.runs.journal import CALL_COLUMNS, FILE, Call

_CALL = TypeAdapter(Call)
_BRIEF = {name: kind for name, kind in CALL_COLUMNS.items() if name not in ("prompt", "reply")}
_INDEX = pl.Schema({"offset": pl.Int64(), **_BRIEF})
_BLOCK_BYTES = 2**24


class CallLog:
    def __init__(self, run_path: Path) -> None:
        self.path = run_path / FILE
        self._lock, self._read_to, self._index = Lock(), 0, pl.DataFrame(schema=_INDEX)
        self._first_line = b""

    def index(self) -> pl.DataFrame:
        """A line for each attempt so far, in order. Only the file's new lines are read."""
        with self._lock:
            try:
                self._catch_up()
            except FileNotFoundError:
                self._read_to, self._index = 0, self._index.clear()
            except OSError as error:
                raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
            return self._index

    def attempts(self, keys: Iterable[str]) -> pl.DataFrame:
        """Every attempt at these requests, whole, as `read_calls` gives them."""
        keys = list(keys)
        # Indexing a long journal takes seconds, which the first row to be opened need not wait for.
        offsets = (
            self.index().filter(pl.col("key").is_in(keys))["offset"] if self._read_to else None
        )
        calls: dict[int, Call] = {}
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            for offset in _search(file, keys) if offsets is None else offsets:
                file.seek(offset)
                with suppress(ValidationError):
                    if (call := _CALL.validate_json(file.readline())).key in keys:
                        calls[call.call] = call
        return pl.DataFrame([vars(calls[number]) for number in sorted(calls)], schema=CALL_COLUMNS)

    def _catch_up(self) -> None:
        with self.path.open("rb") as file:
            # The first line holds a time, so it differs if the run was deleted and made again.
            if (first := file.readline()) != self._first_line:
                self._first_line, self._read_to, self._index = first, 0, self._index.clear()
            offset, blocks = file.seek(self._read_to), []
            while lines := file.readlines(_BLOCK_BYTES):
                whole = lines if lines[-1].endswith(b"\n") else lines[:-1]
                blocks.append(_indexed(whole, offset))
                offset += sum(map(len, whole))
                if whole is not lines:  # The writer is in the middle of it.
                    break
        if offset > self._read_to:
            # An attempt's last line replaces the one that announced it.
            joined = pl.concat([self._index, *blocks]).unique("call", keep="last")
            self._read_to, self._index = offset, joined.sort("call")


def _search(file: BinaryIO, keys: list[str]) -> list[int]:
    """Where the lines start that hold one of these keys."""
    starts = set()
    if file.seek(0, 2):
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            for key in map(str.encode, set(keys)):
                found = content.find(key, 0)
                while found >= 0:
                    starts.add(content.rfind(b"\n", 0, found) + 1)
                    found = content.find(key, found + 1)
    return sorted(starts)


def _indexed(lines: list[bytes], offset: int) -> pl.DataFrame:
    calls: dict[int, dict[str, Any]] = {}
    for line in lines:
        with suppress(ValidationError):  # A line that a crash tore.
            call = _CALL.validate_json(line)
            calls[call.call] = vars(call) | {"offset": offset}
        offset += len(line)
    return pl.DataFrame({name: [call[name] for call in calls.values()] for name in _INDEX}, _INDEX)
