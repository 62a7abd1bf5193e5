"""The one path by which every command and the Python interface read a table."""

import hashlib
import math
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ..base.arrays import Ints
from ..base.errors import InputError
from ..base.events import Event, Listener, warn
from ..files.limits import check_cells
from ..files.stream import File, TextFile
from .cells.conventions import SAMPLE_ROWS, Conventions
from .formats.delimited import DelimitedReader
from .formats.frames import FrameReader
from .formats.json_rows import JsonReader
from .formats.reader import Block, Reader
from .names import find_column
from .options import DEFAULT_OPTIONS, ReadOptions
from .raw import RawTable

__all__ = ["RawTable", "TableSource", "open_table"]


class TableSource:
    """A table that can be read whole or in batches, any number of times."""

    def __init__(self, name: str, reader: Reader, options: ReadOptions, file: File | None) -> None:
        self.name, self.columns, self.options = name, reader.columns, options
        self._reader, self._file = reader, file

    def find(self, name: str) -> str:
        return find_column(name, self.columns, self.name)

    def read(self) -> RawTable:
        check_cells(self.name, self._reader.known_rows or 0, len(self.columns))
        blocks, rows = [], 0
        for block in self._reader.blocks():
            blocks.append(block)
            rows += len(block[1])
            check_cells(self.name, rows, len(self.columns))
        frame, lines = self._joined(blocks)
        return self._table(frame, lines, Conventions(frame, self._reader.separator))

    def batches(self, rows: int) -> Iterator[RawTable]:
        """Exactly `rows` rows at a time, but for the last batch, in bounded memory."""
        if rows < 1:
            raise ValueError(f"A batch needs at least one row; got {rows}.")
        held: list[Block] = []
        for block in self._reader.blocks():
            held.append(block)
            total = sum(len(lines) for _, lines in held)
            if total >= rows:
                frame, lines = self._joined(held)
                whole = total - total % rows
                for at in range(0, whole, rows):
                    yield self._table(
                        frame.slice(at, rows), lines[at : at + rows], self._conventions
                    )
                held = [(frame.slice(whole), lines[whole:])]
        frame, lines = self._joined(held)
        if len(lines):
            yield self._table(frame, lines, self._conventions)

    def count(self) -> int:
        """The number of rows. For a text file this is a full pass, which finds any broken row."""
        if self._reader.known_rows is None:
            self._reader.known_rows = sum(len(lines) for _, lines in self._reader.blocks())
        return self._reader.known_rows

    def fingerprint(self) -> str:
        """A hash of the content and the options that change its reading, not of the path."""
        digest = hashlib.sha256(repr(tuple(self.options.identity().values())).encode())
        if self._file is not None:
            digest.update(self._file.digest().encode())
            return digest.hexdigest()
        for frame, _ in self._reader.blocks():
            digest.update(repr(list(frame.schema.items())).encode())
            for part in frame.iter_slices():
                # polars' own row hashes change between its versions.
                storable = part.with_columns(pl.selectors.duration().to_physical())
                digest.update(storable.write_csv().encode())
        return digest.hexdigest()

    @cached_property
    def _conventions(self) -> Conventions:
        blocks: list[Block] = []
        for block in self._reader.blocks():
            blocks.append(block)
            if sum(len(lines) for _, lines in blocks) >= SAMPLE_ROWS:
                break
        return Conventions(self._joined(blocks)[0], self._reader.separator)

    def _joined(self, blocks: list[Block]) -> Block:
        if not blocks:
            return pl.DataFrame(schema=dict.fromkeys(self.columns, pl.String)), np.arange(0)
        if len(blocks) == 1:
            return blocks[0]
        frames, lines = zip(*blocks, strict=True)
        return pl.concat(frames, rechunk=True), np.concatenate(lines)

    def _table(self, frame: pl.DataFrame, lines: Ints, conventions: Conventions) -> RawTable:
        if self._file is not None:
            self._file.check_unchanged()
        reader = self._reader
        return RawTable(
            frame, lines, self.name, reader.unit, reader.named, self.options, conventions
        )


def open_table(
    data: object,
    options: ReadOptions = DEFAULT_OPTIONS,
    listener: Listener = warn,
    *,
    name: str = "the data",
) -> TableSource:
    """Open a file or a table in memory, which messages call `name`. Content decides the format."""
    if isinstance(data, TableSource):
        return data
    said: set[Event] = set()

    def once(event: Event) -> None:
        if event not in said:
            said.add(event)
            listener(event)

    if not isinstance(data, str | os.PathLike):
        return TableSource(name, FrameReader(data, name, once), options, None)
    if re.match(r"(?:https?|ftp|s3|gs):/", str(data)):
        raise InputError(f"{data} is an address. Download the file, and give its path.")
    file = File(Path(os.path.expanduser(data)))  # noqa: PTH111 (pathlib raises on an unknown user)
    return TableSource(file.name, _reader(file, options, once), options, file)


def _reader(file: File, options: ReadOptions, listener: Listener) -> Reader:
    if file.magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from .formats.excel import ExcelReader

        return ExcelReader(file, options, listener)
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    if file.magic.startswith(b"PAR1\x15") or suffix in (".parquet", ".pq"):
        from .formats.parquet import ParquetReader

        return ParquetReader(file, listener)
    text = TextFile(file, options.encoding, listener)
    start = "".join(next(text.blocks(math.inf), (1, ""))[1][:1000].split()).lower()
    if suffix in (".json", ".jsonl", ".ndjson") or start.startswith(('{"', '[{"')):
        return JsonReader(text, options.header, listener)
    if start.startswith(("<!doctype", "<html", "<?xml", "<table", "%pdf-")):
        raise file.error("is a web page or a document. Save its table as CSV.")
    return DelimitedReader(text, options.header, listener)
