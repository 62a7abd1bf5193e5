"""From a table and the roles of its columns to the arrays that a fit needs."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ...store.base.arrays import Bools, Features, Floats, Ints, Labels, Task, Weights
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import counted, option_name, quoted
from ...store.schema.ambiguity import learn_decimal
from ...store.schema.column import FeatureColumn
from ...store.schema.own_predictions import OwnPredictions, join_on_id, read_brought
from ...store.schema.schema import Anomalies, Schema, encode, infer_schema
from ...store.schema.target import Target, read_target
from ...store.tables.cells.keys import canonical_keys
from ...store.tables.cells.numerals import read_numbers
from ...store.tables.names import spellings
from ...store.tables.raw import RawTable
from ...tools.copies import find_originals
from .entities import Entity, find_entity
from .series import Series, fit_series, series_keys
from .settings import Roles

_MOST_FOLDS = 50


@dataclass(frozen=True)
class TrainingData:
    target: Target
    schema: Schema
    features: Features
    about: pl.DataFrame
    """row, line, id, group, moment, label, and any weight and series."""
    id_column: str | None = None
    group_column: str | None = None
    order: Schema | None = None
    folds: Ints | None = None
    brought: OwnPredictions | None = None
    text_file: bool = False
    copies: int = 0
    """How many rows repeat an earlier one. Their `group` is that row's position."""
    roles: Roles = field(default_factory=Roles)
    series: Series | None = None

    @property
    def y(self) -> Labels:
        return self.about["label"].to_numpy()

    @property
    def weights(self) -> Weights:
        return self.about["weight"].to_numpy() if "weight" in self.about else None


def read_training_data(
    raw: RawTable,
    target_column: str,
    task: Task | None,
    roles: Roles,
    predictions: RawTable | None,
    listener: Listener,
) -> TrainingData:
    """A file's rows: those without a label are left out, and so are columns such as ids."""
    target, y, keep = read_target(raw, target_column, task, listener=listener)
    if roles.weight is not None:
        counts = read_weights(raw.take(keep), roles.weight) > 0
        if left := int((~counts).sum()):
            listener(Notice(f"Left out {counted(left, 'row')} of weight 0.", file=raw.name))
        y, keep = y[counts], keep.copy()
        keep[keep] = counts
    if predictions is not None:
        if roles.id is None:
            raise InputError("--predictions needs --id, the column on which the two files join.")
        ids = raw.cells(raw.find(roles.id))
        predictions = join_on_id(predictions, roles.id, ids, raw.name).take(keep)
    rows = raw.take(keep)
    with_folds = predictions if predictions and not has_column(raw, roles.fold_column) else rows
    named = (
        roles.id,
        roles.group,
        roles.order_by,
        roles.weight,
        roles.fold_column if with_folds is rows else None,
    )
    special = {raw.find(name) for name in named if name is not None}
    if target.name in special:
        raise InputError(
            f"{quoted(target.name)} is the target, and cannot have another role.",
            file=raw.name,
            column=target.name,
        )
    calendar = _calendar(rows, roles)
    special -= set(map(raw.find, [*roles.use, *calendar]))
    exclude = [target.name, *special, *roles.drop]
    schema = infer_schema(
        rows,
        exclude=exclude,
        use=[*roles.use, *calendar],
        types=roles.types,
        encoder=roles.encoder,
        listener=listener,
    ).model_copy(update={"optional": calendar})
    if entity := entity_of(rows, schema, y, target, roles):
        undo = option_name("use", entity.column)
        if entity.column in map(raw.find, roles.drop):
            undo += f" in place of {option_name('drop')}"
        listener(entity.notice(rows, target.name, True, undo))
        schema = schema.without(entity.column, "names a repeated entity")
    data = assemble(rows, schema, _as_written(target, raw), y, rows, roles, listener, keep, entity)
    folds = None if roles.fold_column is None else read_folds(with_folds, roles.fold_column)
    brought = None if predictions is None else _brought(predictions, target, roles, listener)
    return replace(data, folds=folds, brought=brought, text_file=raw.from_text_file)


def entity_of(
    rows: RawTable, schema: Schema, y: Labels, target: Target, roles: Roles
) -> Entity | None:
    """None where the user has said how to make the folds, or what that column is."""
    if roles.group or roles.order_by or roles.fold_column:
        return None
    named = (target.name, roles.weight, *roles.use, *roles.types)
    settled = {rows.find(name) for name in named if name and has_column(rows, name)}
    return find_entity(rows, schema, y, roles.id and rows.find(roles.id), settled)


def assemble(
    rows: RawTable,
    schema: Schema,
    target: Target,
    y: Labels,
    side: RawTable,
    roles: Roles,
    listener: Listener,
    keep: Bools | None = None,
    entity: Entity | None = None,
) -> TrainingData:
    """`side` holds the columns that have a role; `keep` marks the rows among their file's."""
    if len(rows) < 2:
        raise InputError(
            f"{rows.name} has 1 sample with a label; a fit needs at least 2 rows.", file=rows.name
        )
    order = None if roles.order_by is None else _order_schema(side, roles.order_by)
    times = _filled_moments(side, order) if order else None
    series = None
    if roles.series and times is not None:
        series = fit_series(rows, roles.series, target, times, y, roles.gap)
        history = series.history(series_keys(rows, series.columns), times, y)
        rows = series.with_levels(rows, times, history)
        schema = series.joined_to(schema, side.find(str(roles.order_by)))
        listener(Notice(series.account(history)))
    anomalies = Anomalies(training=True)
    features = encode(rows, schema, anomalies)
    for notice in anomalies.notices():
        listener(notice)
    id_column, group = roles.id and rows.find(roles.id), roles.group and side.find(roles.group)
    groups = _keys(side, group) if group else None
    if entity is not None:
        group, groups = entity.column, entity.keys
    about = pl.DataFrame(
        {
            "row": np.arange(len(rows)) if keep is None else np.flatnonzero(keep),
            "line": rows.lines.astype(np.int64),
            "id": rows.cells(id_column).cast(pl.String) if id_column else None,
            "group": groups,
            "moment": times,
            "label": y,
        },
        schema_overrides={"id": pl.String, "group": pl.String, "moment": pl.Float64},
    )
    if repeats := about["id"].count() - about["id"].drop_nulls().n_unique():
        text = (
            f"{rows.name}: {counted(repeats, 'row')} with the {id_column} of an earlier row. If "
            f"such rows belong together, {option_name('group', id_column)} keeps them in one fold."
        )
        if group is None and order is None:
            listener(Notice(text, "warning", file=rows.name, column=id_column))
    if roles.weight is not None:
        roles = replace(roles, weight=side.find(roles.weight))
        weights = read_weights(side, str(roles.weight))
        weights = weights / weights.max()
        about = about.with_columns(weight=weights / weights.mean())
    if series is not None:
        about = about.with_columns(series=series_keys(rows, series.columns))
    data = TrainingData(
        target, schema, features, about, id_column, group, order, roles=roles, series=series
    )
    return data if group or order or roles.fold_column else _with_copies(data, rows, listener)


def _with_copies(data: TrainingData, rows: RawTable, listener: Listener) -> TrainingData:
    if (originals := find_originals(data.features)) is None:
        return data
    copies = np.flatnonzero(originals != np.arange(len(rows)))
    text = (
        f"{rows.name}: {counted(len(copies), 'copy', 'copies')} of an earlier row "
        f"({rows.places(copies)}). A row shares a fold with its copies, so the validation score is "
        "that of new rows."
    )
    listener(Notice(text, file=rows.name))
    about = data.about.with_columns(group=pl.Series(originals).cast(pl.String))
    return replace(data, about=about, copies=len(copies))


def has_column(raw: RawTable, name: str | None) -> bool:
    return name is not None and len(spellings(name, raw.frame.columns)) == 1


def read_folds(raw: RawTable, column: str) -> Ints:
    folds: Ints = _keys(raw, raw.find(column)).rank("dense").cast(pl.Int32).to_numpy() - 1
    if not 2 <= folds.max() + 1 <= _MOST_FOLDS:
        raise InputError(
            f"{raw.name}: the fold column {quoted(column)} must have from 2 to {_MOST_FOLDS} "
            f"different values; it has {folds.max() + 1}.",
            file=raw.name,
            column=column,
        )
    return folds


def read_weights(raw: RawTable, column: str) -> Floats:
    name = raw.find(column)
    numbers = read_numbers(raw.cells(name))
    weights = numbers.values(learn_decimal(raw, name, numbers, lambda _: None).decimal)
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(wrong.argmax())
        found = "empty" if raw.cells(name)[row] is None else quoted(raw.cells(name)[row])
        raise raw.error(f"a weight must be a number, 0 or more, and this is {found}.", name, row)
    if not weights.any():
        raise raw.error(f"every weight in {quoted(name)} is zero.", name)
    return weights


def moments(raw: RawTable, order: Schema) -> Floats:
    """The --order-by column as numbers; NaN where it is empty."""
    parts = order.columns[0].parts
    return encode(raw, order).numeric[:, parts.index("days") if parts else 0]


def _calendar(raw: RawTable, roles: Roles) -> tuple[str, ...]:
    """An order of dates is a feature unasked, since it holds the seasons and the trend."""
    if roles.order_by is None:
        return ()
    column = _order_schema(raw, roles.order_by).columns[0]
    named = column.name in map(raw.find, [*roles.drop, *roles.use])
    return (column.name,) if column.kind == "date" and not named else ()


def _order_schema(raw: RawTable, column: str) -> Schema:
    name = raw.find(column)
    others = [other for other in raw.frame.columns if other != name]
    order = infer_schema(raw, exclude=others, use=[name], listener=lambda _: None)
    if order.columns[0].kind in ("number", "date"):
        return order
    if not raw.cells(name).cast(pl.String).str.contains("^[0-9]+$").all():
        raise InputError(
            f"{raw.name}: to order by {quoted(name)}, it must hold dates or numbers.",
            file=raw.name,
            column=name,
        )
    # Weeks 01 to 52 look like codes.
    return order.model_copy(
        update={"columns": (FeatureColumn(name=name, kind="number", reading="numbers"),)}
    )


def _filled_moments(raw: RawTable, order: Schema) -> Floats:
    values = moments(raw, order)
    _check_filled(raw, order.columns[0].name, np.isnan(values))
    return values


def _keys(raw: RawTable, column: str) -> pl.Series:
    keys = canonical_keys(raw.cells(column))
    _check_filled(raw, column, keys.is_null().to_numpy())
    return keys


def _check_filled(raw: RawTable, column: str, missing: Bools) -> None:
    if missing.any():
        raise InputError(
            f"{raw.name}: {quoted(column)} decides the folds, so it must be filled in every row, "
            f"and is not at {raw.places(np.flatnonzero(missing))}.",
            file=raw.name,
            line=int(raw.lines[missing.argmax()]),
            column=column,
        )


def _as_written(target: Target, raw: RawTable) -> Target:
    """In a text file, labels such as 0 and 1 are integers, if they would be written back alike."""
    integers = pl.Series(target.classes, dtype=pl.String).cast(pl.Int64, strict=False)
    if raw.from_text_file and target.classes and tuple(integers.cast(pl.String)) == target.classes:
        return target.model_copy(update={"label_type": "integer"})
    return target


def _brought(
    predictions: RawTable, target: Target, roles: Roles, listener: Listener
) -> OwnPredictions:
    others = (roles.id, roles.fold_column, roles.group, roles.order_by, target.name)
    ignore = [predictions.find(name) for name in others if name and has_column(predictions, name)]
    if has_column(predictions, target.name) and len(set(ignore)) == predictions.frame.width:
        raise InputError(
            f"{predictions.name} has no column of predictions: {quoted(target.name)} is taken for "
            "the true labels. Name that column after its model.",
            file=predictions.name,
            column=target.name,
        )
    if roles.fold_column is None and has_column(predictions, "fold"):
        raise InputError(
            f"{predictions.name} has a column of folds. Add --fold-column fold.",
            file=predictions.name,
            column="fold",
        )
    if predictions.frame.columns[0] == "column_1":  # The unnamed index that pandas writes.
        ignore.append("column_1")
    if roles.fold_column is None:
        text = (
            "Without --fold-column, the folds behind your predictions are unknown, so a row's "
            "neighbours may reveal its label and the validation score may be too high."
        )
        listener(Notice(text, "warning"))
    return read_brought(predictions, target, ignore)
