"""The text layer of a PDF, page by page. PDFium runs no script here, and fetches nothing."""

import math
import re
import threading
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate

import pypdfium2 as pdfium
from pypdfium2 import raw

from ...base.wording import places
from ...files.limits import MAX_PAGES
from ...files.stream import File
from .content import Content
from .page_layout import Box, page_text

# PDFium must not be used by two threads at once.
_LOCK = threading.Lock()
# PDFium's mark for a hyphen at the end of a line.
_HYPHEN = "\x02"
_WORD = re.compile(rf"[^\s{_HYPHEN}]+{_HYPHEN}?")
_UNREADABLE = re.compile("[\0-\x08\x0e-\x1f\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
_STAMP_CHARACTERS = 50
_OUTLINED_LETTERS = 200


def read_pdf(file: File) -> Content:
    with file.open() as stream:
        data = stream.read()
    try:
        with _LOCK, closing(pdfium.PdfDocument(data)) as pdf:
            if len(pdf) > MAX_PAGES:
                raise file.error(f"has {len(pdf):,} pages; the limit is {MAX_PAGES:,}. Split it.")
            pdf.init_forms()
            read = [_read_page(pdf, index) for index in range(len(pdf))]
            inside = [pdf.get_attachment(at).get_name() for at in range(pdf.count_attachments())]
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise file.error("is locked by a password.") from error
        raise
    texts = [text + "\n\n" if text else "" for text, _ in read]
    scans = [page for page, (_, scanned) in enumerate(read, 1) if scanned]
    if len(scans) == len(read) or not any(texts):
        raise file.error("is a scan with no text. Run it through OCR first.")
    gap = f"is in part a scan with no text ({places('page', scans, len(scans))})" if scans else None
    starts = tuple(accumulate(map(len, texts[:-1]), initial=0))
    return Content("".join(texts).rstrip(), starts, gap, tuple(inside))


def _read_page(pdf: pdfium.PdfDocument, index: int) -> tuple[str, bool]:
    """A page's text, and whether it shows text that cannot be read."""
    if pdf.formenv:
        # What was typed into a form is no part of the page until it is flattened.
        with closing(pdf[index]) as page:
            page.flatten()
    with closing(pdf[index]) as page:
        upright, turned = _words(page.get_textpage())
        paths = [path.get_bounds() for path in page.get_objects([raw.FPDF_PAGEOBJ_PATH], 1)]
        written = f"{page_text(upright, list(_rules(paths)))}\n\n{' '.join(turned)}"
        written = written.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        written = re.sub(rf"(?<=[^\W\d]){_HYPHEN}\s(?=[a-zß-ÿ])", "", written)
        text, lost = _UNREADABLE.subn("", written.replace(_HYPHEN, "-"))
        text = text.strip()
        if lost > len(text.replace(" ", "")):
            return "", True
        if len(text) > _STAMP_CHARACTERS:
            return text, False
        images = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        covered = sum((r - x) * (t - y) for x, y, r, t in (image.get_bounds() for image in images))
        pictured = 2 * covered > math.prod(page.get_size()) or (bool(images) and not text)
        return text, pictured or len(paths) > _OUTLINED_LETTERS


def _words(page: pdfium.PdfTextPage) -> tuple[list[Box], list[str]]:
    """The upright words with their places, and the others, each in the order of drawing."""
    codes = (raw.FPDFText_GetUnicode(page, at) for at in range(page.count_chars()))
    characters = "".join(chr(code) if code <= 0x10FFFF else "\0" for code in codes)
    upright, turned = [], []
    for word in _WORD.finditer(characters):
        if math.cos(raw.FPDFText_GetCharAngle(page, word.start())) < 0.8:
            turned.append(word[0])
            continue
        first, last = (page.get_charbox(at, loose=True) for at in (word.start(), word.end() - 1))
        left, right = min(first[0], last[0]), max(first[2], last[2])
        upright.append(Box(left, right, -first[3], -first[1], word[0], word.start()))
    return upright, turned


def _rules(paths: list[tuple[float, float, float, float]]) -> Iterator[Box]:
    """The upper and lower edges of lines and rectangles."""
    for left, bottom, right, top in paths:
        if right - left > 10:
            yield from (Box(left, right, -y, -y) for y in (bottom, top))
