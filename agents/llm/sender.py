"""Sending one attempt: within the limits, and into the journal."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, TypeVar

from ...store.base.events import Listener, Notice
from ...store.runs.journal import Call, Cause, Journal
from .budget import Budget
from .capabilities import Capabilities
from .cleaning import clean, encodable
from .context_window import ContextWindow
from .faults import Fault
from .pacing import Pacer
from .prompt import Prompt, Reply
from .retry import stop_error
from .settings import LLM, Checker
from .tokens import count_tokens, input_tokens, most_input_tokens
from .transport import Completion, Transport, read_key

T = TypeVar("T")

_HEALTH_CHECK = Prompt("health_check", "Reply with the word OK.", str, max_tokens=16, fitted=True)

_MOST_LONE_TIMEOUTS = 3
_MOST_LONE_FAULTS = 6
# Longer than one request's backoff, so that quick faults keep all their retries.
_LONE_PATIENCE = 30.0


class Sender:
    """All that the requests of a run share: connections, limits, and the decision to stop."""

    def __init__(self, llm: LLM, journal: Journal, listener: Listener, budget: Budget) -> None:
        self._llm, self._journal, self._listener = llm, journal, listener
        self.url = llm.endpoint()
        self.answered = 0
        """The completions received so far, valid or not."""
        self._transport: Transport | None = None
        self._budget, self._pacer = budget, Pacer(llm.rpm, llm.tpm)
        self._dialect, self.window = Capabilities(llm.reasoning_effort), ContextWindow(llm)
        self._lone_timeouts = self._in_flight = self._sent = 0
        self._most_in_flight = math.inf
        self._lone_faults: list[float] = []
        self._announced: set[str] = set()
        self._turn, self._trial, self._doubt = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()
        self._ended, self._stopped = budget.freed, asyncio.Event()
        self.error: Exception | None = None

    async def attempt(self, request: Prompt[T], key: str, number: int) -> Reply[T] | Fault:
        """The reply, valid or not, or the fault that came instead."""
        # Until the server has accepted such a request, one goes at a time: so a wrong key or an
        # unsupported parameter costs one call, not one for every slot.
        if self._dialect.is_untried(request):
            async with self._trial:
                if self._dialect.is_untried(request):
                    return await self._send_alone(request, key, number)
        return await self._send(request, key, number)

    async def _send_alone(self, request: Prompt[T], key: str, number: int) -> Reply[T] | Fault:
        outcome = await self._send(request, key, number)
        # Otherwise every slot would wait out its own timeouts, or slow errors, in turn.
        self._lone_timeouts = self._lone_timeouts + 1 if outcome.cause == "timeout" else 0
        failed = outcome.cause in ("timeout", "server_error", "connection")
        times = self._lone_faults = [*self._lone_faults, time.monotonic()] if failed else []
        down = len(times) >= _MOST_LONE_FAULTS and times[-1] - times[0] >= _LONE_PATIENCE
        if isinstance(outcome, Fault) and (down or self._lone_timeouts >= _MOST_LONE_TIMEOUTS):
            self.stop(stop_error(outcome, self._llm))
        return outcome

    async def _send(self, request: Prompt[T], key: str, number: int) -> Reply[T] | Fault:
        self.check()
        if self._transport is None:
            self._transport = Transport(self._llm, self.url, read_key(self._llm))
        if isinstance(limit := self.window.reply_limit(request), Fault):
            call = Call(0, key, request.step, number, time.time(), request.max_tokens, limit.cause)
            self._journal.note_too_long(replace(call, detail=limit.detail))
            return limit
        features = self._dialect.features(request)
        reserved = await self._admit(request, key, number, limit)
        result, call = await self._exchange(request, reserved)
        outcome: Reply[T] | Fault
        if isinstance(result, Fault):
            outcome = self._understand(result, request, limit, features)
        else:
            self.answered += 1
            try:
                # One at a time, so that the doubt of many like prompts costs one more call.
                async with self._doubt:
                    cut = await self._check_prompt(request, result)
            except BaseException:
                self._finish(reserved, replace(call, cause="maybe_cut"))
                raise
            outcome = cut or _judge(request, key, result, limit)
            # Such replies are dear, so requests go one at a time until the cause is dealt with.
            if outcome.cause not in ("thinking", "maybe_cut"):
                self._accept(features)
            if outcome.cause == "thinking" and self.window.make_room(request, limit):
                outcome = Fault("thinking", outcome.detail)
        self._finish(reserved, replace(call, cause=outcome.cause, detail=outcome.detail))
        return outcome

    async def is_healthy(self) -> bool:
        check = await self.attempt(_HEALTH_CHECK, _HEALTH_CHECK.key(self._llm), 1)
        return isinstance(check, Reply)

    async def _exchange(
        self, request: Prompt[Any], reserved: Call
    ) -> tuple[Completion | Fault, Call]:
        """What came back, and the attempt with what it used."""
        assert self._transport is not None
        dialect, limit = self._dialect, reserved.max_tokens
        before, self._sent = self._sent - self._in_flight, self._sent + 1
        self._in_flight += 1
        try:
            result, seconds = await self._transport.send(
                dialect.messages(request), dialect.parameters(request, limit), limit
            )
        finally:
            self._in_flight -= 1
            self._ended.set()
        call = replace(reserved, prompt=encodable(request.text), seconds=round(seconds, 4))
        if isinstance(result, Fault):
            if result.cause == "crowded":
                result = self._thin_out(result, self._sent - before)
            if result.maybe_billed:
                return result, call
            used, cache, call = result.tokens or (0, 0), (0, 0), replace(call, estimated=False)
        else:
            written = limit if result.finish_reason == "length" else count_tokens(result.text)
            used, cache = result.tokens or (input_tokens(request), written), result.cache
            call = replace(call, reply=result.text, estimated=result.tokens is None)
        call = replace(call, input_tokens=used[0], output_tokens=used[1])
        return result, replace(call, cached_tokens=cache[0], cache_write_tokens=cache[1])

    def _finish(self, reserved: Call, call: Call) -> None:
        self._journal.finish(self._priced(call))
        self._budget.release(reserved, call)
        self._ended.set()

    def _thin_out(self, fault: Fault, together: int) -> Fault:
        """Send fewer at once. A request that filled the server's cache alone is too long."""
        if together == 1:
            return replace(fault, cause="context_overflow")
        self._most_in_flight = min(self._most_in_flight, together // 2)
        self._announce("The server's cache is full, so fewer requests are sent at once.")
        return fault

    async def _check_prompt(self, request: Prompt[Any], result: Completion) -> Fault | None:
        if result.tokens is None:
            return None
        counted, window = result.tokens[0], self.window
        verdict = window.judge(request, counted, result.from_ollama)
        if verdict == "doubtful":
            padded = replace(request, prompt=f"{request.prompt}\n\n(This is the end.)")
            if (longer := await self._count(padded)) is None:
                return Fault("maybe_cut", f"the server counted only {counted:,} prompt tokens")
            if longer != counted:
                window.note_whole(request, counted)
            elif not window.counts_vary and await self._count(_HEALTH_CHECK) == counted:
                window.note_made_up(counted)  # It gives every prompt the same count.
            else:
                window.note_cut(counted)
                verdict = "cut"
        if verdict != "cut":
            return None
        self._announce(
            f"The server cuts prompts to {counted:,} tokens, so longer ones are split or left "
            "out. Give it a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH).",
            "warning",
        )
        return Fault("context_overflow", f"the server cut the prompt to {counted:,} tokens")

    async def _count(self, request: Prompt[Any]) -> int | None:
        """The server's count of a prompt, for the price of a very short reply."""
        request, limit = replace(request, step="length_check"), _HEALTH_CHECK.max_tokens
        # The doubted attempt holds its share of the budget, so waiting for that would never end.
        if not self._fits(request, limit):
            return None
        reserved = self._reserve(request, request.key(self._llm), 1, limit)
        result, call = await self._exchange(request, reserved)
        fault = result if isinstance(result, Fault) else None
        self._finish(reserved, replace(call, cause=fault.cause if fault else None))
        return None if fault or result.tokens is None else result.tokens[0]

    async def _admit(self, request: Prompt[Any], key: str, number: int, limit: int) -> Call:
        likely = self.window.prompt_tokens(request) if self._llm.tpm else 0
        async with self._turn:
            while True:
                self.check()
                fits = self._in_flight < self._most_in_flight and self._fits(request, limit)
                # The reply's limit counts in full, as it does at OpenAI.
                delay = self._pacer.admit(time.monotonic(), likely + limit) if fits else 0.0
                if fits and not delay:
                    return self._reserve(request, key, number, limit)
                # A reply frees the part of its reservation that it did not use.
                self._ended.clear()
                await _wait(self._ended, delay or None)

    def _fits(self, request: Prompt[Any], limit: int) -> bool:
        most = most_input_tokens(request) + self._budget.surcharge
        return self._budget.allows(most, limit, self._llm.price)

    def _reserve(self, request: Prompt[Any], key: str, number: int, limit: int) -> Call:
        most = most_input_tokens(request) + self._budget.surcharge
        call = Call(self._journal.next_number, key, request.step, number, time.time(), limit)
        call = replace(call, input_tokens=most, cache_write_tokens=most, output_tokens=limit)
        self._journal.begin(call := self._priced(replace(call, estimated=True)))
        self._budget.reserve(call, self._llm.price)
        return call

    def _priced(self, call: Call) -> Call:
        """The journal knows the run's own price, and not a second model's."""
        if not isinstance(self._llm, Checker):
            return call
        return replace(call, model=self._llm.name, cost=call.cost_at(self._llm.price))

    def _understand(self, fault: Fault, request: Prompt[Any], limit: int, sent: set[str]) -> Fault:
        shorter = self.window.shorter_limit(request, limit, fault)
        if shorter or self._dialect.learn(fault, request, sent):
            return replace(fault, cause="unsupported", shorter_limit=shorter)
        if fault.retry_after:
            self._pacer.pause(time.monotonic() + fault.retry_after)
        if fault.cause in ("bad_key", "bad_model", "quota"):
            self.stop(stop_error(fault, self._llm))
        return fault

    def _accept(self, features: set[str]) -> None:
        self._dialect.accept(features)
        for feature in sorted(self._dialect.rejected - {"max_tokens"}):
            self._announce(f"The server rejects {feature}, so requests go without it.")

    def _announce(self, text: str, level: Literal["note", "warning"] = "note") -> None:
        if text not in self._announced:
            self._announced.add(text)
            self._listener(Notice(text, level))

    async def sleep(self, seconds: float) -> None:
        """Wait, unless the run stops first."""
        await _wait(self._stopped, seconds)
        self.check()

    def stop(self, error: Exception) -> None:
        """Send nothing more. Attempts in flight end as they would have; the first error stands."""
        self.error = self.error or error
        self._stopped.set()
        self._ended.set()

    def check(self) -> None:
        if self.error is not None:
            # Thousands of waiting requests raise this one object, and each would lengthen it.
            raise self.error.with_traceback(None)

    async def close(self) -> None:
        if self._transport is not None:
            await self._transport.close()


async def _wait(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _judge(request: Prompt[T], key: str, completion: Completion, limit: int) -> Reply[T]:
    text = clean(completion.text)
    cause: Cause
    cut_off = completion.finish_reason == "length"
    if cut_off and (completion.mostly_thinking or 2 * len(text) <= len(completion.text.strip())):
        cause, detail = "thinking", f"the model spent its limit of {limit:,} tokens on thinking"
    elif cut_off:
        cause, detail = "truncated", f"it was cut off at {limit} tokens"
    elif completion.finish_reason == "content_filter":
        cause, detail = "refused", "the model or its content filter declined"
    elif not text:
        cause, detail = "empty", "it was empty"
    else:
        return request.read(key, completion.text)
    return Reply(key, None, text, cause, detail)
