"""The texts that a table is built from: files, folders, strings, or one column of a table."""

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from ..base.errors import InputError
from ..base.events import Listener, Notice, Progress
from ..base.wording import counted, listed, option_name
from ..files.manifest import digest
from ..files.stream import File
from ..schema.typed import typed_frame
from ..tables.cells.keys import canonical_keys
from ..tables.formats.frames import is_missing
from ..tables.formats.parts import NOTES_FILE
from ..tables.options import ReadOptions
from ..tables.source import open_table
from .formats.content import Content
from .formats.reading import NOT_READ, READERS, TEXT_SUFFIXES, UNREAD_SUFFIXES, read_content

DOCUMENT_SUFFIXES = (*READERS, *UNREAD_SUFFIXES)
TABLE_SUFFIXES = (
    ".csv", ".tsv", ".gz", ".parquet", ".pq", ".json", ".jsonl", ".ndjson",
    ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods",
)  # fmt: skip
_NO_DOCUMENTS = (NOTES_FILE, "thumbs.db", "desktop.ini", "__macosx")


@dataclass(frozen=True)
class Document:
    id: str
    """A file's path, a table's row number from 0, or the user's own id."""
    text: str
    pages: tuple[int, ...] = ()
    """The offsets in the text at which its pages start, if it has pages."""
    scanned: tuple[tuple[int, int], ...] = ()
    """The stretches of the text that OCR read."""

    def is_scanned(self, offset: int) -> bool:
        return any(start <= offset < end for start, end in self.scanned)

    def page(self, offset: int) -> int | None:
        """The page, from 1, that holds this character."""
        return bisect_right(self.pages, offset) or None


@dataclass(frozen=True)
class Corpus:
    documents: list[Document]
    reading: str
    """How the source was read, as a phrase."""
    paths: tuple[Path, ...] = ()
    kept: pl.DataFrame | None = None
    """Columns that are copied to the table and never sent; a row for each document."""
    unread: Mapping[str, str] = field(default_factory=dict)
    """By id, why a file gave no text or only part of it: a phrase that follows its name."""

    def fingerprint(self) -> str:
        return digest([digest([document.id, document.text]) for document in self.documents])


def read_text(path: Path, listener: Listener) -> str:
    """A file's text, with every line ending as a line feed."""
    return read_content(File(path), None, listener).text


def as_paths(source: Any) -> list[Path] | None:
    """The paths that a source names; None if it is itself a table or some texts."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        return [Path(source).expanduser()]
    if isinstance(source, list | tuple) and source:
        # One text that happens to name a file must not get that file sent to an LLM.
        named = all(isinstance(item, os.PathLike) or _ends_as_document(item) for item in source)
        # If one name is a file's, another that is not is a slip, and reading it will say so.
        found = named and any(isinstance(p, os.PathLike) or os.path.isfile(p) for p in source)  # noqa: PTH113 (it never raises)
        return [Path(item).expanduser() for item in source] if found else None
    return None


def is_table(source: Any) -> bool:
    """Whether a source is a table file or a frame, and not text."""
    if paths := as_paths(source):
        return any(p.suffix.lower() in TABLE_SUFFIXES and not p.is_dir() for p in paths)
    records = isinstance(source, list) and source and isinstance(source[0], Mapping)
    return bool(records) or hasattr(source, "columns")


def read_documents(
    source: Any, listener: Listener, encoding: str | None = None, beside: Collection[Path] = ()
) -> Corpus:
    """Read files and folders, or take a string, some strings, or a mapping from id to string.

    `beside` are files that the command uses otherwise, which a folder may hold too.
    """
    if paths := as_paths(source):
        found = [_files(path, {other.resolve() for other in beside}) for path in paths]
        files = list(dict.fromkeys(file for readable, _ in found for file in readable))
        others = [file for _, rest in found for file in rest if file not in files]
        root = os.path.commonpath(
            [p.absolute() if p.is_dir() else p.absolute().parent for p in paths]
        )
        ids = {file: file.absolute().relative_to(root).as_posix() for file in [*files, *others]}
        plain = all(file.suffix.lower() not in set(READERS) - set(TEXT_SUFFIXES) for file in files)
        kind = counted(len(files), "text file" if plain else "document")
        reading = f"{listed(map(str, paths), len(paths), 3)} as {kind}"
        corpus = _read_files({ids[file]: file for file in files}, reading, encoding, listener)
        if others:
            names = listed(map(str, others), len(others))
            listener(
                Notice(f"Only texts, documents and pictures are read, not {names}.", "warning")
            )
        unread = {**corpus.unread, **dict.fromkeys(map(ids.__getitem__, others), NOT_READ)}
        return replace(corpus, unread=unread)
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(f"Give texts, paths or a table; got {type(source).__name__}.")
    named = source if isinstance(source, Mapping) else None
    texts: list[Any] = (
        [source] if isinstance(source, str) else list(named.values() if named else source)
    )
    for position, text in enumerate(texts):
        if not isinstance(text, str) and not is_missing(text):
            raise InputError(f"Text {position} is a {type(text).__name__}, not a string.")
    numbers = [str(id) for id in named or range(len(texts))]
    return _corpus(numbers, texts, counted(len(texts), "text"), listener)


def read_text_column(
    source: Any,
    column: str,
    id_column: str | None,
    keep: Sequence[str],
    options: ReadOptions,
    listener: Listener,
) -> Corpus:
    """Take a text from each row of one table."""
    paths = as_paths(source) or []
    if len(paths) > 1:
        raise InputError(f"{option_name('text_column')} takes one table. Join the files first.")
    raw = open_table(paths[0] if paths else source, options, listener).read()
    column, keep = raw.find(column), list(dict.fromkeys(raw.find(name) for name in keep))
    ids = [str(row) for row in range(len(raw))]
    if id_column is not None:
        ids = canonical_keys(raw.cells(raw.find(id_column))).to_list()
        for row, (id, copies) in enumerate(zip(ids, map(Counter(ids).get, ids), strict=True)):
            if id is None or copies != 1:
                problem = "is empty" if id is None else f"{id!r} is on several rows"
                raise raw.error(f"the id {problem}. Ids must differ.", id_column, row)
    kept = None
    if keep:
        narrow = pl.DataFrame([raw.frame[name] for name in keep])
        kept = typed_frame(replace(raw, frame=narrow), listener=listener)
    texts = raw.cells(column).cast(pl.String).to_list()
    reading = f"the column {column!r} of {raw.name} as {counted(len(raw), 'text')}"
    return _corpus(ids, texts, reading, listener, tuple(paths), kept)


def _read_files(
    files: dict[str, Path], reading: str, encoding: str | None, listener: Listener
) -> Corpus:
    """A file that gives no text is named, and the rest go on."""
    contents: dict[str, Content] = {}
    unread: dict[str, str] = {}
    for done, (id, path) in enumerate(files.items(), 1):
        try:
            content = contents[id] = read_content(File(path), encoding, listener)
        except InputError as error:
            if error.cause is None or len(files) == 1:
                raise
            content = Content("", gaps=(error.cause.removesuffix("."),))
        if content.gaps:
            unread[id] = "; and ".join(content.gaps)
            listener(Notice(f"{path} {unread[id]}.", "warning", str(path)))
        if len(files) > 1:
            listener(Progress("Reading files", done, len(files)))
    if not contents:
        causes = listed((f"{id} {cause}" for id, cause in unread.items()), len(unread))
        raise InputError(f"None of the files could be read: {causes}.")
    texts = [content.text for content in contents.values()]
    corpus = _corpus(list(contents), texts, reading, listener, tuple(files.values()))
    documents = [
        replace(one, pages=contents[one.id].pages, scanned=contents[one.id].scanned)
        for one in corpus.documents
    ]
    return replace(corpus, documents=documents, unread=unread)


def _corpus(
    ids: list[str],
    texts: list[Any],
    reading: str,
    listener: Listener,
    paths: tuple[Path, ...] = (),
    kept: pl.DataFrame | None = None,
) -> Corpus:
    used = [at for at, text in enumerate(texts) if isinstance(text, str) and text.strip()]
    if not used:
        raise InputError(f"Read {reading}, and found no words to build a table from.")
    if empty := sorted(set(range(len(ids))) - set(used)):
        names = listed((ids[at] for at in empty), len(empty))
        listener(Notice(f"Passed over {counted(len(empty), 'empty text')}: {names}."))
    documents = [Document(ids[at], texts[at].encode(errors="replace").decode()) for at in used]
    return Corpus(documents, reading, paths, None if kept is None else kept[used])


def _files(path: Path, beside: set[Path]) -> tuple[list[Path], list[Path]]:
    """The files that can be read, and the others."""
    if not path.is_dir():
        return [path], []
    visible = [file for file in sorted(_walk(path)) if file.resolve() not in beside]
    files = [f for f in visible if f.suffix.lower() in DOCUMENT_SUFFIXES and f.is_file()]
    if not files:
        raise InputError(f"The folder {path} holds no {', '.join(READERS)} file.", file=str(path))
    return files, sorted(set(visible) - set(files))


def _walk(folder: Path) -> Iterator[Path]:
    try:
        paths = list(folder.iterdir())
    except OSError:
        yield folder  # To be named among the files that were not read.
        return
    for path in paths:
        if _is_ours_or_hidden(path):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        else:
            yield path


def _is_ours_or_hidden(path: Path) -> bool:
    name = path.name
    hidden = name.startswith((".", "~$")) or name.lower() in _NO_DOCUMENTS
    is_run = name == "tabthink-runs" or os.path.isfile(path / "run.json")  # noqa: PTH113
    return hidden or is_run or name.endswith(".tabthink") or Path(f"{path}.tabthink").is_dir()


def _is_path(text: str) -> bool:
    if "\n" in text or not text.strip():
        return False
    suffixes = DOCUMENT_SUFFIXES + TABLE_SUFFIXES
    looks_like_one = text.lower().endswith(suffixes) or (" " not in text and "/" in text)
    return looks_like_one or os.path.exists(text)  # noqa: PTH110 (Path raises on a long name)


def _ends_as_document(item: object) -> bool:
    return isinstance(item, str) and "\n" not in item and item.lower().endswith(DOCUMENT_SUFFIXES)
