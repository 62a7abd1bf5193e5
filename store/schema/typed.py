"""A table with a proper type for each column, for queries."""

import json
from dataclasses import dataclass, field

import polars as pl

from ..base.events import Listener, warn
from ..tables.cells.dates import as_datetimes
from ..tables.cells.missing import as_text, blank_missing_words
from ..tables.cells.numerals import read_numbers, shared_unit, usual_signs, without_unit
from ..tables.raw import RawTable
from .anomalies import Anomalies
from .column import Notation
from .inference import infer_column

_PHONE = r"^\+[0-9]{7,}$"


@dataclass(frozen=True)
class TypedColumn:
    values: pl.Series
    """Int64, Float64, Boolean, Date, Datetime (UTC), List or String, unless the source typed it."""
    notation: Notation = field(default_factory=Notation)
    parsed: pl.Series | None = None
    """For text, the numbers that its cells spell; null where a cell is none."""


def typed_columns(raw: RawTable, listener: Listener = warn) -> dict[str, TypedColumn]:
    anomalies = Anomalies()
    anomalies.add_rows(raw)
    columns = {name: _typed(raw, name, anomalies, listener) for name in raw.frame.columns}
    for notice in anomalies.notices():
        listener(notice)
    return columns


def typed_frame(raw: RawTable, listener: Listener = warn) -> pl.DataFrame:
    return pl.DataFrame({name: c.values for name, c in typed_columns(raw, listener).items()})


def with_numbers(cells: pl.Series) -> TypedColumn:
    """A column that keeps its type. If it is text, with the numbers in it: 9 in "9 kg"."""
    if cells.dtype != pl.String or not cells.str.contains("[0-9]").any():
        return TypedColumn(cells)
    unit = shared_unit(cells)
    numbers = read_numbers(without_unit(cells, unit))
    signs = usual_signs(cells.filter(numbers.present))
    notation = Notation(
        decimal="," if set(numbers.proofs) == {","} else ".", unit=unit, signs=signs
    )
    parsed = pl.Series(numbers.values(notation.decimal), nan_to_null=True)
    return TypedColumn(cells, notation, parsed if parsed.count() else None)


def _typed(raw: RawTable, name: str, anomalies: Anomalies, listener: Listener) -> TypedColumn:
    cells = raw.cells(name)
    if cells.dtype != pl.String:
        coded = cells.dtype in (pl.Categorical, pl.Enum, pl.Null)
        return with_numbers(cells.cast(pl.String) if coded else cells)
    if (lists := _lists(cells)) is not None:
        return TypedColumn(lists)
    if cells.str.contains(_PHONE).any():
        return TypedColumn(blank_missing_words(as_text(cells)))
    inferred = infer_column(raw, name, False, listener)
    text, values, notation = as_text(cells), inferred.values, inferred.column.notation
    if inferred.column.kind == "category" or inferred.column.empty:
        return with_numbers(_words(blank_missing_words(text)))
    if inferred.column.kind == "date":
        anomalies.add(raw, name, "not a date", inferred.words)
        return TypedColumn(as_datetimes(values.to_numpy()), notation)
    anomalies.add(raw, name, "word", inferred.words)
    return TypedColumn(_exact(text, values), notation)


def _exact(text: pl.Series, values: pl.Series) -> pl.Series:
    # Straight from the text where that works: a float would round integers beyond 2^53.
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == values.null_count():
        return whole
    if text.filter(values.is_not_null()).str.contains(r"^[0-9]+$").all():
        return text.set(values.is_null(), None)
    exact = ((values == values.floor()) & (values.abs() < 2**53)).all()
    return values.cast(pl.Int64) if exact else values


def _words(text: pl.Series) -> pl.Series:
    lower = text.str.to_lowercase()
    truths = text.count() > 0 and lower.drop_nulls().is_in(["true", "false"]).all()
    return lower == "true" if truths else text


def _lists(cells: pl.Series) -> pl.Series | None:
    """Lists of plain values, which every reader hands on as JSON."""
    if not cells.count() or not cells.str.starts_with("[").all():
        return None
    try:
        lists = [cell and json.loads(cell, parse_int=str, parse_float=str) for cell in cells]
    except (ValueError, RecursionError):
        return None
    if any(isinstance(item, list | dict) for items in lists for item in items or ()):
        return None
    texts = [items and [str(item) for item in items if item is not None] for items in lists]
    return pl.Series(texts, dtype=pl.List(pl.String))
