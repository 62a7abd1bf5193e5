"""JSON Lines, or one JSON array of objects. Values become text, like the cells of a CSV file."""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from ...base.errors import InputError
from ...files.limits import MAX_CELL_CHARACTERS, cell_too_long, check_columns
from ...files.stream import TextFile
from .reader import Block, Reader

_BLOCK_CELLS = 200_000
_BLOCK_CHARACTERS = 2**23
Record = dict[str, str | None]


class JsonReader(Reader):
    def __init__(self, file: TextFile) -> None:
        self._file = file
        with file.open() as text:
            self._is_array = text.read(1000).lstrip().startswith("[")
        self.unit = "row" if self._is_array else "line"
        # A key may first appear on the last line.
        keys: Record = {}
        self.known_rows = 0
        for _, record in self._records():
            keys.update(record)
            check_columns(file.name, len(keys))
            self.known_rows += 1
        if not keys:
            raise InputError(f"{file.name} is empty. It needs at least one JSON object.")
        self.columns = list(keys)

    def blocks(self) -> Iterator[Block]:
        held: dict[int, Record] = {}
        size = 0
        for line, record in self._records():
            held[line] = record
            size += sum(len(cell) for cell in record.values() if cell)
            if len(held) * len(self.columns) >= _BLOCK_CELLS or size > _BLOCK_CHARACTERS:
                yield self._block(held)
                held, size = {}, 0
        yield self._block(held)

    def _block(self, held: dict[int, Record]) -> Block:
        cells = {name: [record.get(name) for record in held.values()] for name in self.columns}
        frame = pl.DataFrame(cells, schema=dict.fromkeys(self.columns, pl.String))
        return frame, np.array(list(held), dtype=np.int64)

    def _records(self) -> Iterator[tuple[int, Record]]:
        for number, value in self._values():
            place = f"{self._file.name}, {self.unit} {number}"
            if not isinstance(value, dict):
                raise InputError(f'{place}: a row must be a JSON object, such as {{"age": 41}}.')
            yield number, dict(_flattened(value, "", place))

    def _values(self) -> Iterator[tuple[int, Any]]:
        with self._file.open() as text:
            if self._is_array:
                yield from enumerate(self._parse(text.read(), 1))
                return
            for number in count(1):
                if not (line := self._file.line(text, number)):
                    return
                if line.strip():
                    yield number, self._parse(line.rstrip(), number)

    def _parse(self, text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            line += getattr(error, "lineno", 1) - 1
            raise InputError(
                f"{self._file.name}, line {line}: this is not valid JSON "
                f"({getattr(error, 'msg', error)}). Write one object on each line."
            ) from error


def _flattened(record: dict[str, Any], prefix: str, place: str) -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        name = prefix + (_encodable(key.strip()) or "column")
        if isinstance(value, dict) and name.count(".") < 8:
            yield from _flattened(value, name + ".", place)
        elif isinstance(value, str):
            if len(value) > MAX_CELL_CHARACTERS:
                raise cell_too_long(place)
            yield name, _encodable(value.strip()) or None
        elif type(value) in (int, float):
            yield name, repr(value)
        else:
            yield name, None if value is None else _encodable(json.dumps(value, ensure_ascii=False))


def _encodable(text: str) -> str:
    # JSON can spell half of a surrogate pair, which UTF-8 cannot hold.
    return text if text.isascii() else text.encode(errors="replace").decode()
