"""Asking an LLM: each distinct request is bought once, and a broken endpoint stops the run."""

import asyncio
import contextvars
from collections import Counter
from dataclasses import replace
from types import TracebackType
from typing import Any, Self, TypeVar

from ...store.base.errors import StoppedError
from ...store.base.events import Listener, Notice, warn
from ...store.runs.journal import Journal, Usage
from .budget import Budget
from .cleaning import clean
from .faults import Fault
from .prompt import Prompt, Reply
from .retry import RESUME, RetryPolicy, stop_error
from .settings import LLM, Checker

T = TypeVar("T")

POLICY = RetryPolicy()
_NOTABLE_WAIT = 10.0
_MANY = 32


class Client:
    """The LLM of one run; use it with `async with`.

    `ask` returns a failed reply for what is wrong with one request, and raises InputError or
    StoppedError for what is wrong with all. Leaving the block on such an error waits for the
    attempts in flight, since they are paid for.
    """

    def __init__(
        self, llm: LLM, journal: Journal, listener: Listener = warn, budget: Budget | None = None
    ) -> None:
        self.llm, self.journal, self._listener = llm, journal, listener
        self._budget = budget or Budget(llm, journal)
        from .sender import Sender  # Not for a run that calls no LLM.

        self._sender = Sender(llm, journal, listener, self._budget)
        # At a high rate, a few requests stand ready to take a connection the moment it is free.
        ready = 0 if llm.rpm or llm.tpm or llm.concurrency < _MANY else llm.concurrency // 2
        self._slots, self._checking = asyncio.Semaphore(llm.concurrency + ready), asyncio.Lock()
        self._pending: dict[str, asyncio.Task[Reply[Any]]] = {}
        self._failed: dict[tuple[str, int], Reply[Any]] = {}
        self._given_up = 0
        self._wasted: Counter[str] = Counter()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._sender.stop(StoppedError(f"The run was ended. {RESUME}"))
        tasks = list(self._pending.values())
        try:
            if tasks and (error is None or isinstance(error, Exception)):
                await asyncio.wait(tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._sender.close()

    def beside(self, checker: Checker) -> "Client":
        """A client for a second model, with this one's journal and limits."""
        return Client(checker, self.journal, self._listener, self._budget)

    @property
    def usage(self) -> Usage:
        """The whole run's totals so far."""
        return self.journal.usage

    @property
    def open_requests(self) -> int:
        """The distinct requests that are in flight or waiting for a slot."""
        return len(self._pending)

    async def ask(self, request: Prompt[T]) -> Reply[T]:
        request, key = request.under(self.llm), request.key(self.llm)
        while twin := self._pending.get(key):
            await asyncio.shield(twin)
        if reply := self._recall(request, key) or self._failed.get((key, request.max_tokens)):
            return reply
        self._sender.check()
        # A task of our own outlives a caller that is cancelled, and an empty context keeps the
        # caller's LangChain callbacks from seeing the prompt.
        task = asyncio.create_task(self._buy(request, key), context=contextvars.Context())
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._pending[key] = task
        return await asyncio.shield(task)

    def _recall(self, request: Prompt[T], key: str) -> Reply[T] | None:
        call = self.journal.recall(key)
        if call is None:
            return None
        if call.cause is None:
            reply = request.read(key, call.reply)
            return None if reply.cause else reply
        # The caller split this request before, and its halves are in the journal: unless that
        # led nowhere, or the user has since allowed more.
        llm, split = self.llm, request.divisible and self.journal.usage.valid_calls
        longer = llm.context if call.cause == "context_overflow" else None
        if split and (llm.max_tokens or 0) <= call.max_tokens and not longer:
            return Reply(key, None, clean(call.reply), call.cause, call.detail)
        return None

    async def _buy(self, request: Prompt[T], key: str) -> Reply[T]:
        try:
            # The slot is kept while backing off, so that a struggling server gets fewer requests.
            async with self._slots:
                reply = await self._persist(request, key)
        except Exception as error:
            self._sender.stop(error)
            raise
        finally:
            del self._pending[key]
        if reply.cause:
            self._failed[key, request.max_tokens] = replace(reply, text="")
            if not (request.divisible and reply.too_long):
                self._stop_waste(Fault(reply.cause, reply.detail))
        return reply

    def _stop_waste(self, fault: Fault) -> None:
        """Stop early for a cause that fails nearly every request, before they are all paid for."""
        self._wasted[fault.cause] += 1
        valid = self.journal.usage.valid_calls
        allowed = 2 + valid if fault.cause == "thinking" else POLICY.wasted + 4 * valid
        if self._wasted[fault.cause] >= allowed:
            self._sender.stop(stop_error(fault, self.llm))

    async def _persist(self, request: Prompt[T], key: str) -> Reply[T]:
        asking, sender = request, self._sender
        attempts = replies = faults = rate_limits = 0
        answered = sender.answered
        while True:
            attempts += 1
            others_answered, answered = sender.answered > answered, sender.answered
            outcome = await sender.attempt(asking, key, attempts)
            if isinstance(outcome, Reply):
                replies += 1
                split = outcome.too_long and request.divisible
                if split or outcome.cause in (None, "thinking") or replies >= POLICY.replies:
                    return outcome
                asking = _corrected(request, outcome)
                continue
            sender.check()
            self._heed(outcome)
            if outcome.cause in ("unsupported", "thinking", "crowded"):  # The sender has learnt.
                if outcome.shorter_limit:
                    asking = replace(asking, max_tokens=outcome.shorter_limit, fitted=True)
                continue
            if outcome.cause in ("context_overflow", "refused"):
                return Reply(key, None, "", outcome.cause, outcome.detail)
            if outcome.cause == "rate_limited":
                rate_limits = min(rate_limits + 1, 4) if others_answered else rate_limits + 1
                if rate_limits >= POLICY.rate_limits:
                    raise stop_error(outcome, self.llm)
            else:
                faults += 2 if outcome.cause in ("timeout", "oversized") else 1
                if outcome.cause in ("rejected", "forbidden") or faults >= POLICY.faults:
                    await self._give_up(outcome, answered)
                    return Reply(key, None, "", outcome.cause, outcome.detail)
            await sender.sleep(POLICY.wait(max(faults, rate_limits)))

    def _heed(self, fault: Fault) -> None:
        """The sender holds every request until Retry-After has passed, whatever the fault."""
        asked = fault.retry_after or 0.0
        if asked > POLICY.longest_retry_after:
            raise StoppedError(
                f"{self._sender.url} asks for a wait of {asked / 60:,.0f} minutes "
                f"({fault.detail.rstrip('.')}). {RESUME}"
            )
        if asked >= _NOTABLE_WAIT:
            self._listener(Notice(f"The server asks for a pause of about {round(asked, -1):g} s."))

    async def _give_up(self, fault: Fault, answered: int) -> None:
        """Return if this request alone is at fault; raise if the endpoint is."""
        sender, valid = self._sender, self.journal.usage.valid_calls
        self._given_up += 1
        # A filter may forbid the very first text, and let all the others through.
        untried = not (valid or sender.answered or fault.cause == "forbidden")
        if untried or self._given_up > 4 + valid / 4:
            raise stop_error(fault, self.llm)
        async with self._checking:
            if sender.answered == answered and not await sender.is_healthy():
                sender.stop(stop_error(fault, self.llm))
                sender.check()


def _corrected(request: Prompt[T], reply: Reply[T]) -> Prompt[T]:
    # At a low temperature, the same prompt would only bring the same reply.
    advice = "Reply more briefly." if reply.too_long else "Reply in the form asked for."
    note = f"Your last reply could not be used: {reply.detail.rstrip('.')}. {advice}"
    return replace(request, prompt=f"{request.prompt}\n\n{note}")
