"""Numbers as people write them: 1,234.5 and 1.234,5, $5, 12 %, (40) and 1 000."""

import re

import numpy as np
import polars as pl

from ...base.arrays import Bools, Floats
from ..options import DecimalMark
from .missing import as_text, missing_among_numbers
from .readings import Readings

Numbers = Readings[DecimalMark]
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|CZK|kr\\.?|zł|Kč"
CURRENCY = rf"(?:(?:US|R|C|CA|A|AU|NZ|HK)\$|\p{{Sc}}|{_CODES})"
_UNIT = rf"^([+-]?)\s*{CURRENCY}\s*|\s*(?:{CURRENCY}|%)$"
_SPACE = "[ '’\u00a0\u202f\u2009]"
# Not all of Unicode's compatibility forms, which would make 102 of 10².
_LOOK_ALIKES = {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+-%"} | {
    "−": "-",
    "–": "-",
}
_AROUND = r"^[+-]?(?<before>[^0-9.,+-]*)[+-]?[.,]?[0-9](?:[0-9.,' ]*[0-9])?(?<after>[^0-9]*)$"
_LONGEST_INTEGER = 30
_EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _pattern(decimal: str, thousands: str) -> str:
    # The third form is the Indian one, 12,34,567.
    whole = (
        rf"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{thousands}]|{_SPACE})[0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:,[0-9]{{2}})+[{thousands}][0-9]{{3}}"
    )
    return rf"^[+-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


_WITH_POINT, _WITH_COMMA = _pattern(".", ","), _pattern(",", ".")


def typed_numbers(cells: pl.Series) -> Floats | None:
    """The values of a column whose type is numeric, with durations and times in seconds."""
    if cells.dtype == pl.Duration:
        return np.asarray(cells.dt.total_microseconds().cast(pl.Float64).to_numpy() / 1e6)
    if cells.dtype == pl.Time:
        return np.asarray(cells.to_physical().cast(pl.Float64).to_numpy() / 1e9)
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64).to_numpy()
    return None


def plain_numbers(cells: pl.Series) -> Floats | None:
    """The values of a text column, if a program would parse every cell as it stands."""
    if cells.dtype != pl.String:
        return None
    values = cells.cast(pl.Float64, strict=False)
    return values.to_numpy() if values.null_count() == cells.null_count() else None


def read_numbers(cells: pl.Series) -> Numbers:
    """Read each cell on its own, at face value: `units.py` knows what 12% and $5 count."""
    if (values := typed_numbers(cells)) is not None:
        return Numbers({".": values, ",": values}, np.zeros(len(cells), bool))
    text = as_text(cells)
    with_point = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
    with_comma = with_point.copy()
    dotted = _where(text.str.contains(".", literal=True)) & ~np.isnan(with_point)
    if dotted.any():
        with_comma[dotted] = np.nan
        either = _where(text.str.contains(_EITHER_WAY)) & dotted
        with_comma[either] = np.round(with_point[either] * 1000)
    words = np.isnan(with_point) & _where(text.is_not_null())
    if words.any():
        rest = text.filter(words)
        with_point[words], with_comma[words] = _dressed(rest)
        unread = np.isnan(with_point[words]) & np.isnan(with_comma[words])
        words[words.copy()] = unread & ~_where(missing_among_numbers(rest))
    return Numbers({".": with_point, ",": with_comma}, words)


def read_number(text: str) -> int | float | None:
    """One number with a decimal point and no unit. A whole one keeps all its digits."""
    if not re.fullmatch(_WITH_POINT, text):
        return None
    digits = re.sub(f",|{_SPACE}", "", text)
    whole = digits.lstrip("+-").isdecimal() and len(digits) <= _LONGEST_INTEGER
    return int(digits) if whole else float(digits)


def usual_signs(text: pl.Series) -> tuple[str, str]:
    """What stands before and after the number in most cells, such as "$" or " kg"."""
    found = text.str.extract_groups(_AROUND).drop_nulls()
    usual = found.mode().sort()[0] if len(found) else {}
    return usual.get("before") or "", usual.get("after") or ""


def _dressed(text: pl.Series) -> tuple[Floats, Floats]:
    bare = (
        text.str.replace_many(_LOOK_ALIKES)
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(_UNIT, "${1}")
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(r"^([0-9][0-9.,]*[0-9])-$", "-${1}")
    )
    digits = bare.str.replace_all(_SPACE, "")
    point = digits.str.replace_all(",", "", literal=True)
    comma = digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    return _parsed(point, bare.str.contains(_WITH_POINT)), _parsed(
        comma, bare.str.contains(_WITH_COMMA)
    )


def _parsed(text: pl.Series, valid: pl.Series) -> Floats:
    return np.where(_where(valid), text.cast(pl.Float64, strict=False).to_numpy(), np.nan)


def _where(mask: pl.Series) -> Bools:
    return mask.fill_null(False).to_numpy()
