"""Fitting a model: the pool on folds, and then the reasoner on what the pool did there."""

import time

import numpy as np
import polars as pl

from ...store.base.arrays import Floats, Ints, Labels
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice
from ...store.base.wording import option_name
from ...tools.giveaways import find_giveaways
from ...tools.metrics import Metric, choose_metric
from ...tools.pool.presets import PRESETS
from ...tools.pool.registry import resolve_models
from ...tools.pool.training import folds as splits
from ...tools.pool.training.cross_validation import PoolSettings, TrainedPool, train_pool
from ...tools.workers.local import start_workers
from .calibration import calibrate, finite
from .held_out import sample_held_out
from .in_sample import warn_of_in_sample
from .model import FittedModel, MemberCard, PoolCard, TrainingRows
from .settings import FitSettings
from .training_data import TrainingData

# Below this many rows, starting worker processes takes longer than it saves.
_WORTH_WORKERS = 300
_FEW_ROWS = 250
# What a time limit keeps for the neighbours, the reasoner, saving and the features' importance.
_RESERVE_SECONDS = 6.0
_LEAST_RESERVE, _MOST_RESERVE = 0.05, 0.25


def train(data: TrainingData, settings: FitSettings, listener: Listener) -> FittedModel:
    metric = choose_metric(settings.metric, data.target.task)
    _warn_of_giveaways(data, listener)
    if len(data.about) < _FEW_ROWS:
        text = (
            "With so few rows the validation scores are optimistic, since each model stops "
            "training when it does best on the fold that scores it."
        )
        listener(Notice(text))
    folds = _folds(data, settings)
    trained = _train_pool(data, folds, settings, listener)
    training = _training_rows(data, folds, trained, PRESETS[settings.preset].in_sample_evidence)
    members = _members(data, training, trained, metric, settings.seed)
    if data.brought is not None:
        warn_of_in_sample(training, members, settings.seed, listener)
    facts = PoolCard(
        target=data.target,
        features=data.schema,
        id_column=data.id_column,
        group_column=data.group_column,
        order=data.order,
        preset=settings.preset,
        members=members,
        text_file=data.text_file,
        failures=dict(trained.failures) if trained else {},
    )
    return calibrate(facts, training, trained.pool if trained else None, settings)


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


def _train_pool(
    data: TrainingData, folds: Ints, settings: FitSettings, listener: Listener
) -> TrainedPool | None:
    models = resolve_models(settings.preset, settings.models)
    if data.schema.texts and settings.models is None:
        models += resolve_models(settings.preset, PRESETS[settings.preset].for_text)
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
    limit = settings.time_limit
    if limit is not None:
        reserve = min(max(_RESERVE_SECONDS, limit * _LEAST_RESERVE), limit * _MOST_RESERVE)
        limit = max(limit - reserve - (time.monotonic() - settings.started), 0.1)
    small = settings.jobs is None and len(folds) < _WORTH_WORKERS
    with start_workers(1 if small else settings.jobs, settings.ray) as workers:
        return train_pool(
            data.features,
            data.y,
            len(data.target.classes) if data.target.task == "classification" else 0,
            splits.splits_of(folds, ordered=data.order is not None),
            PoolSettings(settings.preset, models, settings.seed, limit),
            workers,
            listener,
        )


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
    def scores(y: Labels, predictions: Floats) -> list[float | None]:
        return [finite(metric.score(y, each)) for each in predictions.transpose(1, 0, 2)]

    held = sample_held_out(training, seed)  # The rows on which the reasoner is scored.
    validation = iter(scores(data.y[held], training.held_out[held]))
    members = []
    if trained is not None:
        own = scores(data.y[trained.train_rows], trained.train_predictions)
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
