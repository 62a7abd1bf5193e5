"""Settling cells that can be read in two ways, such as 1,234 and 01/02/2024, never in silence."""

import numpy as np
import polars as pl

from ..base.arrays import Bools, Floats
from ..base.errors import InputError
from ..base.events import Listener, Notice
from ..base.wording import quoted
from ..tables.cells.dates import Dates, read_dates
from ..tables.cells.numerals import (
    Numbers,
    plain_numbers,
    read_numbers,
    typed_numbers,
    without_unit,
)
from ..tables.options import DateOrder, DecimalMark
from ..tables.raw import RawTable
from .anomalies import Anomalies
from .column import Notation

_ASK_DECIMAL = "Give the decimal mark: --decimal . or --decimal ,"
_ASK_ORDER = "Give --date-order dmy or --date-order mdy, or write dates as 2024-12-31."
ORDER_NAMES = {"dmy": "day first", "mdy": "month first"}


def learn_decimal(raw: RawTable, column: str, numbers: Numbers, listener: Listener) -> Notation:
    """The notation of a column of numbers that is seen for the first time."""
    cells = raw.cells(column)
    if cells.dtype != pl.String:
        return Notation(shown=bool((numbers.with_point[np.isfinite(numbers.with_point)] % 1).any()))
    mark = raw.options.decimal or _choose_decimal(raw, column, numbers, listener)
    large = cells.filter(np.abs(numbers.values(mark)) >= 1000)
    return Notation(
        decimal=mark,
        shown=bool(numbers.marks or numbers.ambiguous.any()),
        grouped=bool(large.str.contains("," if mark == "." else ".", literal=True).any()),
        apart=raw.conventions.mixes_marks,
    )


def _choose_decimal(
    raw: RawTable, column: str, numbers: Numbers, listener: Listener
) -> DecimalMark:
    marks, ambiguous = numbers.marks, numbers.ambiguous
    if not ambiguous.any():
        return "," if marks == {","} else "."
    proved = next(iter(marks)) if marks else raw.conventions.decimal(column)
    european = raw.conventions.separator == ";"
    if len(marks) > 1 or (proved is None and european):
        raise InputError(f"{_either_number(raw, column, numbers, ambiguous)} {_ASK_DECIMAL}")
    mark = proved or "."
    thousands = _as_thousands(numbers, mark)
    # One mistyped cell, or a column of lists such as 1,2, must not scale a column by 1,000 unseen.
    proofs = (np.isnan(numbers.with_point) != np.isnan(numbers.with_comma)).sum()
    usual = proved is not None and european == (mark == ",")
    if thousands.sum() > 9 * proofs and not usual:
        doubt = _either_number(raw, column, numbers, thousands)
        other = "," if mark == "." else "."
        advice = f"It was read as the larger; for the smaller, give --decimal {other}"
        listener(Notice(f"{doubt} {advice}", "warning", column=column))
    return mark


def stored_numbers(raw: RawTable, column: str, notation: Notation, anomalies: Anomalies) -> Floats:
    """New cells of a known column of numbers. Words become NaN, and are tallied."""
    cells = without_unit(raw.cells(column), notation.unit)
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
        raise InputError(f"{_either_number(raw, column, numbers, doubtful)} {_ASK_DECIMAL}")
    return others or notation.decimal


def learn_date_order(raw: RawTable, column: str, dates: Dates) -> Notation:
    """The notation of a column of dates that is seen for the first time."""
    order = raw.options.date_order
    if order is None and dates.orders:
        order = max(sorted(dates.orders), key=lambda order: dates.proving(order).sum())
    if order is None and dates.ambiguous.any():
        order = raw.conventions.date_order(column)
    _check_order(raw, column, dates, order)
    return Notation(date_order=order)


def stored_dates(raw: RawTable, column: str, notation: Notation) -> tuple[Floats, Bools]:
    """New cells of a known column: their instants, and which of them are words."""
    dates = read_dates(raw.cells(column))
    order = raw.options.date_order or notation.date_order
    if order is None and (dates.ambiguous.any() or dates.orders):
        order = raw.conventions.date_order(column)
    _check_order(raw, column, dates, order)
    # The cell that contradicts the stored order may lie in a batch that is never read.
    if dates.ambiguous.any() and (own := raw.conventions.own_date_order(column)) not in (
        None,
        order,
    ):
        raise InputError(
            f"{raw.name}: dates in column {quoted(column)} are {ORDER_NAMES[str(own)]}, but it is "
            f"read {ORDER_NAMES[str(order)]}. If they all are, give --date-order {own}."
        )
    return dates.values(order), dates.words


def _check_order(raw: RawTable, column: str, dates: Dates, order: DateOrder | None) -> None:
    if order is None:
        if dates.ambiguous.any():
            cell = _cell(raw, column, dates.ambiguous)
            raise InputError(f"{cell} could be day first or month first. {_ASK_ORDER}")
        return
    other: DateOrder = "mdy" if order == "dmy" else "dmy"
    if (against := dates.proving(other)).any():
        raise InputError(
            f"{_cell(raw, column, against)} is {ORDER_NAMES[other]}, but this column is read "
            f"{ORDER_NAMES[order]}. If all its dates are {ORDER_NAMES[other]}, give --date-order "
            f"{other}; if they are mixed, write them as 2024-12-31."
        )


def _as_thousands(numbers: Numbers, mark: DecimalMark) -> Bools:
    """The ambiguous cells that this decimal mark reads as the larger number."""
    point, comma = np.abs(numbers.with_point), np.abs(numbers.with_comma)
    return np.asarray(point > comma if mark == "." else comma > point)


def _either_number(raw: RawTable, column: str, numbers: Numbers, cells: Bools) -> str:
    row = int(cells.argmax())
    first, second = numbers.with_point[row], numbers.with_comma[row]
    return f"{_cell(raw, column, cells)} could be {first:g} or {second:g}."


def _cell(raw: RawTable, column: str, cells: Bools) -> str:
    row = int(cells.argmax())
    return f"{raw.place(row, column)}: {quoted(raw.cells(column)[row])}"
