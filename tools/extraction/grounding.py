"""Finding the words in a text that support a value."""

import re
from datetime import date
from functools import cached_property
from typing import Any

from ...store.tables.cells.dates import MONTH_NAMES
from ...store.text.columns import ColumnSpec
from ..sql.spellings import normalize_value, words_of
from .chunks import Chunk, Span, paragraph_start, sentence_at
from .proper_names import proper_names

_NUMERAL = re.compile(
    r"(?<![\w.,])[-−]?\d+(?:[.,']\d+)*|(?<=[^\W\d]|[.,])(?<!\d[.,])\d+(?:[.,]\d+)*"
)
_WORD = re.compile(r"\w+")
_STEM = 5
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:no|not|non|never|without)|n['’]t)(?:[ -]+\w+){0,2}[ -]+$", re.I
)
_DENIED_AFTER = re.compile(r"(?:[ -]\w+)? *[:=?|] *(?:no|false)\b", re.I)
_NEARBY = 25


class SourceText:
    """A chunk and its context, in which values are looked up. Spans count in the document."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk, self.text = chunk, chunk.document.text
        self.spans = [(chunk.start, chunk.end), *chunk.context()]

    @cached_property
    def _folded(self) -> list[tuple[str, list[int]]]:
        pieces = [
            [(at, normalize_value(self.text[at])) for at in range(a, b)] for a, b in self.spans
        ]
        return [
            ("".join(f for _, f in piece), [at for at, f in piece for _ in f]) for piece in pieces
        ]

    def occurrences(self, phrase: str) -> list[Span]:
        """Where whole words spell a phrase, up to case, accents and spaces."""
        wanted, found = "".join(map(normalize_value, phrase)), []
        for folded, places in self._folded if wanted else ():
            for match in re.finditer(f"(?={re.escape(wanted)})", folded):
                start, end = places[match.start()], places[match.start() + len(wanted) - 1] + 1
                if self._is_edge(start) and self._is_edge(end):
                    found.append((start, end))
        return found

    def quotes(self, value: Any) -> list[Span]:
        """Where the text states a value itself."""
        if isinstance(value, bool):
            return []
        if isinstance(value, int | float):
            return [span for span, readings in self._numerals if value in readings]
        return self.occurrences(str(value))

    def cues(self, column: ColumnSpec, value: Any) -> list[Span]:
        """Where the text plainly speaks of a value that it does not quote."""
        words = [m for a, b in self.spans for m in _WORD.finditer(self.text, a, b)]
        if isinstance(value, date):
            return self._date_cues(value, words)
        if isinstance(value, bool):
            stems = [
                normalize_value(w)[:_STEM]
                for w in words_of(column.name).split()
                if len(w) >= _STEM - 1
            ]
        else:
            stems = [normalize_value(value)] if column.values and len(value) >= _STEM - 1 else []
        spans = [word.span() for word in words if normalize_value(word[0]).startswith(tuple(stems))]
        return [span for span in spans if self._is_denied(span) == (value is False)]

    def _is_denied(self, span: Span) -> bool:
        before = _DENIED_BEFORE.search(self.text, max(span[0] - 2 * _NEARBY, 0), span[0])
        return bool(before or _DENIED_AFTER.match(self.text, span[1]))

    def nearest(self, spans: list[Span], anchor: Span | None) -> Span:
        """Of several statements of a value, the one that belongs to the row named at `anchor`."""
        if anchor is None or len(spans) == 1:
            return spans[0]
        home = paragraph_start(self.text, anchor[0])
        first, last = sentence_at(self.text, *anchor)
        opening = self.text.rfind("\n", 0, anchor[0])
        return min(
            spans,
            key=lambda span: (
                not first <= span[0] < last,
                self.text.rfind("\n", 0, span[0]) != opening,
                paragraph_start(self.text, span[0]) != home,
                (span[0] - anchor[0]) if span[0] >= anchor[0] else 3 * (anchor[0] - span[0]),
            ),
        )

    def names(self) -> list[str]:
        """The proper names in the text."""
        return list(dict.fromkeys(self.text[start:end] for start, end in self._name_spans))

    @cached_property
    def _name_spans(self) -> list[Span]:
        return [name for span in self.spans for name in proper_names(self.text, span)]

    def numbers(self) -> list[int | float]:
        """The numbers in the text. One in a name ("Hannover 96") counts if there is no other."""
        numerals = self._numerals
        free = [n for n in numerals if not any(a <= n[0][0] < b for a, b in self._name_spans)]
        return list(dict.fromkeys(value for _, readings in free or numerals for value in readings))

    @cached_property
    def _numerals(self) -> list[tuple[Span, list[int | float]]]:
        found = (m for a, b in self.spans for m in _NUMERAL.finditer(self.text, a, b))
        return [(match.span(), _readings(match[0].replace("−", "-"))) for match in found]

    def _date_cues(self, value: date, words: list[re.Match[str]]) -> list[Span]:
        digits = [(word, word[0].rstrip("stndrh").lstrip("0")) for word in words]
        month_stem = MONTH_NAMES[value.month - 1][:3]
        months = [
            word.start()
            for word, number in digits
            if number == str(value.month) or normalize_value(word[0]).startswith(month_stem)
        ]
        return [
            (min(year.start(), day.start()), max(year.end(), day.end()))
            for year, first in digits
            if first == str(value.year)
            for day, second in digits
            if second == str(value.day) and abs(year.start() - day.start()) < _NEARBY
            if any(0 < abs(month - day.start()) < _NEARBY for month in months)
        ]

    def _is_edge(self, at: int) -> bool:
        pair = self.text[max(at - 1, 0) : at + 1]
        # Chinese and Japanese put no space between words.
        return len(pair) < 2 or at == 0 or not pair.isalnum() or max(pair) >= "\u2e80"


def _readings(numeral: str) -> list[int | float]:
    """What a numeral can mean: "1,200" is 1200, or 1.2 to a German reader."""
    readings: list[int | float] = []
    for group, point in ((",", "."), (".", ",")):
        grouped = rf"-?(\d{{1,3}}([{group}']\d{{3}})+|\d+)([{point}]\d+)?"
        if len(numeral) < 30 and re.fullmatch(grouped, numeral):
            plain = numeral.replace(group, "").replace("'", "").replace(point, ".")
            readings.append(float(plain) if "." in plain else int(plain))
    return readings
