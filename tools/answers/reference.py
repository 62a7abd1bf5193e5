"""The same query on a trusted table, and the faults of ours that lie behind a miss."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import zip_longest
from typing import Any, NamedTuple

from ...store.base.errors import InputError
from ...store.base.wording import listed, option_name
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ..extraction.cell_values import COLUMN_TYPES
from ..sql.guard import SqlError
from ..sql.query import QueryError
from ..sql.result import Result
from ..sql.table import Table, json_value
from .agreement import changed_names
from .answer import Answer, DifferingCell
from .matching import Expected, cells_of, items_of, same_result, same_value, value_key
from .queried_table import QueriedTable
from .table_set import TableSet

_MOST_COLUMNS = 30


class _Row(NamedTuple):
    number: int
    name: Any
    cells: dict[str, Any]
    counts: bool
    """Whether it is behind its table's answer."""


class ReferenceTables(ExitStack):
    """Tables that are trusted, and never sent. Leaving the `with` ends their SQL's process."""

    def __init__(self, tables: TableSet) -> None:
        super().__init__()
        self._tables, self._lock = tables, threading.Lock()
        self._in_place_of: dict[TableSet, TableSet] = {}

    def columns(self) -> tuple[ColumnSpec, ...] | None:
        """What a table must be built with, for the same query to run on both."""
        if self._tables.main is None:
            return None
        fields = self._tables.tables[self._tables.main].table.fields.values()
        columns = tuple(
            ColumnSpec(name=f.name, type=COLUMN_TYPES.get(f.type, "text"), many=f.holds_lists)
            for f in fields
            if f.name.lower() != SOURCE_ID
        )
        return columns if len(columns) <= _MOST_COLUMNS else None

    def namesakes(self, own: TableSet) -> dict[str, QueriedTable]:
        """Which of our tables they stand for: those of the same names, or else the main one."""
        theirs = {name.casefold(): queried for name, queried in self._tables.tables.items()}
        found = {name: theirs[name.casefold()] for name in own.tables if name.casefold() in theirs}
        if found:
            return found
        if own.main is None or self._tables.main is None:
            raise InputError(
                f"{option_name('reference')} needs a table with the name of one of the source's: "
                f"{listed(own.tables, len(own.tables), 20)}."
            )
        return {own.main: self._tables.tables[self._tables.main]}

    def check(self, answer: Answer, ours: Result, own: TableSet) -> None:
        """Fill in `reference_answer` and `correct` and, for a miss, what caused it."""
        trusted = self._trusted(own)
        try:
            if ours.request is None:
                theirs = trusted.run_sql(ours.sql, by_model=True)
            else:
                theirs = trusted.run_request(ours.request, answer.table)
        except (QueryError, SqlError) as error:
            answer.warnings.append(f"The query does not run on the reference table. {error}")
            return
        answer.reference_answer, answer.correct = theirs.answer, _same(ours, theirs)
        main = [ours.behind.table] if ours.behind else []
        for table in dict.fromkeys([*main, *(place.table for place in ours.columns)]):
            reference = trusted.find(own.owner(table)[0])[1].table
            if not answer.correct and reference is not table:
                _explain(answer, ours, table, theirs, reference)

    def _trusted(self, own: TableSet) -> TableSet:
        with self._lock:
            if own not in self._in_place_of:
                found = self.namesakes(own)
                for name, queried in found.items():
                    # Both must name their rows by the same column.
                    if _has(queried.table, label := own.tables[name].table.label):
                        queried.table.label = queried.table.field(label).name
                trusted = TableSet(own.tables | found, own.main, today=own.today)
                self._in_place_of[own] = self.enter_context(trusted)
            return self._in_place_of[own]


def _same(ours: Result, theirs: Result) -> bool:
    given, wanted = (changed_names(result) or result.answer for result in (ours, theirs))
    rows = [cells_of(item) for item in items_of(wanted)]
    ranks = theirs.order.ranks if theirs.order else []
    return same_result(given, Expected(rows, ranks if len(ranks) == len(rows) else ()))


def _explain(answer: Answer, ours: Result, table: Table, theirs: Result, reference: Table) -> None:
    """Only the rows behind one of the two answers are looked at, in the columns that are used."""
    used = [field.name for owner, field in ours.columns if owner is table]
    columns = [
        name for name in dict.fromkeys(used) if name != table.label and _has(reference, name)
    ]
    request, results = ours.request, columns
    if request is not None:
        named = filter(None, [request.column, request.by, *request.columns])
        results = [table.field(name).name for name in named]
    pairs = _paired(_rows(table, columns, ours), _rows(reference, columns, theirs))
    for own, trusted in pairs:
        if own is None or trusted is None:
            if (row := own or trusted) and row.counts:
                (answer.extra_rows if own else answer.missing_rows).append(row.name)
        elif own.counts or trusted.counts:
            # A row that meets the conditions in both tables can matter only by what it gives.
            suspects = [c for c in columns if c in results or own.counts != trusted.counts]
            answer.wrong_cells += [
                DifferingCell(row=own.number, name=own.name, column=c, value=a, expected=b)
                for c in suspects
                if not same_value(a := own.cells[c], b := trusted.cells[c])
            ]


def _has(table: Table, column: str) -> bool:
    try:
        return bool(table.field(column))
    except QueryError:
        return False


def _rows(table: Table, columns: list[str], result: Result) -> list[_Row]:
    known = result.behind is not None and result.behind.table is table
    behind = set(result.rows if known else range(len(table)))
    cells = (json_value(table.cells(table.field(c)).to_list()) for c in [table.label, *columns])
    return [
        _Row(number, name, dict(zip(columns, row, strict=True)), number in behind)
        for number, (name, *row) in enumerate(zip(*cells, strict=True))
    ]


def _paired(ours: list[_Row], theirs: list[_Row]) -> Iterator[tuple[_Row | None, _Row | None]]:
    """Rows of one name, without those that are the same in both tables."""

    def content(row: _Row) -> tuple[str, ...]:
        return tuple(map(value_key, [row.name, *row.cells.values()]))

    named: dict[str, tuple[list[_Row], list[_Row]]] = defaultdict(lambda: ([], []))
    for side, (rows, others) in enumerate([(ours, theirs), (theirs, ours)]):
        twins = Counter(map(content, others))
        for row in rows:
            twins[key := content(row)] -= 1
            if twins[key] < 0:
                named[key[0]][side].append(row)
    for own, trusted in named.values():
        yield from zip_longest(own, trusted)
