"""The new table that a deletion or an update gives. Cells that it spares stay as they were."""

import json
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any

import polars as pl

from ...store.base.arrays import Bools
from ...store.tables.cells.durations import SHORT, spell_duration, spell_seconds
from ...store.tables.workbook_output import SheetPart, number_format
from ...store.text.built_table import BuiltTable
from ..extraction.corrections import overridden
from ..sql.literals import new_values, spelled, spelled_in
from ..sql.query import Query
from ..sql.result import Result
from ..sql.table import SqlColumn, Table

_ZONE = r":[0-9]{2}(?:\.[0-9]+)?( ?(?:Z|[A-Z]{3,4})?(?:[+-][0-9:]+)?)$"


def changed_frame(
    original: pl.DataFrame,
    table: Table,
    request: Query,
    result: Result,
    spanned: Mapping[str, Bools] | None = None,
) -> pl.DataFrame:
    """`original` has the table's rows and columns, perhaps as text that was never typed.

    `spanned` marks the rows that share a merged amount, which stays while one of them does.
    """
    hit = pl.int_range(original.height, eager=True).is_in(result.rows)
    if request.kind == "deletion":
        kept = original.filter(~hit)
        for name, rows in (spanned or {}).items():
            cells = original[name]
            groups = (cells.is_not_null() | pl.Series(~rows)).cum_sum().filter(~hit)
            amounts = cells.forward_fill().zip_with(pl.Series(rows), cells).filter(~hit)
            kept = kept.with_columns(amounts.set(~groups.is_first_distinct(), None))
        return kept
    columns = {column.name: column for column in original}
    for field, value in new_values(table, request).items():
        old, typed = columns[field.name], table.frame[field.name]
        if old.dtype == pl.String:
            new = pl.Series([_written(value, field, typed, old)], dtype=pl.String)
            if field.type == "datetime" and value is not None:
                new = new + old.str.extract(_ZONE).fill_null("")
            columns[field.name] = old.zip_with(~hit, new)
        else:
            columns[field.name] = _in_its_type(old, result.frame[field.name], hit)
    return pl.DataFrame(columns)


def _written(value: Any, field: SqlColumn, typed: pl.Series, old: pl.Series) -> str | None:
    """A value as the file writes this column, which it has as `old` and the table as `typed`."""
    if isinstance(value, bool):
        return next(iter(old.filter(typed == value)), str(value).lower())
    if isinstance(value, int | float):
        return spelled_in(field.notation, value)
    if isinstance(value, timedelta):
        short = old.str.contains(SHORT).all() and field.notation.clock == "hours"
        return spell_seconds(value.total_seconds(), "hours") if short else spell_duration(value)
    if isinstance(value, date) and field.type == "datetime":
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return moment.isoformat("T" if old.str.contains("[0-9]T[0-9]").any() else " ")
    if isinstance(value, date) and "%d" in (format := field.notation.date_format):
        # A reader may take two digits for another century, unless the column has that year.
        known = value.year in typed.dt.year()
        return value.strftime(format if known else format.replace("%y", "%Y"))
    if isinstance(value, list):
        as_json = old.str.starts_with("[").any()
        return json.dumps(value, ensure_ascii=False) if as_json else "; ".join(value)
    return None if value is None else spelled(value)


def _in_its_type(old: pl.Series, new: pl.Series, hit: pl.Series) -> pl.Series:
    """The column changes type only if its own cannot hold the new value."""
    value = new.filter(hit).head(1)
    if not len(value):
        return old
    try:
        if isinstance(old.dtype, pl.Datetime):
            value = value.dt.replace_time_zone(old.dtype.time_zone)
        exact = old.dtype.is_float() or value.cast(old.dtype).cast(value.dtype).equals(value)
        return old.zip_with(~hit, value.cast(old.dtype)) if exact else new
    except pl.exceptions.PolarsError:
        return new


def as_sheet(written: pl.DataFrame, typed: pl.DataFrame, table: Table) -> SheetPart:
    """With real numbers and dates wherever a workbook can show them as they are `written`."""
    columns, formats = [], {}
    for cells in written:
        field, values = table.fields[cells.name], typed[cells.name]
        unit, zoned = field.notation.unit, field.type == "datetime" and field.parsed is not None
        is_money = bool(unit) and unicodedata.category(unit[-1]) == "Sc"
        if cells.dtype != pl.String or field.type in ("text", "list") or zoned:
            columns.append(cells)
            continue
        if field.holds_percentages or is_money:
            formats[cells.name] = number_format(values, unit)
        elif unit:
            values = cells
        # A word for a missing value stays.
        pairs = zip(values, cells, strict=True)
        mixed = [cell if value is None else value for value, cell in pairs]
        columns.append(pl.Series(cells.name, mixed, pl.Object))
    return SheetPart(pl.DataFrame(columns), formats=formats, hidden=table.private)


def changed_built(built: BuiltTable, table: Table, request: Query, result: Result) -> BuiltTable:
    """The same for a built table, whose passages follow their rows."""
    frame = changed_frame(built.frame, table, request, result)
    if request.kind == "update":
        values = new_values(table, request).items()
        changes = {(row, field.name): value for row in result.rows for field, value in values}
        columns = tuple(
            c.model_copy(update={"type": "float"}) if frame[c.name].dtype.is_float() else c
            for c in built.about.columns
        )
        about = built.about.model_copy(update={"columns": columns})
        return replace(built, frame=frame, cells=overridden(built.cells, changes), about=about)
    cells = built.cells.filter(~pl.col("row").is_in(result.rows))
    gone_before = pl.Series(result.rows, dtype=pl.Int64).search_sorted(cells["row"])
    cells = cells.with_columns(row=pl.col("row") - gone_before.cast(pl.Int64))
    # A text that gave only deleted rows must not live on beside the table that forgot them.
    texts = built.texts.filter(pl.col("source_id").is_in(cells["source_id"].drop_nulls().to_list()))
    return replace(built, frame=frame, cells=cells, texts=texts)
