"""The task that searches one model's parameters with Optuna."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....store.base.arrays import Floats, weights_of
from ..catalog import CATALOG, Between
from ..registry import model_class
from .fitting import FoldJob, Problem, fit_fold


@dataclass(frozen=True)
class Tuned:
    params: dict[str, Any]
    trials: int
    cpu_seconds: float


def tune(problem: Problem, job: FoldJob, trials: int, seconds: float = math.inf) -> Tuned:
    """The parameters with the least loss on the job's held-out rows. The defaults go first."""
    import optuna

    deadline, started = time.monotonic() + seconds, time.thread_time()
    model_class(job.spec.kind)
    space, given = CATALOG[job.spec.kind].space, job.spec.params
    best, least, done, last_took = given, math.inf, 0, 0.0
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(seed=job.seed, n_startup_trials=6)
        study = optuna.create_study(sampler=sampler)
        study.enqueue_trial({name: given[name] for name in space})
        while done < trials and (left := deadline - time.monotonic()) > last_took:
            trial = study.ask()
            params = given | {name: _suggest(trial, name, span) for name, span in space.items()}
            try:
                result = fit_fold(
                    problem, replace(job, spec=replace(job.spec, params=params)), left
                )
                loss = _loss(problem, job, result.held_out)
            except Exception:
                # A failure that every trial shares is reported when the folds are trained.
                loss = math.inf
            study.tell(trial, loss)
            if loss < least:
                best, least = params, loss
            done += 1
            last_took = left - (deadline - time.monotonic()) if math.isfinite(left) else 0.0
    finally:
        optuna.logging.set_verbosity(verbosity)
    return Tuned(best, done, time.thread_time() - started)


def _suggest(trial: Any, name: str, span: Between | tuple[Any, ...]) -> Any:
    if isinstance(span, tuple):
        return trial.suggest_categorical(name, span)
    suggest = trial.suggest_int if isinstance(span.high, int) else trial.suggest_float
    return suggest(name, span.low, span.high, log=span.low > 0)


def _loss(problem: Problem, job: FoldJob, predicted: Floats) -> float:
    y = problem.y[job.held_out_rows]
    if problem.n_classes:
        losses = -np.log(predicted[np.arange(len(y)), y] + 1e-3)
    else:
        losses = np.square(predicted[:, 0] - job.scale.standardize(y))
    return float(np.average(losses, weights=weights_of(problem.weights, job.held_out_rows)))
