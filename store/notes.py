"""The user's own meanings: definitions, what columns hold, and queries that they have checked.

    - Revenue is the sum of order_line.price, without cancelled orders.
    - An active customer has ordered in the last 90 days.

A note is a paragraph, an item of a list or a row of a table, with any code that follows it.
"""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from textwrap import indent
from typing import Any

from .base.errors import InputError
from .base.events import Listener
from .base.wording import option_name
from .files.atomic import writing_file
from .tables.formats.parts import NOTES_FILE
from .text.documents import as_paths, read_text
from .text.formats.reading import READERS, TEXT_SUFFIXES

_ALWAYS = "always"
_LONGEST_PARAGRAPH = 800
_LEAD = 7
"""The depth of a list's opening sentence, or of a table's header: below every heading."""


@dataclass(frozen=True)
class Note:
    text: str
    heading: str = ""
    """The headings above it, and the sentence that leads into its list."""
    line: int | None = None
    """Where it starts in its file, from 1."""

    def __str__(self) -> str:
        return f"{self.heading}: {self.text}" if self.heading else self.text


@dataclass(frozen=True)
class Notes:
    items: tuple[Note, ...] = ()
    path: Path | None = None
    """The file that holds them or, if it does not exist, that would."""

    @property
    def text(self) -> str:
        return "\n".join(map(str, self.items))

    def for_question(self, words: str, room: int) -> list[Note]:
        """All of them if they fit in `room` characters; if not, those that bear most on `words`."""
        if len(self.text) <= room:
            return list(self.items)
        direct = self._scores(_pieces(words))
        best = max(range(len(direct)), key=direct.__getitem__)
        # A definition may rest on another, which the question does not name.
        onward = self._scores(self._pieces[best] if direct[best] else set())
        scores = [
            math.inf if _ALWAYS in note.heading.lower().split(": ") else own + led_to / 8
            for note, own, led_to in zip(self.items, direct, onward, strict=True)
        ]
        chosen: list[int] = []
        for at in sorted(range(len(scores)), key=lambda at: -scores[at]):
            # The best one goes however long it is: without it, the answer would be wrong unseen.
            if scores[at] and (len(str(self.items[at])) <= room or at == best):
                chosen.append(at)
                room -= len(str(self.items[at]))
        return [self.items[at] for at in sorted(chosen)]

    def saving(self, text: str, code: str | None, listener: Listener) -> "Notes":
        """Append a note to the file, and read that again: the user may have edited it."""
        if self.path is None or self.path.suffix.lower() in READERS.keys() - TEXT_SUFFIXES:
            raise InputError(f"Give {option_name('notes')} a Markdown or text file to save to.")
        before = read_text(self.path, listener).rstrip() if self.path.exists() else ""
        entry = f"- {' '.join(text.split())}\n"
        if code is not None:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
            entry += indent(f"{fence}sql\n{code}\n{fence}\n", "  ")
        last = next(reversed(_split(before)), None)
        # Under the last heading, it would be read as a part of that subject.
        if last is not None and last.heading not in ("", "Saved"):
            entry = f"# Saved\n\n{entry}"
        with writing_file(self.path) as staged:
            staged.write_text(f"{before}\n\n{entry}".lstrip("\n"), encoding="utf-8")
        return read_notes(self.path, None, listener)

    @cached_property
    def _pieces(self) -> list[set[str]]:
        return [_pieces(str(note)) for note in self.items]

    @cached_property
    def _spread(self) -> Counter[str]:
        return Counter(piece for pieces in self._pieces for piece in pieces)

    def _scores(self, wanted: set[str]) -> list[float]:
        """Rare pieces count most, and a long note is not favoured for its length."""
        count = len(self.items) + 1
        return [
            math.fsum(math.log(count / self._spread[piece]) ** 2 for piece in pieces & wanted)
            / math.sqrt(len(pieces) + 20)
            for pieces in self._pieces
        ]


NO_NOTES = Notes()


def read_notes(given: Any, source: Any, listener: Listener) -> Notes:
    """`given` is a file, a text or a list of texts. If it is None, the file beside `source`."""
    if given is None:
        path = _beside(source)
        return Notes(path=path) if path is None or not path.exists() else _read(path, listener)
    if isinstance(given, str | os.PathLike):
        paths = as_paths(given)
        return _read(paths[0], listener) if paths else Notes(tuple(_split(str(given))))
    if not isinstance(given, Sequence) or not all(isinstance(text, str) for text in given):
        raise InputError(f"{option_name('notes')} takes a file, a text or a list of texts.")
    if as_paths(given):
        raise InputError(f"{option_name('notes')} takes one file, not a list of them.")
    return Notes(tuple(Note(text.strip()) for text in given if text.strip()))


def _read(path: Path, listener: Listener) -> Notes:
    return Notes(tuple(_split(read_text(path, listener))), path)


def _beside(source: Any) -> Path | None:
    """A folder's notes are in it, unless there are some only beside it."""
    paths = as_paths(source)
    if not paths or not os.path.exists(path := paths[0]):  # noqa: PTH110 (it never raises)
        return None
    places = [path / NOTES_FILE] * path.is_dir() + [path.parent / NOTES_FILE]
    return next((place for place in places if place.exists()), places[0])


class _Outline:
    """Notes under their headings. A heading with nothing under it is itself a note."""

    def __init__(self) -> None:
        self.notes: list[Note] = []
        self._above: list[tuple[int, Note, int]] = []
        """Each open heading with its depth, and how many notes came before it."""

    def add(self, text: str, start: int) -> None:
        if text.strip():
            heading = ": ".join(note.text for _, note, _ in self._above if note.text)
            self.notes.append(Note(text.strip(), heading, start + 1))

    def open(self, depth: int, text: str, start: int) -> None:
        self.close(depth)
        self._above.append((depth, Note(text, line=start), len(self.notes)))

    def close(self, depth: int) -> None:
        while self._above and self._above[-1][0] >= depth:
            _, heading, before = self._above.pop()
            if before == len(self.notes):
                self.add(heading.text, heading.line or 0)


def _split(text: str) -> list[Note]:
    from markdown_it import MarkdownIt

    text = text.replace("\N{NO-BREAK SPACE}", " ")  # A pasted list has them after its dashes.
    lines, outline, joins = text.split("\n"), _Outline(), False
    tokens, notes = MarkdownIt().enable("table").disable("reference").parse(text), outline.notes
    for at, token in enumerate(tokens):
        if token.map is None or token.level > (token.type == "list_item_open"):
            continue
        (start, end), count = token.map, len(notes)
        body = "\n".join(lines[start:end]).strip()
        if token.type == "heading_open":
            outline.open(int(token.tag[1]), tokens[at + 1].content, start)
        elif token.type.endswith("list_open"):
            # "Revenue leaves out:" belongs to each of its items.
            lead = notes.pop() if joins and notes[-1].text.endswith(":") else Note("")
            outline.open(_LEAD, lead.text[:-1], (lead.line or 1) - 1)
        elif token.type == "list_item_open":
            outline.add(body.removeprefix(token.info + token.markup), start)
        elif token.type == "table_open":
            outline.open(_LEAD, lines[start].strip(), start)
            for row in range(start + 2, end):
                outline.add(lines[row], row)
        elif token.type in ("fence", "code_block") and joins:
            notes[-1] = replace(notes[-1], text=f"{notes[-1].text}\n{body}")
            continue
        elif token.type != "hr" and not re.fullmatch(r"<!--((?!-->).)*-->", body, re.DOTALL):
            outline.close(_LEAD)
            # Plain text often has a definition on each line, and no empty line between them.
            by_line = token.type == "paragraph_open" and len(body) > _LONGEST_PARAGRAPH
            for row, part in _unwrapped(lines, start, end) if by_line else [(start, body)]:
                outline.add(part, row)
        joins = len(notes) > count and token.type not in ("heading_open", "table_open")
    outline.close(0)
    return notes


def _unwrapped(lines: list[str], start: int, end: int) -> Iterator[tuple[int, str]]:
    """Each line by itself, but for an indented one, which continues the one before."""
    firsts = [row for row in range(start, end) if row == start or not lines[row][:1].isspace()]
    for first, after in zip(firsts, [*firsts[1:], end], strict=True):
        yield first, "\n".join(lines[first:after])


def _pieces(text: str) -> set[str]:
    """Runs of three letters match across endings, slips, and scripts that have no spaces."""
    words = (f" {word} " for word in re.findall(r"[^\W_]+", text.casefold()))
    return {
        word[at : at + size]
        for word in words
        for size in [3 if word.isascii() else 2]
        for at in range(len(word) - size + 1)
    }
