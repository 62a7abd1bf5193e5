"""Settling cells that can be read in two ways, such as 1,234 and 01/02/2024, never in silence."""

import numpy as np

from ..arrays import Bools, Floats
from ..errors import InputError
from ..events import Listener, Notice
from .column import Notation
from .dates import Dates, read_dates
from .numerals import Numbers, plain_numbers, read_numbers, typed_numbers
from .options import DateOrder, DecimalMark
from .raw import RawTable
from .wording import quoted

_ASK_DECIMAL = "Give the decimal mark: --decimal . or --decimal ,"
_ASK_ORDER = "Give --date-order dmy or --date-order mdy, or write dates as 2024-12-31."
ORDER_NAMES = {"dmy": "day first", "mdy": "month first"}


def learn_decimal(raw: RawTable, column: str, numbers: Numbers, listener: Listener) -> Notation:
    """The notation of a column of numbers that is seen for the first time."""
    marks, ambiguous = numbers.marks, numbers.ambiguous
    mark = raw.options.decimal or (next(iter(marks)) if len(marks) == 1 else None)
    if mark is None and ambiguous.any():
        doubt = _either_number(raw, column, numbers, ambiguous)
        mark = None if marks else raw.habits.decimal(column)
        if marks or (mark is None and raw.habits.separator == ";"):
            raise InputError(f"{doubt} {_ASK_DECIMAL}")
        if mark is None and (commas := _with_comma(numbers)).any():
            doubt = _either_number(raw, column, numbers, commas)
            listener(
                Notice(
                    f"{doubt} The comma was read as a thousands mark; if not, give --decimal ,",
                    "warning",
                )
            )
    mark = mark or "."
    large = np.abs(numbers.values(mark)) >= 1000
    other = "," if mark == "." else "."
    cells = raw.cells(column)
    grouped = not cells.dtype.is_numeric() and bool(
        cells.filter(large).cast(str).str.contains(other, literal=True).any()
    )
    return Notation(decimal=mark, grouped=grouped)


def stored_numbers(raw: RawTable, column: str, notation: Notation) -> tuple[Floats, Bools | None]:
    """New cells of a known column: their values, and which of them are words."""
    cells = raw.cells(column)
    mark: DecimalMark = raw.options.decimal or notation.decimal
    values = typed_numbers(cells)
    if values is None and mark == "." and not raw.habits.uses_comma(column):
        values = plain_numbers(cells)
    if values is not None:
        return values, None
    numbers = read_numbers(cells)
    if raw.options.decimal is None and numbers.ambiguous.any():
        commas = _with_comma(numbers)
        foreign = commas if mark == "." else numbers.ambiguous & ~commas
        if shown := raw.habits.decimal(column):
            mark = shown
        elif foreign.any() and not notation.grouped:
            raise InputError(f"{_either_number(raw, column, numbers, foreign)} {_ASK_DECIMAL}")
    return numbers.values(mark), numbers.words


def learn_date_order(raw: RawTable, column: str, dates: Dates) -> Notation:
    """The notation of a column of dates that is seen for the first time."""
    order = raw.options.date_order
    if order is None and dates.orders:
        order = max(sorted(dates.orders), key=lambda order: dates.proving(order).sum())
    if order is None and dates.ambiguous.any():
        order = raw.habits.date_order(column)
    _check_order(raw, column, dates, order)
    return Notation(date_order=order)


def stored_dates(raw: RawTable, column: str, notation: Notation) -> tuple[Floats, Bools]:
    """New cells of a known column: their instants, and which of them are words."""
    dates = read_dates(raw.cells(column))
    order = raw.options.date_order or notation.date_order
    if order is None and (dates.ambiguous.any() or dates.orders):
        order = raw.habits.date_order(column)
    _check_order(raw, column, dates, order)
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


def _with_comma(numbers: Numbers) -> Bools:
    """The ambiguous cells that hold a comma, not a point."""
    return np.asarray(np.abs(numbers.with_point) > np.abs(numbers.with_comma))


def _either_number(raw: RawTable, column: str, numbers: Numbers, cells: Bools) -> str:
    row = int(cells.argmax())
    first, second = numbers.with_point[row], numbers.with_comma[row]
    return f"{_cell(raw, column, cells)} could be {first:g} or {second:g}."


def _cell(raw: RawTable, column: str, cells: Bools) -> str:
    row = int(cells.argmax())
    return f"{raw.place(row, column)}: {quoted(raw.cells(column)[row])}"
