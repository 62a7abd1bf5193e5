"""Splitting delimited text into records, and finding its separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ...files.limits import MAX_CELL_CHARACTERS
from .header import SAMPLE_ROWS, header_row, mostly_numbers

# In order of preference: a comma turns up inside values far more often than a tab does.
SEPARATORS = ("\t", ";", ",", "|")
ONE_COLUMN = "\x1f"


class BrokenQuoteError(Exception):
    """A cell opens with a quote that is not closed where the cell ends."""


def split_record(line: str, following: Iterator[str], separator: str) -> list[str]:
    """The trimmed cells of the record that starts at `line`, which may draw on `following`."""
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    if csv.field_size_limit() < MAX_CELL_CHARACTERS:
        csv.field_size_limit(MAX_CELL_CHARACTERS)
    drawn = [line]

    def lines() -> Iterator[str]:
        yield line + "\n"
        for more in following:
            drawn.append(more)
            yield more + "\n"
        raise BrokenQuoteError

    try:
        cells = next(csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        cells = _split_loosely("\n".join(drawn), separator)
        if len(drawn) > 1 and any(cell.startswith('"') for cell in cells):
            raise BrokenQuoteError from error
    return [cell.strip() for cell in cells]


def _split_loosely(record: str, separator: str) -> list[str]:
    # The csv module either refuses `"a" ,b` or drops the quotes from `"Best" pizza`.
    mark = re.escape(separator)
    cell = rf'{mark}(?: *"((?:[^"]|"")*+)" *(?={mark}|\Z)|([^{mark}]*))'
    found = re.findall(cell, separator + record)
    return [inside.replace('""', '"') or bare.strip() for inside, bare in found]


def find_separator(lines: list[str]) -> str:
    """The separator under which most of these lines have the same number of cells."""
    scores = {separator: _score(lines, separator) for separator in SEPARATORS}
    best = max(scores.values())
    if not best:
        return ONE_COLUMN
    tied = [separator for separator in SEPARATORS if scores[separator] == best]
    # The comma in `price, eur;size` precedes a space; the semicolon in `a,b,c;d` is outnumbered.
    first = next(line for line in lines if tied[0] in line)
    return max(tied, key=lambda mark: first.count(mark) - first.count(mark + " "))


def _score(lines: list[str], separator: str) -> float:
    if not any(separator in line for line in lines):
        return 0
    rows, following = [], iter(lines)
    for line in islice(following, SAMPLE_ROWS):
        try:
            rows.append(split_record(line, following, separator))
        except BrokenQuoteError:
            rows.append(line.split(separator))
    rows = [row for row in rows if any(row)]
    if not rows:
        return 1
    index = header_row(rows)
    header, body = rows[index], rows[index + 1 :]
    if len(header) == 1:
        return 0
    # Under a one-cell first line, a few commas or the halves of 1,5 do not make a table.
    if index and len(rows[0]) == 1:
        fitting = max(Counter(len(row) for row in body if len(row) > 1).values(), default=0)
        if fitting <= 0.7 * len(body) or (mostly_numbers(header) and len(header) == 2):
            return 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    agreeing = max(widths.values()) / len(rows)
    return agreeing if len(header) in (len(row) for row in body) or not body else agreeing / 2
