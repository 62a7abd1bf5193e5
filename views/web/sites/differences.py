"""Two answers side by side, with what only one of them has."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from ....tools.answers.agreement import comparable
from ....tools.sql.literals import as_number
from ... import formatting

_SHOWN = 200


@dataclass(frozen=True)
class Side:
    parts: list[tuple[str, bool]]
    """The text of each item, and whether the other answer lacks it. Those come first."""
    total: int
    alone: int
    listed: bool
    """False for a single value."""


@dataclass(frozen=True)
class Difference:
    given: Side
    expected: Side
    gap: float | None
    """Between two numbers: the given less the expected."""


def compare(given: Any, expected: Any, *, mark: bool = True) -> Difference:
    """Without `mark`, nothing is singled out: for answers that were judged to say the same."""
    first, second = as_number(given), as_number(expected)
    gap = first - second if mark and first is not None and second is not None else None
    return Difference(_side(given, expected, mark), _side(expected, given, mark), gap or None)


def _side(answer: Any, other: Any, mark: bool) -> Side:
    unmatched, parts = Counter(map(_identity, _items(other))), []
    for item in _items(answer):
        unmatched[_identity(item)] -= 1
        parts.append((_text(item), mark and unmatched[_identity(item)] < 0))
    parts.sort(key=lambda part: not part[1])
    alone = sum(alone for _, alone in parts)
    return Side(parts[:_SHOWN], len(parts), alone, isinstance(answer, list | dict))


def brief(answer: Any) -> str:
    """An answer on one line of a list."""
    if answer is None:
        return formatting.BLANK
    return ", ".join(map(_text, _items(answer)[:20])) or "none"


def _items(answer: Any) -> list[Any]:
    if isinstance(answer, dict):
        return [list(pair) for pair in answer.items()]
    return answer if isinstance(answer, list) else [] if answer is None else [answer]


def _cells(item: Any) -> list[Any]:
    if isinstance(item, dict):
        return list(item.values())
    return item if isinstance(item, list) else [item]


def _identity(item: Any) -> tuple[str, ...]:
    return tuple(map(comparable, _cells(item)))


def _text(item: Any) -> str:
    return " · ".join(map(formatting.value, _cells(item)))
