"""Turning the cells of one known column into features."""

from functools import lru_cache

import numpy as np

from ..base.arrays import FIRST_CATEGORY, MISSING, OTHER, Floats, Ints, Sparse
from ..tables.cells.dates import date_part
from ..tables.cells.keys import Lookup
from ..tables.cells.missing import as_text, missing_among_words
from ..tables.raw import RawTable
from .ambiguity import stored_dates
from .anomalies import Anomalies
from .column import LARGEST, FeatureColumn
from .quantities import stored_numbers
from .text_columns import text_of

_lookup = lru_cache(maxsize=1024)(Lookup)


def encode_numbers(
    raw: RawTable, name: str, column: FeatureColumn, anomalies: Anomalies
) -> list[Floats]:
    """The features of a column of numbers or dates, which `raw` calls `name`."""
    if column.kind == "date":
        written, instants, unread = stored_dates(raw, name, column.notation)
        anomalies.add(raw, name, "not a date", unread)
        _count(anomalies, name, column, int((~np.isnan(written)).sum()))
        calendar = written if column.notation.local else instants
        return [date_part(instants if p == "days" else calendar, p) for p in column.parts]
    values = stored_numbers(raw, name, column.notation, anomalies)
    _count(anomalies, name, column, int((~np.isnan(values)).sum()))
    if column.compressed:
        values = np.arcsinh(values)
    if (large := np.abs(values) > LARGEST).any():
        infinite = np.isinf(values)
        anomalies.add(raw, name, "infinite", infinite)
        anomalies.add(raw, name, "clipped", large & ~infinite)
        values = np.where(infinite, np.nan, np.clip(values, -LARGEST, LARGEST))
    return [values]


def encode_categories(
    raw: RawTable, name: str, column: FeatureColumn, anomalies: Anomalies
) -> Ints:
    """The codes of a column of categories, which `raw` calls `name`."""
    cells = raw.cells(name)
    positions = _lookup(column.categories).positions(cells)
    codes: Ints = np.nan_to_num(positions.to_numpy() + FIRST_CATEGORY, nan=MISSING).astype(np.int32)
    if positions.null_count() > cells.null_count():
        other = (positions.is_null() & ~missing_among_words(as_text(cells), False)).to_numpy()
        anomalies.add(raw, name, "rare" if column.pooled else "unseen", other)
        codes[other] = OTHER
    _count(anomalies, name, column, int(np.count_nonzero(codes)))
    return codes


def encode_text(
    raw: RawTable, name: str, column: FeatureColumn, anomalies: Anomalies
) -> tuple[list[Floats], Sparse]:
    """The compact form of a column of text, and the weights of its terms."""
    assert column.vocabulary is not None
    text = text_of(raw.cells(name))
    _count(anomalies, name, column, text.count())
    weights = column.vocabulary.weigh(text)
    return list(column.vocabulary.compact(weights).T), weights


def _count(anomalies: Anomalies, name: str, column: FeatureColumn, filled: int) -> None:
    if not column.empty:
        anomalies.add_filled(name, filled)
