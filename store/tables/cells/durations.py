"""Durations and times of day as seconds: 8:45, 1:02:03.5, 7:30 pm, 1h 30m and PT90S."""

import re
from datetime import timedelta
from typing import Literal

import polars as pl

from ..options import ClockUnit
from .missing import as_text

Clock = Literal["minutes", "hours", "either"]
"""What the first part of 8:45 counts. If that is unknown it is 8.75, which is right either way."""

_ON_A_CLOCK = (
    r"(?i)^(?<sign>[+-])?(?:(?<d>[0-9]+) days?,? )?(?<first>[0-9]+)"
    r"(?::(?<middle>[0-5][0-9]))??(?::(?<last>[0-5][0-9](?:[.,][0-9]+)?))?"
    r" ?(?:(?<half>[ap])\.?m\.?)?$"
)
_UNITS = {"d": "d|days?", "h": "h|hrs?|hours?", "m": "m|mins?|minutes?", "s": "s|secs?|seconds?"}
_IN_UNITS = "(?i)^p?{}$".format(
    "".join(rf"[t, ]*(?:(?<{u}>[0-9]+(?:\.[0-9]+)?) ?(?:{words}))?" for u, words in _UNITS.items())
)
_NAMED: dict[ClockUnit, str] = {
    "hours": r"(?<![a-z])(?:hours?|hrs?|h+:mm)(?![a-z])",
    "minutes": r"(?<![a-z])(?:minutes|mins|(?<!:)m+:ss)(?![a-z])|\(min\)",
}
SHORT = r"^[+-]?[0-9]+:[0-9.,]+$"
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_COULD_BE = r"^[+-]?[0-9][0-9.]* ?(?:[:dhms]|(?i:[ap]\.?m|day|hour|min|sec))|^PT?[0-9]"


def find_clock(text: pl.Series, name: str, given: ClockUnit | None) -> Clock | None:
    """How to read the times of the column `name`; None if it has none."""
    times = text.filter(text.str.contains(_COULD_BE))
    seconds = _seconds(times, "minutes")
    times = times.filter(seconds.is_not_null())
    # Beside "1h 30m", "45m" is a duration. Alone it may be metres, and "1920s" a decade.
    forms = times.str.replace_all("[0-9. ]", "").unique()
    alone = len(forms) == 1 and re.fullmatch("|".join(_UNITS.values()), forms[0].lower())
    if 20 * len(times) <= text.count() or alone:
        return None
    is_short = times.str.contains(SHORT)
    short, others = times.filter(is_short), times.filter(~is_short)
    named = [unit for unit, words in _NAMED.items() if re.search(words, name.lower())]
    if given:
        return given
    if short.str.contains("[.,]").any():
        return "minutes"
    if len(named) == 1:
        return named[0]
    if len(short) and short.str.contains(r"^(?:[01][0-9]|2[0-4]):[0-9]{2}$").all():
        return "hours"
    if not len(others):
        return "either"
    # Beside 1:02:03, 9:58 has dropped its hours; beside 1:02:00, its seconds.
    return "minutes" if (_seconds(others, "hours") % 60 != 0).any() else "hours"


def as_numbers(cells: pl.Series, clock: Clock) -> pl.Series:
    """Text in which each time has become a number, and the other cells are as they were."""
    text = as_text(cells)
    numbers = _seconds(text, "hours") / 3_600 if clock == "either" else _seconds(text, clock)
    # With an exponent, 63.485 cannot be taken for 63,485.
    return (numbers.cast(pl.String) + "e0").fill_null(text)


def spell_seconds(seconds: float, clock: Clock) -> str:
    """As a column with this clock would write it."""
    if clock == "either":
        return re.sub("^(-?)0", r"\1", spell_seconds(round(seconds * 3_600), "hours"))
    minutes, second = divmod(round(abs(seconds), 6), 60)
    hours, minute = divmod(int(minutes), 60)
    last = f"{second:09.6f}".rstrip("0").removesuffix(".")
    if clock == "hours":
        time = f"{hours:02}:{minute:02}" + f":{last}" * bool(second)
    else:
        time = f"{hours}:{minute:02}:{last}" if hours else f"{minute}:{last}"
    return "-" * (seconds < 0) + time


def spell_duration(duration: timedelta) -> str:
    """With hours, minutes and seconds, which can be read in one way only."""
    time = spell_seconds(duration.total_seconds(), "hours")
    return time + ":00" * (time.count(":") == 1)


def _seconds(text: pl.Series, clock: Clock) -> pl.Series:
    def number(part: str) -> pl.Expr:
        return pl.col(part).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half, short = pl.col("half").str.to_lowercase(), pl.col("middle").is_null()
    by_half_day = number("first") % 12 + 12 * (half == "p")
    first = pl.when(half.is_null()).then(number("first")).otherwise(by_half_day)
    in_hours = half.is_not_null() | (clock == "hours" and ~pl.col("last").str.contains("[.,]"))
    total = number("d") * _SECONDS["d"] + (
        pl.when(~short)
        .then(first * 3_600 + number("middle") * 60 + number("last"))
        .when(in_hours)
        .then(first * 3_600 + number("last") * 60)
        .otherwise(first * 60 + number("last"))
    )
    signed = pl.when(pl.col("sign") == "-").then(-total).otherwise(total)
    on_a_clock = pl.when(pl.col("last").is_not_null() | half.is_not_null()).then(signed)
    summed = pl.sum_horizontal(number(unit) * size for unit, size in _SECONDS.items())
    in_units = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(summed)
    clocked, worded = (
        text.str.extract_groups(pattern).struct.unnest().select(value).to_series()
        for pattern, value in ((_ON_A_CLOCK, on_a_clock), (_IN_UNITS, in_units))
    )
    return clocked.fill_null(worded).round(6).alias("")
