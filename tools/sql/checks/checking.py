"""The list of checks, and running them on a query that has a result."""

from collections.abc import Callable, Iterable
from itertools import islice

from ..guard import SqlError
from .check import Finding, Verdict
from .contradiction import contradiction
from .cut_tie import cut_tie
from .dropped_rows import dropped_rows
from .last_day import last_day
from .not_in_nulls import not_in_nulls
from .partial_period import partial_period
from .repeated_rows import repeated_rows
from .spellings import spellings
from .subject import Subject
from .unasked_value import unasked_value
from .unused_value import unused_value

CHECKS: tuple[Callable[[Subject], Iterable[Finding]], ...] = (
    cut_tie,
    spellings,
    repeated_rows,
    dropped_rows,
    not_in_nulls,
    last_day,
    contradiction,
    partial_period,
    unasked_value,
    unused_value,
)
"""Each gives nothing for a query that it does not bear on."""

_MOST_OF_A_KIND = 30


def run_checks(subject: Subject) -> Verdict:
    found: dict[str, Finding] = {}
    for check in CHECKS if subject.statement.tree is not None else ():
        try:
            found |= {f.text: f for f in islice(check(subject), _MOST_OF_A_KIND)}
        except SqlError:  # A table looks its spellings up by itself, within a time of its own.
            subject.probe.gave_up = True
    withheld = subject.statement.may_read_withheld()
    return Verdict(list(found.values()), subject.probe.shortfall(), withheld)
