"""The one table of document formats. Each library is imported when its format is first met."""

import codecs
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...base.errors import InputError
from ...base.events import Listener
from ...base.wording import quoted
from ...files.stream import File, TextFile
from .content import Attachment, Content, joined

TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst")
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif")
UNREAD_SUFFIXES = (".doc", ".odt", ".rtf", ".pptx", ".epub", ".msg", ".heic")
NOT_READ = "is in a format that is not read"
_ATTACHED_TEXTS = (".csv", ".tsv", ".json", ".xml", ".log", ".ics", ".vcf")
_DECLARED = re.compile(rb"<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=[\s\"']*([\w:.-]+)", re.I)
_DEEPEST = 5


def _plain(file: File, encoding: str | None, listener: Listener) -> Content:
    return Content(TextFile(file, encoding, listener).read())


def _html(file: File, encoding: str | None, listener: Listener) -> Content:
    from webencodings import lookup

    from .html import codec_of, read_html

    with file.open() as stream:
        declared = _DECLARED.search(stream.read(2048))
    label = declared[1].decode() if declared and not file.magic.startswith(codecs.BOM_UTF8) else ""
    # Pages that declare these are often saved in another of the usual encodings.
    if encoding is None and lookup(label) and not codec_of(label).startswith(("utf", "cp1252")):
        encoding = codec_of(label)
    return read_html(TextFile(file, encoding, listener).read())


def _pdf(file: File, _: str | None, listener: Listener) -> Content:
    from .pdf import read_pdf

    return read_pdf(file, listener)


def _word(file: File, *_: object) -> Content:
    from .word import read_word

    return read_word(file)


def _mail(file: File, *_: object) -> Content:
    from .mail import read_mail

    return read_mail(file)


def _picture(file: File, *_: object) -> Content:
    from .pictures import read_picture

    return read_picture(file)


READERS: dict[str, Callable[[File, str | None, Listener], Content]] = {
    **dict.fromkeys(TEXT_SUFFIXES, _plain),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    ".pdf": _pdf,
    ".docx": _word,
    ".eml": _mail,
    **dict.fromkeys(PICTURE_SUFFIXES, _picture),
}


def read_content(file: File, encoding: str | None, listener: Listener) -> Content:
    """A file's text. Its suffix decides the format, and an unknown one means plain text."""
    content = _whole(file, encoding, listener, 0)
    if READERS.get(_suffix(file), _plain) is not _plain and not content.text.strip():
        cause = "; and ".join(content.gaps) or "has no text: it may hold only pictures or scripts"
        raise file.error(f"{cause}.")
    return content


def _suffix(file: File) -> str:
    return ".pdf" if file.magic.startswith(b"%PDF-") else file.path.suffix.lower()


def _whole(file: File, encoding: str | None, listener: Listener, depth: int) -> Content:
    """Its own text, and then that of the files inside it."""
    if (suffix := _suffix(file)) in UNREAD_SUFFIXES:
        raise file.error(f"{NOT_READ}. Save it as PDF, .docx, .eml, .txt or JPEG.")
    try:
        content = READERS.get(suffix, _plain)(file, encoding, listener)
    except (InputError, ImportError, Warning):
        raise
    except Exception as error:  # A damaged file makes these libraries raise errors of any kind.
        raise file.error(f"is damaged, or is not a {suffix} file.") from error
    distinct = {attachment.data: attachment for attachment in content.attachments}.values()
    inside = (_attached(attachment, encoding, listener, depth + 1) for attachment in distinct)
    if not (parts := sorted(inside, key=lambda part: bool(part.pages))):
        return content
    return joined([replace(content, attachments=()), *parts])


def _attached(
    attached: Attachment, encoding: str | None, listener: Listener, depth: int
) -> Content:
    from .pictures import is_logo

    if attached.inline and is_logo(attached.data):
        return Content("")
    name = " ".join(attached.name.split())
    file = File(Path(name), attached.data)
    try:
        if depth > _DEEPEST:
            raise file.error("lies too deep inside other files.")
        if _suffix(file) not in (*READERS, *UNREAD_SUFFIXES, *_ATTACHED_TEXTS):
            raise file.error(f"{NOT_READ}.")
        content = _whole(file, encoding, listener, depth)
    except InputError as error:
        content = Content("", gaps=((error.cause or NOT_READ).removesuffix("."),))
    if not (content.text or content.gaps or attached.inline):
        content = Content("", gaps=("has no text",))
    heading = Content(f"# {'Picture' if attached.inline else 'Attachment'}: {name}")
    whole = joined([heading, content]) if content.text else Content("")
    gaps = tuple(f"holds {quoted(name)}, which {gap}" for gap in content.gaps)
    return replace(whole, pages=() if attached.inline else whole.pages, gaps=gaps)
