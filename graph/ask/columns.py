"""Buying the columns that a question adds: consent, the LLM's findings, and corrections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...agents.llm.client import Client
from ...agents.questions.settings import AskSettings
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import option_name
from ...store.runs.run_folder import RunFolder
from ...store.text.built_table import BuiltTable, read_run_table
from ...store.text.columns import ColumnSpec
from ...store.text.run_tables import reserve_table_folder
from ...tools.answers.queried_table import QueriedTable
from ...tools.answers.table_set import TableSet
from ...tools.answers.widening import (
    Scope,
    unread_rows,
    widened,
    with_columns,
    with_earlier_columns,
    with_texts,
)
from ...tools.extraction.assembly import Rules, fill
from ...tools.extraction.corrections import Correction, correct
from ...tools.extraction.plans import Addition
from ...tools.sql.query import Query, QueryError
from .column_filling import ColumnFiller
from .consent import Consent
from .extraction import TablePlan
from .judging import Filled, Judge
from .learning import LearnedColumn
from .sources import OpenedSource


@dataclass
class ColumnBuyer:
    source: OpenedSource
    folder: RunFolder
    client: Client
    listener: Listener
    consent: Consent
    settings: AskSettings

    def __post_init__(self) -> None:
        self.filler = ColumnFiller(self.folder)
        self.wider: BuiltTable | None = None
        """The table with all its added columns, once a question has needed one."""

    async def add(self, tables: TableSet, addition: Addition, size: int) -> TableSet:
        """`size` is the most characters of text in one request."""
        queried, scope = scope_of(tables, addition)
        judge = Judge(
            with_texts(queried, addition.text_column, self.client.llm.name),
            addition,
            size,
            Rules(self.source.text.keep_unsupported),
            isinstance(self.source.content, TablePlan) and addition.table == tables.main,
            self.filler,
            self.consent,
            self.client,
            self.listener,
        )
        names = {column.name.lower() for column in addition.columns}
        corrections = [c for c in self.source.corrections if c.column.lower() in names]
        built = await self._filled(judge, scope, corrections)
        built = correct(built, corrections, self.listener) if corrections else built
        self.wider = self.keep(built, addition.table)
        return tables.replaced(addition.table, widened(queried, built))

    def keep(self, built: BuiltTable, name: str) -> BuiltTable:
        """Store a table in the run, with the columns that other questions added."""
        place = reserve_table_folder(self.folder, name)
        kept = with_earlier_columns(built, read_run_table(self.folder, place))
        kept.keep_in(self.folder, place)
        return kept

    async def _filled(self, judge: Judge, scope: Scope, fixes: list[Correction]) -> BuiltTable:
        table, columns, settings = judge.table, judge.addition.columns, self.settings
        rows = unread_rows(table, columns, scope)
        if settings.thrift and (obstacle := _obstacle(judge, learns=bool(settings.learn))):
            self.listener(
                Notice(f"Every text is judged in spite of {settings.thrift}: {obstacle}.")
            )
        elif settings.learn:
            rows, learned = judge.with_text(rows), dict(table.about.learned)
            for column, taught in zip(columns, _corrected(judge, scope, fixes), strict=True):
                learner = LearnedColumn(judge, column, settings, self.folder, taught)
                filled, learned[column.name] = await learner.fill(rows)
                table = _with(table, [column], filled, scope, learned=learned)
            return table
        elif settings.sample and settings.sample < len(rows := judge.with_text(rows)):
            filled = await judge.sample(rows, settings.sample, settings.seed)
            drawn = f"{scope.source} for {settings.sample:,} random texts of {len(rows):,}"
            sampled = (*table.about.sampled, *(column.name for column in columns))
            return _with(table, columns, filled, replace(scope, source=drawn), sampled=sampled)
        return _with(table, columns, await judge.every_row(rows), scope)


def _obstacle(judge: Judge, *, learns: bool) -> str | None:
    if not judge.has_a_text_a_row:
        return "a row is not one text"
    for column in judge.addition.columns:
        if column.name in judge.table.frame:
            return f"{column.name} is filled in part already"
        if learns and not column.is_a_choice:
            return f"{column.name} is neither a yes or no nor a category"
    return None


def _with(
    table: BuiltTable, columns: Sequence[ColumnSpec], filled: Filled, scope: Scope, **about: Any
) -> BuiltTable:
    about["failures"] = (*table.about.failures, *filled.failures)
    table = replace(table, about=table.about.model_copy(update=about))
    return with_columns(table, columns, filled.spread(len(table)), filled.cells, scope)


def _corrected(judge: Judge, scope: Scope, fixes: list[Correction]) -> list[dict[int, Any]]:
    """For each column that is yet to be filled, the user's values by row."""
    table, columns = judge.table, judge.addition.columns
    if not fixes:
        return [{} for _ in columns]
    empty = Filled(np.zeros(0, np.int64), *fill(columns, [], judge.rules))
    table = correct(_with(table, columns, empty, scope), fixes, lambda _: None)
    return [
        {row: table.frame[c.name][row] for row in table.cells.filter(column=c.name)["row"]}
        for c in columns
    ]


def scope_of(tables: TableSet, addition: Addition) -> tuple[QueriedTable, Scope]:
    """The table that gets the columns, and the rows that meet the ordinary conditions."""
    column, where = addition.text_column, addition.where
    try:
        if (queried := tables.tables.get(addition.table)) is None:
            raise QueryError(f"There is no table {addition.table!r}.")
        if queried.load_whole is not None:
            queried = queried.load_whole()
        with TableSet.of(queried, tables.today) as alone:
            rows = alone.run_request(Query(kind="count", where=where)).rows
    except QueryError as error:
        raise InputError(
            f"The run's plan for this question no longer fits. {error} Give the same tables and "
            f"options as before, or choose another {option_name('run')}."
        ) from None
    source = "Read from the texts" if column is None else f"Judged from {column!r}"
    return queried, Scope(np.array(rows, np.int64), source, where)
