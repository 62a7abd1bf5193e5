"""One table of a workbook."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from ...base.arrays import Bools
from ...base.errors import InputError, did_you_mean
from ...base.events import Listener, Notice
from ...base.wording import listed, option_name, places, quoted
from ..options import Area, ReadOptions
from .frames import THREE_DECIMALS
from .grids.areas import REACH
from .grids.grid import Records, cell_at, filled_counts, kind
from .grids.odd_rows import OddRows
from .grids.reader import GridReader
from .grids.total_labels import is_total
from .reader import Block
from .workbook import Workbook

_NO_AMOUNT = re.compile(
    r"(?i)(?:\b|_)(?:id|no|nr|code|serial|phone|tel|zip|year|month|week|quarter|rank|age|rate|ratio"
    r"|unit[ _]price|per)(?:\b|_)|#"
)


class ExcelReader(GridReader):
    def __init__(
        self, book: Workbook, options: ReadOptions, listener: Listener, number: int | None = None
    ) -> None:
        records, looks = book.sheet(choose_sheet(book, options.sheet, listener))
        super().__init__(book.file.name, records, True, looks, options, listener, number)
        self._blocks = [(_typed_frame(frame), lines) for frame, lines in super().blocks()]
        if self.layout.hidden[:1] == self._names[:1]:
            self.layout.hidden += self.columns[: self._outline.depth]
        lines = self._blocks[0][1] if self._blocks else np.arange(0)
        odd = OddRows(self._name, self.unit)
        odd.note("hidden", lines[np.isin(lines - 1, list(looks.hidden_rows))])
        odd.announce(listener)
        self._refuse_uncalculated(set(lines.tolist()))

    def blocks(self) -> Iterator[Block]:
        return iter(self._blocks)

    def totals(self) -> Iterator[Block]:
        return ((_typed_frame(frame), lines) for frame, lines in super().totals())

    def _find_columns(self) -> list[int]:
        """Those that have a name or a value."""
        header = self._header
        body = self._head.within(self._place.area._replace(top=header.body))
        body = body.cut(0, len(body.lines) - self._footer(body))
        named = {at for row in header.written for at, name in enumerate(row) if name}
        used = named | {at for at, column in enumerate(body.cells) if column.count()}
        return sorted(used) or [header.left]

    def _checked(self, records: Records, kept: Bools, last: bool, odd: OddRows) -> Block:
        return self._filled_in(records).filter(kept), records.lines[kept]

    def _filled_in(self, records: Records) -> pl.DataFrame:
        """The cells, with a label that is merged over several rows in each of them."""
        columns, first = records.cells.get_columns(), self._header.body
        for at, merges in self._merged_down.items():
            source = np.arange(len(records.lines))
            for merge in merges:
                source[merge.top - first : merge.bottom - first] = merge.top - first
            columns[at] = columns[at].gather(source)
        return pl.DataFrame(columns)

    @cached_property
    def _merged_down(self) -> dict[int, list[Area]]:
        """By column. A merged amount is one amount, so it is left in its first row."""
        area, found = self._place.area, defaultdict(list)
        valued = filled_counts(self._head.within(area._replace(top=0)).cells) > 0
        for merge in self._looks.merges:
            inside = self._header.body <= merge.top < area.bottom and merge.left in self._positions
            if inside and valued[merge.top + 1 : merge.bottom].any():
                found[merge.left].append(merge)
        body = self._head.within(area._replace(top=self._header.body))
        last = body.cut(max(0, len(body.lines) - REACH)).rows()
        totals = [row for row in last if is_total(row) and "number" in map(kind, row)]
        for name, at in zip(self._names[1:], self._positions[1:], strict=True):
            if at not in found or self._header.kinds.get(at) != "number":
                continue
            # A row of totals shows which columns the sheet itself adds up.
            if not any(cell_at(row, at) for row in totals) and (totals or _NO_AMOUNT.search(name)):
                continue
            amounts = [m for m in found[at] if kind(self._head.cells[m.top, at]) != "word"]
            found[at] = [merge for merge in found[at] if merge not in amounts]
            if amounts:
                where = places(self.unit, sorted(m.top + 1 for m in amounts), len(amounts))
                said = "merged over several rows stands in the first of them alone, to count once"
                self.layout.notes.append(f"In {name}, a number that is {said}")
                text = f"{self._name}, column {quoted(name)}: a number that is {said} ({where})."
                lines = tuple(row + 1 for m in amounts for row in range(m.top, m.bottom))
                self._listener(Notice(text, "warning", self._name, lines[0], name, lines, "merged"))
        return found

    def _refuse_uncalculated(self, lines: set[int]) -> None:
        names = dict(zip(self._positions, self._names, strict=True))
        for row, at in self._looks.uncalculated:
            if at in names and row + 1 in lines and (name := names[at]) not in self.layout.faults:
                text = (
                    f"{self._name}, row {row + 1}, column {quoted(name)}: the formula has never "
                    "been calculated, so the file holds no value for it. Open it in Excel and save."
                )
                self.layout.faults[name] = Notice(text, "warning", self._name, row + 1, name)


def table_sheets(book: Workbook) -> list[str]:
    """The visible sheets that hold more than one row; first, the one that is read by default."""
    counts = {name: filled_counts(book.sheet(name)[0].cells) for name in book.visible}
    names = [name for name in counts if np.count_nonzero(counts[name]) > 1]
    return sorted(names, key=lambda name: counts[name].max() < 2)


def choose_sheet(book: Workbook, sheet: str | None, listener: Listener) -> str:
    names, file = book.names, book.file.name
    every = listed(map(quoted, names), len(names), 20)
    if sheet is not None:
        for name in sorted(names, key=lambda name: name != sheet):
            if name.casefold() == sheet.casefold():
                return name
        if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
            return names[int(sheet) - 1]
        hint = did_you_mean(sheet, names) or f" Its sheets are {every}."
        raise InputError(f"{file} has no sheet {quoted(sheet)}.{hint}", file=file)
    if len(names) == 1:
        return names[0]
    tables = table_sheets(book)
    used = [name for name in book.visible if any(book.sheet(name)[0].cells.count().row(0))]
    chosen = (tables or used or names)[0]
    wide = [name for name in tables if filled_counts(book.sheet(name)[0].cells).max() > 1]
    other = f"{option_name('sheet')} picks another"
    text = f"{file} has the sheets {every}; {quoted(chosen)} was read. {other}."
    listener(Notice(text, "warning" if len(wide) > 1 else "note", file))
    return chosen


def _typed_frame(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([_typed(column.alias("")).alias(column.name) for column in frame])


def _typed(text: pl.Series) -> pl.Series:
    """Numbers where every cell is written as the library writes a number; 007 stays text."""
    if text.count() and text.str.contains(r"^-?(?:0|[1-9][0-9]{0,14})$").all():
        return text.cast(pl.Int64)
    number = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*[1-9]|\.[0-9]{2}[1-9]0)?(?:e[-+]?[0-9]+)?$"
    numbers = text.str.contains(number) & ~text.str.contains(THREE_DECIMALS)
    return text.cast(pl.Float64) if text.count() and numbers.all() else text
