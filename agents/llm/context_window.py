"""How many tokens a request may hold, learnt from the server's refusals and from its counts."""

import math
import re
from typing import Any, Literal

from ...store.base.wording import option_name
from .faults import Fault
from .prompt import Prompt
from .settings import LLM
from .tokens import input_tokens, most_input_tokens

_THINKING_LIMIT = 16_384
_SHORTEST_REPLY = 32

# The wordings of vLLM, OpenAI, DeepSeek, OpenRouter, Groq and llama.cpp.
_CONTEXT = (
    r"\bn_ctx\W+(\d+)|\bLimit (\d+), Requested|tokens > (\d+) maximum|max_total_tokens=(\d+)"
    r"|(?:context.(?:length|size|window)|model length)(?: is| of| only| \()* ?(\d+)"
)
_PROMPT = (
    r"n_prompt_tokens\W+(\d+)|(\d+) (?:in the messages|of text input)|resulted in (\d+) tokens"
    r"|(?:request has|you passed|prompt contains) (\d+) input tokens|too long: (\d+) tokens"
)
_PROMPT_AND_REPLY = r"\bLimit \d+, Requested (\d+)"
_LONGEST_REPLY = (
    r"supports at most (\d+) completion|range of max_tokens is \[1, (\d+)\]"
    r"|max_(?:completion_)?tokens`? must be less than or equal to `?(\d+)"
)


class ContextWindow:
    """Our count of a prompt is rough, so it is scaled by how the server's last compared with it."""

    def __init__(self, llm: LLM) -> None:
        self._llm = llm
        self.size = llm.context or math.inf
        self._thinks = False
        self._longest_reply, self._scale = math.inf, 1.0
        self._longest_whole, self._least_share = 0, 0.9
        self._record = 0, 0
        """Of the longest prompt that was read whole, our count and the server's."""
        self._last_count, self.counts_vary = 0, False
        self._cut_at: int | None = None
        self._made_up: set[int] = set()

    def reply_limit(self, request: Prompt[Any]) -> int | Fault:
        """The limit to send the request with, or why it cannot be sent."""
        wanted = request.max_tokens
        if self._thinks and not (self._llm.max_tokens or request.fitted):
            wanted = max(wanted, _THINKING_LIMIT)
        wanted = int(min(wanted, self._longest_reply))
        size = min(self.size, self._llm.tpm or math.inf)
        if size == math.inf:
            return wanted
        prompt = 0 if request.fitted else self.prompt_tokens(request)
        if size - prompt >= min(wanted, _least_reply(request)):
            return int(min(wanted, size - prompt))
        room = f"a context of {size:,}" if size == self.size else option_name("tpm", size)
        detail = f"a prompt of about {prompt:,} tokens leaves no room for its reply within {room}"
        return Fault("context_overflow", detail)

    def make_room(self, request: Prompt[Any], limit: int) -> bool:
        """Give all replies room for thinking from now on. False if this one had all there is."""
        self._thinks = True
        raised = self.reply_limit(request)
        return isinstance(raised, int) and raised > 1.25 * limit

    def prompt_tokens(self, request: Prompt[Any]) -> int:
        """About how many tokens the server will count, on the high side."""
        # OpenAI's rate limits take a token for every four characters.
        return math.ceil(1.03 * max(input_tokens(request) * self._scale, len(request.text) / 4))

    def shorter_limit(self, request: Prompt[Any], limit: int, fault: Fault) -> int | None:
        """Learn from a refusal. If a lower limit on the reply may cure it, that limit."""
        if 0 < (longest := _number(_LONGEST_REPLY, fault.body)) < limit:
            self._longest_reply = longest
            return longest
        if fault.cause != "context_overflow":
            return None
        size, prompt = _number(_CONTEXT, fault.body), _number(_PROMPT, fault.body)
        prompt = prompt or max(0, _number(_PROMPT_AND_REPLY, fault.body) - limit)
        self.size = min(self.size, size or math.inf)
        if size and prompt:
            self._scale, shorter = prompt / input_tokens(request), size - prompt - 1
        elif size > 2 * self.prompt_tokens(request) + limit:
            return None
        else:
            shorter = min(limit // 2, size - self.prompt_tokens(request)) if size else limit // 4
        return shorter if _least_reply(request) <= shorter < limit else None

    def judge(
        self, request: Prompt[Any], counted: int, from_ollama: bool
    ) -> Literal["whole", "doubtful", "cut"]:
        """Whether the server read all of a prompt, by its count of the prompt's tokens.

        A server that cuts in silence counts what it kept, whatever that size is. Only a longer
        prompt that gets the same count settles a doubt. Ollama is known to cut, so there each
        prompt that is the longest so far is doubted.
        """
        self.counts_vary |= counted != (self._last_count or counted)
        self._last_count = counted
        if counted in self._made_up or counted > most_input_tokens(request):
            self._made_up.add(counted)
            return "whole"
        if counted in (self._cut_at, self._llm.context):
            self.note_cut(counted)
            return "cut"
        ours, (record, its_count) = input_tokens(request), self._record
        is_round = counted % 256 == 0 or (from_ollama and counted % 100 == 0)
        stuck = ours > 1.05 * record and counted == its_count
        sparse = counted * record < 0.7 * ours * its_count and (from_ollama or ours > record)
        if (
            (from_ollama and ours > record)
            or (is_round and counted > self._longest_whole)
            or _share(request, counted) < self._least_share
            or stuck
            or sparse
        ):
            return "doubtful"
        self.note_whole(request, counted)
        return "whole"

    def note_cut(self, counted: int) -> None:
        self._cut_at, self.size = counted, min(self.size, max(counted, self._longest_whole))

    def note_made_up(self, counted: int) -> None:
        self._made_up.add(counted)

    def note_whole(self, request: Prompt[Any], counted: int) -> None:
        ours = input_tokens(request)
        self._least_share = min(self._least_share, 0.9 * _share(request, counted))
        if counted >= self._longest_whole or self.size < math.inf:
            self._scale = counted / ours
        self._longest_whole = max(self._longest_whole, counted)
        self._record = max(self._record, (ours, counted))


def _share(request: Prompt[Any], counted: int) -> float:
    """No tokeniser gets by on fewer than a token for each word, or for six characters."""
    return counted / max(len(request.text.split()), len(request.text) / 6, 1)


def _least_reply(request: Prompt[Any]) -> int:
    """A request that can be split is not worth sending without room for its likely reply."""
    return max(_SHORTEST_REPLY, request.expected_tokens if request.divisible else 0)


def _number(pattern: str, text: str) -> int:
    found = re.search(pattern, text, re.IGNORECASE)
    return int(found[found.lastindex or 0][:12]) if found else 0
