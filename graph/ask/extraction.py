"""Building a table: every chunk goes to the LLM, and every value is looked up in its text."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...agents.llm.client import Client
from ...agents.llm.prompt import Prompt
from ...agents.llm.settings import LLM
from ...agents.questions.settings import TextSettings
from ...agents.questions.table_builder import Row, TableBuilder, propose_columns, statement
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import counted, listed, option_name
from ...store.tables.names import find_column
from ...store.text.built_table import BuiltTable, Failure, TableMetadata
from ...store.text.columns import ColumnSpec, check_names
from ...store.text.documents import Corpus, Document
from ...tools.extraction.assembly import Mention, Rules, assemble
from ...tools.extraction.chunks import SHORT_CHUNK, Chunk, fitting_size, halves, paragraphs, split
from ...tools.extraction.claims import Grounding
from ...tools.extraction.corrections import Correction, check_corrections, correct
from ...tools.extraction.grounding import SourceText
from ...tools.extraction.merging import merged_table, without_spellings, written_name
from ...tools.extraction.readings import Item, whole_texts
from .column_filling import ColumnFiller, failure_of
from .concurrency import each
from .recall import recall_prompts, recall_table
from .reconciling import check_mergeable, group_spellings, weigh_parts

_STATEMENTS_IN_A_CALL = 40


def chunk_size(settings: TextSettings, llm: LLM | None, listing: Sequence[Document] = ()) -> int:
    """The user's, or what fits the LLM. `listing` are the texts, if each may give many rows."""
    if settings.chunk_size is not None:
        return settings.chunk_size
    limits = [limit for limit in (llm.context, llm.tpm) if limit] if llm else []
    size = fitting_size(min(limits, default=None), listing)
    # A rate says nothing of the context, so it can only lower the size.
    size = size if llm and llm.context else min(size, fitting_size(None))
    return min(size, SHORT_CHUNK) if settings.small_model else size


@dataclass(frozen=True)
class TablePlan:
    """All that decides a built table."""

    corpus: Corpus
    columns: tuple[ColumnSpec, ...] | None = None
    """By default, the LLM proposes them."""
    key: str | None = None
    settings: TextSettings = field(default_factory=TextSettings)
    corrections: Sequence[Correction] = ()
    merge: Sequence[str] = ()
    """The columns whose spellings the LLM groups."""
    named_by: str | None = None
    batched: bool = False
    """Whether each text is a row, and short texts share a call."""
    llm: LLM | None = None
    """Whose context decides the size of a chunk."""

    def under(self, llm: LLM) -> "TablePlan":
        return replace(self, llm=llm)

    @cached_property
    def chunk_size(self) -> int:
        return chunk_size(self.settings, self.llm, () if self.row_per else self.documents)

    @property
    def topic(self) -> str | None:
        """What the LLM recalls rows of, in place of reading them."""
        return self.settings.recall

    @property
    def documents(self) -> list[Document]:
        """The texts within the limit: no other is sent."""
        return self.corpus.documents[: self.settings.limit]

    def identity(self) -> dict[str, Any]:
        """What decides the LLM's replies. Merging and corrections come later, and cost nothing."""
        columns = self.columns and [column.model_dump(mode="json") for column in self.columns]
        deciding = ("row_per", "rows_are", "small_model")
        settings = {name: getattr(self.settings, name) for name in deciding}
        # The default was 3,000 when it was first hashed into folders' names.
        settings["chunk_size"] = self.settings.chunk_size or SHORT_CHUNK
        return {"text": self.corpus.fingerprint(), "columns": columns, **settings}

    def checked(self, columns: tuple[ColumnSpec, ...]) -> "TablePlan":
        """The plan with these columns; InputError if the key or a correction does not fit them."""
        kept = [] if self.corpus.kept is None else self.corpus.kept.columns
        names = [*kept, *(column.name for column in columns)]
        check_names(names, option_name("keep"))
        key = None if self.key is None else find_column(self.key, names, "The table")
        if any(column.many and column.name == key for column in columns):
            raise InputError(f"The key {key!r} is a list. Choose a column with one value a row.")
        merge = [_mergeable(find_column(name, names, "The table"), columns) for name in self.merge]
        written = [written_name(name) for name in dict.fromkeys(merge)]
        check_names([*names, *written], option_name("merge"))
        check_corrections(without_spellings(self.corrections, merge), columns, [*kept, *written])
        batched = self.batched or self._judges_each_text(columns)
        plan = replace(self, columns=columns, key=key, batched=batched)
        return replace(plan, merge=tuple(dict.fromkeys(merge)))

    def _judges_each_text(self, columns: Sequence[ColumnSpec]) -> bool:
        """Yeses and categories alone name no thing, so a table's text is then one row."""
        settings = self.settings
        is_a_row = settings.text_column is not None and not (settings.row_per or settings.rows_are)
        is_a_row |= settings.row_per == "text"
        return is_a_row and not settings.small_model and all(c.is_a_choice for c in columns)

    @property
    def row_per(self) -> str | None:
        return "text" if self.batched else self.settings.row_per

    def without_kept(self, columns: Sequence[ColumnSpec]) -> tuple[ColumnSpec, ...]:
        kept = [] if self.corpus.kept is None else [n.lower() for n in self.corpus.kept.columns]
        return tuple(column for column in columns if column.name.lower() not in kept)

    def pieces(self) -> Iterator["Piece"]:
        row_per = self.row_per
        for number, document in enumerate(self.documents):
            whole = [Chunk(document, 0, len(document.text))]
            for part in paragraphs(document) if row_per == "paragraph" else whole:
                unit = (number, part.start) if row_per else None
                yield from (Piece(number, c, unit) for c in split(part, self.chunk_size))

    def items(self) -> list[Item]:
        return whole_texts(dict(enumerate(self.documents)), self.chunk_size)

    def requests(self, filler: ColumnFiller | None = None) -> Iterator[Prompt[Any]]:
        """What a dry run counts. Columns that are yet to be proposed are taken to be eight."""
        if self.columns is None:
            yield propose_columns(self.documents, self.settings.rows_are)
        columns = self.columns or tuple(ColumnSpec(name=f"column_{n}") for n in range(1, 9))
        if self.topic is not None:
            builder = TableBuilder(columns, self.settings)
            yield from recall_prompts(builder, self.topic, self.settings.limit)
        elif self.batched:
            calls = (filler or ColumnFiller()).to_buy(columns, self.items(), self.chunk_size)
            yield from (call.prompt() for call in calls)
        else:
            builder = TableBuilder(columns, self.settings)
            yield from (builder.rows(SourceText(piece.chunk)) for piece in self.pieces())


def _mergeable(name: str, columns: Sequence[ColumnSpec]) -> str:
    kind = next((column.type for column in columns if column.name == name), None)
    return check_mergeable(name, is_text=kind in ("text", "name"), is_withheld=kind is None)


@dataclass(frozen=True)
class Piece:
    document: int
    chunk: Chunk
    unit: Hashable


async def build_table(
    plan: TablePlan, client: Client, listener: Listener, filler: ColumnFiller | None = None
) -> BuiltTable:
    """Raises StoppedError if the run must stop; a chunk that fails is recorded in the table."""
    columns = (
        await proposed_columns(plan, client, listener) if plan.columns is None else plan.columns
    )
    plan = plan.checked(columns).under(client.llm)
    if plan.topic is not None:
        return await _recalled(plan, columns, client, listener)
    if plan.batched:
        outcomes = await _read_in_batches(plan, filler or ColumnFiller(), client, listener)
    else:
        outcomes = await _read_each_chunk(plan, client, listener)
    mentions = [outcome for outcome in outcomes if isinstance(outcome, Mention)]
    if plan.settings.profile.asks_for_evidence:
        mentions = await weigh_parts(mentions, columns, client, listener)
    claims, merged = [claim for mention in mentions for claim in mention.claims], {}
    for name in plan.merge:
        values = (claim.value for claim in claims if claim.column == name)
        merged[name] = await group_spellings(name, values, plan.corrections, client, listener)
    documents = plan.documents
    about = TableMetadata(
        columns=columns,
        key=plan.key,
        llm=client.llm.name,
        reading=plan.corpus.reading,
        texts=len(documents),
        unread=len(plan.corpus.documents) - len(documents),
        failures=tuple(outcome for outcome in outcomes if isinstance(outcome, Failure)),
        rows_are=plan.settings.rows_are,
        row_per=plan.row_per,
        named_by=plan.named_by,
        unreadable=dict(plan.corpus.unread),
    )
    table = assemble(mentions, plan.corpus, about, Rules(plan.settings.keep_unsupported, merged))
    table = merged_table(table, merged)
    corrections = without_spellings(plan.corrections, plan.merge)
    return correct(table, corrections, listener) if corrections else table


async def _recalled(
    plan: TablePlan, columns: tuple[ColumnSpec, ...], client: Client, listener: Listener
) -> BuiltTable:
    about = TableMetadata(
        columns=columns,
        key=plan.key,
        llm=client.llm.name,
        reading=plan.corpus.reading,
        texts=0,
        rows_are=plan.settings.rows_are,
        recalled=plan.topic,
    )
    builder = TableBuilder(columns, plan.settings)
    table = await recall_table(builder, about, plan.settings.limit, client, listener)
    return correct(table, plan.corrections, listener) if plan.corrections else table


async def _read_each_chunk(
    plan: TablePlan, client: Client, listener: Listener
) -> list[Mention | Failure]:
    reader = _Reader(TableBuilder(plan.columns or (), plan.settings), client)
    pieces = list(plan.pieces())
    results = await each(pieces, reader.read, "Reading text", client, listener)
    heard = {piece.document for piece, result in zip(pieces, results, strict=True) if result}
    if silent := [d.id for number, d in enumerate(plan.documents) if number not in heard]:
        listener(
            Notice(f"{counted(len(silent), 'text')} gave no row: {listed(silent, len(silent))}.")
        )
    return [outcome for result in results for outcome in result]


async def _read_in_batches(
    plan: TablePlan, filler: ColumnFiller, client: Client, listener: Listener
) -> list[Mention | Failure]:
    found, failures = await filler.fill(
        plan.columns or (), plan.items(), plan.chunk_size, client, listener
    )
    lost = {(failure.source_id, failure.start) for failure in failures}
    mentions = [
        Mention(row, tuple(claims), row)
        for (reading, row), claims in found.items()
        if (reading.chunk.document.id, reading.chunk.start) not in lost
    ]
    return [*mentions, *failures]


async def proposed_columns(
    plan: TablePlan, client: Client, listener: Listener
) -> tuple[ColumnSpec, ...]:
    reply = await client.ask(propose_columns(plan.documents, plan.settings.rows_are))
    if reply.value is None:
        raise InputError(
            f"The LLM proposed no usable columns ({reply.detail.rstrip('.')}). Name them with "
            f"{option_name('columns', 'name,club,number:int')}, for example."
        )
    columns = plan.without_kept(reply.value)
    spelled = ",".join(f"{column.name}:{column.type_name}" for column in columns)
    listener(Notice(f"The LLM proposed {option_name('columns', spelled)}"))
    return columns


@dataclass(frozen=True)
class _Reader:
    builder: TableBuilder
    client: Client

    async def read(self, piece: Piece) -> list[Mention | Failure]:
        source, chunk = SourceText(piece.chunk), piece.chunk
        parts = halves(chunk)
        reply = await self.client.ask(replace(self.builder.rows(source), divisible=bool(parts)))
        if reply.too_long and parts:
            # One after the other, so that a model for which no part is short enough shows early.
            results = [await self.read(replace(piece, chunk=part)) for part in parts]
            return [outcome for result in results for outcome in result]
        if reply.value is None:
            return [failure_of(chunk, reply)]
        rows, settings = reply.value, self.builder.settings
        grounding = Grounding(source, rows, self.builder.columns, reply.key)
        asks = settings.profile.asks_for_evidence
        failed = await self._ask_for_evidence(source, rows, grounding) if asks else []
        kept = (row for row in grounding.claims if row or settings.row_per == "text")
        # Without its evidence, a true value would be dropped.
        lost = [] if settings.keep_unsupported else failed[:1]
        return [*(Mention(piece.document, tuple(row), piece.unit) for row in kept), *lost]

    async def _ask_for_evidence(
        self, source: SourceText, rows: list[Row], grounding: Grounding
    ) -> list[Failure]:
        """Mark as inferred the values for which the LLM can quote words that are in the text."""
        columns = {column.name: column for column in self.builder.columns}
        doubted = [
            (row, at, statement(rows[row], columns[claim.column], claim.value))
            for row, line in enumerate(grounding.claims)
            for at, claim in enumerate(line)
            if claim.span is None
        ]
        failures = []
        for start in range(0, len(doubted), _STATEMENTS_IN_A_CALL):
            batch = doubted[start : start + _STATEMENTS_IN_A_CALL]
            reply = await self.client.ask(self.builder.evidence(source, [s for *_, s in batch]))
            if reply.value is None:
                failures.append(failure_of(source.chunk, reply))
            for (row, at, _), quote in zip(batch, reply.value or (), strict=False):
                grounding.support(row, at, quote)
        return failures
