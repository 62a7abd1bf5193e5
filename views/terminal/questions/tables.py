"""A built table and the passages behind its cells, in the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.text import Text

from ....store.base.wording import counted
from ....store.tables.beside import folder_beside
from ....store.text.built_table import BuiltTable, named_values
from ....tools.answers.answer import Passage
from ... import formatting
from ..console import out, plain, say, table
from ..usage import show_usage

_STYLES = {
    "unsupported": "red", "conflict": "yellow", "corrected": "cyan", "replaced": "dim",
    "passed_over": "dim", "recalled": "yellow", "absent": "dim",
}  # fmt: skip
_PREVIEW_ROWS, _PREVIEW_COLUMNS, _LONGEST_CELL, _LONGEST_PASSAGE = 10, 10, 60, 200


def cell(value: Any) -> Any:
    """Whole numbers stay numbers, to be aligned; nothing is rounded."""
    if value is None or (isinstance(value, int) and not isinstance(value, bool)):
        return value
    return _cut(formatting.value(value), _LONGEST_CELL)


def show_rows(
    numbers: Sequence[int], rows: Sequence[dict[str, Any]], total: int, first: Sequence[str] = ()
) -> None:
    """The first few rows. Of a wide table, the columns in `first` are sure to be shown."""
    if not rows:
        return
    wanted = list(dict.fromkeys([*(name for name in first if name in rows[0]), *rows[0]]))
    names = [name for name in rows[0] if name in wanted[:_PREVIEW_COLUMNS]]
    shown = list(zip(numbers, rows, strict=False))[:_PREVIEW_ROWS]
    out.print(
        table(["row", *names], ([n, *(cell(row[name]) for name in names)] for n, row in shown))
    )
    hidden = {"row": total - len(shown), "column": len(wanted) - len(names)}
    if more := " and ".join(counted(n, f"more {noun}") for noun, n in hidden.items() if n):
        say(f"... and {more}", style="dim")


def show_passages(passages: Sequence[Passage], title: str = "Passages") -> None:
    rows = [
        [
            p.row,
            p.column,
            cell(p.value),
            plain(p.mark, _STYLES.get(p.mark, "")),
            _place(p),
            _words(p),
        ]
        for p in passages
    ]
    out.print(table(["row", "column", "value", "mark", "source", "passage"], rows, title))


def show_table(built: BuiltTable, path: Path | None = None) -> None:
    """The result of `tabulate`, and the summary of its run."""
    say(
        f"Read {built.about.reading}, and built {counted(len(built), 'row')}, {built.unit()}.",
        style="bold",
    )
    show_rows(range(len(built)), built.frame.head(_PREVIEW_ROWS).to_dicts(), len(built))
    marks = [f"{count:,} {mark}" for mark, count in built.marks().items() if count]
    say("Cells: " + (", ".join(marks) or "none") + ".")
    doubted = built.statements.filter(
        built.statements["mark"].is_in(["unsupported", "conflict", "corrected"])
    )
    if doubted.height:
        lines = doubted.head(_PREVIEW_ROWS).to_dicts()
        show_passages([Passage.model_validate(line) for line in lines], "Cells to look at")
    if left_out := built.left_out():
        say(f"Left out {named_values(left_out)}. --keep-unsupported keeps them.", style="yellow")
    if scanned := built.cells.filter(ocr=True).n_unique(["row", "column"]):
        say(f"OCR read the text behind {counted(scanned, 'cell')}, and may have misread it.")
    for gap in built.gaps():
        say(gap, style="yellow")
    if built.usage is not None:
        show_usage(built.usage)
    if path is not None:
        kept = "marks" if built.about.recalled else "passages"
        say(f"Wrote {path}, and its {kept} to {folder_beside(path)}.")
    if built.run is not None and len(built):
        say(f"A row's passages: tabthink trace {built.run} --row 0", style="dim")


def _place(passage: Passage) -> str | None:
    at = f" at {passage.start}" if passage.end else ""
    place = at if passage.page is None else f", page {passage.page}"
    return passage.source_id and passage.source_id + place + (", by OCR" if passage.ocr else "")


def _words(passage: Passage) -> Text:
    if passage.probability is not None:
        return plain(f"a local model's probability: {passage.probability:.2f}", "dim")
    before, words, after = (x.replace("\n", " ") for x in formatting.passage_parts(passage))
    side = _LONGEST_PASSAGE // (2 if words else 1)
    before, after = _cut(before[::-1], side)[::-1], _cut(after, side)
    return Text.assemble(plain(before), plain(words, "bold underline"), plain(after))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."
