"""Buying the columns that a question adds: consent, the LLM's findings, and corrections."""

from dataclasses import dataclass, replace

from ...agents.llm.client import Client
from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.base.wording import option_name
from ...store.runs.run_folder import RunFolder
from ...store.text.built_table import BuiltTable, read_run_table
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
from ...tools.extraction.assembly import Mention, Rules, fill
from ...tools.extraction.claims import Claim
from ...tools.extraction.corrections import correct
from ...tools.extraction.plans import Addition
from ...tools.extraction.readings import Item, items_of
from ...tools.sql.query import Query, QueryError
from .column_filling import ColumnFiller
from .consent import Consent
from .extraction import TablePlan
from .reconciling import weigh_parts
from .sources import OpenedSource


@dataclass
class ColumnBuyer:
    source: OpenedSource
    folder: RunFolder
    client: Client
    listener: Listener
    consent: Consent

    def __post_init__(self) -> None:
        self.filler = ColumnFiller(self.folder)
        self.wider: BuiltTable | None = None
        """The table with all its added columns, once a question has needed one."""

    async def add(self, tables: TableSet, addition: Addition, size: int) -> TableSet:
        """`size` is the most characters of text in one request."""
        columns = addition.columns
        queried, scope = _scope(tables, addition)
        built = with_texts(queried, addition.text_column, self.client.llm.name)
        items = items_of(built, unread_rows(built, columns, scope), size)
        read_before = isinstance(self.source.content, TablePlan) and addition.table == tables.main
        calls = self.filler.to_buy(columns, items, size)
        self.consent.require(addition, calls, read_before=read_before)
        found, failures = await self.filler.fill(columns, items, size, self.client, self.listener)
        claims = await self._by_row(found, addition, len(built))
        values, cells = fill(columns, claims, Rules(self.source.text.keep_unsupported))
        about = built.about.model_copy(update={"failures": (*built.about.failures, *failures)})
        built = with_columns(replace(built, about=about), columns, values, cells, scope)
        names = {column.name.lower() for column in columns}
        if corrections := [c for c in self.source.corrections if c.column.lower() in names]:
            built = correct(built, corrections, self.listener)
        self.wider = self.keep(built, addition.table)
        return tables.replaced(addition.table, widened(queried, built))

    def keep(self, built: BuiltTable, name: str) -> BuiltTable:
        """Store a table in the run, with the columns that other questions added."""
        place = reserve_table_folder(self.folder, name)
        kept = with_earlier_columns(built, read_run_table(self.folder, place))
        kept.keep_in(self.folder, place)
        return kept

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


def _scope(tables: TableSet, addition: Addition) -> tuple[QueriedTable, Scope]:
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
    return queried, Scope(rows, source, where)
