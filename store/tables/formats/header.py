"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import median_high

from ...base.errors import InputError
from ...base.events import Listener, Notice
from ...base.wording import counted, option_name, quoted
from ..cells.missing import AMONG_NUMBERS
from ..names import unique_names

SAMPLE_ROWS = 200
_TITLE_ROWS = 50
_NUMBER = re.compile(r"[-+]?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)?")
_YEAR = re.compile("(?:19|20)[0-9]{2}")
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """Where the header is among the rows, and which of its cells are columns."""

    row: int
    """-1 in a table without one."""
    start: int
    names: list[str]
    written: Row

    @property
    def stop(self) -> int:
        return self.start + len(self.names)


def header_row(rows: Sequence[Row]) -> int:
    """The first row that is as wide as the table; the rows above it are titles."""
    spans = Counter(_span(row) for row in rows if _filled(row) > 1)
    used = [index for index, row in enumerate(rows) if any(row)]
    if not spans:
        return used[0]
    width = max(spans, key=lambda span: (spans[span], span))
    margin = _margin(rows)
    wide = [
        index
        for index in used[:_TITLE_ROWS]
        if _span(rows[index]) >= width and 2 * _filled(rows[index]) >= width - margin
    ]
    if not wide:
        return used[0]
    found = wide[0]
    if not _names_columns(rows[found], rows[found + 1 :]):
        # Data under a header that is too short must not make that header pass for a title.
        above = rows[:found][::-1]
        run = takewhile(lambda row: _filled(row) > 1 or not any(row), above)
        if not _has_numbers(rows[found]):
            run = takewhile(lambda row: 1 < _filled(row) == _span(row) - margin, above)
        for back, row in reversed(list(enumerate(run, 1))):
            if 2 * _filled(row) >= max(4, width - margin) and not _has_numbers(row):
                return found - back
    # A title as wide as the table gives itself away by the gap between it and the header.
    for gap in range(found + 1, min(found + 6, len(rows) - 2)):
        if _has_numbers(rows[gap]):
            break
        if not any(rows[gap]) and _heads(rows[gap + 1], rows[gap + 2 : gap + 7], width - margin):
            return gap + 1
    return found


def find_header(rows: Sequence[Row], table: str, present: bool, listener: Listener) -> Header:
    """The header of trimmed rows, without the empty columns on either side."""
    if not any(map(any, rows)):
        raise InputError(f"{table} is empty. It needs a header and at least one row.", file=table)
    plain = without_comments(rows)
    if not present:
        start, usual = _margin(plain), median_high(len(row) for row in plain if any(row))
        width = min(usual, max(map(_span, plain))) - start
        return Header(-1, start, unique_names([""] * width, table, listener), [])
    index = header_row(plain)
    header, body = rows[index], plain[index + 1 :]
    start, stop = _margin(plain[index:]), _span(header)
    while stop < len(header) and sum(any(row[stop : stop + 1]) for row in body) > 1:
        stop += 1
    if titles := [(line, row) for line, row in enumerate(rows[:index], 1) if any(row)]:
        line, first = titles[0][0], quoted(", ".join(filter(None, titles[0][1])))
        text = f"{table}: skipped {counted(len(titles), 'row')} above the header ({first})."
        listener(Notice(text, "warning", table, line))
    names = [" ".join(cell.split()) for cell in header[start:stop]]
    if _looks_like_data(names, [row[start:stop] for row in body]):
        text = (
            f"{table}: the header ({quoted(', '.join(names))}) looks like data. If the table has "
            f"no header, add {option_name('header', False)}, or its first row is lost."
        )
        listener(Notice(text, "warning", table, index + 1))
    if body and any(body[0]) and _looks_like_units(body[0], body[1:6]):
        text = (
            f"{table}: the row under the header ({quoted(', '.join(filter(None, body[0])))}) looks "
            "like units or a second header. If so, remove it, or it is counted as data."
        )
        listener(Notice(text, "warning", table, index + 2))
    return Header(index, start, unique_names(names, table, listener), header[start:stop])


def without_comments(rows: Sequence[Row]) -> Sequence[Row]:
    """The rows, with an empty one for each that starts with # and is no header or data."""
    others = [row for row in rows if any(row) and not row[0].startswith("#")]
    if len(others) < 2 or (width := median_high(map(len, others))) == 1:
        return rows
    headed = _names_columns(others[0], others[1:])
    return [
        []
        if any(row) and row[0].startswith("#") and (headed or len(row) != width or _filled(row) < 2)
        else row
        for row in rows
    ]


def mostly_numbers(row: Row) -> bool:
    return 2 * sum(map(_is_number, row)) > _filled(row)


def _names_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is evidently a header: years, or words where the rows below have digits."""
    if _has_numbers(row):
        return _is_years(row)
    return any(
        name and "9" not in _shape(name) and cells and all("9" in _shape(cell) for cell in cells)
        for name, cells in zip(row, _columns(below[:5], len(row)), strict=True)
    )


def _looks_like_data(names: Row, body: Sequence[Row]) -> bool:
    """Whether a name recurs in its column, or is a number, date or code like those below it."""
    numbered = _counts_up(names) and (names[0] == "0" or not all(map(_is_number, names)))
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


def _looks_like_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row has no number, and words over half or more of the columns of numbers."""
    columns = zip(row, _columns(below, len(row)), strict=True)
    over = [cell for cell, cells in columns if len(cells) > 1 and all(map(_is_number, cells))]
    # A row that has a name may well be data with missing values.
    words = sum(cell.lower() not in (AMONG_NUMBERS if row[0] else [""]) for cell in over)
    return (
        max(map(len, row)) < 40 and not _has_numbers(row) and words > 0 and 2 * words >= len(over)
    )


def _columns(rows: Sequence[Row], count: int) -> list[list[str]]:
    return [[row[at] for row in rows if any(row[at : at + 1])] for at in range(count)]


def _shape(cell: str) -> str:
    return re.sub("[0-9]+", "9", cell[:40])


def _counts_up(row: Row) -> bool:
    """Whether the numbers in a row are positions or years."""
    numbers = [cell for cell in row if _is_number(cell)]
    return all(map(str.isdecimal, numbers)) and {
        int(second) - int(first) for first, second in pairwise(numbers)
    } == {1}


def _is_years(row: Row) -> bool:
    return _counts_up(row) and all(len(cell) == 4 for cell in row if _is_number(cell))


def _heads(row: Row, below: Sequence[Row], width: int) -> bool:
    return _filled(row) >= width and not _has_numbers(row) and all(map(_has_numbers, below))


def _has_numbers(row: Row) -> bool:
    return any(map(_is_number, row))


def _is_number(cell: str) -> bool:
    return len(cell) < 40 and _NUMBER.fullmatch(cell) is not None


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _span(row: Row) -> int:
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _margin(rows: Sequence[Row]) -> int:
    return min(next(at for at, cell in enumerate(row) if cell) for row in rows if any(row))
