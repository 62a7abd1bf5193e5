"""Fitting a model: the pool on folds, and then the reasoner on what the pool did there."""

import time
from dataclasses import replace

import numpy as np
import polars as pl

from ...store.base.arrays import Floats, Ints, weights_of
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import option_name
from ...tools.giveaways import find_giveaways
from ...tools.metrics import Metric, choose_metric
from ...tools.pool.inputs import Form
from ...tools.pool.pool import levels_of
from ...tools.pool.presets import PRESETS
from ...tools.pool.registry import RECENT_LEVEL, ModelSpec, resolve_models
from ...tools.pool.training import folds as splits
from ...tools.pool.training.cross_validation import (
    PoolSettings,
    TrainedPool,
    takes_any_form,
    train_pool,
)
from ...tools.threshold import parse_positive, spell_threshold
from ...tools.workers.local import Workers, start_workers
from .calibration import calibrate, finite
from .held_out import sample_held_out
from .in_sample import warn_of_in_sample
from .model import FittedModel, MemberCard, PoolCard, TrainingRows
from .monotone import constrained, directions_of
from .settings import FitSettings
from .target_form import choose_scale
from .training_data import TrainingData

# Below this many rows, starting worker processes takes longer than it saves.
_WORTH_WORKERS = 300
_FEW_ROWS = 250
_TRENDING = 0.8
# What a time limit keeps for the neighbours, the reasoner, saving and the features' importance.
_RESERVE_SECONDS = 6.0
_LEAST_RESERVE, _MOST_RESERVE = 0.05, 0.25


def train(data: TrainingData, settings: FitSettings, listener: Listener) -> FittedModel:
    metric = _metric(data, settings)
    threshold = spell_threshold(data.roles.threshold, data.target)
    monotone = directions_of(data)
    _warn_of_giveaways(data, listener)
    if len(data.about) < _FEW_ROWS:
        text = (
            "With so few rows the validation scores are optimistic, since each model stops "
            "training when it does best on the fold that scores it."
        )
        listener(Notice(text))
    folds = _folds(data, settings)
    trained = train_on_folds(data, folds, metric, settings, listener)
    seen = PRESETS[settings.preset].in_sample_evidence and data.order is None
    training = _training_rows(data, folds, trained, seen)
    members = _members(data, training, trained, metric, settings.seed)
    if data.brought is not None:
        warn_of_in_sample(training, members, settings.seed, listener)
    facts = PoolCard(
        target=data.target,
        features=data.schema,
        id_column=data.id_column,
        group_column=data.group_column,
        order=data.order,
        gap=data.roles.gap,
        series=data.series,
        weight_column=data.roles.weight,
        positive=metric.positive,
        threshold=threshold,
        monotone=monotone,
        target_form=_form(trained),
        preset=settings.preset,
        members=members,
        text_file=data.text_file,
        failures=dict(trained.failures) if trained else {},
    )
    return calibrate(facts, training, trained.pool if trained else None, settings)


def _metric(data: TrainingData, settings: FitSettings) -> Metric:
    """With its positive class: the one that the user named, or else the rarer of two."""
    target, positive = data.target, data.roles.positive
    metric = choose_metric(settings.metric, target.task)
    if metric.name == "rmsle" and data.y.min() < 0:
        raise InputError(
            f"RMSLE needs labels of 0 or more, and {target.name!r} has {data.y.min():g}.",
            line=data.about["line"][int(data.y.argmin())],
            column=target.name,
        )
    if positive is None and len(target.classes) == 2:
        return replace(metric, positive=int(np.mean(data.y) <= 0.5))
    return replace(metric, positive=parse_positive(positive, target))


def _form(trained: TrainedPool | None) -> Form:
    scales = trained.pool.scales if trained else None
    return next((scale.form for scale in (scales or {}).values()), "plain")


def _warn_of_giveaways(data: TrainingData, listener: Listener) -> None:
    sources = data.schema.feature_sources
    found = find_giveaways(data.features, data.y, data.target.task)
    for name in dict.fromkeys(sources[number] for number in found):
        text = (
            f"The column {name!r} by itself gives {data.target.name!r} away. If it is not known "
            "before the label is, leave it out, or the scores will mislead."
        )
        listener(Notice(text, "warning", column=name))


def _folds(data: TrainingData, settings: FitSettings) -> Ints:
    count, about = PRESETS[settings.preset].folds, data.about
    if data.folds is not None:
        return data.folds
    if data.order is not None:
        return splits.ordered_folds(about["moment"].to_numpy(), count)
    if data.group_column is not None:
        return splits.grouped_folds(about["group"].rank("dense").to_numpy(), count, settings.seed)
    # Without a column of groups, a row's group is the earliest row of which it is a copy.
    originals = about["group"].cast(pl.Int64).fill_null(pl.int_range(len(about), eager=True))
    rows, original = np.unique(originals.to_numpy(), return_inverse=True)
    stratify = data.target.task == "classification"
    return splits.random_folds(data.y[rows], stratify, count, settings.seed)[original]


def train_on_folds(
    data: TrainingData, folds: Ints, metric: Metric, settings: FitSettings, listener: Listener
) -> TrainedPool | None:
    models = resolve_models(settings.preset, settings.models)
    if data.schema.texts and settings.models is None:
        models += resolve_models(settings.preset, PRESETS[settings.preset].for_text)
    if data.series is not None:
        models += (ModelSpec(RECENT_LEVEL, RECENT_LEVEL, {}),)
    models = constrained(models, data, metric.positive, named=settings.models is not None)
    brought = data.brought.names if data.brought else []
    if not models and not brought:
        raise InputError(
            f"There is no model to fit: {option_name('models', 'none')} is for "
            "`tabthink fit --predictions FILE`."
        )
    for model in models:
        if model.name in brought:
            raise InputError(
                f"The predictions file has a model {model.name!r}, and so has the pool. Rename "
                "its columns, or leave that model out of --models."
            )
    if not models:
        return None
    classes = len(data.target.classes) if data.target.task == "classification" else 0
    pairs = validated = splits.splits_of(folds)
    if data.order is not None:
        times = data.about["moment"].to_numpy()
        pairs = splits.splits_in_time(folds, times, data.roles.gap, settings.seed)
    pool = PoolSettings(
        settings.preset,
        models,
        settings.seed,
        _time_left(settings),
        unbiased=metric.name == "rmse",
        refit_by=0 if data.order is None else len(validated),
        early=len(pairs) - len(validated),
        trends=() if data.order is None else _trends(data),
    )
    small = settings.jobs is None and len(folds) < _WORTH_WORKERS
    with start_workers(1 if small else settings.jobs, settings.ray) as workers:
        if data.series is not None:
            return _train_on_changes(data, pairs, pool, workers, listener)
        if not classes and any(takes_any_form(model, pool) for model in models):
            scale = choose_scale(data, pairs, metric, pool, workers, listener)
            pool = replace(pool, scale=scale, time_limit=_time_left(settings))
        return train_pool(
            data.features, data.y, classes, pairs, pool, workers, listener, data.weights
        )


def _train_on_changes(
    data: TrainingData,
    pairs: list[splits.Split],
    settings: PoolSettings,
    workers: Workers,
    listener: Listener,
) -> TrainedPool:
    """The models learn each label's change from its series' level, and so start from that level.

    The folds' levels are a whole gap old. A batch that fills the gap has the newest, which are half
    as old on average, so the models that predict learn from those. A whole gap's change would count
    again what such a level already holds, as of a season that has begun.
    """
    assert data.series is not None
    usual = float(np.mean(data.y))
    levels = levels_of(data.features, usual)
    keys, times = data.about["series"], data.about["moment"].to_numpy()
    halved = data.series.model_copy(update={"gap": data.series.gap / 2})
    newer = halved.levels(keys, times, halved.history(keys, times, data.y))
    final = replace(data.features, numeric=np.column_stack([data.features.numeric[:, :-1], newer]))
    refit_on = final, data.y - levels_of(final, usual)
    trained = train_pool(
        data.features,
        data.y - levels,
        0,
        pairs,
        settings,
        workers,
        listener,
        data.weights,
        refit_on,
    )
    return replace(
        trained,
        pool=replace(trained.pool, usual_level=usual),
        held_out=trained.held_out + levels[:, None, None],
        train_predictions=trained.train_predictions + levels[trained.train_rows, None, None],
    )


def _trends(data: TrainingData) -> tuple[int, ...]:
    times = data.about["moment"]
    correlations = (
        pl.select(pl.corr(times, pl.Series(column, nan_to_null=True), method="spearman")).item()
        for column in data.features.numeric.T
    )
    return tuple(n for n, found in enumerate(correlations) if abs(found or 0) > _TRENDING)


def _time_left(settings: FitSettings) -> float | None:
    """The seconds that the pool may still take."""
    if (limit := settings.time_limit) is None:
        return None
    reserve = min(max(_RESERVE_SECONDS, limit * _LEAST_RESERVE), limit * _MOST_RESERVE)
    return max(limit - reserve - (time.monotonic() - settings.started), 0.1)


def _training_rows(
    data: TrainingData, folds: Ints, trained: TrainedPool | None, seen: bool
) -> TrainingRows:
    def with_brought(own: Floats | None) -> Floats:
        parts = [own, data.brought.values if data.brought else None]
        return np.concatenate([part for part in parts if part is not None], axis=1)

    in_sample = trained.in_sample if trained and seen else None
    return TrainingRows(
        data.about.with_columns(fold=pl.Series(folds, dtype=pl.Int32)),
        data.features,
        with_brought(trained.held_out if trained else None),
        None if in_sample is None else with_brought(in_sample),
    )


def _members(
    data: TrainingData,
    training: TrainingRows,
    trained: TrainedPool | None,
    metric: Metric,
    seed: int,
) -> list[MemberCard]:
    def scores(rows: Ints, predictions: Floats) -> list[float | None]:
        y, weights = data.y[rows], weights_of(data.weights, rows)
        return [finite(metric.score(y, each, weights)) for each in predictions.transpose(1, 0, 2)]

    held = sample_held_out(training, seed)  # The rows on which the reasoner is scored.
    validation = iter(scores(held, training.held_out[held]))
    members = []
    if trained is not None:
        own = scores(trained.train_rows, trained.train_predictions)
        members += [
            MemberCard(
                name=name,
                training_score=score,
                validation_score=next(validation),
                seconds=round(trained.seconds[name], 2),
            )
            for name, score in zip(trained.pool.names, own, strict=True)
        ]
    return members + [
        MemberCard(name=name, training_score=None, validation_score=next(validation), brought=True)
        for name in (data.brought.names if data.brought else [])
    ]
