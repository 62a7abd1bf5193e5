"""Keeping a prediction monotone in some columns: a fixed mixture of constrained boosted trees."""

from collections.abc import Sequence
from dataclasses import replace

from ...store.base.errors import InputError
from ...store.base.wording import option_name, quoted
from ...store.tables.names import find_column
from ...tools.pool.registry import RECENT_LEVEL, ModelSpec
from .settings import Direction
from .training_data import TrainingData

_BOOSTERS = ("xgboost", "lightgbm", "catboost")
_SIGNS = {"up": 1, "down": -1, None: 0}


def directions_of(data: TrainingData) -> dict[str, Direction]:
    """By the features' own names. Whatever would break the promise is refused."""
    asked, option = data.roles.directions, option_name("monotone")
    if asked and len(data.target.classes) > 2:
        raise InputError(
            f"{option} needs a number or two classes to predict, and {quoted(data.target.name)} "
            f"has {len(data.target.classes)} classes. If they are amounts, give "
            f"{option_name('task', 'regression')}."
        )
    if asked and data.brought is not None:
        raise InputError(f"{option} cannot hold for the predictions of your own models.")
    kinds = {column.name: column.kind for column in data.schema.columns}
    series, order, found = data.series, data.order, dict[str, Direction]()
    for written, direction in asked:
        name = find_column(written, list(kinds), "The table of features")
        if kinds[name] != "number":
            raise InputError(
                f"{option} takes columns of numbers, and {quoted(name)} was read as {kinds[name]}.",
                column=name,
            )
        if series and order and name in (*series.columns, series.name, order.columns[0].name):
            raise InputError(f"{option} cannot hold for {quoted(name)}: it moves the recent level.")
        if found.setdefault(name, direction) != direction:
            raise InputError(f"{option} gives {quoted(name)} both directions.", column=name)
    return found


def constrained(
    models: Sequence[ModelSpec], data: TrainingData, positive: int | None, named: bool
) -> tuple[ModelSpec, ...]:
    """The models that can keep the directions. One that the user `named` and cannot is refused."""
    if not (directions := directions_of(data)):
        return tuple(models)
    unable = [model.name for model in models if model.kind not in (*_BOOSTERS, RECENT_LEVEL)]
    if named and unable:
        raise InputError(
            f"{option_name('monotone')} holds only for {', '.join(_BOOSTERS)}. Take "
            f"{', '.join(unable)} out of {option_name('models')}."
        )
    # A booster scores the second class, and a direction is that of the positive one.
    flip = -1 if positive == 0 else 1
    signs = [flip * _SIGNS[directions.get(name)] for name in data.schema.feature_sources]
    spelled = {"xgboost": tuple(signs)}
    return tuple(
        replace(m, params=m.params | {"monotone_constraints": spelled.get(m.kind, signs)})
        for m in models
        if m.name not in unable
    )
