"""Reading the tables of a source, each in the way that its kind needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from ...store.base.errors import InputError
from ...store.base.events import Event, Listener, Notice
from ...store.base.wording import counted, option_name
from ...store.tables.beside import read_shown
from ...store.tables.catalog import NamedTable, holds_tables, open_tables
from ...store.tables.formats.databases import Database, SqliteFile
from ...store.tables.names import find_column
from ...store.tables.options import ReadOptions
from ...store.tables.raw import RawTable
from ...store.tables.source import open_table
from ...store.text.built_table import BuiltTable, read_beside
from ...store.text.documents import as_paths
from ...tools.answers.queried_table import QueriedTable
from ...tools.sql.backends.backend import Backend
from ...tools.sql.backends.duckdb_tables import DuckDBBackend
from ...tools.sql.backends.sqlite_file import SqliteBackend
from ...tools.sql.compiler import TABLE_NAME
from ...tools.sql.table import Table
from .large_files import LargeFile, large_file
from .plain_table import plain_table, size_of, with_index, with_nested_columns
from .stored_tables import database_table, stored_reading

Entry = NamedTable | BuiltTable
_MOST_REMARKS = 5
_OF_TOTALS = (
    "These are the total rows that the file states. They were taken out of their table, so that "
    "it can be summed. Use one when a question asks for it."
)


def is_mapping_of_tables(data: Any) -> bool:
    others = (
        {n: t for n, t in data.items() if not isinstance(t, BuiltTable)}
        if isinstance(data, Mapping)
        else None
    )
    return others is not None and bool(data) and (not others or holds_tables(others))


@dataclass
class SourceReader:
    """It keeps each table's notices with that table, for the answers that they bear on."""

    options: ReadOptions
    listener: Listener
    _heard: list[Notice] | None = None
    _backends: dict[Database, Backend] = field(default_factory=dict)
    _frames: dict[int, Any] = field(default_factory=dict)

    def entries(self, data: Any, name: str = TABLE_NAME, *, main: bool = True) -> dict[str, Entry]:
        """The tables of a source by their names, as yet unread. A lone frame is called `name`."""
        if isinstance(data, BuiltTable):
            return {name: data}
        if is_mapping_of_tables(data):
            found = {
                str(key): self.entries(item, str(key), main=main) for key, item in data.items()
            }
            return {
                key if len(inner) == 1 else own: entry
                for key, inner in found.items()
                for own, entry in inner.items()
            }
        if paths := as_paths(data):
            if len(paths) > 1:
                raise InputError(f"Give one source, and the other tables in {option_name('also')}.")
            options = self.options if main else self.options.for_another_file()
            return dict(open_tables(paths[0], options, self._hear))
        called = "the data" if name == TABLE_NAME else f"the table {name!r}"
        entry = NamedTable(
            partial(open_table, with_index(data), self.options, self._hear, name=called)
        )
        self._frames[id(entry)] = data
        return {name: entry}

    def read(self, entry: Entry, key: str | None = None) -> QueriedTable:
        if isinstance(entry, BuiltTable):
            return self._built(entry, "a table", key)
        self._heard = []
        if entry.stored is not None:
            self._heard = None
            return self._in_database(entry, *entry.stored, key)
        name, path = entry.source.name, entry.path
        beside, intact = (read_beside(path) if path else None) or (None, False)
        if beside is not None and intact:
            return self._built(beside, f"{name} as a table", key)
        shown = read_shown(path) if path else None
        if beside is not None:
            text = f"{name} has changed since it was built, so its passages are not shown."
            self.listener(Notice(text, "warning", file=name))
        elif (
            path
            and shown is None
            and (large := large_file(entry.source, path, self._heard, self.listener))
        ):
            return self._large(entry, large, path, key)
        return self._whole(entry, key, beside, shown)

    def _hear(self, event: Event) -> None:
        if isinstance(event, Notice) and self._heard is not None:
            self._heard.append(event)
        else:
            self.listener(event)

    def _built(self, built: BuiltTable, name: str, key: str | None) -> QueriedTable:
        key = key and find_column(key, built.frame.columns, "The table")
        reading = f"Read {name} of {size_of(built.frame)}, built from {built.about.reading}."
        return QueriedTable.of_built(replace(built, usage=None), reading, key)

    def _whole(
        self,
        entry: NamedTable,
        key: str | None,
        beside: BuiltTable | None = None,
        shown: frozenset[str] | None = None,
    ) -> QueriedTable:
        self._heard = self._heard or []
        raw = entry.source.read()
        if entry.stored or not len(raw):
            reading = f"Read {raw.name} as a table of {size_of(raw.frame)}."
            queried = QueriedTable(Table(raw.frame, key and raw.find(key)), reading)
        else:
            queried = plain_table(key, raw, beside, self._hear, shown=shown)
        heard, self._heard = self._heard or [], None
        data = entry.path or self._frames.get(id(entry))
        totals = entry.source.totals() if raw.layout.totals else None
        # The lines around a result that we wrote may quote its withheld cells.
        notes = (*entry.notes, *raw.layout.notes) if shown is None else ()
        return replace(
            _laid_out(queried, notes, raw, totals, heard),
            written=with_nested_columns(data, queried.written),
            lines=raw.lines,
            sheet=entry.sheet,
            primary_key=entry.primary_key,
            foreign_keys=entry.foreign_keys,
        )

    def _large(
        self, entry: NamedTable, large: LargeFile, path: Path, key: str | None
    ) -> QueriedTable:
        first, self._heard = large.first, None
        queried = plain_table(key, first, None, self._hear, large.typed)
        table, notes = large.stored(queried.table, path), (*entry.notes, *first.layout.notes)
        queried = replace(queried, table=table, reading=stored_reading(first.name, table))
        return replace(
            _laid_out(queried, notes, first, large.totals, large.notices),
            written=None,
            load_whole=cache(partial(self._whole, entry, key)),
        )

    def _in_database(
        self, entry: NamedTable, database: Database, name: str, key: str | None
    ) -> QueriedTable:
        if database not in self._backends:
            self._backends[database] = (
                SqliteBackend(database)
                if isinstance(database, SqliteFile)
                else DuckDBBackend(database)
            )
        called = f"{database.path} (table {name!r})"
        queried = database_table(self._backends[database], name, called, key)
        return replace(queried, load_whole=cache(partial(self._whole, entry, key)))


def _laid_out(
    queried: QueriedTable,
    notes: tuple[str, ...],
    raw: RawTable,
    totals: RawTable | None,
    heard: list[Notice],
) -> QueriedTable:
    """With what its file says of it, and its totals."""
    reading, apart = queried.reading, None
    if totals is not None:
        said: list[Event] = []
        shown = frozenset(totals.frame.columns) - queried.table.private
        apart = replace(
            plain_table(None, totals, None, said.append, shown=shown),
            cautions=tuple(notice for notice in said if isinstance(notice, Notice)),
            remarks=(_OF_TOTALS,),
            table_notes=notes,
            lines=totals.lines,
        )
        reading += f" Set {counted(len(totals), 'row')} of totals apart."
    return replace(
        queried,
        reading=reading,
        cautions=tuple(heard),
        remarks=_remarks(heard, raw, queried.table),
        table_notes=notes,
        range=raw.layout.range,
        totals=apart,
    )


def _remarks(notices: list[Notice], raw: RawTable, table: Table) -> tuple[str, ...]:
    """The reader's doubts on whole rows, without the file's name."""
    rows = pl.Series(raw.lines)
    return tuple(
        f"Note from reading {notice.text.replace(raw.name, 'the file')}"
        + ("" if (row := rows.index_of(notice.line)) is None else f" It is {table.row_name} {row}.")
        for notice in notices
        if notice.level == "warning" and notice.lines and notice.column is None
    )[:_MOST_REMARKS]
