"""A source of several tables: a database, a workbook, a folder, or a mapping of names to frames."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ..base.errors import InputError
from ..base.events import Listener, warn
from ..base.wording import quoted
from ..files.stream import File
from .formats.databases import Database, ForeignKey, open_database
from .formats.parts import FILE_SUFFIXES, files_in
from .options import DEFAULT_OPTIONS, ReadOptions
from .source import TableSource, open_table

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".duckdb", ".ddb")
_SUFFIXES = FILE_SUFFIXES + WORKBOOK_SUFFIXES + DATABASE_SUFFIXES


@dataclass(frozen=True)
class NamedTable:
    """One table of a source. It is opened when `source` is first used."""

    open: Callable[[], TableSource]
    path: Path | None = None
    """The file that holds it."""
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    stored: tuple[Database, str] | None = None
    """The database that holds it, and its name there."""

    @cached_property
    def source(self) -> TableSource:
        return self.open()


def holds_tables(source: Any) -> bool:
    """Whether this is a database, a folder of nothing but tables, or a mapping to frames."""
    if isinstance(source, Mapping):
        return bool(source) and all(_is_table(item) for item in source.values())
    if not isinstance(source, str | os.PathLike) or not os.path.exists(_path(source)):  # noqa: PTH110
        return False
    path = _path(source)
    if path.is_dir():
        files = files_in(path)
        return bool(files) and all(file.suffix.lower() in _SUFFIXES for file in files)
    return open_database(path) is not None


def open_tables(
    source: Any, options: ReadOptions = DEFAULT_OPTIONS, listener: Listener = warn
) -> dict[str, NamedTable]:
    """Each table by its own name: a file's is its stem, and a lone frame's is `data`."""
    if not isinstance(source, str | os.PathLike):
        frames = source if holds_tables(source) else {"data": source}
        opening = partial(open_table, options=options, listener=listener)
        return _distinct(
            [
                (str(name), NamedTable(partial(opening, item, name=f"the table {quoted(name)}")))
                for name, item in frames.items()
            ]
        )
    path = _path(source)
    files = files_in(path) if path.is_dir() else [path]
    found = _distinct([named for file in files for named in _in_file(file, options, listener)])
    if not found:
        raise InputError(f"{path} holds no table.", file=str(path))
    return found


def _in_file(path: Path, options: ReadOptions, listener: Listener) -> list[tuple[str, NamedTable]]:
    if database := open_database(path):
        return [
            (
                name,
                NamedTable(
                    partial(open_table, path, replace(options, table=name), listener),
                    path,
                    database.primary_key(name),
                    database.foreign_keys(name),
                    stored=(database, name),
                ),
            )
            for name in (
                database.tables() if options.table is None else [database.find(options.table)]
            )
        ]
    # A pattern has no name of its own.
    stem = Path(path.name.removesuffix(".gz")).stem if path.exists() else "data"
    sheets = _sheets(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else []
    if len(sheets) < 2:
        return [(stem, NamedTable(partial(open_table, path, options, listener), path))]
    return [
        (name, NamedTable(partial(open_table, path, replace(options, sheet=name), listener), path))
        for name in sheets
    ]


def _sheets(path: Path) -> list[str]:
    from .formats.excel import table_sheets

    return table_sheets(File(path))


def _distinct(tables: list[tuple[str, NamedTable]]) -> dict[str, NamedTable]:
    """SQL does not tell names apart by their case. Tables of two files take the file's name too."""
    folded = [name.casefold() for name, _ in tables]
    found: dict[str, NamedTable] = {}
    for name, table in tables:
        if table.path is not None and folded.count(name.casefold()) > 1:
            own = table.path.name.replace(".", "_")
            name = own if name == table.path.stem else f"{table.path.stem}_{name}"
        if name.casefold() in map(str.casefold, found):
            raise InputError(f"Two tables are called {quoted(name)}. Rename one of them.")
        found[name] = table
    return found


def _is_table(item: Any) -> bool:
    is_file = isinstance(item, os.PathLike) and Path(item).suffix.lower() in _SUFFIXES
    return is_file or hasattr(item, "columns")


def _path(source: "str | os.PathLike[str]") -> Path:
    return Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib raises on an unknown user)
