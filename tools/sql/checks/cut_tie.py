"""A LIMIT, or a test of a row's number in a ranking, that chooses among equals."""

from collections.abc import Iterator

from sqlglot import exp

from ....store.base.wording import counted
from ..selects.rewriting import Node
from ..ties import rows_of
from .check import Finding
from .subject import Subject

_ADVICE = (
    "Keep every row that ties, by rank() or by comparing with the extreme value, unless the "
    "question says how to choose among them."
)


def cut_tie(subject: Subject) -> Iterator[Finding]:
    ties, kept = subject.result.ties, subject.result.selected
    if ties.cuts_tie and ties.least is not None:
        rows, left = rows_of(kept), len(ties.rows) - ties.least
        text = f"A LIMIT cuts a tie: it leaves out {counted(left, 'row')} of the same rank."
        rival = next((row for row in ties.rows if row not in rows), rows[-1])
        shown = f"One is {', '.join(str(cell)[:60] for cell in rival[:3])}."
        yield Finding("cut_tie", False, text, {"rows": len(kept), "left_out": left}, _ADVICE, shown)
    elif ties.cuts_tie:
        text = "The query cuts a tie, so other rows could as well have been chosen."
        yield Finding("cut_tie", False, text, {"rows": len(kept)}, _ADVICE)
    elif ties.examined and subject.statement.find(exp.Limit, exp.Fetch):
        yield Finding("cut_tie", True, "No LIMIT cuts a tie.", {"rows": len(kept), "left_out": 0})
    numbering = [n for n in subject.statement.find(exp.RowNumber) if _cuts(subject, n.parent)]
    if numbering and subject.changes(*((number, exp.Rank()) for number in numbering)):
        text = "row_number() cuts a tie, so other rows could as well have been chosen."
        yield Finding("cut_tie", False, text, {"rows": len(kept)}, _ADVICE)
    elif numbering:
        yield Finding("cut_tie", True, "row_number() cuts no tie.", {"rows": len(kept)})


def _cuts(subject: Subject, window: Node | None) -> bool:
    """Whether rows are numbered in some order, and then chosen by that number."""
    if window is None or not window.args.get("order"):
        return False
    name = window.parent.alias.lower() if isinstance(window.parent, exp.Alias) else None
    return any(
        test.this is window
        or (isinstance(test.this, exp.Column) and test.this.name.lower() == name)
        for test in subject.statement.find(exp.EQ, exp.LT, exp.LTE)
        if test.expression.is_int
    )
