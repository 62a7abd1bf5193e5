"""Deciding what a row is and which columns each question needs, once for a run."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from ...agents.llm.client import Client
from ...agents.questions.conversation import UserQuestion
from ...agents.questions.settings import AskSettings
from ...agents.questions.table_planner import Readable, plan_addition
from ...store.base.events import Listener, Notice
from ...store.notes import Note
from ...store.runs.run_folder import RunFolder
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...tools.answers.table_set import TableSet
from ...tools.answers.widening import free_text_columns
from ...tools.extraction.plans import Addition, Plans, QuestionPlan
from .column_filling import ColumnFiller
from .columns import scope_of
from .extraction import TablePlan, chunk_size
from .layouts import choose_layout, known_layout, laid_out
from .recall import topic_corpus
from .sources import OpenedSource
from .topics import Topics, is_open_grouping

_QUESTIONS_IN_A_PLAN, _SAMPLED_TEXTS = 20, 1000

TablesFor = Callable[[UserQuestion], Awaitable[TableSet]]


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
    notes_for: Callable[[str], Sequence[Note]]
    filler: ColumnFiller

    def __post_init__(self) -> None:
        self.plans = Plans.read(self.folder.path)
        self._expected: list[str] = []
        self._lock = asyncio.Lock()

    def expect(self, questions: Iterable[str]) -> None:
        """Questions that are planned together have their texts read once."""
        self._expected += questions

    async def plan(
        self, question: UserQuestion, tables_for: TablesFor, *, asked_for: bool
    ) -> QuestionPlan | None:
        """Texts are planned for before any query; a table only if the query's writer asks."""
        said, texts = question.said, self.source.content
        is_open = isinstance(texts, TablePlan) and texts.columns is None and not texts.topic
        if asked_for or (is_open and said not in self.plans.questions):
            async with self._lock:
                if asked_for:
                    await self._plan_addition(await tables_for(question), [said], asked_for=True)
                elif said not in self.plans.questions:
                    waiting = (q for q in self._expected if q not in self.plans.questions)
                    batch = list(dict.fromkeys([said, *waiting]))[:_QUESTIONS_IN_A_PLAN]
                    await self._lay_out(batch)
                    if said not in self.plans.questions and self.source.profile.adds_columns:
                        tables = await tables_for(question)
                        await self._plan_addition(tables, batch, asked_for=False)
        return self.plans.questions.get(said)

    def may_ask(self, question: UserQuestion) -> bool:
        """Whether the query's writer may still ask for columns."""
        plan = self.plans.questions.get(question.said, QuestionPlan())
        return self.source.profile.adds_columns and not plan.asked_for

    def additions(self, question: UserQuestion) -> tuple[Addition, ...]:
        """Those of the question, and of the ones that it follows up."""
        turns = [*(turn.question for turn in question.earlier), question.text]
        plans = (self.plans.questions.get("\n".join(turns[: n + 1])) for n in range(len(turns)))
        return tuple(dict.fromkeys(a for plan in plans if plan for a in plan.additions))

    async def first_source(self) -> OpenedSource:
        """The source with its layout, and without the corrections of added columns."""
        await self._lay_out([])
        content, added = self.source.content, {name for _, name in self.plans.added()}
        if isinstance(content, TablePlan) and self.plans.layout is not None:
            content = laid_out(content, self.plans.layout)
        if isinstance(content, TablePlan) and content.topic:
            content = replace(content, corpus=topic_corpus(content.topic, self._expected))
        own = [c for c in self.source.corrections if c.column.lower() not in added]
        return replace(self.source, content=content, corrections=own)

    async def _lay_out(self, questions: Sequence[str]) -> None:
        texts, plans, llm = self.source.content, self.plans, self.client.llm
        if not isinstance(texts, TablePlan) or texts.topic:
            return
        if plans.layout is None:
            plans.layout = known_layout(texts, self.client.journal, llm)
        if plans.layout is None:
            plans.layout, call = await choose_layout(texts, questions, self.client, self.listener)
            if plans.layout.batched:
                every = pl.Series([document.text for document in texts.documents], dtype=pl.String)
                plans.layout.columns = await self._settled(plans.layout.columns, every, questions)
            planned = QuestionPlan(summary=plans.layout.summary, call=call)
            plans.questions |= dict.fromkeys(questions, planned)
        # Kept, so that a later command cuts the texts alike, and finds the same rows.
        plans.layout.chunk_size = laid_out(texts, plans.layout).under(llm).chunk_size
        plans.write(self.folder)

    @property
    def chunk_size(self) -> int:
        layout = self.plans.layout
        return (layout and layout.chunk_size) or chunk_size(self.source.text, self.client.llm)

    async def _with_settled_values(
        self, addition: Addition, tables: TableSet, questions: Sequence[str]
    ) -> Addition:
        if not any(column.values for column in addition.columns):
            return addition
        queried, scope = scope_of(tables, addition)
        if queried.built is not None:
            ids = queried.built.frame[SOURCE_ID].gather(scope.rows).implode()
            texts = queried.built.texts.filter(pl.col(SOURCE_ID).is_in(ids))["text"]
        else:
            texts = queried.table.frame[addition.text_column or ""].gather(scope.rows)
        columns = await self._settled(addition.columns, texts, questions)
        return addition.model_copy(update={"columns": columns})

    async def _settled(
        self, columns: Sequence[ColumnSpec], texts: pl.Series, questions: Sequence[str]
    ) -> tuple[ColumnSpec, ...]:
        """A column that an earlier question added stays as it is, and so does the user's list."""
        topics = Topics(self.filler, self.client, self.listener, self.settings, self.chunk_size)
        words = " ".join([*questions, *map(str, self.notes_for(" ".join(questions)))])
        earlier = self.plans.added().values()
        return tuple(
            [
                await topics.settle(column, texts, questions)
                if is_open_grouping(column, words) and column not in earlier
                else column
                for column in columns
            ]
        )

    async def _plan_addition(
        self, tables: TableSet, batch: Sequence[str], *, asked_for: bool
    ) -> None:
        offered = readables(tables, samples=self.settings.table_tokens > 0)
        earlier_columns, notes = self.plans.added(), self.notes_for(" ".join(batch))
        reply = await self.client.ask(plan_addition(batch, tables, offered, earlier_columns, notes))
        summary = f"The LLM planned no usable columns: {reply.detail.rstrip('.')}."
        if (addition := reply.value) is None:
            self.listener(Notice(summary, "warning"))
            return
        if self.settings.table_tokens > 0:
            addition = await self._with_settled_values(addition, tables, batch)
        for said in batch:
            earlier = self.plans.questions.get(said, QuestionPlan()).additions
            self.plans.questions[said] = QuestionPlan(
                additions=[*earlier, *[addition] * bool(addition.columns)],
                asked_for=asked_for,
                summary=addition.summary,
                call=reply.key,
            )
        self.plans.write(self.folder)
