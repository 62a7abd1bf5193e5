"""Overriding cells of a built table, so that the old value and the new both stay in view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from ...store.base.errors import InputError, did_you_mean
from ...store.base.events import Listener, Notice
from ...store.tables.cells.keys import canonical_keys
from ...store.tables.names import find_column
from ...store.tables.options import ReadOptions
from ...store.tables.source import open_table
from ...store.text.built_table import CELL_COLUMNS, BuiltTable
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ..sql.literals import spelled
from .assembly import same_value
from .cell_values import cell_value, dtype_of

_REMARKS = ("note", "notes", "comment", "comments", "reason", "remark", "remarks")


@dataclass(frozen=True)
class Correction:
    place: str
    """The file and line, for messages."""
    row: dict[str, str]
    """The values that pick the row, by column."""
    column: str
    value: Any

    def picks(self, columns: Sequence[str] = ()) -> dict[str, str]:
        """`row` without the user's own remarks, unless one of `columns` has such a name."""
        return {n: v for n, v in self.row.items() if n in columns or n.lower() not in _REMARKS}


def read_corrections(data: Any, options: ReadOptions, listener: Listener) -> list[Correction]:
    """Read a table with `column`, `value`, and any other columns that pick a row."""
    raw = open_table(data, options.for_another_file(), listener, name="the corrections").read()
    column, value = raw.find("column"), raw.find("value")
    picking = {
        n: canonical_keys(raw.cells(n)) for n in raw.frame.columns if n not in (column, value)
    }
    corrections = []
    for at, line in enumerate(raw.lines):
        place = f"{raw.name}, {raw.unit} {line}"
        row = {name: cells[at] for name, cells in picking.items() if cells[at] is not None}
        if not row or raw.cells(column)[at] is None:
            raise InputError(
                f"{place}: a correction needs `column`, `value`, and {SOURCE_ID} or another "
                "column that picks its row."
            )
        corrections.append(Correction(place, row, str(raw.cells(column)[at]), raw.cells(value)[at]))
    return corrections


def check_corrections(
    corrections: Sequence[Correction], columns: Sequence[ColumnSpec], kept: Sequence[str]
) -> list[Correction]:
    """The corrections with exact names and typed values; InputError if one cannot apply."""
    by_name, checked = {column.name: column for column in columns}, []
    for correction in corrections:
        try:
            name = find_column(correction.column, list(by_name), "The extracted table")
            row = {
                find_column(picker, [SOURCE_ID, *kept, *by_name], "The table"): value
                for picker, value in correction.picks([*kept, *by_name]).items()
            }
            if not row:
                raise ValueError(f"{SOURCE_ID} or another column must pick the row")
            checked.append(
                Correction(correction.place, row, name, cell_value(by_name[name], correction.value))
            )
        except ValueError as error:
            stop = "" if isinstance(error, InputError) else "."
            raise InputError(f"{correction.place}: {error}{stop}") from error
    return checked


def correct(table: BuiltTable, corrections: Sequence[Correction], listener: Listener) -> BuiltTable:
    """Rows are picked by their values before any correction."""
    extracted = {column.name: column for column in table.about.columns}
    kept = [name for name in table.frame.columns[1:] if name not in extracted]
    rows_of: dict[str, dict[str, set[int]]] = {}
    changes: dict[tuple[int, str], Any] = {}
    for correction in check_corrections(corrections, table.about.columns, kept):
        for name in correction.row.keys() - rows_of.keys():
            rows_of[name] = {}
            for row, value in enumerate(table.frame[name].to_list()):
                rows_of[name].setdefault("" if value is None else same_value(value), set()).add(row)
        picks = (rows_of[name].get(same_value(v), set()) for name, v in correction.row.items())
        rows = set.intersection(*picks)
        if len(rows) > 1:
            raise InputError(
                f"{correction.place}: {len(rows)} rows match, and a correction is for one. Add a "
                "column that tells them apart."
            )
        if not rows:
            name, value = next(iter(correction.row.items()))
            hint = did_you_mean(value, map(spelled, table.frame[name].drop_nulls().head(20_000)))
            listener(
                Notice(f"{correction.place}: no row matches, so nothing changed.{hint}", "warning")
            )
        changes |= {(row, correction.column): correction.value for row in rows}
    frame = table.frame.clone()
    for name in {name for _, name in changes}:
        values = [changes.get((row, name), old) for row, old in enumerate(frame[name].to_list())]
        frame = frame.with_columns(pl.Series(name, values, dtype_of(extracted[name])))
    return replace(table, frame=frame, cells=overridden(table.cells, changes))


def overridden(cells: pl.DataFrame, changes: dict[tuple[int, str], Any]) -> pl.DataFrame:
    """The cells' lines, with a `corrected` one for each change and the earlier ones `replaced`."""
    lines = [
        {
            "row": row,
            "column": name,
            "value": None if v is None else spelled(v),
            "mark": "corrected",
        }
        for (row, name), v in changes.items()
    ]
    new = pl.DataFrame(lines, CELL_COLUMNS)
    old = cells.join(new, on=["row", "column"], how="semi").with_columns(mark=pl.lit("replaced"))
    rest = cells.join(new, on=["row", "column"], how="anti", maintain_order="left")
    return pl.concat([rest, new, old]).sort("row", maintain_order=True)
