"""How a query reads one column, applied to any of its rows. `exact_readings.py` learns it."""

import json
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from ..base.arrays import Bools, Floats
from ..base.events import Notice
from ..tables.cells.dates import DAY, read_dates, utc_offsets
from ..tables.cells.missing import as_text, missing_among_words
from ..tables.cells.numerals import read_numbers
from ..tables.cells.units import canonical_unit
from ..tables.raw import RawTable
from .column import Notation
from .quantities import read_measures

# Among years, (2011) and 2011- are not negative.
MARKED_YEAR = r"^\(((?:1[5-9]|20)[0-9]{2})\)$|^((?:1[5-9]|20)[0-9]{2}) ?[-–]$"
_FOOTNOTE = r"([0-9%a-z])(?:\s*(?:\[[^\]]*\]|\([^)]*\)|[*†‡]))+$"
_ORDINAL = r"^[T=]?([0-9]+)(?:st|nd|rd|th|=)?$"
_MAYBE_A_CODE = r"^(?:\+|0[0-9])|[eE]"
_ISO = {10: "%Y-%m-%d", 19: "%Y-%m-%d{}%H:%M:%S"}


@dataclass(frozen=True)
class Refusal:
    """Why some queries of a column cannot be answered, with the line and the way out."""

    text: str
    of: Literal["any use", "calculation", "mixing", "seconds"]


@dataclass(frozen=True)
class TypedColumn:
    values: pl.Series
    """Numbers, truths, dates, times as written, durations, lists or text."""
    notation: Notation = field(default_factory=Notation)
    parsed: pl.Series | None = None
    """A second column: what the cells of a text spell, a duration's seconds, or a time in UTC."""
    parsed_as: str = "number"
    """What ends that column's name: number, seconds, date or utc."""
    units: pl.Series | None = None
    """A third, where the numbers are in units that cannot be converted: the unit of each."""
    note: str = ""
    """What the values no longer show, such as their unit."""
    refusal: Refusal | None = None


@dataclass(frozen=True)
class ColumnReading:
    kind: Literal["as given", "empty", "words", "truths", "lists", "floats", "numbers", "dates"]
    notation: Notation = field(default_factory=Notation)
    dtype: pl.DataType = field(default_factory=pl.String)
    """Of the numbers or dates."""
    beside: bool = False
    """Whether those are a second column, beside the text."""
    keep_na: bool = False
    strict: bool = False
    """Whether a bare number has no known unit."""
    mixed: bool = False
    """Whether the cells have units that cannot be converted, or offsets from UTC."""
    unsettled: bool = False
    """Whether it is refused for want of a cell that shows the date order or the decimal mark."""
    refusal: Refusal | None = None
    note: str = field(default="", compare=False)
    notices: tuple[Notice, ...] = field(default=(), compare=False)
    shapes: frozenset[str] = field(default=frozenset(), compare=False)
    """Those of the numbers or dates that it was learnt from."""

    def read(self, raw: RawTable, name: str) -> tuple[TypedColumn, list[Bools]]:
        """The column, and sets of cells which may show that the reading is wrong."""
        from_csv = raw.unit == "line" and raw.conventions.separator is not None
        column, doubts = self._read(raw.frame.get_column(name).alias(""), trimmed=from_csv)
        return replace(column, notation=self.notation, note=self.note, refusal=self.refusal), doubts

    def _read(self, cells: pl.Series, *, trimmed: bool) -> tuple[TypedColumn, list[Bools]]:
        if self.kind == "as given":
            return TypedColumn(cells), []
        if self.kind == "floats":
            values, inexact = exactly(cells.to_numpy(), self.dtype)
            return TypedColumn(values), [inexact]
        if self.kind == "lists":
            lists = lists_in(cells)
            return TypedColumn(lists), [(lists.is_null() & cells.is_not_null()).to_numpy()]
        text = cells if trimmed else as_text(cells)
        if (missing := missing_among_words(text, self.keep_na)).sum() > text.null_count():
            text = text.set(missing, None)
        if self.kind == "truths":
            lower = text.str.to_lowercase()
            return TypedColumn(lower == "true"), [_where(~lower.is_in(["true", "false"]))]
        if self.unsettled:
            return TypedColumn(text), settling_cells(text)
        if self.kind in ("empty", "words"):
            return TypedColumn(text), [text.is_not_null().to_numpy()] * (self.kind == "empty")
        if not self.beside and (plain := self._plain(text)) is not None:
            return TypedColumn(plain), []
        bare = without_marks(text) if self.beside else text
        column, read, unfit = self._numbers(bare) if self.kind == "numbers" else self._dates(bare)
        novel = read.copy()
        novel[read] = ~shapes_of(text.filter(read)).is_in(list(self.shapes)).to_numpy()
        if self.beside:
            column = replace(column, values=text, parsed=column.values)
        elif self.kind == "numbers":
            unfit |= _where(text.str.contains(MARKED_YEAR))
        return column, [unfit, novel]

    def _plain(self, text: pl.Series) -> pl.Series | None:
        """The values, if each cell is written as a program would. Nearly all large files are so."""
        notation, values = self.notation, None
        if self.kind == "dates" and not self.mixed and text.count():
            sizes = text.str.len_bytes()
            first: str = text[sizes.arg_max() or 0]
            format = _ISO.get(len(first), "").format("T" if "T" in first else " ")
            if (
                format
                and sizes.min() == len(first)
                and (len(first) > 10) == (self.dtype != pl.Date)
            ):
                values = text.str.strptime(self.dtype, format, strict=False, cache=False)  # type: ignore[arg-type]
        elif self.kind == "numbers" and not (notation.unit or notation.clock):
            if notation.decimal != "." or text.str.contains(_MAYBE_A_CODE).any():
                return None
            values = text.cast(pl.Int64 if self.dtype == pl.Int64 else pl.Float64, strict=False)
            if self.dtype.is_decimal():
                values, inexact = exactly(values.to_numpy(), self.dtype)
                values = None if inexact.any() else values
        return values if values is not None and values.count() == text.count() else None

    def _numbers(self, text: pl.Series) -> tuple[TypedColumn, Bools, Bools]:
        notation = self.notation
        measures = read_measures(text, notation, strict=self.strict)
        numbers = measures.numbers
        values, unfit = exactly(numbers.values(notation.decimal), self.dtype)
        if self.dtype == pl.Int64 and not (notation.unit or notation.clock):
            # Straight from the text where that works: a float would round integers beyond 2^53.
            whole = text.cast(pl.Int64, strict=False)
            values, unfit = whole.fill_null(values), unfit & whole.is_null().to_numpy()
        unfit |= numbers.proofs.get("," if notation.decimal == "." else ".", False)
        unfit |= (measures.foreign & (not self.mixed)) | (numbers.words & (not self.beside))
        in_seconds = notation.clock in ("hours", "minutes")
        column = TypedColumn(values, parsed_as="seconds" if in_seconds else "number")
        if self.dtype == pl.Duration:
            seconds = pl.Series(numbers.values(), nan_to_null=True)
            column = replace(column, parsed=seconds)
        if self.mixed:
            units = measures.units.fill_null(canonical_unit(notation.unit))
            column = replace(column, units=units.set(pl.Series(~numbers.present), None))
        return column, numbers.present, unfit

    def _dates(self, text: pl.Series) -> tuple[TypedColumn, Bools, Bools]:
        notation, order = self.notation, self.notation.date_order
        dates = read_dates(text, digits=notation.digits, first_year=notation.first_year)
        seconds, offsets = dates.values(order), np.nan_to_num(utc_offsets(text))
        values, unfit = exactly(seconds, self.dtype)
        against = dates.proofs.get("mdy" if order == "dmy" else "dmy", False)
        unfit |= (against if order else dates.ambiguous) | (dates.words & (not self.beside))
        column = TypedColumn(values, parsed_as="date")
        if not self.mixed:
            unfit |= (offsets != 0) & dates.present
        elif not self.beside:
            column = TypedColumn(values, parsed=exactly(seconds - offsets, self.dtype)[0])
            column = replace(column, parsed_as="utc")
        return column, dates.present, unfit


def exactly(values: Floats, dtype: pl.DataType) -> tuple[pl.Series, Bools]:
    """Numbers, or seconds, in a type; and those that it cannot hold, which are null."""
    unfit = np.zeros(len(values), bool)
    if dtype == pl.Float64:
        return pl.Series(values, nan_to_null=True), unfit
    with np.errstate(invalid="ignore", over="ignore"):
        if dtype.is_temporal():
            unfit = (values % DAY > 0) if dtype == pl.Date else unfit
            counts = np.floor(values / DAY) if dtype == pl.Date else np.rint(values * 1e3) * 1e3
            return pl.Series(counts, nan_to_null=True).cast(pl.Int64, strict=False).cast(
                dtype
            ), unfit
        size = 10.0 ** getattr(dtype, "scale", 0)
        counts = np.rint(values * size)
        unfit = ~np.isnan(values) & ((counts / size != values) | (np.abs(counts) >= 1e15))
    kept = np.where(unfit, np.nan, values) if unfit.any() else values
    return pl.Series(kept, nan_to_null=True).cast(dtype), unfit


def settling_cells(text: pl.Series) -> list[Bools]:
    """For each date order and decimal mark that some cells prove, those cells."""
    proofs = *read_dates(text).proofs.values(), *read_numbers(text).proofs.values()
    return [cells for cells in proofs if cells.any()]


def shapes_of(cells: pl.Series) -> pl.Series:
    """Cells with each digit as 9, but for a leading zero."""
    return as_text(cells).str.replace("^0([0-9])", "o${1}").str.replace_all("[0-9]", "9")


def without_marks(text: pl.Series) -> pl.Series:
    """Numbers without their footnotes, and ranks such as 2nd as numbers."""
    bare = text.str.replace(MARKED_YEAR, "${1}${2}").str.replace(_FOOTNOTE, "${1}")
    return bare.str.replace(_ORDINAL, "${1}")


def lists_in(cells: pl.Series) -> pl.Series:
    """Lists of plain values, which every reader hands on as JSON. Any other cell is null."""

    def items(cell: str | None) -> list[str] | None:
        try:
            found = json.loads(cell or "", parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            return None
        if not isinstance(found, list) or any(isinstance(item, list | dict) for item in found):
            return None
        return [str(item) for item in found if item is not None]

    return pl.Series(list(map(items, cells)), dtype=pl.List(pl.String))


def _where(mask: pl.Series) -> Bools:
    return mask.fill_null(False).to_numpy()
