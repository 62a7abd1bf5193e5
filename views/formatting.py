"""Values as the terminal and the viewer write them."""

import math
from datetime import datetime, time
from numbers import Integral, Real

from ..store.base import wording

BLANK = "–"


def value(item: object, digits: int = 10) -> str:
    """A label, a cell or an answer."""
    match item:
        case None:
            return BLANK
        case bool():
            return str(item).lower()
        case float():
            return BLANK if math.isnan(item) else f"{item + 0.0:.{digits}g}"
        case datetime() if item.time() == time():
            return str(item.date())
        case list() | tuple():
            return ", ".join(value(part, digits) for part in item)
    return str(item)


def number(item: object) -> str:
    """A measured quantity, to four digits; anything else as `value` writes it."""
    if isinstance(item, float) and 1000 <= abs(item) < 1e15:
        return f"{item:,.0f}"
    return value(item, 4)


def score(item: float | None) -> str:
    """Scores in a column keep the same number of decimals."""
    if item is not None and (item == 0 or 0.01 <= abs(item) < 10):
        return f"{item:.3f}"
    return number(item)


def percent(share: float | None) -> str:
    """Rounding never turns something into 0%, nor less than everything into 100%."""
    if share is None or math.isnan(share):
        return BLANK
    if 1e-12 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-12 else f"{share:.0%}"


def count(item: int) -> str:
    return f"{item:,}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return BLANK
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return wording.counted(count, noun, plural or (f"{noun[:-1]}ies" if noun[-1] == "y" else None))


def metric(name: str) -> str:
    """A query suite's."""
    return "F1" if name == "f1" else words(name)


def words(name: str) -> str:
    return name.replace("_", " ")


def spell(value: object) -> str:
    """A value as a person would write it: no None, and floats to four or five digits."""
    if value is None:
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        if math.isnan(number):
            return ""
        if 1e-3 <= abs(number) < 10 or number == 0:
            return f"{number:.4f}"
        return f"{number:.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:.5g}"
    return str(value)


def signed(difference: float, score: float) -> str:
    """To as many places as the score is shown with."""
    shown = spell(score)
    if "e" in shown:
        return f"{difference + 0.0:+.2e}"
    return f"{difference:+z.{len(shown.partition('.')[2])}f}"
