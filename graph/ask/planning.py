"""Giving each question the table that it needs, and buying no column twice."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from ...agents.llm.client import Client
from ...agents.questions.conversation import UserQuestion
from ...agents.questions.settings import AskSettings
from ...agents.questions.table_planner import Readable, plan_addition
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import option_name
from ...store.runs.run_folder import RunFolder
from ...store.text.built_table import BuiltTable, read_run_table
from ...tools.answers.queried_table import QueriedTable
from ...tools.answers.table_set import TableSet
from ...tools.answers.widening import (
    Scope,
    free_text_columns,
    unread_rows,
    widened,
    with_columns,
    with_earlier_columns,
    with_texts,
)
from ...tools.extraction.assembly import Mention, Rules, fill
from ...tools.extraction.claims import Claim
from ...tools.extraction.corrections import correct
from ...tools.extraction.plans import Addition, Plans, QuestionPlan
from ...tools.extraction.readings import Item, items_of
from ...tools.sql.query import Query, QueryError
from .column_filling import ColumnFiller
from .consent import Confirm, Consent
from .extraction import TablePlan
from .layouts import choose_layout, known_layout, laid_out
from .recall import topic_corpus
from .reconciling import weigh_parts
from .sources import OpenedSource

_QUESTIONS_IN_A_PLAN, _SAMPLED_TEXTS = 20, 1000


def readables(tables: TableSet, *, samples: bool = False) -> list[Readable]:
    """The texts from which columns can be added. No withheld column is among them."""
    found = []
    for name, queried in tables.tables.items():
        if queried.built is not None and queried.built.about.recalled:
            continue
        texts: dict[str | None, pl.Series]
        if queried.built is not None:
            texts = {None: queried.built.texts["text"]}
        else:
            texts = {column: queried.table.frame[column] for column in free_text_columns(queried)}
        for column, cells in texts.items():
            spread = cells.drop_nulls().gather_every(1 + len(cells) // _SAMPLED_TEXTS)
            found.append(Readable(name, column, spread.to_list() if samples else ()))
    return found


@dataclass
class Planner:
    """A question sees the first table and its own columns, so asking it again costs nothing."""

    source: OpenedSource
    folder: RunFolder
    client: Client
    listener: Listener
    settings: AskSettings
    confirm: Confirm | None = None

    def __post_init__(self) -> None:
        self.plans = Plans.read(self.folder.path)
        self.wider: BuiltTable | None = None
        """The table with all its added columns, once a question has needed one."""
        self._filler = ColumnFiller(self.folder)
        self._expected: list[str] = []
        self._base: TableSet | None = None
        self._widened: dict[tuple[Addition, ...], TableSet] = {}
        private = self.settings.table_tokens <= 0
        self._consent = Consent(self.client, self.settings.yes, private, self.confirm)
        self._planning, self._building = asyncio.Lock(), asyncio.Lock()

    def expect(self, questions: Iterable[str]) -> None:
        """Questions that are planned together have their texts read once."""
        self._expected += questions

    async def plan(self, question: UserQuestion, *, asked_for: bool) -> QuestionPlan | None:
        """Texts are planned for before any query; a table only if the query's writer asks."""
        said, texts = question.said, self.source.content
        is_open = isinstance(texts, TablePlan) and texts.columns is None and not texts.topic
        if asked_for or (is_open and said not in self.plans.questions):
            async with self._planning:
                if asked_for:
                    await self._plan_addition(question, [said], asked_for=True)
                elif said not in self.plans.questions:
                    waiting = (q for q in self._expected if q not in self.plans.questions)
                    batch = list(dict.fromkeys([said, *waiting]))[:_QUESTIONS_IN_A_PLAN]
                    await self._lay_out(batch)
                    if said not in self.plans.questions and self._may_add:
                        await self._plan_addition(question, batch, asked_for=False)
        return self.plans.questions.get(said)

    def may_ask(self, question: UserQuestion) -> bool:
        """Whether the query's writer may still ask for columns."""
        return (
            self._may_add and not self.plans.questions.get(question.said, QuestionPlan()).asked_for
        )

    async def base(self) -> TableSet:
        """The tables as they were given, or as the texts were first built."""
        async with self._building:
            if self._base is None:
                await self._lay_out([])
                source, added = self.source, {name for _, name in self.plans.added()}
                own = [c for c in source.corrections if c.column.lower() not in added]
                source = replace(source, corrections=own)
                if isinstance(source.content, TablePlan) and self.plans.layout is not None:
                    source = replace(source, content=laid_out(source.content, self.plans.layout))
                if isinstance(source.content, TablePlan) and source.content.topic:
                    corpus = topic_corpus(source.content.topic, self._expected)
                    source = replace(source, content=replace(source.content, corpus=corpus))
                tables = await source.tables(None, self.client, self.listener, self._filler)
                built = None if tables.main is None else tables.tables[tables.main].built
                if built is not None:
                    self._keep(built)
                self._base = tables
            return self._base

    async def tables_for(self, question: UserQuestion) -> TableSet:
        """With the columns of the question, and of those that it follows up."""
        turns = [*(turn.question for turn in question.earlier), question.text]
        plans = (self.plans.questions.get("\n".join(turns[: n + 1])) for n in range(len(turns)))
        additions = tuple(dict.fromkeys(a for plan in plans if plan for a in plan.additions))
        return await self._with(additions)

    async def with_every_column(self) -> TableSet:
        """For the user's own SQL, which may come from any of the run's answers."""
        tables = await self.base()
        if tables.main is None or tables.tables[tables.main].built is None:
            return tables
        kept = read_run_table(self.folder)
        assert kept is not None
        return tables.replaced(tables.main, widened(tables.tables[tables.main], kept))

    @property
    def _may_add(self) -> bool:
        return self.source.extraction.profile.adds_columns

    async def _lay_out(self, questions: Sequence[str]) -> None:
        texts, plans, llm = self.source.content, self.plans, self.client.llm
        if not isinstance(texts, TablePlan) or texts.topic:
            return
        if plans.layout is None:
            plans.layout = known_layout(texts, self.folder.identity, self.client.journal, llm)
        if plans.layout is None:
            plans.layout, call = await choose_layout(texts, questions, self.client, self.listener)
            planned = QuestionPlan(summary=plans.layout.summary, call=call)
            plans.questions |= dict.fromkeys(questions, planned)
        plans.write(self.folder)
        self.client.journal.borrow(plans.layout.lender)

    async def _plan_addition(
        self, question: UserQuestion, batch: Sequence[str], *, asked_for: bool
    ) -> None:
        tables = await self.tables_for(question)
        offered = readables(tables, samples=self.settings.table_tokens > 0)
        reply = await self.client.ask(plan_addition(batch, tables, offered, self.plans.added()))
        summary = f"The LLM planned no usable columns: {reply.detail.rstrip('.')}."
        if (addition := reply.value) is None:
            self.listener(Notice(summary, "warning"))
            return
        for said in batch:
            earlier = self.plans.questions.get(said, QuestionPlan()).additions
            self.plans.questions[said] = QuestionPlan(
                additions=[*earlier, *[addition] * bool(addition.columns)],
                asked_for=asked_for,
                summary=addition.summary,
                call=reply.key,
            )
        self.plans.write(self.folder)

    async def _with(self, additions: tuple[Addition, ...]) -> TableSet:
        if not additions:
            return await self.base()
        if additions not in self._widened:
            tables = await self._with(additions[:-1])
            async with self._building:
                if additions not in self._widened:
                    self._widened[additions] = await self._add(tables, additions[-1])
        return self._widened[additions]

    async def _add(self, tables: TableSet, addition: Addition) -> TableSet:
        columns, settings = addition.columns, self.source.extraction
        queried, scope = _scope(tables, addition)
        built = with_texts(queried, addition.text_column, self.client.llm.name)
        size = (self.plans.layout and self.plans.layout.chunk_size) or settings.chunk_size
        items = items_of(built, unread_rows(built, columns, scope), size)
        read_before = isinstance(self.source.content, TablePlan) and addition.table == tables.main
        calls = self._filler.to_buy(columns, items, size)
        self._consent.require(addition, calls, read_before=read_before)
        found, failures = await self._filler.fill(columns, items, size, self.client, self.listener)
        claims = await self._by_row(found, addition, len(built))
        values, cells = fill(columns, claims, Rules(settings.drop_unsupported))
        about = built.about.model_copy(update={"failures": (*built.about.failures, *failures)})
        built = with_columns(replace(built, about=about), columns, values, cells, scope)
        names = {column.name.lower() for column in columns}
        if corrections := [c for c in self.source.corrections if c.column.lower() in names]:
            built = correct(built, corrections, self.listener)
        self.wider = self._keep(built)
        return tables.replaced(addition.table, widened(queried, built))

    async def _by_row(
        self, found: dict[Item, list[Claim]], addition: Addition, rows: int
    ) -> list[list[Claim]]:
        mentions = [
            Mention(item.row, tuple(claims), item.reading.chunk.document.id)
            for item, claims in found.items()
        ]
        claims: list[list[Claim]] = [[] for _ in range(rows)]
        for mention in await weigh_parts(mentions, addition.columns, self.client, self.listener):
            claims[mention.document] += mention.claims
        return claims

    def _keep(self, built: BuiltTable) -> BuiltTable:
        kept = with_earlier_columns(built, read_run_table(self.folder))
        kept.keep_in(self.folder)
        return kept


def _scope(tables: TableSet, addition: Addition) -> tuple[QueriedTable, Scope]:
    """The table that gets the columns, and the rows that meet the ordinary conditions."""
    column, where = addition.text_column, addition.where
    try:
        if (queried := tables.tables.get(addition.table)) is None:
            raise QueryError(f"There is no table {addition.table!r}.")
        queried = queried.load_whole() if queried.load_whole else queried
        rows = queried.engine.run(Query(kind="count", where=where)).rows
    except QueryError as error:
        raise InputError(
            f"The run's plan for this question no longer fits. {error} Give the same tables and "
            f"options as before, or choose another {option_name('run')}."
        ) from None
    source = "Read from the texts" if column is None else f"Judged from {column!r}"
    return queried, Scope(rows, source, where)
