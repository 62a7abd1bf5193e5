"""How two answers differ, item by item, under the rules by which they were judged.

>>> found = compare(["Cy", "Bo", "Di"], Expected([["Bo"], ["Cy"]], ranks=[0, 1]))
>>> found.given.marks, found.expected.marks
({0: 'moved', 2: 'extra'}, {1: 'moved'})
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel

from ..sql.literals import as_number
from .matching import (
    EXACT,
    Difference,
    Expected,
    Tolerance,
    cells_of,
    items_of,
    layouts,
    partners,
    same_result,
)

Mark = Literal["extra", "missed", "moved", "tied"]
"""`tied` is no fault: the item ties for the last place, and another may stand for it."""
Rows = Sequence[Sequence[Any]]

_ROWS_THAT_TELL_COLUMNS = 300


class Side(BaseModel):
    items: list[Any]
    """As they were compared, in the answer's own order."""
    marks: dict[int, Mark] = {}
    """By position."""

    def marked(self, mark: Mark) -> list[Any]:
        return [self.items[at] for at, own in self.marks.items() if own == mark]


class SideBySide(BaseModel):
    given: Side
    expected: Side
    ranked: bool = False
    """Whether the order counts."""
    gap: float | None = None
    """If each is one number: the given one minus the expected one."""

    @property
    def difference(self) -> Difference:
        return Difference(self.given.marked("extra"), self.expected.marked("missed"))

    @property
    def shared(self) -> int:
        return len(self.given.items) - len(self.given.marked("extra"))

    @property
    def differs(self) -> bool:
        return bool(self.given.marks) or any(self.difference)


def compare(
    given: Any, expected: Expected, tolerance: Tolerance = EXACT, *, any_columns: bool = False
) -> SideBySide:
    """With `any_columns`, the columns that only one of them has are passed over."""
    width = len(expected.rows[0]) if expected.rows else 1
    tables = [] if given is None else list(layouts(given))
    if width == 1 and tables and len(tables[0]) == 1:  # A row of names is as good as a column.
        tables.append([[cell] for cell in tables[0][0]])
    tables.sort(key=lambda rows: any(len(row) != width for row in rows))
    best = max(
        (
            _paired(rows, expected, partners(ours, theirs, tolerance))
            for rows in tables or [[]]
            for ours, theirs in _aligned(rows, expected.rows, tolerance, any_columns)
        ),
        key=lambda found: (found.shared, -len(found.given.marked("moved"))),
    )
    if best.differs and same_result(given, expected, tolerance):
        return unmarked([None] if given is None else best.given.items, best.expected.items)
    return best


def unmarked(given: Any, expected: Any) -> SideBySide:
    """Two answers that were not found to differ."""
    return located(items_of(given), items_of(expected), Difference([], []))


def located(given: list[Any], expected: list[Any], difference: Difference) -> SideBySide:
    """A difference that was found by other rules, at its places among the two answers' items."""

    def side(items: list[Any], alone: list[Any], mark: Mark) -> Side:
        left, marks = list(alone), dict[int, Mark]()
        for at in reversed(range(len(items))):
            if items[at] in left:
                left.remove(items[at])
                marks[at] = mark
        return Side(items=items, marks=dict(sorted(marks.items())))

    ours, theirs = (
        side(given, difference.extra, "extra"),
        side(expected, difference.missed, "missed"),
    )
    return SideBySide(given=ours, expected=theirs, gap=_gap(ours, theirs))


def _aligned(
    ours: Rows, theirs: Rows, tolerance: Tolerance, any_columns: bool
) -> Iterator[tuple[Rows, Rows]]:
    """The rows as they are, and with each column beside the one that it is most like."""
    from scipy.optimize import linear_sum_assignment

    yield ours, theirs
    widths = [{len(row) for row in rows} for rows in (ours, theirs)]
    if any(len(each) != 1 or 0 in each for each in widths) or widths == [{1}, {1}]:
        return
    if widths[0] != widths[1] and not any_columns:
        return
    first, second = (
        [list(zip(column)) for column in zip(*rows[:_ROWS_THAT_TELL_COLUMNS], strict=True)]
        for rows in (ours, theirs)
    )
    alike = [
        [sum(at is not None for at in partners(one, other, tolerance)) for other in second]
        for one in first
    ]
    left, right = linear_sum_assignment(alike, maximize=True)
    yield [[row[at] for at in left] for row in ours], [[row[at] for at in right] for row in theirs]


def _paired(rows: Rows, expected: Expected, found: list[int | None]) -> SideBySide:
    ours: dict[int, Mark] = {at: "extra" for at, partner in enumerate(found) if partner is None}
    lacking = sorted(set(range(len(expected.rows))) - set(found))
    theirs: dict[int, Mark] = dict.fromkeys(lacking, "missed")
    ranks = expected.ranks
    if expected.least is not None:
        spare = len(expected.rows) - expected.least
        tied = [at for at in lacking if not ranks or ranks[at] == ranks[-1]]
        theirs |= dict.fromkeys(tied[::-1][:spare], "tied")
    pairs = [(at, partner) for at, partner in enumerate(found) if partner is not None]
    for place in _out_of_order([ranks[partner] for _, partner in pairs]) if ranks else ():
        ours[pairs[place][0]] = theirs[pairs[place][1]] = "moved"
    given, wanted = _side(rows, ours), _side(expected.rows, theirs)
    return SideBySide(given=given, expected=wanted, ranked=bool(ranks), gap=_gap(given, wanted))


def _side(rows: Rows, marks: dict[int, Mark]) -> Side:
    items = [row[0] if len(row) == 1 else cells_of(row) for row in rows]
    return Side(items=items, marks=dict(sorted(marks.items())))


def _out_of_order(ranks: list[int]) -> set[int]:
    """The fewest places without which the ranks never fall."""
    ends: list[int] = []
    before: dict[int, int | None] = {}
    for at, rank in enumerate(ranks):
        length = bisect_right(ends, rank, key=ranks.__getitem__)
        before[at] = ends[length - 1] if length else None
        ends[length : length + 1] = [at]
    moved, last = set(before), ends[-1] if ends else None
    while last is not None:
        moved.discard(last)
        last = before[last]
    return moved


def _gap(given: Side, expected: Side) -> float | None:
    if not given.marks or len(given.items) != 1 or len(expected.items) != 1:
        return None
    first, second = as_number(given.items[0]), as_number(expected.items[0])
    if first is None or second is None:
        return None
    gap = float(Decimal(str(first)) - Decimal(str(second))) if abs(first) < math.inf else math.nan
    return gap if math.isfinite(gap) else None
