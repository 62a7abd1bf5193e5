"""Rows as their source holds them, with the place that each came from."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from ..base.arrays import Bools, Ints
from ..base.errors import InputError
from ..base.events import Notice
from ..base.wording import places, quoted
from .cells.conventions import Conventions
from .names import find_column
from .options import DEFAULT_OPTIONS, ReadOptions


@dataclass
class Layout:
    """What a file says of a table besides its cells. It is whole once every row has been read."""

    range: str | None = None
    """Where the table lies in its sheet or CSV, as in A4:H90."""
    notes: list[str] = field(default_factory=list)
    """Its titles, units and footnotes."""
    units: dict[str, str] = field(default_factory=dict)
    """By column, from a row of units."""
    sections: list[str] = field(default_factory=list)
    """The columns that were made from its headings."""
    hidden: list[str] = field(default_factory=list)
    """The columns that the workbook hides."""
    faults: dict[str, Notice] = field(default_factory=dict)
    """By column, why its cells cannot be used."""
    totals: int = 0
    """How many rows were set apart as totals."""


@dataclass(frozen=True)
class RawTable:
    """Text files give String columns, trimmed and null where blank; other sources keep types."""

    frame: pl.DataFrame
    lines: Ints
    """Each row's line in its file (from 1), or its position in a typed source (from 0)."""
    name: str
    unit: str = "row"
    """What `lines` counts, for messages."""
    named: bool = True
    """False for an array, whose columns are known by position alone."""
    options: ReadOptions = DEFAULT_OPTIONS
    conventions: Conventions = field(default_factory=Conventions)
    layout: Layout = field(default_factory=Layout)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def from_text_file(self) -> bool:
        return self.unit == "line" or self.conventions.separator is not None

    def take(self, rows: Ints | Bools | slice) -> "RawTable":
        positions = np.arange(len(self))[rows]
        return replace(self, frame=self.frame[positions], lines=self.lines[positions])

    def find(self, name: str) -> str:
        return find_column(name, self.frame.columns, self.name)

    def cells(self, column: str) -> pl.Series:
        """A column without its name, which polars would take for a pattern if it were `^a$`."""
        cells, fault = self.frame.get_column(column).alias(""), self.layout.faults.get(column)
        # A fault of some rows is harmless once they are left out, or where they have no cell.
        if fault and (not fault.lines or cells.filter(np.isin(self.lines, fault.lines)).count()):
            raise InputError(fault.text, file=fault.file, line=fault.line, column=column)
        return cells

    def places(self, rows: Ints) -> str:
        return places(self.unit, self.lines[rows[:10]].tolist(), len(rows))

    def error(self, text: str, column: str, row: int | None = None) -> InputError:
        """An error on a column, which starts with the table's name; with `row`, with the cell."""
        text, where = self._placed(text, column, row)
        return InputError(text, **where)

    def notice(
        self,
        text: str,
        column: str,
        row: int | None = None,
        level: Literal["note", "warning"] = "warning",
    ) -> Notice:
        """The same for what does not stop the reading."""
        text, where = self._placed(text, column, row)
        return Notice(text, level, **where)

    def _placed(self, text: str, column: str, row: int | None) -> tuple[str, dict[str, Any]]:
        line = None if row is None else int(self.lines[row])
        cell = "" if line is None else f", {self.unit} {line}, column {quoted(column)}"
        return f"{self.name}{cell}: {text}", {"file": self.name, "line": line, "column": column}
