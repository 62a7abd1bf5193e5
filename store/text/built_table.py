"""A table built from text, with the passage behind each cell, and the folder that keeps them."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl
from pydantic import BaseModel, ConfigDict

from ..base.errors import InputError, StoppedError
from ..base.events import Listener, warn
from ..base.wording import counted, listed, option_name, quoted
from ..files.atomic import PathLike, check_output, writing_file, writing_folder
from ..files.manifest import Format, read_manifest
from ..files.stream import File
from ..runs.journal import Usage
from ..runs.run_folder import RunFolder
from ..tables.beside import (
    PASSAGES,
    check_beside,
    folder_beside,
    kept_beside,
    only_lists,
    writing_result,
)
from ..tables.workbook_output import SheetPart
from ..tables.writing import check_table_output, table_writer
from .columns import SOURCE_ID, ColumnSpec
from .documents import Document
from .learning import Learning

FIRST_IN_A_RUN = "table"
"""The folder of a run's first table."""
_GLANCED_TEXTS = 1000
_SCALED_UP = (
    "count, sum or average it as if every row had it, since the result is scaled up for you"
)
_FRAMES = ("frame", "cells", "texts")

Mark = Literal[
    "quoted", "inferred", "absent", "unsupported", "conflict", "corrected", "replaced",
    "passed_over", "recalled", "predicted", "unsampled", "drawn", "checked",
]  # fmt: skip
_SET_ASIDE = ("replaced", "passed_over", "drawn", "checked")
OF_SAMPLING = ("unsampled", "drawn", "checked")
"""These lines say how a row was sampled, and give its cell no value."""
_IN_THE_TEXT = ("quoted", "inferred", "conflict")
_MARK = pl.col("mark")
CELL_COLUMNS = pl.Schema(
    {
        "row": pl.Int64,
        "column": pl.String,
        "value": pl.String,
        "mark": pl.String,
        "source_id": pl.String,
        "start": pl.Int64,
        "end": pl.Int64,
        "passage": pl.String,
        "passage_start": pl.Int64,
        "call": pl.String,
        "page": pl.Int64,
        "ocr": pl.Boolean,
        "probability": pl.Float64,
        "check": pl.Int64,
    }
)
"""A line for each statement of a value; a list cell, a merged one and a conflict have several.

Offsets count characters in the text `source_id`. `start` and `end` bound the words that support
the value, and are null if none do. `call` is the key of the LLM's request in the journal.
`page` counts from 1, in a text that has pages. `ocr` is true where OCR read the passage.
`probability` is a local model's for its value, and `check` numbers the check that it passed.
"""


@dataclass(frozen=True)
class _Stored:
    manifest: dict[str, Any]
    frames: dict[str, pl.DataFrame]


def _widen_cells(stored: _Stored) -> _Stored:
    """Format 1 was written both with a cell's page and without, and had no OCR or predictions."""
    cells = stored.frames["cells"]
    lacking = {n: pl.lit(None, kind) for n, kind in CELL_COLUMNS.items() if n not in cells}
    cells = cells.with_columns(**lacking)
    return replace(stored, frames=stored.frames | {"cells": cells})


FORMAT = Format("built table", _widen_cells)


class Failure(BaseModel):
    """A part of a text that gave no usable reply, so that its rows are missing."""

    source_id: str
    start: int
    end: int
    cause: str
    detail: str = ""


class LeftOut(BaseModel, frozen=True):
    """A value that the LLM gave and no words support, which the table does not hold."""

    source_id: str
    column: str
    value: str
    row: int | None = None
    """None if nothing in its row had words either, so that the whole row was left out."""


def named_values(left_out: Sequence[LeftOut]) -> str:
    named = (f"{each.column} {quoted(each.value)} in {each.source_id}" for each in left_out)
    count = counted(len(left_out), "value")
    return f"{count} that the text does not support: {listed(named, len(left_out))}"


class TableMetadata(BaseModel):
    """How a table was built."""

    model_config = ConfigDict(frozen=True)

    columns: tuple[ColumnSpec, ...]
    key: str | None = None
    llm: str
    reading: str
    texts: int
    unread: int = 0
    """How many more texts there are beyond `--limit`."""
    failures: tuple[Failure, ...] = ()
    rows_are: str | None = None
    """What one row is, as in "an incident"."""
    row_per: str | None = None
    named_by: str | None = None
    """The column that names a row, if it is not the key."""
    merged: dict[str, dict[str, list[str]]] = {}
    """By column, each merged value with the spellings that it stands for."""
    scopes: dict[str, str] = {}
    """For each column that a question added, the text and the rows that were read."""
    partial: dict[str, list[str]] = {}
    """The added columns that were read for some rows only, with their condition's literals."""
    shown: tuple[str, ...] = ()
    """The columns of a user's table that was judged, which unlike kept ones an LLM may see."""
    unreadable: dict[str, str] = {}
    """By id, why a file gave no text or only part of it."""
    left_out_rows: tuple[LeftOut, ...] = ()
    """The values of the rows of which the text supports nothing."""
    learned: dict[str, Learning] = {}
    """For each column that a local model was to fill, the rounds in which it learnt."""
    sampled: tuple[str, ...] = ()
    """The columns that are filled for a random sample of the rows."""
    recalled: str | None = None
    """The topic, if the rows came from the LLM's memory and not from a text."""


@dataclass(frozen=True, eq=False)
class BuiltTable:
    """What `tabulate` returns, and `ask` takes."""

    frame: pl.DataFrame
    """`source_id`, the kept columns, and those taken from the text."""
    cells: pl.DataFrame = field(repr=False)
    """The passage and the mark of every cell, as in CELL_COLUMNS."""
    texts: pl.DataFrame = field(repr=False)
    """`source_id`, `text` and, if any text has them, its `pages` and what was `scanned`."""
    about: TableMetadata = field(repr=False)
    run: Path | None = None
    usage: Usage | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return self.frame.height

    @property
    def complete(self) -> bool:
        """Whether every part of every text was read."""
        return not self.gaps()

    @property
    def has_losses(self) -> bool:
        """Whether something that was to be read could not be, unlike what a limit leaves out."""
        return bool(self.about.failures or self.about.unreadable)

    def left_out(self) -> list[LeftOut]:
        """The unsupported values in place of which the table has nothing."""
        lines = self._unsupported(held=False).select(*LeftOut.model_fields)
        values = (LeftOut(**line) for line in lines.iter_rows(named=True))
        return [*self.about.left_out_rows, *dict.fromkeys(values)]

    def kept_unsupported(self) -> pl.DataFrame:
        """The lines of the unsupported values that the table does hold."""
        return self._unsupported(held=True)

    def _unsupported(self, *, held: bool) -> pl.DataFrame:
        lines, found = self.statements.filter(mark="unsupported"), []
        for (name,), own in lines.partition_by("column", as_dict=True).items():
            cells = self.frame[name].gather(own["row"])
            inside = cells.is_not_null()
            if isinstance(cells.dtype, pl.List):
                kind = pl.Float64 if cells.dtype.inner.is_numeric() else pl.String
                inside = cells.cast(pl.List(kind)).list.contains(own["value"].cast(kind))
            found.append(own.filter(inside.fill_null(False) == held))
        return pl.concat([lines.clear(), *found]).sort("row", "column", "value")

    @cached_property
    def statements(self) -> pl.DataFrame:
        """`cells`, in which a guess that a supported value has outvoted is `passed_over`."""
        outvoted = (_MARK == "unsupported") & self._beside(_IN_THE_TEXT)
        return self.cells.with_columns(
            mark=pl.when(outvoted).then(pl.lit("passed_over")).otherwise(_MARK)
        )

    @cached_property
    def cell_marks(self) -> pl.DataFrame:
        """`row`, `column` and `mark` of what stands. A value that is quoted once is quoted."""
        bettered = (_MARK == "inferred") & self._beside(["quoted"])
        standing = self.statements.filter(~_MARK.is_in(_SET_ASIDE), ~bettered)
        return standing["row", "column", "mark"].unique(maintain_order=True)

    def _beside(self, marks: Sequence[str]) -> pl.Expr:
        """Whether a statement on the same cell, or on the same item of a list, has such a mark."""
        lists = [name for name, kind in self.frame.schema.items() if isinstance(kind, pl.List)]
        item = pl.when(pl.col("column").is_in(lists)).then("value").alias("item")
        return _MARK.is_in(marks).any().over("row", "column", item)

    def gaps(self) -> list[str]:
        """Why rows may be missing, as sentences."""
        about, gaps = self.about, []
        if about.recalled is not None:
            gaps.append(
                "The table was recalled from the LLM's memory, so rows may be missing and cells "
                "may be wrong."
            )
        if about.failures:
            parts = (
                f"{f.source_id} (characters {f.start} to {f.end}: {f.cause.replace('_', ' ')})"
                for f in about.failures
            )
            gaps.append(
                f"The table is incomplete: {counted(len(about.failures), 'part')} of the text "
                f"could not be read: {listed(parts, len(about.failures), 3)}. Building it again "
                "asks only for those."
            )
        if about.unreadable:
            reasons = (f"{name} {reason}" for name, reason in about.unreadable.items())
            gaps.append(f"The table is incomplete: {listed(reasons, len(about.unreadable), 10)}.")
        if about.unread:
            total = about.texts + about.unread
            gaps.append(f"The table is incomplete: it covers {about.texts:,} of {total:,} texts.")
        return gaps

    def check_read(self) -> None:
        """Refuse a table that is empty only because the LLM failed: it would pass for a result."""
        if self.about.failures and not len(self):
            first = self.about.failures[0]
            raise StoppedError(
                f"No row was read, and {counted(len(self.about.failures), 'part')} of the text "
                f"gave no usable reply ({(first.detail or first.cause).rstrip('.')}). Nothing was "
                f"written. Run it again, or try another {option_name('llm')} or a higher "
                f"{option_name('max_tokens')}."
            )

    def marks(self) -> dict[str, int]:
        """How many cells have each mark."""
        marked = self.cell_marks["mark"].to_list()
        return {mark: marked.count(mark) for mark in get_args(Mark) if mark not in _SET_ASIDE}

    def unit(self) -> str:
        """What a row stands for."""
        if self.about.key is not None:
            return f"one for each {self.about.key}"
        if self.about.rows_are is not None:
            return f"each {self.about.rows_are}"
        if self.about.recalled is not None:
            return "one for each thing recalled"
        if self.frame[SOURCE_ID].is_unique().all():
            return "one for each text"
        return "one for each mention in the text"

    def descriptions(self) -> dict[str, str]:
        """What each column that was read from the text holds."""
        return {
            c.name: "; ".join(
                filter(None, [c.description, unit, self.about.scopes.get(c.name), how])
            )
            for c in self.about.columns
            for unit in [c.unit and f"in {c.unit}"]
            for how in [_SCALED_UP * (c.name in self.about.sampled)]
        }

    def documents(self, ids: pl.Series) -> dict[str, Document]:
        """Some of the texts, by their ids."""
        texts = self.texts.filter(pl.col(SOURCE_ID).is_in(ids.implode())).iter_rows(named=True)
        found = (
            Document(
                text[SOURCE_ID],
                text["text"],
                tuple(text.get("pages") or ()),
                tuple(map(tuple, text.get("scanned") or ())),
            )
            for text in texts
        )
        return {document.id: document for document in found}

    def to_pandas(self) -> Any:
        return self.frame.to_pandas()

    def to_json(self) -> dict[str, Any]:
        """A summary, without the rows."""
        return {
            "rows": len(self),
            "unit": self.unit(),
            "complete": self.complete,
            "warnings": self.gaps(),
            "marks": self.marks(),
            "left_out": [each.model_dump() for each in self.left_out()],
            **self.about.model_dump(mode="json", exclude={"left_out_rows"}),
            "run": self.run and str(self.run),
            "usage": self.usage and self.usage.to_json(),
        }

    def save(self, path: PathLike, *, escape: bool = True, listener: Listener = warn) -> None:
        """Write a CSV or Parquet file, and beside it a folder with the cells' passages."""
        _check_places(path, ())
        replaced = File(Path(path)).digest() if Path(path).exists() else None
        # The folder appears first, and knows the file that it will replace: an interruption in
        # between then leaves nothing that counts as edited.
        with writing_file(path) as file, writing_folder(folder_beside(path)) as folder:
            with table_writer(path, escape=escape, listener=listener, into=file) as write:
                write(self.frame)
            self._write(folder, file_hash=File(file).digest(), replaces=replaced)

    def keep_in(self, run: RunFolder, place: str = FIRST_IN_A_RUN) -> None:
        with writing_folder(run.path / place) as folder:
            self._write(folder, file_hash=None)

    def _write(self, folder: Path, **hashes: str | None) -> None:
        for name in _FRAMES:
            with (folder / f"{name}.parquet").open("wb") as file:
                try:
                    getattr(self, name).write_parquet(file)
                except pl.exceptions.ComputeError as error:  # How polars reports a full disk.
                    raise OSError(str(error)) from error
        manifest = {"format": FORMAT.number, **hashes, **self.about.model_dump(mode="json")}
        (folder / PASSAGES).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def check_table_and_folder(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, a place where a table cannot be saved, or would undo edits."""
    _check_places(path, inputs)
    if _is_edited(Path(path)):
        raise InputError(
            f"{path} has been edited since it was built, and the edits would be lost. Choose "
            f"another {option_name('out')}, or delete the file. Edits last if they are given "
            f"with {option_name('corrections')}.",
            file=str(path),
        )


def write_plain_table(
    path: PathLike,
    frame: pl.DataFrame,
    shown: Collection[str] | None = None,
    *,
    escape: bool = True,
    listener: Listener = warn,
    sheet: SheetPart | None = None,
) -> None:
    """Write a table that has no passages, and drop those of a built table that it replaces."""
    with (
        writing_result(path, shown) as file,
        table_writer(path, escape=escape, listener=listener, into=file, sheet=sheet) as write,
    ):
        write(frame)


def _check_places(path: PathLike, inputs: Iterable[object]) -> None:
    inputs = list(inputs)
    check_table_output(path, inputs)
    check_output(folder_beside(path), inputs, folder=True)
    check_beside(path)


def read_beside(path: Path) -> tuple[BuiltTable, bool] | None:
    """What is kept beside a table file, if anything, and whether the file is still as written."""
    if (folder := kept_beside(path)) is None or only_lists(folder):
        return None
    (table, manifest), now = _read(folder), File(path).digest()
    as_written = now == manifest.get("file_hash")
    return None if now == manifest.get("replaces") and not as_written else (table, as_written)


def _is_edited(path: Path) -> bool:
    """Whether a table that was built here has been changed since."""
    try:
        beside = read_beside(path) if path.is_file() else None
    except InputError:
        return False
    return beside is not None and not beside[1]


def read_run_table(run: RunFolder, place: str = FIRST_IN_A_RUN) -> BuiltTable | None:
    """The table that a run built; None if it has not got that far, or built none."""
    folder = run.path / place
    return replace(_read(folder)[0], run=run.path) if folder.is_dir() else None


def glance_at(run: RunFolder) -> tuple[list[str], pl.Series] | None:
    """Of a run's first table, however large: the columns that it began with, and a few texts."""
    folder = run.path / FIRST_IN_A_RUN
    if not folder.is_dir():
        return None
    added = [SOURCE_ID, *read_manifest(folder, PASSAGES, FORMAT).get("scopes", ())]
    columns = run.read_frame(folder / "frame.parquet", rows=0).columns
    texts = run.read_frame(folder / "texts.parquet", ["text"], _GLANCED_TEXTS)["text"]
    return [name for name in columns if name not in added], texts


def _read(folder: Path) -> tuple[BuiltTable, dict[str, Any]]:
    manifest = read_manifest(folder, PASSAGES, FORMAT)
    try:
        frames = {n: pl.read_parquet((folder / f"{n}.parquet").read_bytes()) for n in _FRAMES}
        stored = FORMAT.migrated(_Stored(manifest, frames), manifest["format"], folder)
        about, frames = TableMetadata.model_validate(stored.manifest), stored.frames
        cells = frames["cells"].select(*CELL_COLUMNS)
    except (OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"The folder {folder} is damaged. Build the table again, or delete the folder to go "
            "on without the passages."
        ) from error
    return BuiltTable(frames["frame"], cells, frames["texts"], about), stored.manifest
