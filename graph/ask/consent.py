"""Asking before a question sends a whole column, or makes many calls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ...agents.llm.client import Client
from ...agents.llm.tokens import CostCounter
from ...store.base.errors import StoppedError
from ...store.base.wording import counted, option_name
from ...store.runs.journal import dollars
from ...store.text.columns import ColumnSpec
from ...tools.answers.answer import Definition
from .column_filling import TextBatch

Confirm = Callable[[str], bool]
MOST_UNCONFIRMED_CALLS = 200


@dataclass(frozen=True)
class Spend:
    columns: Sequence[ColumnSpec]
    text_column: str | None
    calls: Sequence[TextBatch]
    times: int = 1
    """How many calls each of those stands for."""
    at_most: bool = False
    """Whether a local model may spare most of them."""


@dataclass
class Consent:
    """Counts one command's calls for added columns."""

    client: Client
    given: bool
    sends_no_rows: bool
    """Whether the user has been promised that the LLM gets only a few values of the table."""
    confirm: Confirm | None
    """Asks the user whether to go on; None if nobody can be asked."""
    offers: bool = False
    """Whether to name the ways of judging fewer texts."""
    _calls: int = 0

    def require(self, spend: Spend, *, read_before: bool) -> None:
        """Raises StoppedError, with what would be sent, unless the calls may be made.

        `read_before`: the texts are those that this run has the LLM build its table from.
        """
        if self.given:
            return
        counter = CostCounter(self.client.llm, self.client.journal)
        new = [batch for batch in spend.calls if counter.add(batch.prompt()).value is None]
        self._calls += len(new) * spend.times
        promised = self.sends_no_rows and not read_before
        if not new or not (promised or self._calls > MOST_UNCONFIRMED_CALLS):
            return
        cause = f"That makes over {MOST_UNCONFIRMED_CALLS} calls for added columns."
        if promised:
            cause = f"Under {option_name('table_tokens', 0)}, no whole column is sent unasked."
        offer = _offer(spend) if self.offers and self._calls > MOST_UNCONFIRMED_CALLS else ()
        text = " ".join([*_bill(replace(spend, calls=new), counter), cause, *offer])
        if self.confirm is None or not self.confirm(text):
            told = f"{text} " * (self.confirm is None)
            raise StoppedError(f"{told}To go on, ask again with {option_name('yes', True)}.")
        self._calls = 0


def _bill(spend: Spend, counter: CostCounter) -> Iterator[str]:
    estimate, column, times = counter.result(), spend.text_column, spend.times
    texts = len({item.reading.key for call in spend.calls for item in call.items})
    limit = "at most " if spend.at_most else "about " * (times > 1)
    yield (
        f"Adding {', '.join(column.name for column in spend.columns)} would send {limit}"
        f"{counted(texts * times, 'text')} "
        f"{'behind the table' if column is None else f'of the column {column!r}'} to the LLM, in "
        f"{counted(estimate.calls * times, 'call')} with about {estimate.input_tokens * times:,} "
        f"input and {estimate.output_tokens * times:,} output tokens."
    )
    if estimate.cost is not None:
        yield f"It would cost {'at most ' * spend.at_most}about {dollars(estimate.cost * times)}."
    else:
        yield f"With {option_name('price')}, this would also give the cost in dollars."
    if spend.at_most:
        yield "It stops as soon as a local model is shown to be good enough for the rest."
    yield from (f"The LLM is to fill {Definition.of(column)}" for column in spend.columns)


def _offer(spend: Spend) -> Iterator[str]:
    if all(column.is_a_choice for column in spend.columns):
        yield f"With {option_name('learn', 0.9)}, a local model may decide most of the texts."
    yield f"With {option_name('sample', 1000)}, a count, share or mean is estimated from so many."
