"""`ask`: answer questions on a text or a table, and check each answer with SQL."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import polars as pl

from ..agents.llm.prompt import Prompt
from ..agents.llm.settings import LLM
from ..agents.llm.tokens import CostCounter, Estimate
from ..agents.questions.conversation import UserQuestion
from ..agents.questions.settings import AskSettings, Extraction, RowPer
from ..graph.ask.concurrency import each
from ..graph.ask.consent import Confirm
from ..graph.ask.extraction import TablePlan
from ..graph.ask.graph import QueryContext, answer_question, prepare
from ..graph.ask.job import TextOptions
from ..graph.ask.layouts import rehearsed
from ..graph.ask.output import answers_table, write_result, write_wider
from ..graph.ask.planning import Planner
from ..graph.ask.sources import OpenedSource, open_source
from ..graph.llm_job import Job, default_llm, required
from ..store.base.errors import InputError
from ..store.base.events import Listener, Notice, warn
from ..store.base.settings import document
from ..store.base.wording import option_name
from ..store.files.atomic import PathLike
from ..store.runs.run_folder import RunFolder
from ..store.tables.options import DateOrder, DecimalMark, ReadOptions
from ..store.tables.source import open_table
from ..store.text.built_table import (
    check_table_and_folder,
    write_plain_table,
)
from ..store.text.columns import ColumnsLike
from ..store.text.documents import TABLE_SUFFIXES, read_text
from ..tools.answers.answer import Answer, AnswerStep, answer_numbers, write_answer
from ..tools.answers.findings import findings
from ..tools.answers.table_set import TableSet
from ..tools.sql.guard import SqlError
from .blocking import blocking

_LONGEST_QUESTION = 2000


@dataclass(frozen=True, kw_only=True)
class AskOptions:
    """The questions, how they are put, and where the result goes."""

    question: str | Sequence[str] | None = None
    file: Path | None = None
    sql: str | None = None
    also: Any = None
    reference: Any = None
    follow_up: bool = False
    after: Answer | None = None
    out: PathLike | None = None
    escape: bool = True
    settings: AskSettings = field(default_factory=AskSettings)
    confirm: Confirm | None = None

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.question, self.file, self.sql)) > 1:
            raise InputError(
                f"Give only one of a question, a file of them and {option_name('sql')}."
            )
        if self.follow_up and self.single:
            raise InputError(
                f"{option_name('follow_up')} reads several questions as one conversation, and "
                "there is only one."
            )
        if not isinstance(self.after, Answer | None):
            raise InputError(f"after= takes an earlier answer; got {type(self.after).__name__}.")

    @property
    def single(self) -> bool:
        return isinstance(self.question, str) or self.sql is not None

    @property
    def is_empty(self) -> bool:
        return self.question is None and self.file is None and self.sql is None

    def questions(self, listener: Listener) -> list[str]:
        if self.is_empty:
            raise InputError(
                "Give a question in quotes, --questions FILE or --sql QUERY. With none, `ask` "
                "holds a conversation, but only on a terminal."
            )
        given = _read_questions(self.file, listener) if self.file else self.question or []
        questions = [given] if isinstance(given, str) else list(given)
        if not questions or not all(isinstance(q, str) and q.strip() for q in questions):
            raise InputError(
                f"{self.file or 'The list'} holds no question, or an empty one."
                if not self.single
                else "The question is empty."
            )
        if any(len(question) > _LONGEST_QUESTION for question in questions):
            raise InputError(
                f"A question can have up to {_LONGEST_QUESTION:,} characters. The text to ask "
                "about goes first, as the source."
            )
        return [question.strip().encode(errors="replace").decode() for question in questions]

    def open(self, source: TextOptions, listener: Listener) -> OpenedSource:
        today = self.settings.today
        opened = open_source(source, listener, also=self.also, today=today, sql=self.sql)
        if self.reference is not None:
            opened = opened.with_reference(self.reference, source.options, listener)
        if self.out is not None:
            check_table_and_folder(self.out, [*source.inputs(), *opened.paths, self.file])
        return opened


async def aask(
    source: Any = None,
    question: str | Sequence[str] | None = None,
    *,
    llm: LLM | None = None,
    sql: str | None = None,
    also: Any = None,
    reference: Any = None,
    recall: str | None = None,
    after: Answer | None = None,
    follow_up: bool = False,
    today: date | str | None = None,
    requests_only: bool = False,
    yes: bool = False,
    columns: ColumnsLike | None = None,
    key: str | None = None,
    text_column: str | None = None,
    id: str | None = None,
    keep: Sequence[str] = (),
    corrections: Any = None,
    limit: int | None = None,
    row_per: RowPer | None = None,
    rows_are: str | None = None,
    merge: Sequence[str] = (),
    chunk_size: int = Extraction.chunk_size,
    small_model: bool = False,
    drop_unsupported: bool = False,
    table_tokens: int = AskSettings.table_tokens,
    sheet: str | None = None,
    table: str | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    encoding: str | None = None,
    header: bool = True,
    out: PathLike | None = None,
    run: PathLike | None = None,
) -> Any:
    """An `Answer` to a question, or a list of them to a list of questions, asked concurrently.

    The keywords that are not listed say how a table is built from text, as for `tabulate`.

    Args:
        source: A table (a path, a frame, or what `tabulate` returned), a database, a workbook, a
            folder of tables, a mapping of names to tables, or anything that `tabulate` takes.
        question: One, or a list.
        llm: By default, the one that TABTHINK_LLM names.
        sql: Your own SELECT, which is run in place of a question, with no LLM.
        also: More files, or a mapping of names to tables.
        reference: A trusted table on which the query is run too.
        recall: In place of a source, a topic whose table comes from the LLM's own knowledge.
        after: The answer that the question follows up.
        follow_up: Read a list of questions as one conversation.
        {settings}
        out: Where to write the result.
        run: The run folder, from which the same call resumes.

    Example:
        >>> ask({"sales": sales, "shops": shops}, "Which shop sold most?", llm=llm).answer
        >>> ask("sales.csv", sql="SELECT sum(amount) FROM data").answer
    """
    if recall is not None and question is None and sql is None:
        source, question = None, source
    keywords = dict(locals())
    if question is None and sql is None:
        raise InputError("Give a question, a list of them, or sql=.")
    asking = AskOptions(
        question=question,
        sql=sql,
        also=also,
        reference=reference,
        follow_up=follow_up,
        after=after,
        out=out,
        settings=AskSettings.from_keywords(keywords),
    )

    def job() -> Job:
        return Job(required(llm or default_llm()), run, warn)

    given = TextOptions.of(source, **keywords)
    answers = await (
        ask_source(given, asking, job()) if sql is None else run_own_sql(given, asking, job, warn)
    )
    if not answers[0].complete:
        warn(Notice(answers[0].warnings[0], "warning"))
    return answers[0] if asking.single else answers


document(aask, AskSettings, ReadOptions)
ask = blocking(aask)


@dataclass
class AskRun:
    """A run that is open for questions."""

    folder: RunFolder
    context: QueryContext
    planner: Planner

    def number(self, questions: Sequence[UserQuestion]) -> dict[str, int]:
        """Questions are numbered in the order of asking, before any is answered."""
        numbers = answer_numbers(self.folder)
        if new := [q.said for q in questions if q.said not in numbers]:
            self.folder.write_json("questions.json", list(dict.fromkeys([*numbers, *new])))
        return answer_numbers(self.folder) if new else numbers

    async def answer(self, question: UserQuestion, number: int | None = None) -> Answer:
        number = self.number([question])[question.said] if number is None else number
        found = await answer_question(question.text, self.context, question.earlier)
        found.number, found.run, found.usage = number, self.folder.path, self.context.client.usage
        write_answer(self.folder, found)
        return found


@asynccontextmanager
async def open_ask_run(opened: OpenedSource, asking: AskOptions, job: Job) -> AsyncIterator[AskRun]:
    settings, profile = asking.settings, opened.extraction.profile
    async with job.start("ask", opened.identity(), {}) as (folder, client):
        planner = Planner(opened, folder, client, job.listener, settings, asking.confirm)
        context = QueryContext(client, planner.base, settings, profile, opened.reference, planner)
        with context, opened.reference or nullcontext():
            yield AskRun(folder, context, planner)


async def ask_source(source: TextOptions, asking: AskOptions, job: Job) -> list[Answer]:
    listener, earlier = job.listener, asking.after.conversation() if asking.after else []
    texts, opened = asking.questions(listener), asking.open(source, listener)
    async with open_ask_run(opened, asking, job) as run:
        answers: list[Answer] = []
        questions = [UserQuestion(text, earlier) for text in texts]
        if asking.follow_up:
            run.planner.expect(accumulate([questions[0].said, *texts[1:]], "{}\n{}".format))
            for text in texts:
                answers.append(await run.answer(UserQuestion(text, earlier)))
                earlier = answers[-1].conversation()
        else:
            run.planner.expect(question.said for question in questions)
            numbers, client = run.number(questions), run.context.client
            answers = await each(
                questions, lambda q: run.answer(q, numbers[q.said]), "Answering", client, listener
            )
        for found in answers:
            found.usage = run.context.client.usage
        _write(answers, asking, (await run.context.prepared(questions[0])).tables, listener)
        if asking.out is not None and run.planner.wider is not None:
            inputs = [*source.inputs(), *opened.paths, asking.file]
            write_wider(run.planner.wider, Path(asking.out), inputs, asking.escape, listener)
    return answers


async def run_own_sql(
    source: TextOptions, asking: AskOptions, job: Callable[[], Job], listener: Listener
) -> list[Answer]:
    """`job` is called for only if the table must first be built from text, or merged."""
    opened, sql = asking.open(source, listener), asking.sql or ""
    tables = opened.content
    run: dict[str, Any] = {}
    if opened.needs_llm or isinstance(tables, TablePlan):
        async with open_ask_run(opened, asking, job()) as started:
            tables = await started.planner.with_every_column()
            run = {"usage": started.context.client.usage}
    with tables:
        try:
            result = await asyncio.to_thread(tables.run_sql, sql)
        except SqlError as error:
            raise InputError(str(error)) from None
    answer = Answer(
        question=sql,
        status="sql_only",
        reason="The query is your own, so no LLM was asked.",
        complete=not tables.gaps,
        reading=tables.reading,
        steps=[AnswerStep(name="run_sql", summary=result.sql)],
        **findings(tables, result, None),
        **run,
    )
    if opened.reference is not None:
        with opened.reference:
            await asyncio.to_thread(opened.reference.check, answer, result, tables)
    _write([answer], asking, tables, listener)
    return [answer]


def estimate_answers(source: TextOptions, asking: AskOptions, job: Job) -> Estimate:
    questions = asking.questions(job.listener) if asking.sql is None else []
    opened, most = asking.open(source, job.listener), asking.settings.table_tokens
    journal, texts = job.journal("ask", opened.identity()), opened.content
    prompts: Iterable[Prompt[Any]] = ()
    if isinstance(texts, TablePlan):
        identity = {**job.llm.identity(), **opened.identity()}
        texts, prompts = rehearsed(texts, questions, identity, journal, job.llm)
        opened = replace(opened, content=texts)
        if questions and most > 0:
            job.listener(
                Notice(f"Each call for a question also sends the table, up to {most:,} tokens.")
            )
    prepared = prepare(opened.for_dry_run(), asking.settings, source.extraction.profile)
    if questions and prepared.texts:
        job.listener(Notice("This leaves out the calls for any column that a question adds."))
    counter = CostCounter(job.llm, journal)
    for prompt in chain(prompts, *map(prepared.prompts, questions)):
        counter.add(prompt)
    return counter.result({"questions": len(questions)})


def _read_questions(path: Path, listener: Listener) -> list[str]:
    if path.suffix.lower() in TABLE_SUFFIXES:
        raw = open_table(path, listener=listener).read()
        return raw.cells(raw.find("question")).drop_nulls().cast(pl.String).to_list()
    lines = (line.strip() for line in read_text(path, listener).split("\n"))
    return [line for line in lines if line and (line[0] != "#" or line[-1] == "?")]


def _write(answers: list[Answer], asking: AskOptions, tables: TableSet, listener: Listener) -> None:
    if asking.out is not None and asking.single:
        write_result(Path(asking.out), answers[0], tables, asking.escape, listener)
    elif asking.out is not None:
        write_plain_table(
            asking.out, answers_table(answers), escape=asking.escape, listener=listener
        )
        answers[-1].out = Path(asking.out)
