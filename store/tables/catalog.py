"""A source of several tables: a database, a workbook, a folder, or a mapping of names to frames."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ..base.errors import InputError
from ..base.events import Listener, Notice, warn
from ..base.wording import listed, quoted
from ..files.stream import File, TextFile
from .formats.databases import Database, ForeignKey, open_database
from .formats.parts import FILE_SUFFIXES, files_in, is_readme
from .options import DEFAULT_OPTIONS, ReadOptions
from .source import WORKBOOK_MAGIC, TableSource, open_table

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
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
    sheet: str | None = None
    notes: tuple[str, ...] = ()
    """What its folder's README says."""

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
        files = _table_files(path)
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
    files = _table_files(path) if path.is_dir() else [path]
    found = _distinct([named for file in files for named in _in_file(file, options, listener)])
    if not found:
        raise InputError(f"{path} holds no table.", file=str(path))
    notes = _readme(path) if path.is_dir() else ()
    return {name: replace(table, notes=notes) for name, table in found.items()}


def _in_file(path: Path, options: ReadOptions, listener: Listener) -> list[tuple[str, NamedTable]]:
    if database := open_database(path):
        options.refuse_place(str(path))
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
    if path.is_file() and (file := File(path)).magic.startswith(WORKBOOK_MAGIC):
        return _chosen(_in_workbook(file, stem, options, listener), options, path)
    count = 1
    # A pipe can be opened only once. A fault is raised when the table is read, if it ever is.
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".gz"):
        with suppress(InputError):
            count = open_table(path, options, lambda _: None, number=0).tables
    opening = partial(open_table, path, options, listener)
    tables = [NamedTable(partial(opening, number=at), path) for at in range(count)]
    return _chosen(_numbered(stem, tables), options, path)


def _in_workbook(
    file: File, stem: str, options: ReadOptions, listener: Listener
) -> list[tuple[str, NamedTable]]:
    """First those of the sheet that the options choose, to which alone a range applies."""
    from .formats.excel import ExcelReader, choose_sheet, table_sheets
    from .formats.grids.areas import find_tables
    from .formats.workbook import Workbook

    def opened(own: ReadOptions, number: int) -> TableSource:
        return TableSource(file.name, ExcelReader(book, own, listener, number), options, file)

    book, found = Workbook(file), []
    chosen = choose_sheet(book, options.sheet, lambda _: None)
    sheets = list(dict.fromkeys([chosen, *table_sheets(book)]))
    if others := [quoted(name) for name in book.names if name not in sheets]:
        text = f"{file.name}: skipped the hidden or empty sheets {listed(others, len(others), 20)}."
        listener(Notice(text, "note", file.name))
    for sheet in sheets:
        own = replace(options if sheet == chosen else options.for_another_file(), sheet=sheet)
        count = len(find_tables(book.sheet(sheet)[0], True, book.sheet(sheet)[1], own)) or 1
        tables = [
            NamedTable(partial(opened, own, at), file.path, sheet=sheet) for at in range(count)
        ]
        found += _numbered(sheet if len(sheets) > 1 else stem, tables)
    return found


def _numbered(name: str, tables: list[NamedTable]) -> list[tuple[str, NamedTable]]:
    return [(f"{name}_{at}" if at > 1 else name, table) for at, table in enumerate(tables, 1)]


def _chosen(
    tables: list[tuple[str, NamedTable]], options: ReadOptions, path: Path
) -> list[tuple[str, NamedTable]]:
    """All, or the one that `table` gives by its name or its position."""
    if options.table is None or len(tables) == 1:
        return tables
    for position, (name, table) in enumerate(tables, 1):
        if options.table.casefold() in (name.casefold(), str(position)):
            return [(name, table)]
    names = listed((name for name, _ in tables), len(tables), 20)
    raise InputError(
        f"{path} has no table {quoted(options.table)}. It has {names}.", file=str(path)
    )


def _readme(folder: Path) -> tuple[str, ...]:
    """What a folder's README says of its tables."""
    files = [file for file in files_in(folder) if is_readme(file) and file.stem.lower() == "readme"]
    texts = (TextFile(File(file), None, lambda _: None).read().strip() for file in files)
    return tuple(f"{file.name}: {text}" for file, text in zip(files, texts, strict=True) if text)


def _table_files(folder: Path) -> list[Path]:
    return [file for file in files_in(folder) if not is_readme(file)]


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
