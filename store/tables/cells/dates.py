"""Dates and times in the usual spellings, as seconds since 1970 on their writer's own clock.

A column's formats are learnt from the shapes of its cells, and polars parses them: `31 Jan 2024`
has the shape `99 b 9999`, whose format is `%d %b %Y`.
"""

import re
from datetime import date
from typing import Literal

import numpy as np
import polars as pl

from ...base.arrays import Floats
from ..options import DateOrder
from .missing import as_text, missing_among_numbers
from .readings import Readings

Dates = Readings[DateOrder]
DatePart = Literal["days", "month", "day", "weekday", "hour"]
DAY = 86_400
POSIX_FIRST_YEAR = 1969
SPREADSHEET_EPOCH = -25_568 * DAY
"""The last day of 1899, from which a workbook counts."""
_BIRTH = re.compile(r"born|birth|(?<![a-z])dob(?![a-z])")

MONTH_NAMES = [
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
]
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9} | {
    "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}  # fmt: skip
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_CLOCK = (
    r"(?:t|,?\s+(?:at\s+)?)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?\s*(?<half>[ap])?(?:\.?m\.?)?"
    rf"\s*(?<zone>{'|'.join(_ZONE_HOURS)})?"
    r"\s*(?:(?<sign>[+-])(?<hours>[0-9]{1,2}):?(?<minutes>[0-9]{2})?)?$"
)
_DAY, _YEAR = r"99?(?:st|nd|rd|th|\.)?", "(?:9999|99)"
# The shapes of a date, by the order of its fields. Without a month's name, "dmy" may be "mdy".
_SHAPES = {
    "ymd": r"9999[-/.](?:99?|b)[-/.]99?|9999年99?月99?日|9999-99",
    # A short year after dots needs two-digit parts, or version 1.2.10 would be a date.
    "dmy": rf"{_DAY}[-/ ]?[bB]\.?,?[-/ ]?{_YEAR}|(?:99?(?:[-/]|\. ?)){{2}}9999|99?/99?/99"
    r"|99[-.]99[-.]99",
    "mdy": rf"[bB]\.?[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}|[bB]\.?[- ]9999",
}
_COULD_BE_DATE = r"[0-9][-/.年] ?[0-9]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*[0-9]"


def could_be_dates(text: pl.Series) -> bool:
    """A cheap test that spares most columns of words the full reading."""
    return bool(text.str.contains(_COULD_BE_DATE).any())


def read_dates(
    cells: pl.Series, *, digits: bool = False, first_year: int = POSIX_FIRST_YEAR
) -> Dates:
    """Read each cell on its own, so that no other row can change its value.

    With `digits`, 20240131 and the year 2024 are dates too. A year of two digits falls in the
    century that starts at `first_year`.
    """
    if cells.dtype in (pl.Date, pl.Datetime):
        local = cells if cells.dtype == pl.Date else cells.dt.replace_time_zone(None)
        seconds = local.dt.epoch("ms").cast(pl.Float64).to_numpy() / 1000
        return Dates({"dmy": seconds, "mdy": seconds}, np.zeros(len(cells), bool))
    text = as_text(cells).str.to_lowercase()
    calendar = _calendar(text)
    if digits:
        calendar = calendar.str.replace(r"^([0-9]{4})(?:\.0)?$", "${1}0101")
        calendar = calendar.str.replace(r"^([0-9]{4})([0-9]{2})([0-9]{2})(?:\.0)?$", "$1-$2-$3")
    shapes = _shapes(calendar)
    day_first, month_first = np.full((2, len(text)), np.nan)
    for shape in shapes.drop_nulls().unique():
        rows = shapes.eq_missing(shape).to_numpy()
        formats = [_format(shape, "dmy"), _format(shape, "mdy")]
        read = {each: _midnights(calendar.filter(rows), each, first_year) for each in set(formats)}
        day_first[rows], month_first[rows] = (read[each] for each in formats)
    words = ~missing_among_numbers(text).to_numpy() & np.isnan(day_first) & np.isnan(month_first)
    clock = _clock_seconds(text) if text.str.contains(":", literal=True).any() else 0
    return Dates({"dmy": day_first + clock, "mdy": month_first + clock}, words)


def utc_offsets(cells: pl.Series) -> Floats:
    """The seconds by which each cell's clock is ahead of UTC; NaN if it does not say."""
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        ahead = cells.dt.base_utc_offset() + cells.dt.dst_offset()
        return ahead.dt.total_seconds().cast(pl.Float64).to_numpy()
    if cells.dtype.is_temporal() or not as_text(cells).str.contains(":", literal=True).any():
        return np.full(len(cells), np.nan)
    groups = as_text(cells).str.to_lowercase().str.extract_groups(_CLOCK).struct.unnest()
    zone = groups["zone"].replace_strict(_ZONE_HOURS, default=0, return_dtype=pl.Int64).to_numpy()
    sign = np.where(groups["sign"].fill_null("+") == "-", -1, 1)
    minutes = zone * 60 + sign * (_number(groups["hours"]) * 60 + _number(groups["minutes"]))
    return np.where(groups["zone"].is_null() & groups["sign"].is_null(), np.nan, minutes * 60)


def find_century(seconds: Floats, name: str) -> tuple[int, bool]:
    """The first of the 100 years that suit a column's two-digit years, and whether that is clear.

    Tables record the past more than the future, and nobody is born in it.
    """
    now = date.today().year
    short = np.unique(as_datetimes(seconds).dt.year().drop_nulls().to_numpy() % 100)
    if _BIRTH.search(name.lower()) or not len(short):
        return (now - 99 if len(short) else now - 80), True
    spans = {
        (int(years.min()), int(years.max()))
        for first in range(now - 99, now + 1)
        for years in [first + (short - first) % 100]
    }
    costs = {(a, b): max(now - a, 0) + 2.5 * max(b - now, 0) for a, b in spans}
    (first, last), *others = sorted(spans, key=lambda span: (costs[span], span))
    clear = not others or costs[others[0]] > 1.2 * costs[first, last]
    return min(first, max(last - 99, now - 80)), clear


def usual_format(cells: pl.Series, order: DateOrder | None) -> str:
    """The format of most of a column's dates, without their times; empty if it has none."""
    shapes = _shapes(_calendar(as_text(cells).str.to_lowercase())).drop_nulls()
    return _format(shapes.mode().sort()[0], order or "dmy") if len(shapes) else ""


def date_part(seconds: Floats, part: DatePart) -> Floats:
    """One feature of each instant. Monday is weekday 0."""
    if part == "days":
        return seconds / DAY
    if part == "hour":
        return seconds % DAY / 3600
    dates = as_datetimes(np.floor(seconds / DAY) * DAY).dt
    parts = {"month": dates.month(), "day": dates.day(), "weekday": dates.weekday() - 1}
    return parts[part].cast(pl.Float64).to_numpy()


def as_datetimes(seconds: Floats) -> pl.Series:
    """Instants as a Datetime column, or a Date column if all fall on midnight."""
    milliseconds = pl.Series(np.round(seconds * 1000), nan_to_null=True).cast(pl.Int64)
    instants = milliseconds.cast(pl.Datetime("ms"))
    return instants if (milliseconds % (DAY * 1000) != 0).any() else instants.dt.date()


def _calendar(text: pl.Series) -> pl.Series:
    dates = text.str.replace(_WEEKDAY, "").str.replace(_CLOCK, "")
    return dates.str.replace("^([0-9]{0,2}[^0-9]*)sept([^e])", "${1}sep${2}")


def _shapes(calendar: pl.Series) -> pl.Series:
    """Digits as 9, and a month's name as B or, if short, as b. Null where no date looks so."""
    short = "|".join(name[:3] for name in MONTH_NAMES)
    named = calendar.str.replace("|".join(MONTH_NAMES).replace("may|", ""), "B")
    shapes = named.str.replace(short, "b").str.replace_all("[0-9]", "9")
    return shapes.str.extract(f"^({'|'.join(_SHAPES.values())})$")


def _format(shape: str, order: DateOrder) -> str:
    fields = next(fields for fields, known in _SHAPES.items() if re.fullmatch(known, shape))
    letters = iter(order if fields == "dmy" and "b" not in shape.lower() else fields)

    def directive(field: re.Match[str]) -> str:
        return {"9999": "%Y", "b": "%b", "B": "%B"}.get(field[0], f"%{next(letters)}")

    return re.sub("9+|[bB]", directive, shape)


def _midnights(text: pl.Series, format: str, first_year: int) -> Floats:
    whole = (text, format) if "%d" in format else (text + " 1", format + " %d")
    dates = whole[0].str.to_date(whole[1], strict=False)
    if "%y" in format:
        year = dates.dt.year()
        dates = dates.dt.offset_by((first_year + (year - first_year) % 100 - year).cast(str) + "y")
    years = dates.dt.year().is_between(*((1900, 2099) if format == "%Y-%m" else (1, 9999)))
    return np.where(years.fill_null(False), dates.dt.epoch("s").cast(pl.Float64), np.nan)


def _clock_seconds(text: pl.Series) -> Floats:
    groups = text.str.extract_groups(_CLOCK).struct.unnest()
    hour, half = _number(groups["hour"]), groups["half"].fill_null("")
    hour = np.where(
        (half == "").to_numpy() | (hour > 12), hour, hour % 12 + 12 * (half == "p").to_numpy()
    )
    second = np.floor(_number(groups["second"].str.replace(",", ".")) * 1000 + 1e-6) / 1000
    return np.asarray((hour * 60 + _number(groups["minute"])) * 60 + second)


def _number(text: pl.Series) -> Floats:
    return text.cast(pl.Float64, strict=False).fill_nan(None).fill_null(0).to_numpy()
