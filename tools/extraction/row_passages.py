"""Which part of a chunk speaks of which row, so that no row cites another's words."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from .chunks import Span
from .grounding import SourceText


class _Parts:
    """A chunk's paragraphs or sentences, with the rows that each one names."""

    def __init__(self, starts: list[int], names: Sequence[list[Span]]) -> None:
        self._starts = starts
        self._named: dict[int, set[int]] = {}
        for row, spans in enumerate(names):
            for start, _ in spans:
                self._named.setdefault(bisect_right(starts, start), set()).add(row)

    def named_at(self, span: Span) -> set[int]:
        return self._named.get(bisect_right(self._starts, span[0]), set())

    def stretch(self, row: int, span: Span, within: Span) -> Span:
        """From the part that holds a span, up to the next that names only other rows."""
        part, bounds = bisect_right(self._starts, span[0]), [within[0], *self._starts, within[1]]
        others = (at for at, rows in self._named.items() if at > part and row not in rows)
        return max(bounds[part], within[0]), min(bounds[min(others, default=-1)], within[1])

    def last_named(self, span: Span) -> set[int]:
        part = bisect_right(self._starts, span[0])
        return self._named.get(max((at for at in self._named if at <= part), default=-1), set())


class RowPassages:
    """A row is named wherever the text quotes its first value that no other row has."""

    def __init__(self, source: SourceText, rows: Sequence[Sequence[Any]]) -> None:
        self._chunk = source.chunk
        self._rows_with = Counter(value for row in rows for value in set(row))
        self._names = [
            next(filter(None, (source.quotes(v) for v in row if not self.shares(v))), [])
            for row in rows
        ]

    def shares(self, value: Any) -> bool:
        """Whether several rows have a value."""
        return self._rows_with[value] > 1

    def home(self, row: int) -> Span:
        """Where evidence for the row would stand."""
        chunk = self._chunk.start, self._chunk.end
        if self._is_free(row) or self._names[row][0][0] < chunk[0]:
            return chunk
        start, end = self._blocks.stretch(row, self._names[row][0], chunk)
        return start, start + len(self._chunk.document.text[start:end].rstrip())

    def in_blocks(self, row: int, spans: list[Span]) -> list[Span]:
        """Those of the spans that are in no paragraph or list item about other rows alone."""
        if self._is_free(row):
            return spans
        return [span for span in spans if row in (self._blocks.named_at(span) or {row})]

    def in_sentences(self, row: int, spans: list[Span]) -> list[Span]:
        """The same, and in no such sentence."""
        if self._is_free(row):
            return spans
        inside = self.in_blocks(row, spans)
        return [span for span in inside if row in (self._sentences.named_at(span) or {row})]

    def while_named(self, row: int, spans: list[Span]) -> list[Span]:
        """Those that come after the row is named, and before another is."""
        if self._is_free(row):
            return spans
        return [s for s in self.in_blocks(row, spans) if row in self._sentences.last_named(s)]

    def _is_free(self, row: int) -> bool:
        return len(self._names) == 1 or not self._names[row]

    @cached_property
    def _blocks(self) -> _Parts:
        return _Parts(self._chunk.block_starts, self._names)

    @cached_property
    def _sentences(self) -> _Parts:
        return _Parts(self._chunk.sentence_starts, self._names)
