"""Settling cells that can be read in two ways, such as 1,234 and 01/02/2024, never in silence."""

import numpy as np
import polars as pl

from ..base.arrays import Bools, Floats
from ..base.errors import InputError
from ..base.events import Listener
from ..base.wording import option_name, quoted
from ..tables.cells.conventions import SAMPLE_ROWS
from ..tables.cells.dates import Dates, read_dates, usual_format
from ..tables.cells.durations import in_seconds
from ..tables.cells.numerals import (
    Numbers,
    plain_numbers,
    read_numbers,
    typed_numbers,
    usual_signs,
    without_unit,
)
from ..tables.options import DateOrder, DecimalMark
from ..tables.raw import RawTable
from .anomalies import Anomalies
from .column import Notation

ORDER_NAMES = {"dmy": "day first", "mdy": "month first"}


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
        signs=usual_signs(cells.filter(numbers.present).head(SAMPLE_ROWS)),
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
    thousands = _as_thousands(numbers, mark)
    dollars = raw.cells(column).filter(ambiguous).str.contains(r"^-?[$£]").all()
    if mark == ".":
        usual = not european and (proved is not None or dollars)
        doubtful = thousands & (not usual)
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
        listener(raw.notice(f"{_either(raw, column, numbers, row)} {advice}", column, row))
    return mark


def bare_numbers(cells: pl.Series, notation: Notation) -> pl.Series:
    """The cells without their unit, and with times as seconds."""
    if notation.clock and typed_numbers(cells) is None:
        return in_seconds(cells, notation.clock)
    return without_unit(cells, notation.unit)


def stored_numbers(raw: RawTable, column: str, notation: Notation, anomalies: Anomalies) -> Floats:
    """New cells of a known column of numbers. Words become NaN, and are tallied."""
    cells = bare_numbers(raw.cells(column), notation)
    mark: DecimalMark = raw.options.decimal or notation.decimal
    values = typed_numbers(cells)
    if values is None and mark == "." and not raw.conventions.uses_comma(column):
        values = plain_numbers(cells)
    if values is not None:
        return values
    numbers = read_numbers(cells)
    anomalies.add(raw, column, "word", numbers.words)
    if raw.options.decimal is None and numbers.ambiguous.any():
        mark = _new_decimal(raw, column, numbers, notation)
        if mark != notation.decimal and notation.shown:
            anomalies.add(raw, column, "other mark", _as_thousands(numbers, mark))
    return numbers.values(mark)


def _new_decimal(raw: RawTable, column: str, numbers: Numbers, notation: Notation) -> DecimalMark:
    """The mark at fit, unless the new file proves another. Where both could hold, an error."""
    if own := raw.conventions.own_decimal(column):
        return own
    others = None if notation.apart else raw.conventions.decimal(column)
    unfamiliar = _as_thousands(numbers, notation.decimal) & (not notation.grouped)
    if others is None:
        doubtful = unfamiliar
    else:
        contradicts = notation.shown and others != notation.decimal
        doubtful = numbers.ambiguous & ~unfamiliar & contradicts
    if doubtful.any():
        raise _undecided(raw, column, numbers, doubtful)
    return others or notation.decimal


def learn_date_order(raw: RawTable, column: str, dates: Dates) -> Notation:
    """The notation of a column of dates that is seen for the first time."""
    order = raw.options.date_order
    if order is None and (proofs := dates.proofs):
        order = max(proofs, key=lambda order: proofs[order].sum())
    if order is None and dates.ambiguous.any():
        order = raw.conventions.date_order(column)
    _check_order(raw, column, dates, order)
    sample = raw.cells(column).filter(dates.present).head(SAMPLE_ROWS)
    return Notation(date_order=order, date_format=usual_format(sample, order))


def stored_dates(raw: RawTable, column: str, notation: Notation) -> tuple[Floats, Bools]:
    """New cells of a known column: their instants, and which of them are words."""
    dates = read_dates(raw.cells(column), digits=notation.digits)
    order = raw.options.date_order or notation.date_order
    if order is None and (dates.ambiguous.any() or dates.proofs):
        order = raw.conventions.date_order(column)
    _check_order(raw, column, dates, order)
    # The cell that contradicts the stored order may lie in a batch that is never read.
    own = raw.conventions.own_date_order(column) if dates.ambiguous.any() else None
    if own not in (None, order):
        raise raw.error(f"dates in column {quoted(column)} are {_against(own, order)}.", column)
    return dates.values(order), dates.words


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


def _as_thousands(numbers: Numbers, mark: DecimalMark) -> Bools:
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
