"""Learning how a query reads a column.

A guess that a model can bear is wrong in an exact answer. So a column becomes numbers or dates only
if that loses nothing. Any other stays text, with whatever values its cells spell beside it.
"""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from ..base.arrays import Floats
from ..base.errors import InputError
from ..base.events import Event, Notice
from ..base.wording import listed, option_name, quoted
from ..tables.cells.dates import DAY, could_be_dates, read_dates, utc_offsets
from ..tables.cells.durations import SHORT
from ..tables.cells.missing import (
    as_text,
    blank_missing_words,
    missing_among_numbers,
    missing_among_words,
    na_is_a_code,
)
from ..tables.cells.units import Dressed
from ..tables.raw import RawTable
from .inference import Inferred, infer_column
from .quantities import mixing, unit_of
from .reading import (
    MARKED_YEAR,
    ColumnReading,
    Refusal,
    exactly,
    lists_in,
    settling_cells,
    shapes_of,
    without_marks,
)

_PHONE = r"^\+[0-9]{7,}$"
_VERSION_NAME = re.compile(r"(?:(?<![A-Za-z])[vV]|(?<=[a-z])V)(?i:er|ersion)$|(?i:^release$)")
_MONTH_ALONE = r"^[0-9]{4}-[0-9]{2}$|^\p{L}+\.?[- ][0-9]{4}$"
_IN_HOURS = r"^-?[0-9]+:[0-9]{2}(?::[0-9.]+)?$"
# A product of decimals has the places of all its factors, and SQL allows 38.
_MOST_PLACES = 6


def learn_reading(raw: RawTable, name: str, *, keep_text: bool = False) -> ColumnReading:
    if fault := raw.layout.faults.get(name):
        return ColumnReading("as given", refusal=Refusal(fault.text, "any use"))
    cells, events = raw.cells(name), list[Event]()
    try:
        reading = _reading(raw, name, keep_text, events)
    except InputError as error:
        doubt = Notice(str(error), "note", error.file, error.line, name)
        refusal, unsettled = Refusal(str(error), "calculation"), not settling_cells(as_text(cells))
        reading, events = ColumnReading("words", unsettled=unsettled, refusal=refusal), [doubt]
    notes = [f"in {unit}" if (unit := raw.layout.units.get(name)) else reading.note]
    if cells.dtype == pl.String:
        text = as_text(cells)
        keep_na = na_is_a_code(text)
        reading = replace(reading, keep_na=keep_na)
        spelled = reading.kind in ("numbers", "dates") and not reading.beside
        missing = missing_among_numbers(text) if spelled else missing_among_words(text, keep_na)
        blanks = cells.filter(missing).drop_nulls().unique()
        if len(blanks):
            notes.append(
                f"empty where the file has {listed(map(quoted, blanks.sort()), len(blanks))}"
            )
    notices = tuple(event for event in events if isinstance(event, Notice))
    return replace(reading, note="; ".join(filter(None, notes)), notices=notices)


def _reading(raw: RawTable, name: str, keep_text: bool, events: list[Event]) -> ColumnReading:
    cells = raw.cells(name)
    if cells.dtype in (pl.Categorical, pl.Enum, pl.Null):
        cells, keep_text = cells.cast(pl.String), True
        raw = replace(raw, frame=cells.to_frame(name))
    if cells.dtype == pl.Float64:
        dtype = _exact_type(cells.to_numpy())
        return ColumnReading("floats", dtype=dtype if dtype != pl.Int64 else pl.Float64())
    if cells.dtype != pl.String:
        return ColumnReading("as given")
    text = blank_missing_words(as_text(cells))
    if not text.count():
        return ColumnReading("empty")
    if (
        not keep_text
        and cells.str.starts_with("[").all()
        and lists_in(cells).count() == cells.count()
    ):
        return ColumnReading("lists")
    if not keep_text and text.drop_nulls().str.to_lowercase().is_in(["true", "false"]).all():
        return ColumnReading("truths")
    if not text.str.contains("[0-9]").any() or _are_codes(name, text):
        return ColumnReading("words")
    if not keep_text:
        inferred = infer_column(raw, name, False, events.append)
        if _loses_nothing(inferred, text):
            return _of_values(raw, name, inferred, text, events)
        events.clear()
    return _of_text(raw, name, text, events)


def _are_codes(name: str, text: pl.Series) -> bool:
    """Whether these only look like numbers or dates: +4420555, 12E3, 1.10 after 1.9, 2008-09."""
    text = text.drop_nulls()
    powers = text.str.contains("^[0-9]+[eE][0-9]+$")
    if text.str.contains(_PHONE).any() or powers.all():
        return True
    if text.filter(powers).str.contains("^(?:[0-9]{2}|0)").any():
        return True
    years = text.str.extract_groups("^[0-9]{2}([0-9]{2})-([0-9]{2})$").struct.unnest().drop_nulls()
    first, second = (column.cast(pl.Int64) for column in years)
    if 2 * len(years) > len(text) and ((first + 1) % 100 == second).all():
        return True
    dotted = text.filter(text.str.contains(r"^[0-9]+\.[0-9]+$"))
    tens, ones = (
        dotted.str.extract(rf"^([0-9]+)\.[1-9]{zero}$").drop_nulls() for zero in ("0", "")
    )
    counts_on = (
        tens.is_in(ones.implode()).any()
        and not dotted.str.contains(r"\.[04-9][0-9]|\.[0-9]{3}").any()
    )
    return 2 * len(dotted) > len(text) and bool(counts_on or _VERSION_NAME.search(name))


def _loses_nothing(inferred: Inferred, text: pl.Series) -> bool:
    column = inferred.column
    if column.kind not in ("number", "date") or inferred.words.any():
        return False
    if column.kind == "date":
        return not text.str.contains(_MONTH_ALONE).any()
    if clock := column.notation.clock:
        # SQL itself would read the 9:58 of a query as hours.
        filled = text.filter(inferred.values.is_not_null())
        in_hours = clock == "hours" or (clock == "minutes" and not filled.str.contains(SHORT).any())
        return in_hours and bool(filled.str.contains(_IN_HOURS).all())
    if inferred.measures and inferred.measures.foreign.any():
        return False
    long_integers = text.str.contains("^[0-9]{19,}$") & text.cast(pl.Int64, strict=False).is_null()
    return not (text.str.contains(MARKED_YEAR) | long_integers).any()


def _of_text(raw: RawTable, name: str, text: pl.Series, events: list[Event]) -> ColumnReading:
    """The column as text, with its values if at least one cell in ten spells one."""
    if 10 * text.str.contains("[0-9]").sum() < text.count():
        return ColumnReading("words")
    bare, heard = without_marks(text), list[Event]()
    dated = could_be_dates(bare) and 2 * read_dates(bare).present.sum() > bare.count()
    view = replace(raw, frame=bare.to_frame(name))
    inferred = infer_column(view, name, False, heard.append, "date" if dated else "number")
    if 10 * inferred.values.count() < text.count():
        return ColumnReading("words")
    events += heard
    if inferred.values.count() > inferred.words.sum() > 0:
        row = int(inferred.words.argmax())
        problem = f"{quoted(text[row])} is not a {inferred.column.kind}, so the column is text."
        events.append(raw.notice(problem, name, row, "note"))
    return _of_values(view, name, inferred, text, events, beside=True)


def _of_values(
    raw: RawTable,
    name: str,
    inferred: Inferred,
    text: pl.Series,
    events: list[Event],
    *,
    beside: bool = False,
) -> ColumnReading:
    values, cells = inferred.values.to_numpy(), raw.cells(name)
    shapes = frozenset(shapes_of(text.filter(inferred.values.is_not_null())).unique())
    notation, measures = inferred.column.notation, inferred.measures
    if measures is None:
        offsets = np.unique(utc_offsets(cells)[~np.isnan(values)])
        offsets = offsets[~np.isnan(offsets)]
        if len(offsets) and np.ptp(offsets) > 3_600:
            zones = f"column {quoted(name)} has times of several zones, each taken as written."
            events.append(raw.notice(f"{zones} To compare them, use {name}_utc.", name))
        timed = offsets.any() or np.nan_to_num(values % DAY).any()
        dtype: pl.DataType = pl.Datetime("us") if timed else pl.Date()
        note = "local times, as written" * bool(offsets.any())
        return ColumnReading(
            "dates", notation, dtype, beside, mixed=bool(offsets.any()), note=note, shapes=shapes
        )
    whole = cells.cast(pl.Int64, strict=False).count() == inferred.values.count()
    dtype = pl.Int64() if whole else _exact_type(values)
    reading = ColumnReading("numbers", notation, dtype, beside, shapes=shapes)
    if notation.clock == "either":
        row = int(cells.str.contains(SHORT).arg_max() or 0)
        ways = " or ".join(option_name("clock", unit) for unit in ("hours", "minutes"))
        doubt = f"{quoted(cells[row])} could be hours or minutes. For seconds, give {ways}."
        return replace(reading, refusal=Refusal(str(raw.error(doubt, name, row)), "seconds"))
    if notation.clock:
        return reading if beside else replace(reading, dtype=pl.Duration("us"))
    strict = bool(notation.unit) and Dressed(cells).has_sizes(notation.unit, notation.scaled)
    if measures.foreign.any():
        refusal = Refusal(str(mixing(raw, name, measures, "")).rstrip(), "mixing")
        return replace(reading, strict=strict, mixed=True, refusal=refusal)
    return replace(reading, strict=strict, note="" if beside else unit_of(notation))


def _exact_type(values: Floats) -> pl.DataType:
    """Integers or decimals, in which money adds up exactly, if these hold every value."""
    types = [pl.Int64(), *(pl.Decimal(38, places) for places in range(1, _MOST_PLACES + 1))]
    return next((dtype for dtype in types if not exactly(values, dtype)[1].any()), pl.Float64())
