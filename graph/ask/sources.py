"""Opening what `ask` was given: text to build a table from, or tables, and any others beside it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Self

import polars as pl

from ...agents.llm.client import Client
from ...agents.questions.settings import Profile, TextSettings
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import counted, listed, option_name
from ...store.files.cache import outline
from ...store.files.manifest import digest
from ...store.files.stream import File
from ...store.tables.catalog import NamedTable, holds_tables
from ...store.tables.formats.databases import SqliteFile
from ...store.tables.options import ReadOptions
from ...store.text.built_table import BuiltTable, read_beside
from ...store.text.documents import as_paths, is_table
from ...tools.answers.queried_table import QueriedTable
from ...tools.answers.reference import ReferenceTables
from ...tools.answers.table_set import TableSet, totals_names
from ...tools.answers.widening import corrected
from ...tools.extraction.corrections import Correction
from ...tools.sql.compiler import TABLE_NAME
from ...tools.sql.guard import SqlError, admit
from ...tools.sql.table import Table
from .column_filling import ColumnFiller
from .extraction import TablePlan, build_table
from .given import GivenSource, is_server
from .named_tables import Entry, SourceReader, is_mapping_of_tables
from .plain_table import size_of
from .reconciling import amended
from .server_tables import open_server

_HASHED_BYTES = 2**26


@dataclass(frozen=True)
class OpenedSource:
    """A source that has been read, or texts that are yet to be."""

    content: TableSet | TablePlan
    identity: Callable[[], dict[str, Any]]
    """For a run. It may have to hash a large file."""
    inputs: tuple[object, ...] = ()
    """The paths that were read, which no output may replace."""
    others: Mapping[str, QueriedTable] = field(default_factory=dict)
    """The tables that join the one which is built from the texts."""
    today: date | None = None
    reference: ReferenceTables | None = None
    text: TextSettings = field(default_factory=TextSettings)
    profile: Profile = field(default_factory=Profile)
    merge: Sequence[str] = ()
    """The main table's columns whose spellings are yet to be grouped."""
    corrections: Sequence[Correction] = ()
    """Those that are yet to be made."""

    @property
    def needs_llm(self) -> bool:
        return isinstance(self.content, TablePlan) or bool(self.merge)

    def _with_reference(self, data: Any, options: ReadOptions, listener: Listener) -> Self:
        """A table that is yet to be built gets the reference's columns, unless it has its own."""
        given = GivenSource(data, options=replace(options.for_another_file(), header=True))
        if not _holds_tables(data := Path(data) if isinstance(data, str) else data):
            raise InputError(f"{option_name('reference')} takes a table, a workbook or a database.")
        opened, content = open_source(given, listener, today=self.today), self.content
        reference = ReferenceTables(opened.for_dry_run())
        if isinstance(content, TablePlan) and content.columns is None:
            kept = [] if content.corpus.kept is None else content.corpus.kept.columns
            columns = tuple(c for c in reference.columns() or () if c.name not in kept)
            content = content.checked(columns) if columns else content
        reference.namesakes(self.for_dry_run())
        identity = self.identity
        if isinstance(content, TablePlan) and content is not self.content:
            identity = content.identity
        inputs = (*self.inputs, *opened.inputs)
        return replace(self, content=content, identity=identity, inputs=inputs, reference=reference)

    @property
    def reading(self) -> str:
        if isinstance(self.content, TableSet):
            return self.content.reading
        return f"Read {self.content.corpus.reading}."

    async def tables(self, client: Client, listener: Listener, filler: ColumnFiller) -> TableSet:
        tables = self.content
        if isinstance(tables, TablePlan):
            plan = replace(tables, corrections=self.corrections)
            built = await build_table(plan, client, listener, filler)
            reading = f"Read {built.about.reading}, and built a table of {size_of(built.frame)}."
            tables = self._joined(QueriedTable.of_built(built, reading))
        elif tables.main is not None and (self.merge or self.corrections):
            main = await amended(
                tables.tables[tables.main], self.merge, self.corrections, client, listener
            )
            tables = tables.replaced(tables.main, main)
        if tables.main is not None and (kept := tables.tables[tables.main].built) is not None:
            kept.check_read()
        return tables

    def without_llm(self, listener: Listener) -> TableSet:
        """The tables of a source that needs none."""
        tables = self.content
        assert isinstance(tables, TableSet)
        if tables.main is None or not self.corrections:
            return tables
        main = corrected(tables.tables[tables.main], self.corrections, listener)
        return tables.replaced(tables.main, main)

    def for_dry_run(self) -> TableSet:
        """An empty table stands in for one that is yet to be built."""
        if isinstance(self.content, TableSet):
            return self.content
        names = [column.name for column in self.content.columns or ()] or ["name"]
        return self._joined(
            QueriedTable(Table(pl.DataFrame(schema=dict.fromkeys(names, pl.String))), "")
        )

    def _joined(self, built: QueriedTable) -> TableSet:
        return TableSet({TABLE_NAME: built, **self.others}, TABLE_NAME, today=self.today)


def open_source(
    source: GivenSource, listener: Listener, *, today: date | None = None, sql: str | None = None
) -> OpenedSource:
    """With `sql`, the user's own query, only the tables that it names are read."""
    text, reader = source.text, SourceReader(source.options, listener)
    if is_server(source.data):
        tables, identity = open_server(source, listener, today, sql)
        _refuse_building_options(text)
        return OpenedSource(tables, lambda: identity, text=text, profile=text.profile)
    corrections = source.read_corrections(listener)
    if text.recall or text.text_column is not None or not _holds_tables(source.data):
        opened = _open_texts(source, reader, today)
    else:
        opened = _open_tables(source, reader, today, sql)
    inputs = (*source.inputs(), *opened.inputs)
    opened = replace(
        opened, inputs=inputs, text=text, profile=text.profile, corrections=corrections
    )
    if source.reference is not None:
        opened = opened._with_reference(source.reference, source.options, listener)
    return opened


def _open_texts(source: GivenSource, reader: SourceReader, today: date | None) -> OpenedSource:
    plan = source.plan(reader.listener, corrected=False)
    added = _added(source.also, [TABLE_NAME], reader)
    others = {name: reader.read(entry) for name, entry in added.items()}
    return OpenedSource(plan, plan.identity, (*plan.corpus.paths, *_paths(added)), others, today)


def _open_tables(
    source: GivenSource, reader: SourceReader, today: date | None, sql: str | None
) -> OpenedSource:
    _refuse_building_options(text := source.text)
    own, main = _own_entries(source, reader, every_sheet=sql is not None)
    entries = own | _added(source.also, list(own), reader)
    given = {"key": text.key, "corrections": text.corrections is not None, "merge": text.merge}
    if main is None and (option := next((name for name in given if given[name]), None)):
        raise InputError(f"{option_name(option)} is for one table, and the source has {len(own)}.")
    tables = {}
    for name in _needed(entries, main, sql):
        try:
            tables[name] = reader.read(entries[name], text.key if name == main else None)
        except InputError as error:
            held = entry.stored if isinstance(entry := entries[name], NamedTable) else None
            spared = name != main if held else main not in (None, name) and name in own
            if (sql is not None and (not held or name.lower() in sql.lower())) or not spared:
                raise
            told = f"The {'table' if held else 'sheet'} {name!r} was left out. {error}"
            reader.listener(Notice(told, "warning", error.file, error.line, error.column))
    if not tables:
        raise InputError("None of the source's tables can be read.")
    if len(entries) == 1 and main and sql is None and tables[main].table.known_size == 0:
        lone = entries[main]
        name = lone.source.name if isinstance(lone, NamedTable) else "The table"
        raise InputError(f"{name} has no rows to ask about.", file=name)
    unused = [name for name in own if name not in tables] if main and sql is not None else []
    content = TableSet(tables, main, reading=_reading(tables, unused), today=today)
    identity, merge = partial(_identity, source, own, main), text.merge if main in tables else ()
    return OpenedSource(content, identity, _paths(entries), merge=merge)


def _holds_tables(data: Any) -> bool:
    paths = as_paths(data) or []
    several = is_mapping_of_tables(data) or (len(paths) == 1 and holds_tables(paths[0]))
    return isinstance(data, BuiltTable) or several or is_table(data)


def _refuse_building_options(text: TextSettings) -> None:
    for name in ("columns", "id", "keep", "limit", "rows_are", "drop_unsupported"):
        if getattr(text, name) != getattr(TextSettings, name):
            raise InputError(
                f"{option_name(name)} is for building a table from text, and the source is a "
                f"table. To build one from a column of it, add {option_name('text_column')}."
            )


def _own_entries(
    source: GivenSource, reader: SourceReader, *, every_sheet: bool
) -> tuple[dict[str, Entry], str | None]:
    """The source's tables, and the one that is also `data`. An LLM sees only a chosen sheet."""
    entries, options = reader.entries(source.data), source.options
    main, first = next(iter(entries.items()))
    if len(entries) == 1:
        return entries, main
    if not isinstance(first, NamedTable) or first.stored or as_paths(source.data) != [first.path]:
        return entries, None
    if every_sheet or (options.sheet is None and options.range is None):
        return entries, main
    chosen = (n for n, e in entries.items() if isinstance(e, NamedTable) and e.sheet == first.sheet)
    return {name: entries[name] for name in chosen}, main


def _added(also: Any, taken: list[str], reader: SourceReader) -> dict[str, Entry]:
    added: dict[str, Entry] = {}
    for item in also if isinstance(also, list | tuple) else [] if also is None else [also]:
        if not isinstance(item, str | os.PathLike) and not is_mapping_of_tables(item):
            example = option_name("also") + "{'clubs': frame}"
            raise InputError(f"A table that is no file needs a name, as in {example}.")
        entries = reader.entries(Path(item) if isinstance(item, str) else item, main=False)
        for name, entry in entries.items():
            if name.casefold() in map(str.casefold, [*taken, *added]):
                raise InputError(f"Two tables are called {name!r}. Rename one of them.")
            added[name] = entry
    return added


def _needed(entries: Mapping[str, Entry], main: str | None, sql: str | None) -> list[str]:
    names = list(entries)
    if sql is None:
        return names
    held = {
        e.stored[0] if isinstance(e, NamedTable) and e.stored else None for e in entries.values()
    }
    if len(held) == 1 and isinstance(held.pop(), SqliteFile):
        return [name for name in names if name.lower() in sql.lower()] or names
    known = {name: name for name in names}
    known |= {
        own: name for own, name in totals_names(names, main).items() if own.lower() in sql.lower()
    }
    if main is not None and TABLE_NAME not in map(str.lower, names):
        known[TABLE_NAME] = main
    try:
        used = {known[name] for name in admit(sql, known).tables}
    except SqlError as error:
        raise InputError(str(error)) from None
    return [name for name in names if name in used] or names[:1]


def _paths(entries: Mapping[str, Entry]) -> tuple[Path, ...]:
    return tuple({e.path: None for e in entries.values() if isinstance(e, NamedTable) and e.path})


def _reading(tables: Mapping[str, QueriedTable], unused: list[str]) -> str:
    """`unused` are a file's other tables, which someone who wrote `data` may not know of."""
    if len(tables) == 1 and not unused:
        return next(iter(tables.values())).reading
    sizes = (f"{name} ({q.table.size_text})" for name, q in tables.items())
    said = f"Read {counted(len(tables), 'table')}: {listed(sizes, len(tables), 12)}."
    rest = f" The file also has {listed(unused, len(unused), 12)}, which the query does not use."
    return said + rest * bool(unused)


def _identity(
    source: GivenSource, entries: Mapping[str, Entry], main: str | None
) -> dict[str, Any]:
    stored = {n: e for n, e in entries.items() if isinstance(e, NamedTable) and e.stored}
    if main is not None and main not in stored:
        return {"table": _hash(entries[main])}
    hashes = {name: _hash(entry) for name, entry in entries.items() if name not in stored}
    hashes |= {
        path.name: outline(path) if _is_vast(path) else File(path).digest()
        for path in _paths(stored)
    }
    return {"table": digest(hashes)}


def _is_vast(path: Path) -> bool:
    """Each reply is found by its own prompt, so a run need not tell such files apart for sure."""
    return path.is_file() and path.stat().st_size > _HASHED_BYTES


def _hash(entry: Entry) -> str:
    if isinstance(entry, NamedTable):
        beside, intact = (read_beside(entry.path) if entry.path else None) or (None, False)
        if (beside is None or not intact) and entry.path and _is_vast(entry.path):
            return digest([outline(entry.path), entry.source.options.identity()])
        if beside is None or not intact:
            return entry.source.fingerprint()
        entry = beside
    return digest(entry.frame.write_json())
