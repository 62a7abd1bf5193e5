"""How far the LLM has come with a job's hard rows: for the user, and for the runner."""

import asyncio

from ...agents.llm.client import Client
from ...store.base.events import Listener, Progress

MOST_ROWS_IN_A_SLICE = 32


class Workload:
    def __init__(self, client: Client, total_rows: int, listener: Listener) -> None:
        self._client, self._total, self._listener = client, total_rows, listener
        self._expected = self._rows = self._hard = 0
        self._done = 0.0

    def expect(self) -> None:
        """Count a batch that is on its way to the gate."""
        self._expected += 1

    def add(self, rows: int, hard: int, *, finished: bool = False) -> None:
        """Count a batch that has passed the gate, now or in an earlier run."""
        self._expected -= 1
        self._rows += rows
        self._hard += hard
        self.advance(hard if finished else 0)

    def advance(self, hard_rows: float) -> None:
        self._done += hard_rows
        # The rows still unread are taken to be hard as often as those seen.
        expected = round(self._hard * self._total / self._rows)
        detail = self._client.usage.brief()
        self._listener(Progress("Hard rows", round(self._done), expected, detail))

    @property
    def runs_short(self) -> bool:
        """Whether slots will fall idle without another batch."""
        # Every row waits for step 1, so more of them would not fill a slot until it is answered.
        if self._expected or (self._hard and not self._done):
            return False
        return self._client.open_requests < 2 * self._client.llm.concurrency

    @property
    def slice_rows(self) -> int:
        """How many hard rows go through the steps together: enough to fill the slots."""
        return min(max(self._client.llm.concurrency, 4), MOST_ROWS_IN_A_SLICE)

    async def make_way(self, rows_left: int) -> None:
        """Let requests be sent before more prompts are built, and begun rows end before others.

        The last rows start together, or their later steps would leave most slots idle.
        """
        await asyncio.sleep(0.01)
        slots = self._client.llm.concurrency
        while rows_left > 2 * slots and self._client.open_requests >= 3 * slots:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
