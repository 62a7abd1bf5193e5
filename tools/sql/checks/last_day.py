"""A range of dates that loses its last day.

`placed <= '2024-05-31'` ends at the midnight with which that day begins, if `placed` has times.
"""

from collections.abc import Iterator

from sqlglot import exp

from ....store.base.wording import counted
from ..selects.rewriting import Node, count_where, fill
from .check import Finding
from .days import BOUNDS, DAY, Bound, bounds, during
from .subject import Subject


def last_day(subject: Subject) -> Iterator[Finding]:
    for test, select in subject.tests(*BOUNDS):
        for bound in filter(lambda b: _ends_range(subject, b), bounds(subject, test)):
            within = during(bound.cell, bound.day, bound.day)
            query = subject.rows_but_for(test, select, fill("count(*)"), count_where(test))
            if not (found := subject.counts(query.where(within), select)):
                continue
            rows, lost = found[0], found[0] - found[1]
            counts, name = {"rows": rows, "lost": lost}, subject.name(bound.cell)
            if lost and subject.changes((test, _either(test, within))):
                text = (
                    f"The test of {name} ends as {bound.day} begins, and so loses {lost:,} of that "
                    f"day's {counted(rows, 'row')}."
                )
                advice = f"To take in the whole day, end with < '{bound.day + DAY}'."
                yield Finding("last_day", False, text, counts, advice)
            else:
                text = f"The test of {name} loses nothing of its last day, {bound.day}."
                yield Finding("last_day", True, text, counts)


def _ends_range(subject: Subject, bound: Bound) -> bool:
    """`<` leaves a day out on purpose, unless that is a month's last, which nobody asked for."""
    if bound.kind is exp.LT:
        said = subject.words is None or str(bound.day.day) in subject.words
        return bound.midnight and (bound.day + DAY).day == 1 and not said
    return bound.midnight and bound.kind in (exp.LTE, exp.EQ)


def _either(test: Node, within: Node) -> Node:
    return exp.paren(fill(":test OR :within", test=test, within=within))
