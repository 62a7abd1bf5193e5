"""Building a table: every chunk goes to the LLM, and every value is looked up in its text."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ...agents.llm.client import Client
from ...agents.llm.prompt import Prompt, Reply
from ...agents.questions.settings import Extraction
from ...agents.questions.table_builder import Row, TableBuilder, propose_columns, statement
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice, Progress
from ...store.base.wording import counted, listed, option_name
from ...store.tables.names import find_column
from ...store.text.built_table import BuiltTable, Failure, TableMetadata
from ...store.text.columns import ColumnSpec, check_names
from ...store.text.documents import Corpus, Document
from ...tools.extraction.assembly import Mention, assemble
from ...tools.extraction.chunks import Chunk, halves, paragraphs, split
from ...tools.extraction.claims import Claim, ground
from ...tools.extraction.corrections import Correction, check_corrections, correct
from ...tools.extraction.grounding import SourceText

T = TypeVar("T")
R = TypeVar("R")
_STATEMENTS_IN_A_CALL = 40


@dataclass(frozen=True)
class TablePlan:
    """All that decides a built table, besides the LLM."""

    corpus: Corpus
    columns: tuple[ColumnSpec, ...] | None = None
    """By default, the LLM proposes them."""
    key: str | None = None
    settings: Extraction = field(default_factory=Extraction)
    corrections: Sequence[Correction] = ()
    limit: int | None = None

    @property
    def documents(self) -> list[Document]:
        """The texts within the limit: no other is sent."""
        return self.corpus.documents[: self.limit]

    def checked(self, columns: tuple[ColumnSpec, ...]) -> "TablePlan":
        """The plan with these columns; InputError if the key or a correction does not fit them."""
        kept = [] if self.corpus.kept is None else self.corpus.kept.columns
        names = [*kept, *(column.name for column in columns)]
        check_names(names, option_name("keep"))
        key = None if self.key is None else find_column(self.key, names, "The table")
        if any(column.many and column.name == key for column in columns):
            raise InputError(f"The key {key!r} is a list. Choose a column with one value a row.")
        check_corrections(self.corrections, columns, kept)
        return replace(self, columns=columns, key=key)

    def pieces(self) -> Iterator["Piece"]:
        row_per = self.settings.row_per
        for number, document in enumerate(self.documents):
            whole = [Chunk(document, 0, len(document.text))]
            for part in paragraphs(document) if row_per == "paragraph" else whole:
                unit = (number, part.start) if row_per else None
                yield from (Piece(number, c, unit) for c in split(part, self.settings.chunk_size))

    def requests(self) -> Iterator[Prompt[Any]]:
        """What a dry run counts. Columns that are yet to be proposed are taken to be eight."""
        if self.columns is None:
            yield propose_columns(self.documents)
        columns = self.columns or tuple(ColumnSpec(name=f"column_{n}") for n in range(1, 9))
        builder = TableBuilder(columns, self.settings)
        yield from (builder.rows(SourceText(piece.chunk)) for piece in self.pieces())


@dataclass(frozen=True)
class Piece:
    document: int
    chunk: Chunk
    unit: Hashable


async def build_table(plan: TablePlan, client: Client, listener: Listener) -> BuiltTable:
    """Raises StoppedError if the run must stop; a chunk that fails is recorded in the table."""
    columns = plan.columns or await _propose(plan, client, listener)
    plan = plan.checked(columns)
    reader = _Reader(TableBuilder(columns, plan.settings), client)
    pieces = list(plan.pieces())
    results = await each(pieces, reader.read, "Reading text", client, listener)
    outcomes = [outcome for result in results for outcome in result]
    mentions = [outcome for outcome in outcomes if isinstance(outcome, Mention)]
    documents = plan.documents
    about = TableMetadata(
        columns=columns,
        key=plan.key,
        llm=client.llm.name,
        reading=plan.corpus.reading,
        texts=len(documents),
        unread=len(plan.corpus.documents) - len(documents),
        failures=tuple(outcome for outcome in outcomes if isinstance(outcome, Failure)),
    )
    heard = {piece.document for piece, result in zip(pieces, results, strict=True) if result}
    if silent := [d.id for number, d in enumerate(documents) if number not in heard]:
        listener(
            Notice(f"{counted(len(silent), 'text')} gave no row: {listed(silent, len(silent))}.")
        )
    table = assemble(mentions, plan.corpus, about, drop_unsupported=plan.settings.drop_unsupported)
    return correct(table, plan.corrections, listener) if plan.corrections else table


async def each(
    items: Sequence[T],
    work: Callable[[T], Awaitable[R]],
    task: str,
    client: Client,
    listener: Listener,
) -> list[R]:
    """Work on the items in order, with only as many under way as the client can serve."""
    results: dict[int, R] = {}
    waiting = iter(enumerate(items))

    async def worker() -> None:
        for position, item in waiting:
            results[position] = await work(item)
            listener(Progress(task, len(results), len(items), client.usage.brief()))

    listener(Progress(task, 0, len(items)))
    await together(worker() for _ in range(min(client.llm.concurrency, len(items))))
    return [results[position] for position in range(len(items))]


async def together(jobs: Iterable[Awaitable[R]]) -> list[R]:
    """Like `gather`, but the first error ends the other jobs."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _propose(plan: TablePlan, client: Client, listener: Listener) -> tuple[ColumnSpec, ...]:
    reply = await client.ask(propose_columns(plan.documents))
    if reply.value is None:
        raise InputError(
            f"The LLM proposed no usable columns ({reply.detail.rstrip('.')}). Name them with "
            f"{option_name('columns', 'name,club,number:int')}, for example."
        )
    kept = [] if plan.corpus.kept is None else [n.lower() for n in plan.corpus.kept.columns]
    columns = tuple(column for column in reply.value if column.name.lower() not in kept)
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
            return [_failure(chunk, reply)]
        rows, settings = reply.value, self.builder.settings
        claims = list(ground(source, rows, self.builder.columns, reply.key))
        asks = settings.profile.asks_for_evidence
        failed = await self._ask_for_evidence(source, rows, claims) if asks else []
        kept = (row for row in claims if row or settings.row_per == "text")
        # Without its evidence, a true value would be dropped.
        lost = failed[:1] if settings.drop_unsupported else []
        return [*(Mention(piece.document, tuple(row), piece.unit) for row in kept), *lost]

    async def _ask_for_evidence(
        self, source: SourceText, rows: list[Row], claims: list[list[Claim]]
    ) -> list[Failure]:
        """Mark as inferred the values for which the LLM can quote words that are in the text."""
        columns = {column.name: column for column in self.builder.columns}
        doubted = [
            (row, at, statement(rows[row], columns[claim.column], claim.value))
            for row, line in enumerate(claims)
            for at, claim in enumerate(line)
            if claim.span is None
        ]
        failures = []
        for start in range(0, len(doubted), _STATEMENTS_IN_A_CALL):
            batch = doubted[start : start + _STATEMENTS_IN_A_CALL]
            reply = await self.client.ask(self.builder.evidence(source, [s for *_, s in batch]))
            if reply.value is None:
                failures.append(_failure(source.chunk, reply))
            for (row, at, _), quote in zip(batch, reply.value or (), strict=False):
                if spans := source.occurrences(quote or ""):
                    span = source.nearest(
                        spans, next((c.span for c in claims[row] if c.span), None)
                    )
                    claims[row][at] = replace(claims[row][at], mark="inferred", span=span)
        return failures


def _failure(chunk: Chunk, reply: Reply[Any]) -> Failure:
    return Failure(
        source_id=chunk.document.id,
        start=chunk.start,
        end=chunk.end,
        cause=reply.cause or "",
        detail=reply.detail,
    )
