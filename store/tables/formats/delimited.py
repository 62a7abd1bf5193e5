"""CSV and TSV, a block at a time, with the line of every row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median_low

import numpy as np
import polars as pl

from ...base.arrays import Bools
from ...base.errors import InputError
from ...base.events import Listener, Notice
from ...base.wording import quoted
from ...files.limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS, check_lengths
from ...files.stream import TextFile
from ..options import ReadOptions
from .grids.grid import SAMPLE_ROWS, Looks, Records, Row, filled_counts, kind
from .grids.odd_rows import OddRows
from .grids.reader import GridReader
from .reader import Block
from .records import find_separator, parse, unclosed_quote

_SEPARATOR_LINE = re.compile(r'"?sep=([,;|\t])"?[^\S\n]*\n', re.IGNORECASE)
_CODE_FENCE = "```"
_COMMENT = r"^#(?:$|[^A-Z]|[A-Z][a-z])"  # and not #N/A
# The tables of a file, and their sections, are found in this many of its first rows and cells.
_HEAD_ROWS, _HEAD_CELLS = 5_000, 200_000


class DelimitedReader(GridReader):
    unit = "line"
    separator: str

    def __init__(
        self, file: TextFile, options: ReadOptions, listener: Listener, number: int | None = None
    ) -> None:
        self._file, start = file, ""
        for _, text in file.blocks():
            start += text
            if start.count("\n") > 10:
                break
        lines = start.split("\n", 10 * SAMPLE_ROWS)[: 10 * SAMPLE_ROWS]
        self._declared = _SEPARATOR_LINE.match(start)
        unfenced = "".join(line + "\n" for line in lines if line.strip() != _CODE_FENCE)
        self.separator = self._declared[1] if self._declared else find_separator(unfenced, file)
        super().__init__(file.name, *self._first_rows(), Looks(), options, listener, number)
        header = self._header
        body = [row for row in self._own_sample if any(row)]
        named = max(map(len, header.written), default=header.right)
        # Some programs end every row but the header with a separator.
        self._width = max(named, median_low(map(len, body)) if body else 0)
        # Where # starts many whole rows, it belongs to their values.
        first = self._head.within(self._place.area._replace(top=header.body)).rows()
        hashed = [row[0][:1] == "#" for row in first if len(row) == self._width]
        self._has_comments = sum(hashed) <= max(1, len(hashed) / 5)

    def _first_rows(self) -> tuple[Records, bool]:
        """And whether they are all."""
        head = None
        for records in self._records():
            head = records if head is None else head.joined(records)
            wanted = min(_HEAD_ROWS, max(20, _HEAD_CELLS // int(head.widths[:20].max(initial=1))))
            if len(head.lines) > wanted:
                return head.cut(0, wanted), False
        return head or parse("\n", self.separator, self._file, 1)[0], True

    def _records(self) -> Iterator[Records]:
        held, held_line = "", 1
        for _, text in self._file.blocks():
            text = held + text
            if not text.endswith("\n"):
                text = text.rstrip("\x1a") + "\n"  # the end-of-file mark of DOS
            if self._declared and held_line == 1:
                text = text[text.index("\n") :]
            records, held = parse(text, self.separator, self._file, held_line)
            held_line += text.count("\n") - held.count("\n")
            if len(held) > MAX_LINE_CHARACTERS:
                break
            if len(text) > MAX_CELL_CHARACTERS:
                check_lengths(records.cells, records.lines, self._file.name, self.unit)
            yield records
        if held:
            raise unclosed_quote(self._file, held_line)

    def _checked(self, records: Records, kept: Bools, last: bool, odd: OddRows) -> Block:
        start, stop = self._header.left, self._header.right
        cells, widths, heights, lines = records
        hashed = cells.to_series().str.contains(_COMMENT).fill_null(False).to_numpy()
        if self._has_comments and hashed.any():
            comments = hashed & ((widths != self._width) | (filled_counts(cells) == 1)) & (stop > 1)
            odd.note("comment", lines[comments])
            odd.note("hashed", lines[hashed & ~comments])
            kept &= ~comments
        if stop > 1:
            kept &= (widths > 1) | cells.to_series().ne_missing(_CODE_FENCE).to_numpy()
        for at, column in enumerate(cells.get_columns()):
            if not start <= at < stop and (unnamed := column.is_not_null().to_numpy() & kept).any():
                raise self._too_many(records, int(unnamed.argmax()), at)
        headings = (widths == start + 1) & bool(self._outline.headings)
        if (short := kept & (widths < stop) & ~headings).any():
            self._check_short(records, short, last, odd)
        odd.note("long", lines[kept & (widths > self._width)])
        if self._width > 1 and (tall := heights > 1).any():
            odd.note("swallowed", lines[tall][self._swallows_rows(cells.filter(tall))])
        return (cells, lines) if kept.all() else (cells.filter(kept), lines[kept])

    def _check_short(self, records: Records, short: Bools, last: bool, odd: OddRows) -> None:
        """A row may end early because its last cells are empty, or because one was dropped."""
        stop, lines = self._header.right, records.lines[short]
        # Only the kinds of a row's cells matter, and rows have few patterns of those.
        shaped = pl.all().str.replace_all(r"\d+", "1").str.replace(r"\pL{4}.*", "word")
        shapes = records.cells.filter(short).select(shaped).rows()
        rows = [row[:width] for row, width in zip(shapes, records.widths[short], strict=True)]
        known = {row: self._dropped_at(row) for row in set(rows)}
        doubted, slid = np.array([known[row] for row in rows]).T
        for at, name in zip(self._positions, self._names, strict=True):
            if own := lines[(slid > 0) & (slid <= at)].tolist():
                self._refuse_slid(name, own)
        doubted = (doubted > 0) & (slid == 0)
        # A file may also have been cut off.
        whole = all(len(row) >= stop for row in self._own_sample[:-1] if any(row))
        doubted[-1] |= last and short[-1] and whole
        odd.note("short", lines[doubted])
        odd.note("ended", lines[~doubted & (slid == 0)])

    def _dropped_at(self, row: Sequence[str | None]) -> tuple[int, int]:
        """The first column whose cell may have been dropped, and again if one must have; or 0."""
        own, lacking = [kind(cell or "") for cell in row], self._header.right - len(row)

        def fits(start: int) -> bool:
            moved = enumerate([*own[:start], *[""] * lacking, *own[start:]])
            return all(
                not cell or self._holds_words.get(at) in (None, cell == "word")
                for at, cell in moved
            )

        first = next((at for at in range(1, len(row)) if any(own[at:]) and fits(at)), 0)
        return first, 0 if fits(len(row)) else first

    def _refuse_slid(self, column: str, lines: list[int]) -> None:
        text = (
            f"{self._name}, line {lines[0]}: the row has fewer cells than the header, and its "
            "values have slid into the wrong columns. Add an empty cell where one is missing."
        )
        fault = Notice(text, "warning", self._name, lines[0], column)
        fault = self.layout.faults.get(column, fault)
        self.layout.faults[column] = replace(fault, lines=tuple({*fault.lines, *lines}))

    @cached_property
    def _own_sample(self) -> list[Row]:
        return list(self._header.sample[: self._place.area.bottom - self._header.body])

    @cached_property
    def _holds_words(self) -> dict[int, bool]:
        """For each column that has only words, or only values, in the first whole rows."""
        whole = [row for row in self._own_sample if len(row) >= self._header.right]
        kinds = {at: {kind(row[at]) for row in whole} - {""} for at in self._positions}
        return {
            at: "word" in own for at, own in kinds.items() if len({k == "word" for k in own}) == 1
        }

    def _swallows_rows(self, cells: pl.DataFrame) -> Bools:
        """Whether a cell of each record holds line breaks, and separators as rows would."""
        breaks = pl.all().str.count_matches("\n", literal=True)
        marks = pl.all().str.count_matches(self.separator, literal=True)
        test = pl.any_horizontal((breaks > 0) & (marks == (self._width - 1) * breaks))
        return cells.select(test.fill_null(False)).to_series().to_numpy()

    def _too_many(self, records: Records, row: int, at: int) -> InputError:
        return self._file.error(
            f"the row has {records.widths[row]} cells, but the header has {len(self._names)} "
            f"columns, the last being {quoted(self._names[-1])}. {quoted(records.cells[row, at])} "
            f"in column {at + 1} has no name. Put quotes around a value that holds "
            f"{self.separator!r}, or name the column.",
            int(records.lines[row]),
        )
