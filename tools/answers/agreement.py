"""Whether an LLM's own answer says the same as SQL's."""

import math
from collections import Counter
from decimal import Decimal
from typing import Any

from ..sql.execution import CHANGE_KINDS, Result
from ..sql.literals import as_number, as_truth, spelled
from ..sql.query import Query
from ..sql.spellings import normalize_value
from ..sql.table import Table, json_value


def agrees(own: Any, result: Result, request: Query, table: Table) -> bool:
    """Order, case, accents and spaces aside; a mean may be rounded, and one of a tie is enough."""
    given, expected = _listed(own), _listed(result.answer)
    if request.kind == "existence":
        return len(given) == 1 and as_truth(given[0]) is result.answer
    if request.kind in CHANGE_KINDS:
        names = json_value(table.frame[table.label].gather(result.rows).to_list())
        return _same_rows(given, names) or _same_rows(given, expected)
    if request.kind == "superlative" and len(given) == 1:
        return any(_same_rows(given, [winner]) for winner in expected)
    rounded = "mean" in (request.kind, request.aggregate)
    if request.kind == "group" and given and not isinstance(given[0], list):
        ranked = request.n is not None and _same_rows(given, [name for name, _ in expected])
        return ranked or _same_rows([given], expected, rounded)
    return _same_rows(given, expected, rounded)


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


def _listed(answer: Any) -> list[Any]:
    if isinstance(answer, dict):
        return [list(pair) for pair in answer.items()]
    return answer if isinstance(answer, list) else [] if answer is None else [answer]


def _cells(row: Any) -> list[Any]:
    return list(row.values()) if isinstance(row, dict) else row if isinstance(row, list) else [row]


def _same_rows(given: list[Any], expected: list[Any], rounded: bool = False) -> bool:
    if not rounded:
        bags = (
            Counter(tuple(map(comparable, _cells(row))) for row in rows)
            for rows in (given, expected)
        )
        return next(bags) == next(bags)
    ours, theirs = (
        {tuple(map(comparable, _cells(r)[:-1])): _cells(r)[-1:] for r in rows}
        for rows in (given, expected)
    )
    return ours.keys() == theirs.keys() and all(_rounds_to(theirs[k], ours[k]) for k in ours)


def _rounds_to(exact: list[Any], written: list[Any]) -> bool:
    number = as_number(written[0]) if written else None
    if number is None or exact[0] is None or not math.isfinite(number):
        return written == exact
    # A whole number may not stand for 7.4, but 7.4 may stand for 7.4167.
    places = max(1, -int(Decimal(str(number)).as_tuple().exponent))
    return bool(abs(exact[0] - number) <= 0.5 * 10.0**-places + 1e-12 * abs(number))
