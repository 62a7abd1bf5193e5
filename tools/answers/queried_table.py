"""What a question is asked of: a table, with the passages behind it if it was built from text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from ...store.base.events import Notice
from ...store.base.wording import counted
from ...store.text.built_table import BuiltTable
from ...store.text.columns import SOURCE_ID
from ..sql.execution import CHANGE_KINDS, ROW_KINDS, Engine, Result
from ..sql.query import Query, comparisons
from ..sql.spellings import normalize_value, normalize_values, words_of
from ..sql.table import Table, json_value
from .answer import SHOWN_ROWS, Passage


@dataclass(frozen=True, eq=False)
class QueriedTable:
    table: Table
    reading: str
    """How the source was read, as a sentence."""
    built: BuiltTable | None = None
    gaps: tuple[str, ...] = ()
    """Why rows may be missing."""
    written: pl.DataFrame | None = None
    """The cells as the user's file spells them, for a deletion or an update to copy."""
    cautions: tuple[Notice, ...] = ()
    """The reader's warnings; an answer repeats those on the columns that it uses."""

    @classmethod
    def of_built(
        cls, built: BuiltTable, reading: str, key: str | None = None, private: Sequence[str] = ()
    ) -> "QueriedTable":
        """No prompt shows the values of `private` columns, or the texts' ids."""
        descriptions = {
            c.name: ", ".join(filter(None, [c.description, c.unit and f"in {c.unit}"]))
            for c in built.about.columns
        }
        label = key or built.about.key
        private = [*private, *[SOURCE_ID] * (label != SOURCE_ID)]
        table = Table(built.frame, label, private=private, descriptions=descriptions)
        return cls(table, reading, built, tuple(built.gaps()))

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.table)

    def basis(self, result: Result) -> str:
        """The rows behind an answer, with their unit, and how many were unknown."""
        table = self.table
        names = table.frame[table.label].gather(result.rows).drop_nulls()
        distinct = (normalize_values(names) if names.dtype == pl.String else names).n_unique()
        noun = words_of(table.label)
        regular = noun[-1:].isalpha() and not noun.endswith(("s", "y", "x", "ch", "sh"))
        nouns = (noun, f"{noun}s") if regular else (f"value of {noun}", f"values of {noun}")
        unit = f", {self.built.unit()}" if self.built else f" of {len(table):,}"
        return (
            f"{counted(len(result.rows), 'row')}{unit}; "
            f"{counted(distinct, f'distinct {nouns[0]}', f'distinct {nouns[1]}')}; "
            f"{counted(result.unknown, 'row')} unknown"
        )

    def rows(self, result: Result) -> list[dict[str, Any]]:
        shown = self.table.frame[result.rows[:SHOWN_ROWS]].to_dicts()
        return [{name: json_value(value) for name, value in row.items()} for row in shown]

    def passages(self, request: Query, result: Result) -> list[Passage]:
        """Those of the cells that the request used, in the rows that are shown."""
        if self.built is None:
            return []
        cells = self._cells(self.built, request).filter(
            pl.col("row").is_in(result.rows[:SHOWN_ROWS])
        )
        return [Passage.model_validate(cell) for cell in cells.to_dicts()]

    def doubts(self, question: str, request: Query, result: Result) -> list[str]:
        """What the user should check before trusting an answer."""
        asked = normalize_value(question)
        doubts = [
            f"The request has {value!r} for {test.column!r}, which the question does not say."
            for test in comparisons(request.where)
            if self.table.field(test.column).type in ("text", "list")
            for value in test.values
            if isinstance(value, str) and normalize_value(value) not in asked
        ]
        used = self._used(request, label=False)
        doubts += [notice.text for notice in self.cautions if notice.column in used]
        if self.built is None:
            return doubts
        cells = self._cells(self.built, request).unique(["row", "column", "mark"])
        behind = cells.filter(pl.col("row").is_in(result.rows))["mark"]
        if unsupported := int((behind == "unsupported").sum()):
            doubts.append(
                f"It rests on {counted(unsupported, 'cell')} that the text does not support."
            )
        if corrected := int((behind == "corrected").sum()):
            doubts.append(f"It rests on {counted(corrected, 'corrected cell')}.")
        if conflicts := int((cells["mark"] == "conflict").sum()):
            doubts.append(
                f"The texts conflict on {counted(conflicts, 'cell')} in the columns used, and a "
                "conflicting cell is empty."
            )
        return doubts

    def withheld(self, request: Query) -> list[str]:
        """The columns that an answer needs, and that the LLM was not shown."""
        named = request.kind in ROW_KINDS + CHANGE_KINDS and not request.columns
        return [name for name in self._used(request, label=named) if name in self.table.private]

    def _cells(self, built: BuiltTable, request: Query) -> pl.DataFrame:
        return built.cells.filter(pl.col("column").is_in(self._used(request, label=True)))

    def _used(self, request: Query, *, label: bool) -> list[str]:
        names = [test.column for test in comparisons(request.where)] + [self.table.label] * label
        names += [*request.columns, *filter(None, [request.column, request.by])]
        # A request may carry a column that its kind ignores, and that the table lacks.
        spoken = {normalize_value(words_of(name)) for name in names}
        return [name for name in self.table.fields if normalize_value(words_of(name)) in spoken]
