"""Arrow's columns in polars, with those that polars or Python cannot hold as they are."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from ...files.database import undecimal
from ..names import unique_names

_DAY = 86_400_000_000
_DAYS_IN_A_MONTH = 30
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))


def from_arrow(column: Any, *, interval: bool = False) -> pl.Series:
    """An interval becomes a duration. With `interval`, the column has Parquet's bytes for one."""
    import pyarrow as pa

    if not interval and column.type != pa.month_day_nano_interval():
        return pl.Series(column)
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    rest = "<u4" if interval else "<i8"
    parts = np.frombuffer(
        array.buffers()[1] or b"",
        [("m", "<i4"), ("d", "<i4"), ("t", rest)],
        array.offset + len(array),
    )
    months, days, time = (parts[name][array.offset :].astype(np.int64) for name in "mdt")
    micros = (months * _DAYS_IN_A_MONTH + days) * _DAY + (time * 1000 if interval else time // 1000)
    return pl.Series(micros).set(pl.Series(array.is_null()), None).cast(pl.Duration("us"))


def beyond_calendar(cells: pl.Series) -> pl.Series:
    """Which dates or times Python has no value for, such as `infinity`."""
    unit = getattr(cells.dtype, "time_unit", None)
    day = {None: 1, "ms": _DAY // 1000, "us": _DAY, "ns": _DAY * 1000}[unit]
    ticks = cells.to_physical().cast(pl.Int64)
    known = (ticks // day).is_between(_FIRST_DAY, _LAST_DAY) & (ticks.abs() < 2**63 - 1)
    return known.not_().fill_null(False)


def arrow_result(table: Any) -> pl.DataFrame:
    return result_frame(table.column_names, list(map(from_arrow, table.columns)))


def result_frame(names: Sequence[str], columns: Sequence[pl.Series]) -> pl.DataFrame:
    """A query's result, in values that Python can hold."""
    names = unique_names(list(names), "The result", lambda _: None)
    return pl.DataFrame(
        {n: _spelled_out(undecimal(c)) for n, c in zip(names, columns, strict=True)}
    )


def _spelled_out(cells: pl.Series) -> pl.Series:
    """A column with an infinite date becomes text."""
    if cells.dtype in (pl.Categorical, pl.Enum):
        return cells.cast(pl.String)
    if cells.dtype not in (pl.Date, pl.Datetime) or not (far := beyond_calendar(cells)).any():
        return cells
    texts = [value and value.isoformat() for value in cells.set(far, None)]
    ends = (cells.to_physical() > 0).replace_strict(
        {True: "infinity", False: "-infinity"}, default=None
    )
    return ends.zip_with(far, pl.Series(texts, dtype=pl.String))
