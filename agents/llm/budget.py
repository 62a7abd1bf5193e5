"""Stopping before `max_calls` or `budget` is passed."""

from ...store.base.errors import StoppedError
from ...store.base.wording import option_name
from ...store.runs.journal import Call, Journal, cost_of, dollars
from .settings import LLM


class Budget:
    """Counts the journal's attempts, and the most that those in flight can cost."""

    def __init__(self, llm: LLM, journal: Journal) -> None:
        self._llm, self._journal = llm, journal
        self._reserved: dict[int, float] = {}
        self.surcharge = 0
        """The most input tokens that the server has billed beyond our bound."""

    def allows(self, input_tokens: int, max_tokens: int) -> bool:
        """Whether a request fits now. False if it may yet; a StoppedError if it never will."""
        llm, usage = self._llm, self._journal.usage
        if llm.max_calls is not None and usage.calls + len(self._reserved) >= llm.max_calls:
            raise StoppedError(
                f"The run has made the {llm.max_calls:,} calls that {option_name('max_calls')} "
                "allows. Raise it and run the same command again to go on."
            )
        if llm.budget is None:
            return True
        spent = usage.most_cost
        needed = self._cost(input_tokens, max_tokens)
        if spent + needed > llm.budget:
            raise StoppedError(
                f"The run has spent {dollars(spent)}, and the next request could cost "
                f"{dollars(needed)}, which would pass the {option_name('budget')} of "
                f"{dollars(llm.budget)}. Raise it and run the same command again to go on."
            )
        return spent + sum(self._reserved.values()) + needed <= llm.budget

    def reserve(self, call: Call) -> None:
        self._reserved[call.call] = self._cost(call.input_tokens, call.output_tokens)

    def release(self, reserved: Call, ended: Call) -> None:
        del self._reserved[reserved.call]
        self.surcharge += max(0, ended.input_tokens - reserved.input_tokens)

    def _cost(self, input_tokens: int, output_tokens: int) -> float:
        return cost_of(input_tokens, output_tokens, self._llm.price) or 0.0
