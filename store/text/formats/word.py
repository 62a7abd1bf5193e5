"""A Word document, with tracked changes accepted and its notes, headers and footers."""

import re
import zipfile

import mammoth
from lxml import etree

from ...files.limits import check_unpacked
from ...files.stream import File
from .content import Content
from .html import html_text


def read_word(file: File) -> Content:
    if file.magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise file.error("is locked by a password, or is in Word's old format.")
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        check_unpacked(file.name, file.size, sum(part.file_size for part in archive.infolist()))
        headers, footers = _margins(archive, "header"), _margins(archive, "footer")
        inside = [name for name in archive.namelist() if name.startswith("word/embeddings/")]
        page = mammoth.convert_to_html(
            stream, convert_image=lambda _: [], include_embedded_style_map=False
        )
    text = "\n\n".join(filter(None, [*headers, html_text(page.value), *footers]))
    # The arrow is the library's link from a footnote back to its mark.
    text = text.replace(" ↑", "")
    return Content(text, attachments=tuple(name.rpartition("/")[2] for name in inside))


def _margins(archive: zipfile.ZipFile, kind: str) -> list[str]:
    """The distinct paragraphs of the headers or footers, which the library leaves out."""
    parser = etree.XMLParser(resolve_entities=False)
    parts = (name for name in archive.namelist() if re.fullmatch(rf"word/{kind}\d*\.xml", name))
    paragraphs = (
        "".join(piece.text or " " for piece in paragraph.iter("{*}t", "{*}tab")).strip()
        for name in sorted(parts)
        for paragraph in etree.fromstring(archive.read(name), parser).iter("{*}p")
    )
    return list(dict.fromkeys(paragraphs))
