"""One table that questions are asked of, with the passages behind it if it was built from text."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ...store.base.arrays import Bools, Ints
from ...store.base.events import Notice
from ...store.base.wording import counted, listed, quoted
from ...store.tables.formats.databases import ForeignKey
from ...store.tables.formats.grids.total_labels import is_total
from ...store.text.built_table import OF_SAMPLING, BuiltTable, named_values
from ...store.text.columns import SOURCE_ID
from ..extraction.merging import written_name
from ..sql.literals import spelled
from ..sql.result import RowsBehind
from ..sql.spellings import normalize_value, normalize_values, words_of
from ..sql.table import Table, json_value
from .answer import SHOWN_ROWS, Definition, Passage


@dataclass(frozen=True, eq=False)
class QueriedTable:
    table: Table
    reading: str
    """How the source was read, as a sentence."""
    built: BuiltTable | None = None
    gaps: tuple[str, ...] = ()
    """Why rows may be missing."""
    written: pl.DataFrame | None = None
    """The cells as the user's file spells them, to be shown, and copied by a change."""
    cautions: tuple[Notice, ...] = ()
    """What the reader said. An answer repeats the warnings on the columns and rows it uses."""
    lines: Ints | None = None
    """Each row's line in its file, by which a warning names its rows."""
    remarks: tuple[str, ...] = ()
    """What the LLM is told of rows that the reader doubted."""
    table_notes: tuple[str, ...] = ()
    """Its titles, units and footnotes, for the LLM and the user."""
    range: str | None = None
    """Where it lies in its sheet or CSV."""
    sheet: str | None = None
    """That of a workbook."""
    totals: "QueriedTable | None" = None
    """The rows that were set apart because they add up others."""
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    load_whole: Callable[[], "QueriedTable"] | None = None
    """Of a table that stays where it lies: reads it into memory, as a change needs."""
    judged: BuiltTable | None = None
    """Of a user's table: itself with the columns that were judged from its text."""
    merged: Mapping[str, dict[str, list[str]]] = field(default_factory=dict)
    """By column, each merged value with the spellings that it stands for."""

    @classmethod
    def of_built(cls, built: BuiltTable, reading: str, key: str | None = None) -> "QueriedTable":
        key = key or built.about.key
        label, private = key or built.about.named_by, withheld_columns(built, key)
        table = Table(built.frame, label, private=private, descriptions=built.descriptions())
        return cls(table, reading, built, tuple(built.gaps()), merged=built.about.merged)

    @property
    def sourced(self) -> BuiltTable | None:
        """What holds the passages, if any cell has one."""
        return self.judged if self.built is None else self.built

    @property
    def has_losses(self) -> bool:
        """Whether rows may be missing because something could not be read."""
        return bool(self.gaps) if self.sourced is None else self.sourced.has_losses

    @property
    def spanned(self) -> dict[str, Bools]:
        """By column, the rows that share a merged amount, which stands in the first of them."""
        lines = () if self.lines is None else self.lines
        merges = (notice for notice in self.cautions if notice.cause == "merged")
        return {notice.column or "": np.isin(lines, notice.lines) for notice in merges}

    def basis(self, behind: RowsBehind) -> str:
        """The rows behind an answer, with their unit, and how many were unknown."""
        table, size = self.table, self.table.known_size
        unit = f", {self.built.unit()}" if self.built else "" if size is None else f" of {size:,}"
        parts = [f"{counted(behind.count, 'row')}{unit}"]
        if table.sample is table:
            names = table.frame[table.label].gather(behind.numbers).drop_nulls()
            distinct = (normalize_values(names) if names.dtype == pl.String else names).n_unique()
            noun = words_of(table.label)
            regular = noun[-1:].isalpha() and not noun.endswith(("s", "y", "x", "ch", "sh"))
            nouns = (noun, f"{noun}s") if regular else (f"value of {noun}", f"values of {noun}")
            parts.append(counted(distinct, f"distinct {nouns[0]}", f"distinct {nouns[1]}"))
        return "; ".join([*parts, f"{counted(behind.unknown, 'row')} unknown"])

    def rows(self, numbers: list[int]) -> list[dict[str, Any]]:
        """The first few. A column that the file writes in its own way, as $8,040, is shown so."""
        numbers = numbers[:SHOWN_ROWS]
        shown = {c.name: json_value(c.to_list()) for c in self.table.take(numbers)}
        for column in () if self.written is None else self.written[numbers]:
            if column.dtype == pl.String and self.table.fields[column.name].type != "list":
                pairs = zip(column, shown[column.name], strict=True)
                if not all(_spells(cell, value) for cell, value in pairs):
                    shown[column.name] = column.to_list()
        return [dict(zip(shown, row, strict=True)) for row in zip(*shown.values(), strict=True)]

    def passages(self, columns: Collection[str], numbers: list[int]) -> list[Passage]:
        """Those of some columns and the rows' names, in the rows that are shown."""
        if self.sourced is None:
            return []
        cells = self._cells(self.sourced, columns).filter(pl.col("row").is_in(numbers[:SHOWN_ROWS]))
        return [Passage.model_validate(cell) for cell in cells.to_dicts()]

    def doubts(
        self, columns: Collection[str], numbers: list[int] | None, literals: Collection[str] = ()
    ) -> Iterator[str]:
        """What may be wrong with the cells of some columns, in some rows or in all."""
        causes = defaultdict(list)
        for notice in self.cautions:
            if self._bears_on(notice, columns, numbers, literals):
                causes[notice.cause or notice.text].append(notice)
        for first, *others in causes.values():
            names = [quoted(notice.column) for notice in others if notice.column]
            also = f"{first.text.rstrip('.')}. The same goes for {listed(names, len(names))}."
            yield also if names else first.text
        if self.sourced is None:
            return
        # A row that was left out could have counted, whichever columns are used.
        every = self.sourced.left_out()
        if left_out := [each for each in every if each.row is None or each.column in columns]:
            yield f"It leaves out {named_values(left_out)}."
        cells = self._cells(self.sourced, columns)
        doubted = self.sourced.kept_unsupported().filter(
            pl.col("column").is_in(cells["column"].implode())
        )
        cells = pl.concat([cells.filter(pl.col("mark") != "unsupported"), doubted])
        cells = cells.unique(["row", "column", "mark"])
        used = cells if numbers is None else cells.filter(pl.col("row").is_in(numbers))
        behind, rests = used["mark"], "may rest" if numbers is None else "rests"
        if scanned := used.filter(ocr=True).n_unique(["row", "column"]):
            yield f"It {rests} on {counted(scanned, 'cell')} that OCR read, and may have misread."
        if unsupported := int((behind == "unsupported").sum()):
            yield f"It {rests} on {counted(unsupported, 'cell')} that the text does not support."
        if corrected := int((behind == "corrected").sum()):
            yield f"It {rests} on {counted(corrected, 'corrected cell')}."
        if conflicts := int((cells["mark"] == "conflict").sum()):
            yield (
                f"The texts conflict on {counted(conflicts, 'cell')} in the columns used, and a "
                "conflicting cell is empty."
            )

    def partial(self, columns: Collection[str], literals: Iterable[str]) -> list[str]:
        """Those of some columns that were read under a condition which a query does not repeat."""
        partial = {} if self.sourced is None else self.sourced.about.partial
        repeated = set(map(normalize_value, literals))
        return [
            name
            for name, wanted in partial.items()
            if name in columns and not (wanted and repeated >= set(map(normalize_value, wanted)))
        ]

    def definitions(self, columns: Collection[str]) -> Iterator[Definition]:
        """What the LLM was asked to put in some columns."""
        if (built := self.sourced) is None:
            return
        for column in built.about.columns:
            name, scope = column.name, built.about.scopes.get(column.name, "")
            if name in columns and (column.description or scope):
                learning = built.about.learned.get(name)
                predicted = len(built.cells["column", "mark"].filter(column=name, mark="predicted"))
                yield Definition.of(column, scope, predicted=predicted, learning=learning)

    def is_unsure(self, column: str) -> bool:
        """Whether a local model filled some of its cells, or only a sample has any."""
        if self.sourced is None:
            return False
        learning = self.sourced.about.learned.get(column)
        return column in self.sourced.about.sampled or bool(learning and learning.shown)

    def _bears_on(
        self,
        notice: Notice,
        columns: Collection[str],
        numbers: list[int] | None,
        literals: Collection[str],
    ) -> bool:
        if notice.level != "warning" or notice.column not in (None, *columns):
            return False
        if not notice.lines or numbers is None or self.lines is None:
            return True
        named = np.isin(self.lines, notice.lines)
        used = np.array(numbers, int)[named[numbers]].tolist()
        if notice.cause == "summary":  # Whoever asks for a row by its label knows what it is.
            asked = set(map(normalize_value, literals))
            rows = zip(used, self.table.take(used).select(pl.col(pl.String)).rows(), strict=False)
            labels = {at: [cell for cell in row if cell and is_total([cell])] for at, row in rows}
            used = [at for at in used if asked.isdisjoint(map(normalize_value, labels.get(at, ())))]
        # A row that the reader left out could have counted in any answer.
        return bool(used or not named.any())

    def _cells(self, built: BuiltTable, columns: Collection[str]) -> pl.DataFrame:
        own = pl.col("column").is_in([*columns, self.table.label])
        return built.statements.filter(own, ~pl.col("mark").is_in(OF_SAMPLING))


def withheld_columns(built: BuiltTable, key: str | None) -> list[str]:
    """Those that were copied beside the texts, and the texts' ids unless they are the key."""
    extracted = {column.name for column in built.about.columns} | ({key} & {SOURCE_ID})
    extracted |= {*built.about.shown, *map(written_name, built.about.merged)}
    return [name for name in built.frame.columns if name not in extracted]


def _spells(cell: str | None, value: Any) -> bool:
    if cell is None or value is None:
        return cell is value
    return cell in (spelled(value), str(value)) or (
        isinstance(value, bool) and cell == str(value).lower()
    )
