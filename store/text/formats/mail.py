"""An e-mail: who wrote to whom and when, its body, and the messages and files that it carries."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from email import message_from_bytes, policy
from email.errors import HeaderParseError
from email.header import decode_header
from mimetypes import guess_extension
from typing import Any

from ...files.stream import File
from .content import Attachment, Content, joined
from .html import codec_of, read_html

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_CODING = "Content-Transfer-Encoding"
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s+(?==\?))?)+", re.IGNORECASE)


def read_mail(file: File) -> Content:
    with file.open() as stream:
        data = stream.read().removeprefix(b"\xef\xbb\xbf").lstrip()
    message = message_from_bytes(data, policy=policy.default)
    if not message.keys():
        raise file.error("is damaged, or is not an e-mail: it has no headers.")
    if message.get_content_subtype() in ("encrypted", "pkcs7-mime", "x-pkcs7-mime"):
        return Content(_headers(message), gaps=("is encrypted, so only its headers were read",))
    for part in message.walk():
        # With a space after its name, the library would leave the body encoded.
        if (coding := part[_CODING]) is not None:
            part.replace_header(_CODING, coding.cte)
    parts = list(_message(message))
    if any("Boundary" in type(flaw).__name__ for part in message.walk() for flaw in part.defects):
        parts.append(Content("", gaps=("is cut short or damaged, so some of it may be missing",)))
    return joined(parts)


def _message(message: Any) -> Iterator[Content]:
    yield Content(_headers(message))
    yield from _body(message)


def _headers(message: Any) -> str:
    """Decoded here, since the library takes a charset's label for Python's codec of that name."""
    written = {name.title(): value for name, value in reversed(list(message.raw_items()))}
    lines = "\n".join(f"{n}: {' '.join(written[n].split())}" for n in _HEADERS if written.get(n))
    data = lines.encode("ascii", "surrogateescape")
    text = _decoded(data, "utf-8")
    if text.gaps:
        text = _decoded(data, message.get_content_charset("windows-1252"))
    return _ENCODED_WORDS.sub(_decoded_words, text.text)


def _decoded_words(words: re.Match[str]) -> str:
    with suppress(HeaderParseError):
        parts = decode_header(words[0])
        return "".join(_decoded(data, label or "utf-8").text for data, label in parts)
    return words[0]


def _decoded(data: bytes, label: str) -> Content:
    gaps = (f"has text that is not in {label}, so some letters may be wrong",)
    try:
        return Content(data.decode(codec_of(label)))
    except UnicodeError:
        return Content(data.decode(codec_of(label), "replace"), gaps=gaps)
    except LookupError:
        return Content(data.decode("ascii", "replace"), gaps=() if data.isascii() else gaps)


def _body(part: Any) -> Iterator[Content]:
    kind = part.get_content_type()
    if kind == "message/rfc822":
        yield from _message(part.get_payload(0))
    elif kind == "multipart/alternative" and part.is_multipart():
        # The same message several times over, the richest last.
        versions = [joined(list(_body(version))) for version in part.iter_parts()]
        richest = next((v for v in reversed(versions) if v.text.strip()), Content(""))
        yield replace(richest, attachments=joined(versions).attachments)
    elif part.is_multipart():
        for inner in part.get_payload():
            yield from _body(inner)
    elif kind in ("text/plain", "text/html") and not part.is_attachment():
        body = _decoded(part.get_payload(decode=True), part.get_content_charset("utf-8"))
        if kind == "text/html":
            yield joined([read_html(body.text), replace(body, text="")])
        else:
            yield replace(body, text=body.text.replace("\r\n", "\n").strip())
    elif not kind.endswith("-signature"):
        name = part.get_filename() or f"unnamed{guess_extension(kind) or ''}"
        inline = kind.startswith("image/") and not part.is_attachment()
        yield Content("", attachments=(Attachment(name, part.get_payload(decode=True), inline),))
