"""One reading of a delimited file: how far it has come, and the odd rows it has met."""

from collections.abc import Iterator
from typing import TextIO

from ...base.events import Notice
from ...base.wording import counted, places
from ...files.stream import TextFile

BLOCK_CHARACTERS = 2**21
_ODDITIES = {
    "empty": Notice("skipped {rows} with no values ({where})."),
    "header": Notice("skipped the header where it is repeated ({where})."),
    "short": Notice(
        "{rows} with fewer cells than the header ({where}). The last columns were read as "
        "missing there; check that the file is whole and no cell was dropped.",
        "warning",
    ),
    "long": Notice(
        "{rows} with more cells than the header ({where}). The extra ones, after the last column, "
        "are empty; check that no separator inside a value has shifted the others.",
        "warning",
    ),
    "swallowed": Notice(
        "a quoted cell runs over lines that look like rows ({where}). If its quote is a stray "
        "one, remove it, or those rows are lost.",
        "warning",
    ),
}


class Cursor:
    def __init__(self, file: TextFile, text: TextIO) -> None:
        self.file, self.text = file, text
        self.line = 0
        self.odd: dict[str, tuple[int, list[int]]] = {}

    def lines(self, held: list[str] | None = None) -> Iterator[str]:
        """The held lines, then the rest of the file."""
        for line in held or ():
            self.line += 1
            yield line
        while line := self.file.line(self.text, self.line + 1):
            self.line += 1
            yield line.removesuffix("\n")

    def block(self) -> str:
        """The next whole lines, which the caller counts. Empty at the end of the file."""
        block = self.text.read(BLOCK_CHARACTERS)
        if len(block) < BLOCK_CHARACTERS:
            # Blank lines at the end are no rows, nor is the end-of-file mark of DOS.
            return block.rstrip("\n\x1a")
        return block + self.file.line(self.text, self.line + block.count("\n") + 1)

    def notices(self) -> Iterator[Notice]:
        for kind, (count, first) in self.odd.items():
            notice = _ODDITIES[kind]
            where = places("line", first, count)
            said = notice.text.format(rows=counted(count, "row"), where=where)
            yield Notice(f"{self.file.name}: {said}", notice.level)

    def note(self, kind: str, lines: list[int]) -> None:
        if lines:
            count, first = self.odd.get(kind, (0, []))
            self.odd[kind] = count + len(lines), (first + lines[:10])[:10]
