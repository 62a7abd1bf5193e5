"""Settling cells that can be read in two ways, such as 1,234 and 01/02/2024, never in silence."""

from dataclasses import replace

import numpy as np
import polars as pl

from ..base.arrays import Bools, Floats
from ..base.errors import InputError
from ..base.events import Listener
from ..base.wording import option_name, quoted
from ..tables.cells.conventions import SAMPLE_ROWS
from ..tables.cells.dates import (
    SPREADSHEET_EPOCH,
    Dates,
    find_century,
    read_dates,
    usual_format,
    utc_offsets,
)
from ..tables.cells.durations import as_numbers
from ..tables.cells.numerals import Numbers, read_numbers
from ..tables.options import DateOrder, DecimalMark
from ..tables.raw import RawTable
from .column import Notation

ORDER_NAMES = {"dmy": "day first", "mdy": "month first"}
_ENGLISH = {"the", "of", "and", "by", "for", "with", "from", "to", "number", "amount"}


def learn_decimal(raw: RawTable, column: str, numbers: Numbers, listener: Listener) -> Notation:
    """The notation of a column of numbers that is seen for the first time."""
    cells = raw.cells(column)
    if cells.dtype != pl.String:
        return Notation(shown=bool((np.nan_to_num(numbers.values()) % 1).any()))
    mark = raw.options.decimal or _choose_decimal(raw, column, numbers, listener)
    large = cells.filter(np.abs(numbers.values(mark)) >= 1000)
    return Notation(
        decimal=mark,
        shown=bool(numbers.proofs or numbers.ambiguous.any()),
        grouped=bool(large.str.contains("," if mark == "." else ".", literal=True).any()),
        apart=raw.conventions.mixes_marks,
    )


def _choose_decimal(
    raw: RawTable, column: str, numbers: Numbers, listener: Listener
) -> DecimalMark:
    marks, ambiguous = set(numbers.proofs), numbers.ambiguous
    if not ambiguous.any():
        return "," if marks == {","} else "."
    proved = next(iter(marks)) if marks else raw.conventions.decimal(column)
    european = raw.conventions.separator == ";"
    if len(marks) > 1 or (proved is None and european):
        raise _undecided(raw, column, numbers, ambiguous)
    mark = proved or "."
    thousands = as_thousands(numbers, mark)
    dollars = raw.cells(column).filter(ambiguous).str.contains(r"^-?[$£]").all()
    if mark == ".":
        usual = not european and (proved or dollars or raw.conventions.separator == ",")
        # In a workbook these cells are text, which its own notation would have made numbers.
        in_workbook = raw.layout.range and raw.conventions.separator is None
        doubtful = (ambiguous if in_workbook else thousands) & (not usual)
    elif marks:
        doubtful = thousands & (not european)
    else:
        # 12,50 in another column does not show that 48.137 is above a thousand, or $8,040 below.
        doubtful = thousands if european and not dollars else ambiguous
    # One mistyped cell, or a column of lists such as 1,2, must not scale a column by 1,000 unseen.
    if doubtful.sum() > 9 * sum(cells.sum() for cells in numbers.proofs.values()):
        row, other = int(doubtful.argmax()), option_name("decimal", "," if mark == "." else ".")
        taken, left = ("larger", "smaller") if thousands[row] else ("smaller", "larger")
        advice = f"It was read as the {taken}; for the {left}, give {other}"
        said = raw.notice(f"{_either(raw, column, numbers, row)} {advice}", column, row)
        plain = mark == "." and not european and _groups_by_commas(raw)
        listener(replace(said, level="note" if plain else "warning", cause="decimal mark"))
    return mark


def _groups_by_commas(raw: RawTable) -> bool:
    """Whether a table that proves no decimal mark still leaves little doubt that 1,836 is large."""
    words = " ".join([*raw.layout.notes, *raw.conventions.names]).lower().split()
    return len(_ENGLISH & set(words)) > 1 or raw.conventions.counts_in_thousands


def new_decimal(raw: RawTable, column: str, numbers: Numbers, notation: Notation) -> DecimalMark:
    """The mark at fit, unless the new file proves another. Where both could hold, an error."""
    if own := raw.conventions.own_decimal(column):
        return own
    others = None if notation.apart else raw.conventions.decimal(column)
    unfamiliar = as_thousands(numbers, notation.decimal) & (not notation.grouped)
    if others is None:
        doubtful = unfamiliar
    else:
        contradicts = notation.shown and others != notation.decimal
        doubtful = numbers.ambiguous & ~unfamiliar & contradicts
    if doubtful.any():
        raise _undecided(raw, column, numbers, doubtful)
    return others or notation.decimal


def learn_dates(raw: RawTable, column: str, dates: Dates, listener: Listener) -> Notation:
    """The notation of a column of dates that is seen for the first time."""
    order = raw.options.date_order
    if order is None and (proofs := dates.proofs):
        order = max(proofs, key=lambda order: proofs[order].sum())
    if order is None and dates.ambiguous.any():
        order = raw.conventions.date_order(column)
    _check_order(raw, column, dates, order)
    sample = raw.cells(column).filter(dates.present).head(SAMPLE_ROWS)
    format = usual_format(sample, order)
    first, clear = find_century(dates.values(order)[: None if "%y" in format else 0], column)
    if "%y" in format:
        text = f"two-digit years in column {quoted(column)} were read as {first} to {first + 99}."
        advice = "If that is wrong, write them with four digits."
        said = raw.notice(f"{text} {advice}", column, level="note" if clear else "warning")
        listener(replace(said, cause=f"years from {first}"))
    return Notation(date_order=order, date_format=format, first_year=first, local=True)


def stored_dates(raw: RawTable, column: str, notation: Notation) -> tuple[Floats, Floats, Bools]:
    """New cells of a known column: their times as written and in UTC, and which are words."""
    cells = raw.cells(column)
    dates = read_dates(cells, digits=notation.digits, first_year=notation.first_year)
    order = raw.options.date_order or notation.date_order
    if order is None and (dates.ambiguous.any() or dates.proofs):
        order = raw.conventions.date_order(column)
    _check_order(raw, column, dates, order)
    # The cell that contradicts the stored order may lie in a batch that is never read.
    own = raw.conventions.own_date_order(column) if dates.ambiguous.any() else None
    if own not in (None, order):
        raise raw.error(f"dates in column {quoted(column)} are {_against(own, order)}.", column)
    written, words = dates.values(order), dates.words
    if notation.clock:
        times = read_numbers(as_numbers(cells, notation.clock))
        written = np.where(words, times.values() + SPREADSHEET_EPOCH, written)
        words = words & times.words
    return written, written - np.nan_to_num(utc_offsets(cells)), words


def _check_order(raw: RawTable, column: str, dates: Dates, order: DateOrder | None) -> None:
    other: DateOrder = "mdy" if order == "dmy" else "dmy"
    wrong = dates.proofs.get(other) if order else dates.ambiguous
    if wrong is None or not wrong.any():
        return
    either = " or ".join(option_name("date_order", each) for each in ORDER_NAMES)
    problem = (
        f"is {_against(other, order)}; if they are mixed, write them"
        if order
        else f"could be day first or month first. Give {either}, or write dates"
    )
    row = int(wrong.argmax())
    raise raw.error(f"{quoted(raw.cells(column)[row])} {problem} as 2024-12-31.", column, row)


def _against(seen: DateOrder | None, order: DateOrder | None) -> str:
    return (
        f"{ORDER_NAMES[str(seen)]}, but this column is read {ORDER_NAMES[str(order)]}. If all its "
        f"dates are {ORDER_NAMES[str(seen)]}, give {option_name('date_order', seen)}"
    )


def as_thousands(numbers: Numbers, mark: DecimalMark) -> Bools:
    """The ambiguous cells that this decimal mark reads as the larger number."""
    return np.asarray(
        np.abs(numbers.ways[mark]) > np.abs(numbers.ways["," if mark == "." else "."])
    )


def _undecided(raw: RawTable, column: str, numbers: Numbers, cells: Bools) -> InputError:
    row, marks = int(cells.argmax()), " or ".join(option_name("decimal", mark) for mark in ".,")
    doubt = _either(raw, column, numbers, row)
    return raw.error(f"{doubt} Give the decimal mark: {marks}", column, row)


def _either(raw: RawTable, column: str, numbers: Numbers, row: int) -> str:
    first, second = (values[row] for values in numbers.ways.values())
    return f"{quoted(raw.cells(column)[row])} could be {first:g} or {second:g}."
