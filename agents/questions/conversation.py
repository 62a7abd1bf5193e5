"""A question, and what a model must know to understand it: notes, the date, and earlier turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from ...store.notes import Note
from ...tools.answers.answer import Turn
from .table_description import as_json

MOST_TURNS = 8
_MOST_ITEMS, _LONGEST_ANSWER = 40, 2000
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class UserQuestion:
    text: str
    earlier: Sequence[Turn] = ()
    evidence: str | None = None
    """A note on this question alone."""
    notes: Sequence[Note] = ()
    """Those that are sent with it, its evidence among them. `AskRun` chooses them."""

    @property
    def said(self) -> str:
        """All that the user has said; it also tells a follow-up from its namesakes in a run."""
        return "\n".join([*(turn.question for turn in self.earlier), self.text])

    @property
    def given(self) -> str:
        """All the words from which a query may take a value."""
        return "\n".join([self.said, *map(str, self.notes)])

    def background(self, today: date) -> Iterator[str]:
        """What changes least comes first, so that a server can cache more."""
        yield from numbered(self.notes)
        yield f"Today is {_WEEKDAYS[today.weekday()]}, {today}."
        if not self.earlier:
            yield "Nothing was asked before this question."
            return
        yield "The question may build on what was asked before it, the latest last:"
        for turn in self.earlier[-MOST_TURNS:]:
            answer = "" if turn.answer is None else f"\n  Answer: {clipped(turn.answer)}"
            yield f"- {turn.question}\n  Query: {turn.query or 'there was none'}{answer}"


def numbered(notes: Sequence[Note]) -> Iterator[str]:
    if notes:
        yield "The user's notes. Where one applies, it outranks the usual meaning:"
        heading = ""
        for number, note in enumerate(notes, 1):
            if note.heading != heading:
                yield f"{(heading := note.heading) or 'Also'}:"
            yield f"[{number}] {note.text}"
        yield ""


def clipped(answer: Any) -> str:
    """An answer as JSON, of bounded length."""
    more = len(answer) - _MOST_ITEMS if isinstance(answer, list) else 0
    text = as_json(answer[:_MOST_ITEMS] if more > 0 else answer)
    cut = text[:_LONGEST_ANSWER] + "..." * (len(text) > _LONGEST_ANSWER)
    return cut + (f" and {more:,} more" if more > 0 else "")
