"""The label column: its task, its classes as written, and the rows that have a label."""

from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..base.arrays import Bools, Floats, Ints, Task
from ..base.errors import InputError, did_you_mean
from ..base.events import Listener, Notice, warn
from ..base.wording import counted, listed, option_name, quoted
from ..tables.cells.keys import Lookup
from ..tables.cells.missing import as_text, missing_among_numbers, missing_among_words, na_is_a_code
from ..tables.cells.numerals import Numbers, read_numbers
from ..tables.raw import RawTable
from .anomalies import Anomalies
from .classes import find_classes, warn_of_rare_classes
from .column import Notation, Record
from .inference import are_measures, has_leading_zeros
from .quantities import find_measures, learn_numbers, mixing, read_measures, stored_numbers

_FEW_WHOLE_NUMBERS = 10
# Metrics square the errors, and sum the squares.
_LARGEST_LABEL = 1e100
LabelType = Literal["text", "integer", "float", "boolean"]


class Target(Record):
    version: Literal[1] = 1
    name: str
    task: Task
    classes: tuple[str, ...] = ()
    """The labels as written, in sorted order (by value if all are numbers)."""
    label_type: LabelType = "text"
    notation: Notation = Notation()

    def labels(self, indices: Ints) -> pl.Series:
        """The classes at these positions, in the type that the label column had."""
        classes = pl.Series(self.name, self.classes, dtype=pl.String)
        if self.label_type == "boolean":
            classes = classes == "true"
        elif self.label_type != "text":
            classes = classes.cast(pl.Int64 if self.label_type == "integer" else pl.Float64)
        return classes.gather(indices)

    def index(self, text: str) -> int:
        """The position of a class that the user names."""
        position = Lookup(self.classes).positions(pl.Series([str(text)]))[0]
        if position is None:
            every = listed(map(quoted, self.classes), len(self.classes), 20)
            hint = did_you_mean(str(text), self.classes) or f" Its classes are {every}."
            raise InputError(f"{quoted(self.name)} has no class {quoted(text)}.{hint}")
        return int(position)


def read_target(
    raw: RawTable,
    column: str,
    task: Task | None = None,
    *,
    guess: bool = True,
    listener: Listener = warn,
) -> tuple[Target, NDArray[Any], Bools]:
    """The target, the labels of the kept rows (class positions or numbers), and which are kept.

    Without `guess`, labels are taken exactly as they are and a missing one is an error.
    """
    name = raw.find(column)
    if not len(raw):
        raise InputError(f"{raw.name} has no rows.", file=raw.name)
    cells = raw.cells(name)
    numbers = read_numbers(cells)
    task = task or _guess_task(raw, name, numbers, listener)
    if task == "regression":
        measures, dress = find_measures(raw, name, numbers)
        if measures.foreign.any():
            raise mixing(raw, name, measures, "Write the labels in one unit.")
        notation, numbers = learn_numbers(raw, name, measures, dress, listener), measures.numbers
        y = _quantities(raw, name, numbers.values(notation.decimal), numbers.words)
        keep = _keep(raw, name, ~np.isfinite(y), guess, listener)
        if guess and np.ptp(y[keep]) == 0:
            raise raw.error(f"{quoted(name)} is the same in every row.", name)
        return Target(name=name, task=task, notation=notation), y[keep], keep
    keep = _keep(raw, name, _unlabelled(cells, numbers, guess), guess, listener)
    labelled = raw.take(keep)
    classes, positions = find_classes(labelled, name, guess, listener)
    warn_of_rare_classes(labelled, name, classes, positions, listener)
    return Target(name=name, task=task, classes=classes, label_type=_type(cells)), positions, keep


def encode_labels(
    raw: RawTable, target: Target, *, column: str | None = None, listener: Listener = warn
) -> tuple[NDArray[Any], Bools]:
    """The labels of new rows that can be scored, and which rows those are."""
    name = raw.find(column or target.name)
    if target.task == "regression":
        anomalies = Anomalies()
        anomalies.add_rows(raw)
        values = stored_numbers(raw, name, target.notation, anomalies)
        words = read_measures(raw.cells(name), target.notation).numbers.words
        y = _quantities(raw, name, values, words)
        for notice in anomalies.notices():
            listener(notice)
        known = _keep(raw, name, ~np.isfinite(y), True, listener)
        return y[known], known
    cells = raw.cells(name)
    positions = Lookup(target.classes).positions(cells)
    known = positions.is_not_null().to_numpy()
    missing = ~known & _unlabelled(cells, read_numbers(cells), True)
    _keep(raw, name, missing, True, listener)
    if len(unseen := np.flatnonzero(~known & ~missing)):
        labels = cells.gather(unseen).unique(maintain_order=True)
        some = listed(map(quoted, labels), len(labels))
        found = f"{quoted(name)} has labels that the model was not fitted on ({some})"
        if not known.any():
            every = listed(map(quoted, target.classes), len(target.classes))
            raise raw.error(f"{found}, and none of its classes ({every}).", name)
        left = f"Left out {counted(len(unseen), 'row')}: {raw.places(unseen)}."
        listener(raw.notice(f"{found}. {left}", name))
    return positions.drop_nulls().to_numpy().astype(np.int64), known


def _guess_task(raw: RawTable, name: str, numbers: Numbers, listener: Listener) -> Task:
    cells = raw.cells(name)
    if cells.dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        return "classification"
    if cells.dtype == pl.String:
        text = as_text(cells)
        measures, dress = find_measures(raw, name, numbers)
        if has_leading_zeros(text, numbers) or not are_measures(text, numbers, measures, dress):
            return "classification"
        if numbers.words.any():
            numbers = measures.numbers
    values = numbers.values(raw.options.decimal or ".")
    finite = values[np.isfinite(values)]
    levels = np.unique(finite)
    if len(levels) <= 2:
        return "classification"
    whole = bool((levels == np.floor(levels)).all())
    few = whole and len(levels) <= min(_FEW_WHOLE_NUMBERS, len(finite) / 2)
    task: Task = "classification" if few else "regression"
    if whole and len(levels) <= 100:
        other = "regression" if few else "classification"
        note = f"{quoted(name)} holds {len(levels)} different whole numbers, so the task is {task}."
        listener(Notice(f"{note} {option_name('task', other)} changes that.", column=name))
    return task


def _unlabelled(cells: pl.Series, numbers: Numbers, guess: bool) -> Bools:
    if cells.dtype.is_numeric():
        return np.asarray(~np.isfinite(numbers.values()))
    if not guess:
        return cells.is_null().to_numpy()
    text = as_text(cells)
    finite = np.isfinite(numbers.values("."))
    if not numbers.words.any() and len(np.unique(numbers.values(".")[finite])) > 1:
        return np.asarray(missing_among_numbers(text).to_numpy() | ~finite)
    return missing_among_words(text, na_is_a_code(text)).to_numpy()


def _keep(raw: RawTable, name: str, missing: Bools, guess: bool, listener: Listener) -> Bools:
    rows = np.flatnonzero(missing)
    if len(rows) and not guess:
        raise InputError(
            f"Input y contains NaN, infinity or a missing label ({raw.places(rows)}). "
            "Remove those rows."
        )
    if len(rows) == len(raw):
        raise raw.error(f"no row has a label in column {quoted(name)}.", name)
    if len(rows):
        left = f"left out {counted(len(rows), 'row')} whose {quoted(name)} is missing or infinite"
        listener(raw.notice(f"{left} ({raw.places(rows)}).", name))
    return ~missing


def _quantities(raw: RawTable, name: str, y: Floats, words: Bools) -> Floats:
    problems = {
        "is not a number, which regression needs. Correct it, empty the cell, or give "
        + option_name("task", "classification"): words,
        f"is beyond the limit of {_LARGEST_LABEL:g} for a label. Rescale the column or take "
        "its logarithm": np.isfinite(y) & (np.abs(y) > _LARGEST_LABEL),
    }
    for problem, cells in problems.items():
        if cells.any():
            row = int(cells.argmax())
            raise raw.error(f"{quoted(raw.cells(name)[row])} {problem}.", name, row)
    return y


def _type(cells: pl.Series) -> LabelType:
    if cells.dtype == pl.Boolean:
        return "boolean"
    if cells.dtype.is_integer() and cells.cast(pl.Int64, strict=False).count() == cells.count():
        return "integer"
    return "float" if cells.dtype.is_float() else "text"
