"""Choosing a suite's entities from a table, and describing its columns."""

import random
from typing import Any

import polars as pl

from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import counted
from ...store.text.columns import SOURCE_ID, ColumnSpec, check_names
from ...tools.answers.matching import value_key
from ...tools.extraction.cell_values import COLUMN_TYPES
from ...tools.sql.table import SqlColumn, Table, json_value
from .domains import domain_of
from .formats import Reference

_MOST_ALLOWED_VALUES, _LONGEST_NAME = 4, 8


def choose_reference(
    frame: pl.DataFrame, key: str, entities: int, seed: int, listener: Listener
) -> Reference:
    """A seeded sample of the rows. Of those that share a key, only the first can be chosen."""
    table = Table(frame, key)
    fields = [f for f in table.fields.values() if table.frame[f.name].null_count() < len(table)]
    if any(field.name.lower() == SOURCE_ID for field in fields) and key != SOURCE_ID:
        fields = [field for field in fields if field.name.lower() != SOURCE_ID]
    check_names((field.name for field in fields), "A suite")
    first: dict[str, int] = {}
    for row, name in enumerate(json_value(table.frame[key].to_list())):
        first.setdefault(value_key(name), row)
    first.pop("", None)
    if len(first) < 2 or len(fields) < 2 or table.fields[key].type == "list":
        raise InputError(
            f"A suite needs two rows with different values of {key!r}, and one more column."
        )
    if len(first) < len(table):
        rows = counted(len(table) - len(first), "row")
        listener(Notice(f"Left out {rows} whose {key!r} is empty or repeats an earlier one."))
    if len(first) < entities:
        listener(Notice(f"The table has only {counted(len(first), 'entity', 'entities')}."))
    chosen = random.Random(f"entities {seed}").sample(
        list(first.values()), min(entities, len(first))
    )
    fields.sort(key=lambda field: field.name != key)
    cells = {
        f.name: [_cell(f, v) for v in table.frame[f.name].gather(chosen).to_list()] for f in fields
    }
    return Reference(
        seed=seed,
        key=key,
        plural=domain_of(list(cells)).plural,
        columns=[_column(table, field) for field in fields],
        rows=[dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)],
    )


def _cell(field: SqlColumn, value: Any) -> Any:
    if not isinstance(value, str):
        return json_value(value)
    # A line break inside a value would cut its entity's paragraph in two.
    text = " ".join(value.split())
    if not field.holds_lists:
        return text
    return [item.strip() for item in text.split(field.separator) if item.strip()] or None


def _column(table: Table, field: SqlColumn) -> ColumnSpec:
    """What a user would tell the table builder: the type, and the values if they are very few."""
    if field.type not in ("text", "list"):
        return ColumnSpec(name=field.name, type=COLUMN_TYPES.get(field.type, "text"))
    values = [" ".join(value.split()) for value in table.values(field)["value"].head(1000)]
    if len(values) <= min(_MOST_ALLOWED_VALUES, len(table) / 4):
        return ColumnSpec(
            name=field.name, many=field.holds_lists, values=tuple(sorted(set(values)))
        )
    names = sum(_is_name(value) for value in values) >= 0.9 * len(values)
    return ColumnSpec(name=field.name, type="name" if names else "text", many=field.holds_lists)


def _is_name(value: str) -> bool:
    words = value.split()
    ends = words[-1][0].isupper() or words[-1].isdigit()
    return value[0].isupper() and ends and len(words) <= _LONGEST_NAME
