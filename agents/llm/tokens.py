"""Counting tokens without the server's tokeniser, for limits and dry runs."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ...store.runs.journal import Journal, Price, cost_of
from .prompt import Prompt, Reply, T
from .settings import LLM

# Each digit counts as a token, as in the least thrifty tokenisers.
_PIECE = re.compile(r"[A-Za-z]{1,9}| (?=\d)|[^ ]")
_CHAT_TEMPLATE = 30


def count_tokens(text: str) -> int:
    """About how many tokens a text is."""
    return len(_PIECE.findall(text))


def input_tokens(request: Prompt[Any]) -> int:
    """About how many input tokens a request is, with the chat template around it."""
    return count_tokens(request.text) + _CHAT_TEMPLATE


def most_input_tokens(request: Prompt[Any]) -> int:
    """A bound for budgets: no token is shorter than a byte, and some servers bill the schema."""
    schema = json.dumps(request.schema, separators=(",", ":")) if request.schema else ""
    return len(request.text.encode(errors="replace")) + count_tokens(schema) + _CHAT_TEMPLATE


@dataclass(frozen=True)
class Estimate:
    """What a run would still have to buy, if every reply were valid the first time."""

    calls: int
    reused_calls: int
    """Requests that the run's journal already answers."""
    input_tokens: int
    output_tokens: int
    max_output_tokens: int
    """If every reply ran to `max_tokens`."""
    cost: float | None
    max_cost: float | None
    sample_prompt: str
    counts: Mapping[str, int] = field(default_factory=dict)
    """What the job would work on, such as `rows` and `hard_rows`."""
    shared: tuple[str, ...] = ()
    """The columns whose cells a prediction would send."""

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return {**fields.pop("counts"), **fields}


def total_estimate(
    each: Sequence[Estimate], counts: Mapping[str, int], llm: LLM | None
) -> Estimate:
    priced = llm is not None and llm.price is not None
    return Estimate(
        calls=sum(one.calls for one in each),
        reused_calls=sum(one.reused_calls for one in each),
        input_tokens=sum(one.input_tokens for one in each),
        output_tokens=sum(one.output_tokens for one in each),
        max_output_tokens=sum(one.max_output_tokens for one in each),
        cost=sum(one.cost or 0.0 for one in each) if priced else None,
        max_cost=sum(one.max_cost or 0.0 for one in each) if priced else None,
        sample_prompt=next((one.sample_prompt for one in each if one.sample_prompt), ""),
        counts=dict(counts),
        shared=tuple(dict.fromkeys(name for one in each for name in one.shared)),
    )


class CostCounter:
    """Adds up requests without sending them. Identical ones count once."""

    def __init__(self, llm: LLM, journal: Journal) -> None:
        self._llm, self._journal = llm, journal
        self._keys: set[str] = set()
        self._reused: set[str] = set()
        self._tokens: dict[Price | None, tuple[int, int, int]] = {journal.price: (0, 0, 0)}
        """For each price: input, likely output and the most output."""
        self._sample = ""

    def add(self, request: Prompt[T], variant: str = "", llm: LLM | None = None) -> Reply[T]:
        """The reply that the run already has, or one without a value.

        `variant` tells apart requests that only look identical before the run. `llm` is a second
        model, with its own price.
        """
        key = request.key(llm or self._llm)
        self._sample = self._sample or request.text
        call = self._journal.recall(key)
        if call and not call.cause and not (reply := request.read(key, call.reply)).cause:
            self._reused.add(key)
            return reply
        if key + variant not in self._keys:
            self._keys.add(key + variant)
            self._count(request, llm or self._llm, llm.price if llm else self._journal.price)
        return Reply(key, None)

    def _count(self, request: Prompt[Any], llm: LLM, price: Price | None) -> None:
        limit = llm.max_tokens or request.max_tokens
        sent, likely, most = self._tokens.get(price, (0, 0, 0))
        likely += min(request.expected_tokens, limit)
        self._tokens[price] = sent + input_tokens(request), likely, most + limit

    def _cost(self, output: int) -> float | None:
        costs = [
            cost_of(counts[0], counts[output], price) for price, counts in self._tokens.items()
        ]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    def result(self, counts: Mapping[str, int] | None = None) -> Estimate:
        sent, likely, most = map(sum, zip(*self._tokens.values(), strict=True))
        return Estimate(
            calls=len(self._keys),
            reused_calls=len(self._reused),
            input_tokens=sent,
            output_tokens=likely,
            max_output_tokens=most,
            cost=self._cost(1),
            max_cost=self._cost(2),
            sample_prompt=self._sample,
            counts=dict(counts or {}),
        )
