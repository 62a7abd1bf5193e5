"""An e-mail: who wrote to whom and when, its body, and any message forwarded in it."""

from collections.abc import Iterator
from email import message_from_bytes, policy
from typing import Any

from ...files.stream import File
from .content import Content
from .html import html_text

_HEADERS = ("From", "To", "Cc", "Date", "Subject")


def read_mail(file: File) -> Content:
    with file.open() as stream:
        data = stream.read().removeprefix(b"\xef\xbb\xbf").lstrip()
    message = message_from_bytes(data, policy=policy.default)
    if not message.keys():
        raise file.error("is damaged, or is not an e-mail: it has no headers.")
    attachments: list[str] = []
    text = "\n\n".join(filter(None, _message(message, attachments)))
    gap = None
    if message.get_content_subtype() in ("encrypted", "pkcs7-mime", "x-pkcs7-mime"):
        gap = "is encrypted, so only its headers were read"
    elif any("Boundary" in type(flaw).__name__ for part in message.walk() for flaw in part.defects):
        gap = "is cut short or damaged, so some of it may be missing"
    return Content(text, gap=gap, attachments=tuple(attachments))


def _message(message: Any, attachments: list[str]) -> Iterator[str]:
    yield "\n".join(f"{name}: {message[name]}" for name in _HEADERS if message[name])
    yield from _body(message, attachments)


def _body(part: Any, attachments: list[str]) -> Iterator[str]:
    kind = part.get_content_type()
    if kind == "message/rfc822":
        yield from _message(part.get_payload(0), attachments)
    elif kind == "multipart/alternative" and part.is_multipart():
        # The same message several times over, the richest last.
        versions = ["\n\n".join(_body(version, attachments)) for version in part.iter_parts()]
        yield next(filter(str.strip, reversed(versions)), "")
    elif part.is_multipart():
        for inner in part.get_payload():
            yield from _body(inner, attachments)
    elif kind in ("text/plain", "text/html") and not part.is_attachment():
        text = part.get_payload(decode=True).decode(part.get_content_charset("utf-8"), "replace")
        yield html_text(text) if kind == "text/html" else text.replace("\r\n", "\n").strip()
    else:
        attachments.append(part.get_filename() or kind)
