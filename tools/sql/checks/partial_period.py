"""A sum or a count for a first or last period that the rows cover only in part.

A quiet end of a month proves nothing. A period is incomplete if the stretch without rows at its
edge is longer than any that lies between the rows near it.
"""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from itertools import pairwise

from sqlglot import exp

from ....store.base.wording import counted
from ..selects.rewriting import Node, conjuncts, count_where, fill, over_rows, over_source
from ..selects.statement import aggregates, group_keys
from .check import Finding
from .days import BOUNDS, DAY, as_day, bounds, day_literal
from .subject import Subject

Period = tuple[date, date]
"""Its first day and its last."""

_ADVICE = "Leave that period out only if the question compares or ranks whole periods."
_LEAST_DAYS = 8
_LEAST_SHARE = 0.05
_MOST_DAYS = 50_000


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


def partial_period(subject: Subject) -> Iterator[Finding]:
    for select in subject.statement.find(exp.Select):
        if any(isinstance(a, exp.Sum | exp.Count | exp.CountIf) for a in aggregates(select)):
            for column, keys in _period_keys(subject, select).items():
                yield from _by_keys(subject, select, column, keys)
            yield from _by_range(subject, select)


def _period_keys(subject: Subject, select: Node) -> dict[exp.Column, list[Node]]:
    """By column, what is made of it to group the rows or to pick some."""
    tests = conjuncts(select.args.get("where"))
    picked = [test.this for test in tests if isinstance(test, exp.EQ | exp.In)]
    found: dict[exp.Column, list[Node]] = {}
    for key in [*group_keys(select), *picked]:
        column, key = _only_column(key), subject.statement.expanded(key)
        if column is not None and not isinstance(key, exp.Column) and _is_dated(subject, key):
            found.setdefault(_only_column(key) or column, []).append(key)
    return found


def _only_column(node: Node) -> exp.Column | None:
    columns = list(node.find_all(exp.Column))
    return columns[0] if len(set(columns)) == 1 and not node.find(exp.Query) else None


def _is_dated(subject: Subject, node: Node) -> bool:
    column = _only_column(node)
    if column is None or (place := subject.statement.place(column)) is None:
        return column is not None  # A sub-query gives it, so only its cells can tell.
    if place.field.type != "text":
        return place.field.type in ("date", "datetime")
    first = place.table.sample.cells(place.field).drop_nulls().head(1)
    return any(as_day(cell) for cell in first)


def _days(subject: Subject, select: Node, column: exp.Column, *keys: Node) -> dict[date, object]:
    """Each day that has rows, before any test of another column, with the value of the keys."""
    source, place = subject.statement.source_of(column), subject.statement.place(column)
    if source is None:
        return {}
    typed = place and place.field.type != "text" and subject.statement.dialect != "sqlite"
    day = fill("CAST(:c AS DATE)" if typed else "substring(CAST(:c AS TEXT), 1, 10)", c=column)
    tests = [t for t in conjuncts(select.args.get("where")) if _only_column(t) == column]
    first = exp.alias_(fill("min(:c)", c=column), "moment")
    days = over_source(source, first).where(*tests if keys else ()).group_by(day)
    moment = exp.column("moment")
    made = [key.transform(lambda n: moment.copy() if n == column else n) for key in keys]
    query = exp.select(exp.cast(moment, "text"), *made).from_(days.subquery("days"))
    rows = subject.probe.rows(query.limit(_MOST_DAYS), select) or []
    found = {as_day(row[0]): row[1:] for row in rows if len(rows) < _MOST_DAYS}
    return {day: found[day] for day in sorted(filter(None, found))}


def _by_keys(
    subject: Subject, select: Node, column: exp.Column, keys: list[Node]
) -> Iterator[Finding]:
    """Whatever the keys' SQL, they make periods if they part the days just as a calendar does."""
    days = _days(subject, select, column, *keys)
    fitting = [
        (grain, period_of)
        for grain, period_of in _GRAINS.items()
        if len({(period_of(day), key) for day, key in days.items()})
        == len(set(map(period_of, days)))
        == len(set(days.values()))
    ]
    if not days or not fitting:
        return
    # Rows of one month fit a year as well. The keys' own words tell the two apart.
    grain, period_of = fitting[0] if len(fitting) == 1 else _named(keys, fitting)
    for period in dict.fromkeys([period_of(min(days)), period_of(max(days))]):
        yield from _finding(subject, select, column, list(days), period, f"The {grain}")


def _named(
    keys: list[Node], fitting: list[tuple[str, Callable[[date], Period]]]
) -> tuple[str, Callable[[date], Period]]:
    text = " ".join(key.sql() for key in keys).lower()
    marks = {"week": ("week", "%w"), "month": ("month", "%m", ", 7)"), "quarter": ("quarter",)}
    named = (fit for fit in fitting if any(mark in text for mark in marks.get(fit[0], ())))
    return next(named, fitting[-1])


def _by_range(subject: Subject, select: Node) -> Iterator[Finding]:
    """A range with both its ends, which the table's rows may not reach."""
    ends: dict[Node, dict[bool, date]] = {}
    for test in conjuncts(select.args.get("where")):
        for bound in bounds(subject, test) if isinstance(test, BOUNDS) else ():
            if bound.kind is not exp.EQ and (column := _only_column(bound.cell)) is not None:
                before = bound.kind is exp.LT and bound.midnight
                upper = bound.kind in (exp.LT, exp.LTE)
                ends.setdefault(column, {})[upper] = bound.day - DAY * before
    for cell, found in ends.items():
        if isinstance(cell, exp.Column) and len(found) == 2 and not group_keys(select):
            days = list(_days(subject, select, cell))
            yield from _finding(
                subject, select, cell, days, (found[False], found[True]), "The period"
            )


def _finding(
    subject: Subject, select: Node, column: Node, days: list[date], period: Period, noun: str
) -> Iterator[Finding]:
    (start, end), name = period, subject.statement.written(column)
    length = end - start + DAY
    near = [day for day in days if start - day <= 2 * length and day - end <= 2 * length]
    if len(near) < _LEAST_DAYS or not any(start <= day <= end for day in near):
        return
    quiet = max(
        max(later - earlier - DAY for earlier, later in pairwise(near)), _LEAST_SHARE * length
    )
    first = days[0] if days[0] - start > quiet else start
    last = days[-1] if end - days[-1] > quiet else end
    counts = {"days": length.days, "covered": (last - first).days + 1}
    about = f"{noun} from {start} to {end}"
    if (first, last) == period:
        yield Finding("partial_period", True, f"{about} is covered by {name}.", counts)
        return
    inside = fill(":c >= :a AND :c < :b", c=column, a=day_literal(start), b=day_literal(end + DAY))
    if (found := subject.counts(over_rows(select, count_where(inside)), select)) and found[0]:
        edges = [f"starts on {first}"] * (first != start) + [f"ends on {last}"] * (last != end)
        text = (
            f"{about} is incomplete: {name} {' and '.join(edges)}, so its "
            f"{counted(found[0], 'row')} cover {counts['covered']} of {length.days} days."
        )
        yield Finding("partial_period", False, text, counts | {"rows": found[0]}, _ADVICE)
