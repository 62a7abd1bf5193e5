"""What `tabulate` and `ask` share: how a source is read, and the run that pays for it."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, asdict, dataclass, field, fields
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from ...agents.llm.client import Client
from ...agents.llm.settings import LLM
from ...agents.questions.settings import PROMPTS_VERSION, Extraction
from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import option_name
from ...store.files.atomic import PathLike
from ...store.runs.journal import Journal
from ...store.runs.run_folder import RunFolder, RunKind, run_path, writing_run
from ...store.tables.options import ReadOptions
from ...store.text.columns import ColumnsLike, read_columns
from ...store.text.documents import is_table, read_documents, read_text_column
from ...tools.extraction.corrections import read_corrections
from .extraction import TablePlan

_turns: WeakValueDictionary[tuple[int, Path], asyncio.Lock] = WeakValueDictionary()


@dataclass(frozen=True)
class TextOptions:
    """A text or a table, with the options that say how to read it."""

    data: Any
    _: KW_ONLY
    columns: ColumnsLike | None = None
    key: str | None = None
    text_column: str | None = None
    id: str | None = None
    keep: Sequence[str] | None = None
    corrections: Any = None
    limit: int | None = None
    extraction: Extraction = field(default_factory=Extraction)
    options: ReadOptions = field(default_factory=ReadOptions)

    @classmethod
    def of(cls, data: Any, **keywords: Any) -> "TextOptions":
        """From a function's or a command's arguments, of which each class takes those it names."""

        def named(settings: Any) -> dict[str, Any]:
            return {f.name: keywords[f.name] for f in fields(settings) if f.name in keywords}

        nested: dict[str, Any] = {
            "extraction": Extraction(**named(Extraction)),
            "options": ReadOptions(**named(ReadOptions)),
        }
        return cls(data, **nested | named(cls))

    def plan(self, listener: Listener) -> TablePlan:
        """Read the texts, and check all that can be checked before the first call."""
        if self.limit is not None and (not isinstance(self.limit, int) or self.limit < 1):
            raise InputError(f"{option_name('limit')} must be at least 1; got {self.limit!r}.")
        columns = None if self.columns is None else read_columns(self.columns)
        text_column = option_name("text_column")
        if self.text_column is not None:
            keep = [self.keep] if isinstance(self.keep, str) else self.keep or ()
            corpus = read_text_column(
                self.data, self.text_column, self.id, keep, self.options, listener
            )
        elif is_table(self.data):
            raise InputError(f"The source is a table. Name its column of text with {text_column}.")
        elif self.keep or self.id is not None:
            option = option_name("keep" if self.keep else "id")
            raise InputError(f"{option} names a column of a table, and needs {text_column}.")
        else:
            corpus = read_documents(self.data, listener)
        corrections = []
        if self.corrections is not None:
            corrections = read_corrections(self.corrections, self.options, listener)
        plan = TablePlan(corpus, None, self.key, self.extraction, corrections, self.limit)
        return plan if columns is None else plan.checked(columns)

    def inputs(self) -> list[object]:
        """The paths among the settings, which no output may replace."""
        data = self.data if isinstance(self.data, list | tuple) else [self.data]
        named = [item for item in data if isinstance(item, os.PathLike) or len(data) == 1]
        paths = [*named, self.columns, self.corrections]
        return [path for path in paths if not (isinstance(path, str) and "\0" in path)]


def plan_identity(plan: TablePlan) -> dict[str, Any]:
    """What decides the LLM's replies. Merging and corrections come later, and cost nothing."""
    settings = asdict(plan.settings)
    del settings["drop_unsupported"]
    columns = plan.columns and [column.model_dump(mode="json") for column in plan.columns]
    return {"text": plan.corpus.fingerprint(), "columns": columns, **settings}


def required(llm: LLM | None) -> LLM:
    if not isinstance(llm, LLM):
        raise InputError(
            "This needs an LLM. For a hosted one, set OPENAI_API_KEY and pass "
            "llm=LLM('gpt-4o-mini'); for a local one, "
            "llm=LLM('NAME', base_url='http://localhost:11434/v1')."
        )
    return llm


def _llm_identity(llm: LLM) -> dict[str, Any]:
    return {"llm": llm.name, "temperature": llm.temperature or 0.0, "prompts": PROMPTS_VERSION}


@dataclass(frozen=True)
class Job:
    """An LLM, and the run that keeps its replies."""

    llm: LLM
    run: PathLike | None
    listener: Listener

    def journal(self, kind: RunKind, identity: Mapping[str, Any]) -> Journal:
        """The replies so far, for a dry run. Nothing is written."""
        return Journal(run_path(self.run, kind, {**identity, **_llm_identity(self.llm)}))

    @asynccontextmanager
    async def start(
        self, kind: RunKind, identity: Mapping[str, Any], details: Mapping[str, Any]
    ) -> AsyncIterator[tuple[RunFolder, Client]]:
        """Tasks of one event loop take turns at a run; another process is refused."""
        identity = {**identity, **_llm_identity(self.llm)}
        path = run_path(self.run, kind, identity)
        turn = _turns.setdefault((id(asyncio.get_running_loop()), path.absolute()), asyncio.Lock())
        async with turn:
            with writing_run(path, kind, identity, {**details, "price": self.llm.price}) as folder:
                async with Client(self.llm, Journal(folder.path), self.listener) as client:
                    yield folder, client
