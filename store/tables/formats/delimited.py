"""CSV and TSV, a block at a time, with the line of every row."""

import re
from collections.abc import Iterator
from itertools import islice
from statistics import median_low

import numpy as np
import polars as pl

from ...base.arrays import Ints
from ...base.errors import InputError
from ...base.events import Listener
from ...base.wording import quoted
from ...files.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS, cell_too_long, check_columns
from ...files.stream import TextFile
from .cursor import BLOCK_CHARACTERS, Cursor
from .header import SAMPLE_ROWS, find_header
from .reader import Block, Reader
from .separator import ONE_COLUMN, BrokenQuoteError, find_separator, split_record
from .totals import without_totals

_SEPARATOR_LINE = re.compile(r'"?sep=([,;|\t])"?\s*', re.IGNORECASE)
_CODE_FENCE = "```"


class DelimitedReader(Reader):
    unit = "line"
    separator: str

    def __init__(self, file: TextFile, listener: Listener) -> None:
        self._file, self._listener = file, listener
        with file.open() as text:
            head = Cursor(file, text).block().split("\n", 10 * SAMPLE_ROWS)[: 10 * SAMPLE_ROWS]
        declared = _SEPARATOR_LINE.fullmatch(head[0])
        self.separator = (
            declared[1]
            if declared
            else find_separator([line for line in head if line.strip() != _CODE_FENCE])
        )
        rows, ends, size = [], [], 0
        with file.open() as text:
            cursor = Cursor(file, text)
            lines = islice(cursor.lines(), 1 if declared else 0, None)
            for line in islice(lines, SAMPLE_ROWS):
                rows.append(self._record(line, lines, cursor))
                ends.append(cursor.line)
                size += len(line)
                if size > BLOCK_CHARACTERS and len(rows) > 10:
                    break
        self._header = find_header(rows, file.name, listener)
        self._header_line = ends[self._header.row]
        # Some programs end every row but the header with a separator.
        widths = [len(row) for row in rows[self._header.row :] if any(row)]
        self._width = max(widths[0], median_low(widths[1:] or widths))
        self.columns = self._header.names
        self._written = rows[self._header.row][self._header.start : self._header.stop]

    def blocks(self) -> Iterator[Block]:
        return without_totals(self._blocks, self._file.name, self.unit, self._listener)

    def _blocks(self) -> Iterator[Block]:
        with self._file.open() as text:
            cursor = Cursor(self._file, text)
            for _ in islice(cursor.lines(), self._header_line):
                pass
            while block := cursor.block():
                frame, lines = self._regular(block, cursor) or self._irregular(block, cursor)
                yield self._tidy(frame, lines, cursor)
        for notice in cursor.notices():
            self._listener(notice)

    def _regular(self, block: str, cursor: Cursor) -> Block | None:
        """Parse in polars a block whose every line is one whole row with well-formed quotes."""
        if len(block) > MAX_CELL_CHARACTERS or self._width == 1 or block.startswith("\ufeff"):
            return None
        bare = lines = pl.Series(block.removesuffix("\n").split("\n"), dtype=pl.String)
        if '"' in block:
            mark = f"\\x{ord(self.separator):02x}"
            cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
            if not lines.str.contains(f"^{cell}(?:{mark}{cell})*$").all():
                return None
            bare = lines.str.replace_all('"[^"]*"', "")
        if not (bare.str.count_matches(self.separator, literal=True) == self._width - 1).all():
            return None
        frame = pl.read_csv(
            block.encode(),
            has_header=False,
            separator=self.separator,
            schema={str(position): pl.String for position in range(self._width)},
        )
        if '"' in block or lines.str.contains(r"\s").any():
            frame = frame.select(pl.all().str.strip_chars().replace("", None))
        start, stop = self._header.start, self._header.stop
        outside = frame.get_columns()[:start] + frame.get_columns()[stop:]
        if len(frame) != len(lines) or any(cells.count() for cells in outside):
            return None
        cursor.line += len(lines)
        return frame[:, start:stop], np.arange(cursor.line - len(lines), cursor.line) + 1

    def _irregular(self, block: str, cursor: Cursor) -> Block:
        held = block.removesuffix("\n").split("\n")
        start, stop = self._header.start, self._header.stop
        last, lines = cursor.line + len(held), cursor.lines(held)
        rows, numbers = [], []
        while cursor.line < last:
            line = next(lines)
            number = cursor.line
            cells = self._record(line, lines, cursor) if line else []
            if not any(cells) or (stop > 1 and line.strip() == _CODE_FENCE):
                cursor.note("empty", [number])
                continue
            if any(cells[stop:]) or any(cells[:start]):
                raise self._too_many(cells, number)
            if len(cells) < stop:
                cursor.note("short", [number])
            elif len(cells) > self._width:
                cursor.note("long", [number])
            if cursor.line > number and self._swallows_rows(cells):
                cursor.note("swallowed", [number])
            rows.append(cells[start:stop] + [""] * (stop - max(start, len(cells))))
            numbers.append(number)
            # Short rows are padded, so a block of them could grow far beyond its size in the file.
            if len(rows) * stop > 20 * BLOCK_CHARACTERS:
                raise InputError(
                    f"{self._file.name}, line {number}: the rows have far fewer cells than the "
                    f"header's {stop:,}. Check the header and the separator."
                )
        columns = zip(*rows, strict=True) if rows else [()] * len(self.columns)
        frame = pl.DataFrame(
            [pl.Series(str(at), cells, dtype=pl.String) for at, cells in enumerate(columns)]
        )
        return frame.select(pl.all().replace("", None)), np.array(numbers, dtype=np.int64)

    def _tidy(self, frame: pl.DataFrame, lines: Ints, cursor: Cursor) -> Block:
        first = frame.to_series()
        skips = {}
        if first.null_count():
            skips["empty"] = pl.all_horizontal(pl.all().is_null())
        if frame.width > 1 and (first == self._written[0]).any():
            skips["header"] = pl.all_horizontal(
                pl.nth(at).fill_null("") == name for at, name in enumerate(self._written)
            )
        for kind, test in skips.items():
            skipped = frame.select(test).to_series().to_numpy()
            cursor.note(kind, lines[skipped].tolist())
            frame, lines = frame.filter(~skipped), lines[~skipped]
        frame.columns = self.columns
        return frame, lines

    def _record(self, line: str, following: Iterator[str], cursor: Cursor) -> list[str]:
        place = f"{self._file.name}, line {cursor.line}"
        if len(line) > MAX_COLUMNS and '"' not in line:
            check_columns(place, line.rstrip(self.separator).count(self.separator) + 1)
        try:
            cells = split_record(line, following, self.separator)
        except BrokenQuoteError:
            raise InputError(
                f"{place}: a quote opens a cell and is not closed within the limit of "
                f"{MAX_CELL_CHARACTERS:,} characters a cell. Close it or remove it; a quote inside "
                'a quoted cell is written "".'
            ) from None
        if len(line) > MAX_CELL_CHARACTERS and max(map(len, cells)) > MAX_CELL_CHARACTERS:
            raise cell_too_long(place)
        return cells

    def _swallows_rows(self, cells: list[str]) -> bool:
        least = self._width - 1
        return self.separator != ONE_COLUMN and any(
            cell.count(self.separator) == least * cell.count("\n") for cell in cells if "\n" in cell
        )

    def _too_many(self, cells: list[str], line: int) -> InputError:
        start, stop = self._header.start, self._header.stop
        at = next(at for at, cell in enumerate(cells) if cell and not start <= at < stop)
        return InputError(
            f"{self._file.name}, line {line}: the row has {len(cells)} cells, but the header has "
            f"{len(self.columns)} columns, the last being {quoted(self.columns[-1])}. "
            f"{quoted(cells[at])} in column {at + 1} has no name. Put quotes around a value that "
            f"holds {self.separator!r}, or name the column."
        )
