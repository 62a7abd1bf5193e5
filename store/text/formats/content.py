"""What each format gives: text in reading order, with tables as rows of cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Content:
    text: str
    pages: tuple[int, ...] = ()
    """The offsets in the text at which its pages start."""
    gap: str | None = None
    """What could not be read, as a phrase that follows the file's name."""
    attachments: tuple[str, ...] = ()
    """Files inside it, which are not read."""


def table_text(rows: Iterable[Sequence[str]]) -> str:
    """A line for each row that holds anything, with every cell in its place."""
    cells = ([" ".join(cell.split()).replace("|", "¦") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells if any(row))
