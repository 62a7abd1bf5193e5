"""JSON Lines, a block at a time, and other JSON whole. A key that holds only numbers is typed."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ...base.errors import InputError
from ...base.events import Listener, Notice
from ...files.limits import check_columns, check_lengths
from ...files.stream import TextFile
from .frames import as_text
from .json_layouts import rows_of
from .reader import Block, Reader

_BLOCK_CELLS = 200_000
_SPACE = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder()
Record = dict[str, str | int | float | None]


class JsonReader(Reader):
    def __init__(self, file: TextFile, header: bool, listener: Listener) -> None:
        self._file = file
        self._whole: list[Any] | None = None
        if self._has_lines():
            self.unit = "line"
        else:
            values = self._parse(file.read(), 1)

            def assumed(text: str) -> None:
                listener(Notice(f"{file.name}: {text}", "warning", file.name))

            self._whole = rows_of(values[0] if len(values) == 1 else values, header, assumed)
        # A key may first appear, or first hold text, on the last line.
        kinds: dict[str, set[type]] = defaultdict(set)
        self.known_rows = 0
        for records in self._records():
            for _, record in records:
                for key, value in record.items():
                    kinds[key].add(type(value))
            check_columns(file.name, len(kinds))
            self.known_rows += len(records)
        if not kinds:
            raise file.error("is empty. It needs at least one JSON object.")
        self.columns = list(kinds)
        self._types = {key: _column_type(found) for key, found in kinds.items()}

    def blocks(self) -> Iterator[Block]:
        size = _BLOCK_CELLS // len(self.columns)
        for records in self._records():
            for at in range(0, len(records), size):
                numbers, rows = zip(*records[at : at + size], strict=True)
                frame = pl.DataFrame([self._column(name, rows) for name in self.columns])
                check_lengths(frame, np.array(numbers), self._file.name, self.unit)
                yield frame, np.array(numbers)

    def _column(self, name: str, rows: tuple[Record, ...]) -> pl.Series:
        cells = [row.get(name) for row in rows]
        if self._types[name] == pl.String:
            cells = [None if cell is None else as_text(cell) for cell in cells]
        return pl.Series(name, cells, self._types[name])

    def _has_lines(self) -> bool:
        """Whether the first line is a whole object, and not the whole of a .json file."""
        blocks = self._file.blocks(math.inf)
        lines = (line for _, text in blocks for line in text.split("\n") if line.strip())
        first = next(lines, "")
        named = self._file.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
        try:
            return bool(named or next(lines, "")) and isinstance(json.loads(first), dict)
        except (ValueError, RecursionError):
            return False

    def _records(self) -> Iterator[list[tuple[int, Record]]]:
        if self._whole is not None:
            yield [(number, self._record(row, number)) for number, row in enumerate(self._whole)]
            return
        for first, text in self._file.blocks():
            yield [
                (number, self._record(row, number))
                for number, line in enumerate(text.split("\n"), first)
                for row in self._parse(line, number)
            ]

    def _record(self, row: Any, number: int) -> Record:
        if not isinstance(row, dict):
            raise InputError(
                f"{self._file.name}, {self.unit} {number}: a row must be an object, such as "
                '{"age": 41}, or an array with one value for each name in the header.',
                file=self._file.name,
                line=number if self._whole is None else None,
            )
        return dict(flattened(row, ""))

    def _parse(self, text: str, line: int) -> list[Any]:
        """The values that follow each other in the text."""
        values, at = [], 0
        try:
            while (space := _SPACE.match(text, at)) and space.end() < len(text):
                value, at = _DECODER.raw_decode(text, space.end())
                values.append(value)
        except (ValueError, RecursionError) as error:
            cause = f"this is not valid JSON ({getattr(error, 'msg', error)})."
            raise self._file.error(cause, line + getattr(error, "lineno", 1) - 1) from error
        return values


def _column_type(kinds: set[type]) -> type[pl.DataType]:
    if str in kinds or kinds == {type(None)}:
        return pl.String
    return pl.Float64 if float in kinds else pl.Int64


def flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        name = prefix + (as_text(key.strip()) or "column")
        if isinstance(value, dict) and name.count(".") < 8:
            yield from flattened(value, name + ".")
        elif isinstance(value, str):
            yield name, value.strip() or None
        elif value is None or value != value:
            yield name, None
        # A whole number that a float cannot hold is kept as text, which loses no digit.
        elif type(value) is float or (type(value) is int and abs(value) <= 2**53):
            yield name, value
        else:
            yield name, json.dumps(value, ensure_ascii=False)
