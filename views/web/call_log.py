"""Following a journal as it grows, without keeping its prompts and replies in memory."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import polars as pl
from pydantic import TypeAdapter, ValidationError

from ...store.errors import InputError
from ...store.journal import CALL_COLUMNS, FILE, Call

_CALL = TypeAdapter(Call)
_BRIEF = {name: kind for name, kind in CALL_COLUMNS.items() if name not in ("prompt", "reply")}
_INDEX = pl.Schema({"offset": pl.Int64(), **_BRIEF})
_BLOCK_BYTES = 2**24


class CallLog:
    def __init__(self, run_path: Path) -> None:
        self.path = run_path / FILE
        self._lock, self._read_to, self._index = Lock(), 0, pl.DataFrame(schema=_INDEX)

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
        offsets = self.index().filter(pl.col("key").is_in(list(keys)))["offset"]
        calls = []
        if len(offsets):
            with self.path.open("rb") as file:
                for offset in offsets:
                    file.seek(offset)
                    calls.append(vars(_CALL.validate_json(file.readline())))
        return pl.DataFrame(calls, schema=CALL_COLUMNS)

    def _catch_up(self) -> None:
        with self.path.open("rb") as file:
            if file.seek(0, 2) < self._read_to:
                self._read_to, self._index = 0, self._index.clear()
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


def _indexed(lines: list[bytes], offset: int) -> pl.DataFrame:
    calls: dict[int, dict[str, Any]] = {}
    for line in lines:
        with suppress(ValidationError):  # A line that a crash tore.
            call = _CALL.validate_json(line)
            calls[call.call] = vars(call) | {"offset": offset}
        offset += len(line)
    return pl.DataFrame({name: [call[name] for call in calls.values()] for name in _INDEX}, _INDEX)
