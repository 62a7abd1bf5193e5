"""One open source. The terminal, Python, suites and reports all put their questions through it.

async with AskRun.open(GivenSource(Path("shop.sqlite")), AskSettings(), listener, job) as run:
    [answer] = await run.ask(["Which book sold most?"])
    checked = await run.sql("SELECT count(*) FROM book")
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ...agents.llm.client import Client
from ...agents.llm.prompt import Prompt
from ...agents.llm.tokens import CostCounter, Estimate
from ...agents.questions.conversation import UserQuestion
from ...agents.questions.settings import AskSettings
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.notes import NO_NOTES, Note, Notes, read_notes
from ...store.runs.run_folder import RunFolder
from ...tools.answers.answer import (
    Answer,
    AnswerStep,
    OtherReading,
    Turn,
    answer_numbers,
    write_answer,
)
from ...tools.answers.findings import findings
from ...tools.answers.table_set import TableSet
from ...tools.sql.guard import SqlError
from ..llm_job import Job, required
from .columns import ColumnBuyer
from .concurrency import each
from .consent import Confirm, Consent
from .earlier_runs import continuing, foreseen
from .extraction import TablePlan
from .given import GivenSource
from .layouts import rehearsed
from .output import write_answers, write_result, write_wider
from .planning import Planner
from .sources import OpenedSource, open_source
from .tables import Prepared, RunTables, prepare

if TYPE_CHECKING:  # LangGraph takes a second to load, and the user's own SQL needs none of it.
    from .graph import QueryContext


class AskRun:
    """Owns a source, its tables, the processes that run SQL, the run folder and the client.

    `job` is called when an LLM is first needed, so SQL on tables needs none and keeps no run.
    `confirm` asks the user before a large spend.
    """

    def __init__(
        self,
        source: OpenedSource,
        settings: AskSettings,
        listener: Listener,
        job: Callable[[], Job] | None = None,
        confirm: Confirm | None = None,
        notes: Notes = NO_NOTES,
    ) -> None:
        self.source, self.settings, self.listener, self.notes = source, settings, listener, notes
        self._job = job or (lambda: Job(required(None), None, listener))
        self._confirm = confirm
        self._folder: RunFolder | None = None
        """Where the answers are kept, if the run is its own."""
        self._context: QueryContext | None = None
        self._buyer: ColumnBuyer | None = None
        self._plain: TableSet | None = None
        self._numbers: dict[str, int] = {}
        self._stack, self._starting = AsyncExitStack(), asyncio.Lock()
        if source.reference is not None:
            self._stack.enter_context(source.reference)

    @classmethod
    def open(
        cls,
        given: GivenSource,
        settings: AskSettings,
        listener: Listener,
        job: Callable[[], Job] | None = None,
        *,
        confirm: Confirm | None = None,
        only_for: str | None = None,
    ) -> Self:
        """With `only_for`, a query, no table is read that it does not name."""
        notes = read_notes(settings.notes, given.data, listener)
        source = open_source(given, listener, today=settings.today, sql=only_for)
        source = replace(source, inputs=(*source.inputs, notes.path))
        return cls(source, settings, listener, job, confirm, notes)

    def within(self, folder: RunFolder, client: Client) -> Self:
        """Pay through a larger run's client. `folder` keeps plans and columns, but no answers."""
        folder.path.mkdir(parents=True, exist_ok=True)
        self._attach(folder, client)
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self._stack.__aexit__(*error)

    async def close(self) -> None:
        await self._stack.aclose()

    async def start(self) -> "QueryContext":
        """Open the run folder and the client, unless that is done."""
        async with self._starting:
            if self._context is None:
                job = self._job()
                checker = self.settings.checker_beside(job.llm)
                starting = continuing(job, "ask", self.source.identity(), self.source.content, {})
                self._folder, client = await self._stack.enter_async_context(starting)
                self.listener = job.listener
                second = None
                if checker is not None:
                    second = await self._stack.enter_async_context(client.beside(checker))
                return self._attach(self._folder, client, second)
        return self._context

    async def expect(self, texts: Iterable[str]) -> None:
        """Name questions that are yet to come, so that texts are read once for all of them."""
        (await self.start()).planner.expect(texts)

    def with_notes(self, question: UserQuestion) -> UserQuestion:
        """With the notes that are sent for it. Its evidence comes after those that are shared."""
        own = [Note(question.evidence)] if question.evidence else []
        return replace(question, notes=[*self._notes_for(question.said), *own])

    def _notes_for(self, words: str) -> list[Note]:
        return self.notes.for_question(words, self.source.profile.notes_characters)

    async def answer(self, question: UserQuestion) -> Answer:
        from .graph import answer_question

        context, question = await self.start(), self.with_notes(question)
        number = self._numbered([question]).get(question.said, 0)
        with context.tables.asking(question):
            found = await answer_question(question, context)
        found.usage = context.client.usage
        found.notes_file = self.notes.path if self.notes.items else None
        if self._folder is not None:
            found.number, found.run = number, self._folder.path
            write_answer(self._folder, found)
        return found

    async def ask(
        self, texts: Sequence[str], earlier: Sequence[Turn] = (), *, follow_up: bool = False
    ) -> list[Answer]:
        """All at once or, with `follow_up`, as one conversation."""
        client, answers = (await self.start()).client, list[Answer]()
        questions = [UserQuestion(text, earlier) for text in texts]
        if follow_up:
            await self.expect(accumulate([questions[0].said, *texts[1:]], "{}\n{}".format))
            for text in texts:
                answers.append(await self.answer(UserQuestion(text, earlier)))
                earlier = answers[-1].conversation()
        else:
            await self.expect(question.said for question in questions)
            self._numbered(questions)
            answers = await each(questions, self.answer, "Answering", client, self.listener)
        for found in answers:
            found.usage = client.usage
        return answers

    async def sql(self, sql: str) -> Answer:
        """The user's own query. Raises InputError if it is refused or fails."""
        tables = await self.tables()
        try:
            result = await asyncio.to_thread(tables.run_sql, sql)
        except SqlError as error:
            raise InputError(str(error)) from None
        answer = Answer(
            question=sql,
            status="sql_only",
            reason="The query is your own, so no LLM was asked.",
            complete=not tables.gaps,
            has_losses=tables.has_losses,
            reading=tables.reading,
            steps=[AnswerStep(name="run_sql", summary=result.sql)],
            usage=self._context.client.usage if self._context else None,
            **findings(tables, result, None),
        )
        if self.source.reference is not None:
            await asyncio.to_thread(self.source.reference.check, answer, result, tables)
        return answer

    async def pick(self, answer: Answer, reading: OtherReading) -> Answer:
        """The answer under another reading, which takes its place in the run and in follow-ups."""
        kept = ("question", "earlier", "number", "run", "notes_file")
        picked = (await self.sql(reading.sql or "")).model_copy(
            update={name: getattr(answer, name) for name in kept}
        )
        picked.assumptions, picked.reason = [reading.meaning], "You picked this reading."
        picked.other_readings = [other for other in answer.other_readings if other != reading]
        picked.steps = [*answer.steps, *picked.steps]
        if self._folder is not None:
            write_answer(self._folder, picked)
        return picked

    async def tables(self) -> TableSet:
        """What the user's own SQL sees. Only building from text, or merging, takes an LLM."""
        if self.source.needs_llm or self._context is not None:
            return await (await self.start()).tables.with_every_column()
        if self._plain is None:
            self._plain = self._stack.enter_context(self.source.without_llm(self.listener))
        return self._plain

    async def prepared(self, question: UserQuestion) -> Prepared:
        """The tables as the question's first query finds them."""
        context = await self.start()
        await context.planner.plan(question, context.tables.tables_for, asked_for=False)
        return await context.tables.prepared(question)

    def rehearsal(self) -> tuple[Iterator[Prompt[Any]], Prepared]:
        """With no call: the requests that build a table from text, and a stand-in for it."""
        texts = self.source.content
        prepared = prepare(self.source.for_dry_run(), self.settings, self.source.profile)
        return texts.requests() if isinstance(texts, TablePlan) else iter(()), prepared

    def estimate(self, texts: Sequence[str]) -> Estimate:
        """A dry run, which leaves out the replies that the run has already."""
        job, source, most = self._job(), self.source, self.settings.table_tokens
        journal, plans, filler = foreseen(job, "ask", source.identity(), source.content)
        prompts: Iterable[Prompt[Any]] = ()
        if isinstance(source.content, TablePlan):
            plan, prompts = rehearsed(source.content, texts, journal, plans, filler, job.llm)
            source = replace(source, content=plan)
            if texts and most > 0:
                told = f"Each call for a question also sends the table, up to {most:,} tokens."
                self.listener(Notice(told))
        prepared = prepare(source.for_dry_run(), self.settings, source.profile)
        if texts and prepared.texts:
            self.listener(Notice("This leaves out the calls for any column that a question adds."))
        if self.settings.thrift and isinstance(source.content, TablePlan):
            self.listener(Notice(f"This counts every text. {self.settings.thrift} may send fewer."))
        counter = CostCounter(job.llm, journal)
        asked = [self.with_notes(UserQuestion(text)) for text in texts]
        for prompt in chain(prompts, *map(prepared.prompts, asked)):
            counter.add(prompt)
        if checker := self.settings.checker_beside(job.llm):
            for question in asked:
                counter.add(prepared.writer.request(question), llm=checker)
        return counter.result({"questions": len(texts)})

    async def write(self, answers: Answer | list[Answer], out: Path, *, escape: bool) -> None:
        """One answer's whole result, or a row for each answer; and any added columns beside it."""
        if isinstance(answers, list):
            write_answers(out, answers, escape, self.listener)
        elif self._context is None:
            write_result(out, answers, await self.tables(), escape, self.listener)
        else:
            question = UserQuestion(answers.question, answers.earlier)
            tables = await self._context.tables.tables_for(question)
            write_result(out, answers, tables, escape, self.listener)
        if self._buyer is not None and self._buyer.wider is not None:
            write_wider(self._buyer.wider, out, [*self.source.inputs], escape, self.listener)

    def _attach(
        self, folder: RunFolder, client: Client, checker: Client | None = None
    ) -> "QueryContext":
        from .graph import QueryContext

        source, settings, listener = self.source, self.settings, self.listener
        consent = Consent(
            client, settings.yes, settings.table_tokens <= 0, self._confirm, not settings.thrift
        )
        self._buyer = ColumnBuyer(source, folder, client, listener, consent, settings)
        filler = self._buyer.filler
        planner = Planner(source, folder, client, listener, settings, self._notes_for, filler)
        tables = RunTables(planner, self._buyer)
        self._stack.callback(tables.close)
        self._context = QueryContext(
            client, settings, source.profile, planner, tables, source.reference, checker
        )
        return self._context

    def _numbered(self, questions: Sequence[UserQuestion]) -> dict[str, int]:
        """Questions are numbered in the order of asking, before any is answered."""
        if self._folder is None:
            return {}
        self._numbers = self._numbers or answer_numbers(self._folder)
        if new := [q.said for q in questions if q.said not in self._numbers]:
            self._folder.write_json("questions.json", list(dict.fromkeys([*self._numbers, *new])))
            self._numbers = answer_numbers(self._folder)
        return self._numbers
