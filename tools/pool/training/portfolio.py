"""Spending training time where it pays, once the held-out rows have shown where that is.

A model that has weight and was still improving trains again, for longer. With time to spare,
variants of the models that have weight follow, and each stays only if its held-out error says so.
"""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....store.base.arrays import Floats, weights_of
from ....store.base.events import Listener, Progress
from ...workers.schedule import Schedule
from ..catalog import Between
from ..mixture import best_mixture, error_products
from ..model import as_columns
from ..registry import KINDS
from .fitting import FoldJob, FoldResult, Problem, fit_fold, scheduled

Params = dict[str, Any]

# The parameters that say how long a model trains.
_LENGTHS = ("rounds", "steps", "epochs")
# The share of its error that a model must have lost in the second half of its training.
_STILL_IMPROVING = 0.3
_LEAST_WEIGHT = 0.2
_LONGER = 3
_MOST_VARIANTS = 4
# A variant starts only if it is expected to take under this share of the time left.
_FITS = 0.8


def lengthened(params: Mapping[str, Any], factor: float) -> Params:
    return {**params, **{n: math.ceil(params[n] * factor) for n in _LENGTHS if n in params}}


def held_out_errors(
    problem: Problem, jobs: Sequence[FoldJob], results: Sequence[FoldResult]
) -> Floats:
    """[rows, classes or 1] of one model, in the target's units and allowing for rows' weights."""
    rows = np.concatenate([job.held_out_rows for job in jobs])
    predicted, y = np.concatenate([result.held_out for result in results]), problem.y[rows]
    if problem.n_classes:
        errors = predicted - as_columns(y, problem.n_classes)
    else:
        peak = float(np.abs(y).max()) or 1.0
        errors = jobs[0].scale.restore(predicted) / peak - y[:, None] / peak
    weights = weights_of(problem.weights, rows)
    return errors if weights is None else errors * np.sqrt(weights)[:, None]


def mixture_weights(errors: Mapping[str, Floats]) -> dict[str, float]:
    stacked = np.stack(list(errors.values()), axis=1)
    weights = best_mixture(error_products(stacked), pull=20 / len(stacked))
    return dict(zip(errors, weights.tolist(), strict=True))


@dataclass
class Portfolio:
    """Changes `jobs` and `results` in place, each of which has a model's folds by its name."""

    problem: Problem
    shared: Problem
    """The same, as the workers know it."""
    jobs: dict[str, list[FoldJob]]
    results: dict[str, list[FoldResult]]
    schedule: Schedule
    deadline: float
    listener: Listener
    averaging: bool
    """Whether a variant may join the model, or only take its place."""

    def lengthen(self, times: int) -> None:
        for _ in range(times):
            weights = self._weights()
            going_on = [
                name
                for name in sorted(weights, key=lambda name: -weights[name])
                if weights[name] >= _LEAST_WEIGHT
                and np.mean([fold.late_gain for fold in self.results[name]]) >= _STILL_IMPROVING
            ]
            tried = [self._try(n, lengthened(self._params(n), _LONGER), 0) for n in going_on]
            if not any(tried):
                return

    def explore(self, attempts: int, later: Sequence[str], seed: int) -> None:
        """Try up to so many variants. `later` are models that have not been trained yet."""
        variants = self._variants(later, np.random.default_rng(seed % 2**64))
        for number, (name, params) in zip(range(1, attempts + 1), variants, strict=False):
            self._try(name, params, number)

    def _variants(
        self, later: Sequence[str], random: np.random.Generator
    ) -> Iterator[tuple[str, Params]]:
        """First what seldom fails: the same models, more slowly. Then others, drawn by weight."""
        weights = {n: w for n, w in self._weights().items() if KINDS[self._kind(n)].space}
        for name in sorted(weights, key=lambda name: -weights[name]):
            if weights[name] >= _LEAST_WEIGHT / 2:
                params = lengthened(self._params(name), 2)
                if "rounds" in params:
                    slow = params["learning_rate"] / 2
                    params |= {"learning_rate": slow, "patience": 2 * params["patience"]}
                yield name, params
        for name in later:
            yield name, self._params(name)
        while weights := {n: w for n, w in self._weights().items() if KINDS[self._kind(n)].space}:
            chances = np.array(list(weights.values())) + 0.02
            name = list(weights)[random.choice(len(chances), p=chances / chances.sum())]
            spans = KINDS[self._kind(name)].space.items()
            drawn = {key: _draw(span, random) for key, span in spans if random.random() < 0.4}
            yield name, self._params(name) | drawn

    def _try(self, name: str, params: Params, number: int) -> bool:
        """Train a variant on every fold, and keep the best of the old, the new and their mean."""
        if self._expected_seconds(name, params) > _FITS * (self.deadline - time.monotonic()):
            return False
        jobs = [
            replace(job, spec=replace(job.spec, params=params), seed=(job.seed + number) % 2**31)
            for job in self.jobs[name]
        ]
        tasks, ended = [scheduled(job, fit_fold, self.shared, job) for job in jobs], {}
        for task, result in self.schedule.run(tasks, self.deadline):
            ended[task] = result
            self.listener(Progress("Training further", len(ended), len(tasks), name))
        new = [ended[task] for task in tasks]
        if None in new:
            return False
        old = self.results.get(name)
        choices = [new] if old is None else [old, new]
        if old and self.averaging and len(old[0].members) < _MOST_VARIANTS:
            choices.append(list(map(_averaged, old, new)))
        best = min(choices, key=lambda folds: float(np.square(self._errors(name, folds)).sum()))
        spent = [fold.cpu_seconds for fold in new]
        if old is not None:
            spent = [seconds + fold.cpu_seconds for seconds, fold in zip(spent, old, strict=True)]
        self.results[name] = [replace(f, cpu_seconds=s) for f, s in zip(best, spent, strict=True)]
        if best is new:
            self.jobs[name] = jobs
        return best is not old

    def _expected_seconds(self, name: str, params: Params) -> float:
        """From the time that the model's present form took, or else another model's."""
        like = name if name in self.results else max(self.results, key=self._cost)
        now, factor = self._params(name), self._cost(name) / self._cost(like)
        for key, power in (("rounds", 1), ("steps", 1), ("blocks", 1), ("width", 1.5)):
            factor *= (params[key] / now[key]) ** power if key in now else 1
        folds = self.results[like]
        rounds = math.ceil(len(folds) / self.schedule.workers)
        return factor * rounds * float(np.mean([fold.seconds for fold in folds]))

    def _weights(self) -> dict[str, float]:
        return mixture_weights({n: self._errors(n, folds) for n, folds in self.results.items()})

    def _errors(self, name: str, folds: Sequence[FoldResult]) -> Floats:
        return held_out_errors(self.problem, self.jobs[name], folds)

    def _params(self, name: str) -> Params:
        return self.jobs[name][0].spec.params

    def _kind(self, name: str) -> str:
        return self.jobs[name][0].spec.kind

    def _cost(self, name: str) -> float:
        return KINDS[self._kind(name)].cost


def _averaged(old: FoldResult, new: FoldResult) -> FoldResult:
    share = 1 / (len(old.members) + 1)
    return replace(
        old,
        members=(*old.members, *new.members),
        held_out=(1 - share) * old.held_out + share * new.held_out,
        in_sample=(1 - share) * old.in_sample + share * new.in_sample,
        late_gain=0.0,
    )


def _draw(span: Between | tuple[Any, ...], random: np.random.Generator) -> Any:
    if isinstance(span, tuple):
        return span[random.integers(len(span))]
    if span.low > 0:
        value = math.exp(random.uniform(math.log(span.low), math.log(span.high)))
    else:
        value = random.uniform(span.low, span.high)
    return round(value) if isinstance(span.high, int) else value
