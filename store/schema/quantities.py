"""A column of numbers with what they count: learnt once, and then applied to any of its rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from ..base.arrays import Floats
from ..base.errors import InputError
from ..base.events import Listener
from ..base.wording import option_name, quoted
from ..tables.cells.conventions import SAMPLE_ROWS
from ..tables.cells.durations import SHORT, as_numbers, find_clock, spell_seconds
from ..tables.cells.missing import as_text
from ..tables.cells.numerals import (
    Numbers,
    plain_numbers,
    read_numbers,
    typed_numbers,
    usual_signs,
)
from ..tables.cells.units import PERCENT, Dressed, Measures, canonical_unit, conversion, times
from ..tables.options import DecimalMark
from ..tables.raw import RawTable
from .ambiguity import as_thousands, learn_decimal, new_decimal
from .anomalies import Anomalies
from .column import Notation

_UNDRESSED = r"^[0-9.,' +-]*$"


def find_measures(
    raw: RawTable, name: str, numbers: Numbers, *, words: bool = True
) -> tuple[Measures, Notation]:
    """A new column's values, and its unit or clock. `numbers` are its cells at face value."""
    cells = raw.cells(name)
    if typed_numbers(cells) is not None:
        timed = cells.dtype in (pl.Duration, pl.Time)
        return Measures.plain(numbers), Notation(clock="hours" if timed else None)
    text = as_text(cells)
    if text.str.contains(_UNDRESSED).all() or not text.str.contains("[0-9]").any():
        return Measures.plain(numbers), Notation()
    if words and numbers.words.any() and (clock := find_clock(text, name, raw.options.clock)):
        return read_measures(text, Notation(clock=clock)), Notation(clock=clock)
    dressed = Dressed(text, words=words)
    unit = dressed.usual_unit(scaled := dressed.has_scales())
    signs = usual_signs(dressed.plainest(unit).head(SAMPLE_ROWS))
    dress = Notation(unit=unit, scaled=scaled, signs=signs, percent=0.01)
    if unit == PERCENT:
        shares = _measured(dressed, dress).numbers.values(raw.options.decimal)[~dressed.bare]
        dress = dress.model_copy(update={"reach": max(1.0, 1.5 * _largest(shares))})
    return _measured(dressed, dress, strict=dressed.has_sizes(unit, scaled)), dress


def learn_numbers(
    raw: RawTable, name: str, measures: Measures, dress: Notation, listener: Listener
) -> Notation:
    """All that is needed to read more cells of a column that `find_measures` has read."""
    marks = learn_decimal(raw, name, measures.numbers, listener)
    # To a column of bare numbers such as 7.5, a later 7.5% could be 7.5 or 0.075.
    known = dress.unit == PERCENT or _largest(measures.numbers.values(marks.decimal)) <= 1
    learnt = marks.model_dump(exclude_unset=True) | {"percent": 0.01 if known else None}
    return dress.model_copy(update=learnt | {"stated": raw.layout.units.get(name, "")})


def read_measures(cells: pl.Series, notation: Notation, *, strict: bool = False) -> Measures:
    """Cells of a known column, each on its own. With `strict`, a bare number is foreign."""
    if cells.dtype in (pl.Duration, pl.Time) and notation.clock == "either":
        seconds = read_numbers(cells).values()
        spelled = [None if np.isnan(s) else spell_seconds(s, "hours") for s in seconds]
        cells = pl.Series(spelled, dtype=pl.String)
    if typed_numbers(cells) is not None:
        return _within_reach(Measures.plain(read_numbers(cells)), True, notation)
    if not notation.clock:
        return _measured(Dressed(cells), notation, strict=strict)
    measures = Measures.plain(read_numbers(as_numbers(cells, notation.clock)))
    if notation.clock != "either":
        return measures
    # 8:30:00 is the 8:30 of a workbook. 0:03:45 shows that 3:45 was minutes, and is not 0:03.
    minutes = np.nan_to_num(measures.numbers.values()) * 60
    long = as_text(cells).str.contains(":") & ~as_text(cells).str.contains(SHORT)
    foreign = long.fill_null(False).to_numpy() & ~np.isclose(minutes, np.rint(minutes))
    return replace(measures, foreign=foreign)


def stored_numbers(raw: RawTable, column: str, notation: Notation, anomalies: Anomalies) -> Floats:
    """New cells of a known column of numbers. Words become NaN, and are tallied."""
    fitted, stated = notation.unit or notation.stated, raw.layout.units.get(column)
    if not notation.unit and fitted and canonical_unit(fitted) != PERCENT:
        notation = notation.model_copy(update={"unit": fitted})
    values = _stored_numbers(raw, column, notation, anomalies)
    if not fitted or stated in (None, notation.stated):
        return values
    factor = conversion(str(stated), fitted)
    if factor is None or notation.unit == PERCENT:
        theirs = "percentages that each have their %" if notation.unit == PERCENT else fitted
        text = f"column {quoted(column)} is in {stated}, but the model was fitted on {theirs}."
        raise raw.error(f"{text} Convert it to that.", column)
    return times(values, np.where(Dressed(raw.cells(column)).bare, factor, 1))


def _stored_numbers(raw: RawTable, column: str, notation: Notation, anomalies: Anomalies) -> Floats:
    cells = raw.cells(column)
    mark: DecimalMark = raw.options.decimal or notation.decimal
    if notation.reach is None and notation.clock != "either":
        values = typed_numbers(cells)
        if values is None and mark == "." and not raw.conventions.uses_comma(column):
            values = plain_numbers(cells)
        if values is not None:
            return values
    if raw.options.clock and notation.clock in ("hours", "minutes"):
        notation = notation.model_copy(update={"clock": raw.options.clock})
    measures = read_measures(cells, notation)
    if measures.foreign.any() and not notation.mixed:
        raise _unlike_training(raw, column, int(measures.foreign.argmax()), notation)
    numbers = measures.numbers
    anomalies.add(raw, column, "word", numbers.words)
    if raw.options.decimal is None and numbers.ambiguous.any():
        mark = new_decimal(raw, column, numbers, notation)
        if mark != notation.decimal and notation.shown:
            anomalies.add(raw, column, "other mark", as_thousands(numbers, mark))
    return numbers.values(mark)


def unit_of(notation: Notation) -> str:
    """A phrase on what a column's values count; empty if its cells do not say."""
    if notation.clock:
        return "with 8:30 as 8.5" if notation.clock == "either" else "in seconds"
    if notation.unit == PERCENT:
        return "as fractions (5% is 0.05)"
    return (unit := notation.unit or notation.stated) and f"in {unit}"


def mixing(raw: RawTable, column: str, measures: Measures, advice: str) -> InputError:
    """The error for a column in units that cannot be converted."""
    cells, row = raw.cells(column), int(measures.foreign.argmax())
    usual = cells[int((measures.numbers.present & ~measures.foreign).argmax())]
    problem = f"{quoted(cells[row])} cannot be converted to the unit of {quoted(usual)}."
    return raw.error(f"{problem} {advice}", column, row)


def _unlike_training(raw: RawTable, column: str, row: int, notation: Notation) -> InputError:
    if notation.clock:
        fitted = f"times such as 8:30. Fit it again with {option_name('clock')}"
    elif notation.unit == PERCENT:
        fitted = "percentages. Write this one with %, or as a fraction"
    elif notation.unit:
        fitted = f"values in {notation.unit}. Convert this one to that"
    else:
        fitted = "bare numbers, of which 5% could be 5 or 0.05. Write this one as they were"
    return raw.error(
        f"the model cannot read {quoted(raw.cells(column)[row])}: it was fitted on {fitted}.",
        column,
        row,
    )


def _measured(dressed: Dressed, notation: Notation, *, strict: bool = False) -> Measures:
    measures = dressed.read(
        notation.unit, scaled=notation.scaled, percent=notation.percent, strict=strict
    )
    return _within_reach(measures, dressed.bare, notation)


def _within_reach(measures: Measures, bare: np.ndarray | bool, notation: Notation) -> Measures:
    """Beside 12%, 0.12 is the same; but 12 may be that, or 1200%."""
    if notation.reach is None:
        return measures
    beyond = bare & (np.abs(measures.numbers.values(notation.decimal)) > notation.reach)
    units = measures.units.set(pl.Series(beyond), "")
    return replace(measures, foreign=measures.foreign | beyond, units=units)


def _largest(values: Floats) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))
