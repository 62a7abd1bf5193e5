"""Counting tokens without the server's tokeniser, for limits and dry runs."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ...store.runs.journal import Journal, cost_of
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
        self._input = self._output = self._max_output = 0
        self._sample = ""

    def add(self, request: Prompt[T], variant: str = "") -> Reply[T]:
        """The reply that the run already has, or one without a value.

        `variant` tells apart requests that only look identical before the run.
        """
        key = request.key(self._llm)
        self._sample = self._sample or request.text
        call = self._journal.recall(key)
        if call and not call.cause and not (reply := request.read(key, call.reply)).cause:
            self._reused.add(key)
            return reply
        if key + variant not in self._keys:
            self._keys.add(key + variant)
            self._count(request)
        return Reply(key, None)

    def _count(self, request: Prompt[Any]) -> None:
        limit = self._llm.max_tokens or request.max_tokens
        self._input += input_tokens(request)
        self._output += min(request.expected_tokens, limit)
        self._max_output += limit

    def result(self, counts: Mapping[str, int] | None = None) -> Estimate:
        return Estimate(
            calls=len(self._keys),
            reused_calls=len(self._reused),
            input_tokens=self._input,
            output_tokens=self._output,
            max_output_tokens=self._max_output,
            cost=cost_of(self._input, self._output, self._journal.price),
            max_cost=cost_of(self._input, self._max_output, self._journal.price),
            sample_prompt=self._sample,
            counts=dict(counts or {}),
        )
