"""Deciding what a column holds: numbers, dates or categories."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ..base.arrays import Bools, Floats
from ..base.events import Listener
from ..base.wording import counted, listed, quoted
from ..files.limits import MAX_CATEGORIES
from ..tables.cells.dates import DAY, DatePart, Dates, could_be_dates, read_dates
from ..tables.cells.durations import find_clock
from ..tables.cells.keys import canonical_keys, loose_keys
from ..tables.cells.missing import as_text, blank_missing_words
from ..tables.cells.numerals import (
    CURRENCY,
    Numbers,
    read_numbers,
    shared_unit,
    typed_numbers,
)
from ..tables.raw import RawTable
from .ambiguity import ORDER_NAMES, bare_numbers, learn_date_order, learn_decimal
from .column import LARGEST, ColumnKind, FeatureColumn, Notation

_LEADING_ZERO = r"^0[0-9]+$"
_FEW_LEVELS = 10
_MANY_CATEGORIES = 100


@dataclass(frozen=True)
class Inferred:
    """A column's reading, with its values: numbers, seconds since 1970, or text."""

    column: FeatureColumn
    values: pl.Series
    words: Bools = field(default_factory=lambda: np.zeros(0, bool))


def infer_column(
    raw: RawTable, name: str, guess: bool, listener: Listener, kind: ColumnKind | None = None
) -> Inferred:
    """Decide on the whole column, so that a change of type far down the file is seen.

    With `kind` it is read as that, and cells that are not are its `words`.
    """
    cells = raw.cells(name)
    if kind == "date" or (kind is None and cells.dtype in (pl.Date, pl.Datetime)):
        return _dates(raw, name, read_dates(cells, digits=kind == "date"), digits=kind == "date")
    if kind == "category" or (
        kind is None and cells.dtype in (pl.Boolean, pl.Categorical, pl.Enum)
    ):
        return _categories(raw, name, guess, listener)
    numbers = read_numbers(cells)
    if typed_numbers(cells) is not None:
        timed = Notation(clock="hours" if cells.dtype in (pl.Duration, pl.Time) else None)
        return _numbers(raw, name, numbers, timed, listener)
    text = as_text(cells)
    if kind is None and has_leading_zeros(text, numbers):
        return _categories(raw, name, guess, listener, " (codes with leading zeros)")
    dress = _dress(text) if numbers.words.any() else Notation()
    if dress.unit or dress.clock:
        bare = bare_numbers(text, dress)
        measures = read_numbers(bare)
        # A few levels, such as 36 months and 60 months, do as well as categories.
        varied = dress.clock or text.n_unique() > _FEW_LEVELS
        if kind or (
            varied and is_numeric(bare, measures) and not has_leading_zeros(bare, measures)
        ):
            return _numbers(raw, name, measures, dress, listener)
    filled = numbers.present.any() or not blank_missing_words(text).count()
    if kind or (is_numeric(text, numbers) and filled):
        return _numbers(raw, name, numbers, Notation(), listener)
    if could_be_dates(text):
        dates = read_dates(text)
        words = int(dates.words.sum())
        if dates.present.sum() >= (4 if words == 1 else 9 * words):
            return _dates(raw, name, dates)
    inferred = _categories(raw, name, guess, listener)
    if numbers.present.sum() > numbers.words.sum() > 0:
        row = int(numbers.words.argmax())
        mostly = numbers.present.sum() >= 4 * numbers.words.sum()
        problem = (
            f"{quoted(text[row])} is not a number. With "
            f"{counted(int(numbers.words.sum()), 'such value')} in {len(text):,}, the whole "
            "column was read as text."
        )
        listener(raw.notice(problem, name, row, "warning" if mostly else "note"))
    return inferred


def has_leading_zeros(text: pl.Series, numbers: Numbers) -> bool:
    """Whether these are codes such as 00501, as opposed to padded measurements such as 07.5."""
    values = numbers.values(".")[numbers.present]
    return bool(text.str.contains(_LEADING_ZERO).any() and (values == np.floor(values)).all())


def is_numeric(text: pl.Series, numbers: Numbers) -> bool:
    """Whether any words are slips among numbers, and not levels such as the 3+ in 0, 1, 2, 3+."""
    words, present = int(numbers.words.sum()), int(numbers.present.sum())
    if not words:
        return True
    levels = len(np.unique(numbers.values(".")[numbers.present]))
    if words == 1:
        return present >= 4
    if levels <= _FEW_LEVELS:
        return present >= 50 * words
    return present >= 9 * words or (present >= words and text.filter(numbers.words).n_unique() <= 3)


def _dress(text: pl.Series) -> Notation:
    """The unit or the clock of a column that may hold measurements."""
    clock = find_clock(text)
    return Notation(clock=clock) if clock else Notation(unit=shared_unit(text))


def _numbers(
    raw: RawTable, name: str, numbers: Numbers, dress: Notation, listener: Listener
) -> Inferred:
    cells, unit = raw.cells(name), dress.unit
    notation = learn_decimal(raw, name, numbers, listener)
    notation = notation.model_copy(update={"unit": unit, "clock": dress.clock})
    remarks = ["decimal comma"] * (notation.decimal == "," and notation.shown)
    remarks += ["thousands marks"] * notation.grouped
    if unit:
        remarks.append(f"in {unit}")
    elif cells.dtype == pl.String:
        remarks += _units(raw, name, cells.filter(numbers.present), listener)
    values = numbers.values(notation.decimal)
    finite = values[np.isfinite(values)]
    compressed = bool((np.abs(finite) > LARGEST).any())
    remarks += ["very large, so on a log scale"] * compressed
    remarks += ["in seconds"] * bool(dress.clock)
    column = FeatureColumn(
        name=name,
        kind="number",
        reading=_phrase("numbers", remarks, len(values) - len(finite)),
        notation=notation,
        compressed=compressed,
        empty=not len(finite),
    )
    return Inferred(column, _series(values), numbers.words)


def _units(raw: RawTable, name: str, text: pl.Series, listener: Listener) -> list[str]:
    pattern = f"({CURRENCY}|%)"
    if not text.str.contains(pattern).any():
        return []
    found = text.str.extract(pattern)
    units = found.drop_nulls().unique().sort().to_list()
    if len(units) > 1 or (units == ["%"] and found.null_count()):
        kinds = " and ".join(units if len(units) > 1 else ["%", "bare numbers"])
        problem = f"column {quoted(name)} mixes {kinds}."
        listener(raw.notice(f"{problem} The signs were dropped and nothing was converted.", name))
    return [f"{' and '.join(units)} dropped"]


def _dates(raw: RawTable, name: str, dates: Dates, *, digits: bool = False) -> Inferred:
    present = int(dates.present.sum())
    notation = learn_date_order(raw, name, dates).model_copy(update={"digits": digits})
    seconds = dates.values(notation.date_order)
    parts: tuple[DatePart, ...] = ("days", "month", "day", "weekday")
    timed = bool((seconds[dates.present] % DAY).any())
    remarks = [ORDER_NAMES[notation.date_order]] if notation.date_order else []
    column = FeatureColumn(
        name=name,
        kind="date",
        reading=_phrase("dates and times" if timed else "dates", remarks, len(raw) - present),
        notation=notation,
        parts=(*parts, "hour") if timed else parts,
        empty=not present,
    )
    return Inferred(column, _series(seconds), dates.words)


def _categories(
    raw: RawTable, name: str, guess: bool, listener: Listener, remark: str = ""
) -> Inferred:
    text = blank_missing_words(as_text(raw.cells(name)))
    keys = canonical_keys(text)
    counts = _counts(keys)
    if (merged := _case_variants(counts["key"])) and not guess:
        pairs = (f"{quoted(rare)} and {quoted(usual)}" for rare, usual in merged.items())
        apart = f"column {quoted(name)} keeps apart {listed(pairs, len(merged))}."
        listener(raw.notice(f"{apart} If they mean the same, spell them alike.", name))
    elif merged:
        pairs = (f"{quoted(rare)} as {quoted(usual)}" for rare, usual in merged.items())
        listener(
            raw.notice(
                f"column {quoted(name)} reads {listed(pairs, len(merged))}.", name, level="note"
            )
        )
        counts = _counts(keys.replace(merged))
    kept = counts
    if len(counts) > _MANY_CATEGORIES and counts["count"][0] > 1:
        # The models then learn what to do with a value that they have not seen.
        kept = counts.filter(pl.col("count") > 1)
    categories = tuple(kept["key"].head(MAX_CATEGORIES))
    rare = len(counts) - len(categories)
    remarks = [f"the rarest {rare:,} as one"] if rare else []
    column = FeatureColumn(
        name=name,
        kind="category",
        reading=_phrase(
            counted(len(counts), "category", "categories") + remark, remarks, text.null_count()
        ),
        categories=categories,
        pooled=rare > 0,
        empty=not categories,
    )
    return Inferred(column, text)


def _counts(keys: pl.Series) -> pl.DataFrame:
    counts = keys.drop_nulls().alias("key").value_counts()
    return counts.sort(
        "count", pl.col("key").str.to_lowercase(), "key", descending=[True, False, False]
    )


def _case_variants(keys: pl.Series) -> dict[str, str]:
    """Rarer spellings of a word, with its usual one. In short codes, such as Aa, case may count."""
    loose = loose_keys(keys)
    shared = loose.is_duplicated()
    groups: dict[str, list[str]] = {}
    for key, group in zip(keys.filter(shared), loose.filter(shared), strict=True):
        groups.setdefault(group, []).append(key)
    return {
        rare: usual
        for usual, *rarer in groups.values()
        if usual.lower() == "no" or (len(usual) > 2 and not any(map(str.isdigit, usual)))
        if len(set(usual.lower())) > 1
        for rare in rarer
    }


def _phrase(what: str, remarks: list[str], missing: int) -> str:
    return ", ".join([what, *remarks, *([f"{missing:,} missing"] if missing else [])])


def _series(values: Floats) -> pl.Series:
    return pl.Series(values, nan_to_null=True)
