"""Two answers side by side, with what only one of them has."""

from dataclasses import dataclass
from decimal import Decimal
from math import isfinite
from typing import Any

from ....tools.answers.matching import Difference, items_of
from ....tools.sql.literals import as_number
from ...formatting import brief

SHOWN_ITEMS = 3
"""Of an answer on one line of a list."""
_SHOWN = 200


@dataclass(frozen=True)
class Side:
    parts: list[tuple[str, bool]]
    """The text of each item, and whether the other answer lacks it. Those come first."""
    total: int
    alone: int
    listed: bool
    """False for a single value."""


def side_by_side(given: Any, expected: Any, difference: Difference) -> dict[str, Any]:
    """`difference` is what the command found between them. `gap` lies between two numbers."""
    first, second = as_number(given), as_number(expected)
    gap = None
    if any(difference) and first is not None and second is not None and isfinite(first + second):
        gap = float(Decimal(str(first)) - Decimal(str(second)))
    sides = _side(given, difference.extra), _side(expected, difference.missed)
    return {"given": sides[0], "expected": sides[1], "gap": gap}


def in_full(*answers: Any) -> str:
    """Every item of these answers, for a search."""
    return "\n".join(brief(item) for answer in answers for item in items_of(answer))


def _side(answer: Any, alone: list[Any]) -> Side:
    shared = list(items_of(answer))
    for item in alone:
        if item in shared:
            shared.remove(item)
    parts = [(brief(x), True) for x in alone] + [(brief(x), False) for x in shared]
    listed = isinstance(answer, list | dict) or len(parts) > 1
    return Side(parts[:_SHOWN], len(parts), len(alone), listed)
