"""The words in scans and photos, by OCR on this machine."""

import io
import math
import os
import threading
from functools import cache
from importlib.util import find_spec
from statistics import fmean, median
from typing import Any, NamedTuple

from PIL import Image, ImageOps, ImageSequence

from ...files.limits import check_pages
from ...files.stream import File
from .content import Content, joined
from .page_layout import Box, page_text

LOGO_PIXELS = 100_000
"""A picture of up to this size inside a document is taken for a logo or an icon."""
LONGEST_SIDE = 2000
NEEDS_OCR = "To read it, install OCR. In a clone: pip install '.[ocr]'"
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")
_LEGIBLE, _SURE, _ILLEGIBLE_SHARE = 0.5, 0.85, 0.2
_LOCK = threading.Lock()


class _Line(NamedTuple):
    corners: list[complex]
    """Clockwise from the upper left."""
    text: str
    score: float

    @property
    def along(self) -> complex:
        return self.corners[1] - self.corners[0]

    @property
    def height(self) -> float:
        return abs(self.corners[3] - self.corners[0])


def has_ocr() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def is_logo(data: bytes) -> bool:
    try:
        return math.prod(Image.open(io.BytesIO(data), formats=_FORMATS).size) <= LOGO_PIXELS
    except (OSError, Image.DecompressionBombError):
        return data.lstrip().startswith((b"<svg", b"<?xml")) and b"<text" not in data


def read_picture(file: File) -> Content:
    """Each frame of a TIFF is a page."""
    if not has_ocr():
        raise file.error(f"is a picture. {NEEDS_OCR}.")
    try:
        with file.open() as stream:
            data = stream.read()
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            frames = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
            check_pages(file.name, getattr(image, "n_frames", 1))
            return joined([recognized(frame) for frame in frames], as_pages=True)
    except Image.DecompressionBombError as error:
        raise file.error("has too many pixels. Save it smaller.") from error


def _as_seen(image: Image.Image) -> Image.Image:
    """Upright as the camera recorded, in 8 bits, and on white where it is transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda value: value / 256).convert("L")
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def recognized(image: Image.Image) -> Content:
    """One page, whichever side of it is up."""
    image = _as_seen(image)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    if not (lines := _lines(image)):
        return Content("")
    if not _is_across(lines) or _confidence(lines) < _SURE:
        turns = (180,) if _is_across(lines) else (90, 270)
        others = (_lines(image.rotate(turn, expand=True)) for turn in turns)
        lines = max([lines, *filter(None, others)], key=lambda s: _is_across(s) + _confidence(s))
    legible = [line for line in lines if line.score >= _LEGIBLE]
    lost = 1 - sum(abs(line.along) for line in legible) / sum(abs(line.along) for line in lines)
    gaps = ("has writing that OCR could not make out",) if lost > _ILLEGIBLE_SHARE else ()
    text = page_text(_levelled(legible), []).strip() if legible else ""
    return Content(text, gaps=gaps, scanned=((0, len(text)),) if text else ())


def _is_across(lines: list[_Line]) -> bool:
    return sum(abs(line.along) - line.height for line in lines) > 0


def _confidence(lines: list[_Line]) -> float:
    return fmean(line.score for line in lines)


def _levelled(lines: list[_Line]) -> list[Box]:
    """Their places on the page, turned by the slant of the longer ones."""
    longer = sorted(lines, key=lambda line: abs(line.along))[len(lines) // 2 :]
    slant = median(math.atan2(line.along.imag, line.along.real) for line in longer)
    turn, boxes = complex(math.cos(slant), -math.sin(slant)), []
    for drawn, line in enumerate(lines):
        middle, across, down = sum(line.corners) / 4 * turn, abs(line.along) / 2, line.height / 2
        x, y = middle.real, middle.imag
        boxes.append(Box(x - across, x + across, y - down, y + down, line.text.strip(), drawn))
    return boxes


def _lines(image: Image.Image) -> list[_Line]:
    with _LOCK:
        found = _engine()(image)
    if not getattr(found, "txts", None):
        return []
    corners = ([complex(*point) for point in box.tolist()] for box in found.boxes)
    return [_Line(*line) for line in zip(corners, found.txts, found.scores, strict=True)]


@cache
def _engine() -> Any:
    # ONNX Runtime reports to its maker unless this is set before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from rapidocr import RapidOCR

    threads = os.environ.get("OMP_NUM_THREADS", "")
    settings = {
        "Global.log_level": "critical",
        "Global.text_score": 0.0,
        # Turning single lines would hide that a whole page is upside down.
        "Global.use_cls": False,
        "EngineConfig.onnxruntime.intra_op_num_threads": int(threads) if threads.isdigit() else -1,
    }
    return RapidOCR(params=settings)
