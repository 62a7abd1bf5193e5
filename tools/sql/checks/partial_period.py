"""A sum or a count for a first or last period that its rows cover only in part.

Either the query's own bound cuts the period, or the table begins or ends inside it. A quiet end of
a month proves nothing, so the stretch without rows must be longer than any between the rows nearby.
"""

import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from sqlglot import exp

from ....store.base.wording import counted
from ..selects.rewriting import Node, conjuncts, count_where, fill, over_rows, over_source
from ..selects.statement import aggregates, group_keys, sort_keys
from .check import Finding
from .days import BOUNDS, DAY, as_day, bounds, during
from .subject import Subject

Period = tuple[date, date]
"""Its first day and its last."""

_ADVICE = "Make that period whole, or leave it out, only if the question compares whole periods."
_LEAST_DAYS = 8
_LEAST_SHARE = 0.05
_LONGEST_RANGE = 366 * DAY  # A longer one is usually meant to take in all that there is.
_MOST_DAYS = 50_000
_PREFIX = re.compile(r"(\d{4})(?:-(\d\d))?-?%")


class _Day(NamedTuple):
    kept: bool
    """False if the query's tests of the date cut it from the period that its keys make."""
    keys: tuple[object, ...]


def _months(count: int) -> Callable[[date], Period]:
    def period(day: date) -> Period:
        first = (12 * day.year + day.month - 1) // count * count
        start, after = (date(month // 12, month % 12 + 1, 1) for month in (first, first + count))
        return start, after - DAY

    return period


def _week(day: date) -> Period:
    monday = day - timedelta(day.weekday())
    return monday, monday + 6 * DAY


_GRAINS = {"week": _week, "month": _months(1), "quarter": _months(3), "year": _months(12)}
_SIGNS = {
    "week": ("week", "%w"),
    "month": ("month", "%m", ", 7)"),
    "quarter": ("quarter",),
    "year": ("year", "%y", ", 4)"),
}


def partial_period(subject: Subject) -> Iterator[Finding]:
    for select in subject.statement.find(exp.Select):
        if any(isinstance(a, exp.Sum | exp.Count | exp.CountIf) for a in aggregates(select)):
            made = _period_keys(subject, select)
            for column, keys in made.items():
                yield from _by_keys(subject, select, column, keys)
            for column, period in _ranges(subject, select):
                if column not in made and (days := _days(subject, select, column, [], period)):
                    yield from _finding(subject, select, column, days, period, "period")


def _period_keys(subject: Subject, select: Node) -> dict[exp.Column, list[Node]]:
    """By column, what is made of it to group the rows or to pick some."""
    tests = conjuncts(select.args.get("where"))
    picked = [test.this for test in tests if isinstance(test, exp.EQ | exp.In)]
    found: dict[exp.Column, list[Node]] = {}
    for key in (subject.statement.expanded(key) for key in [*group_keys(select), *picked]):
        column = None if isinstance(key, exp.Column) else _only_column(key)
        if column is not None and _is_dated(subject, column):
            found.setdefault(column, []).append(key)
    return found


def _ranges(subject: Subject, select: Node) -> Iterator[tuple[exp.Column, Period]]:
    """Those with both their ends."""
    ends: dict[exp.Column, dict[bool, date]] = {}
    for test in conjuncts(select.args.get("where")):
        if isinstance(test, exp.Like) and isinstance(test.this, exp.Column):
            found = _PREFIX.fullmatch(test.expression.name) if not test.args.get("negate") else None
            if found and (first := as_day(f"{found[1]}-{found[2] or '01'}-01")):
                last = _GRAINS["month" if found[2] else "year"](first)[1]
                ends[test.this] = {False: first, True: last}
        for bound in bounds(subject, test) if isinstance(test, BOUNDS) else ():
            if bound.kind is not exp.EQ and (column := _only_column(bound.cell)) is not None:
                before = bound.kind is exp.LT and bound.midnight
                upper = bound.kind in (exp.LT, exp.LTE)
                ends.setdefault(column, {})[upper] = bound.day - DAY * before
    for column, days in ends.items():
        if (
            len(days) == 2
            and DAY <= days[True] - days[False] <= _LONGEST_RANGE
            and _is_dated(subject, column)
        ):
            yield column, (days[False], days[True])


def _only_column(node: Node) -> exp.Column | None:
    columns = list(node.find_all(exp.Column))
    return columns[0] if len(set(columns)) == 1 and not node.find(exp.Query) else None


def _is_dated(subject: Subject, column: exp.Column) -> bool:
    if (place := subject.statement.place(subject.statement.expanded(column))) is None:
        return True  # A sub-query works it out, so only its cells can tell.
    if place.field.type != "text":
        return place.field.type in ("date", "datetime")
    return any(map(as_day, place.table.sample.cells(place.field).drop_nulls().head(5)))


def _days(
    subject: Subject, select: Node, column: exp.Column, keys: list[Node], near: Period | None = None
) -> dict[date, _Day]:
    """Each day on which the column's source has rows, whatever the tests of other columns."""
    statement = subject.statement
    if (source := statement.source_of(column)) is None:
        return {}
    place = statement.place(column)
    typed = place and place.field.type != "text" and statement.dialect != "sqlite"
    day = fill("CAST(:c AS DATE)" if typed else "substring(CAST(:c AS TEXT), 1, 10)", c=column)
    days = over_source(source, exp.alias_(fill("min(:c)", c=column), "moment")).group_by(day)
    if near is not None:
        margin = near[1] - near[0] + DAY
        days = days.where(during(column, near[0] - margin, near[1] + margin))
    written = conjuncts(select.args.get("where")) if column.parent_select is select else []
    own = [test for test in written if keys and _only_column(test) == column]
    kept = exp.and_(*own or [exp.true()])
    shown = [exp.cast(column, "text"), fill("CASE WHEN :kept THEN 1 END", kept=kept), *keys]
    made = (part.transform(lambda n: exp.column("moment") if n == column else n) for part in shown)
    query = exp.select(*made).from_(days.subquery("days")).limit(_MOST_DAYS)
    rows = subject.probe.rows(query, column) or []
    found = {as_day(row[0]): _Day(bool(row[1]), row[2:]) for row in rows if len(rows) < _MOST_DAYS}
    return {day: found[day] for day in sorted(filter(None, found))}


def _by_keys(
    subject: Subject, select: Node, column: exp.Column, keys: list[Node]
) -> Iterator[Finding]:
    """Whatever the keys' SQL, they make periods if they part the days just as a calendar does."""
    days = _days(subject, select, column, keys)
    kept = {day: found.keys for day, found in days.items() if found.kept}
    fitting = [
        grain
        for grain, period_of in _GRAINS.items()
        if len({(period_of(day), key) for day, key in kept.items()})
        == len(set(map(period_of, kept)))
        == len(set(kept.values()))
    ]
    # The days of one month fit a year as well, and then the keys' own words decide.
    text = " ".join(key.sql().replace(column.sql(), "") for key in keys).lower()
    named = [grain for grain in fitting if any(sign in text for sign in _SIGNS[grain])]
    if not kept or "%d" in text or not (named or (fitting and len(set(kept.values())) > 1)):
        return
    grain = named[0] if named else fitting[-1]
    for period in dict.fromkeys(map(_GRAINS[grain], (min(kept), max(kept)))):
        yield from _finding(subject, select, column, days, period, grain)


def _covered(days: dict[date, _Day], period: Period) -> Period | None:
    """The part of a period that the query's rows can come from; None if too few tell."""
    start, end = period
    length, inside = end - start + DAY, [day for day in days if start <= day <= end]
    if not (kept := [day for day in inside if days[day].kept]):
        return None
    first = kept[0] if kept[0] != inside[0] else start
    last = kept[-1] if kept[-1] != inside[-1] else end
    near = [day for day in days if start - day <= 2 * length and day - end <= 2 * length]
    if len(near) < _LEAST_DAYS:
        return None if (first, last) == period else (first, last)
    quiet = max(_LEAST_SHARE * length, *(b - a - DAY for a, b in pairwise(near)))
    first = max(first, min(days)) if min(days) - start > quiet else first
    return first, min(last, max(days)) if end - max(days) > quiet else last


def _reaches_result(subject: Subject, select: Node, inside: Node) -> bool:
    """A query may work out every month and show two. In a ranking, one not shown counts too."""
    if not isinstance(select, exp.Select):
        return True
    ranked = any(key.find(exp.AggFunc) for key in sort_keys(select))
    if select is subject.statement.tree and (ranked or not select.args.get("limit")):
        return True
    return subject.changes((select, select.where(fill("(:inside) IS NOT TRUE", inside=inside))))


def _finding(
    subject: Subject, select: Node, column: Node, days: dict[date, _Day], period: Period, noun: str
) -> Iterator[Finding]:
    if (covered := _covered(days, period)) is None:
        return
    (start, end), (first, last), name = period, covered, subject.name(column)
    counts = {"days": (end - start).days + 1, "covered": (last - first).days + 1}
    about = f"The {noun} from {start} to {end}"
    if covered == period:
        yield Finding("partial_period", True, f"{about} is covered by {name}.", counts)
        return
    inside = during(column, start, end)
    reading = column.parent_select or select
    if not _reaches_result(subject, reading, inside):
        return
    if (found := subject.counts(over_rows(reading, count_where(inside)), reading)) and found[0]:
        edges = [f"start on {first}"] * (first != start) + [f"end on {last}"] * (last != end)
        text = (
            f"{about} is incomplete: the dates in {name} {' and '.join(edges)}, which is "
            f"{counts['covered']} of its {counts['days']} days, with {counted(found[0], 'row')}."
        )
        yield Finding("partial_period", False, text, counts | {"rows": found[0]}, _ADVICE)
