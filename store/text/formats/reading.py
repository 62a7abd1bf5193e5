"""The one table of document formats. Each library is imported when its format is first met."""

from collections.abc import Callable

from charset_normalizer.utils import any_specified_encoding

from ...base.errors import InputError
from ...base.events import Listener
from ...files.stream import File, TextFile
from .content import Content

TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst")
UNREAD_SUFFIXES = (".doc", ".odt", ".rtf", ".pptx", ".epub", ".msg")


def _plain(file: File, encoding: str | None, listener: Listener) -> Content:
    return Content(TextFile(file, encoding, listener).read())


def _html(file: File, encoding: str | None, listener: Listener) -> Content:
    from .html import html_text

    with file.open() as stream:
        declared = any_specified_encoding(stream.read(2048))
    # Pages that declare these are often saved in another of the usual encodings.
    usual = ("ascii", "latin_1", "cp1252", "utf_8", "utf_16")
    encoding = encoding or (None if declared in usual else declared)
    return Content(html_text(TextFile(file, encoding, listener).read()))


def _pdf(file: File, *_: object) -> Content:
    from .pdf import read_pdf

    return read_pdf(file)


def _word(file: File, *_: object) -> Content:
    from .word import read_word

    return read_word(file)


def _mail(file: File, *_: object) -> Content:
    from .mail import read_mail

    return read_mail(file)


READERS: dict[str, Callable[[File, str | None, Listener], Content]] = {
    **dict.fromkeys(TEXT_SUFFIXES, _plain),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    ".pdf": _pdf,
    ".docx": _word,
    ".eml": _mail,
}


def read_content(file: File, encoding: str | None, listener: Listener) -> Content:
    """A file's text. Its suffix decides the format, and an unknown one means plain text."""
    suffix = ".pdf" if file.magic.startswith(b"%PDF-") else file.path.suffix.lower()
    if suffix in UNREAD_SUFFIXES:
        raise file.error("is in a format that is not read. Save it as PDF, .docx, .eml or .txt.")
    try:
        content = READERS.get(suffix, _plain)(file, encoding, listener)
    except (InputError, ImportError, Warning):
        raise
    except Exception as error:  # A damaged file makes these libraries raise errors of any kind.
        raise file.error(f"is damaged, or is not a {suffix} file.") from error
    if suffix in READERS and suffix not in TEXT_SUFFIXES and not content.text.strip():
        raise file.error("has no text: it may hold only pictures or scripts.")
    return content
