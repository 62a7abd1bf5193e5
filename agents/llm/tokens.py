"""Counting tokens without the server's tokeniser, for limits and dry runs."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from ...store.runs.journal import Journal, cost_of
from .prompt import Prompt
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

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return {**fields.pop("counts"), **fields}


class CostCounter:
    """Adds up requests without sending them. Identical ones count once."""

    def __init__(self, llm: LLM, journal: Journal | None = None) -> None:
        self._llm, self._journal = llm, journal
        self._keys: set[str] = set()
        self._calls = self._reused = self._input = self._output = self._max_output = 0
        self._sample = ""

    def add(self, request: Prompt[Any], variant: str = "") -> None:
        """`variant` tells apart requests that only look identical before the run."""
        key = request.key(self._llm)
        if key + variant in self._keys:
            return
        self._keys.add(key + variant)
        self._sample = self._sample or request.text
        if self._journal and (call := self._journal.recall(key)) and call.cause is None:
            self._reused += 1
            return
        limit = self._llm.max_tokens or request.max_tokens
        self._calls += 1
        self._input += input_tokens(request)
        self._output += min(request.expected_tokens, limit)
        self._max_output += limit

    def result(self, counts: Mapping[str, int] | None = None) -> Estimate:
        return Estimate(
            calls=self._calls,
            reused_calls=self._reused,
            input_tokens=self._input,
            output_tokens=self._output,
            max_output_tokens=self._max_output,
            cost=cost_of(self._input, self._output, self._llm.price),
            max_cost=cost_of(self._input, self._max_output, self._llm.price),
            sample_prompt=self._sample,
            counts=dict(counts or {}),
        )


def estimate(
    llm: LLM,
    requests: Iterable[Prompt[Any]],
    counts: Mapping[str, int] | None = None,
    journal: Journal | None = None,
) -> Estimate:
    """The dry run of some requests. The first is the sample."""
    estimator = CostCounter(llm, journal)
    for request in requests:
        estimator.add(request)
    return estimator.result(counts)
