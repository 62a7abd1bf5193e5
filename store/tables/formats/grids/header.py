"""The rows that name a table's columns, joined into one name a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from statistics import median_high

from ...options import Area, ReadOptions
from .grid import (
    Kind,
    Looks,
    Records,
    Row,
    cell_at,
    column_kinds,
    filled,
    is_caption,
    is_unit,
    kind,
    margin,
    span,
)
from .titles import after_titles, counts_up, header_row, without_comments

_MOST_ROWS = 8


@dataclass(frozen=True)
class Header:
    """Rows and columns are counted from 0 in the whole sheet or file."""

    top: int
    body: int
    """The first row under the header."""
    left: int
    names: list[str]
    """From `left` on, as written: some may be empty or the same."""
    sample: Sequence[Row]
    """The first rows under the header."""
    kinds: Mapping[int, Kind]
    written: Sequence[Row] = ()
    units: Mapping[int, str] = field(default_factory=dict)
    band: str = ""
    """What stands over the numbers of the first rows alone, as 2004 does if 2015 follows."""

    @property
    def right(self) -> int:
        return self.left + len(self.names)

    @property
    def may_go_on(self) -> bool:
        """Whether the row under a header of one row, and no other, could name all its numbers."""
        rows = _table(self.sample)
        if len(self.written) != 1 or len(rows) < 3 or filled(rows[0]) < len(self.names):
            return False
        valued = [at for at, usual in self.kinds.items() if usual != "word"]
        words = [[kind(cell_at(row, at)) == "word" for at in valued] for row in rows]
        digits = any(char.isdigit() for at in valued for char in cell_at(rows[0], at))
        return bool(valued) and all(words[0]) and not digits and not any(map(any, words[1:]))

    @property
    def spaced(self) -> bool:
        """Whether empty rows are so usual that they part nothing."""
        return [any(row) for row in self.sample[:4]] in ([False, True] * 2, [True, False] * 2)


def find_header(head: Records, area: Area, looks: Looks, options: ReadOptions) -> Header | None:
    """That of the first table in an area; None if the area is empty."""
    records = head.within(area)
    written = records.rows()
    if not any(map(any, written)):
        return None
    rows = without_comments(written)
    merges = [
        merge._replace(top=merge.top - area.top, bottom=merge.bottom - area.top)
        for merge in looks.merges
        if area.top <= merge.top < area.top + len(rows) and area.left <= merge.left < area.right
    ]
    headed = options.header and options.header_rows != 0
    top, body = _Finder(rows, merges).header(options) if headed else (0, 0)
    if not headed or (options.header_rows is None and _is_form(rows, top, merges)):
        rows = rows[top:]
        left, usual = margin(rows), median_high(len(row) for row in rows if any(row))
        names = [""] * (min(usual, max(map(span, rows))) - left)
        kinds = {} if headed else column_kinds(rows)
        return Header(area.top + top, area.top + top, left, names, rows, kinds)
    left = margin([*rows[top:body], *_table(rows[body:])])
    right = max(map(span, written[top:body]))
    longest = max(map(len, written[top:body]))
    while right < longest and sum(any(row[right : right + 1]) for row in _table(rows[body:])) > 1:
        right += 1
    tiers, kinds = _tiers(rows, top, body, merges, left, right), column_kinds(_table(rows[body:]))
    band = _first_band(rows[top:body], _table(rows[body:]), kinds, left)
    tiers = [[name * (name != band) for name in tier] for tier in tiers]
    tiers[1:] = [[name * (not _is_dash(name)) for name in tier] for tier in tiers[1:]]
    units = tiers[-1] if _are_units(tiers, rows[body - 1]) else []
    return Header(
        area.top + top,
        area.top + body,
        left,
        _joined(tiers[:-1] if units else tiers),
        rows[body:],
        kinds,
        [row for row in written[top:body] if any(row)],
        {at: unit.strip("()[] ") for at, unit in enumerate(units, left) if is_unit(unit)},
        band,
    )


def _is_form(rows: Sequence[Row], top: int, merges: Sequence[Area]) -> bool:
    """Whether the rows, the first too, are each cut into boxes in their own way."""
    boxes = [
        frozenset((m.left, m.right) for m in merges if m.top == at and m.right - m.left > 1)
        for at in range(top, min(top + _MOST_ROWS, len(rows)))
        if filled(rows[at]) > 1
    ]
    alike = max(map(boxes.count, boxes), default=0)
    return len(boxes) > 3 and all(boxes) and len(set(boxes)) > 2 and 2 * alike <= len(boxes)


def _first_band(
    header: Sequence[Row], body: Sequence[Row], kinds: Mapping[int, Kind], left: int
) -> str:
    numeric = [at for at, usual in kinds.items() if usual == "number" and at > left]
    if len(numeric) < 2 or len(header) < 2:
        return ""

    def lone_kind(row: Row) -> Kind:
        return "" if any(row[numeric[0] + 1 :]) else kind(cell_at(row, numeric[0]))

    later = [lone_kind(row) if filled(row) == 1 else "" for row in body[:-1] if any(row)]
    wanted = set() if any(later[:1]) else {"word", "period"} & set(later)
    cells = (row[numeric[0]] for row in header if lone_kind(row) in wanted)
    return " ".join(next(cells, "").split())


def foreign_cells(row: Row, kinds: Mapping[int, Kind]) -> list[str]:
    """The cells that could name the columns of numbers or dates in which they stand.

    There are none if the row has a value in any of those.
    """
    cells = [(cell_at(row, at), usual) for at, usual in kinds.items() if usual != "word"]
    cells = [(cell, usual) for cell, usual in cells if kind(cell)]
    periods = [cell for cell, _ in cells if kind(cell) == "period"]
    # One 2015 among numbers is a number.
    years = [int(cell) for cell in periods if cell.isdecimal()]
    steps = {abs(second - first) for first, second in pairwise(years)}
    unlabelled = not cell_at(row, min(kinds, default=0))
    if years and (len(years) < 2 or not (unlabelled or len(steps) == 1)):
        return []
    if any(kind(cell) in ("number", usual) for cell, usual in cells):
        return []
    return [cell for cell, _ in cells]


class _Finder:
    def __init__(self, rows: Sequence[Row], merges: Sequence[Area]) -> None:
        self._rows, self._merges = rows, merges

    def header(self, options: ReadOptions) -> tuple[int, int]:
        """The header's first row, and the one after its last."""
        rows = self._rows
        if options.range:
            top = next(at for at, row in enumerate(rows) if any(row))
        else:
            top = self._widest()
        body = top + 1
        self._kinds = column_kinds(_table(rows[body:]))
        self._left = margin([rows[top], *_table(rows[body:])])
        while not options.range and top and body - top < _MOST_ROWS and self._spans(top, body):
            top -= 1
        while body < len(rows) and body - top < _MOST_ROWS and self._continues(top, body):
            body += 1
        if options.header_rows is None:
            return top, body
        wanted = options.header_rows
        # Rows that are asked for and not found lie above, if those below are plainly data.
        while not options.range and top and body - top < wanted and any(rows[top - 1]):
            if not any("number" in map(kind, row) for row in rows[body : body + 1]):
                break
            top -= 1
        return top, min(top + wanted, len(rows))

    def _widest(self) -> int:
        """A row of the header, which is the one that is most like a header of one row."""
        spread = [list(row) for row in self._rows]
        for merge in self._merges:
            first = self._rows[merge.top]
            if filled(first) > 1 or merge.left > margin(self._rows):
                for cells in spread[merge.top : merge.bottom]:
                    count = len(cells[merge.left : merge.right])
                    cells[merge.left : merge.right] = [cell_at(first, merge.left)] * count
        start = after_titles(
            [a if is_caption(a) else b for a, b in zip(self._rows, spread, strict=True)]
        )
        found = start + header_row(_table(spread[start:], keep_gaps=True))
        while not any(self._rows[found]):
            found -= 1
        if "number" not in map(kind, self._rows[found]):
            return found
        # No row of a header with many gaps need be as wide as the data.
        kinds = column_kinds(_table(self._rows[found:]))
        above = [at for at in range(found) if any(self._rows[at][min(kinds, default=0) + 1 :])]
        row = self._rows[above[-1]] if above else []
        wide = span(row) >= span(self._rows[found]) - 1 and not is_caption(row)
        headed = wide and foreign_cells(row, kinds) and not cell_at(row, margin(self._rows))
        return above[-1] if headed else found

    def _spans(self, top: int, body: int) -> bool:
        """Whether the row above the header found so far names groups of its columns."""
        row, left = self._rows[top - 1], self._left
        if any(m.top < top < m.bottom for m in self._merges):
            return True
        if not any(row[left + 1 :]) or is_caption(row) or "number" in map(kind, row):
            return False
        names = self._names(top, body)
        if span(row) > left + len(names):
            return not all(names)
        merged = [m for m in self._merges if m.top == top - 1 and m.right - m.left > 1]
        if merged and all(m.left > left for m in merged):
            return True
        if cell_at(row, left):
            return not _complete(names) and (not names[0] or filled(row) > 2)
        lone = [filled(r) == 1 and span(r) == span(row) for r in _table(self._rows[body:])[:-1]]
        if any(lone) and not lone[0]:  # It heads the first rows, as that one heads the next.
            return True
        return not _complete(names[1:]) or filled(row) > 1 or (body - top > 1 and not names[0])

    def _continues(self, top: int, body: int) -> bool:
        """Whether the row under the header found so far belongs to it."""
        row, below, left = self._rows[body], self._rows[body + 1 :], self._left
        if any(top <= m.top < body < m.bottom for m in self._merges):
            return True
        if not any(row) or not any(map(any, below)):
            return False
        names, labelled = self._names(top, body), bool(cell_at(row, left))
        gaps = not _complete(names[1:])
        if not labelled and len(names) > 1 and all(_is_dash(cell) for cell in row if cell):
            return True
        wide = [m for m in self._merges if m.top in (body - 1, body) and m.right - m.left > 1]
        grouped = bool(wide) and all(m.top < body and all(row[m.left : m.right]) for m in wide)
        if words := foreign_cells(row, self._kinds):
            # A row of units that comes again further down heads a section.
            again = any(filled(r) == 1 and foreign_cells(r, self._kinds) for r in _table(below))
            if (filled(row) == 1 and again) or any(_shares(row, r, self._kinds) for r in below):
                return False
            valued = sum(usual != "word" for usual in self._kinds.values())
            if 2 * sum(map(is_unit, words)) > len(words):
                return True
            if grouped and len(words) == valued:
                return True
            if not labelled:
                return gaps or 2 * len(words) >= valued
            spelled = all(kind(word) == "period" or not word[0].isdigit() for word in words)
            return gaps and spelled and len(words) == valued > 1
        values = [cell for cell in row if kind(cell) in ("number", "period")]
        if grouped and not values and len(wide) == filled(self._rows[body - 1]) > 1:
            return True
        if labelled or not gaps or (values and (len(values) < 3 or not counts_up(row))):
            return False
        unnamed = [at for at, name in enumerate(names, left) if not name or names.count(name) > 1]
        return bool(names[0]) and all(cell_at(row, at) for at in unnamed)

    def _names(self, top: int, body: int) -> list[str]:
        right = max(map(span, [*self._rows[top:body], *self._rows[body : body + 1]]))
        return _joined(_tiers(self._rows, top, body, self._merges, self._left, right))


def _table(rows: Sequence[Row], keep_gaps: bool = False) -> list[Row]:
    """The rows up to the first gap, after which another table may start, if they are enough."""
    start = next((at for at, row in enumerate(rows) if filled(row) > 1), 0)
    stop = start + len(list(takewhile(any, rows[start:])))
    enough = stop - start >= 2 + keep_gaps and any(
        "number" in map(kind, r) for r in rows[start:stop]
    )
    return list(rows[:stop] if enough or stop - start > 3 else rows)


def _shares(row: Row, other: Row, kinds: Mapping[int, Kind]) -> bool:
    """Whether a word of a row is a value that another row has too, as `absent` among marks."""
    same = (
        at for at, usual in kinds.items() if usual != "word" and kind(cell_at(row, at)) == "word"
    )
    return any(cell_at(row, at) == cell_at(other, at) for at in same) and not foreign_cells(
        other, kinds
    )


def _tiers(
    rows: Sequence[Row], top: int, body: int, merges: Sequence[Area], left: int, right: int
) -> list[list[str]]:
    """The header's rows, with the name of a group over each of its columns."""
    written = [
        [" ".join(cell_at(row, at).split()) for at in range(left, right)] for row in rows[top:body]
    ]
    tiers = [list(row) for row in written]
    wide = [m for m in merges if top <= m.top < body and m.right - m.left > 1]
    for merge in wide:
        for at in range(max(merge.left + 1, left), min(merge.right, right)):
            if any(cell_at(row, at) for row in rows[merge.top :]):
                tiers[merge.top - top][at - left] = " ".join(rows[merge.top][merge.left].split())
    # Without merges, a group's name stands over its first column alone.
    if wide or (_complete(written[-1]) and all(filled(row) < 2 for row in written[:-1])):
        return tiers
    for level, tier in enumerate(tiers[:-1]):
        for at in range(1, len(tier)):
            lower = [any(row[side] for row in written[level + 1 :]) for side in (at - 1, at)]
            if not tier[at] and all(lower) and not any(row[at] for row in written[:level]):
                tier[at] = tier[at - 1] if at > 1 or not written[-1][0] else ""
    return tiers


def _are_units(tiers: Sequence[Row], last: Row) -> bool:
    """Whether the last row gives units to columns that have their names without it."""
    if len(tiers) < 2 or not any(last) or not _complete(_joined(tiers[:-1])[1:]):
        return False
    cells = [cell for cell in tiers[-1][0 if is_unit(tiers[-1][0]) else 1 :] if cell]
    return bool(cells) and all(map(is_unit, cells))


def _is_dash(cell: str) -> bool:
    """As in a row of units, for a column that has none."""
    return bool(cell) and not cell.strip("-–—[]")


def _joined(tiers: Sequence[Row]) -> list[str]:
    return [" ".join(dict.fromkeys(filter(None, parts))) for parts in zip(*tiers, strict=True)]


def _complete(names: Row) -> bool:
    return all(names) and len(set(names)) == len(names)
