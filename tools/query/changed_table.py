"""The new table that a deletion or an update gives. Cells that it spares stay as they were."""

from dataclasses import replace
from typing import Any

import polars as pl

from ...store.built_table import BuiltTable
from .corrections import overridden
from .execution import Result
from .literals import new_value, spelled
from .request import Request
from .table import Table


def changed_frame(
    original: pl.DataFrame, table: Table, request: Request, result: Result
) -> pl.DataFrame:
    """`original` has the table's rows and columns, perhaps as text that was never typed."""
    hit = pl.int_range(original.height, eager=True).is_in(result.rows)
    if request.kind == "deletion":
        return original.filter(~hit)
    columns = {column.name: column for column in original}
    for change in request.changes:
        field = table.field(change.column)
        if columns[field.name].dtype == pl.String:
            value, typed = new_value(field, change.value), table.frame[field.name]
            new = pl.Series([_written_like(value, typed, columns[field.name])], dtype=pl.String)
            columns[field.name] = columns[field.name].zip_with(~hit, new)
        else:
            columns[field.name] = result.frame[field.name]
    return pl.DataFrame(columns)


def _written_like(value: Any, typed: pl.Series, written: pl.Series) -> str | None:
    """A new value in the notation of its column, so that the column still reads as one."""
    if isinstance(value, bool):
        same = written.filter(typed == value)
        return same[0] if len(same) else str(value).lower()
    if isinstance(value, float):
        digits = written.str.replace_all(r"[^0-9.,]", "")
        plain, european = (
            (digits.str.replace_many(marks).cast(pl.Float64, strict=False) == typed.abs()).sum()
            for marks in ({",": ""}, {".": "", ",": "."})
        )
        return spelled(value).replace(".", "," if european > plain else ".")
    return None if value is None else spelled(value)


def changed_built(built: BuiltTable, table: Table, request: Request, result: Result) -> BuiltTable:
    """The same for a built table, whose passages follow their rows."""
    frame = changed_frame(built.frame, table, request, result)
    if request.kind == "update":
        values = {table.field(change.column): change.value for change in request.changes}
        changes = {(row, f.name): new_value(f, v) for row in result.rows for f, v in values.items()}
        return replace(built, frame=frame, cells=overridden(built.cells, changes))
    cells = built.cells.filter(~pl.col("row").is_in(result.rows))
    gone_before = pl.Series(result.rows, dtype=pl.Int64).search_sorted(cells["row"])
    cells = cells.with_columns(row=pl.col("row") - gone_before.cast(pl.Int64))
    # A text that gave only deleted rows must not live on beside the table that forgot them.
    texts = built.texts.filter(pl.col("source_id").is_in(cells["source_id"].drop_nulls().to_list()))
    return replace(built, frame=frame, cells=cells, texts=texts)
