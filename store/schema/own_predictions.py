"""Predictions that the user brings: a wide table of models, joined to the data on its id column.

A column `MODEL` holds labels or values; columns `MODEL:CLASS` hold probabilities.
"""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..base.arrays import Bools, Floats, Ints
from ..base.errors import InputError
from ..base.wording import counted, listed, quoted
from ..tables.cells.keys import Lookup, canonical_keys
from ..tables.cells.numerals import read_numbers
from ..tables.raw import RawTable
from .ambiguity import learn_decimal
from .target import Target

_ROUNDING = 0.02


@dataclass(frozen=True)
class OwnPredictions:
    names: list[str]
    values: Floats
    """[rows of the data, models, classes or 1]"""

    def fingerprint(self) -> str:
        return hashlib.sha256(np.ascontiguousarray(self.values).ravel().data).hexdigest()


def join_on_id(predictions: RawTable, id_column: str, ids: pl.Series, data: str) -> RawTable:
    """The predictions' rows in the order of `ids`. Each id must be on both sides, once."""
    own = canonical_keys(predictions.cells(predictions.find(id_column))).alias("")
    wanted = canonical_keys(ids).alias("")
    sides = ((own, predictions.name, wanted, data), (wanted, data, own, predictions.name))
    for keys, name, _, _ in sides:
        if keys.has_nulls():
            raise InputError(f"{name}: {counted(keys.null_count(), 'row')} without {id_column!r}.")
        if len(repeated := keys.filter(~keys.is_first_distinct()).unique(maintain_order=True)):
            raise InputError(
                f"{name} repeats the {id_column} {_some(repeated)}; each must be once."
            )
    for keys, name, others, other_name in sides:
        if len(alone := keys.filter(~keys.is_in(others.implode()))):
            raise InputError(
                f"{other_name} lacks {counted(len(alone), 'row')} of {name}, by {id_column}: "
                f"{_some(alone)}. The two files must hold the same ids."
            )
    order: Ints = np.empty(len(wanted), np.int64)
    order[wanted.arg_sort().to_numpy()] = own.arg_sort().to_numpy()
    return predictions.take(order)


def read_brought(
    raw: RawTable, target: Target, ignore: Collection[str], names: list[str] | None = None
) -> OwnPredictions:
    """The models in `raw`: all of them, or exactly `names`, in that order."""
    columns: dict[str, list[str]] = {}
    for column in raw.frame.columns:
        if column not in ignore:
            model = column.partition(":")[0] if target.task == "classification" else column
            columns.setdefault(model.strip(), []).append(column)
    if not columns:
        raise InputError(f"{raw.name} has no column of predictions.")
    for name in names or []:
        if name not in columns:
            raise InputError(f"{raw.name} lacks the model {quoted(name)}, which the fit had.")
    names = names or sorted(columns)
    values = np.stack([_model(raw, columns[name], target) for name in names], axis=1)
    return OwnPredictions(
        names, values if target.task == "regression" else values.astype(np.float32)
    )


def _model(raw: RawTable, columns: list[str], target: Target) -> Floats:
    if target.task == "regression":
        return _numbers(raw, columns[0])[:, None]
    count = len(target.classes)
    if ":" not in columns[0] and len(columns) == 1:
        labels = Lookup(target.classes).positions(raw.cells(columns[0]))
        if not labels.has_nulls():
            return np.asarray(np.eye(count)[labels.to_numpy()])
        if target.classes == ("0", "1"):
            return _probabilities(raw, {1: columns[0]}, target)
        hint = quoted(f"{columns[0]}:{target.classes[-1]}")
        problem = f"is not a class. For probabilities, name the class in the header, as in {hint}"
        _refuse(raw, columns[0], labels.is_null().to_numpy(), problem)
    by_class = {
        target.index(column.partition(":")[2].strip()): column
        for column in columns
        if ":" in column
    }
    if len(by_class) < len(columns):
        raise InputError(
            f"{raw.name}: give each class once, or labels alone, among {_some(columns)}."
        )
    return _probabilities(raw, by_class, target)


def _probabilities(raw: RawTable, columns: dict[int, str], target: Target) -> Floats:
    count, first = len(target.classes), next(iter(columns.values()))
    absent = [name for index, name in enumerate(target.classes) if index not in columns]
    if absent and count > 2:
        model = first.partition(":")[0]
        raise InputError(f"{raw.name} lacks the column {quoted(f'{model}:{absent[0]}')}.")
    values = np.zeros((len(raw), count))
    for index, column in columns.items():
        values[:, index] = _numbers(raw, column)
        _refuse(raw, column, np.abs(values[:, index] - 0.5) > 0.5 + 1e-6, "is not between 0 and 1")
    if absent:
        values[:, target.classes.index(absent[0])] = 1 - values.sum(axis=1)
    off = np.abs(values.sum(axis=1) - 1) > _ROUNDING
    _refuse(raw, first, off, "and the model's other probabilities do not sum to 1")
    values = values.clip(0, 1)
    return np.asarray(values / values.sum(axis=1, keepdims=True))


def _numbers(raw: RawTable, column: str) -> Floats:
    numbers = read_numbers(raw.cells(column))
    values = numbers.values(learn_decimal(raw, column, numbers, lambda _: None).decimal)
    _refuse(raw, column, ~np.isfinite(values), "is not a number")
    return values


def _refuse(raw: RawTable, column: str, wrong: Bools, problem: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        cell = raw.cells(column)[row]
        shown = "an empty cell" if cell is None else quoted(cell)
        raise raw.error(f"{shown} {problem}.", column, row)


def _some(values: Collection[str] | pl.Series) -> str:
    return listed(map(quoted, values), len(values))
