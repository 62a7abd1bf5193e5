"""Trains every model on every fold, and gathers the out-of-fold predictions."""

import math
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....store.base.arrays import Features, Floats, Ints, Weights, weights_of
from ....store.base.errors import InputError
from ....store.base.events import Listener, Notice, Progress, warn
from ...workers.local import Workers
from ...workers.schedule import OUT_OF_TIME, Schedule
from ..inputs import Inputs, Preparation, TargetScale
from ..pool import Pool
from ..presets import PRESETS
from ..registry import IN_OWN_UNITS, KINDS, ModelChoice, ModelSpec, resolve_models
from .fitting import FoldJob, FoldResult, Problem, fit_fold, scheduled
from .folds import Split
from .portfolio import Portfolio, held_out_errors, lengthened, mixture_weights
from .tuning import Tuned, tune

TRAINING_SCORE_ROWS = 1_000
# Short of time, a few well-trained models beat many starved ones.
LEAST_SHARE = 0.3
# A refit takes the place of several folds' models, whose mean would have evened out their luck.
REFITS = 2
_SHARE_BEFORE_REFIT = 0.6
# With fewer rows, one fold is too poor a guide to the models' weights.
_WORTH_SCOUTING = 2_000
_BRIEF = 0.3


@dataclass(frozen=True)
class PoolSettings:
    preset: str = "default"
    models: str | Sequence[ModelChoice | ModelSpec] | None = None
    """None for the preset's."""
    seed: int = 0
    time_limit: float | None = None
    """Seconds of wall time; None for the preset's."""
    scale: TargetScale | None = None
    """For regression, the form in which the built-in models learn the target; None for plain."""
    unbiased: bool = True
    """Whether the labels' mean is wanted, as for RMSE, even from a model of their logarithms."""
    refit_by: int = 0
    """If above 0, new models learn from all rows, as this many of the last splits' models chose."""
    early: int = 0
    """In time, how many of the first splits are of the early rows, and stand for no later batch."""
    trends: tuple[int, ...] = ()
    """The numeric features that grow or fall with time."""


@dataclass(frozen=True)
class TrainedPool:
    """Predictions are [rows, models, classes] float32, or [rows, models, 1] float64."""

    pool: Pool
    held_out: Floats
    """NaN for the rows that no split held out."""
    in_sample: Floats | None
    """For a single split, its models' predictions of every row; otherwise None."""
    train_rows: Ints
    """A sample of the last split's training rows."""
    train_predictions: Floats
    """What that split's models predict for them."""
    seconds: dict[str, float]
    """CPU time by model, tuning included."""
    failures: dict[str, str]
    """Why each model that was left out was."""


def train_pool(
    features: Features,
    y: NDArray[Any],
    n_classes: int,
    splits: Sequence[Split],
    settings: PoolSettings,
    workers: Workers,
    listener: Listener = warn,
    weights: Weights = None,
    refit_on: tuple[Features, Floats] | None = None,
) -> TrainedPool:
    """Train the pool. `n_classes` is 0 for regression; each split is (training, held-out) rows.

    A refit learns from the features and labels of `refit_on`, if those differ from the splits'.
    """
    specs = [
        replace(spec, params=spec.params | {"trends": settings.trends})
        if settings.trends and KINDS[spec.kind].is_network
        else spec
        for spec in resolve_models(settings.preset, settings.models)
    ]
    preset = PRESETS[settings.preset]
    limit = settings.time_limit or preset.time_limit
    deadline = time.monotonic() + (limit or math.inf)
    scale = TargetScale() if n_classes else TargetScale.fit(y)
    problem = Problem(Inputs(features, Preparation.fit(features)), y, n_classes, weights)
    shared, schedule = workers.share(problem), Schedule(workers)
    shown = splits[-1][0]
    sample = np.linspace(0, len(shown) - 1, min(len(shown), TRAINING_SCORE_ROWS)).astype(int)
    shown = shown if len(splits) == 1 else shown[sample]

    chosen = settings.scale or scale
    scales = {spec.name: chosen if takes_any_form(spec, settings) else scale for spec in specs}
    jobs = {s.name: _jobs(s, splits, shown, settings.seed, scales[s.name]) for s in specs}
    end, now = deadline, time.monotonic()
    if settings.refit_by:
        deadline = now + (end - now) * _SHARE_BEFORE_REFIT
    tuned = _tune(shared, jobs, preset.trials, deadline, schedule, listener)
    for name, found in tuned.items():
        jobs[name] = [
            replace(job, spec=replace(job.spec, params=found.params)) for job in jobs[name]
        ]
    first = {name: folds for name, folds in jobs.items() if name not in preset.later} or jobs
    scouting = preset.lengthenings and len(splits) > 2 and len(y) >= _WORTH_SCOUTING
    if scouting and limit is None and not settings.refit_by:
        results, failures = _train_scouted(problem, shared, first, schedule, listener)
    else:
        results, failures = _train(shared, first, deadline, schedule, listener)
    portfolio = Portfolio(
        problem, shared, jobs, results, schedule, deadline, listener, not settings.refit_by
    )
    portfolio.lengthen(preset.lengthenings)
    portfolio.explore(preset.variants, [name for name in jobs if name not in first], settings.seed)

    dtype = np.float32 if n_classes else np.float64
    held_out = np.full((len(y), len(results), max(n_classes, 1)), np.nan, dtype)
    seen = np.empty((len(shown), *held_out.shape[1:]), dtype)
    for index, (name, folds) in enumerate(results.items()):
        seen[:, index] = folds[-1].in_sample
        for (_, rows), fold in zip(splits, folds, strict=True):
            held_out[rows, index] = fold.held_out
        if not n_classes:
            if scales[name].form == "log" and settings.unbiased:
                # A later batch's own labels would correct its level, which no forecast can do.
                known = np.concatenate([rows for _, rows in splits[: settings.early or None]])
                logs, counts = held_out[known, index, 0], weights_of(weights, known)
                scales[name] = _unbiased(scales[name], logs, y[known], counts)
            for values in (held_out, seen):
                values[:, index] = scales[name].restore(values[:, index])
    in_sample = None
    if len(splits) == 1:
        in_sample = held_out.copy()
        in_sample[shown] = seen
        shown, seen = shown[sample], seen[sample]
    seconds = {name: sum(fold.cpu_seconds for fold in folds) for name, folds in results.items()}
    for name in tuned.keys() & seconds.keys():
        seconds[name] += tuned[name].cpu_seconds
    if settings.refit_by:
        guides = {name: folds[-settings.refit_by :] for name, folds in results.items()}
        if refit_on is not None:
            inputs = Inputs(refit_on[0], problem.inputs.preparation)
            shared = workers.share(replace(problem, inputs=inputs, y=refit_on[1]))
        refitted = _refit(shared, len(y), jobs, guides, end, schedule, listener)
        for name in results:
            results[name] = refitted.get(name) or results[name][-1:]
            seconds[name] += sum(fold.cpu_seconds for fold in refitted.get(name, ()))
    else:
        results |= {n: _merged(problem, jobs[n], folds) for n, folds in results.items()}
    members = {name: [m for f in folds for m in f.members] for name, folds in results.items()}
    others = {name: scales[name] for name in members if scales[name] != scale}
    pool = Pool(members, problem.inputs.preparation, scale, n_classes, others)
    return TrainedPool(pool, held_out, in_sample, shown, seen, seconds, failures)


def takes_any_form(spec: ModelSpec, settings: PoolSettings) -> bool:
    """An average of labels is already their mean; one of logarithms would miss the large ones."""
    return spec.kind not in IN_OWN_UNITS and not (settings.unbiased and KINDS[spec.kind].averages)


def _merged(problem: Problem, jobs: list[FoldJob], folds: list[FoldResult]) -> list[FoldResult]:
    """The folds of KNN would search the same rows again and again: make them one search."""
    job, rows = jobs[0], np.arange(len(problem.y))
    kinds = [member.kind for fold in folds for member in fold.members]
    if len(folds) < 2 or kinds != ["knn"] * len(folds) or len(rows) > job.spec.params["rows"]:
        return folds
    k, fading = (float(np.mean([f.choices[name] for f in folds])) for name in ("k", "fading"))
    growth = len(rows) / np.mean([len(each.train_rows) for each in jobs])
    params = job.spec.params | {"k": float(k * growth), "fading": fading}
    whole = FoldJob(replace(job.spec, params=params), rows, rows[:0], rows[:0], job.seed, job.scale)
    return [fit_fold(problem, whole)]


def _unbiased(scale: TargetScale, predicted: Floats, y: Floats, weights: Weights) -> TargetScale:
    """The scale under which held-out predictions of logarithms have the labels' mean."""
    wanted, found = (
        np.average(values + scale.shift, weights=weights)
        for values in (y, scale.restore(predicted))
    )
    return replace(scale, factor=float(wanted / found))


def _jobs(
    spec: ModelSpec, splits: Sequence[Split], shown: Ints, seed: int, scale: TargetScale
) -> list[FoldJob]:
    # Seeded by name, so that a model trains the same whatever else is in the pool.
    entropy = [seed % 2**64, zlib.crc32(spec.name.encode())]
    seeds = np.random.SeedSequence(entropy).generate_state(len(splits)) >> 1
    return [
        FoldJob(
            spec,
            train,
            held_out,
            shown if fold == len(splits) - 1 else shown[:0],
            int(seeds[fold]),
            scale,
        )
        for fold, (train, held_out) in enumerate(splits)
    ]


def _in_order(jobs: dict[str, list[FoldJob]]) -> list[list[FoldJob]]:
    """Users' estimators first, as nothing can hurry them; then the catalogue's order of worth."""
    order = ["estimator", *KINDS]
    return sorted(jobs.values(), key=lambda folds: order.index(folds[0].spec.kind))


def _tune(
    problem: Problem,
    jobs: dict[str, list[FoldJob]],
    trials: int,
    deadline: float,
    schedule: Schedule,
    listener: Listener,
) -> dict[str, Tuned]:
    """Search each model's parameters on its last split, in part of the time that is left."""
    searched = [folds for folds in _in_order(jobs) if KINDS[folds[0].spec.kind].space]
    if not trials or not searched:
        return {}
    tasks = []
    for *_, last in searched:
        job = replace(last, shown_rows=last.shown_rows[:0])
        tasks.append(scheduled(job, tune, problem, job, trials))
    now, share = time.monotonic(), 0.75 if len(searched[0]) == 1 else 0.45
    tuned = {}
    listener(Progress("Tuning", 0, len(tasks)))
    for done, (task, result) in enumerate(schedule.run(tasks, now + (deadline - now) * share), 1):
        if result is not None:
            tuned[task.model] = result
        listener(Progress("Tuning", done, len(tasks), task.model))
    counts = ", ".join(f"{name} {tuned[name].trials}" for name in jobs if name in tuned)
    listener(Notice(f"Tuning trials, of at most {trials} each: {counts or 'none'}."))
    return tuned


def _refit(
    problem: Problem,
    rows: int,
    jobs: dict[str, list[FoldJob]],
    guides: dict[str, list[FoldResult]],
    deadline: float,
    schedule: Schedule,
    listener: Listener,
) -> dict[str, list[FoldResult]]:
    """Train each model on every row. With none left to stop by, it does as its guides chose.

    It takes the most that any chose: it has more rows, and a shift in time stops a fold too soon.
    """
    everything, tasks = np.arange(rows), []
    for folds in _in_order({name: jobs[name] for name in guides}):
        spec = folds[0].spec
        chosen = [fold.choices for fold in guides[spec.name] if fold.choices]
        most = {key: max(each[key] for each in chosen) for key in next(iter(chosen), {})}
        spec = replace(spec, params=spec.params | most)
        for fold in folds[: REFITS if KINDS[spec.kind].is_network else 1]:
            job = FoldJob(spec, everything, everything[:0], everything[:0], fold.seed, fold.scale)
            tasks.append(scheduled(job, fit_fold, problem, job))
    refitted: dict[str, list[FoldResult]] = {}
    ended = {}
    for task, result in schedule.run(tasks, deadline):
        ended[task] = result
        listener(Progress("Training on all rows", len(ended), len(tasks), task.model))
    for task in tasks:
        if ended[task] is not None:
            refitted.setdefault(task.model, []).append(ended[task])
    for name in (name for name in guides if name not in refitted):
        text = f"{name} has not learned from the newest rows ({schedule.failures[name]})."
        listener(Notice(text, "warning"))
    return refitted


def _train_scouted(
    problem: Problem,
    shared: Problem,
    jobs: dict[str, list[FoldJob]],
    schedule: Schedule,
    listener: Listener,
) -> tuple[dict[str, list[FoldResult]], dict[str, str]]:
    """The last fold goes first. A network that earns no weight there trains briefly on the rest."""
    last = {name: folds[-1:] for name, folds in jobs.items()}
    scouts, failures = _train(shared, last, math.inf, schedule, listener)
    errors = {name: held_out_errors(problem, last[name], scouts[name]) for name in scouts}
    rest = {}
    for name, weight in mixture_weights(errors).items():
        spec = jobs[name][0].spec
        if weight == 0 and KINDS[spec.kind].is_network:
            spec = replace(spec, params=lengthened(spec.params, _BRIEF))
        rest[name] = [replace(job, spec=spec) for job in jobs[name][:-1]]
    results, later_failures = _train(shared, rest, math.inf, schedule, listener)
    return {name: results[name] + scouts[name] for name in results}, failures | later_failures


def _train(
    problem: Problem,
    jobs: dict[str, list[FoldJob]],
    deadline: float,
    schedule: Schedule,
    listener: Listener,
) -> tuple[dict[str, list[FoldResult]], dict[str, str]]:
    """The folds of each model that finished them all, and why the others did not."""
    tasks = [scheduled(job, fit_fold, problem, job) for folds in _in_order(jobs) for job in folds]
    ended = {}
    if tasks:
        listener(Progress("Training", 0, len(tasks)))
    for task, result in schedule.run(tasks, deadline, least_share=LEAST_SHARE):
        ended[task] = result
        listener(Progress("Training", len(ended), len(tasks), task.model))
    failures = {name: schedule.failures[name] for name in jobs if name in schedule.failures}
    if jobs and len(failures) == len(jobs):
        causes = "; ".join(f"{name}: {cause}" for name, cause in failures.items())
        raise InputError(f"No model could be trained ({causes}).")
    if late := [name for name, cause in failures.items() if cause == OUT_OF_TIME]:
        listener(Notice(f"The time limit left no room for {', '.join(late)}.", "warning"))
    for name, cause in failures.items():
        if cause != OUT_OF_TIME:
            listener(Notice(f"{name} failed and is left out ({cause}).", "warning"))
    results = {
        name: [ended[task] for task in tasks if task.model == name]
        for name in jobs
        if name not in failures
    }
    return results, failures
