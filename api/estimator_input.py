"""The estimators' arguments, checked as scikit-learn checks them and read as a file would be."""

import os
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..graph.fit.settings import Roles
from ..graph.fit.training_data import (
    TrainingData,
    assemble,
    entity_of,
    has_column,
    read_folds,
    read_weights,
)
from ..store.base.arrays import Task
from ..store.base.errors import InputError
from ..store.base.events import warn
from ..store.base.wording import option_name
from ..store.schema.schema import infer_schema
from ..store.schema.target import Target, read_target
from ..store.tables.formats.frames import has_names
from ..store.tables.options import ReadOptions
from ..store.tables.raw import RawTable
from ..store.tables.source import TableSource, open_table
from ..tools.pool.registry import resolve_models


def seed_from(random_state: object) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def as_table(X: Any, estimator: Any, width: int | None = None) -> TableSource:
    """`width` is the number of columns that an array must have."""
    if not isinstance(X, str | os.PathLike) and not has_names(X):
        # Rows of mixed types must stay objects; NumPy would make text of them all.
        mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U"
        X = check_array(X, dtype=object if mixed else None, ensure_all_finite=False)
        if width is not None and X.shape[1] != width:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(estimator).__name__} is expecting "
                f"{width} features as input."
            )
    return open_table(X, ReadOptions.from_keywords(vars(estimator)), name="X")


def training_data(
    X: TableSource, y: Any, task: Task, sides: Mapping[str, Any], estimator: Any
) -> tuple[TrainingData, NDArray[Any] | None]:
    """The data, and the classes as `y` had them. `sides` holds `fit`'s other arguments."""
    if y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    rows, name = X.read(), getattr(y, "name", None)
    if isinstance(y, str):
        name = rows.find(y)
        written, values, _ = read_target(rows, name, task, guess=False)
        as_read = class_labels(written, rows.from_text_file)
        y = values if as_read is None else _whole(as_read)[values]
        rows = replace(rows, frame=pl.DataFrame([c for c in rows.frame if c.name != name]))
    labels = column_or_1d(y, warn=True)
    if len(labels) != len(rows):
        raise InputError(f"X has {len(rows)} rows, but y has {len(labels)}.")
    if len(rows) == 1:
        raise InputError("X has 1 sample; a fit needs at least 2.")
    side, names = _side_table(rows, sides)
    types, monotone = estimator.types or {}, estimator.monotone or {}
    if not isinstance(monotone, Mapping):
        raise InputError(f"monotone must be a dict such as {{'income': 'up'}}; got {monotone!r}.")
    if not isinstance(types, Mapping):
        raise InputError(f"types must be a dict such as {{'zip': 'category'}}; got {types!r}.")
    roles = Roles(
        estimator.id,
        type=[f"{n}={t}" for n, t in types.items()],
        embed=estimator.embed,
        group=names.get("groups"),
        order_by=names.get("order_by"),
        fold_column=names.get("folds"),
        weight=names.get("sample_weight"),
        gap=estimator.gap,
        series=[estimator.series] if isinstance(estimator.series, str) else estimator.series,
        positive=estimator.positive,
        threshold=estimator.threshold,
        monotone=[f"{name}={direction}" for name, direction in monotone.items()],
    )
    name = _unused(name if isinstance(name, str) and name else "y", rows)
    target, encoded, classes = _target(labels, name, task)
    keep = None
    if roles.weight is not None:
        keep = read_weights(side, roles.weight) > 0
        rows, side, encoded = rows.take(keep), side.take(keep), encoded[keep]
    # The order stays a feature, as any other column of X does.
    apart = (roles.id, roles.group, roles.fold_column, roles.weight)
    exclude = [n for n in apart if n is not None and (n == roles.id or has_column(rows, n))]
    schema = infer_schema(
        rows, exclude=exclude, types=roles.types, encoder=roles.encoder, guess=False
    )
    if any(model.params.get("raw") for model in resolve_models(estimator.preset, estimator.models)):
        schema = schema.model_copy(update={"keeps_cells": True})
    if entity := entity_of(rows, schema, encoded, target, roles):
        undo = option_name("types", {entity.column: "category"})
        if entity.column not in (column.name for column in schema.columns):
            undo += f" in place of {option_name('id', entity.column)}"
        warn(entity.notice(rows, name, False, undo))
    data = assemble(rows, schema, target, encoded, side, roles, warn, keep, entity)
    folds = read_folds(side, names["folds"]) if "folds" in names else None
    return replace(data, folds=folds), classes


def class_labels(target: Target, text_file: bool) -> NDArray[Any] | None:
    """From a CSV, they get the type that pandas or polars would give that column."""
    if target.task == "regression":
        return None
    labels = target.labels(np.arange(len(target.classes)))
    if text_file and labels.dtype == pl.String:
        if labels.str.to_lowercase().is_in(["false", "true"]).all():
            labels = labels.str.to_lowercase() == "true"
        elif labels.str.contains(r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$").all():
            labels = labels.cast(pl.Float64)
    return labels.to_numpy()


def _whole(labels: NDArray[Any]) -> NDArray[Any]:
    return labels.astype(int) if labels.dtype.kind == "f" and not (labels % 1).any() else labels


def _side_table(rows: RawTable, sides: Mapping[str, Any]) -> tuple[RawTable, dict[str, str]]:
    """The given arguments as columns, and each one's name. Text names a column of X."""
    given = {key: values for key, values in sides.items() if values is not None}
    if len(given.keys() - {"sample_weight"}) > 1:
        raise InputError("Give only one of groups, order_by and folds.")
    names, columns = {}, {}
    for key, values in given.items():
        if isinstance(values, str):
            names[key] = name = rows.find(values)
            columns[name] = rows.frame[name]
            continue
        values = values if isinstance(values, pd.Series) else np.asarray(values)
        if values.shape != (len(rows),):
            size = len(values) if values.ndim == 1 else f"the shape {values.shape}"
            raise InputError(f"X has {len(rows)} rows, but {key} has {size}.")
        names[key] = name = _unused(key, rows)
        columns[name] = _column(name, values).frame.to_series()
    return replace(rows, frame=pl.DataFrame(columns)) if columns else rows, names


def _unused(name: str, rows: RawTable) -> str:
    """A name that no feature has, since new rows are searched for a column of that name."""
    while has_column(rows, name):
        name += "_"
    return name


def _column(name: str, values: Any) -> RawTable:
    return open_table(pd.DataFrame({name: values}), name=name).read()


def _target(
    labels: NDArray[Any], name: str, task: Task
) -> tuple[Target, NDArray[Any], NDArray[Any] | None]:
    if labels.dtype.kind == "c":
        raise InputError("Complex data not supported in y.")
    if task == "classification" and not pd.isna(labels).any():
        check_classification_targets(labels)
    target, encoded, _ = read_target(_column(name, labels), name, task, guess=False)
    if task == "regression":
        return target, encoded, None
    # In NumPy's order, which scikit-learn's scorers assume: "10" comes before "9".
    classes, first, positions = np.unique(labels, return_index=True, return_inverse=True)
    written = [target.classes[index] for index in encoded[first]]
    if len(set(written)) < len(written):
        written = list(map(str, classes))
    return target.model_copy(update={"classes": tuple(written)}), positions, classes
