"""Columns that would teach a model nothing, or only the order of the training rows."""

import re

import numpy as np
import polars as pl

from .inference import Inferred

_ID_NAME = re.compile(
    r"(?:^|[^a-z])(?:id|uid|uuid|guid)$|^id[^a-z]"
    r"|^(?:index|idx|key|row|row ?(?:no|num|number|names?)|no|nr|#|unnamed: 0|column 1)$"
    r"|^(?:customer|client|user|account|order|invoice|case|record|serial|passenger|patient|employee)"
    r" ?(?:id|no|nr|num|number|key)$"
)
_COUNTER_NAME = re.compile(
    r"\b(?:t|x|time|step|second|minute|hour|day|week|month|year|age|rank)s?\b"
)


def reason_to_leave_out(inferred: Inferred) -> str | None:
    """Why `fit` leaves this column out, if it does."""
    column, values = inferred.column, inferred.values
    present = values.drop_nulls()
    if column.empty:
        return "empty"
    distinct = present.n_unique()
    if distinct == 1 and not values.null_count():
        return "the same in every row"
    if len(present) < 10 or distinct <= 0.9 * len(present):
        return None
    if column.kind == "category":
        return "an identifier: nearly every row differs"
    if column.kind == "number" and _is_identifier(column.name, present):
        return "an identifier or row number"
    return None


def name_words(name: str) -> str:
    """A column's name in lower case, with spaces between its words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", name).strip().lower()


def _is_identifier(name: str, present: pl.Series) -> bool:
    # Distinct whole numbers alone prove nothing: incomes and populations are such numbers too.
    values = present.to_numpy()
    if not (np.isfinite(values) & (values == np.floor(values))).all():
        return False
    words = name_words(name)
    if _ID_NAME.search(words):
        return True
    counts_rows = values[0] in (0, 1) and (np.diff(values) > 0).all()
    dense = len(values) >= 20 and values[-1] <= 1.1 * len(values)
    return bool(counts_rows and dense and not _COUNTER_NAME.search(words))
