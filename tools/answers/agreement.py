"""Whether an LLM's own answer says the same as SQL's."""

from collections.abc import Iterator
from typing import Any

from ..sql.query import CHANGE_KINDS
from ..sql.result import Result
from ..sql.table import json_value
from .matching import Difference, Expected, Tolerance, items_of, same_result, unmatched

# 7.4 may stand for 7.4167, but 7 not for 7.4.
_ROUNDING = Tolerance(places=1)


def agrees(own: Any, result: Result) -> bool:
    """The same items, and in the same order if the query ranks them."""
    order = result.order
    ranks = order.ranks if order else []
    for items in _readings(own, result):
        rows = [item if isinstance(item, list) else [item] for item in items]
        ranked = len(ranks) == len(rows)
        strict = ranked and order is not None and order.strict
        if same_result(own, Expected(rows, ranks if strict else ()), _ROUNDING):
            # An order that may be only for tidiness still cannot be the very opposite.
            loose = ranked and not strict and len(set(ranks)) > 2
            return not (loose and same_result(own, Expected(rows[::-1], ranks[::-1]), _ROUNDING))
    return False


def difference(own: Any, result: Result) -> Difference:
    """What only one of the two has, whatever the order."""
    return unmatched(items_of(own), next(_readings(own, result)), _ROUNDING)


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
