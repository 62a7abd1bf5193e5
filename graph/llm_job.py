"""Opening the run that pays for an LLM's replies, or rehearsing it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from ..agents.llm.client import Client
from ..agents.llm.prompt import Prompt
from ..agents.llm.settings import LLM, default_llm_name
from ..agents.llm.tokens import CostCounter, Estimate
from ..store.base.errors import InputError
from ..store.base.events import Listener
from ..store.files.atomic import PathLike
from ..store.runs.identity import Identity
from ..store.runs.journal import Journal
from ..store.runs.run_folder import RunFolder, check_run, run_path, run_price, writing_run
from ..store.runs.status import StatusRecorder

_turns: WeakValueDictionary[tuple[int, Path], asyncio.Lock] = WeakValueDictionary()


def default_llm() -> LLM | None:
    """The model that the environment names for `ask` and `tabulate`, and for nothing else."""
    return LLM(name) if (name := default_llm_name()) else None


def required(llm: LLM | None) -> LLM:
    if not isinstance(llm, LLM):
        raise InputError(
            "This needs an LLM. For a hosted one, set OPENAI_API_KEY and pass "
            "llm=LLM('gpt-4o-mini'); for a local one, "
            "llm=LLM('NAME', base_url='http://localhost:11434/v1')."
        )
    return llm


class Job:
    """An LLM, and the run that keeps its replies. The LLM's identity joins the one given."""

    def __init__(self, llm: LLM, run: PathLike | None, listener: Listener) -> None:
        self.llm, self.run, self.listener = llm, run, StatusRecorder(listener)

    @asynccontextmanager
    async def start(
        self, kind: str, identity: Identity, details: Mapping[str, Any]
    ) -> AsyncIterator[tuple[RunFolder, Client]]:
        """Tasks of one event loop take turns at a run; another process is refused."""
        path, identity = self._checked(kind, identity)
        turn = _turns.setdefault((id(asyncio.get_running_loop()), path.absolute()), asyncio.Lock())
        async with turn:
            details = {**details, "price": self.llm.price or run_price(path)}
            with writing_run(path, kind, identity, details, self.listener) as folder:
                async with Client(self.llm, Journal(folder.path), self.listener) as client:
                    yield folder, client

    def rehearse(self, kind: str, identity: Identity) -> CostCounter:
        """Refuse what `start` would, and count requests against the replies so far."""
        return CostCounter(self.llm, self.journal(kind, identity))

    def journal(self, kind: str, identity: Identity) -> Journal:
        """That of the run which `start` would open, to be read."""
        return Journal(self._checked(kind, identity)[0], self.llm.price)

    def estimate(
        self,
        kind: str,
        identity: Identity,
        prompts: Iterable[Prompt[Any]],
        counts: Mapping[str, int],
    ) -> Estimate:
        """The dry run of prompts that are known beforehand. The first is the sample."""
        counter = self.rehearse(kind, identity)
        for prompt in prompts:
            counter.add(prompt)
        return counter.result(counts)

    def _checked(self, kind: str, identity: Identity) -> tuple[Path, Identity]:
        self.llm.endpoint()
        identity = {**self.llm.identity(), **identity}
        path = run_path(self.run, kind, identity)
        check_run(path, kind, identity)
        return path, identity
