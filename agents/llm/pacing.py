"""Keeping to the requests and tokens that a minute allows."""

from collections import deque
from dataclasses import dataclass

from ...store.base.errors import InputError

# A little over a minute, since requests do not all take the same time to reach the server.
_WINDOW = 60.5
_WIDEST_GAP = 0.006


@dataclass
class Share:
    """A request's part of the minute. `tokens` is corrected when its reply has come."""

    sent: float
    tokens: int


class Pacer:
    """Spreads requests evenly, since providers also enforce their limits over a few seconds."""

    def __init__(self, rpm: int | None, tpm: int | None) -> None:
        self._rpm, self._tpm = rpm, tpm
        self._next = float("-inf")
        self._shares: deque[Share] = deque()

    def delay(self, now: float, input_tokens: int, max_tokens: int) -> float:
        """The seconds until a request may be sent, as far as is known now."""
        ready = self._next
        if self._tpm is not None:
            if input_tokens > self._tpm:
                raise InputError(
                    f"One prompt is about {input_tokens:,} tokens, more than --tpm {self._tpm:,} "
                    "allows in a minute. Raise --tpm."
                )
            while self._shares and self._shares[0].sent + _WINDOW <= now:
                self._shares.popleft()
            needed = input_tokens + max_tokens + sum(share.tokens for share in self._shares)
            for share in self._shares:
                if needed <= self._tpm:
                    break
                needed -= share.tokens
                ready = max(ready, share.sent + _WINDOW)
        return max(0.0, ready - now)

    def take(self, now: float, input_tokens: int, max_tokens: int) -> Share:
        """Count a request that is being sent."""
        share = Share(now, input_tokens + max_tokens)
        if self._rpm is not None:
            self.pause(now + _WINDOW / self._rpm)
        if self._tpm is not None:
            self.pause(now + _WINDOW * input_tokens / self._tpm)
            self._shares.append(share)
        return share

    def pause(self, until: float) -> None:
        """Send nothing before this time."""
        self._next = max(self._next, until)


class Stagger:
    """Keeps requests a few milliseconds apart.

    Replies that arrive together are handled together, so their slots are refilled late and
    together, and the bunch goes round for the rest of the run.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._next, self._latency = float("-inf"), 0.0

    def observe(self, seconds: float) -> None:
        self._latency += (seconds - self._latency) * (0.1 if self._latency else 1)

    def delay(self, now: float) -> float:
        """The seconds that the next request waits. The gap is too short to lower the rate."""
        gap = min(_WIDEST_GAP, 0.7 * self._latency / self._concurrency)
        self._next = max(now, self._next + gap)
        return self._next - now
