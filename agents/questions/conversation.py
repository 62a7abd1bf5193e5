"""A question, and what a model must know to understand it: the date, and what was asked before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from ...tools.answers.answer import Turn
from .table_description import as_json

MOST_TURNS = 8
_MOST_ITEMS, _LONGEST_ANSWER = 40, 2000
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class UserQuestion:
    text: str
    earlier: Sequence[Turn] = ()

    @property
    def said(self) -> str:
        """All that the user has said; it also tells a follow-up from its namesakes in a run."""
        return "\n".join([*(turn.question for turn in self.earlier), self.text])

    def background(self, today: date) -> Iterator[str]:
        yield f"Today is {_WEEKDAYS[today.weekday()]}, {today}."
        if not self.earlier:
            yield "Nothing was asked before this question."
            return
        yield "The question may build on what was asked before it, the latest last:"
        for turn in self.earlier[-MOST_TURNS:]:
            answer = "" if turn.answer is None else f"\n  Answer: {clipped(turn.answer)}"
            yield f"- {turn.question}\n  Query: {turn.query or 'there was none'}{answer}"


def clipped(answer: Any) -> str:
    """An answer as JSON, of bounded length."""
    more = len(answer) - _MOST_ITEMS if isinstance(answer, list) else 0
    text = as_json(answer[:_MOST_ITEMS] if more > 0 else answer)
    cut = text[:_LONGEST_ANSWER] + "..." * (len(text) > _LONGEST_ANSWER)
    return cut + (f" and {more:,} more" if more > 0 else "")
