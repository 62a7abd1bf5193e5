"""Filling columns for rows that are known. Each text is read once for each column, and kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...agents.llm.client import Client
from ...agents.llm.prompt import Prompt, Reply
from ...agents.questions.column_reader import Findings, batches, fill_columns
from ...store.base.events import Listener
from ...store.files.manifest import digest
from ...store.runs.run_folder import RunFolder
from ...store.text.built_table import Failure
from ...store.text.columns import ColumnSpec
from ...tools.extraction.cell_values import cell_value
from ...tools.extraction.chunks import Chunk
from ...tools.extraction.claims import Claim
from ...tools.extraction.readings import CellFinding, Item, Reading
from ...tools.sql.table import json_value
from .concurrency import each, together

FINDINGS = "findings"


@dataclass(frozen=True)
class TextBatch:
    columns: tuple[ColumnSpec, ...]
    items: Sequence[Item]

    def prompt(self) -> Prompt[Findings]:
        return fill_columns(self.columns, self.items)


class ColumnFiller:
    """Which texts share a call depends on the question, so a run keeps the findings by text."""

    def __init__(self, folder: RunFolder | None = None) -> None:
        self._folder = folder
        self._kept: dict[ColumnSpec, dict[str, list[Any]]] = {}

    def to_buy(
        self, columns: Sequence[ColumnSpec], items: Sequence[Item], size: int
    ) -> list[TextBatch]:
        """The calls for the cells that no earlier call gave. Equal texts are asked for once."""
        lacking: dict[tuple[ColumnSpec, ...], dict[str, Item]] = {}
        kept = [self._findings(column) for column in columns]
        for item in items:
            key = item.key
            missing = tuple(c for c, found in zip(columns, kept, strict=True) if key not in found)
            lacking.setdefault(missing, {}).setdefault(key, item)
        return [
            TextBatch(missing, batch)
            for missing, distinct in lacking.items()
            if missing
            for batch in batches(list(distinct.values()), len(missing), size)
        ]

    async def fill(
        self,
        columns: Sequence[ColumnSpec],
        items: Sequence[Item],
        size: int,
        client: Client,
        listener: Listener,
    ) -> tuple[dict[Item, list[Claim]], list[Failure]]:
        """Each item's claims, and the chunks that gave no usable reply."""
        failed: dict[str, Reply[Findings]] = {}

        async def buy(batch: TextBatch) -> None:
            reply = await client.ask(batch.prompt())
            if reply.too_long and (half := len(batch.items) // 2):
                halves = batch.items[:half], batch.items[half:]
                await together(buy(TextBatch(batch.columns, part)) for part in halves)
            elif reply.value is None:
                failed.update((item.key, reply) for item in batch.items)
            else:
                self._note(batch, reply.value, reply.key)

        if calls := self.to_buy(columns, items, size):
            await each(calls, buy, "Filling columns", client, listener)
            # Only now: a stopped run must form the same batches again, to find them in its journal.
            for column in columns:
                if self._folder is not None:
                    self._folder.write_json(_file(column), self._findings(column))
        lost = {item.reading: failed[item.key] for item in items if item.key in failed}
        failures = [failure_of(reading.chunk, reply) for reading, reply in lost.items()]
        return dict(self._claims(columns, items)), failures

    def keys(self, column: ColumnSpec) -> list[str]:
        """Of the texts that have been read for a column, the earliest first."""
        return list(self._findings(column))

    def _note(self, batch: TextBatch, findings: Findings, call: str) -> None:
        for item, found in zip(batch.items, findings, strict=True):
            for column in batch.columns:
                value, quote, _ = found[column.name]
                self._findings(column)[item.key] = [json_value(value), quote, call]

    def _claims(
        self, columns: Sequence[ColumnSpec], items: Sequence[Item]
    ) -> Iterator[tuple[Item, list[Claim]]]:
        by_reading: dict[Reading, list[Item]] = {}
        for item in items:
            by_reading.setdefault(item.reading, []).append(item)
        for reading, inside in by_reading.items():
            claims = [reading.claims(column, self._found(column, inside)) for column in columns]
            for item in inside:
                yield item, [claim for by_row in claims for claim in by_row.get(item.row, ())]

    def _found(self, column: ColumnSpec, items: Sequence[Item]) -> dict[int, CellFinding]:
        kept = self._findings(column)
        return {
            item.row: CellFinding(cell_value(column, found[0]), *found[1:])
            for item in items
            if (found := kept.get(item.key))
        }

    def _findings(self, column: ColumnSpec) -> dict[str, list[Any]]:
        if column not in self._kept:
            self._kept[column] = (self._folder and self._folder.read_json(_file(column))) or {}
        return self._kept[column]


def _file(column: ColumnSpec) -> str:
    return f"{FINDINGS}/{digest(column.model_dump(mode='json'))[:16]}.json"


def failure_of(chunk: Chunk, reply: Reply[Any]) -> Failure:
    return Failure(
        source_id=chunk.document.id,
        start=chunk.start,
        end=chunk.end,
        cause=reply.cause or "",
        detail=reply.detail,
    )
