"""CSV and TSV, a block at a time, with the line of every row."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

import numpy as np
import polars as pl

from ..arrays import Ints
from ..errors import InputError
from ..events import Listener, Notice
from .dialect import ONE_COLUMN, BrokenQuoteError, find_separator, split_record
from .header import SAMPLE_ROWS, find_header
from .limits import MAX_CELL_CHARACTERS, MAX_COLUMNS, cell_too_long, check_columns
from .reader import Block, Reader
from .stream import TextFile
from .wording import counted, places, quoted

_BLOCK_CHARACTERS = 2**21
_SEPARATOR_LINE = re.compile(r'"?sep=([,;|\t])"?\s*', re.IGNORECASE)
_ODDITIES = {
    "empty": Notice("skipped {rows} with no values ({where})."),
    "header": Notice("skipped the header where it is repeated ({where})."),
    "short": Notice(
        "{rows} with fewer cells than the header ({where}). The last columns were read as "
        "missing there; check that the file is whole and no cell was dropped.",
        "warning",
    ),
    "swallowed": Notice(
        "a quoted cell runs over lines that look like rows ({where}). If its quote is a stray "
        "one, remove it, or those rows are lost.",
        "warning",
    ),
}


class _Pass:
    """One reading of the file: how far it has come, and the odd rows it has met."""

    def __init__(self, file: TextFile, text: TextIO) -> None:
        self.file, self.text = file, text
        self.line = 0
        self.odd: dict[str, tuple[int, list[int]]] = {}

    def lines(self, held: list[str] | None = None) -> Iterator[str]:
        """The held lines, then the rest of the file."""
        for line in held or ():
            self.line += 1
            yield line
        while line := self.file.line(self.text, self.line + 1):
            self.line += 1
            yield line.removesuffix("\n")

    def block(self) -> str:
        block = self.text.read(_BLOCK_CHARACTERS)
        return block + self.file.line(self.text, self.line + block.count("\n") + 1)

    def note(self, kind: str, lines: list[int]) -> None:
        if lines:
            count, first = self.odd.get(kind, (0, []))
            self.odd[kind] = count + len(lines), (first + lines[:10])[:10]


class DelimitedReader(Reader):
    unit = "line"
    separator: str

    def __init__(self, file: TextFile, listener: Listener) -> None:
        self._file, self._listener = file, listener
        with file.open() as text:
            head = _Pass(file, text).block().split("\n", 10 * SAMPLE_ROWS)[: 10 * SAMPLE_ROWS]
        declared = _SEPARATOR_LINE.fullmatch(head[0])
        self.separator = declared[1] if declared else find_separator(head)
        rows, ends, size = [], [], 0
        with file.open() as text:
            reading = _Pass(file, text)
            lines = islice(reading.lines(), 1 if declared else 0, None)
            for line in islice(lines, 10 * SAMPLE_ROWS):
                rows.append(self._record(line, lines, reading))
                ends.append(reading.line)
                size += len(line) + (_BLOCK_CHARACTERS // SAMPLE_ROWS if line else 0)
                if size > 2 * _BLOCK_CHARACTERS and len(rows) > 3:
                    break
        self._header = find_header(rows, file.name, listener)
        self._header_line = ends[self._header.row]
        self._width = len(rows[self._header.row])
        self.columns = self._header.names
        self._written = rows[self._header.row][self._header.start : self._header.stop]

    def blocks(self) -> Iterator[Block]:
        with self._file.open() as text:
            reading = _Pass(self._file, text)
            for _ in islice(reading.lines(), self._header_line):
                pass
            while block := reading.block().removesuffix("\x1a"):
                frame, lines = self._regular(block, reading) or self._irregular(block, reading)
                yield self._tidy(frame, lines, reading)
        for kind, (count, first) in reading.odd.items():
            notice = _ODDITIES[kind]
            said = notice.text.format(
                rows=counted(count, "row"), where=places("line", first, count)
            )
            self._listener(Notice(f"{self._file.name}: {said}", notice.level))

    def _regular(self, block: str, reading: _Pass) -> Block | None:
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
        reading.line += len(lines)
        return frame[:, start:stop], np.arange(reading.line - len(lines), reading.line) + 1

    def _irregular(self, block: str, reading: _Pass) -> Block:
        held = block.removesuffix("\n").split("\n")
        start, stop = self._header.start, self._header.stop
        last, lines = reading.line + len(held), reading.lines(held)
        rows, numbers = [], []
        while reading.line < last:
            line = next(lines)
            number = reading.line
            cells = self._record(line, lines, reading) if line else []
            if not any(cells):
                reading.note("empty", [number])
                continue
            if any(cells[stop:]) or any(cells[:start]):
                raise self._too_many(cells, number)
            if len(cells) < stop:
                reading.note("short", [number])
            if reading.line > number and self._swallows_rows(cells):
                reading.note("swallowed", [number])
            rows.append(cells[start:stop] + [""] * (stop - max(start, len(cells))))
            numbers.append(number)
            # Short rows are padded, so a block of them could grow far beyond its size in the file.
            if len(rows) * stop > 20 * _BLOCK_CHARACTERS:
                raise InputError(
                    f"{self._file.name}, line {number}: the rows have far fewer cells than the "
                    f"header's {stop:,}. Check the header and the separator."
                )
        columns = zip(*rows, strict=True) if rows else [()] * len(self.columns)
        frame = pl.DataFrame(
            [pl.Series(str(at), cells, dtype=pl.String) for at, cells in enumerate(columns)]
        )
        return frame.select(pl.all().replace("", None)), np.array(numbers, dtype=np.int64)

    def _tidy(self, frame: pl.DataFrame, lines: Ints, reading: _Pass) -> Block:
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
            reading.note(kind, lines[skipped].tolist())
            frame, lines = frame.filter(~skipped), lines[~skipped]
        frame.columns = self.columns
        return frame, lines

    def _record(self, line: str, following: Iterator[str], reading: _Pass) -> list[str]:
        place = f"{self._file.name}, line {reading.line}"
        if len(line) > MAX_COLUMNS and '"' not in line:
            check_columns(place, line.count(self.separator) + 1)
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
