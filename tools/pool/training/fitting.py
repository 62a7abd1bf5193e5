"""The task that a worker runs: one model on one fold."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....store.base.arrays import Floats, Ints, Weights, weights_of
from ...workers.schedule import ScheduledTask
from ..fold_model import FoldModel
from ..inputs import Inputs, TargetScale
from ..model import Compilable, Fold, Validated
from ..pool import CHUNK_ROWS
from ..registry import IN_OWN_UNITS, KINDS, ModelSpec, model_class
from ..threads import one_thread

STOPPING_ROWS = 20_000
# The rest of a task's time is for predicting its held-out rows and for storing the model.
TRAINING_SHARE = 0.8


@dataclass(frozen=True)
class Problem:
    """What every task of a fit shares."""

    inputs: Inputs
    y: NDArray[Any]
    n_classes: int
    weights: Weights = None


@dataclass(frozen=True)
class FoldJob:
    spec: ModelSpec
    train_rows: Ints
    held_out_rows: Ints
    shown_rows: Ints
    """Training rows whose in-sample predictions are wanted."""
    seed: int
    scale: TargetScale


@dataclass(frozen=True)
class FoldResult:
    members: tuple[FoldModel, ...]
    """One, unless the predictions are the mean of several variants'."""
    held_out: Floats
    in_sample: Floats
    """Like `held_out`: probabilities, or standardised numbers."""
    cpu_seconds: float
    choices: dict[str, float]
    seconds: float
    """The wall time of training and predicting."""
    late_gain: float
    """If it was improving to the end, the share of its error that it lost in the second half."""


def scheduled(job: FoldJob, function: Callable[..., Any], *arguments: Any) -> ScheduledTask:
    kind = KINDS[job.spec.kind]
    return ScheduledTask(job.spec.name, function, arguments, kind.cost, kind.is_network)


def fit_fold(problem: Problem, job: FoldJob, seconds: float = math.inf) -> FoldResult:
    """Train for at most about `seconds`, and predict the held-out rows."""
    # A library's import is everyone's cost, and must not starve the fold that happens to be first.
    model_class(job.spec.kind)
    began = time.monotonic()
    deadline = began + seconds * TRAINING_SHARE
    fold, classes = _make_fold(problem, job, deadline)
    kind, params = job.spec.kind, job.spec.params
    if fold.y.min() == fold.y.max() or (kind != "estimator" and _never_varies(fold.train.table)):
        kind = "constant"
    elif kind in IN_OWN_UNITS:
        params = params | {"scale": job.scale, "y": problem.y[job.train_rows]}
    with one_thread(kind), warnings.catch_warnings():
        started = time.thread_time()
        if job.spec.kind != "estimator":
            warnings.simplefilter("ignore")
        model = model_class(kind).fit(fold, params)
        stored = model.to_bytes() if KINDS[kind].suffix else None
    choices = model.choices() if isinstance(model, Validated) else {}
    forest = model.compiled() if isinstance(model, Compilable) else None
    member = FoldModel(kind, classes, stored, None if KINDS[kind].frozen else model, forest)
    held_out = _predict(member, problem, job.held_out_rows)
    in_sample = _predict(member, problem, job.shown_rows)
    if stored is not None:
        # A booster would hold on to its training data.
        member.loaded = None
    cpu, wall = time.thread_time() - started, time.monotonic() - began
    return FoldResult((member,), held_out, in_sample, cpu, choices, wall, _late_gain(fold.curve))


def _late_gain(curve: list[float]) -> float:
    if len(curve) < 4 or min(curve) <= 0 or len(curve) - np.argmin(curve) > 2 + len(curve) // 25:
        return 0.0
    return 1 - min(curve) / min(curve[: len(curve) // 2])


def _make_fold(problem: Problem, job: FoldJob, deadline: float) -> tuple[Fold, list[int]]:
    train, valid = job.train_rows, job.held_out_rows
    if problem.n_classes:
        classes = np.unique(problem.y[train])
        valid = valid[np.isin(problem.y[valid], classes)]
        y = np.searchsorted(classes, problem.y)
    else:
        classes, y = np.empty(0, int), job.scale.standardize(problem.y).astype(np.float32)
    if not len(valid):
        valid = train
    if len(valid) > STOPPING_ROWS:
        valid = np.sort(np.random.default_rng(job.seed).choice(valid, STOPPING_ROWS, replace=False))
    fold = Fold(
        problem.inputs.take(train),
        y[train],
        problem.inputs.take(valid),
        y[valid],
        len(classes),
        job.seed,
        deadline,
        weights_of(problem.weights, train),
        weights_of(problem.weights, valid),
        job.scale.form == "poisson",
    )
    return fold, classes.tolist()


def _never_varies(table: Floats) -> bool:
    return all((column == column[0]).all() or np.isnan(column).all() for column in table.T)


def _predict(member: FoldModel, problem: Problem, rows: Ints) -> Floats:
    predicted = np.empty((len(rows), max(problem.n_classes, 1)))
    for start in range(0, len(rows), CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        predicted[chunk] = member.predict(problem.inputs.take(rows[chunk]), problem.n_classes)
    if not np.isfinite(predicted).all():
        raise ValueError("its predictions are not finite")
    return predicted
