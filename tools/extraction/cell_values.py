"""Reading what a model or a corrections file wrote as a value of its column."""

import json
import re
from datetime import date
from typing import Any

import polars as pl

from ...store.tables.cells.missing import ANYWHERE
from ...store.text.columns import ColumnSpec, ColumnType
from ..sql.literals import as_number, as_truth, means_empty, spelled
from ..sql.spellings import normalize_value

_DTYPES: dict[str, pl.DataType] = {
    "text": pl.String(), "name": pl.String(), "int": pl.Int64(), "float": pl.Float64(),
    "bool": pl.Boolean(), "date": pl.Date(),
}  # fmt: skip
COLUMN_TYPES: dict[str, ColumnType] = {
    "integer": "int", "number": "float", "boolean": "bool", "date": "date",
}  # fmt: skip
"""What a column of a queried table is built as, if not as text."""
_AMBIGUOUS_IN_A_LIST = re.compile(r"""\bor\b|[,;()"\n]""", re.IGNORECASE)
_WANTED = {
    "int": "a whole number", "float": "a number", "bool": "true or false",
    "date": "a date as YYYY-MM-DD",
}  # fmt: skip


def dtype_of(column: ColumnSpec) -> pl.DataType:
    return pl.List(_DTYPES[column.type]) if column.many else _DTYPES[column.type]


def wanted(column: ColumnSpec) -> str:
    """What one value of a column must be, in words."""
    if any(_AMBIGUOUS_IN_A_LIST.search(value) for value in column.values):
        return "one of " + ", ".join(json.dumps(v, ensure_ascii=False) for v in column.values)
    return " or ".join(column.values) or _WANTED.get(column.type, "text")


def cell_value(column: ColumnSpec, written: Any) -> Any:
    """A typed value, a list of them, or None. Raises ValueError, which says what is wanted."""
    if not column.many:
        return _value(column, written)
    items = written.split(";") if isinstance(written, str) else written
    values = (_value(column, item) for item in (items if isinstance(items, list) else [items]))
    return list(dict.fromkeys(value for value in values if value is not None)) or None


def _value(column: ColumnSpec, written: Any) -> Any:
    allowed = {normalize_value(value): value for value in column.values}
    if written in column.values:
        return written
    if written is not None and normalize_value(spelled(written)) in allowed:
        return allowed[normalize_value(spelled(written))]
    # "NA" and "None" can be a text's own words, so only the plainest ones count as empty there.
    plainly = written is None or str(written).strip() in ANYWHERE
    if means_empty(written) and (column.type in _WANTED or allowed or plainly):
        return None
    value = None if allowed or isinstance(written, list | dict) else _typed(column, written)
    if value is None:
        raise ValueError(f"{column.name} must be {wanted(column)}, not {spelled(written)[:60]!r}")
    return value


def _typed(column: ColumnSpec, written: Any) -> Any:
    number = as_number(written)
    match column.type:
        case "int":
            whole = number is not None and abs(number) < 2**63 and number == int(number)
            return int(number or 0) if whole else None
        case "float":
            return float(number) if number is not None and abs(number) < float("inf") else None
        case "bool":
            return as_truth(written)
        case "date":
            try:
                return date.fromisoformat(spelled(written).strip())
            except ValueError:
                return None
        case _:
            return spelled(written).strip()
