"""Finding the proper names in a text by their capitals, to offer them to a small model."""

import re
from collections.abc import Iterator

from .chunks import Span

_OPENERS = (
    "a|an|the|this|that|these|those|it|its|he|she|they|his|her|their|there|in|on|at|for|with|by|"
    "from|near|if|as|to|is|i|we|you|it's|there's"
)
# An initial keeps its full stop ("L. Messi"), unless a new sentence follows ("Serie A. The").
_WORD = re.compile(
    rf"(?:(?:[^\W\d_]\.)+|\d\.)(?= (?!(?i:{_OPENERS})\b[^.])(?:[^\Wa-z\d]|d[aeio]|v[ao]n))"
    r"|\w[\w'’&-]*(?:\.\w+)*|&"
)
_LINK = re.compile(r"of|the|and|by|&|de[lr]?|d[iaou]|dos|l[ae]|v[ao]n|[ae]l")
_LOOSE_LINKS = ("of", "the", "and", "by")
_SHORTEST_PARTICIPLE = 6

NameRun = list[re.Match[str]]


def proper_names(text: str, span: Span) -> Iterator[Span]:
    """Each run of capitalised words, and the parts of one such as "Express by Holiday Inn"."""
    for run in map(_trimmed, _runs(text, span)):
        parts: list[NameRun] = [[]]
        for word in run:
            if word[0] in _LOOSE_LINKS:
                parts.append([])
            else:
                parts[-1].append(word)
        for words in [run, *parts] if len(parts) > 1 else [run]:
            yield from _readings(text, _trimmed(words))


def _trimmed(words: NameRun) -> NameRun:
    while words and _LINK.fullmatch(words[-1][0]):
        words = words[:-1]
    return words


def _readings(text: str, words: NameRun) -> Iterator[Span]:
    opens = bool(words) and _only_opens(text, words[0])
    if words and not (opens and (len(words) == 1 or _LINK.fullmatch(words[1][0]))):
        if not opens or words[0][0] == "The" or not re.fullmatch(_OPENERS, words[0][0].lower()):
            yield words[0].start(), words[-1].end()
        if opens and words[0][0] != "The":
            yield words[1].start(), words[-1].end()


def _runs(text: str, span: Span) -> Iterator[NameRun]:
    run: NameRun = []
    for word in _WORD.finditer(text, *span):
        capital = re.sub("^[dl]['’]", "", word[0])[:1].isupper()
        if run and text[run[-1].end() : word.start()] == " ":
            after_name = not _LINK.fullmatch(run[-1][0]) and not _only_opens(text, run[-1])
            if capital or _LINK.fullmatch(word[0]) or (word[0][0].isdigit() and after_name):
                run.append(word)
                continue
        yield run
        ordinal = word[0].endswith(".") and text[word.end() + 1 : word.end() + 3].isupper()
        run = (
            [word]
            if capital or (ordinal and text[word.end() + 2 : word.end() + 3].isalpha())
            else []
        )
    yield run


def _only_opens(text: str, word: re.Match[str]) -> bool:
    """Whether a word may have its capital only because it starts a sentence."""
    before, lower = text[max(0, word.start() - 4) : word.start()], word[0].lower()
    starts = not before.strip() or re.search(r"[.!?]\s+$|\n\s*$", before)
    after_initial = re.search(r"(^|\W)[A-Z]\. $", before)
    participle = lower.endswith(("ing", "ed")) and len(lower) >= _SHORTEST_PARTICIPLE
    return bool(starts and (re.fullmatch(_OPENERS, lower) or (participle and not after_initial)))
