"""Cells where they stand, with what a workbook says of their looks, and the kinds of cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ....base.arrays import Bools, Ints
from ...cells.missing import AMONG_NUMBERS
from ...options import Area

SAMPLE_ROWS = 200
Row = Sequence[str]
Kind = Literal["", "word", "number", "period"]
"""Empty or missing; text; a number or a time; a year, a season or a date."""

_MONEY = "(?:[A-Z]{0,2}[$€£¥￥₹₽₩]|USD|EUR|GBP|CHF)"
NUMBER = (
    rf"^[-+−–(]{{0,2}}(?:{_MONEY}\s?)?[-(]?[.,]?[0-9](?:[0-9.,:'’\s]{{0,38}}[0-9])?"
    rf"(?:[eE][-+]?[0-9]+)?\s?(?:%|{_MONEY})?[-)*†]?$"
)
PERIOD = (
    r"^(?:(?:19|20)[0-9]{2}(?:[-/–](?:[0-9]{2}|[0-9]{4}))?"
    r"|(?:[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:19|20)?[0-9]{2})"
    r"(?:[ T][0-9].{0,24})?)$"
)
_NUMBER, _PERIOD = re.compile(NUMBER), re.compile(PERIOD)
_NO_VALUE = {*AMONG_NUMBERS, "x", "..", "...", "…", "/", "*", "unknown", "tbd", "tba", "pending"}
_UNIT = re.compile(
    rf"(?i:[(\[].{{1,30}}[)\]]|(?:in )?(?:(?:['’]000s?|thousands?|millions?|billions?)(?: of)? ?)?"
    rf"(?:%|‰|{_MONEY}|°[cf]?|[kmµ]?[gl]|[kcm]?m[23²³]?|lbs?|oz|ft|ha|[kmg]?wh?|k?cal|h|min|ms|s"
    r"|sec|pcs|km/h|m/s|mph|per ?cent|number|dollars|euros|(?:kilo)?(?:tonnes|tons|grams)|acres"
    r"|hectares|litres|years|months|days|hours|minutes|seconds)?)"
)
_CAPTION = re.compile(r"[^\W\d][^:：]{0,40}(?::\s.*|:|：.*)", re.DOTALL)


class Records(NamedTuple):
    cells: pl.DataFrame
    """Trimmed, null where blank, and as wide as the widest record."""
    widths: Ints
    heights: Ints
    lines: Ints
    """The line at which each record starts."""

    def cut(self, start: int, stop: int | None = None) -> "Records":
        stop = len(self.lines) if stop is None else min(stop, len(self.lines))
        return Records(self.cells[start:stop], *(numbers[start:stop] for numbers in self[1:]))

    def within(self, area: Area) -> "Records":
        """The cells outside the area's columns are blank, so that the others keep their place."""
        records = self.cut(area.top, area.bottom)
        if not area.left and area.right >= self.cells.width:
            return records
        columns = records.cells.get_columns()[: area.right]
        cells = [c.clear(len(c)) if at < area.left else c for at, c in enumerate(columns)]
        return records._replace(
            cells=pl.DataFrame(cells), widths=np.minimum(records.widths, area.right)
        )

    def joined(self, later: "Records") -> "Records":
        cells = pl.concat([self.cells, later.cells], how="diagonal")
        return Records(cells, *map(np.concatenate, zip(self[1:], later[1:], strict=True)))

    def rows(self) -> list[list[str]]:
        rows = zip(self.cells.head(SAMPLE_ROWS).iter_rows(), self.widths, strict=False)
        return [[cell or "" for cell in row[:width]] for row, width in rows]


@dataclass(frozen=True)
class Looks:
    """What a workbook says of its cells besides their values. A CSV says nothing."""

    merges: Sequence[Area] = ()
    bold: Bools = field(default_factory=lambda: np.zeros((0, 0), bool))
    indents: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((0, 0), np.uint8))
    summed: frozenset[int] = frozenset()
    """The rows with a formula that sums cells of its own column."""
    uncalculated: Sequence[tuple[int, int]] = ()
    hidden_rows: frozenset[int] = frozenset()
    hidden_columns: frozenset[int] = frozenset()

    def bold_at(self, rows: Ints, column: int) -> Bools:
        return self.bold[rows, column] if self.bold.size else np.zeros(len(rows), bool)

    def indents_at(self, rows: Ints, column: int) -> NDArray[np.uint8]:
        return self.indents[rows, column] if self.indents.size else np.zeros(len(rows), np.uint8)

    def merged_across(self, rows: Ints, column: int) -> Bools:
        wide = [m.top for m in self.merges if m.left <= column < m.right - 1]
        return np.isin(rows, wide)


def kind(cell: str) -> Kind:
    if len(cell) < 50 and _PERIOD.match(cell):
        return "period"
    if len(cell) < 50 and _NUMBER.match(cell):
        return "number"
    return "" if cell.lower() in _NO_VALUE else "word"


def column_kinds(rows: Sequence[Row]) -> dict[int, Kind]:
    """What each column mostly holds, in the rows that have a number or a date if any do."""
    count = max(10, 20_000 // max(map(len, rows), default=1) if any(rows) else 0)
    kinds = [list(map(kind, row)) for row in rows[:count] if filled(row) > 1]
    kinds = [row for row in kinds if "number" in row or "period" in row] or kinds
    found: dict[int, Kind] = {}
    for at in range(max(map(len, kinds), default=0)):
        if cells := [row[at] for row in kinds if row[at : at + 1] not in ([], [""])]:
            valued = "number" if "number" in cells else "period"
            found[at] = "word" if 2 * cells.count("word") >= len(cells) else valued  # type: ignore[assignment]
    return found


def is_unit(cell: str) -> bool:
    return bool(cell and _UNIT.fullmatch(cell))


def is_caption(row: Row) -> bool:
    """Whether a row reads as `Prepared by: Ann`, in one cell or across several."""
    captions = sum(len(cell) < 400 and bool(_CAPTION.fullmatch(cell)) for cell in row if cell)
    return captions > 0 and 4 * captions >= filled(row)


def as_note(row: Row) -> str:
    cells = [" ".join(cell.split()) for cell in row if cell]
    if len(cells) == 2 and not cells[0].endswith((":", "：")) and not is_caption(row):
        return ": ".join(cells)
    return " | ".join(cells).replace(": | ", ": ")


def cell_at(row: Row, at: int) -> str:
    return row[at] if at < len(row) else ""


def filled(row: Row) -> int:
    return len(row) - row.count("")


def filled_counts(cells: pl.DataFrame) -> Ints:
    gaps = [column.is_null().to_numpy() for column in cells.get_columns() if column.has_nulls()]
    return np.asarray(np.full(len(cells), cells.width) - np.sum(gaps, axis=0, dtype=np.int64))


def span(row: Row) -> int:
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def margin(rows: Sequence[Row]) -> int:
    return min(next(at for at, cell in enumerate(row) if cell) for row in rows if any(row))
