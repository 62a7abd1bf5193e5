"""CSV and TSV, a block at a time, with the line of every row."""

import re
from collections.abc import Iterator
from functools import partial
from statistics import median_low

import polars as pl

from ...base.arrays import Bools
from ...base.errors import InputError
from ...base.events import Listener
from ...base.wording import quoted
from ...files.limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS, check_lengths
from ...files.stream import TextFile
from .header import SAMPLE_ROWS, find_header, without_comments
from .odd_rows import OddRows
from .reader import Block, Reader
from .records import Records, find_separator, parse, unclosed_quote
from .totals import without_totals

_SEPARATOR_LINE = re.compile(r'"?sep=([,;|\t])"?[^\S\n]*\n', re.IGNORECASE)
_CODE_FENCE = "```"
_COMMENT = r"^#(?:$|[^A-Z]|[A-Z][a-z])"  # and not #N/A


class DelimitedReader(Reader):
    unit = "line"
    separator: str

    def __init__(self, file: TextFile, header: bool, listener: Listener) -> None:
        self._file, self._listener = file, listener
        head = ""
        for _, text in file.blocks():
            head += text
            if head.count("\n") > 10:
                break
        lines = head.split("\n", 10 * SAMPLE_ROWS)[: 10 * SAMPLE_ROWS]
        declared = _SEPARATOR_LINE.match(head)
        unfenced = "".join(line + "\n" for line in lines if line.strip() != _CODE_FENCE)
        self.separator = declared[1] if declared else find_separator(unfenced, file)
        rows: list[list[str]] = []
        for records in self._records():
            rows += records.rows()
            if len(rows) > 10:
                break
        if declared:
            rows[0] = []
        self._header = find_header(rows, file.name, header, listener)
        self._above = max(self._header.row + 1, bool(declared))
        body = [row for row in without_comments(rows)[self._above :] if any(row)]
        named = len(rows[self._header.row]) if header else self._header.stop
        # Some programs end every row but the header with a separator.
        self._width = max(named, median_low(map(len, body)) if body else 0)
        # Where # starts many whole rows, it belongs to their values.
        hashed = [row[0][:1] == "#" for row in rows[self._above :] if len(row) == self._width]
        self._has_comments = sum(hashed) <= max(1, len(hashed) / 5)
        self.columns = self._header.names

    def blocks(self) -> Iterator[Block]:
        odd = OddRows(self._file.name, self.unit)
        again = partial(self._blocks, OddRows(self._file.name, self.unit))
        yield from without_totals(self._blocks(odd), again, odd)
        odd.announce(self._listener)

    def _records(self) -> Iterator[Records]:
        held, held_line = "", 1
        for _, text in self._file.blocks():
            text = held + text
            if not text.endswith("\n"):
                text = text.rstrip("\x1a") + "\n"  # the end-of-file mark of DOS
            records, held = parse(text, self.separator, self._file, held_line)
            held_line += text.count("\n") - held.count("\n")
            if len(held) > MAX_LINE_CHARACTERS:
                break
            if len(text) > MAX_CELL_CHARACTERS:
                check_lengths(records.cells, records.lines, self._file.name, self.unit)
            yield records
        if held:
            raise unclosed_quote(self._file, held_line)

    def _blocks(self, odd: OddRows) -> Iterator[Block]:
        above = self._above
        for records in self._records():
            yield self._rows(records.after(above), odd)
            above = max(0, above - len(records.lines))

    def _rows(self, records: Records, odd: OddRows) -> Block:
        start, stop = self._header.start, self._header.stop
        cells, widths, heights, lines = records
        kept = odd.with_values(cells, lines, len(self.columns))
        hashed = cells.to_series().str.contains(_COMMENT).fill_null(False).to_numpy()
        if self._has_comments and hashed.any():
            alone = cells.select(pl.sum_horizontal(pl.all().is_not_null()) == 1).to_series()
            comments = hashed & ((widths != self._width) | alone.to_numpy()) & (stop > 1)
            odd.note("comment", lines[comments])
            odd.note("hashed", lines[hashed & ~comments])
            kept &= ~comments
        if stop > 1:
            kept &= (widths > 1) | cells.to_series().ne_missing(_CODE_FENCE).to_numpy()
        columns = cells.get_columns()
        for at, column in enumerate(columns):
            if not start <= at < stop and (unnamed := column.is_not_null().to_numpy() & kept).any():
                raise self._too_many(records, int(unnamed.argmax()), at)
        odd.note("short", lines[kept & (widths < stop)])
        odd.note("long", lines[kept & (widths > self._width)])
        if self._width > 1 and (tall := heights > 1).any():
            odd.note("swallowed", lines[tall][self._swallows_rows(cells.filter(tall))])
        columns += [pl.repeat(None, len(lines), dtype=pl.String, eager=True)] * stop
        frame = pl.DataFrame(dict(zip(self.columns, columns[start:stop], strict=True)))
        return odd.without_headers(frame.filter(kept), lines[kept], self._header.written)

    def _swallows_rows(self, cells: pl.DataFrame) -> Bools:
        """Whether a cell of each record holds line breaks, and separators as rows would."""
        breaks = pl.all().str.count_matches("\n", literal=True)
        marks = pl.all().str.count_matches(self.separator, literal=True)
        test = pl.any_horizontal((breaks > 0) & (marks == (self._width - 1) * breaks))
        return cells.select(test.fill_null(False)).to_series().to_numpy()

    def _too_many(self, records: Records, row: int, at: int) -> InputError:
        return self._file.error(
            f"the row has {records.widths[row]} cells, but the header has {len(self.columns)} "
            f"columns, the last being {quoted(self.columns[-1])}. {quoted(records.cells[row, at])} "
            f"in column {at + 1} has no name. Put quotes around a value that holds "
            f"{self.separator!r}, or name the column.",
            int(records.lines[row]),
        )
