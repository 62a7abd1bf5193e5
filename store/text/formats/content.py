"""What each format gives: text in reading order, with tables as rows of cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

TICKS = {True: "☒", False: "☐"}


class Attachment(NamedTuple):
    name: str
    data: bytes
    inline: bool = False
    """Whether it is a picture in the text, which need not hold words."""


@dataclass(frozen=True)
class Content:
    text: str
    pages: tuple[int, ...] = ()
    """The offsets in the text at which its pages start."""
    gaps: tuple[str, ...] = ()
    """What could not be read, as phrases that follow the file's name."""
    scanned: tuple[tuple[int, int], ...] = ()
    """The stretches of the text that OCR read."""
    attachments: tuple[Attachment, ...] = ()
    """The files inside it, which are yet to be read."""


def joined(parts: Sequence[Content], *, as_pages: bool = False) -> Content:
    """One after the other. Otherwise than `as_pages`, only the last part can keep its pages."""
    texts = [part.text + "\n\n" if part.text else "" for part in parts]
    starts = tuple(accumulate(map(len, texts[:-1]), initial=0))
    paged = sum(bool(part.pages) for part in parts)
    last = tuple(starts[-1] + page for page in parts[-1].pages) if paged == 1 else ()
    return Content(
        "".join(texts).removesuffix("\n\n"),
        starts if as_pages else last,
        tuple(dict.fromkeys(gap for part in parts for gap in part.gaps)),
        tuple((at + a, at + b) for at, p in zip(starts, parts, strict=False) for a, b in p.scanned),
        tuple(attachment for part in parts for attachment in part.attachments),
    )


def table_text(rows: Iterable[Sequence[str]]) -> str:
    """A line for each row that holds anything, with every cell in its place."""
    cells = ([" ".join(cell.split()).replace("|", "¦") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells if any(row))
