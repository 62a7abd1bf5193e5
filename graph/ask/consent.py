"""Asking before a question sends a whole column, or makes many calls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ...agents.llm.client import Client
from ...agents.llm.tokens import CostCounter
from ...store.base.errors import StoppedError
from ...store.base.wording import counted, option_name
from ...store.runs.journal import dollars
from ...tools.extraction.plans import Addition
from .column_filling import TextBatch

Confirm = Callable[[str], bool]
MOST_UNCONFIRMED_CALLS = 200


@dataclass
class Consent:
    """Counts one command's calls for added columns."""

    client: Client
    given: bool
    sends_no_rows: bool
    """Whether the user has been promised that the LLM gets only a few values of the table."""
    confirm: Confirm | None
    """Asks the user whether to go on; None if nobody can be asked."""
    _calls: int = 0

    def require(self, addition: Addition, calls: Sequence[TextBatch], *, read_before: bool) -> None:
        """Raises StoppedError, with what would be sent, unless the calls may be made.

        `read_before`: the texts are those that this run has the LLM build its table from.
        """
        if self.given:
            return
        counter = CostCounter(self.client.llm, self.client.journal)
        new = [batch for batch in calls if counter.add(batch.prompt()).value is None]
        self._calls += len(new)
        promised = self.sends_no_rows and not read_before
        if not new or not (promised or self._calls > MOST_UNCONFIRMED_CALLS):
            return
        cause = f"That makes over {MOST_UNCONFIRMED_CALLS} calls for added columns."
        if promised:
            cause = f"Under {option_name('table_tokens', 0)}, no whole column is sent unasked."
        text = " ".join([*_bill(addition, new, counter), cause])
        if self.confirm is None or not self.confirm(text):
            told = f"{text} " * (self.confirm is None)
            raise StoppedError(f"{told}To go on, ask again with {option_name('yes', True)}.")
        self._calls = 0


def _bill(addition: Addition, calls: Sequence[TextBatch], counter: CostCounter) -> Iterator[str]:
    estimate, column = counter.result(), addition.text_column
    texts = counted(len({item.reading.key for call in calls for item in call.items}), "text")
    yield (
        f"Adding {', '.join(column.name for column in addition.columns)} would send {texts} "
        f"{'behind the table' if column is None else f'of the column {column!r}'} to the LLM, in "
        f"{counted(estimate.calls, 'call')} with about {estimate.input_tokens:,} input and "
        f"{estimate.output_tokens:,} output tokens."
    )
    if estimate.cost is not None:
        yield f"It would cost about {dollars(estimate.cost)}."
    else:
        yield f"With {option_name('price')}, this would also give the cost in dollars."
