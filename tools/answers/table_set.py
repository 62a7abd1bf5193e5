"""All the tables of one source under their names, and how they are queried."""

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from functools import partial
from typing import Self

import polars as pl

from ...store.base.errors import InputError, did_you_mean
from ...store.base.wording import listed
from ...store.tables.formats.databases import TooSlowError
from ..sql.backends.backend import Session
from ..sql.backends.sessions import open_session, share_an_engine
from ..sql.checks.check import Verdict
from ..sql.compiler import TABLE_NAME, compile_request
from ..sql.guard import Dialect, SqlError
from ..sql.query import CHANGE_KINDS, Query, QueryError
from ..sql.result import Result
from ..sql.shapes import answer_request
from ..sql.table import Table
from .queried_table import QueriedTable


def totals_names(names: list[str], main: str | None) -> dict[str, str]:
    """What each table's totals are called if it has any, with that table's name."""
    taken, found = set(map(str.lower, names)), {}
    for name in names:
        own = "totals" if name == main else f"{name}_totals"
        while own.lower() in taken:
            own += "_"
        found[own] = name
    return found


class TableSet:
    """Close it, or use it in `with`, to end the process that runs SQL."""

    def __init__(
        self,
        tables: Mapping[str, QueriedTable],
        main: str | None = None,
        *,
        reading: str | None = None,
        today: date | None = None,
    ) -> None:
        """`main` is also known as `data`, unless another table is called so."""
        left_out: list[str] = []
        if not share_an_engine(queried.table for queried in tables.values()):
            tables = dict(_for_duckdb(tables, left_out))
        self.tables, self.today = dict(tables), today or date.today()
        self.main = main if main in tables else None
        self.reading = reading or " ".join(queried.reading for queried in tables.values())
        self.reading = " ".join([self.reading, *left_out])
        self.totals = {
            own: totals
            for own, name in totals_names(list(tables), self.main).items()
            if (totals := tables[name].totals) is not None
        }
        """The rows that were set apart from each table, as tables of their own."""
        every = self.tables | self.totals
        self._named = {name: queried.table for name, queried in every.items()}
        if self.main is not None and TABLE_NAME not in map(str.lower, tables):
            self._named[TABLE_NAME] = self._named[self.main]
        self._owners = {queried.table: (name, queried) for name, queried in every.items()}
        self._sessions: dict[bool, Session] = {}
        self._lock, self._turn = threading.Lock(), threading.Lock()

    @classmethod
    def of(cls, queried: QueriedTable, today: date | None = None) -> Self:
        return cls({TABLE_NAME: queried}, TABLE_NAME, today=today)

    def replaced(self, name: str, queried: QueriedTable) -> "TableSet":
        """The same tables, with another in place of one."""
        tables = self.tables | {name: queried}
        return TableSet(tables, self.main, reading=self.reading, today=self.today)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()

    @property
    def dialect(self) -> Dialect:
        return next((table.dialect for table in self._named.values()), "duckdb")

    @property
    def has_losses(self) -> bool:
        return any(queried.has_losses for queried in self.tables.values())

    @property
    def gaps(self) -> list[str]:
        return [gap for queried in self.tables.values() for gap in queried.gaps]

    @property
    def withholds(self) -> bool:
        return any(table.private for table in self._named.values())

    def shown(self) -> dict[str, QueriedTable]:
        """By the names that prompts use. A lone table is `data`, whatever its file is called."""
        every = (self.tables | self.totals).values()
        return dict(self.owner(queried.table) for queried in every)

    def find(self, name: str | None) -> tuple[str, QueriedTable]:
        """The table that a typed request is about, with its name for SQL. Raises QueryError."""
        if self.main is not None and (name is None or len(self.shown()) == 1):
            return self.owner(self._named[self.main])
        for known, table in self._named.items():
            if known.lower() == (name or "").strip('"').lower():
                return self.owner(table)
        hint = did_you_mean(name or "", self.tables)
        every = f" The tables are {listed(self.tables, len(self.tables), 30)}."
        lacked = f"There is no table {name!r}." if name else 'The request names no "table".'
        raise QueryError(lacked + (hint or every))

    def owner(self, table: Table) -> tuple[str, QueriedTable]:
        name, queried = self._owners[table]
        return TABLE_NAME if name == self.main and len(self.tables) == 1 else name, queried

    def run_request(self, request: Query, table: str | None = None) -> Result:
        """Compiled, and run as SQL. Raises QueryError."""
        name, queried = self.find(table)
        if request.kind in CHANGE_KINDS and queried.load_whole is not None:
            whole = queried.load_whole()
            self._owners[whole.table] = name, whole
            with TableSet({name: whole}, name, today=self.today) as loaded:
                return loaded._run_request(request, whole.table, name)
        return self._run_request(request, queried.table, name)

    def _run_request(self, request: Query, table: Table, name: str) -> Result:
        run_sql = partial(self.run_sql, by_model=True)
        with _as_query_error():
            return answer_request(request, table, name, run_sql, self.select)

    def select_request(self, request: Query, table: str | None = None) -> pl.DataFrame:
        """The result of its SQL alone, with no checks. Raises QueryError."""
        name, queried = self.find(table)
        with _as_query_error():
            return self.select(compile_request(request, queried.table, name))

    def run_sql(self, sql: str, *, by_model: bool = False) -> Result:
        """Through the guard and the sandbox. Raises SqlError."""
        from ..sql.selects.running import run_select  # sqlglot is slow to load.

        with self._turn:  # So that the time allowed for its checks is not spent waiting.
            result = run_select(sql, self._named, self._session(masked=False), by_model=by_model)
        places = dict.fromkeys([*result.columns, *result.statement.joined_by_name()])
        filled = ((self.owner(table)[1], field.name) for table, field in places)
        if unsure := [(queried, name) for queried, name in filled if queried.is_unsure(name)]:
            from .estimates import estimated

            return estimated(result, unsure, self.today, by_model=by_model)
        return result

    def check(self, result: Result, words: str | None, question: str | None = None) -> Verdict:
        """What the data proves about a query. `words` are the user's, unless they wrote it."""
        from ..sql.checks.checking import run_checks
        from ..sql.checks.subject import Subject
        from ..sql.selects.prober import Prober

        with self._turn:
            probe = Prober(result.statement, self._session(masked=False))
            subject = Subject(
                result, words, self.today, probe, lambda t: self.owner(t)[1], question
            )
            return run_checks(subject)

    def select(self, sql: str, *, masked: bool = False) -> pl.DataFrame:
        """The result alone. With `masked`, that of tables whose withheld columns are empty."""
        from ..sql.selects.running import result_frame
        from ..sql.selects.statement import Statement

        return result_frame(Statement(sql, self._named), self._session(masked=masked))

    def rests_on_withheld(self, result: Result) -> bool:
        """Whether written SQL gives another result without the withheld values, however it asks."""
        if result.request is not None or not self.withholds:  # A request names all that it reads.
            return False
        try:
            masked = self.select(result.sql, masked=True)
        except SqlError:
            return True
        without, shown = (list(map(repr, frame.rows())) for frame in (masked, result.frame))
        # An order tells of the values too, but rows that nothing orders come in any.
        if re.search(r"\border\b", result.sql, re.IGNORECASE):
            return without != shown
        return sorted(without) != sorted(shown)

    def _session(self, *, masked: bool) -> Session:
        with self._lock:
            if masked not in self._sessions:
                self._sessions[masked] = open_session(self._named, self.today, masked=masked)
            return self._sessions[masked]


@contextmanager
def _as_query_error() -> Iterator[None]:
    try:
        yield
    except SqlError as error:
        raise QueryError(f"SQL refused the request: {str(error).splitlines()[0]}") from error


def _for_duckdb(
    tables: Mapping[str, QueriedTable], left_out: list[str]
) -> Iterator[tuple[str, QueriedTable]]:
    """A database that is joined with other tables has to hand over its own."""
    for name, queried in tables.items():
        if queried.table.dialect == "duckdb":
            yield name, queried
        elif queried.load_whole is None:
            raise InputError(f"The table {name!r} cannot be used beside tables from elsewhere.")
        else:
            try:
                yield name, queried.load_whole()
            except TooSlowError as error:
                left_out.append(f"The view {name!r} was left out. {error}")
