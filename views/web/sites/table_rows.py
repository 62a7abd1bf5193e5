"""A table that was built from text, each cell leading to its passage."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from ....store.runs.call_log import CallLog
from ....store.text.built_table import BuiltTable
from ....store.text.columns import SOURCE_ID
from ... import formatting
from ..listing import KEY, Cell, Heading, Listing, Option

# From the mark that most needs a look. A cell shows the first that any of its statements has.
MARKS = ("conflict", "unsupported", "corrected", "inferred", "quoted")


@dataclass(frozen=True)
class CellStatement:
    """What one passage says of a cell, cut around the words that support it."""

    value: str | None
    mark: str
    source: str | None
    before: str
    words: str
    after: str


def statement(cell: dict[str, Any]) -> CellStatement:
    passage, start, end = cell["passage"] or "", 0, 0
    if cell["start"] is not None and passage:
        start, end = cell["start"] - cell["passage_start"], cell["end"] - cell["passage_start"]
    pieces = passage[:start], passage[start:end], passage[end:]
    return CellStatement(cell["value"], cell["mark"], cell["source_id"], *pieces)


class TableRows(Listing):
    name, title, noun, template = "table", "Table", "row", "table_row.html"
    search_hint, empty = "Row number or any cell", "The text gave no row."
    legend = (
        "A cell leads to its passage. ~ inferred from other words; ? not found in the text; "
        "≠ the texts conflict; ✎ corrected."
    )

    def __init__(self, table: BuiltTable, log: CallLog) -> None:
        super().__init__()
        self.table, self._log = table, log
        # By position, since a user's column may be called anything.
        self._names = {f"c{number}": name for number, name in enumerate(table.frame.columns)}
        self.searched = tuple(self._names)

    def read(self) -> pl.DataFrame:
        columns = [
            pl.Series(
                name,
                [None if cell is None else formatting.value(cell) for cell in column.to_list()],
                pl.String,
            )
            if column.dtype.is_nested()
            else column.alias(name)
            for name, column in zip(self._names, self.table.frame, strict=True)
        ]
        return pl.DataFrame(columns).with_columns(pl.int_range(pl.len()).alias(KEY))

    @cached_property
    def _marks(self) -> dict[tuple[int, str], str]:
        cells = self.table.cells.filter(pl.col("mark").is_in(MARKS))
        ordered = cells.sort(pl.col("mark").cast(pl.Enum(MARKS)), descending=True)
        return {
            (row, name): mark for row, name, mark in ordered["row", "column", "mark"].iter_rows()
        }

    def facets(self) -> dict[str, dict[str, Option]]:
        cells = self.table.cells
        rows = {mark: cells["row"].filter(cells["mark"] == mark) for mark in MARKS[:-1]}
        return {"show": {m: Option(m, pl.col(KEY).is_in(rows[m].implode())) for m in rows}}

    def headings(self) -> list[Heading]:
        named = zip(self._names.items(), self.table.frame.dtypes, strict=True)
        return [Heading(KEY, "Row"), *(Heading(*names, kind.is_numeric()) for names, kind in named)]

    def cells(self, line: dict[str, Any]) -> list[Cell]:
        row = line[KEY]
        return [Cell(str(row)), *(self.cell(row, name, line[c]) for c, name in self._names.items())]

    def cell(self, row: int, name: str, value: Any) -> Cell:
        text, mark = formatting.value(value), self._marks.get((row, name))
        if mark is None:
            return Cell(text, "dim" if value is None or name == SOURCE_ID else "")
        text = mark if value is None else text
        return Cell(text, f"sourced {mark}", at=self.table.frame.columns.index(name), hint=mark)

    def item(self, key: int) -> dict[str, Any]:
        table = self.table
        cells = table.cells.filter(pl.col("row") == key).to_dicts()
        values, taken = table.frame.row(key, named=True), [c.name for c in table.about.columns]
        columns = [
            {
                "at": number,
                "name": name,
                "value": value,
                "kept": name not in taken,
                "statements": [statement(cell) for cell in cells if cell["column"] == name],
            }
            for number, (name, value) in enumerate(values.items())
            if name != SOURCE_ID
        ]
        attempts = self._log.attempts(cell["call"] for cell in cells if cell["call"])
        return {
            "columns": columns,
            "name": values.get(table.about.key or ""),
            "source": values[SOURCE_ID],
            "attempts": attempts.to_dicts(),
        }

    def summary(self) -> dict[str, Any]:
        table, rows = self.table, len(self.table)
        filled = {
            c.name: table.frame[c.name].count() / rows if rows else None
            for c in table.about.columns
        }
        return {"table": table, "marks": table.marks(), "filled": filled}
