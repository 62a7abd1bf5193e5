"""Whether an LLM's own answer, or a second query's, says the same as SQL's."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, product
from typing import Any

from ..sql.query import CHANGE_KINDS
from ..sql.result import Result
from ..sql.table import json_value
from .comparison import SideBySide, compare, located
from .matching import Difference, Expected, Tolerance, cells_of, items_of, same_result

# 7.4 may stand for 7.4167, but 7 not for 7.4.
_ROUNDING = Tolerance(places=1, expected_places=2)
_BETWEEN_QUERIES = Tolerance(places=2, expected_places=2)
_MOST_CHOICES = 24

Rows = list[list[Any]]


def agrees(own: Any, result: Result, *, bare: bool = True) -> bool:
    """The same items, and in the same order if the query ranks them.

    Unless the result is `bare`, it may have more columns, such as the amounts beside the names.
    """
    order = result.order
    ranks = order.ranks if order else []
    for items in chain(_readings(own, result), () if bare else _narrower(own, result)):
        rows = [item if isinstance(item, list) else [item] for item in items]
        ranked = len(ranks) == len(rows)
        strict = ranked and order is not None and order.strict
        if same_result(own, Expected(rows, ranks if strict else ()), _ROUNDING):
            # An order that may be only for tidiness still cannot be the very opposite.
            loose = ranked and not strict and len(set(ranks)) > 2
            return not (loose and same_result(own, Expected(rows[::-1], ranks[::-1]), _ROUNDING))
    return False


def covers(result: Result, other: Result) -> bool:
    """Whether `result` holds all that another query gave: the same rows, with its columns or more.

    The order counts only if both rank their rows.
    """
    changes = [r.request is not None and r.request.kind in CHANGE_KINDS for r in (result, other)]
    if any(changes):
        return all(changes) and result.frame.equals(other.frame)
    ours, theirs = _rows(result), _rows(other)
    if ours == theirs:
        return True
    ranks = _shared_ranks(result, other, len(ours))
    return any(
        same_result(theirs, Expected(rows, ranks), _BETWEEN_QUERIES)
        for rows in _choices_of_columns(ours, theirs, _BETWEEN_QUERIES)
    )


def _shared_ranks(result: Result, other: Result, rows: int) -> Sequence[int]:
    orders = [r.order.ranks for r in (result, other) if r.order and r.order.strict]
    return orders[0] if len(orders) == 2 and len(orders[0]) == rows else ()


def _rows(result: Result) -> Rows:
    if result.request is not None and result.request.names_rows:
        return [[name] for name in result.answer]
    return list(json_value(result.frame.rows()))


def _narrower(own: Any, result: Result) -> Iterator[Rows]:
    """A flat list may be one column, or one row."""
    rows = _rows(result)
    for wanted in ([cells_of(item) for item in items_of(own)], [cells_of(own)]):
        yield from _choices_of_columns(rows, wanted, _ROUNDING)


def _choices_of_columns(rows: Rows, wanted: Rows, tolerance: Tolerance) -> Iterator[Rows]:
    """`rows` cut down to columns that, each by itself, hold the values of those of `wanted`."""
    if not rows or len(rows) != len(wanted) or len(set(map(len, wanted))) > 1 or not wanted[0]:
        return
    columns = [Expected([[cell] for cell in column]) for column in zip(*rows, strict=True)]
    fitting = [
        [at for at, ours in enumerate(columns) if same_result(cells, ours, tolerance)]
        for cells in ([[cell] for cell in column] for column in zip(*wanted, strict=True))
    ]
    for chosen in islice(product(*fitting), _MOST_CHOICES):
        yield [[row[at] for at in chosen] for row in rows]


def compare_own(own: Any, result: Result, *, bare: bool = True) -> SideBySide:
    """Where an answer that does not agree differs."""
    rows = [cells_of(item) for item in next(_readings(own, result))]
    names_suffice = not bare or (result.request is not None and result.request.kind == "group")
    order = result.order
    ranks = order.ranks if order and len(order.ranks) == len(rows) else []
    return _ranked_if_need_be(own, rows, ranks, bool(order and order.strict), names_suffice)


def compare_queries(result: Result, other: Result) -> SideBySide:
    """Where the result of another query differs, if neither covers the other."""
    ours, theirs = (changed_names(each) or _rows(each) for each in (result, other))
    expected = Expected([cells_of(row) for row in ours], _shared_ranks(result, other, len(ours)))
    return compare(theirs, expected, _BETWEEN_QUERIES, any_columns=True)


def compare_stored(own: Any, answer: Any, found: Difference, is_change: bool) -> SideBySide:
    """For an answer of which only `found` was kept, and not its result's order."""
    if is_change and isinstance(own, list) and any(found):
        return located(own, [item for item in own if item not in found.extra] + found.missed, found)
    rows = [cells_of(item) for item in items_of(answer)]
    return _ranked_if_need_be(own, rows, range(len(rows)), False, False)


def _ranked_if_need_be(
    own: Any, rows: Rows, ranks: Sequence[int], strict: bool, any_columns: bool
) -> SideBySide:
    """An order that is not `strict` is marked only if nothing else differs."""
    found = compare(
        own, Expected(rows, ranks if strict else ()), _ROUNDING, any_columns=any_columns
    )
    if found.differs or strict:
        return found
    return compare(own, Expected(rows, ranks), _ROUNDING, any_columns=any_columns)


def changed_names(result: Result) -> list[Any]:
    """The names of the rows that a deletion or an update affects."""
    if result.request is None or result.request.kind not in CHANGE_KINDS or not result.behind:
        return []
    table = result.behind.table
    return list(json_value(table.frame[table.label].gather(result.rows).to_list()))


def _readings(own: Any, result: Result) -> Iterator[list[Any]]:
    """The answers that SQL's may stand for; the likeliest comes first."""
    request, expected = result.request, items_of(result.answer)
    if request is not None and request.kind in CHANGE_KINDS:
        ways = [changed_names(result), expected]
        yield from ways if isinstance(own, list) else ways[::-1]
        return
    yield expected
    if request is not None and request.kind == "superlative" and len(items_of(own)) == 1:
        yield from ([winner] for winner in expected)
    elif request is not None and request.kind == "group" and request.n is not None:
        yield [name for name, _ in expected]
