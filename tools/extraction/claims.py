"""The values that a model gave, each with the words that support it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...store.text.built_table import Mark
from ...store.text.columns import ColumnSpec
from ..sql.literals import means_empty, spelled
from ..sql.spellings import words_of
from .chunks import Chunk, Span
from .grounding import SourceText
from .phrases import plain_form
from .row_passages import RowPassages

_ABSENT = re.compile(r"(?:not|none|no)\b.{0,40}|unspecified|other", re.I)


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
    home: Span | None = None
    """Without such words, the part of the chunk that is about its row."""

    @property
    def passage(self) -> Span:
        if self.span is not None:
            return self.chunk.sentence(self.span)
        return self.home or (self.chunk.start, self.chunk.end)

    @property
    def only_denies(self) -> bool:
        """Whether it is a model's way to say that its chunk has no value."""
        value = self.value
        return self.span is None and bool(
            value == 0 or means_empty(value) or _ABSENT.fullmatch(spelled(value))
        )


class Grounding:
    """The claims of each of a chunk's rows."""

    def __init__(
        self,
        source: SourceText,
        rows: Sequence[dict[str, Any]],
        columns: Sequence[ColumnSpec],
        call: str,
        names: Sequence[Sequence[Any]] | None = None,
    ) -> None:
        """`names` are the values by which the rows are known, if not their own."""
        stated = [
            [
                (column, value)
                for column in columns
                for value in (row[column.name] or () if column.many else [row[column.name]])
                if value is not None
            ]
            for row in rows
        ]
        names = names or [[value for _, value in row] for row in stated]
        self._source, self._call, self._passages = source, call, RowPassages(source, names)
        self._anchors: list[Span | None] = []
        for number, values in enumerate(names):
            quotes = (self._passages.in_blocks(number, source.quotes(v)) for v in values)
            previous = self._anchors[-1] if self._anchors else None
            self._anchors.append(_anchor([spans for spans in quotes if spans], previous))
        self.claims = [
            [self._claim(number, column, value, column is columns[0]) for column, value in row]
            for number, row in enumerate(stated)
        ]

    def support(self, row: int, at: int, quote: str | None) -> None:
        """Take the LLM's words for an unsupported claim, if the row's own passage has them."""
        spans = self._passages.in_sentences(row, self._source.quotation(quote or ""))
        named = [plain_form(word) for word in words_of(self.claims[row][at].column).split()]
        # "data" says nothing for `data_loss`.
        if spans and not (len(named) > 1 and plain_form(quote or "") in named):
            span = self._source.nearest(spans, self._anchors[row])
            self.claims[row][at] = replace(self.claims[row][at], mark="inferred", span=span)

    def cite(self, row: int, quote: str | None, *, judged: bool) -> None:
        """Use the quote that came with a row's values. For a judgement, it is the evidence."""
        source, claims = self._source, self.claims[row]
        spans = self._passages.in_sentences(row, source.quotation(quote or ""))
        for at, claim in enumerate(claims):
            own = source.quotes(claim.value) if spans and not judged else ()
            if inside := [s for s in own if any(a <= s[0] < b for a, b in spans)]:
                claims[at] = replace(claim, mark="quoted", span=inside[0])
            elif spans and (judged or claim.span is None):
                span = source.nearest(spans, self._anchors[row])
                claims[at] = replace(claim, mark="inferred", span=span)
            elif not quote and judged and claim.only_denies:
                claims[at] = replace(claim, mark="absent")

    def _claim(self, row: int, column: ColumnSpec, value: Any, is_first: bool) -> Claim:
        source, passages = self._source, self._passages
        everywhere = source.quotes(value)
        if column.type in ("text", "name"):
            # A subject carries over: a firm is named once, and then each of its incidents.
            carried = everywhere if is_first and passages.shares(value) else []
            quotes = passages.in_blocks(row, everywhere) or carried
        else:
            quotes = passages.in_sentences(row, everywhere)
        spans = quotes
        if not quotes:
            within = passages.in_blocks if column.type == "date" else passages.while_named
            spans = within(row, source.cues(column, value))
        mark: Mark = "quoted" if quotes else "inferred" if spans else "unsupported"
        span = source.nearest(spans, self._anchors[row]) if spans else None
        home = None if spans else passages.home(row)
        return Claim(column.name, value, mark, span, source.chunk, self._call, home)


def _anchor(quotes: list[list[Span]], previous: Span | None) -> Span | None:
    """Where a row is spoken of: at a value that occurs once, or else after the row before it."""
    unique = (spans[0] for spans in quotes if len(spans) == 1)
    later = (span for spans in quotes for span in spans if previous is None or span > previous)
    return next(unique, None) or next(later, None)
