"""Conditions that no row could meet together, as in `city = 'Oslo' AND city = 'Bergen'`.

That no row happens to meet them is an answer, and no fault, unless the question says "or".
"""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from sqlglot import exp

from ....store.base.wording import counted
from ..selects.rewriting import Node, conjuncts, count_where, holds, over_rows
from .check import Finding
from .subject import Subject

_ADVICE = (
    "Use OR or IN for either, and GROUP BY with HAVING, or INTERSECT, for things that have rows of "
    "both kinds."
)
_OPERATORS: dict[type[Node], Callable[[Any, Any], Any]] = {
    exp.EQ: operator.eq, exp.NEQ: operator.ne, exp.LT: operator.lt, exp.LTE: operator.le,
    exp.GT: operator.gt, exp.GTE: operator.ge,
}  # fmt: skip


def contradiction(subject: Subject) -> Iterator[Finding]:
    for test, _ in subject.tests(exp.EQ, exp.NEQ):
        if isinstance(test.expression, exp.Null):
            text = f"No row can meet {subject.statement.written(test)}: null equals nothing."
            yield Finding("contradiction", False, text, {"rows": 0}, "Use IS NULL or IS NOT NULL.")
    for whole, select in subject.tests(exp.And, exp.Between):
        around = whole.parent
        while isinstance(around, exp.Paren):
            around = around.parent
        if not isinstance(around, exp.And):
            yield from _of_one_cell(subject, select, conjuncts(whole))
    yield from _meant_as_either(subject)


def _of_one_cell(subject: Subject, select: Node, tests: list[Node]) -> Iterator[Finding]:
    by_cell: dict[Node, list[Node]] = {}
    for test in filter(_limits, tests):
        by_cell.setdefault(test.this, []).append(test)
    for cell, own in by_cell.items():
        limits = [limit for test in own for limit in _limits(test)]
        own += (
            empty := [
                test for test in tests if test == exp.Is(this=cell.copy(), expression=exp.Null())
            ]
        )
        if len(limits) + len(empty) < 2 or len({type(v) for _, of in limits for v in of}) > 1:
            continue
        if not empty and _can_be_met(limits):
            text = f"The conditions on {subject.statement.written(cell)} can be met together."
            yield Finding("contradiction", True, text, {"conditions": len(limits)})
        elif found := _failure(subject, select, own, "can meet"):
            yield found


Limit = tuple[Callable[[Any, Any], Any], list[Any]]
"""A comparison, and the values of which one must pass it."""


def _limits(test: Node) -> list[Limit]:
    if isinstance(test, exp.Between) and not test.args.get("symmetric"):
        parts = [(operator.ge, [test.args["low"]]), (operator.le, [test.args["high"]])]
    elif isinstance(test, exp.In):
        parts = [(operator.eq, test.expressions)]
    elif type(test) in _OPERATORS:
        parts = [(_OPERATORS[type(test)], [test.expression])]
    else:
        return []
    limits = [(compare, list(map(_value, nodes))) for compare, nodes in parts]
    return limits if all(values and None not in values for _, values in limits) else []


def _value(node: Node) -> float | str | None:
    node = node.this if isinstance(node, exp.Cast) else node
    return node.name if node.is_string else float(node.to_py()) if node.is_number else None


def _can_be_met(limits: list[Limit]) -> bool:
    """If any value passes them all, then one of those named does, or one just beside it."""
    named = [value for _, values in limits for value in values]
    if isinstance(named[0], str):
        tried = ["", *named, *(value + "\0" for value in named)]
    else:
        tried = [min(named) - 1, *named, *(value + 1e-9 * (1 + abs(value)) for value in named)]
    return any(
        all(any(compare(cell, value) for value in values) for compare, values in limits)
        for cell in tried
    )


def _meant_as_either(subject: Subject) -> Iterator[Finding]:
    said = re.search(r"\bor\b(?! (?:more|less|fewer|later|earlier|not|equal))", subject.words or "")
    behind = subject.result.behind
    if said and not (behind and behind.count) and not subject.statement.find(exp.Or, exp.Union):
        for where, select in subject.tests(exp.Where):
            tests = [test for test in conjuncts(where) if _limits(test)]
            found = _failure(subject, select, tests, "meets") if len(tests) > 1 else None
            if found and all(count for name, count in found.counts.items() if name != "rows"):
                yield found


def _failure(subject: Subject, select: Node, tests: list[Node], verb: str) -> Finding | None:
    """The data has the last word, since a column may ignore case."""
    together = exp.and_(*tests)
    if together.find(exp.AggFunc):
        counts = [0]
    else:
        others = conjuncts(select.args.get("where"))
        joining = [t for t in others if not _limits(t) and not any(holds(t, own) for own in tests)]
        query = over_rows(select, *map(count_where, [together, *tests]), where=joining)
        counts = subject.counts(query, select) or [0]
    if counts[0]:
        return None
    written = [subject.statement.written(test) for test in tests]
    each = dict(zip(written, counts[1:], strict=False)) if len(tests) > 1 else {}
    text = f"No row {verb} {' and '.join(written)}{' together' * (len(tests) > 1)}."
    if each:
        text += f" Alone they keep {' and '.join(counted(n, 'row') for n in each.values())}."
    numbered = {f"condition_{at}": count for at, count in enumerate(each.values(), 1)}
    return Finding("contradiction", False, text, {"rows": 0, **numbered}, _ADVICE)
