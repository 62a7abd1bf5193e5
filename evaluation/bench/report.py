"""What a benchmark's trials add up to, for each task."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ...store.base.arrays import Floats, Task
from ...tools.metrics import METRICS
from ..leaderboard.methods import TABTHINK, WITH_LLM, kind_of
from .folder import Trial
from .plan import BASE
from .ranks import Ranking, rank_methods


@dataclass(frozen=True)
class Swept:
    """tabthink under one variant; with its LLM, if it has one."""

    variant: str
    mean_score: float
    wins: int
    """The data sets on which it beats the base."""
    losses: int
    hard_share: float
    calls: int
    tokens: int
    cost: float | None


@dataclass(frozen=True)
class TaskReport:
    task: Task
    metric: str
    scores: dict[str, dict[str, float]]
    """By data set and method, the mean over the seeds."""
    hard_shares: dict[str, float]
    mean_scores: dict[str, float]
    """Over the data sets; for an error, whose unit differs between them, the geometric mean."""
    ranking: Ranking
    unranked: list[str]
    """The methods that some trial lacks."""
    sweeps: list[Swept]


@dataclass(frozen=True)
class BenchReport:
    out: str
    seeds: int
    trials: int
    reused: int
    fallbacks: int
    skipped: dict[str, str]
    tasks: list[TaskReport]
    files: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """What `bench --json` prints."""
        fields = asdict(self)
        tasks = {task.pop("task"): {**task.pop("ranking"), **task} for task in fields.pop("tasks")}
        return {**fields, "tasks": tasks}


def task_reports(trials: Sequence[Trial]) -> list[TaskReport]:
    reports = []
    for task in sorted({trial.task for trial in trials}):
        # An undefined score, as AUC is on one class, cannot be averaged.
        own = [t for t in trials if t.task == task and np.isfinite(t.score(TABTHINK))]
        if own:
            reports.append(_report(own))
    return reports


def results_table(trials: Sequence[Trial]) -> pl.DataFrame:
    """A row for each trial and method."""
    rows = [
        {
            **trial.model_dump(include={"data_set", "seed", "variant", "task", "metric"}),
            "method": method,
            "score": trial.score(method),
            "hard_score": trial.hard_scores[method],
            **trial.model_dump(include={"rows", "hard_share", "pool_seconds"}),
            **metrics,
        }
        for trial in trials
        for method, metrics in trial.metrics.items()
    ]
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)


def _report(trials: list[Trial]) -> TaskReport:
    base, metric = [trial for trial in trials if trial.variant == BASE], trials[0].metric
    seen = list(dict.fromkeys(method for trial in base for method in trial.metrics))
    methods = [method for method in seen if all(method in trial.metrics for trial in base)]
    by_set = _by_data_set(base)
    scores = np.column_stack([_mean_over_seeds(base, method) for method in methods])
    ranked = [n for n, method in enumerate(methods) if kind_of(method) not in ("ablation", "naive")]
    variants = list(dict.fromkeys(trial.variant for trial in trials))
    return TaskReport(
        task=trials[0].task,
        metric=metric,
        scores={
            name: dict(zip(methods, row, strict=True))
            for name, row in zip(by_set, scores.tolist(), strict=True)
        },
        hard_shares={name: _hard_share(own) for name, own in by_set.items()},
        mean_scores={m: _mean(each, metric) for m, each in zip(methods, scores.T, strict=True)},
        ranking=rank_methods([methods[n] for n in ranked], _losses(scores[:, ranked], metric)),
        unranked=[method for method in seen if method not in methods],
        sweeps=[_swept([t for t in trials if t.variant == name], base) for name in variants],
    )


def _swept(trials: list[Trial], base: list[Trial]) -> Swept:
    metric, method = base[0].metric, WITH_LLM if WITH_LLM in base[0].metrics else TABTHINK
    scores = _mean_over_seeds(trials, method)
    change = _losses(scores, metric) - _losses(_mean_over_seeds(base, method), metric)
    usages = [trial.usage for trial in trials if trial.usage is not None]
    costs = [usage.cost for usage in usages if usage.cost is not None]
    return Swept(
        variant=trials[0].variant,
        mean_score=_mean(scores, metric),
        wins=int((change < 0).sum()),
        losses=int((change > 0).sum()),
        hard_share=_hard_share(trials),
        calls=sum(usage.calls for usage in usages),
        tokens=sum(usage.input_tokens + usage.output_tokens for usage in usages),
        cost=sum(costs) if costs else None,
    )


def _by_data_set(trials: list[Trial]) -> dict[str, list[Trial]]:
    names = dict.fromkeys(trial.data_set for trial in trials)
    return {name: [trial for trial in trials if trial.data_set == name] for name in names}


def _mean_over_seeds(trials: list[Trial], method: str) -> Floats:
    return np.array(
        [np.mean([t.score(method) for t in own]) for own in _by_data_set(trials).values()]
    )


def _hard_share(trials: list[Trial]) -> float:
    return float(np.mean([trial.hard_share for trial in trials]))


def _losses(scores: Floats, metric: str) -> Floats:
    """Errors are compared by their ratios. Rounding keeps a tie a tie."""
    higher = METRICS[metric].higher_is_better
    return np.round(-scores if higher else np.log(np.maximum(scores, 1e-300)), 12)


def _mean(scores: Floats, metric: str) -> float:
    if METRICS[metric].higher_is_better:
        return float(scores.mean())
    return float(np.exp(np.log(scores).mean())) if scores.all() else 0.0
