"""When two spellings are the same value: up to case, accents, spaces and typography."""

import re
import unicodedata

import polars as pl

# Only the Latin, Greek and Cyrillic accents: in Hindi or Thai, other marks are vowels.
_IGNORED = "[\u0300-\u036f\\s]"
_IGNORED_PATTERN = re.compile(_IGNORED)
_TYPED_AS = {
    "'": "‘’ʼ′´",
    '"': "“”„″",
    "-": "‐‑‒–—−",
    "fi": "ﬁ",
    "fl": "ﬂ",
    "ff": "ﬀ",
    "": "\u00ad",
}
_PLAIN = {mark: plain for plain, marks in _TYPED_AS.items() for mark in marks}
_TRANSLATION = str.maketrans(_PLAIN)


def normalize_value(text: str) -> str:
    """The form that spellings of one value share."""
    return _IGNORED_PATTERN.sub(
        "", unicodedata.normalize("NFD", text.lower().translate(_TRANSLATION))
    )


def normalize_values(texts: pl.Series) -> pl.Series:
    """`normalize_value` for a whole column."""
    plain = texts.str.to_lowercase().str.replace_many(_PLAIN)
    return plain.str.normalize("NFD").str.replace_all(_IGNORED, "")


def words_of(column: str) -> str:
    """A column's name as words: `jersey_number` and `jerseyNumber` give "jersey number"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", column).lower().split()) or column


def singular(word: str) -> str:
    """A stem that an English noun shares with its regular plural."""
    return re.sub(r"(?<=\w\w)(ies|es|s|e|y)$", "", word)
