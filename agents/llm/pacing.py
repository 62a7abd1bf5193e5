"""Keeping to the requests and tokens that a minute allows."""

import math
from typing import cast

from pyrate_limiter import InMemoryBucket, Rate, RateItem

# A little over a minute, since requests do not all take the same time to reach the server.
_WINDOW = 60.5
_TICKS_IN_A_SECOND = 10**6
# A bucket keeps an entry for each unit, so a high limit is counted in larger units.
_MOST_UNITS = 100_000


class Pacer:
    """Spreads requests evenly, since providers also enforce their limits over a few seconds."""

    def __init__(self, rpm: int | None, tpm: int | None) -> None:
        self._rpm, self._tpm, self._next = rpm or math.inf, tpm or math.inf, -math.inf
        self._units = min(tpm or 1, _MOST_UNITS)
        self._minute = InMemoryBucket([Rate(self._units, round(_WINDOW * _TICKS_IN_A_SECOND))])

    def admit(self, now: float, tokens: int) -> float:
        """Count a request that may be sent now and return 0, or the seconds that it must wait."""
        if now < self._next:
            return self._next - now
        share = min(tokens / self._tpm, 1.0)
        item = RateItem("tokens", round(now * _TICKS_IN_A_SECOND), math.ceil(share * self._units))
        self._minute.leak(item.timestamp)
        if not self._minute.put(item):
            return cast(int, self._minute.waiting(item)) / _TICKS_IN_A_SECOND
        self.pause(now + _WINDOW * max(1 / self._rpm, share))
        return 0.0

    def pause(self, until: float) -> None:
        """Send nothing before this time."""
        self._next = max(self._next, until)
