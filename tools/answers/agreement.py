"""Whether an LLM's own answer says the same as SQL's."""

import math
from collections import defaultdict
from decimal import Decimal
from typing import Any, NamedTuple

from ..sql.execution import CHANGE_KINDS, Result
from ..sql.literals import as_number, as_truth, spelled
from ..sql.query import Query
from ..sql.spellings import normalize_value
from ..sql.table import Table, json_value


class Difference(NamedTuple):
    """The items that only one of two answers has."""

    extra: list[Any]
    missed: list[Any]


SAME = Difference([], [])


def agrees(own: Any, result: Result, request: Query, table: Table) -> bool:
    names = []
    if request.kind in CHANGE_KINDS:
        names = json_value(table.frame[table.label].gather(result.rows).to_list())
    return difference(own, result.answer, request, names) == SAME


def difference(own: Any, answer: Any, request: Query, changed: list[Any]) -> Difference:
    """Order, case, accents and spaces aside; a mean may be rounded, and one of a tie is enough.

    A change may be answered by its count, or by the names of the `changed` rows.
    """
    given, expected = items_of(own), items_of(answer)
    rounded = "mean" in (request.kind, request.aggregate)
    ways = [(given, expected)]
    if request.kind == "existence":
        same = len(given) == 1 and as_truth(given[0]) is answer
        return SAME if same else Difference(given, expected)
    if request.kind in CHANGE_KINDS:
        ways.insert(0 if isinstance(own, list) else 1, (given, changed))
    elif request.kind == "superlative" and len(given) == 1:
        ways = [*ways, *((given, [winner]) for winner in expected)]
    elif request.kind == "group" and given and not isinstance(given[0], list):
        ways = [([given], expected)]
        if request.n is not None and unmatched(given, [name for name, _ in expected]) == SAME:
            return SAME
    found = [unmatched(*way, rounded) for way in ways]
    return SAME if SAME in found else found[0]


def unmatched(given: list[Any], expected: list[Any], rounded: bool = False) -> Difference:
    """Pair the items off. With `rounded`, a given item's last value may have fewer digits."""

    def key(item: Any) -> tuple[str, ...]:
        return tuple(map(comparable, _cells(item)[: -1 if rounded else None]))

    waiting, extra = defaultdict(list), []
    for item in expected:
        waiting[key(item)].append(item)
    for item in given:
        rivals = waiting[key(item)]
        if rivals and (not rounded or _rounds_to(_cells(rivals[-1])[-1:], _cells(item)[-1:])):
            rivals.pop()
        else:
            extra.append(item)
    return Difference(extra, [item for items in waiting.values() for item in items])


def comparable(value: Any) -> str:
    """Equal for values that differ only in how they are written."""
    if isinstance(value, list):
        return comparable(spelled(value))
    number = as_number(value)
    if number is not None:
        return (
            str(int(number))
            if math.isfinite(number) and number == int(number)
            else f"{number:.12g}"
        )
    text = "" if value is None else normalize_value(spelled(value))
    return {"true": "yes", "false": "no"}.get(text, text)


def items_of(answer: Any) -> list[Any]:
    if isinstance(answer, dict):
        return [list(pair) for pair in answer.items()]
    return answer if isinstance(answer, list) else [] if answer is None else [answer]


def _cells(row: Any) -> list[Any]:
    return list(row.values()) if isinstance(row, dict) else row if isinstance(row, list) else [row]


def _rounds_to(exact: list[Any], written: list[Any]) -> bool:
    number = as_number(written[0]) if written else None
    if number is None or exact[0] is None or not math.isfinite(number):
        return written == exact
    # A whole number may not stand for 7.4, but 7.4 may stand for 7.4167.
    places = max(1, -int(Decimal(str(number)).as_tuple().exponent))
    return bool(abs(exact[0] - number) <= 0.5 * 10.0**-places + 1e-12 * abs(number))
