"""How a file writes a column's values, so that a new one can be written the same way."""

import json
from datetime import date
from typing import Any

import polars as pl

from ..sql.literals import spelled

_AROUND_A_NUMBER = r"^[+-]?(?<before>[^0-9+-]*)[+-]?[0-9](?:[0-9.,' ]*[0-9])?(?<after>[^0-9]*)$"
_DATE_FORMATS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d")
_SAMPLE = 1000


def signs(written: pl.Series) -> tuple[str, str]:
    """What stands before and after the number in most cells, such as "$" or " kg"."""
    found = written.drop_nulls().head(_SAMPLE).str.extract_groups(_AROUND_A_NUMBER).drop_nulls()
    usual = found.value_counts(sort=True).to_series()[0] if len(found) else {}
    return usual.get("before") or "", usual.get("after") or ""


def written_like(value: Any, typed: pl.Series, written: pl.Series) -> str | None:
    """A value in the notation of a column, which is given as it was read and as it was written."""
    if isinstance(value, bool):
        same = written.filter(typed == value)
        return same[0] if len(same) else str(value).lower()
    if isinstance(value, int | float):
        before, after = signs(written)
        return before + spelled(value).replace(".", _decimal_mark(typed, written)) + after
    if isinstance(value, date) and typed.dtype == pl.Date:
        fits = (f for f in _DATE_FORMATS if (written.str.to_date(f, strict=False) == typed).all())
        used = (f for f in fits if written.str.to_date(f, strict=False).count())
        return value.strftime(next(used, "%Y-%m-%d"))
    if isinstance(value, list):
        as_json = written.str.starts_with("[").any()
        return json.dumps(value, ensure_ascii=False) if as_json else "; ".join(value)
    return None if value is None else spelled(value)


def _decimal_mark(typed: pl.Series, written: pl.Series) -> str:
    digits = written.str.replace_all(r"[^0-9.,]", "")
    point, comma = (
        (digits.str.replace_many(marks).cast(pl.Float64, strict=False) == typed.abs()).sum()
        for marks in ({",": ""}, {".": "", ",": "."})
    )
    return "," if comma > point else "."
