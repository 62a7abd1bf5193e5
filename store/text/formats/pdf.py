"""A PDF, page by page: its text layer, and its scans by OCR. No script is run, nothing fetched."""

import math
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import pypdfium2 as pdfium
from pypdfium2 import raw

from ...base.events import Listener, Progress
from ...base.wording import places, quoted
from ...files.limits import check_pages
from ...files.stream import File
from .content import Content, joined
from .page_layout import Box, page_text
from .pdf_words import HYPHEN, Bounds, PageWords, take_annotations, turned
from .pictures import LONGEST_SIDE, NEEDS_OCR, has_ocr, recognized

# PDFium must not be used by two threads at once.
_LOCK = threading.Lock()
_UNREADABLE = re.compile("[\0-\x08\x0e-\x1f\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
_LOST_IN_A_WORD = re.compile(rf"\w{_UNREADABLE.pattern}+\w")
_STAMP_CHARACTERS = 50
_OUTLINED_LETTERS = 200
_PICTURE_SHARE = 0.15
# With more, it is a background. With fewer, it may be a scan that was stamped or signed.
_CHARACTERS_ON_A_PICTURE = 300
_SCAN = "is in part a scan with no text"
_PICTURE = "has a large picture that was not read"


def read_pdf(file: File, listener: Listener) -> Content:
    with file.open() as stream:
        data = stream.read()
    try:
        with _LOCK, closing(pdfium.PdfDocument(data)) as pdf:
            check_pages(file.name, len(pdf))
            if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
                raise file.error("is an XFA form, which only Acrobat shows. Print it to a PDF.")
            pdf.init_forms()
            pages = []
            for index in range(len(pdf)):
                pages.append(_read_page(pdf, index))
                if pages[-1].scanned and len(pdf) > 1:
                    listener(
                        Progress(f"Reading the scans in {file.path.name}", index + 1, len(pdf))
                    )
            inside = [pdf.get_attachment(at).get_name() for at in range(pdf.count_attachments())]
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise file.error("is locked by a password.") from error
        raise
    numbers: dict[str, list[int]] = defaultdict(list)
    for number, page in enumerate(pages, 1):
        for gap in page.gaps:
            numbers[gap].append(number)
    content, scans = joined(pages, as_pages=True), len(numbers.get(_SCAN, ()))
    if scans == len(pages) or (scans and not content.text):
        raise file.error(f"is a scan with no text. {NEEDS_OCR}.")
    gaps = [f"{gap} ({places('page', on, len(on))})" for gap, on in numbers.items()]
    if numbers.keys() & {_SCAN, _PICTURE}:
        gaps[-1] += f". {NEEDS_OCR}"
    # The XML in an electronic invoice repeats its pages.
    files = (name for name in inside if not name.lower().endswith(".xml"))
    gaps += [f"holds {quoted(name)}, which is read only as a file of its own" for name in files]
    return replace(content, gaps=tuple(gaps))


def _read_page(pdf: pdfium.PdfDocument, index: int) -> Content:
    with closing(pdf[index]) as page:
        ticks, strikes = take_annotations(page)
    # Only a page that is loaded afresh has what was flattened into it.
    with closing(pdf[index]) as page:
        paths = [path.get_bounds() for path in page.get_objects([raw.FPDF_PAGEOBJ_PATH], 1)]
        layer = page.get_textpage()
        written = _written(PageWords(layer, [*paths, *strikes]), ticks, paths)
        text, lost = _UNREADABLE.subn("", written)
        text, area = text.strip(), math.prod(page.get_size())
        images = [(each, _on_page(each)) for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
        covered = sum(_area(bounds) for _, bounds in images)
        pictured = 2 * covered > area or (bool(images) and not text)
        is_scan = len(text) <= _STAMP_CHARACTERS and (pictured or len(paths) > _OUTLINED_LETTERS)
        if is_scan or lost > len(text.replace(" ", "")):
            if not has_ocr():
                return Content(text * is_scan, gaps=(_SCAN,))
            return recognized(page.render(LONGEST_SIDE / max(page.get_size())).to_pil())
        garbled = ("has letters that cannot be read",) if _LOST_IN_A_WORD.search(written) else ()
        pictures = [
            _picture(image)
            for image, bounds in images
            if _area(bounds) > _PICTURE_SHARE * area
            and len(layer.get_text_bounded(*bounds)) <= _CHARACTERS_ON_A_PICTURE
            and not _is_searchable(page)
        ]
        return joined([Content(text, gaps=garbled), *pictures])


def _written(words: PageWords, ticks: list[tuple[Bounds, str]], paths: list[Bounds]) -> str:
    """The text of each direction is laid out as its reader would hold the page, the most first."""
    turns = sorted(words.by_turn, key=lambda turn: -len(words.by_turn[turn])) or [0]
    words.by_turn[turns[0]] += [turned(bounds, turns[0], tick) for bounds, tick in ticks]
    texts = [page_text(words.by_turn[turn], list(_rules(paths, turn))).strip() for turn in turns]
    written = "\n\n".join([*texts, " ".join(words.slanted)])
    written = written.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return re.sub(rf"(?<=[^\W\d]){HYPHEN}\s(?=[a-zß-ÿ])", "", written).replace(HYPHEN, "-")


def _rules(paths: list[Bounds], turn: int) -> Iterator[Box]:
    """The upper and lower edges of lines and rectangles."""
    for box in (turned(path, turn) for path in paths):
        if box.right - box.left > 10:
            yield from (box._replace(top=y, bottom=y) for y in (box.bottom, box.top))


def _on_page(image: pdfium.PdfObject) -> Bounds:
    """An object inside a group has its place in the group's own space."""
    bounds: Bounds = image.get_bounds()
    while (image := image.container) is not None:
        bounds = image.get_matrix().on_rect(*bounds)
    return bounds


def _area(bounds: Bounds) -> float:
    return (bounds[2] - bounds[0]) * (bounds[3] - bounds[1])


def _is_searchable(page: pdfium.PdfPage) -> bool:
    """Whether a scanner has laid the words of its pictures over them, unseen."""
    modes = map(raw.FPDFTextObj_GetTextRenderMode, page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))
    return bool(raw.FPDF_TEXTRENDERMODE_INVISIBLE in modes)


def _picture(image: pdfium.PdfImage) -> Content:
    if not has_ocr():
        return Content("", gaps=(_PICTURE,))
    return recognized(image.get_bitmap(render=True).to_pil())
