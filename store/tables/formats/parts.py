"""The files of a folder or a pattern, as the parts of one table."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from ...base.errors import InputError
from ...base.events import Listener, Notice
from ...base.wording import listed, quoted
from ..cells.units import conversion
from ..names import normalize_name
from .frames import as_text
from .reader import Block, Reader

FILE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".pq", ".json", ".jsonl", ".ndjson")
NOTES_FILE = "tabthink-notes.md"
_NO_PARTITION = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")


def files_in(folder: Path) -> list[Path]:
    """Without hidden files, a spreadsheet's lock files, and what tabthink keeps there."""

    def wanted(file: Path) -> bool:
        parts = file.relative_to(folder).parts
        ours = any(
            part.endswith(".tabthink") or part in ("tabthink-runs", NOTES_FILE) for part in parts
        )
        # A database's log, which even a reader may leave beside it.
        log = re.fullmatch(r"(.+)(?:-wal|-shm|-journal|\.wal)", file.name)
        ours |= bool(log and file.with_name(log[1]).is_file())
        return file.is_file() and not ours and not any(p.startswith((".", "~$")) for p in parts)

    return sorted(filter(wanted, folder.rglob("*")))


def is_readme(file: Path) -> bool:
    """Whether a file is about the others in its folder, as a README or a licence is."""
    return re.fullmatch(r"(?i)(?:readme|licen[sc]e)(?:\.(?:txt|md|rst))?", file.name) is not None


def find_parts(path: Path, listener: Listener) -> dict[Path, dict[str, str | None]] | None:
    """Each file, in natural order, with the columns that folders such as `year=2024` give it.

    None if the path is neither a folder nor a pattern.
    """
    if path.is_dir():
        if (path / "_delta_log").exists() or any(path.glob("metadata/*.metadata.json")):
            raise InputError(
                f"{path} is a Delta or Iceberg table, whose files include deleted rows. Export it, "
                "or give Python a lazy frame of it.",
                file=str(path),
            )
        # Spark and its like keep their own records in names that start with an underscore.
        root, inside = path, files_in(path)
        inside = [file for file in inside if "/_" not in f"/{file.relative_to(path).as_posix()}"]
        inside = [file for file in inside if not is_readme(file)]
        files = [file for file in inside if file.suffix.lower() in FILE_SUFFIXES]
        if files and (others := [file.name for file in sorted(set(inside) - set(files))]):
            text = f"Only the table files in {path} are read, not {listed(others, len(others))}."
            listener(Notice(text, "warning", str(path)))
    elif not path.exists() and re.search(r"[*?\[]", str(path)):
        root = next(folder for folder in path.parents if folder.is_dir())
        pattern = str(path.relative_to(root))
        files = [root / name for name in glob.iglob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207 (it passes over hidden files)
        files = [file for file in files if file.is_file()]
    else:
        return None
    if not files:
        raise InputError(f"{path} gives no CSV, Parquet or JSON file.", file=str(path))
    files.sort(key=lambda file: re.sub("[0-9]+", lambda n: n[0].zfill(20), file.as_posix()))
    return {file: _partition(file.relative_to(root)) for file in files}


def _partition(file: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in file.parent.parts if "=" in folder)
    return {unquote(key): None if cell in _NO_PARTITION else unquote(cell) for key, cell in pairs}


class PartsReader(Reader):
    """Columns are matched by name, and rows are counted through all the parts."""

    def __init__(self, parts: list[tuple[str, Reader, dict[str, str | None]]]) -> None:
        """Each part is a file's name, its reader, and the columns that its folders give it."""
        self._parts: list[tuple[Reader, dict[str, str | None], list[str]]] = []
        first, reader, partition = parts[0]
        self.columns, self.separator = (
            list(dict.fromkeys([*reader.columns, *partition])),
            reader.separator,
        )
        kinds = []
        for name, reader, partition in parts:
            own = list(dict.fromkeys([*reader.columns, *partition]))
            self._parts.append((reader, partition, _matched(self.columns, first, own, name)))
            self._add_layout(name, reader, self._parts[-1][2])
            # A text file's columns are all text, so only other files need a look.
            block = next(reader.blocks(), None) if reader.separator is None else None
            frame = (
                block[0] if block else pl.DataFrame(schema=dict.fromkeys(reader.columns, pl.String))
            )
            if block or reader.separator:
                kinds.append(self._aligned(frame.clear(), *self._parts[-1][1:]).schema)
        self._types = {name: _common([kind[name] for kind in kinds]) for name in self.columns}

    def blocks(self) -> Iterator[Block]:
        start = 0
        for reader, partition, order in self._parts:
            for frame, _ in reader.blocks():
                names = dict(zip(order, self.columns, strict=True))
                self.layout.faults |= {names[own]: f for own, f in reader.layout.faults.items()}
                columns = self._aligned(frame, partition, order).get_columns()
                cast = [_cast(cells, self._types[cells.name]) for cells in columns]
                yield pl.DataFrame(cast), np.arange(start, start + len(frame))
                start += len(frame)

    def _add_layout(self, name: str, part: Reader, order: list[str]) -> None:
        layout = self.layout
        layout.notes += [note for note in part.layout.notes if note not in layout.notes]
        for column, own in zip(self.columns, order, strict=True):
            unit = part.layout.units.get(own)
            if unit and conversion(unit, usual := layout.units.setdefault(column, unit)) != 1:
                text = f"{name} has {quoted(own)} in {unit}, and other files have it in {usual}."
                fault = Notice(f"{text} Convert it to that.", "warning", name, column=column)
                layout.faults[column] = fault

    def _aligned(
        self, frame: pl.DataFrame, partition: dict[str, str | None], order: list[str]
    ) -> pl.DataFrame:
        cells = {
            k: pl.repeat(v, len(frame), dtype=pl.String, eager=True) for k, v in partition.items()
        }
        cells |= frame.to_dict()
        return pl.DataFrame(
            {name: cells[own] for name, own in zip(self.columns, order, strict=True)}
        )


def _matched(columns: list[str], first: str, own: list[str], name: str) -> list[str]:
    """A part's own names for the table's columns."""
    spellings = {normalize_name(column): column for column in own}
    found = [c if c in own else spellings.get(normalize_name(c), c) for c in columns]
    if odd := [quoted(c) for c in dict.fromkeys([*found, *own]) if (c in own) != (c in found)]:
        raise InputError(
            f"{name} and {first} cannot be parts of one table: only one of them has "
            f"{listed(odd, len(odd))}. Pick one table's files with a pattern: 'data/2024-*'.",
            file=name,
        )
    return found


def _common(types: list[pl.DataType]) -> pl.DataType:
    """The type that holds them all."""
    distinct = [kind for kind in dict.fromkeys(types) if kind != pl.Null]
    numbers = all(kind.is_numeric() for kind in distinct)
    zones = [kind.time_zone for kind in distinct if isinstance(kind, pl.Datetime)]
    times = len(zones) == len(distinct) and len(set(zones)) == 1
    if len(distinct) == 1 or (distinct and (numbers or times)):
        empty = [pl.DataFrame(schema={"": kind}) for kind in distinct]
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    return pl.String()


def _cast(cells: pl.Series, kind: pl.DataType) -> pl.Series:
    if kind == pl.String and cells.dtype.is_float():
        return pl.Series(cells.name, [v if v is None else as_text(v) for v in cells], pl.String)
    return cells.cast(kind)
