"""A benchmark's data sets: finding them, and splitting each into training and test rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...store.base.arrays import Labels, Task
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import counted, quoted
from ...store.schema.target import read_target
from ...store.tables.raw import RawTable
from ...store.tables.source import open_table
from ...tools.pool.training.folds import NEVER_HELD_OUT, random_folds
from .plan import FEWEST_ROWS, BenchSettings

_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson", ".xlsx")


@dataclass(frozen=True)
class DataSet:
    name: str
    fingerprint: str
    target: str
    task: Task
    rows: RawTable
    """Those with a label."""
    y: Labels

    def split(self, seed: int, most: int | None) -> tuple[RawTable, RawTable]:
        """Four fifths to train on and a fifth to test on, by class. Fitting divides the first."""
        rows = np.sort(np.random.default_rng([seed, 1]).permutation(len(self.y))[:most])
        folds = random_folds(self.y[rows], self.task == "classification", 1, seed)
        training = folds == NEVER_HELD_OUT
        return self.rows.take(rows[training]), self.rows.take(rows[~training])


def find_tables(folder: Path) -> dict[str, Path]:
    """The table files directly in `folder`, by the name of their data set."""
    if not folder.is_dir():
        raise InputError(f"There is no folder at {folder}. Give one that holds a file a data set.")
    try:
        files = sorted(p for p in folder.iterdir() if p.is_file() and p.name[0] not in ".~")
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
    plain = {path: Path(path.name.removesuffix(".gz")) for path in files}
    stems = {path: name.stem for path, name in plain.items() if name.suffix.lower() in _SUFFIXES}
    if not stems:
        raise InputError(f"{folder} holds no table: no file ends in {', '.join(_SUFFIXES)}.")
    taken = list(stems.values())
    return {stem if taken.count(stem) == 1 else path.name: path for path, stem in stems.items()}


def screen_tables(
    tables: Mapping[str, Path], settings: BenchSettings, listener: Listener
) -> dict[str, str]:
    """Why each unusable one is, so that a faulty file is reported now and not in an hour."""
    faults: dict[str, str] = {}
    for name, path in tables.items():
        try:
            read_data_set(name, path, settings, listener)
        except InputError as error:
            note_skipped(faults, name, error, len(tables), listener)
    return faults


def note_skipped(
    faults: dict[str, str], name: str, error: Exception, total: int, listener: Listener
) -> None:
    faults[name] = str(error)
    if len(faults) == total:
        raise InputError(f"No data set could be used. {error}") from error
    listener(Notice(f"Skipped {name}. {error}", "warning"))


def read_data_set(name: str, path: Path, settings: BenchSettings, listener: Listener) -> DataSet:
    source = open_table(path, settings.reading, listener)
    column = settings.target
    if column is None:
        column = next((c for c in source.columns if c.lower() == "target"), source.columns[-1])
        if column.lower() != "target":
            text = f"{source.name}: predicting the last column, {quoted(column)} (see --target)."
            listener(Notice(text))
    raw = source.read()
    target, y, keep = read_target(raw, column, settings.task, listener=listener)
    if len(y) < FEWEST_ROWS:
        rows = counted(len(y), "labelled row")
        raise InputError(f"{source.name} has {rows}; a benchmark needs {FEWEST_ROWS}.")
    return DataSet(name, source.fingerprint(), target.name, target.task, raw.take(keep), y)
