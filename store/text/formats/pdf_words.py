"""The words that a PDF page shows, with their places: ticks, raised marks, and nothing struck."""

import ctypes
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from .content import TICKS
from .page_layout import Box

Bounds = tuple[float, float, float, float]
"""Left, bottom, right and top, in the page's own space."""

# PDFium's mark for a hyphen at the end of a line.
HYPHEN = "\x02"
_WORD = re.compile(rf"[^\s{HYPHEN}]+{HYPHEN}?")
_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b")
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_WRITTEN_ON = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP)
_WINGDINGS = {
    **dict.fromkeys("\uf0fe\uf0fd\uf078", TICKS[True]),
    **dict.fromkeys("\uf0a8\uf06f\uf070\uf071", TICKS[False]),
    "\uf0fc": "✓",
    "\uf0fb": "✗",
}
_THICKEST_STROKE = 2.5


def take_annotations(page: pdfium.PdfPage) -> tuple[list[tuple[Bounds, str]], list[Bounds]]:
    """A page's tick boxes and its lines through text. Whatever was typed on it becomes its own."""
    ticks, strikes, written = [], list[Bounds](), False
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, at)
        kind, form = raw.FPDFAnnot_GetSubtype(annotation), page.formenv
        if not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
            written |= kind in _WRITTEN_ON
            if kind == raw.FPDF_ANNOT_STRIKEOUT:
                strikes += _middle_lines(annotation)
            elif form and raw.FPDFAnnot_GetFormFieldType(form, annotation) in _BOXES:
                raw.FPDFAnnot_GetRect(annotation, place := raw.FS_RECTF())
                ticked = bool(raw.FPDFAnnot_IsChecked(form, annotation))
                ticks.append(((place.left, place.bottom, place.right, place.top), TICKS[ticked]))
                # Its own tick is a letter of a symbol font, which would be read as a digit.
                raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
        raw.FPDFPage_CloseAnnot(annotation)
    if written:
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    return ticks, strikes


def _middle_lines(annotation: Any) -> Iterator[Bounds]:
    for at in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, at, quad := raw.FS_QUADPOINTSF())
        xs, y = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1 + quad.y2 + quad.y3 + quad.y4) / 4
        yield min(xs), y, max(xs), y


def turned(bounds: Bounds, quarters: int, text: str = "", drawn: int = 0) -> Box:
    """A place as it is seen by one who reads text that is turned so many quarters clockwise."""
    left, bottom, right, top = bounds
    for _ in range(quarters):
        left, bottom, right, top = -top, left, -bottom, right
    return Box(left, right, -top, -bottom, text, drawn)


class PageWords:
    """By the quarter turns of their text, each in the order of drawing."""

    def __init__(self, page: pdfium.PdfTextPage, strokes: list[Bounds]) -> None:
        self._page = page
        self.by_turn: dict[int, list[Box]] = defaultdict(list)
        self.slanted: list[str] = []
        self._struck: set[int] = set()
        self._characters = "".join(map(self._character, range(page.count_chars())))
        spans: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for word in _WORD.finditer(self._characters):
            quarters = raw.FPDFText_GetCharAngle(page, word.start()) / (math.pi / 2)
            if abs(quarters - round(quarters)) > 0.3:
                self.slanted.append(word[0])
            else:
                spans[round(quarters) % 4].append(word.span())
        for turn, own in spans.items():
            words = [self._word(start, end, turn) for start, end in own]
            lines = (turned(stroke, turn) for stroke in strokes)
            thin = (line for line in lines if line.height <= _THICKEST_STROKE < _width(line))
            for line in thin:
                self._strike(line, words, own, turn)
            self.by_turn[turn] = [word for word in words if word.text]

    def _character(self, at: int) -> str:
        code = raw.FPDFText_GetUnicode(self._page, at)
        character = chr(code) if code <= 0x10FFFF else "\0"
        if character in _WINGDINGS:
            font = ctypes.create_string_buffer(128)
            raw.FPDFText_GetFontInfo(self._page, at, font, len(font), None)
            if re.search(rb"Wingdings(?! ?[23])", font.value):
                return _WINGDINGS[character]
        return character

    def _box(self, at: int, turn: int) -> Box:
        return turned(self._page.get_charbox(at, loose=True), turn, self._characters[at], at)

    def _word(self, start: int, end: int, turn: int) -> Box:
        first, last = self._box(start, turn), self._box(end - 1, turn)
        text = self._characters[start:end]
        if _is_raised(first, last) or (len(text) > 2 and any(map(str.isdigit, text))):
            return _spelled([self._box(at, turn) for at in range(start, end)])
        left, right = min(first.left, last.left), max(first.right, last.right)
        return first._replace(left=left, right=right, text=text)

    def _strike(self, line: Box, words: list[Box], spans: list[tuple[int, int]], turn: int) -> None:
        """Take out the letters under a line that starts and ends with them, as no grid's does."""
        crossed = [
            at
            for at, word in enumerate(words)
            if abs(line.middle - word.middle - 0.05 * word.height) < 0.2 * word.height
            and word.left < line.right
            and line.left < word.right
        ]
        if not crossed:
            return
        margin = words[crossed[0]].height
        left, right = min(words[at].left for at in crossed), max(words[at].right for at in crossed)
        if line.left < left - margin or line.right > right + margin:
            return
        for at in crossed:
            letters = [self._box(place, turn) for place in range(*spans[at])]
            for letter in letters:
                if line.left < (letter.left + letter.right) / 2 < line.right:
                    self._struck.add(letter.drawn)
            kept = [letter for letter in letters if letter.drawn not in self._struck]
            words[at] = words[at]._replace(text=_spelled(kept).text if kept else "")


def _spelled(letters: list[Box]) -> Box:
    """One word. A raised mark must not become the last digit of a number."""
    text, first = "".join(letter.text for letter in letters), letters[0]
    marked = "".join(
        "^" * (_is_raised(before, letter) and not _ORDINAL.match(text, at)) + letter.text
        for at, (before, letter) in enumerate(zip([first, *letters], letters, strict=False))
    )
    left, right = min(box.left for box in letters), max(box.right for box in letters)
    return first._replace(left=left, right=right, text=marked)


def _is_raised(before: Box, letter: Box) -> bool:
    return before.bottom - letter.bottom > 0.22 * before.height > 0.24 * letter.height


def _width(box: Box) -> float:
    return box.right - box.left
