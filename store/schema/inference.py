"""Deciding what a column holds: numbers, dates or categories."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ..base.arrays import Bools, Floats
from ..base.events import Listener
from ..base.wording import counted, listed, quoted
from ..files.limits import MAX_CATEGORIES
from ..tables.cells.dates import DAY, DatePart, Dates, could_be_dates, read_dates
from ..tables.cells.keys import canonical_keys, loose_keys
from ..tables.cells.missing import as_text, blank_missing_words
from ..tables.cells.numerals import Numbers, read_numbers, typed_numbers
from ..tables.cells.units import Measures
from ..tables.raw import RawTable
from .ambiguity import ORDER_NAMES, learn_dates
from .column import LARGEST, ColumnKind, FeatureColumn, Notation
from .quantities import find_measures, learn_numbers, unit_of

_LEADING_ZERO = r"^0[0-9]+$"
_FEW_LEVELS = 10
_MANY_CATEGORIES = 100


@dataclass(frozen=True)
class Inferred:
    """A column's reading, with its values: numbers, seconds since 1970, or text."""

    column: FeatureColumn
    values: pl.Series
    words: Bools = field(default_factory=lambda: np.zeros(0, bool))
    measures: Measures | None = None


def infer_column(
    raw: RawTable, name: str, guess: bool, listener: Listener, kind: ColumnKind | None = None
) -> Inferred:
    """Decide on the whole column, so that a change of type far down the file is seen.

    With `kind` it is read as that, and cells that are not are its `words`.
    """
    cells = raw.cells(name)
    if kind == "date" or (kind is None and cells.dtype in (pl.Date, pl.Datetime)):
        digits = kind == "date"
        return _dates(raw, name, read_dates(cells, digits=digits), listener, digits=digits)
    if kind == "category" or (
        kind is None and cells.dtype in (pl.Boolean, pl.Categorical, pl.Enum)
    ):
        return _categories(raw, name, guess, listener)
    numbers = read_numbers(cells)
    if typed_numbers(cells) is not None:
        return _numbers(raw, name, *find_measures(raw, name, numbers), listener)
    text = as_text(cells)
    if kind is None and has_leading_zeros(text, numbers):
        return _categories(raw, name, guess, listener, " (codes with leading zeros)")
    measures, dress = find_measures(raw, name, numbers)
    filled = measures.numbers.present.any() or not blank_missing_words(text).count()
    if kind or (filled and are_measures(text, numbers, measures, dress)):
        return _numbers(raw, name, measures, dress, listener)
    if is_numeric(text, numbers) and numbers.present.any():
        return _numbers(raw, name, *find_measures(raw, name, numbers, words=False), listener)
    if could_be_dates(text):
        dates = read_dates(text)
        words = int(dates.words.sum())
        if dates.present.sum() >= (4 if words == 1 else 9 * words):
            return _dates(raw, name, dates, listener)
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


def are_measures(text: pl.Series, numbers: Numbers, measures: Measures, dress: Notation) -> bool:
    """Whether a column is numbers, once the words that are units or scales are read."""
    worded = measures.numbers.present & numbers.words
    if worded.any() and not dress.clock:
        # A few levels, such as 36 months and 60 months, do as well as categories.
        levels = text.n_unique() <= _FEW_LEVELS and not measures.converted
        if levels or text.filter(worded).str.contains(r"^0[0-9]+[^0-9.,]").any():
            return False
    return is_numeric(text, measures.numbers)


def _numbers(
    raw: RawTable, name: str, measures: Measures, dress: Notation, listener: Listener
) -> Inferred:
    numbers = measures.numbers
    notation = learn_numbers(raw, name, measures, dress, listener)
    remarks = ["decimal comma"] * (notation.decimal == "," and notation.shown)
    remarks += ["thousands marks"] * notation.grouped
    remarks += filter(None, ["in several units" if measures.foreign.any() else unit_of(notation)])
    values = numbers.values(notation.decimal)
    finite = values[np.isfinite(values)]
    compressed = bool((np.abs(finite) > LARGEST).any())
    remarks += ["very large, so on a log scale"] * compressed
    column = FeatureColumn(
        name=name,
        kind="number",
        reading=_phrase("numbers", remarks, len(values) - len(finite)),
        notation=notation,
        compressed=compressed,
        empty=not len(finite),
    )
    return Inferred(column, _series(values), numbers.words, measures)


def _dates(
    raw: RawTable, name: str, dates: Dates, listener: Listener, *, digits: bool = False
) -> Inferred:
    present = int(dates.present.sum())
    notation = learn_dates(raw, name, dates, listener).model_copy(update={"digits": digits})
    if raw.cells(name).dtype == pl.String:
        dates = read_dates(raw.cells(name), digits=digits, first_year=notation.first_year)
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
