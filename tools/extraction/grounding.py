"""Finding the words in a text that support a value."""

import re
from bisect import bisect_right
from datetime import date
from functools import cache, cached_property
from typing import Any

from ...store.tables.cells.dates import MONTH_NAMES
from ...store.text.columns import ColumnSpec
from ..sql.spellings import words_of
from .chunks import Chunk, Span
from .phrases import UNSPACED, Phrases, plain_form
from .proper_names import proper_names

_NUMERAL = re.compile(
    r"(?<![\w.,])[-−]?\d+(?:[.,'’\u066b\u066c]\d+)*"
    r"|(?<=[^\W\d]|[.,])(?<!\d[.,])\d+(?:[.,\u066b\u066c]\d+)*"
)
_NUMBER_SIGNS = str.maketrans("−’\u066b\u066c", "-'.'")
_WORD = re.compile(rf"[^\W{UNSPACED}]+")
_FILLERS = frozenset(
    {"a", "an", "the", "is", "was", "are", "has", "had", "have", "of", "for", "to", "any"}
)
_SHORTEST_STEM, _LONGEST_ENDING = 5, 3
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:no|not|non|never|without)|n['’]t)(?:[ -]+\w+){0,2}[ -]+$|☐[ |]*$", re.I
)
_DENIED_AFTER = re.compile(r"(?:[ -]\w+)? *[:=?|] *(?:no|false)\b|[ :?|]*☐", re.I)
_NEARBY = 25


class SourceText:
    """A chunk and its context, in which values are looked up. Spans count in the document."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk, self.text = chunk, chunk.document.text
        self.spans = [(chunk.start, chunk.end), *chunk.context()]
        self._found: dict[str, list[Span]] = {}
        self._cues: dict[tuple[str, Any], list[Span]] = {}

    @cached_property
    def _phrases(self) -> list[Phrases]:
        return [Phrases(self.text, span) for span in self.spans]

    def occurrences(self, phrase: str) -> list[Span]:
        """Where whole words spell a phrase, up to case, accents, spaces and typography."""
        if phrase not in self._found:
            self._found[phrase] = [span for part in self._phrases for span in part.find(phrase)]
        return self._found[phrase]

    def quotation(self, quote: str) -> list[Span]:
        """Where the words are that a model quoted. Of a quote with gaps, the longest part."""
        parts = [part.strip("\"'“” .") for part in re.split(r"\.\.\.|…", quote)]
        found = self.occurrences(quote)
        if not found and all(self.occurrences(part) for part in parts if part):
            return self.occurrences(max(parts, key=len))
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
        if (column.name, value) not in self._cues:
            self._cues[column.name, value] = self._find_cues(column, value)
        return self._cues[column.name, value]

    def _find_cues(self, column: ColumnSpec, value: Any) -> list[Span]:
        if isinstance(value, date):
            return self._date_cues(value)
        spans = []
        if isinstance(value, bool):
            spans = self._namings(column.name)
        elif column.values and len(wanted := plain_form(value)) >= _SHORTEST_STEM - 1:
            spans = [word.span() for word, folded in self._words if folded.startswith(wanted)]
        return [span for span in spans if self._is_denied(span) == (value is False)]

    @cached_property
    def _words(self) -> list[tuple[re.Match[str], str]]:
        return [
            (m, plain_form(m[0])) for a, b in self.spans for m in _WORD.finditer(self.text, a, b)
        ]

    def _namings(self, name: str) -> list[Span]:
        """Where all the words of a column's name stand together, as in "loss of data"."""
        stems = [_stem(word) for word in words_of(name).split() if word not in _FILLERS]
        words = [(word, folded) for word, folded in self._words if folded not in _FILLERS]
        found = []
        for first in range(len(words) - len(stems) + 1) if stems else ():
            run = words[first : first + len(stems)]
            if all(any(stem.fullmatch(folded) for _, folded in run) for stem in stems):
                start, end = run[0][0].start(), run[-1][0].end()
                if re.fullmatch(r"[\w\s-]+", self.text[start:end]):
                    found.append((start, end))
        return found

    def _is_denied(self, span: Span) -> bool:
        before = _DENIED_BEFORE.search(self.text, max(span[0] - 2 * _NEARBY, 0), span[0])
        return bool(before or _DENIED_AFTER.match(self.text, span[1]))

    def nearest(self, spans: list[Span], anchor: Span | None) -> Span:
        """Of several statements of a value, the one that belongs to the row named at `anchor`."""
        if anchor is None or len(spans) == 1:
            return spans[0]
        chunk, at = self.chunk, anchor[0]
        for starts in (chunk.sentence_starts, chunk.block_starts, chunk.paragraph_starts):
            part = bisect_right(starts, at)
            if beside := [span for span in spans if bisect_right(starts, span[0]) == part]:
                spans = beside
                break
        return min(spans, key=lambda span: span[0] - at if span[0] >= at else 3 * (at - span[0]))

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
        return [(match.span(), _readings(match[0].translate(_NUMBER_SIGNS))) for match in found]

    def _date_cues(self, value: date) -> list[Span]:
        """A year, a month and a day that stand together, in any order."""
        years = self._words_for(value.year) + self._words_for(value.year % 100, digits=2)
        name = MONTH_NAMES[value.month - 1][:3]
        months = [word for word, folded in self._words if folded.startswith(name)]
        dates = (
            (year, month, day)
            for day in self._words_for(value.day)
            for month in months + self._words_for(value.month)
            if 0 < abs(month.start() - day.start()) < _NEARBY
            for year in years
            if year not in (day, month) and abs(year.start() - day.start()) < 2 * _NEARBY
        )
        spans = ((min(w.start() for w in words), max(w.end() for w in words)) for words in dates)
        return sorted({(a, b) for a, b in spans if len(self._digits_in(a, b)) <= 3})

    def _digits_in(self, start: int, end: int) -> list[str]:
        return re.findall(r"\d+", self.text[start:end])

    def _words_for(self, number: int, digits: int = 0) -> list[re.Match[str]]:
        return [word for word in self._by_number.get(number, ()) if digits in (0, len(word[0]))]

    @cached_property
    def _by_number(self) -> dict[int, list[re.Match[str]]]:
        found: dict[int, list[re.Match[str]]] = {}
        for word, folded in self._words:
            if number := re.fullmatch(r"(\d{1,4})(?:st|nd|rd|th)?", folded):
                found.setdefault(int(number[1]), []).append(word)
        return found


@cache
def _stem(word: str) -> re.Pattern[str]:
    """A word with any short ending: `insured` also stands for "insurance"."""
    word = plain_form(word)
    if len(word) < _SHORTEST_STEM:
        return re.compile(f"{re.escape(word)}(?:e?s)?")
    kept = max(_SHORTEST_STEM, len(word) - _LONGEST_ENDING)
    return re.compile(rf"{re.escape(word[:kept])}\w{{0,{_LONGEST_ENDING + 1}}}")


def _readings(numeral: str) -> list[int | float]:
    """What a numeral can mean: "1,200" is 1200, or 1.2 to a German reader."""
    readings: list[int | float] = []
    for group, point in ((",", "."), (".", ",")):
        grouped = rf"-?(\d{{1,3}}([{group}']\d{{3}})+|\d+)([{point}]\d+)?"
        if len(numeral) < 30 and re.fullmatch(grouped, numeral):
            plain = numeral.replace(group, "").replace("'", "").replace(point, ".")
            readings.append(float(plain) if "." in plain else int(plain))
    return readings
