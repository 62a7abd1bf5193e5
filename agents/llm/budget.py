"""Stopping before `max_calls` or `budget` is passed."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ...store.base.errors import StoppedError
from ...store.base.wording import option_name
from ...store.runs.journal import Call, Journal, Price, cost_of, dollars, total_usage
from .settings import LLM


class Budget:
    """Counts the journal's attempts, and the most that those in flight can cost."""

    def __init__(self, llm: LLM, journal: Journal) -> None:
        self._llm, self._journal = llm, journal
        self._reserved: dict[int, float] = {}
        self.surcharge = 0
        """The most input tokens that the server has billed beyond our bound."""
        self.freed = asyncio.Event()
        """Set when an attempt ends, of any model that shares the budget."""

    def allows(self, input_tokens: int, max_tokens: int, price: Price | None) -> bool:
        """Whether a request fits now. False if it may yet; a StoppedError if it never will."""
        llm, usage = self._llm, self._journal.usage
        if llm.max_calls is not None and usage.calls + len(self._reserved) >= llm.max_calls:
            raise StoppedError(
                f"The run has made the {llm.max_calls:,} calls that {option_name('max_calls')} "
                "allows, with those of earlier commands in its folder. Raise it and run the same "
                "command again to go on."
            )
        if llm.budget is None:
            return True
        spent = usage.most_cost
        needed = cost_of(input_tokens, max_tokens, price, written=input_tokens) or 0.0
        if spent + needed > llm.budget:
            raise StoppedError(
                f"The run has spent {dollars(spent)}, and the next request could cost "
                f"{dollars(needed)}, which would pass the {option_name('budget')} of "
                f"{dollars(llm.budget)}. Raise it and run the same command again to go on."
            )
        return spent + sum(self._reserved.values()) + needed <= llm.budget

    def reserve(self, call: Call, price: Price | None) -> None:
        self._reserved[call.call] = call.cost_at(price) or 0.0

    def release(self, reserved: Call, ended: Call) -> None:
        del self._reserved[reserved.call]
        self.surcharge += max(0, ended.input_tokens - reserved.input_tokens)


@contextmanager
def left_over(llm: LLM, runs: Sequence[Path], covered: str) -> Iterator[LLM]:
    """The LLM with what other runs have left of its limits. `covered` names them, for a stop."""
    limited = llm.max_calls is not None or llm.budget is not None
    usages = [total_usage(path, llm.price) for path in runs if limited]
    calls, cost = sum(u.calls for u in usages), sum(u.most_cost for u in usages)
    try:
        yield replace(
            llm,
            max_calls=None if llm.max_calls is None else max(llm.max_calls - calls, 0),
            budget=None if llm.budget is None else max(llm.budget - cost, 0.0),
        )
    except StoppedError as error:
        if not calls:
            raise
        spent = f"{calls:,} calls" + (f" and {dollars(cost)}" if cost else "")
        raise StoppedError(
            f"{error} The limits also cover {covered}, which took {spent}."
        ) from error
