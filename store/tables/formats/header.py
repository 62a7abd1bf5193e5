"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ...base.errors import InputError
from ...base.events import Listener, Notice
from ...base.wording import counted, quoted
from ..names import unique_names

SAMPLE_ROWS = 200
_TITLE_ROWS = 50
_NUMBER = re.compile(r"[-+]?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)?")
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """Where the header is among the rows, and which of its cells are columns."""

    row: int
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
    if _has_numbers(rows[found]) and not _is_years(rows[found]) and found > used[0]:
        # Numbers suggest data under a header that is too short, which must not pass for a title.
        above = rows[found - 1]
        if 2 * _filled(above) >= max(4, width - margin) and not _has_numbers(above):
            return found - 1
    # A title as wide as the table gives itself away by the gap between it and the header.
    for gap in range(found + 1, min(found + 6, len(rows) - 2)):
        if _has_numbers(rows[gap]):
            break
        if not any(rows[gap]) and _heads(rows[gap + 1], rows[gap + 2 : gap + 7], width - margin):
            return gap + 1
    return found


def find_header(rows: Sequence[Row], table: str, listener: Listener) -> Header:
    """The header of trimmed rows, without the empty columns on either side."""
    if not any(map(any, rows)):
        raise InputError(f"{table} is empty. It needs a header and at least one row.", file=table)
    index = header_row(rows)
    header, body = rows[index], rows[index + 1 :]
    start, stop = _margin(rows[index:]), _span(header)
    while stop < len(header) and sum(any(row[stop : stop + 1]) for row in body) > 1:
        stop += 1
    if titles := [row for row in rows[:index] if any(row)]:
        first = quoted(next(cell for cell in titles[0] if cell))
        text = f"{table}: skipped {counted(len(titles), 'row')} above the header ({first})."
        listener(Notice(text, file=table))
    names = [" ".join(cell.split()) for cell in header[start:stop]]
    if _looks_like_data(names, [row[start:stop] for row in body]):
        listener(
            Notice(
                f"{table}: the header ({quoted(', '.join(names))}) looks like data. If the table "
                "has no header, add a row of column names, or its first row is lost.",
                "warning",
                table,
            )
        )
    return Header(index, start, unique_names(names, table, listener), header[start:stop])


def mostly_numbers(row: Row) -> bool:
    return 2 * sum(map(_is_number, row)) > _filled(row)


def _looks_like_data(names: Row, body: Sequence[Row]) -> bool:
    numbers = [name for name in names if _is_number(name)]
    if _counts_up(names):
        return False
    repeated = sum(
        any(row[position : position + 1] == [name] for row in body)
        for position, name in enumerate(names[:50])
        if name and not _is_number(name)
    )
    return bool(numbers) and 2 * (len(numbers) + repeated) > len(names)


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
