"""Reading a request's literal as a value of its column's type."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from ...store.schema.column import Notation
from ...store.schema.quantities import read_measures
from ...store.tables.cells.dates import as_datetimes, read_dates
from ...store.tables.cells.durations import spell_seconds
from ...store.tables.cells.missing import AMONG_NUMBERS
from ...store.tables.cells.numerals import read_number
from ...store.tables.cells.units import PERCENT
from .query import Query, QueryError, Scalar
from .table import SqlColumn, Table

_TRUTH = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


def spelled(value: Any) -> str:
    """A value as text, as a person would write it: 10.0 is "10", and True is "yes"."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, timedelta):
        return spell_seconds(value.total_seconds(), "hours")
    if isinstance(value, list):
        return ", ".join(map(spelled, value))
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def spelled_in(notation: Notation, number: Any) -> str:
    """A number as its column writes them: 2.5 may be "$2.5" or "2,5 kg", and 525 "8:45"."""
    if notation.clock:
        return spell_seconds(float(number), notation.clock)
    exact = Decimal(spelled(number)).scaleb(2 if notation.unit == PERCENT else 0)
    before, after = notation.signs
    return before + f"{exact.normalize():f}".replace(".", notation.decimal) + after


def as_number(value: object) -> int | float | None:
    """The number that a value is or spells, if any."""
    number = isinstance(value, str | int | float) and not isinstance(value, bool)
    return read_number(str(value).strip()) if number else None


def as_truth(value: object) -> bool | None:
    """The yes or no that a value is or spells, if any."""
    return _TRUTH.get(spelled(value).strip().lower())


def means_empty(value: object) -> bool:
    """Whether a value is one of the ways to write that there is none."""
    return value is None or str(value).strip().lower() in (*AMONG_NUMBERS, "unknown")


def parsed_literal(field: SqlColumn, literal: Scalar) -> Any:
    """A literal as a value of a column of numbers or dates, or of a text's parsed column; or None.

    It may be written plainly or as the column's cells are, as in "$8,040" and "8:45".
    """
    # Times that have their instants beside them are as written, each in its own zone.
    zone = None if field.type == "datetime" and field.parsed else field.zone
    field, text = field.parsed or field, spelled(literal).strip()
    if field.type in ("date", "datetime"):
        dates = read_dates(pl.Series([text]), first_year=field.notation.first_year)
        known = not dates.ambiguous[0] or field.notation.date_order
        written = as_datetimes(dates.values(field.notation.date_order))[0] if known else None
        return _as_date(text, zone) or written
    notation = field.notation
    if (number := as_number(literal)) is not None:
        if notation.reach is not None and abs(number) > notation.reach:
            raise QueryError(
                f"The column {field.name!r} holds percentages as fractions. Write {text}% or "
                f"{number / 100:g}; or {number * 100:g}% if you mean that."
            )
        return number
    measures = read_measures(pl.Series([text]), notation)
    value = float(measures.numbers.values(notation.decimal)[0])
    return None if measures.foreign[0] else as_number(value)


def typed_literal(field: SqlColumn, literal: Scalar) -> Any:
    """A literal as a number, truth value or date. Raises QueryError if it is not one."""
    value: Any
    if field.type == "other":
        return spelled(literal)  # The engine reads it.
    if field.type == "duration":
        seconds = parsed_literal(
            replace(field, parsed=None, notation=Notation(clock="hours")), literal
        )
        known = seconds is not None and ":" in spelled(literal)
        value, wanted = timedelta(seconds=seconds) if known else None, "a duration such as 1:30:00"
    elif field.type == "boolean":
        value, wanted = as_truth(literal), "yes or no"
    elif field.type in ("date", "datetime"):
        value, wanted = parsed_literal(field, literal), "a date written as YYYY-MM-DD"
    else:
        value, wanted = parsed_literal(field, literal), "a number"
    if value is None:
        raise QueryError(f"The column {field.name!r} takes {wanted}, and {literal!r} is not one.")
    return value


def wordings(table: Table, field: SqlColumn, literal: Scalar) -> list[str]:
    """A literal in a text column's terms: its words for yes or no, or its cells of that value."""
    if isinstance(literal, bool):
        words = ["yes", "true", "y", "t"] if literal else ["no", "false", "n", "f"]
        found = [way for word in words for way in table.spellings(field, word, items=False)]
        return found or words[:1]
    held = isinstance(literal, str) and table.spellings(field, literal, items=False)
    if field.parsed and not held and (value := parsed_literal(field, literal)) is not None:
        return table.spelling_values(field, value) or [spelled(literal)]
    return [spelled(literal)]


def new_values(table: Table, request: Query) -> dict[SqlColumn, Any]:
    """What an update writes. Outside a text column, "N/A" empties the cell."""
    literals = {table.field(change.column): change.value for change in request.changes}
    return {field: _new_value(table, field, literal) for field, literal in literals.items()}


def _new_value(table: Table, field: SqlColumn, literal: Scalar | None) -> Any:
    if literal is None or (field.type != "text" and means_empty(literal)):
        return None
    if field.type == "list":
        return [item.strip() for item in spelled(literal).split("|")]
    if field.type != "text":
        return typed_literal(field, literal)
    if isinstance(literal, bool):
        return wordings(table, field, literal)[0]
    number = field.parsed and field.parsed.type == "number" and not isinstance(literal, str)
    if not number:
        return spelled(literal)
    if field.units is not None:
        raise QueryError(
            f"The column {field.name!r} has several units, so {literal} needs its own."
        )
    cells = table.frame[field.name].drop_nulls()
    codes = cells.str.contains("^[0-9]+$").all() and cells.str.len_chars().n_unique() == 1
    return spelled_in(field.notation, literal).zfill(len(cells[0]) if codes else 0)


def _as_date(text: str, zone: str | None) -> date | None:
    try:
        if len(text) > len("2000-01-01"):
            instant = datetime.fromisoformat(text)
            local = instant.astimezone(ZoneInfo(zone)) if instant.tzinfo and zone else instant
            return local.replace(tzinfo=None)
        return date.fromisoformat(text)
    except (ValueError, OverflowError):
        return None
