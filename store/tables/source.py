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
from ..base.wording import quoted
from ..files.limits import check_cells
from ..files.stream import File, TextFile
from .cells.conventions import SAMPLE_ROWS, Conventions
from .formats.delimited import DelimitedReader
from .formats.frames import FrameReader
from .formats.json_rows import JsonReader
from .formats.parts import PartsReader, find_parts
from .formats.reader import Block, Reader
from .formats.streams import SnapshotReader, query_reader
from .names import find_column
from .options import DEFAULT_OPTIONS, ReadOptions
from .raw import RawTable

__all__ = ["RawTable", "TableSource", "open_table"]

WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HASHED_ROWS = 10_000


class TableSource:
    """A table that can be read whole or in batches, any number of times."""

    number: int | None = None
    """Its position among the tables of its file, if one was asked for."""

    def __init__(self, name: str, reader: Reader, options: ReadOptions, *files: File) -> None:
        self.name, self.columns, self.options = name, reader.columns, options
        self.layout, self.tables = reader.layout, reader.tables
        self._reader, self._files = reader, files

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

    def totals(self) -> RawTable:
        """The rows that were set apart as totals, to be read as the other rows are."""
        frame, lines = self._joined(list(self._reader.totals()))
        return self._table(frame, lines, self._conventions)

    def count(self) -> int:
        """The number of rows. For a text file this is a full pass, which finds any broken row."""
        if self._reader.known_rows is None:
            self._reader.known_rows = sum(len(lines) for _, lines in self._reader.blocks())
        return self._reader.known_rows

    def fingerprint(self) -> str:
        """A hash of the content and the options that change its reading, not of the path."""
        digest = hashlib.sha256(repr(tuple(self.options.identity().values())).encode())
        if self._files and not isinstance(self._reader, PartsReader):
            digest.update(self._files[0].digest().encode())
            return digest.hexdigest()
        for number, raw in enumerate(self.batches(_HASHED_ROWS)):
            if not number:
                digest.update(repr(list(raw.frame.schema.items())).encode())
            # polars' own row hashes change between its versions.
            storable = raw.frame.with_columns(pl.selectors.duration().to_physical())
            digest.update(storable.write_csv().encode())
        return digest.hexdigest()

    @cached_property
    def _conventions(self) -> Conventions:
        if self._reader.apart:
            return Conventions()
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
        for file in self._files:
            file.check_unchanged()
        unit, named = self._reader.unit, self._reader.named
        return RawTable(
            frame, lines, self.name, unit, named, self.options, conventions, self.layout
        )


def open_table(
    data: object,
    options: ReadOptions = DEFAULT_OPTIONS,
    listener: Listener = warn,
    *,
    name: str = "the data",
    number: int | None = None,
) -> TableSource:
    """Open a file, a folder, a pattern, or a table in memory, which messages call `name`.

    `number` is the table's position, from 0, among those of a CSV or a sheet.
    """
    if isinstance(data, TableSource):
        return data
    said: set[Event] = set()

    def once(event: Event) -> None:
        if event not in said:
            said.add(event)
            listener(event)

    if not isinstance(data, str | os.PathLike):
        reader = query_reader(data, name, once) or FrameReader(data, name, once)
        return TableSource(name, reader, options)
    if re.match(r"(?:https?|ftp|s3|gs):/", str(data)):
        raise InputError(f"{data} is an address. Download the file, and give its path.")
    if re.match(r"(?i)postgres(?:ql)?(?:\+\w+)?:[/\\]", str(data)):
        raise InputError("Only ask, describe, report and mcp read PostgreSQL. Give a file here.")
    path = Path(os.path.expanduser(data))  # noqa: PTH111 (pathlib raises on an unknown user)
    if parts := find_parts(path, once):
        files = [File(part) for part in parts]
        readers = [(file.name, _reader(file, options, once), parts[file.path]) for file in files]
        return TableSource(str(path), PartsReader(readers), options, *files)
    file = File(path)
    if b"DUCK" in file.magic or file.magic.startswith(b"SQLite"):
        from .formats.databases import open_database

        if database := open_database(path):
            options.refuse_place(file.name)
            table = database.find(options.table)
            reader = SnapshotReader(database.columns(table), database.frames(table))
            return TableSource(f"{path} (table {quoted(table)})", reader, options)
    source = TableSource(file.name, _reader(file, options, once, number), options, file)
    source.number = number
    return source


def _reader(
    file: File, options: ReadOptions, listener: Listener, number: int | None = None
) -> Reader:
    """Content decides the format."""
    if file.magic.startswith(WORKBOOK_MAGIC):
        from .formats.excel import ExcelReader
        from .formats.workbook import Workbook

        return ExcelReader(Workbook(file), options, listener, number)
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    if file.magic.startswith(b"PAR1\x15") or suffix in (".parquet", ".pq"):
        from .formats.parquet import ParquetReader

        options.refuse_place(file.name)
        return ParquetReader(file, listener)
    text = TextFile(file, options.encoding, listener)
    start = "".join(next(text.blocks(math.inf), (1, ""))[1][:1000].split()).lower()
    if suffix in (".json", ".jsonl", ".ndjson") or start.startswith(('{"', '[{"')):
        options.refuse_place(file.name)
        return JsonReader(text, options.header, listener)
    if start.startswith(("<!doctype", "<html", "<?xml", "<table", "%pdf-")):
        raise file.error("is a web page or a document. Save its table as CSV.")
    return DelimitedReader(text, options, listener, number)
