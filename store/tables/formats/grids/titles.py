"""Telling the first row of a table from the titles and comments above it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile
from statistics import median_high

from .grid import Row, filled, is_caption, kind, margin, span

_TITLE_ROWS = 50
_NUMBER = re.compile(r"[-+]?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)?")
_YEAR = re.compile("(?:19|20)[0-9]{2}")


def after_titles(rows: Sequence[Row]) -> int:
    """Where the first table starts, below titles and lines such as `Site, Wick`."""
    for at in range(min(len(rows), _TITLE_ROWS)):
        above = [row for row in rows[:at] if any(row)]
        if not above or not any(rows[at]):
            continue
        pairs = all(filled(row) <= 2 or is_caption(row) for row in above)
        parted = not any(rows[at - 1])
        if not (pairs or (parted and len(above) <= 2)) or _holds_numbers(above):
            continue
        widest = max((filled(row) for row in above if not is_caption(row)), default=0)
        below = list(takewhile(any, rows[at + 1 : at + 6]))
        wider = filled(rows[at]) > widest and (parted or len(below) > 1 or widest < 2)
        if filled(rows[at]) > 1 and wider and _names_columns(rows[at], below):
            return at if not is_caption(rows[at]) else at + after_titles(rows[at:])
    return 0


def _holds_numbers(rows: Sequence[Row]) -> bool:
    """Whether some rows are a small table: a name over two numbers or more."""
    return any(
        len(cells) > 2 and kind(cells[0]) == "word" and {*map(kind, cells[1:])} == {"number"}
        for cells in _columns([row for row in rows if filled(row) > 1], max(map(len, rows)))
    )


def header_row(rows: Sequence[Row]) -> int:
    """The first row that is as wide as the table; the rows above it are titles."""
    spans = Counter(span(row) for row in rows if filled(row) > 1)
    used = [index for index, row in enumerate(rows) if any(row)]
    if not spans:
        return used[0]
    width = max(spans, key=lambda span: (spans[span], span))
    left = margin(rows)
    wide = [
        index
        for index in used[:_TITLE_ROWS]
        if span(rows[index]) >= width and 2 * filled(rows[index]) >= width - left
    ]
    if not wide:
        return used[0]
    found = wide[0]
    if not _names_columns(rows[found], rows[found + 1 :]):
        # Data under a header that is too short must not make that header pass for a title.
        above = rows[:found][::-1]
        run = takewhile(lambda row: filled(row) > 1 or not any(row), above)
        if not _has_numbers(rows[found]):
            run = takewhile(lambda row: 1 < filled(row) == span(row) - left, above)
        for back, row in reversed(list(enumerate(run, 1))):
            if 2 * filled(row) >= max(4, width - left) and not _has_numbers(row):
                return found - back
    # A title as wide as the table gives itself away by the gap between it and the header.
    for gap in range(found + 1, min(found + 6, len(rows) - 2)):
        if _has_numbers(rows[gap]):
            break
        if not any(rows[gap]) and _heads(rows[gap + 1], rows[gap + 2 : gap + 7], width - left):
            return gap + 1
    return found


def without_comments(rows: Sequence[Row]) -> Sequence[Row]:
    """The rows, with an empty one for each that starts with # and is no header or data."""
    others = [row for row in rows if any(row) and not row[0].startswith("#")]
    if len(others) < 2 or (width := median_high(map(len, others))) == 1:
        return rows
    headed = _names_columns(others[0], others[1:])
    return [
        []
        if any(row) and row[0].startswith("#") and (headed or len(row) != width or filled(row) < 2)
        else row
        for row in rows
    ]


def mostly_numbers(row: Row) -> bool:
    return 2 * sum(map(_is_number, row)) > filled(row)


def looks_like_data(names: Row, body: Sequence[Row]) -> bool:
    """Whether a name recurs in its column, or is a number, date or code like those below it."""
    numbered = counts_up(names) and (names[0] == "0" or not all(map(_is_number, names)))
    body = [row for row in body if list(row) != list(names)]
    if _names_columns(names, body):
        return False
    for name, cells in zip(names[:50], _columns(body, 50), strict=False):
        if not _is_number(name):
            like = name in cells or ("9" in _shape(name) and _shape(name) in map(_shape, cells))
        elif _YEAR.fullmatch(name):
            like = any(map(_YEAR.fullmatch, cells))
        else:
            like = not numbered and any(map(_is_number, cells))
        if like:
            return True
    return False


def _names_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is evidently a header: years, or words where the rows below have digits."""
    if _has_numbers(row):
        return _is_years(row)
    return any(
        name and "9" not in _shape(name) and cells and all("9" in _shape(cell) for cell in cells)
        for name, cells in zip(row, _columns(below[:5], len(row)), strict=True)
    )


def _columns(rows: Sequence[Row], count: int) -> list[list[str]]:
    return [[row[at] for row in rows if any(row[at : at + 1])] for at in range(count)]


def _shape(cell: str) -> str:
    return re.sub("[0-9]+", "9", cell[:40])


def counts_up(row: Row) -> bool:
    """Whether the numbers in a row are positions or years."""
    numbers = [cell for cell in row if _is_number(cell)]
    return all(map(str.isdecimal, numbers)) and {
        int(second) - int(first) for first, second in pairwise(numbers)
    } == {1}


def _is_years(row: Row) -> bool:
    return counts_up(row) and all(len(cell) == 4 for cell in row if _is_number(cell))


def _heads(row: Row, below: Sequence[Row], width: int) -> bool:
    worded = not any(cell[:1].isdigit() for cell in row) and not _has_numbers(row)
    return filled(row) >= width and worded and all(map(_has_numbers, below))


def _has_numbers(row: Row) -> bool:
    return any(map(_is_number, row))


def _is_number(cell: str) -> bool:
    return len(cell) < 40 and _NUMBER.fullmatch(cell) is not None
