"""Finding a column that names a repeated entity, whose one label would cross the folds."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from ...store.base.arrays import Bools, Labels
from ...store.base.events import Notice
from ...store.base.wording import quoted
from ...store.schema.schema import Schema
from ...store.schema.screening import name_words
from ...store.tables.cells.keys import canonical_keys
from ...store.tables.raw import RawTable

_ENTITY_NAME = re.compile(
    r"\b(?:id|uid|uuid|guid)$|^id\b"
    r"|^(?:customer|client|user|account|member|patient|subject|participant|person|employee|student"
    r"|player|household|device|session) ?(?:id|no|nr|num|number|key|code|name)?$"
)
_FEWEST_ENTITIES = 20
# Of the rows: those that repeat an earlier row's entity.
_LEAST_REPEATS = 0.05
# A label must be expected to change this often between an entity's rows, and do so under a share.
_LEAST_CHANGES, _MOST_CHANGED = 10, 0.05


@dataclass(frozen=True)
class Entity:
    column: str
    keys: pl.Series
    """For each row. A row with an empty cell is an entity of its own."""

    def notice(self, rows: RawTable, target: str, left_out: bool, undo: str) -> Notice:
        text = (
            f"{rows.name}: {quoted(self.column)} has {self.keys.n_unique():,} values in "
            f"{len(rows):,} rows, and rows of one value have the same {quoted(target)}. It is "
            "taken to name an entity, so each value's rows stay in one fold"
            f"{' and the column is no feature' if left_out else ''}. The validation score is then "
            f"that of new entities. If new rows will have these same values, give {undo}."
        )
        return Notice(text, "warning", file=rows.name, column=self.column)


def find_entity(
    rows: RawTable, schema: Schema, y: Labels, id_column: str | None, settled: Collection[str]
) -> Entity | None:
    """The coarsest such column. Those that are no features count too: others describe the entity.

    A category may have pure labels as well, but it has few values for the rows of each. A number
    or a date that decides the label is a measurement, unless its name says otherwise.
    """
    if not rows.named:
        return None
    kinds, found = {column.name: column.kind for column in schema.columns}, []
    for name in (name for name in rows.frame.columns if name not in settled):
        named = name == id_column or bool(_ENTITY_NAME.search(name_words(name)))
        if not named and not _holds_words(rows.cells(name), kinds.get(name)):
            continue
        keys = canonical_keys(rows.cells(name))
        count = keys.n_unique()
        if count < _FEWEST_ENTITIES or not (named or keys.count() / count <= count**0.5):
            continue
        if _has_one_label(keys, y, np.ones(len(y), bool)):
            # Copies of a whole row prove nothing, and share a fold anyway.
            cells = [rows.cells(each).hash() for each in dict.fromkeys([name, *kinds])]
            if _has_one_label(
                keys, y, pl.DataFrame(cells).to_struct().is_first_distinct().to_numpy()
            ):
                found.append((count + keys.null_count(), not named, name, keys))
    if not found:
        return None
    *_, name, keys = min(found, key=lambda each: each[:2])
    return Entity(name, keys.fill_null("\n" + pl.int_range(len(keys), eager=True).cast(pl.String)))


def _holds_words(cells: pl.Series, kind: str | None) -> bool:
    if kind is not None:
        return kind in ("category", "text")
    return cells.dtype == pl.String and cells.str.contains(r"\p{L}").sum() > cells.count() / 2


def _has_one_label(keys: pl.Series, y: Labels, counted: Bools) -> bool:
    frame = pl.DataFrame({"key": keys, "y": y}).filter(counted).drop_nulls("key")
    changes = frame.select(pl.col("y") != pl.col("y").shift().over("key"))["y"].drop_nulls()
    shares = frame["y"].unique_counts().to_numpy() / max(len(frame), 1)
    expected = len(changes) * (1 - np.square(shares).sum())
    enough = len(changes) >= _LEAST_REPEATS * len(y) and expected >= _LEAST_CHANGES
    return bool(enough and changes.sum() <= _MOST_CHANGED * expected)
