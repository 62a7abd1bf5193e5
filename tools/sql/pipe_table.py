"""Tables with `|` between the cells, as models read and write them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from .literals import spelled

_CELL = re.compile(r"((?:\\.|[^\\|])*\\?)(?:\||$)")
_RULE = re.compile(r":?-+:?")


def write_pipe_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """One line for each row. A `|` inside a cell is escaped, and an empty cell is blank."""
    return "\n".join("| " + " | ".join(map(_escape, row)) + " |" for row in (header, *rows))


def read_pipe_table(text: str) -> list[list[str]]:
    """The lines of a reply that have a `|`, as cells, without Markdown's rule under the header."""
    rows = []
    for line in text.split("\n"):
        if "|" in line:
            *cells, _ = _CELL.findall(line.strip().removeprefix("|")) or [""]
            rows.append([re.sub(r"\\([\\|])", r"\1", cell).strip() for cell in cells])
    if len(rows) > 1 and all(_RULE.fullmatch(cell) for cell in rows[1]):
        del rows[1]
    return rows


def _escape(value: Any) -> str:
    text = "" if value is None else " ".join(spelled(value).split())
    return text.replace("\\", "\\\\").replace("|", "\\|")
