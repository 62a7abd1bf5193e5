"""What the checks of dates share: a query's bounds on a time, and days in any dialect."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from sqlglot import exp

from ..selects.rewriting import Node, fill
from .subject import Subject

DAY = timedelta(days=1)
BOUNDS = (exp.Between, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.EQ)

_WHOLE_DAY = re.compile(r"(\d{4}-\d\d-\d\d)([ T]00:00(:00(\.0+)?)?(\+00(:00)?)?)?")
_MIRRORED: dict[type[Node], type[Node]] = {
    exp.LT: exp.GT,
    exp.LTE: exp.GTE,
    exp.GT: exp.LT,
    exp.GTE: exp.LTE,
    exp.EQ: exp.EQ,
}


@dataclass(frozen=True)
class Bound:
    cell: Node
    kind: type[Node]
    """The comparison, with the cell on its left."""
    day: date
    midnight: bool


def bounds(subject: Subject, test: Node) -> Iterator[Bound]:
    """The days with which one of BOUNDS compares a cell."""
    sides: list[tuple[Node, type[Node], Node]]
    if isinstance(test, exp.Between):
        sides = [(test.this, exp.GTE, test.args["low"]), (test.this, exp.LTE, test.args["high"])]
    elif test.this.find(exp.Column):
        sides = [(test.this, type(test), test.expression)]
    else:
        sides = [(test.expression, _MIRRORED[type(test)], test.this)]
    for cell, kind, value in sides:
        if cell.find(exp.Column) and not cell.find(exp.AggFunc, exp.Window, exp.Query):
            text = _text(subject, value)
            if (day := as_day(text)) is not None:
                yield Bound(cell, kind, day, bool(_WHOLE_DAY.fullmatch(text)))


def _text(subject: Subject, value: Node) -> str:
    """A bound such as `current_date - 1` is worked out by the database."""
    plain = value.this if isinstance(value, exp.Cast) else value
    if isinstance(plain, exp.Literal):
        return plain.name
    dated = value.find(exp.Func, exp.Interval) and not value.find(exp.Column, exp.Query)
    rows = subject.probe.rows(exp.select(exp.cast(value, "text"))) if dated else None
    return str(rows[0][0]) if rows else ""


def as_day(value: object) -> date | None:
    text = str(value)[:10]
    try:
        day = date.fromisoformat(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else None
    except ValueError:
        return None
    return day if day is not None and 3 < day.year < date.max.year - 3 else None


def during(cell: Node, first: date, last: date) -> Node:
    """The bounds are text, which each database compares with a date, a time or a text."""
    start, after = (exp.Literal.string(day.isoformat()) for day in (first, last + DAY))
    return fill(":cell >= :start AND :cell < :after", cell=cell, start=start, after=after)
