"""Tables whose withheld columns are empty, for a caller that is itself a model."""

from dataclasses import replace

import polars as pl

from .queried_table import QueriedTable
from .table_set import TableSet


def masked(tables: TableSet) -> TableSet:
    """No query on them, and no error or warning, can then depend on a withheld value."""
    emptied = {name: _emptied(queried) for name, queried in tables.tables.items()}
    return TableSet(emptied, tables.main, reading=tables.reading, today=tables.today)


def _emptied(queried: QueriedTable) -> QueriedTable:
    if not (private := queried.table.private):
        return queried
    queried = queried.load_whole() if queried.load_whole else queried

    def without(frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([c.clear(len(c)) if c.name in private else c for c in frame])

    table, built, written = queried.table, queried.built, queried.written
    return replace(
        queried,
        table=table.changed(without(table.frame), dict.fromkeys(private, "")),
        totals=queried.totals and _emptied(queried.totals),
        built=None if built is None else replace(built, frame=without(built.frame)),
        written=None if written is None else without(written),
        cautions=tuple(notice for notice in queried.cautions if notice.column not in private),
    )
