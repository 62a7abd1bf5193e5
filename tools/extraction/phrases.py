"""Finding a phrase in a text, whatever its case, accents, spacing and typography."""

import re
import unicodedata
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from .chunks import Span

# Spaces, dashes and invisible marks; Latin accents; the optional vowels of Hebrew and Arabic.
_IGNORED = re.compile(
    "[\\s\\-\u00ad\u200b-\u2015\u2060\ufeff\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]"
)
_QUOTES = str.maketrans("\u2018\u2019\u201a\u02bc`\u201c\u201d\u201e«»", "'''''\"\"\"\"\"")
# Thai, Lao, Tibetan, Burmese, Khmer, Chinese, Japanese and Korean.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
_INSIDE_A_WORD = re.compile(rf"[^\W_{UNSPACED}]{{2}}")
# Arabic and Hebrew join "and", "in", "to" and "the" to the next word.
_AFTER_A_PREFIX = re.compile(r"\b(?=\w)(?:[وف]?[بكل]?(?:ال|ل)?|ו?[שכ]?[בלמכ]?ה?)\Z")
_LONGEST_PREFIX = 4
_ARTICLE, _TO = "ال", "ل"


class _PlainForms(dict[int, str]):
    def __missing__(self, code: int) -> str:
        plain = unicodedata.normalize("NFKD", chr(code).translate(_QUOTES)).casefold()
        self[code] = _IGNORED.sub("", plain)
        return self[code]


_PLAIN_FORMS = _PlainForms()


def plain_form(text: str) -> str:
    """What the ways of typing and printing a phrase have in common."""
    return text.translate(_PLAIN_FORMS)


class Phrases:
    """A stretch of a text, to be searched many times."""

    def __init__(self, text: str, span: Span) -> None:
        self._text, self._span = text, span
        self._plain = plain_form(text[span[0] : span[1]])

    def find(self, phrase: str) -> list[Span]:
        """Where whole words spell the phrase."""
        wanted = plain_form(phrase)
        if not wanted.startswith(_ARTICLE):
            return self._find(wanted)
        # After the prefix "to", the article loses its first letter, and before an L both.
        rest = wanted.removeprefix(_ARTICLE).removeprefix(_TO)
        return sorted(self._find(wanted) + self._find(2 * _TO + rest))

    def _find(self, wanted: str) -> list[Span]:
        found = []
        at = self._plain.find(wanted) if wanted else -1
        while at >= 0:
            start, end = self._place(at), self._place(at + len(wanted) - 1) + 1
            whole = self._starts_a_word(start) and not self._is_inside_a_word(end)
            # A match may have cut a ligature or a syllable in two.
            if whole and plain_form(self._text[start:end]) == wanted:
                found.append((start, end))
            at = self._plain.find(wanted, at + 1)
        return found

    @cached_property
    def _ends(self) -> list[int]:
        """Where each character of the stretch ends in its plain form."""
        codes = map(ord, self._text[self._span[0] : self._span[1]])
        return list(accumulate(map(len, map(_PLAIN_FORMS.__getitem__, codes))))

    def _place(self, at: int) -> int:
        return self._span[0] + bisect_right(self._ends, at)

    def _is_inside_a_word(self, at: int) -> bool:
        return at > 0 and bool(_INSIDE_A_WORD.match(self._text, at - 1))

    def _starts_a_word(self, at: int) -> bool:
        return not self._is_inside_a_word(at) or bool(
            _AFTER_A_PREFIX.search(self._text, max(at - _LONGEST_PREFIX, 0), at)
        )
