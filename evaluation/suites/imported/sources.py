"""The sources of an imported suite: whether they have changed, and running SQL on them."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import date
from functools import cached_property
from pathlib import Path

import polars as pl

from ....agents.questions.settings import TextSettings
from ....graph.ask.given import GivenSource
from ....graph.ask.sources import OpenedSource, open_source
from ....store.base.errors import InputError
from ....store.base.events import Listener
from ....store.base.wording import listed
from ....store.files.manifest import digest
from ....store.files.stream import File
from ....store.tables.formats.databases import SqliteFile, open_database
from ....store.tables.formats.parts import files_in
from ....tools.answers.table_set import TableSet
from ....tools.sql.guard import Dialect, SqlError
from ....tools.sql.ties import Run
from ..formats import ImportedQuestion, SuiteSource


def content_hash(path: Path) -> str:
    """Of a file, with the log in which SQLite keeps its latest changes, or of a folder's files."""
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for file in files_in(path)}
        return digest({name: File(file).digest() for name, file in files.items()})[:16]
    log = path.with_name(f"{path.name}-wal")
    logs = [log] if log.is_file() and log.stat().st_size else []
    return digest([File(file).digest() for file in (path, *logs)])[:16]


def changed(sources: Iterable[SuiteSource]) -> InputError | None:
    """The error to give if any of them is no longer what the gold answers were taken from."""
    stale = [s.path for s in sources if not s.path.exists() or content_hash(s.path) != s.hash]
    if not stale:
        return None
    names = (f"{path} ({'changed' if path.exists() else 'missing'})" for path in stale)
    return InputError(
        f"The suite was imported from other data than is there now: {listed(names, len(stale))}. "
        "Put it back, or import the questions again.",
        file=str(stale[0]),
    )


def by_table(questions: Iterable[ImportedQuestion]) -> dict[str, list[ImportedQuestion]]:
    tables = defaultdict(list)
    for question in questions:
        tables[question.table].append(question)
    return tables


def opened(
    source: SuiteSource, today: date, listener: Listener, *, small_model: bool = False
) -> OpenedSource:
    given = GivenSource(source.path, TextSettings(small_model=small_model), source.options)
    return open_source(given, listener, today=today)


class GoldEngine(ExitStack):
    """Runs SQL on the tables as `ask --sql` has them.

    The source is read when the first query needs it. Leaving the `with` ends its process.
    """

    def __init__(self, source: SuiteSource, today: date, listener: Listener) -> None:
        super().__init__()
        self._source, self._today, self._listener = source, today, listener
        is_sqlite = isinstance(open_database(source.path), SqliteFile)
        self.dialect: Dialect = "sqlite" if is_sqlite else "duckdb"

    def run(self, sql: str) -> pl.DataFrame:
        """Raises SqlError."""
        if isinstance(self._runner, str):
            raise SqlError(self._runner)
        return self._runner(sql)

    @cached_property
    def _runner(self) -> Run | str:
        """Or why there is none."""
        try:
            tables = opened(self._source, self._today, self._listener).content
        except InputError as error:
            return str(error)
        if not isinstance(tables, TableSet):
            return "The source is text, so there is no table to run SQL on."
        return self.enter_context(tables).select
