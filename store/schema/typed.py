"""A table with a proper type for each column, for queries: whole, or batch by batch.

Each column's reading is learnt from its first rows. A later cell that does not fit joins those
rows, and the reading is learnt again. So a table's size never changes how it is read.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..base.events import Listener, Notice, warn
from ..tables.raw import RawTable
from .exact_readings import learn_reading
from .reading import ColumnReading, Refusal, TypedColumn, shapes_of

__all__ = ["Refusal", "TypedColumn", "Typing", "as_typed", "typed_columns", "typed_frame"]

LEARNT_ROWS = 10_000
_MOST_WITNESSES = 1_000


@dataclass
class _Learnt:
    rows: RawTable
    reading: ColumnReading


class Typing:
    """Types the batches of one table, in order. The first should have LEARNT_ROWS rows or more.

    With `keep_text`, a column of text stays as it is, beside any values that its cells spell.
    """

    def __init__(self, *, keep_text: bool = False) -> None:
        self._keep_text = keep_text
        self._learnt: dict[str, _Learnt] = {}
        self._given = False

    def read(self, raw: RawTable) -> dict[str, TypedColumn] | None:
        """None if this batch changed the reading of those before it, which must be read again."""
        before = {name: learnt.reading for name, learnt in self._learnt.items()}
        columns = {name: self._column(raw, name) for name in raw.frame.columns}
        stale = self._given and any(self._learnt[n].reading != was for n, was in before.items())
        self._given = not stale
        return None if stale else columns

    def notices(self) -> list[Notice]:
        return [notice for learnt in self._learnt.values() for notice in learnt.reading.notices]

    def _column(self, table: RawTable, name: str) -> TypedColumn:
        raw = replace(table, frame=table.frame.get_column(name).to_frame())
        if name not in self._learnt:
            self._learnt[name] = self._learn(raw.take(slice(LEARNT_ROWS)), name)
        while True:
            learnt = self._learnt[name]
            column, doubts = learnt.reading.read(raw, name)
            if not (doubts := [rows for rows in doubts if rows.any()]):
                return column
            cells = raw.cells(name)
            firsts = [
                np.flatnonzero(rows)[shapes_of(cells.filter(rows)).is_first_distinct().to_numpy()]
                for rows in doubts
            ]
            more = raw.take(np.unique(np.concatenate([at[:_MOST_WITNESSES] for at in firsts])))
            frame = pl.concat([learnt.rows.frame, more.frame])
            lines = np.concatenate([learnt.rows.lines, more.lines])
            self._learnt[name] = self._learn(replace(raw, frame=frame, lines=lines), name)
            if self._learnt[name].reading == learnt.reading:
                return column

    def _learn(self, rows: RawTable, name: str) -> _Learnt:
        return _Learnt(rows, learn_reading(rows, name, keep_text=self._keep_text))


def typed_columns(raw: RawTable, listener: Listener = warn) -> dict[str, TypedColumn]:
    typing = Typing()
    columns = typing.read(raw)
    assert columns is not None
    for notice in typing.notices():
        listener(notice)
    return columns


def typed_frame(raw: RawTable, listener: Listener = warn) -> pl.DataFrame:
    """The values alone, in the types that any file holds: no exact decimals, and no durations."""
    columns = {}
    for name, column in typed_columns(raw, listener).items():
        given, values = raw.cells(name), column.values
        if column.refusal and column.refusal.of == "calculation":
            listener(Notice(f"{column.refusal.text} Until then it is text.", "warning", raw.name))
        if values.dtype == pl.Duration:
            values = given
        elif values.dtype.is_decimal() and not given.dtype.is_decimal():
            values = values.cast(pl.String).cast(pl.Float64)
        columns[name] = values
    return pl.DataFrame(columns)


def as_typed(column: pl.Series) -> TypedColumn:
    """A column that has its type already, and keeps it."""
    if column.dtype != pl.String:
        return TypedColumn(column)
    raw = RawTable(column.to_frame(), np.arange(len(column)), "the table")
    columns = Typing(keep_text=True).read(raw)
    assert columns is not None
    return replace(columns[column.name], values=column, note="")
