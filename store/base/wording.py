"""Counts, lists and cell values as they appear in messages."""

from collections.abc import Iterable
from itertools import islice

SHOWN = 5


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Iterable[str], total: int, shown: int = SHOWN) -> str:
    """The first few of `total` items."""
    first = list(islice(items, shown))
    rest = total - len(first)
    return ", ".join(first) + (f" and {rest:,} more" if rest > 0 else "")


def places(unit: str, numbers: Iterable[int], total: int) -> str:
    """'line 4', or 'lines 4, 9 and 12 more'."""
    return f"{unit}{'s' if total > 1 else ''} {listed(map(str, numbers), total, 10)}"
