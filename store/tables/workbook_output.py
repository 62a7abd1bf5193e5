"""Writing an Excel workbook, with real numbers and dates, and text that stays text."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import IO, Any

import polars as pl

from ..base.errors import InputError
from .cells.units import PERCENT

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _LONGEST_NAME = 1_048_576, 16_384, 32_767, 31
_EXACT_BELOW, _FIRST_YEAR = 10**15, 1900
_NARROWEST, _WIDEST, _MEASURED_ROWS = 12, 60, 200
_CLOCKS = {
    datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"
}  # fmt: skip


@dataclass(frozen=True)
class SheetPart:
    """A table on a sheet, between lines of text."""

    frame: pl.DataFrame | None = None
    title: str = ""
    above: Sequence[str] = ()
    below: Sequence[str] = ()
    formats: Mapping[str, str] = field(default_factory=dict)
    """Excel's number format, by column."""
    hidden: Collection[str] = ()


def number_format(numbers: pl.Series, unit: str) -> str:
    """For percentages or a currency, with the decimals that the numbers need, up to two."""
    shown = (numbers.cast(pl.Float64) * (100 if unit == PERCENT else 1)).round(2)
    places = next(places for places in range(3) if (shown == shown.round(places)).all())
    if unit == PERCENT:
        return ("0%", "0.0%", "0.00%")[places]
    return f"[${unit}]#,##0{'.00' * bool(places)}"


def write_workbook(file: IO[bytes], sheets: Mapping[str, Sequence[SheetPart]]) -> None:
    """Raises InputError for a table that Excel would cut short."""
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"remove_timezone": True}) as book:
        style = cache(lambda **properties: book.add_format(properties))
        for name, parts in sheets.items():
            allowed = re.sub(r"[\[\]:*?/\\\x00-\x1f]", "", name)[:_LONGEST_NAME].strip("' ")
            writer = _SheetWriter(book.add_worksheet(allowed), style)
            for part in parts:
                writer.lines([part.title] * bool(part.title), bold=True)
                writer.lines(part.above)
                if part.frame is not None:
                    writer.table(part.frame, part.formats, part.hidden)
                writer.lines(part.below, font_color="#6b7280")


@dataclass
class _SheetWriter:
    sheet: Any
    style: Any
    row: int = 0

    def lines(self, lines: Sequence[str], **style: Any) -> None:
        for line in lines:
            self._text(self.row, 0, line[:_LONGEST_TEXT], **style)
            self.row += 1
        self.row += bool(lines)

    def table(
        self, frame: pl.DataFrame, formats: Mapping[str, str], hidden: Collection[str]
    ) -> None:
        if self.row + frame.height >= _MOST_ROWS or frame.width > _MOST_COLUMNS:
            raise InputError(
                f"A sheet cannot hold {frame.height:,} rows of {frame.width:,} columns. Write a "
                ".csv or .parquet file."
            )
        for at, column in enumerate(frame):
            self._text(self.row, at, column.name, bold=True, bottom=1)
            values = column.to_list()
            for row, value in enumerate(values, self.row + 1):
                self._cell(row, at, value, formats.get(column.name))
            longest = max(len(str(value)) for value in [column.name, *values[:_MEASURED_ROWS]])
            width = min(max(longest + 2, _NARROWEST), _WIDEST)
            self.sheet.set_column(at, at, width, None, {"hidden": column.name in hidden})
        self.row += frame.height + 2

    def _cell(self, row: int, at: int, value: Any, shown: str | None) -> None:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return
        if isinstance(value, bool):
            self.sheet.write_boolean(row, at, value)
        elif isinstance(value, int | float | Decimal) and _fits(value):
            self.sheet.write_number(
                row, at, float(value), self.style(num_format=shown or "General")
            )
        elif type(value) in _CLOCKS and getattr(value, "year", _FIRST_YEAR) >= _FIRST_YEAR:
            style = self.style(num_format=shown or _CLOCKS[type(value)], align="left")
            self.sheet.write_datetime(row, at, value, style)
        else:
            text = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
            self._text(row, at, text)

    def _text(self, row: int, at: int, text: str, **style: Any) -> None:
        if len(text) > _LONGEST_TEXT:
            raise InputError(
                f"A cell has {len(text):,} characters, and Excel holds {_LONGEST_TEXT:,}. Write a "
                ".csv or .parquet file."
            )
        # XlsxWriter would take this shape for markup of its own, and write it unescaped.
        if text.startswith("<r>") and text.endswith("</r>"):
            self.sheet.write_rich_string(row, at, "<", "r", text[2:], self.style(**style))
        else:
            self.sheet.write_string(row, at, text, self.style(**style))


def _fits(number: int | float | Decimal) -> bool:
    """Excel keeps 15 digits, so a longer id or amount goes as text."""
    return math.isfinite(number) and (isinstance(number, float) or abs(int(number)) < _EXACT_BELOW)
