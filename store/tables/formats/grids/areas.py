"""Where the tables of a sheet or a CSV lie: under or beside each other, and above their notes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

import numpy as np
import polars as pl

from ...options import Area, ReadOptions
from .grid import (
    NUMBER,
    PERIOD,
    Looks,
    Records,
    Row,
    cell_at,
    filled,
    filled_counts,
    is_caption,
    kind,
    span,
)
from .header import Header, find_header, foreign_cells
from .total_labels import is_total

REACH = 30
"""How many rows above and below it decide whether a row starts a table or is a footnote."""
_MOST_TABLES = 200
NAMED_NOTE = r"(?i)^(?:sources?|notes?|quelle|fuente|fonte|anmerkung|注|备注)\s*[:：]"
_NOTE = re.compile(NAMED_NOTE + r"|(?:generated|exported) |[©*†]|\(\d+ rows")
NEXT_PAGE = r"(?i)\b(?:page|seite) \d|\(cont(?:inued|'?d|\.)\)"


@dataclass(frozen=True)
class TablePlace:
    area: Area
    """With the table's titles and footnotes. It is endless if the rows at hand show no end."""
    header: Header
    doubtful: bool = False
    """Whether what ends it may be one of its own rows."""


def find_tables(head: Records, whole: bool, looks: Looks, options: ReadOptions) -> list[TablePlace]:
    """In reading order. `head` is the first rows of a file, or the `whole` of it."""
    area = options.area() or Area()
    if options.range or not options.header or options.header_rows == 0:
        header = find_header(head, _from_first_row(head, area), looks, options)
        return [] if header is None else [TablePlace(area, header)]
    if whole:
        area = area._replace(bottom=len(head.lines))
    places = list(_stacked(head, area, looks, options, True))
    # A title that stands alone in its block is no table.
    return [place for place in places if any(map(any, place.header.sample))] or places[:1]


def _stacked(
    head: Records, area: Area, looks: Looks, options: ReadOptions, may_part: bool
) -> Iterator[TablePlace]:
    for _ in range(_MOST_TABLES):
        area = _from_first_row(head, area)
        if (header := find_header(head, area, looks, options)) is None:
            return
        body = head.within(area._replace(top=header.body))
        titles = head.within(area._replace(bottom=header.top)).rows()
        length, doubtful = table_end(body, header, looks, titles) or (None, False)
        own = area if length is None else area._replace(bottom=header.body + length)
        sides = _side_by_side(head, own, header) if may_part else [own]
        if len(sides) > 1:
            for side in sides:
                yield from _stacked(head, side, looks, options, False)
        elif length is None:
            yield TablePlace(own, header)
        else:
            yield TablePlace(own, find_header(head, own, looks, options) or header, doubtful)
        if length is None:
            return
        area, options = area._replace(top=own.bottom), replace(options, header_rows=None)


def _from_first_row(head: Records, area: Area) -> Area:
    used = np.flatnonzero(filled_counts(head.within(area).cells))
    return area._replace(top=area.top + int(used[0])) if len(used) else area


def _side_by_side(head: Records, area: Area, header: Header) -> list[Area]:
    """The area in parts, where an empty column parts tables and does not merely space one out."""
    cells = head.within(area._replace(top=header.top)).cells
    used = [at for at, column in enumerate(cells) if column.count()]
    groups = [g.tolist() for g in np.split(used, np.flatnonzero(np.diff(used) > 1) + 1)]
    cuts = []
    for before, group in pairwise(groups):
        labels = [cells.to_series(side[0]) for side in (before, group)]
        names = [label.drop_nulls()[0] for label in labels]
        heights = [
            int(label.is_not_null().rle().struct.unnest().filter("value")[0, 0]) for label in labels
        ]
        lengths = [
            int(np.flatnonzero(filled_counts(cells[:, side]))[-1]) for side in (before, group)
        ]
        unequal = min(heights) > 2 and lengths[0] != lengths[1]
        titled = all(head.cells[area.top : header.top, side[0]].count() for side in (before, group))
        own_labels = header.kinds.get(group[0]) != "number"
        apart = names[0] == names[1] or unequal or titled or group[0] - before[-1] > 2
        if min(len(before), len(group), *heights) > 1 and own_labels and apart:
            cuts.append(group[0])
    edges = [area.left, *(cuts or _second_halves(header)), area.right]
    return [area._replace(left=left, right=right) for left, right in pairwise(edges)]


def _second_halves(header: Header) -> list[int]:
    """Where the columns start again with labels and totals of their own, as in a balance sheet."""
    names, rows = header.written[-1] if header.written else (), header.sample
    labels = [
        at
        for at in range(header.left, header.right - 1)
        if (header.kinds.get(at), header.kinds.get(at + 1)) == ("word", "number")
        and cell_at(names, at + 1) == cell_at(names, header.left + 1) != ""
        and any(is_total([cell_at(row, at)]) for row in rows)
    ]
    return labels[1:] if header.left in labels else []


def table_end(
    body: Records, header: Header, looks: Looks, titles: Sequence[Row]
) -> tuple[int, bool] | None:
    """How many of these rows come before another table, and whether that is in doubt."""
    counts = filled_counts(body.cells)
    starts = np.flatnonzero((counts[1:] > 1) & (counts[:-1] <= 1)) + 1
    starts = starts[starts > np.argmax(counts > 1)] if len(starts) else starts
    if not len(starts) or len(header.names) < 2:
        return None
    numeric = [at for at, usual in header.kinds.items() if usual == "number"]
    if numeric := [at for at in numeric if at < body.cells.width]:
        cells = pl.nth(numeric)
        valued = pl.any_horizontal(cells.str.contains(NUMBER) & ~cells.str.contains(PERIOD))
        starts = starts[~body.cells[starts].select(valued.fill_null(False)).to_series().to_numpy()]
    elif header.spaced:
        starts = starts[counts[starts - 2] <= 1]
    for at in starts.tolist():
        top = max(0, at - REACH)
        rows = body.cut(top, at + 8).rows()
        above, row, below = rows[: at - top], rows[at - top], rows[at - top + 1 :]
        gap = list(takewhile(lambda row: filled(row) <= 1, reversed(above)))
        title = _title(gap)
        lines = body.lines[at : at + 2] - 1
        first = next(column for column, cell in enumerate(row) if cell)
        bold = looks.bold_at(lines, first).tolist() == [True, False]
        spaced = header.spaced and not any(map(any, below[:1]))
        parted = any(not any(row) for row in gap) and (bool(title) or not spaced)
        if any(_trimmed(row) == _trimmed(own) for own in header.written):
            same = [
                r
                for r in title
                if re.search(NEXT_PAGE, "".join(r)) or _trimmed(r) in map(_trimmed, titles)
            ]
            signs = 2 * (parted and bool(title) and not same)
        else:
            signs = _signs(row, [r for r in below if any(r)], header, bool(title) or bold, parted)
        if signs:
            # Two columns have room for only one sign, so the table's first gap counts as another.
            signs += filled(row) == 2 and bool(counts[: at - len(gap)].all())
            while gap and title and not any(gap[0]):
                at, gap = at - 1, gap[1:]
            return at - len(title), signs < 2
    return None


def _title(gap: Sequence[Row]) -> list[Row]:
    """Of the empty and lone rows above a header, from the nearest up, those that are its title."""
    blanks = len(list(takewhile(lambda row: not any(row), gap)))
    lone = list(takewhile(lambda row: any(row) and not _NOTE.match("".join(row)), gap[blanks:]))
    return [] if blanks and blanks + len(lone) == len(gap) else lone


def _signs(row: Row, below: Sequence[Row], header: Header, titled: bool, parted: bool) -> int:
    """How many things show that a row after a gap is the header of another table."""
    if not below or filled(below[0]) < 1 or is_caption(row) or "number" in map(kind, row):
        return 0
    if is_total(row) or any(
        cell and kind(cell) == "word" and cell == cell_at(other, at)
        for other in (*header.sample[:50], *below)
        if _trimmed(other) != _trimmed(row) and "number" in map(kind, other)
        for at, cell in enumerate(row)
    ):
        return 0
    words = len(foreign_cells(row, header.kinds))
    flipped = sum(
        kind(cell) == "word"
        and header.kinds.get(at, "word") == "word"
        and all(kind(cell_at(other, at)) in ("number", "period") for other in below[:2])
        for at, cell in enumerate(row)
    )
    if not parted:
        return 2 * (words > 1 and "number" in map(kind, below[0]))
    widths = {span(other) for other in (row, *below[:2])}
    resized = (
        len(widths) == 1 and span(row) != header.right and (titled or span(row) > header.right)
    )
    signs = words + flipped + resized
    return signs + titled if signs else 0


def footer_rows(last: Records, header: Header, looks: Looks) -> int:
    """How many of a table's last rows are footnotes, or are empty."""
    tail = last.cut(max(0, len(last.lines) - 2 * REACH))
    rows, wide = tail.rows(), looks.merged_across(tail.lines - 1, header.left)
    if len(header.names) < 2:
        return 0
    valued = [at for at, usual in header.kinds.items() if usual != "word" and at > header.left]

    def may_be_note(row: Row) -> bool:
        unvalued = not any(kind(cell_at(row, at)) == "number" for at in valued)
        return filled(row) <= 1 or (
            unvalued
            and (
                is_caption(row)
                or (
                    filled(row) == 2 and bool(valued) and any(len(cell.split()) > 3 for cell in row)
                )
            )
        )

    start = len(rows) - len(list(takewhile(may_be_note, reversed(rows))))
    dense = all(filled(row) != 1 for row in rows[:start])
    for at in range(max(start, len(rows) - REACH, 1), len(rows)):
        row, above = rows[at], rows[at - 1]
        text = next(filter(None, row), "")
        if not text or not any(map(any, rows[:at])):
            continue
        phrase = len(text.split()) > 1 or filled(row) > 1
        parted = (not any(above) and not header.spaced) or is_total(above)
        captioned = (
            is_caption(row) and (dense or filled(row) > 1) and len(header.names) > filled(row)
        )
        sentence = dense and len(text.split()) > 5 and not _is_prose(rows[:start], row.index(text))
        lone = filled(row) == 1 and (wide[at] or sentence)
        if _NOTE.match(text) or (phrase and parted) or lone or (captioned and valued):
            return len(rows) - at
    return 0


def _is_prose(rows: Sequence[Row], column: int) -> bool:
    """Whether a column holds sentences, as one of tasks or comments does."""
    lengths = [len(cell.split()) for row in rows if (cell := cell_at(row, column))]
    return 2 * sum(length > 3 for length in lengths) > len(lengths)


def _trimmed(row: Row) -> list[str]:
    return list(row[: span(row)])
