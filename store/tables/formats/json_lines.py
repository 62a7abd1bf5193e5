"""JSON Lines, or one JSON array of objects. Values become text, like the cells of a CSV file."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ...base.errors import InputError
from ...files.limits import check_columns, check_lengths
from ...files.stream import TextFile
from .frames import as_text
from .reader import Block, Reader

_BLOCK_CELLS = 200_000


class JsonReader(Reader):
    def __init__(self, file: TextFile, is_array: bool) -> None:
        self._file, self._is_array = file, is_array
        self.unit = "row" if is_array else "line"
        # A key may first appear on the last line.
        keys: dict[str, Any] = {}
        self.known_rows = 0
        for records in self._records():
            for record in records.values():
                keys.update(record)
            check_columns(file.name, len(keys))
            self.known_rows += len(records)
        if not keys:
            raise file.error("is empty. It needs at least one JSON object.")
        self.columns = list(keys)

    def blocks(self) -> Iterator[Block]:
        size = _BLOCK_CELLS // len(self.columns)
        for records in self._records():
            rows, lines = list(records.values()), np.fromiter(records, np.int64)
            for at in range(0, len(rows), size):
                frame = pl.from_dicts(rows[at : at + size], dict.fromkeys(self.columns, pl.String))
                check_lengths(frame, lines[at:], self._file.name, self.unit)
                yield frame, lines[at : at + size]

    def _records(self) -> Iterator[dict[int, dict[str, Any]]]:
        if self._is_array:
            rows = enumerate(self._parse(self._file.read(), 1))
            yield {number: self._record(row, number) for number, row in rows}
            return
        for first, text in self._file.blocks():
            lines = ((n, line) for n, line in enumerate(text.split("\n"), first) if line.strip())
            yield {n: self._record(self._parse(line, n), n) for n, line in lines}

    def _record(self, row: Any, number: int) -> dict[str, Any]:
        if not isinstance(row, dict):
            name = self._file.name
            text = f'{name}, {self.unit} {number}: a row must be an object, such as {{"age": 41}}.'
            raise InputError(text, file=name, line=None if self._is_array else number)
        return dict(_flattened(row, ""))

    def _parse(self, text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            cause = f"this is not valid JSON ({getattr(error, 'msg', error)})."
            raise self._file.error(cause, line + getattr(error, "lineno", 1) - 1) from error


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        name = prefix + (as_text(key.strip()) or "column")
        if isinstance(value, dict) and name.count(".") < 8:
            yield from _flattened(value, name + ".")
        elif type(value) in (str, int, float):
            yield name, as_text(value).strip() or None
        else:
            yield name, None if value is None else as_text(json.dumps(value, ensure_ascii=False))
