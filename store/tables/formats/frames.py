"""Tables in memory: polars, pandas, Arrow, NumPy, lists of rows and dicts of columns."""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sized
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from ...base.errors import InputError
from ...base.events import Listener
from ...files.limits import check_columns
from ..names import unique_names
from .reader import Block, Reader

THREE_DECIMALS = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"


class FrameReader(Reader):
    def __init__(self, data: Any, name: str, listener: Listener) -> None:
        names, columns = _split(data, name)
        self.named = names is not None
        if names is None:
            names = [f"x{position}" for position in range(len(columns))]
        self.columns = unique_names([str(name) for name in names], name, listener)
        if not all(isinstance(cells, Sized) and not isinstance(cells, str) for cells in columns):
            raise InputError(f"Each column of {name} must be a list. For one row, give [row].")
        if len({len(cells) for cells in columns}) > 1:
            raise InputError(f"The columns of {name} differ in length.")
        self.frame = pl.DataFrame(dict(zip(self.columns, map(as_series, columns), strict=True)))
        self.known_rows = len(self.frame)

    def blocks(self) -> Iterator[Block]:
        yield self.frame, np.arange(len(self.frame))


def has_names(data: Any) -> bool:
    """Whether a table in memory names its columns, by which they are then matched."""
    return (
        isinstance(data, pl.LazyFrame)
        or hasattr(data, "columns")
        or (hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"))
        or (isinstance(data, Mapping) and not hasattr(data, "toarray"))
        or (isinstance(data, np.ndarray) and data.dtype.names is not None)
        or _is_records(data)
    )


def _is_records(data: Any) -> bool:
    rows = data if isinstance(data, list | tuple) else ()
    return bool(rows) and all(isinstance(row, Mapping) or hasattr(row, "_fields") for row in rows)


def as_series(cells: Any) -> pl.Series:
    """A column of any library as a polars Series of a flat type, null where missing."""
    if isinstance(cells, pl.Series):
        return flat(cells)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(cells, pandas.Series):
        if isinstance(cells.dtype, pandas.CategoricalDtype):
            levels = as_series(pandas.Series(cells.cat.categories)).cast(pl.String)
            codes = pl.Series(cells.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
            return levels.gather(codes).cast(pl.Categorical)
        if isinstance(cells.dtype, pandas.PeriodDtype):
            cells = cells.dt.to_timestamp()
        if not isinstance(cells.dtype, np.dtype | pandas.SparseDtype | pandas.IntervalDtype):
            return flat(pl.from_pandas(cells.rename("")))
        cells = cells.to_numpy()
    if not isinstance(cells, np.ndarray):
        return _from_objects(list(cells))
    if np.ma.isMaskedArray(cells):
        return _from_objects(cells.tolist())
    kind = cells.dtype.kind
    if kind == "c":
        raise InputError("Complex data not supported. Give the real and imaginary parts apart.")
    if kind in "mM":
        return pl.Series(cells.astype(f"{kind}8[us]"))
    if kind not in "biuf":
        return _from_objects(cells.tolist())
    native = cells.dtype.newbyteorder("=") if kind != "f" or cells.itemsize == 4 else np.float64
    return pl.Series(np.ascontiguousarray(cells, dtype=native), nan_to_null=True)


def flat(cells: pl.Series) -> pl.Series:
    """NaN as null, and lists, structs and bytes as text."""
    cells = cells.alias("")
    if cells.dtype.is_float():
        return cells.fill_nan(None) if cells.is_nan().any() else cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return _from_objects(cells.to_list())
    return cells


def _split(data: Any, name: str) -> tuple[list[Any] | None, list[Any]]:
    pandas = sys.modules.get("pandas")
    if isinstance(data, pl.Series) or (pandas and isinstance(data, pandas.Series)):
        data = data.to_frame()
    if pandas and isinstance(data, pandas.DataFrame):
        check_columns(name, data.shape[1])
        labels = list(data.columns)
        names = [" ".join(map(str, n)).strip() if isinstance(n, tuple) else n for n in labels]
        named = labels != list(range(len(labels)))
        return names if named else None, [cells for _, cells in data.items()]
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.DataFrame):
        data = pl.DataFrame(data)
    if isinstance(data, pl.DataFrame):
        return list(data.columns), list(data.get_columns())
    if hasattr(data, "toarray"):
        raise InputError("Sparse input is not supported. Convert it with .toarray().")
    if isinstance(data, Mapping):
        if data and all(isinstance(cells, Mapping) for cells in data.values()):
            labels = list(dict.fromkeys(label for cells in data.values() for label in cells))
            return list(data), [[cells.get(label) for label in labels] for cells in data.values()]
        return list(data), list(data.values())
    if _is_records(data):
        rows = [row._asdict() if isinstance(row, tuple) else row for row in data]  # type: ignore[attr-defined]
        keys = list(dict.fromkeys(key for row in rows for key in row))
        return keys, [[row.get(key) for row in rows] for key in keys]
    # As objects, or NumPy would turn the numbers in a row that holds a word into text.
    array = np.array(data, dtype=object) if isinstance(data, list | tuple) else np.asanyarray(data)
    if array.dtype.names:
        return list(array.dtype.names), [array[field] for field in array.dtype.names]
    if array.ndim != 2:
        raise InputError(
            f"Expected a file, a data frame or a 2D array with rows of equal length; got "
            f"{type(data).__name__} of shape {array.shape}. Reshape your data: one row is "
            "array.reshape(1, -1), and one column array.reshape(-1, 1)."
        )
    check_columns(name, array.shape[1])
    return None, list((np.asarray(array) if isinstance(array, np.matrix) else array).T)


def _from_objects(values: list[Any]) -> pl.Series:
    values = [None if is_missing(value) else value for value in values]
    values = [v.item() if isinstance(v, np.integer | np.floating | np.bool_) else v for v in values]
    types = {type(value) for value in values} - {type(None)}
    if types in ({bool}, {int}, {float}, {int, float}):
        # A number too large for the type is kept as text, which loses no digit.
        with suppress(OverflowError, TypeError):
            kind = pl.Float64 if float in types else pl.Int64 if int in types else pl.Boolean
            return pl.Series(values, dtype=kind)
    return pl.Series([None if v is None else as_text(v) for v in values], dtype=pl.String)


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        value = json.dumps(value, default=str, skipkeys=True)
    # Among text, a fourth decimal keeps the number 1.234 from being read as thousands.
    if isinstance(value, float) and re.match(THREE_DECIMALS, str(value)):
        return f"{value}0"
    # Python and JSON can hold half of a surrogate pair, which UTF-8 cannot.
    return str(value).encode(errors="replace").decode()
