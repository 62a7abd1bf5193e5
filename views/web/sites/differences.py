"""One of two answers that were compared, cut to what a page can hold."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from ....tools.answers.comparison import Mark, Side
from ....tools.answers.matching import items_of
from ...formatting import brief

SHOWN_ITEMS = 3
"""Of an answer on one line of a list."""
_FIRST, _MARKED = 100, 100


@dataclass(frozen=True)
class ShownItem:
    place: int
    """From 1."""
    text: str
    mark: Mark | None
    passed_over: int
    """How many items are left out before it."""


def shown_items(side: Side) -> list[ShownItem]:
    """In the answer's own order: its first items, and the marked ones wherever they are."""
    places = sorted({*range(min(len(side.items), _FIRST)), *islice(side.marks, _MARKED)})
    return [
        ShownItem(at + 1, brief(side.items[at]), side.marks.get(at), at - previous - 1)
        for previous, at in zip([-1, *places], places, strict=False)
    ]


def in_full(*answers: Any) -> str:
    """Every item of these answers, for a search."""
    return "\n".join(brief(item) for answer in answers for item in items_of(answer))
