"""The tables of a run: the first ones, and those that have a question's own columns."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...agents.llm.prompt import Prompt
from ...agents.questions import answerer
from ...agents.questions.conversation import UserQuestion
from ...agents.questions.request_writer import RequestWriter
from ...agents.questions.settings import AskSettings, Profile
from ...agents.questions.table_description import TableDescription
from ...agents.questions.table_planner import offer_name
from ...store.base.events import Notice
from ...store.text.built_table import read_run_table
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...store.text.run_tables import reserve_table_folder
from ...tools.answers.table_set import TableSet
from ...tools.answers.widening import widened
from ...tools.extraction.plans import Addition
from ...tools.sql.compiler import TABLE_NAME
from .columns import ColumnBuyer
from .extraction import TablePlan
from .planning import Planner, readables
from .sources import OpenedSource


@dataclass(frozen=True)
class Prepared:
    """Some tables, with the parts of the prompts that all their questions share."""

    tables: TableSet
    description: TableDescription
    writer: RequestWriter
    has_checker: bool
    """Whether a second model's query takes the place of the LLM's own answer."""

    @cached_property
    def texts(self) -> list[str]:
        """What the writer may ask to have read for more columns."""
        offered = readables(self.tables) if self.writer.profile.adds_columns else ()
        return [offer_name(self.tables, readable) for readable in offered]

    def own_answer(self, question: UserQuestion) -> Prompt[answerer.OwnAnswer] | None:
        """None if the rows do not fit in a prompt."""
        if self.has_checker or self.description.rows is None:
            return None
        today, profile = self.tables.today, self.writer.profile
        return answerer.answer_from_table(self.description, question, today, profile)

    def prompts(self, asked: UserQuestion) -> Iterator[Prompt[Any]]:
        """What a dry run counts: the calls of a question that needs no second try."""
        request = self.writer.request(asked, texts=self.texts)
        yield from filter(None, [request, self.own_answer(asked)])


def prepare(tables: TableSet, settings: AskSettings, profile: Profile) -> Prepared:
    description = TableDescription(tables, settings.table_tokens)
    writer = RequestWriter(tables, description, profile, settings)
    return Prepared(tables, description, writer, settings.checker is not None)


class RunTables:
    """Each set of tables is made once. Closing ends the processes that run SQL on them."""

    def __init__(self, planner: Planner, buyer: ColumnBuyer) -> None:
        self._planner, self._buyer = planner, buyer
        self._made: dict[tuple[Addition, ...], TableSet] = {}
        self._prepared: dict[TableSet, Prepared] = {}
        self._whole: dict[int, TableSet] = {}
        """With every column, by how many sets had been made by then."""
        self._asking: list[UserQuestion] = []
        self._lock = asyncio.Lock()

    async def tables_for(self, question: UserQuestion) -> TableSet:
        return await self._with(self._planner.additions(question))

    async def prepared(self, question: UserQuestion) -> Prepared:
        if (tables := await self.tables_for(question)) not in self._prepared:
            planner = self._planner
            self._prepared[tables] = prepare(tables, planner.settings, planner.source.profile)
        return self._prepared[tables]

    async def with_every_column(self) -> TableSet:
        """For the user's own SQL, which may come from any of the run's answers."""
        tables = await self._with(())
        if tables.main is None or tables.tables[tables.main].built is None:
            return tables
        if (made := len(self._made)) not in self._whole:
            folder = self._buyer.folder
            kept = read_run_table(folder, reserve_table_folder(folder, tables.main))
            assert kept is not None
            main = widened(tables.tables[tables.main], kept)
            self._whole[made] = tables.replaced(tables.main, main)
        return self._whole[made]

    @contextmanager
    def asking(self, question: UserQuestion) -> Iterator[None]:
        """Afterwards, end the processes that no open question needs, or they would pile up."""
        self._asking.append(question)
        try:
            yield
        finally:
            self._asking.remove(question)
            for additions in self._made.keys() - {(), *map(self._planner.additions, self._asking)}:
                self._made[additions].close()

    def close(self) -> None:
        for tables in (*self._made.values(), *self._whole.values()):
            tables.close()

    async def _with(self, additions: tuple[Addition, ...]) -> TableSet:
        if additions not in self._made:
            before = await self._with(additions[:-1]) if additions else None
            async with self._lock:
                if additions not in self._made:
                    made = self._first() if before is None else self._add(before, additions[-1])
                    self._made[additions] = await made
        return self._made[additions]

    async def _first(self) -> TableSet:
        source, buyer = await self._planner.first_source(), self._buyer
        plan, thrift = source.content, self._planner.settings.thrift
        if thrift and isinstance(plan, TablePlan):
            if plan.batched and plan.columns and not (plan.key or plan.merge):
                return await self._judged_later(source, plan, plan.columns)
            told = f"{thrift} is for texts that are one row each, so all are read for the table."
            buyer.listener(Notice(told))
        tables = await source.tables(buyer.client, buyer.listener, buyer.filler)
        if tables.main is not None and (built := tables.tables[tables.main].built) is not None:
            buyer.keep(built, tables.main)
        return tables

    async def _judged_later(
        self, source: OpenedSource, plan: TablePlan, columns: tuple[ColumnSpec, ...]
    ) -> TableSet:
        """A row for each text takes no call, and its columns are then added as to any table."""
        bare = replace(
            source, content=replace(plan, columns=(), named_by=SOURCE_ID), corrections=()
        )
        tables = await bare.tables(self._buyer.client, self._buyer.listener, self._buyer.filler)
        return await self._add(tables, Addition(table=TABLE_NAME, columns=columns))

    async def _add(self, tables: TableSet, addition: Addition) -> TableSet:
        return await self._buyer.add(tables, addition, self._planner.chunk_size)
