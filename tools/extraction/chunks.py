"""Cutting a text at its natural boundaries: paragraphs, then lines, sentences and words."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from ...store.text.documents import Document

Span = tuple[int, int]

_PARAGRAPH = re.compile(r"\n[ \t]*\n\s*|\n(?=#{1,6} )")
# A full stop after an initial or a title, or as in "1. FC Köln", ends no sentence.
_SENTENCE = re.compile(
    r"(?=[.!?])(?<!\b[^\W\d])(?<!\b(?:Mr|Ms|Dr|St|Jr|No))(?<!\bMrs)(?!(?<=\b\d)\. [A-Z]{2})"
    r"[.!?][\"'”’)]*\s+(?![a-z])|[。！？]"
)
_ITEM = re.compile(r"(?<=[.!?:|])\n|\n(?=\s*(?:[-*|•]|\d+[.)]) ?)")
_BOUNDARIES = (_PARAGRAPH, _ITEM, _SENTENCE, re.compile(r"\n"), re.compile(r"\s+"))
_HEADING = re.compile(r"^#{1,6} .*", re.MULTILINE)
_TABLE_HEADER = re.compile(r"\|.*(?=\n[ \t]*\|?[ :]*-+[-| :]*\n)")
# A mail's subject, or up to three opening lines that stand alone and are no sentences.
_TITLE = re.compile(
    r"\s*(?:(?:(?:From|To|Cc|Date): .*\n)+(Subject: .*)"
    r"|((?:[^\n|]{0,119}[^\s|.!?。]\s*?\n[ \t]*\n\s*){1,3}))"
)
_LONGEST_CONTEXT = 300
_SHORTEST_CUT_SENTENCE = 400
SHORT_CHUNK = 3000
_LONGEST_CHUNK, _USUAL_CONTEXT, _ROWS_IN_A_REPLY = 48_000, 16_000, 100
# A text then takes about two fifths of the context, and leaves the rest to the task and the reply.
_CHARACTERS_A_TOKEN = 1.5


@dataclass(frozen=True)
class Chunk:
    """A stretch of a document."""

    document: Document
    start: int
    end: int
    alone: bool = False
    """Whether it is a paragraph that is its own row, to which the opening ones may be no title."""

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]

    @cached_property
    def paragraph_starts(self) -> list[int]:
        return _starts(self.document.text, self._surroundings, _BOUNDARIES[:1])

    @cached_property
    def block_starts(self) -> list[int]:
        """Where each paragraph, list item and line of a table begins."""
        return _starts(self.document.text, self._surroundings, _BOUNDARIES[:2])

    @cached_property
    def sentence_starts(self) -> list[int]:
        return _starts(self.document.text, self._surroundings, _BOUNDARIES[:3])

    @property
    def _surroundings(self) -> Span:
        return _widened(self.document.text, self.start, self.end)

    def sentence(self, span: Span) -> Span:
        """The sentence or line around a span of the chunk or of its context."""
        starts = self.sentence_starts if span[0] >= self.start else None
        return sentence_at(self.document.text, *span, starts)

    def context(self) -> list[Span]:
        """What a reader needs from earlier: title, heading, and how a cut part began."""
        text, spans = self.document.text, []
        heading = text.rfind("\n#", 0, self.start) + 1
        if heading < self.start and (found := _HEADING.match(text, heading)):
            spans.append(found.span())
        opening = paragraph_start(text, self.start)
        if text[opening : self.start].strip() and not text.startswith("#", opening):
            header = _TABLE_HEADER.search(text, opening, self.end)
            inside = header and header.end() <= self.start
            spans.append(
                header.span() if header and inside else sentence_at(text, opening, opening)
            )
        if not self.alone and (title := _TITLE.match(text, 0, self.start)):
            first, last = title.span(title.lastindex or 0)
            spans = [_trimmed(text, first, last), *(span for span in spans if span[0] >= last)]
        return [(a, min(b, a + _LONGEST_CONTEXT, self.start)) for a, b in spans]


def paragraph_start(text: str, position: int) -> int:
    """Where the paragraph begins that holds a position, looking back a bounded way."""
    earliest = max(0, position - 20_000)
    return max(
        (m.end() for m in _PARAGRAPH.finditer(text, earliest, position + 7) if m.end() <= position),
        default=earliest,
    )


def sentence_at(text: str, start: int, end: int, starts: list[int] | None = None) -> Span:
    """The sentence or line around a span, cut short if it is very long."""
    low, high = _widened(text, start, end)
    if starts is None:
        starts = _starts(text, (low, high), _BOUNDARIES[:3])
    before, after = bisect_right(starts, start), bisect_left(starts, max(end, start + 1))
    first = max([low, *starts[max(before - 1, 0) : before]])
    return _trimmed(text, first, min([high, *starts[after : after + 1]]))


def _widened(text: str, start: int, end: int) -> Span:
    return max(0, start - _LONGEST_CONTEXT), min(len(text), end + _LONGEST_CONTEXT)


def _starts(text: str, span: Span, rules: Sequence[re.Pattern[str]]) -> list[int]:
    return sorted({match.end() for rule in rules for match in rule.finditer(text, *span)})


def paragraphs(document: Document) -> list[Chunk]:
    """Each paragraph, without the headings."""
    text = document.text
    spans = _cut(text, 0, len(text), _PARAGRAPH)
    bodies = (
        _trimmed(text, m.end() if (m := _HEADING.match(text, a, b)) else a, b) for a, b in spans
    )
    return [Chunk(document, start, end, alone=True) for start, end in bodies if start < end]


def fitting_size(context: int | None, listing: Sequence[Document] = ()) -> int:
    """The characters in a chunk, for a context of so many tokens.

    Where each line or sentence of the texts `listing` may be a row, it is the reply that must fit.
    """
    size = min(int(_CHARACTERS_A_TOKEN * (context or _USUAL_CONTEXT)), _LONGEST_CHUNK)
    if openings := [document.text[:size] for document in listing if document.text[SHORT_CHUNK:]]:
        parts = sum(len(_starts(text, (0, len(text)), _BOUNDARIES[2:4])) + 1 for text in openings)
        size = min(size, max(SHORT_CHUNK, _ROWS_IN_A_REPLY * sum(map(len, openings)) // parts))
    return max(size, 50)


def split(chunk: Chunk, size: int) -> list[Chunk]:
    """Chunks of at most `size` characters, cut at the strongest boundaries that allow it."""
    text = chunk.document.text
    spans = _pack(text, *_trimmed(text, chunk.start, chunk.end), size, 0)
    return [replace(chunk, start=start, end=end) for start, end in spans]


def halves(chunk: Chunk) -> list[Chunk]:
    """Two chunks, cut near the middle; none if the chunk is one short sentence."""
    text, length = chunk.document.text, chunk.end - chunk.start
    middle, long = chunk.start + length // 2, length >= _SHORTEST_CUT_SENTENCE
    for rule in _BOUNDARIES if long else _BOUNDARIES[:4]:
        if cuts := [start for start, _ in _cut(text, chunk.start, chunk.end, rule)[1:]]:
            middle = min(cuts, key=lambda cut: abs(cut - middle))
            break
    else:
        if not long:
            return []
    spans = _trimmed(text, chunk.start, middle), _trimmed(text, middle, chunk.end)
    return [replace(chunk, start=start, end=end) for start, end in spans]


def _pack(text: str, start: int, end: int, size: int, level: int) -> Iterator[Span]:
    if level == len(_BOUNDARIES):
        yield from ((at, min(at + size, end)) for at in range(start, end, size))
        return
    held: Span | None = None
    for first, last in _cut(text, start, end, _BOUNDARIES[level]):
        if held and last - held[0] <= size:
            held = held[0], last
            continue
        if held:
            yield held
        held = (first, last) if last - first <= size else None
        if held is None:
            yield from _pack(text, first, last, size, level + 1)
    if held:
        yield held


def _cut(text: str, start: int, end: int, rule: re.Pattern[str]) -> list[Span]:
    cuts = [start, *(match.end() for match in rule.finditer(text, start, end)), end]
    spans = (_trimmed(text, first, last) for first, last in pairwise(cuts))
    return [(first, last) for first, last in spans if first < last]


def _trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    first = start + len(part) - len(part.lstrip())
    return first, first + len(part.strip())
