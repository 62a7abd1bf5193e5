"""Counts, lists, cell values and settings as they appear in messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

SHOWN = 5

# Where the Python keyword is not the option's own name.
_KEYWORDS = {"neighbors": "n_neighbors", "seed": "random_state", "jobs": "n_jobs", "type": "types"}
# A global and not a context variable, because a run's own threads word messages too.
_for_command_line = False


@contextmanager
def command_line_wording() -> Iterator[None]:
    """Within this block, messages name options in place of keywords."""
    global _for_command_line
    before, _for_command_line = _for_command_line, True
    try:
        yield
    finally:
        _for_command_line = before


def keyword_name(name: str) -> str:
    return _KEYWORDS.get(name, name)


def option_name(name: str, value: object = None) -> str:
    """A setting as the reader would type it: `--date-order dmy`, or `date_order='dmy'`."""
    if not _for_command_line:
        return f"{keyword_name(name)}={'' if value is None else repr(value)}"
    flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
    return flag if value is None or isinstance(value, bool) else f"{flag} {value}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def rounded(number: float, digits: int = 5) -> str:
    """To some significant digits, but written out: 334,530 and not 3.3453e+05."""
    return f"{float(f'{number:.{digits}g}'):,.15g}"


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
