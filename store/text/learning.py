"""How a local model came to fill part of a judged column, and what was shown of its cells."""

from math import floor
from typing import Literal

from pydantic import BaseModel

from ..base.wording import counted

CONFIDENCE = 0.95
Measure = Literal["precision", "recall", "agreement"]


class Round(BaseModel):
    """One lot of texts that the LLM judged."""

    kind: Literal["earlier", "random", "least_sure", "check", "rest"]
    """`earlier`: the run had these judgements before the learning began."""
    texts: int
    differed: int | None = None
    """On how many of them the local model had said otherwise; None before there was one."""
    bounds: dict[Measure, float] = {}
    """For a check: the least that its sample leaves possible."""
    check: int | None = None
    """The number of that check, from 1."""
    risk: float | None = None
    """The chance, which is its share of 5%, that those bounds are too high."""
    passed: bool = False

    @property
    def shown(self) -> str:
        return _spelled(self.bounds)


class Learning(BaseModel):
    """Rows that were added later have their own rounds, and their own check."""

    level: float
    rounds: list[Round] = []
    encoder: str = ""

    @property
    def sent(self) -> int:
        return sum(each.texts for each in self.rounds)

    @property
    def checks(self) -> int:
        return max((each.check or 0 for each in self.rounds), default=0)

    @property
    def shown(self) -> dict[Measure, float]:
        """Of the whole column: the lowest bounds of the checks that stand behind its cells."""
        passed = [each.bounds for each in self.rounds if each.passed]
        return {name: min(b[name] for b in passed) for name in passed[0]} if passed else {}

    def account(self, predicted: int) -> str:
        if not predicted:
            return "The LLM judged every text, since no local model was shown to be good enough."
        return (
            f"A local model predicted {counted(predicted, 'cell')}, after the LLM had judged "
            f"{counted(self.sent, 'text')} for it. With {CONFIDENCE:.0%} confidence, the column "
            f"has {_spelled(self.shown)} against the LLM."
        )


def _spelled(bounds: dict[Measure, float]) -> str:
    """Rounded down, since they are promises."""
    least = (f"{name} of at least {floor(1000 * b + 1e-9) / 1000:g}" for name, b in bounds.items())
    return " and ".join(least)
