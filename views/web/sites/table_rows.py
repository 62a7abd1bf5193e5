"""A table that was built from text, each cell leading to its passage."""

from functools import cached_property
from typing import Any

import polars as pl

from ....graph.trace.question_readers import TableReader, table_row
from ....store.text.columns import SOURCE_ID
from ... import formatting
from ..listing import CALLS, KEY, Cell, Filter, Heading, Listing, folded

# From the mark that most needs a look. A cell shows the first that any of its statements has.
MARKS = (
    "conflict", "unsupported", "recalled", "corrected", "predicted", "inferred", "quoted", "absent",
    "unsampled",
)  # fmt: skip
_DECIDERS = {
    "llm": ("by the LLM", ("conflict", "unsupported", "inferred", "quoted", "absent")),
    "local": ("by the local model", ("predicted",)),
    "user": ("by a correction", ("corrected",)),
    "nobody": ("not in the sample", ("unsampled",)),
}


class TableRows(Listing[TableReader]):
    noun, template = "row", "table_row.html"
    search_hint, empty = "Row number or any cell", "The text gave no row."
    legend = (
        "A cell leads to its passage. ~ inferred from other words; ? not found in the text; "
        "≠ the texts conflict; ✎ corrected; ≈ predicted by a local model."
    )

    def __init__(self, reader: TableReader, folder: str, queried_as: str | None) -> None:
        super().__init__(reader)
        self.table = table = reader.tables[folder]
        self.name, self.queried_as = folder, queried_as
        self.title = queried_as if queried_as and len(reader.tables) > 1 else "Table"
        # By position, since a user's column may be called anything.
        self._names = {f"c{number}": name for number, name in enumerate(table.frame.columns)}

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
        calls = self.table.cells.group_by(pl.col("row").alias(KEY)).agg(pl.col("call").alias(CALLS))
        lines = pl.DataFrame(columns).with_columns(pl.int_range(pl.len()).alias(KEY))
        return lines.join(calls, KEY, "left", maintain_order="left")

    def texts(self) -> list[pl.Expr]:
        return self._shown

    @cached_property
    def _shown(self) -> list[pl.Expr]:
        """The cells as they are spelled on the page."""
        texts = []
        for name in self._names:
            text, column = pl.col(name).cast(pl.String), self.frame[name]
            if column.dtype != pl.String and not column.dtype.is_integer() and column.count():
                distinct = column.drop_nulls().unique()
                spelled = pl.Series(map(formatting.value, distinct), dtype=pl.String)
                text = pl.col(name).replace_strict(distinct, spelled, default=None)
            texts.append(folded(text))
        return texts

    def warnings(self) -> list[str]:
        return self.table.gaps()

    @cached_property
    def _marks(self) -> dict[tuple[int, str], str]:
        cells = self.table.cell_marks.filter(pl.col("mark").is_in(MARKS))
        ordered = cells.sort(pl.col("mark").cast(pl.Enum(MARKS)), descending=True)
        return {
            (row, name): mark for row, name, mark in ordered["row", "column", "mark"].iter_rows()
        }

    def facets(self) -> dict[str, dict[str, Filter]]:
        cells = self.table.cell_marks
        rows = {mark: cells["row"].filter(cells["mark"] == mark) for mark in MARKS}
        show = {
            mark: Filter(mark, pl.col(KEY).is_in(found.implode()), offered=mark in MARKS[:-3])
            for mark, found in rows.items()
        }
        about = self.table.about
        if not (unsure := [*about.learned, *about.sampled]):
            return {"show": show}
        cells, by = cells.filter(pl.col("column").is_in(unsure)), {}
        for name, (title, marks) in _DECIDERS.items():
            found = cells["row"].filter(cells["mark"].is_in(marks))
            by[name] = Filter(title, pl.col(KEY).is_in(found.implode()), offered=len(found) > 0)
        return {"show": show, "by": by}

    def headings(self) -> list[Heading]:
        named = zip(self._names.items(), self.table.frame.dtypes, strict=True)
        return [
            Heading(KEY, "Row"),
            *(Heading(*names, numeric=kind.is_numeric()) for names, kind in named),
        ]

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
        row = table_row(self.table, key)
        return {"row": row, "about": self.table.about, "attempts": self.reader.calls(row.calls)}

    def summary(self) -> dict[str, Any]:
        table, rows = self.table, len(self.table)
        filled = {
            c.name: table.frame[c.name].count() / rows if rows else None
            for c in table.about.columns
        }
        return {"listing": self, "table": table, "marks": table.marks(), "filled": filled}
