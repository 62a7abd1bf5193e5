"""The ways to answer imported questions. All are told the same of the tables, and none the gold."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ....agents.llm.client import Client
from ....agents.llm.prompt import Prompt
from ....agents.questions.conversation import UserQuestion
from ....agents.questions.settings import AskSettings
from ....agents.questions.text_to_sql import text_to_sql
from ....graph.ask.concurrency import together
from ....graph.ask.run import AskRun
from ....store.base.errors import InputError
from ....store.base.events import Listener, Notice, Progress
from ....store.base.wording import option_name
from ....store.files.manifest import digest
from ....store.notes import read_notes
from ....store.runs.run_folder import RunFolder
from ....tools.sql.guard import SqlError
from ....tools.sql.ties import rows_of
from ..answers import SystemAnswer
from ..formats import ImportedQuestion, ImportedSuite
from ..settings import RunSettings
from ..strategies import Outcome
from .scoring import as_answer
from .sources import by_table, opened

Strategy = Callable[[UserQuestion, AskRun], Awaitable[dict[str, Any]]]
"""From a question to the fields of its answer."""

_MOST_OPEN_SOURCES = 64


async def _from_table(question: UserQuestion, run: AskRun) -> dict[str, Any]:
    prompt = (await run.prepared(question)).own_answer(question)
    if prompt is None:
        return {"error": f"The tables do not fit in {option_name('table_tokens')}."}
    reply = await (await run.start()).client.ask(prompt)
    return {"answer": reply.value and reply.value.value, "error": reply.cause, "calls": [reply.key]}


async def _by_plain_sql(question: UserQuestion, run: AskRun) -> dict[str, Any]:
    prepared = await run.prepared(question)
    reply = await (await run.start()).client.ask(text_to_sql(prepared.writer, question))
    found = {"query": reply.value, "error": reply.cause, "calls": [reply.key]}
    if reply.value is None:
        return found
    try:
        frame = await asyncio.to_thread(prepared.tables.select, reply.value)
    except SqlError as error:
        return found | {"error": str(error)}
    return found | {"answer": as_answer(rows_of(frame))}


async def _by_ask(question: UserQuestion, run: AskRun) -> dict[str, Any]:
    found = await run.answer(question)
    refused = found.status == "unanswerable"
    return {
        "answer": found.answer,
        "request": found.request,
        "query": found.sql,
        "status": found.status,
        "warnings": found.warnings,
        "refused": refused,
        "error": found.reason if refused else None,
        "calls": [step.call for step in found.steps if step.call],
    }


_STRATEGIES: dict[str, Strategy] = {
    "table": _from_table,
    "text_to_sql": _by_plain_sql,
    "ask": _by_ask,
}


@dataclass(frozen=True)
class ImportedStrategies:
    suite: ImportedSuite
    settings: RunSettings
    listener: Listener

    names = tuple(_STRATEGIES)

    async def run(self, name: str, folder: RunFolder, client: Client) -> Outcome:
        """Only so many sources are open at once, since each may have a process for its SQL."""
        questions, answers = self.suite.questions, dict[str, SystemAnswer]()
        sources = asyncio.Semaphore(min(client.llm.concurrency, _MOST_OPEN_SOURCES))
        turns = asyncio.Semaphore(client.llm.concurrency)

        def keep(question: ImportedQuestion, found: dict[str, Any]) -> None:
            answers[question.id] = SystemAnswer(id=question.id, strategy=name, **found)
            self.listener(Progress(name, len(answers), len(questions), client.usage.brief()))

        async def answer(question: ImportedQuestion, run: AskRun) -> None:
            async with turns:
                keep(question, await _STRATEGIES[name](_asked(question, run), run))

        async def on_source(table: str, own: list[ImportedQuestion]) -> None:
            async with sources:
                if isinstance(run := self._opened(table), InputError):
                    for question in own:
                        keep(question, {"error": str(run)})
                    return
                place = replace(folder, path=folder.path / "sources" / digest(table)[:16])
                async with run.within(place, client):
                    await run.expect(question.question for question in own)
                    await together(answer(question, run) for question in own)

        self.listener(Progress(name, 0, len(questions)))
        await together(on_source(*each) for each in by_table(questions).items())
        return Outcome([answers[question.id] for question in questions])

    def prompts(self, name: str) -> Iterator[Prompt[Any]]:
        for table, own in by_table(self.suite.questions).items():
            if isinstance(run := self._opened(table), InputError):
                continue
            building, prepared = run.rehearsal()
            yield from building
            for asked in (_asked(question, run) for question in own):
                if name == "ask":
                    yield from prepared.prompts(asked)
                elif name == "text_to_sql":
                    yield text_to_sql(prepared.writer, asked)
                elif prompt := prepared.own_answer(asked):
                    yield prompt

    def _opened(self, table: str) -> AskRun | InputError:
        """A source that cannot be read fails its own questions, and the others go on."""
        given, small = self.suite.sources[table], self.settings.small_model
        try:
            source = opened(given, self.suite.today, self.listener, small_model=small)
        except InputError as error:
            text = f"The questions on {table} count as failed. {error}"
            self.listener(Notice(text, "warning", error.file, error.line, error.column))
            return error
        own = self.settings
        notes = read_notes(own.notes, given.path, self.listener)
        if own.notes is None and notes.items:
            self.listener(Notice(f"The questions on {table} are sent the notes in {notes.path}."))
        settings = AskSettings(own.table_tokens, yes=own.yes, bare=own.bare)
        return AskRun(source, settings, self.listener, notes=notes)


def _asked(question: ImportedQuestion, run: AskRun) -> UserQuestion:
    return run.with_notes(UserQuestion(question.question, evidence=question.evidence))
