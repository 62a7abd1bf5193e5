"""A user's own table, or a built one that was edited, made ready for questions."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ...store.base.events import Listener
from ...store.base.wording import counted, listed
from ...store.schema.typed import TypedColumn, typed_columns
from ...store.tables.raw import RawTable
from ...store.text.built_table import BuiltTable
from ...store.text.columns import SOURCE_ID
from ...tools.answers.queried_table import QueriedTable, withheld_columns
from ...tools.sql.table import Table


def plain_table(
    key: str | None,
    raw: RawTable,
    beside: BuiltTable | None,
    listener: Listener,
    typed: dict[str, TypedColumn] | None = None,
    shown: frozenset[str] | None = None,
) -> QueriedTable:
    """`beside` is the table as it was built, if the file has been edited since.

    With `shown`, every other column is withheld.
    """
    typed = typed or _with_sections(typed_columns(raw, listener), raw.layout.sections)
    key = key and raw.find(key)
    if beside is not None:
        key = key or (beside.about.key if beside.about.key in typed else None)
        lists = [c.name for c in beside.about.columns if c.many and c.name in typed]
        typed |= {name: TypedColumn(_items(raw.cells(name), typed[name].values)) for name in lists}
    frame = pl.DataFrame({name: column.values for name, column in typed.items()})
    notes = {name: column.note for name, column in typed.items()}
    private = withheld_in_file(raw, key, beside, shown)
    table = Table(frame, key, private=private, descriptions=notes, typed=typed)
    if key is None and table.label in (unfit := [*private, *raw.layout.sections]):
        table.label = next((name for name in typed if name not in unfit), table.label)
    reading = f"Read {raw.name} as a table of {size_of(table.frame)}."
    return QueriedTable(table, reading, None, tuple(beside.gaps() if beside else ()), raw.frame)


def _with_sections(typed: dict[str, TypedColumn], sections: list[str]) -> dict[str, TypedColumn]:
    """A row under no heading has no unknown one, which `section <> 'North'` would leave out."""
    return typed | {
        name: replace(typed[name], values=typed[name].values.fill_null("(none)"))
        for name in sections
        if typed[name].values.dtype == pl.String
    }


def withheld_in_file(
    raw: RawTable, key: str | None, beside: BuiltTable | None, shown: frozenset[str] | None
) -> list[str]:
    """Its hidden columns, and those that are, or may be made of, what was withheld before."""
    names, hidden = raw.frame.columns, [name for name in raw.layout.hidden if name != key]
    if beside is not None:
        withheld = withheld_columns(beside, key)
        if set(withheld) <= {SOURCE_ID} & set(names):  # So a new name holds nothing secret.
            return [*withheld, *hidden]
        shown = frozenset(beside.frame.columns) - set(withheld)
    known = {name.casefold() for name in (names if shown is None else shown)}
    return [name for name in names if name.casefold() not in known or name in hidden]


def _items(written: pl.Series, column: pl.Series) -> pl.Series:
    if column.dtype == pl.List:
        return column
    items = written.cast(pl.String).str.split(";")
    return items.list.eval(pl.element().str.strip_chars())


def with_nested_columns(data: Any, read: pl.DataFrame | None) -> pl.DataFrame | None:
    """The reader turns lists and structs into text, which a changed table must not."""
    if isinstance(data, Path) and data.suffix.lower() in (".parquet", ".pq"):
        import pyarrow.parquet as pq

        with suppress(pl.exceptions.PolarsError, ValueError), pq.ParquetFile(data) as file:
            names = [field.name for field in file.schema_arrow if field.type.num_fields]
            data = pl.DataFrame(file.read(names)) if names else None
    if read is None or not isinstance(data, pl.DataFrame):
        return read
    nested = {column.name: column for column in data if column.dtype.is_nested()}
    return pl.DataFrame([nested.get(column.name, column) for column in read])


def with_index(data: Any) -> Any:
    """A pandas index that has a name is a column like any other."""
    names = getattr(getattr(data, "index", None), "names", [None])
    usable = all(name is not None and name not in data.columns for name in names)
    return data.reset_index() if usable else data


def size_of(frame: pl.DataFrame) -> str:
    return f"{counted(frame.height, 'row')} ({listed(frame.columns, frame.width, 12)})"
