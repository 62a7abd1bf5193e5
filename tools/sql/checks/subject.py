"""A query under examination, and the ways to put further questions to its data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Protocol

import polars as pl
from sqlglot import exp

from ....store.tables.formats.databases import ForeignKey
from ..result import Result
from ..selects.joins import Joins
from ..selects.prober import Prober
from ..selects.rewriting import Edit, Node, conjuncts, edited, fill, holds, over_rows, over_source
from ..selects.statement import Statement, sources
from ..table import Table

_FIRST_ROWS = 5000
_DIGITS = 9


class Keys(Protocol):
    """What a database declares of a table."""

    @property
    def primary_key(self) -> tuple[str, ...]: ...
    @property
    def foreign_keys(self) -> tuple[ForeignKey, ...]: ...


@dataclass
class Subject:
    result: Result
    words: str | None
    """All that the user said, in questions and in notes. None if they wrote the query."""
    today: date
    probe: Prober
    keys: Callable[[Table], Keys]
    question: str | None = None
    """The last question alone, if its LLM is so small that it may drop a condition."""
    _unique: dict[str, bool] = field(default_factory=dict)

    @property
    def statement(self) -> Statement:
        return self.result.statement

    @cached_property
    def joins(self) -> list[Joins]:
        selects = self.statement.find(exp.Select)
        return [Joins(self.statement, select) for select in selects if len(sources(select)) > 1]

    def tests(self, *kinds: type[Node]) -> Iterator[tuple[Node, Node]]:
        """Comparisons of some kinds, each with the query whose rows it tests."""
        for test in self.statement.find(*kinds):
            # Without its test, a recursive query would never end.
            defining = test.find_ancestor(exp.With)
            endless = defining is not None and defining.args.get("recursive")
            if (select := test.parent_select) is not None and sources(select) and not endless:
                yield test, select

    def name(self, cell: Node) -> str:
        """For a sentence. The user knows `placed`, and not the added `placed_date`."""
        place = self.statement.place(cell)
        return self.statement.written(cell) if place is None else place.field.name

    def counts(self, query: Node, near: Node) -> list[int] | None:
        """The one row of a query that counts; None if it could not be run."""
        rows = self.probe.rows(query, near)
        return [int(cell or 0) for cell in rows[0]] if rows else None

    def rows_but_for(self, test: Node, select: Node, *shown: Node) -> exp.Select:
        """Over the rows that meet a query's other conditions."""
        others = [part for part in conjuncts(select.args.get("where")) if not holds(part, test)]
        return over_rows(select, *shown, where=others)

    def changes(self, *edits: Edit) -> bool:
        """Whether the result is another with these edits. If that is unknown, it may be."""
        assert self.statement.tree is not None
        other = self.probe.result(edited(self.statement.tree, *edits))
        if other is None:
            return True
        return _contents(self.statement.without_strays(other)) != _contents(self.result.selected)

    def is_unique(self, source: Node, keys: Sequence[Node], *tests: Node) -> bool:
        """Whether no two rows of an item of FROM pass some tests and have the same keys."""
        table, names = self.statement.table_of(source), column_names(keys)
        declared = (
            {name.lower() for name in self.keys(table).primary_key} if table is not None else None
        )
        if declared and declared <= names:
            return True
        named = [exp.alias_(key, f"k{at}") for at, key in enumerate(keys)]
        known = over_source(source, *named or [exp.Literal.number(1)])
        known = known.where(
            *(test.copy() for test in tests), *(fill("NOT :key IS NULL", key=key) for key in keys)
        )
        if (text := known.sql()) not in self._unique:
            # Where keys repeat, the first rows nearly always show it.
            tries = [known.limit(_FIRST_ROWS), known]
            twice = (
                exp.select("count(*)")
                .from_(rows.subquery("known"))
                .group_by(*(key.alias for key in named))
                .having("count(*) > 1")
                .limit(1)
                for rows in (tries[1:] if table is not None and table.sample is table else tries)
            )
            self._unique[text] = all(self.probe.rows(query, source) == [] for query in twice)
        return self._unique[text]


def column_names(keys: Sequence[Node]) -> set[str]:
    return {key.name.lower() for key in keys if isinstance(key, exp.Column)}


def _contents(frame: pl.DataFrame) -> tuple[int, list[Any]]:
    """Whatever the order of the rows, or of the terms of a sum."""
    numbers = pl.selectors.float()
    return frame.height, sorted(
        c.hash().sum() for c in frame.with_columns(numbers.round_sig_figs(_DIGITS))
    )
