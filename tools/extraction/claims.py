"""The values that a model gave, each with the words that support it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...store.text.built_table import Mark
from ...store.text.columns import ColumnSpec
from .chunks import Chunk, Span
from .grounding import SourceText


@dataclass(frozen=True)
class Claim:
    """A value for a cell, or for one item of a list cell."""

    column: str
    value: Any
    mark: Mark
    span: Span | None
    """The words that support it."""
    chunk: Chunk
    call: str


def ground(
    source: SourceText, rows: Sequence[dict[str, Any]], columns: Sequence[ColumnSpec], call: str
) -> Iterator[list[Claim]]:
    """The claims of each of a chunk's rows."""
    anchor: Span | None = None
    for row in rows:
        values = [
            (column, value, source.quotes(value))
            for column in columns
            for value in (row[column.name] or () if column.many else [row[column.name]])
            if value is not None
        ]
        anchor = _anchor([quotes for *_, quotes in values if quotes], anchor)
        claims = []
        for column, value, quotes in values:
            spans = quotes or source.cues(column, value)
            mark: Mark = "quoted" if quotes else "inferred" if spans else "unsupported"
            span = source.nearest(spans, anchor) if spans else None
            claims.append(Claim(column.name, value, mark, span, source.chunk, call))
        yield claims


def _anchor(quotes: list[list[Span]], previous: Span | None) -> Span | None:
    """Where a row is spoken of: at a value that occurs once, or else after the row before it."""
    unique = (spans[0] for spans in quotes if len(spans) == 1)
    later = (span for spans in quotes for span in spans if previous is None or span > previous)
    return next(unique, None) or next(later, None)
