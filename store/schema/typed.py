"""A table with a proper type for each column, for queries.

A guess that a model can bear is wrong in an exact answer. So a column becomes numbers or dates only
if that loses nothing. Any other stays text, with whatever values its cells spell beside it.
"""

import json
import re
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ..base.errors import InputError
from ..base.events import Event, Listener, Notice, warn
from ..base.wording import counted, quoted
from ..tables.cells.dates import as_datetimes, could_be_dates, read_dates
from ..tables.cells.missing import as_text, blank_missing_words
from ..tables.raw import RawTable
from .column import Notation
from .inference import Inferred, infer_column

_SAMPLE = 2000
_PHONE = r"^\+[0-9]{7,}$"
_VERSION_NAME = re.compile(r"(?:(?<![A-Za-z])[vV]|(?<=[a-z])V)(?i:er|ersion)$|(?i:^release$)")
# Among years, (2011) and 2011- are not negative.
_MARKED_YEAR = r"^\(((?:1[5-9]|20)[0-9]{2})\)$|^((?:1[5-9]|20)[0-9]{2}) ?[-–]$"
_FOOTNOTE = r"([0-9%a-z])(?:\s*(?:\[[^\]]*\]|\([^)]*\)|[*†‡]))+$"
_ORDINAL = r"^[T=]?([0-9]+)(?:st|nd|rd|th|=)?$"
_MONTH_ALONE = r"^[0-9]{4}-[0-9]{2}$|^\p{L}+\.?[- ][0-9]{4}$"


@dataclass(frozen=True)
class TypedColumn:
    values: pl.Series
    """Int64, Float64, Boolean, Date, Datetime (UTC), List or String, unless the source typed it."""
    notation: Notation = field(default_factory=Notation)
    parsed: pl.Series | None = None
    """For text, the numbers, seconds or dates that its cells spell; null where a cell has none."""


def typed_columns(raw: RawTable, listener: Listener = warn) -> dict[str, TypedColumn]:
    return {name: _typed(raw, name, listener) for name in raw.frame.columns}


def typed_frame(raw: RawTable, listener: Listener = warn) -> pl.DataFrame:
    return pl.DataFrame({name: c.values for name, c in typed_columns(raw, listener).items()})


def as_typed(column: pl.Series) -> TypedColumn:
    """A column that has its type already, and keeps it."""
    if column.dtype != pl.String or _are_codes(column.name, column):
        return TypedColumn(column)
    raw = RawTable(column.to_frame(), np.arange(len(column)), "the table")
    return _text(raw, column.name, column, lambda _: None)


def _typed(raw: RawTable, name: str, listener: Listener) -> TypedColumn:
    cells = raw.cells(name)
    if cells.dtype != pl.String:
        coded = cells.dtype in (pl.Categorical, pl.Enum, pl.Null)
        return as_typed(cells.cast(pl.String) if coded else cells)
    if (lists := _lists(cells)) is not None:
        return TypedColumn(lists)
    text = blank_missing_words(as_text(cells))
    if not text.str.contains("[0-9]").any() or _are_codes(name, text) or _is_plain(raw, name):
        return TypedColumn(_words(text))
    events: list[Event] = []
    try:
        inferred = infer_column(raw, name, False, events.append)
    except InputError:
        if not read_dates(text).present.any():
            raise
        return _text(raw, name, text, listener)  # Which warns that the dates' order is unknown.
    if not _loses_nothing(inferred, text):
        return _text(raw, name, text, listener)
    for event in events:
        listener(event)
    return TypedColumn(_values(inferred, text), inferred.column.notation)


def _is_plain(raw: RawTable, name: str) -> bool:
    """Whether a sample shows that a long column is text with no values, such as "order 17"."""
    cells = raw.cells(name)
    if cells.count() <= 10 * _SAMPLE:
        return False
    filled = cells.is_not_null().arg_true().sample(_SAMPLE, seed=0).sort().to_numpy()
    events: list[Event] = []
    sample = _typed(replace(raw, frame=cells.to_frame(name)).take(filled), name, events.append)
    return sample.values.dtype == pl.String and sample.parsed is None and not events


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
    if column.kind not in ("number", "date") or column.notation.clock or inferred.words.any():
        return False
    if column.kind == "date":
        return not text.str.contains(_MONTH_ALONE).any()
    long_integers = text.str.contains("^[0-9]{19,}$") & text.cast(pl.Int64, strict=False).is_null()
    return not (text.str.contains(_MARKED_YEAR) | long_integers).any()


def _text(raw: RawTable, name: str, text: pl.Series, listener: Listener) -> TypedColumn:
    """The column as text, with its values if at least one cell in ten spells one."""
    if 10 * text.str.contains("[0-9]").sum() < max(text.count(), 1):
        return TypedColumn(text)
    bare = text.str.replace(_MARKED_YEAR, "${1}${2}").str.replace(_FOOTNOTE, "${1}")
    bare = bare.str.replace(_ORDINAL, "${1}")
    dated = could_be_dates(bare) and 2 * read_dates(bare).present.sum() > bare.count()
    events: list[Event] = []
    try:
        view = replace(raw, frame=bare.to_frame(name))
        inferred = infer_column(view, name, False, events.append, "date" if dated else "number")
    except InputError as error:
        doubt = f"{error} Until then the column is text."
        listener(Notice(doubt, "warning", error.file, error.line, name))
        return TypedColumn(text)
    read, words = inferred.values.count(), int(inferred.words.sum())
    if 10 * read < text.count():
        return TypedColumn(text)
    if read > words > 0:
        row = int(inferred.words.argmax())
        problem = (
            f"{quoted(text[row])} is not a {inferred.column.kind}. The column is kept as text, and "
            f"{counted(words, 'such value')} in {len(text):,} cannot be computed with."
        )
        events.append(raw.notice(problem, name, row))
    for event in events:
        listener(event)
    return TypedColumn(text, inferred.column.notation, _values(inferred, bare))


def _values(inferred: Inferred, text: pl.Series) -> pl.Series:
    values = inferred.values
    if inferred.column.kind == "date":
        return as_datetimes(values.to_numpy())
    # Straight from the text where that works: a float would round integers beyond 2^53.
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == values.null_count():
        return whole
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
