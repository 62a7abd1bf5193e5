"""A Word document, with tracked changes accepted and its notes, headers and footers."""

import io
import re
import zipfile
from collections import Counter
from html import unescape

import mammoth
from lxml import etree

from ...files.limits import check_unpacked
from ...files.stream import File
from .content import Attachment, Content, joined
from .html import read_html
from .word_markup import as_shown, unseen_styles

_BODY = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
# The library's messages on what is visible, yet is no text that could be missed below.
_IGNORED = re.compile(r"A w:sym element|ignored: \S*\b(?:altChunk|contentPart|subDoc)$|external im")


def read_word(file: File) -> Content:
    if file.magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise file.error("is locked by a password, or is in Word's old format.")
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        check_unpacked(file.name, file.size, sum(part.file_size for part in archive.infolist()))
        parts = {name: archive.read(name) for name in archive.namelist()}
    unseen = unseen_styles(_parsed(parts.get("word/styles.xml", b"<styles/>")))
    trees = {name: _parsed(data) for name, data in parts.items() if _BODY.fullmatch(name)}
    gaps = [gap for tree in trees.values() for gap in as_shown(tree, unseen)]
    page = mammoth.convert_to_html(
        _packed(parts | {name: etree.tostring(tree) for name, tree in trees.items()}),
        include_embedded_style_map=False,
    )
    written = (t.text or "" for n in trees if "document" in n for t in trees[n].iter("{*}t"))
    missed = _letters("".join(written)) - _letters(unescape(re.sub("<[^>]*>", "", page.value)))
    if missed or any(_IGNORED.search(message.message) for message in page.messages):
        gaps.append("has a part that was not read, such as a symbol or a shape. Save it as PDF")
    inside = (name for name in parts if re.fullmatch("word/embeddings/[^/]+", name))
    files = tuple(Attachment(name.rpartition("/")[2], parts[name]) for name in inside)
    # The arrow is the library's link from a footnote back to its mark.
    body = read_html(re.sub(r' <a href="#\w+note-ref-[^"]*">↑</a>', "", page.value))
    headers, footers = (_margins(parts, kind, unseen) for kind in ("header", "footer"))
    return joined([*headers, body, *footers, Content("", gaps=tuple(gaps), attachments=files)])


def _parsed(data: bytes) -> etree._Element:
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False))


def _packed(parts: dict[str, bytes]) -> io.BytesIO:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return packed


def _letters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, text))


def _margins(parts: dict[str, bytes], kind: str, unseen: set[str]) -> list[Content]:
    """The distinct paragraphs of the headers or footers, which the library leaves out."""
    paragraphs = []
    for name in sorted(name for name in parts if re.fullmatch(rf"word/{kind}\d*\.xml", name)):
        as_shown(tree := _parsed(parts[name]), unseen)
        paragraphs += [
            "".join(piece.text or " " for piece in paragraph.iter("{*}t", "{*}tab")).strip()
            for paragraph in tree.iter("{*}p")
        ]
    return list(map(Content, dict.fromkeys(paragraphs)))
