"""Dates and times in the usual spellings, as seconds since 1970 in UTC."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ...base.arrays import Bools, Floats
from ..options import DateOrder
from .missing import as_text, missing_among_numbers

DatePart = Literal["days", "month", "day", "weekday", "hour"]
DAY = 86_400

MONTH_NAMES = [
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
]
_MONTHS = {"sept": 9} | {
    spelling: number for number, name in enumerate(MONTH_NAMES, 1) for spelling in (name, name[:3])
}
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
_NAME, _YEAR = r"(?<m>[a-z]{3,9})\.?", r"(?<y>[0-9]{4}|[0-9]{2})"
_DAY = r"(?<d>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
_SPELLINGS = [
    r"^(?<y>[0-9]{4})[-/.](?<m>[0-9]{1,2}|[a-z]{3})[-/.](?<d>[0-9]{1,2})$",
    r"^(?<y>[0-9]{4})年(?<m>[0-9]{1,2})月(?<d>[0-9]{1,2})日$",
    rf"^{_DAY}[-/ ]?{_NAME},?[-/ ]?{_YEAR}$",
    rf"^{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}$",
    r"^(?<y>(?:19|20)[0-9]{2})-(?<m>[0-9]{2})(?<d>)$",
    rf"^{_NAME}[- ](?<y>[0-9]{{4}})(?<d>)$",
]
# A short year after dots needs two-digit parts, or version 1.2.10 would be a date.
_DAY_FIRST = [
    r"^(?<d>[0-9]{1,2})(?:[-/]|\. ?)(?<m>[0-9]{1,2})(?:[-/]|\. ?)(?<y>[0-9]{4})$",
    r"^(?<d>[0-9]{1,2})/(?<m>[0-9]{1,2})/(?<y>[0-9]{2})$",
    r"^(?<d>[0-9]{2})[-.](?<m>[0-9]{2})[-.](?<y>[0-9]{2})$",
]
_COULD_BE_DATE = r"[0-9][-/.年] ?[0-9]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*[0-9]"


@dataclass(frozen=True)
class Dates:
    """A column read in each order. NaN stands where a cell is no date that way."""

    day_first: Floats
    month_first: Floats
    words: Bools
    """Cells that are neither a date nor missing."""

    @property
    def present(self) -> Bools:
        return np.asarray(~(np.isnan(self.day_first) & np.isnan(self.month_first)))

    @property
    def ambiguous(self) -> Bools:
        """Cells such as 01/02/2024."""
        return (self.day_first < self.month_first) | (self.day_first > self.month_first)

    def proving(self, order: DateOrder) -> Bools:
        """Cells that are a date in this order only."""
        other = self.month_first if order == "dmy" else self.day_first
        return np.asarray(self.present & np.isnan(other))

    @property
    def orders(self) -> set[DateOrder]:
        both: tuple[DateOrder, ...] = ("dmy", "mdy")
        return {order for order in both if self.proving(order).any()}

    def values(self, order: DateOrder | None) -> Floats:
        """The instants, with `order` deciding the ambiguous ones."""
        first, second = self.day_first, self.month_first
        if order == "mdy":
            first, second = second, first
        return np.where(np.isnan(first), second, first)


def could_be_dates(text: pl.Series) -> bool:
    """A cheap test that spares most columns of words the full reading."""
    return bool(text.str.contains(_COULD_BE_DATE).any())


def read_dates(cells: pl.Series) -> Dates:
    """Read each cell on its own, so that no other row can change its value."""
    if cells.dtype in (pl.Date, pl.Datetime):
        seconds = cells.dt.epoch("ms").cast(pl.Float64).to_numpy() / 1000
        return Dates(seconds, seconds, np.zeros(len(cells), bool))
    text = as_text(cells).str.to_lowercase()
    calendar = text.str.replace(_WEEKDAY, "")
    clock: Floats = np.zeros(len(text))
    if text.str.contains(":", literal=True).any():
        clock = _clock_seconds(text)
        calendar = calendar.str.replace(_CLOCK, "")
    day_first, month_first = np.full((2, len(text)), np.nan)
    words = ~missing_among_numbers(text).to_numpy()
    for spelling in _SPELLINGS + _DAY_FIRST:
        if not words.any():
            break
        rows = words & calendar.str.contains(spelling).fill_null(False).to_numpy()
        if rows.any():
            year, month, day = _fields(calendar.filter(rows), spelling)
            day_first[rows] = month_first[rows] = _midnight(year, month, day)
            if spelling in _DAY_FIRST:
                month_first[rows] = _midnight(year, day, month)
            words = words & np.isnan(day_first) & np.isnan(month_first)
    return Dates(day_first + clock, month_first + clock, words)


def date_part(seconds: Floats, part: DatePart) -> Floats:
    """One feature of each instant. Monday is weekday 0."""
    if part == "days":
        return seconds / DAY
    if part == "hour":
        return seconds % DAY / 3600
    days = np.floor(seconds / DAY)
    if part == "weekday":
        return np.asarray((days + 3) % 7)
    dates = np.nan_to_num(days).astype("int64").astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    index = months.astype("int64") % 12 if part == "month" else (dates - months).astype("int64")
    return np.where(np.isnan(seconds), np.nan, index + 1)


def as_datetimes(seconds: Floats) -> pl.Series:
    """Instants as a Datetime column, or a Date column if all fall on midnight."""
    milliseconds = pl.Series(np.round(seconds * 1000), nan_to_null=True).cast(pl.Int64)
    instants = milliseconds.cast(pl.Datetime("ms"))
    return instants if (milliseconds % (DAY * 1000) != 0).any() else instants.dt.date()


def _fields(text: pl.Series, spelling: str) -> tuple[Floats, Floats, Floats]:
    groups = text.str.extract_groups(spelling).struct.unnest()
    named = groups["m"].replace_strict(_MONTHS, default=0, return_dtype=pl.Int64).to_numpy()
    year = _number(groups["y"])
    # The POSIX rule: 69 is 1969, and 68 is 2068.
    century = np.where(groups["y"].str.len_bytes() == 2, np.where(year < 69, 2000, 1900), 0)
    return year + century, _number(groups["m"]) + named, _number(groups["d"], blank=1)


def _midnight(year: Floats, month: Floats, day: Floats) -> Floats:
    months = ((year - 1970) * 12 + month - 1).astype("int64")
    start, end = (
        (months + step).astype("datetime64[M]").astype("datetime64[D]").astype("int64")
        for step in (0, 1)
    )
    valid = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(valid, (start + day - 1) * DAY, np.nan)


def _clock_seconds(text: pl.Series) -> Floats:
    groups = text.str.extract_groups(_CLOCK).struct.unnest()
    hour, half = _number(groups["hour"]), groups["half"].fill_null("")
    hour = np.where(
        (half == "").to_numpy() | (hour > 12), hour, hour % 12 + 12 * (half == "p").to_numpy()
    )
    zone = groups["zone"].replace_strict(_ZONE_HOURS, default=0, return_dtype=pl.Int64).to_numpy()
    sign = np.where(groups["sign"].fill_null("+") == "-", -1, 1)
    offset = zone * 60 + sign * (_number(groups["hours"]) * 60 + _number(groups["minutes"]))
    second = np.floor(_number(groups["second"].str.replace(",", ".")) * 1000 + 1e-6) / 1000
    return np.asarray((hour * 60 + _number(groups["minute"]) - offset) * 60 + second)


def _number(text: pl.Series, blank: int = 0) -> Floats:
    return text.cast(pl.Float64, strict=False).fill_nan(None).fill_null(blank).to_numpy()
