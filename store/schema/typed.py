"""A table with a proper type for each column, for queries."""

import json
from dataclasses import replace

import polars as pl

from ..base.events import Listener, warn
from ..tables.cells.dates import as_datetimes
from ..tables.cells.missing import as_text, blank_missing_words
from ..tables.options import ReadOptions
from ..tables.raw import RawTable
from .anomalies import Anomalies
from .inference import infer_column

_PHONE = r"^\+[0-9]{7,}$"


def typed_frame(
    raw: RawTable, options: ReadOptions | None = None, listener: Listener = warn
) -> pl.DataFrame:
    """Text columns as Int64, Float64, Boolean, Date, Datetime (UTC), List or String."""
    raw = replace(raw, options=options or raw.options)
    anomalies = Anomalies()
    anomalies.add_rows(raw)
    columns = [_typed(raw, name, anomalies, listener).alias(name) for name in raw.frame.columns]
    for notice in anomalies.notices():
        listener(notice)
    return pl.DataFrame(columns)


def _typed(raw: RawTable, name: str, anomalies: Anomalies, listener: Listener) -> pl.Series:
    cells = raw.cells(name)
    if cells.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return cells.cast(pl.String)
    if cells.dtype != pl.String:
        return cells
    if (lists := _lists(cells)) is not None:
        return lists
    if cells.str.contains(_PHONE).any():
        return blank_missing_words(as_text(cells))
    inferred = infer_column(raw, name, False, listener)
    text, values = as_text(cells), inferred.values
    if inferred.column.kind == "category" or inferred.column.empty:
        return _words(blank_missing_words(text))
    if inferred.column.kind == "date":
        anomalies.add(raw, name, "not a date", inferred.words)
        return as_datetimes(values.to_numpy())
    anomalies.add(raw, name, "word", inferred.words)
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
