"""Finding the text behind each row of a table, to read more columns from it."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from ...store.files.manifest import digest
from ...store.text.built_table import BuiltTable
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...store.text.documents import Document
from .chunks import Chunk, split
from .claims import Claim, Grounding
from .grounding import SourceText

Subject = tuple[tuple[str, str], ...]
"""The columns and values that tell a row from the others in its text; none if it is alone."""
_NAMING_VALUES = 4


class CellFinding(NamedTuple):
    """What the LLM gave for one cell."""

    value: Any
    quote: str | None
    call: str = ""


@dataclass(frozen=True, eq=False)
class Reading:
    """A chunk, with the rows that it speaks of."""

    chunk: Chunk
    subjects: Mapping[int, Subject]

    @cached_property
    def context(self) -> str:
        text = self.chunk.document.text
        return " ... ".join(text[start:end] for start, end in self.chunk.context())

    @cached_property
    def is_part(self) -> bool:
        return len(self.chunk.text) < len(self.chunk.document.text.strip())

    @cached_property
    def key(self) -> str:
        """Equal for equal texts."""
        return key_of_text(self.chunk.text, self.context, is_part=self.is_part)

    def claims(
        self, column: ColumnSpec, findings: Mapping[int, CellFinding]
    ) -> dict[int, list[Claim]]:
        """The claims of the rows that have a finding, looked up in the chunk."""
        found = [findings.get(row, CellFinding(None, None)) for row in self.subjects]
        names = [[value for _, value in subject] for subject in self.subjects.values()]
        rows = [{column.name: finding.value} for finding in found]
        grounding = Grounding(SourceText(self.chunk), rows, [column], "", names)
        for at, finding in enumerate(found):
            grounding.cite(at, finding.quote, judged=column.type == "bool" or bool(column.values))
        return {
            row: [replace(claim, call=findings[row].call) for claim in claims]
            for row, claims in zip(self.subjects, grounding.claims, strict=True)
            if row in findings
        }


class Item(NamedTuple):
    """One row in one chunk."""

    reading: Reading
    row: int

    @property
    def subject(self) -> Subject:
        return self.reading.subjects[self.row]

    @property
    def key(self) -> str:
        return self.reading.key + (digest(self.subject)[:16] if self.subject else "")


def key_of_text(text: str, context: str = "", *, is_part: bool = False) -> str:
    """That under which a run keeps the findings on it."""
    return digest([context, is_part, text.strip()])[:24]


def whole_texts(documents: Mapping[int, Document], size: int) -> list[Item]:
    """The items of rows that each stand for one text."""
    return [
        Item(Reading(chunk, {row: ()}), row)
        for row, document in documents.items()
        for chunk in split(Chunk(document, 0, len(document.text)), size)
    ]


def items_of(table: BuiltTable, rows: Collection[int], size: int) -> list[Item]:
    """The items of some rows, in the order of the texts."""
    ids = table.frame[SOURCE_ID]
    if table.about.row_per == "text" and table.about.key is None:
        documents = table.documents(ids.gather(list(rows)))
        return whole_texts(
            {r: documents[ids[r]] for r in sorted(rows) if ids[r] in documents}, size
        )
    cells = table.cells.filter(pl.col("call").is_not_null())
    documents = table.documents(cells.filter(pl.col("row").is_in(list(rows)))[SOURCE_ID])
    lines = cells.partition_by(SOURCE_ID, as_dict=True)
    return [
        Item(reading, row)
        for id, document in documents.items()
        for reading in _readings(document, lines[id,], size)
        for row in reading.subjects
        if row in rows
    ]


def _readings(document: Document, cells: pl.DataFrame, size: int) -> Iterator[Reading]:
    """A row is in the chunks that it cites, and in those that go on from there."""
    chunks = split(Chunk(document, 0, len(document.text)), size)
    subjects: dict[int, dict[str, str]] = {}
    places = []
    for row, column, value, start, passage in cells[
        "row", "column", "value", "start", "passage_start"
    ].iter_rows():
        if len(subjects.setdefault(row, {})) < _NAMING_VALUES:
            subjects[row].setdefault(column, value)
        places.append((passage if start is None else start, row))
    cited = _by_chunk(sorted(places), chunks)
    last = min(places)[1]
    for chunk, inside in zip(chunks, cited, strict=True):
        rows = [row for _, row in inside]
        if not inside or any(chunk.start < at <= inside[0][0] for at in chunk.paragraph_starts):
            rows.insert(0, last)
        last = rows[-1]
        yield Reading(chunk, {row: tuple(subjects[row].items()) for row in sorted(rows)})


def _by_chunk(
    places: Sequence[tuple[int, int]], chunks: Sequence[Chunk]
) -> list[list[tuple[int, int]]]:
    starts = [chunk.start for chunk in chunks]
    found: list[list[tuple[int, int]]] = [[] for _ in chunks]
    for place in places:
        found[max(bisect_right(starts, place[0]) - 1, 0)].append(place)
    return found
