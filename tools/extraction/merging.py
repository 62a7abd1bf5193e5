"""Giving one value to the spellings of one thing, with the written value kept beside it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from ...store.base.events import Listener, Notice
from ...store.text.built_table import BuiltTable
from .assembly import same_value
from .corrections import Correction

Merged = Mapping[str, Mapping[str, str]]
"""By column, the merged value of each spelling that is in a group."""


def written_name(column: str) -> str:
    """The column that keeps a merged one's values as they were written."""
    return f"{column}_written"


def without_spellings(corrections: Iterable[Correction], merged: Sequence[str]) -> list[Correction]:
    """The corrections that are for a cell, and not for every row with some spelling."""
    return [c for c in corrections if not any(_spelling(c, column) for column in merged)]


def regrouped(
    column: str,
    proposed: Mapping[str, str],
    spellings: Sequence[str],
    corrections: Iterable[Correction],
    listener: Listener,
) -> dict[str, str]:
    """The groups after the user's corrections. With no value, a spelling stands for itself."""
    merged = dict(proposed)
    for correction in corrections:
        if wanted := _spelling(correction, column):
            alike = [written for written in spellings if same_value(written) == same_value(wanted)]
            if not alike:
                text = f"{correction.place}: no {column} is written {wanted!r}, so nothing changed."
                listener(Notice(text, "warning", column=column))
            for written in [wanted] if wanted in alike else alike:
                merged[written] = written if correction.value is None else str(correction.value)
    return merged


def groups_of(merged: Mapping[str, str]) -> dict[str, list[str]]:
    """Each merged value that changes something, with its spellings."""
    groups: dict[str, list[str]] = {}
    for written, value in merged.items():
        groups.setdefault(value, []).append(written)
    return {value: written for value, written in groups.items() if written != [value]}


def merged_frame(frame: pl.DataFrame, merged: Merged) -> pl.DataFrame:
    columns = []
    for column in frame:
        if (values := merged.get(column.name)) is None:
            columns.append(column)
        else:
            columns += [_replaced(column, values), column.alias(written_name(column.name))]
    return pl.DataFrame(columns)


def merged_table(table: BuiltTable, merged: Merged) -> BuiltTable:
    """The cells' lines stay as they are: they say what the text wrote."""
    groups = {name: groups_of(values) for name, values in merged.items()}
    about = table.about.model_copy(update={"merged": table.about.merged | groups})
    return replace(table, frame=merged_frame(table.frame, merged), about=about)


def _replaced(column: pl.Series, values: Mapping[str, str]) -> pl.Series:
    if column.dtype == pl.List:
        return column.list.eval(pl.element().replace(values)).list.unique(maintain_order=True)
    return column.replace(values)


def _spelling(correction: Correction, column: str) -> str | None:
    """The spelling whose merged value a correction sets, if it is of that kind."""
    picks = {name.lower(): value for name, value in correction.picks().items()}
    if correction.column.lower() != column.lower() or len(picks) > 1:
        return None
    return picks.get(written_name(column).lower())
