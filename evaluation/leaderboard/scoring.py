"""From every method's predictions to a leaderboard."""

import math
from dataclasses import replace

import numpy as np

from ...store.base.arrays import Bools, Floats
from ...tools.metrics import METRICS, r2
from ...tools.threshold import choose_classes, parse_threshold
from .bootstrap import Bootstrap, interval
from .diagnostics import Diagnostics, diagnose
from .leaderboard import Entry, Leaderboard
from .methods import TABTHINK, WITH_LLM, kind_of
from .outcomes import Outcomes

_OF_DECISIONS = ("accuracy", "balanced_accuracy", "f1")
_KIND_ORDER = ("tabthink", "baseline", "model", "ablation")


def score_outcomes(outcomes: Outcomes, threshold: str | None = None) -> Leaderboard:
    """`threshold` is CLASS=P, and moves every method's decisions alike."""
    scorer, metric = _Scorer(outcomes, threshold), METRICS[outcomes.model.metric]
    entries = [scorer.entry(method) for method in outcomes.predictions]
    return Leaderboard(
        target=outcomes.model.target.name,
        task=metric.task,
        metric=metric.name,
        higher_is_better=metric.higher_is_better,
        rows=len(outcomes.y),
        hard_rows=int(outcomes.hard.sum()),
        entries=_ranked(entries, metric.higher_is_better),
        diagnostics=scorer.diagnostics(WITH_LLM if outcomes.llm else TABTHINK),
        cross_fitted=outcomes.cross_fitted,
        threshold=threshold,
        llm=outcomes.llm,
        fallbacks=outcomes.fallbacks,
    )


def comparable(score: float) -> float:
    """Without the last digits, in which two sums of the same predictions may differ."""
    return float(f"{score:.12g}")


class _Scorer:
    def __init__(self, outcomes: Outcomes, threshold: str | None) -> None:
        self._outcomes, self._y, self._model = outcomes, outcomes.y, outcomes.model
        self._threshold = parse_threshold(threshold, self._model.target)
        self._bootstrap = Bootstrap(outcomes.y, outcomes.groups)
        own = outcomes.predictions[TABTHINK]
        self._own_errors = self._errors(self._decisions(own))
        self._own_score, self._own_draws = self._resample(own, self._decisions(own))

    def entry(self, method: str) -> Entry:
        values = self._outcomes.predictions[method]
        decisions = self._decisions(values)
        metrics, errors = self._metrics(values, decisions, slice(None)), self._errors(decisions)
        score, draws = self._resample(values, decisions)
        return Entry(
            name=method,
            kind=kind_of(method),
            rank=None,
            score=metrics[self._model.metric],
            interval=interval(draws),
            difference=score - self._own_score,
            difference_interval=interval(draws - self._own_draws),
            fixed=int((errors < self._own_errors).sum()),
            broken=int((errors > self._own_errors).sum()),
            metrics=metrics,
            hard_metrics=self._metrics(values, decisions, self._outcomes.hard),
        )

    def diagnostics(self, method: str) -> Diagnostics | None:
        classes = self._model.target.classes
        if self._model.target.task == "regression":
            return None
        values = self._outcomes.predictions[method]
        positive = self._threshold[0] if self._threshold else 1 if len(classes) == 2 else None
        return diagnose(self._y, values, choose_classes(values, self._threshold), classes, positive)

    def _decisions(self, values: Floats) -> Floats:
        """What the metrics that count right answers are given, in place of the probabilities."""
        if self._threshold is None:
            return values
        return np.eye(values.shape[1], dtype=np.float16)[choose_classes(values, self._threshold)]

    def _errors(self, decisions: Floats) -> Floats:
        if self._model.target.task == "regression":
            return np.abs(decisions[:, 0] - self._y)
        return np.asarray(decisions.argmax(axis=1) != self._y)

    def _resample(self, values: Floats, decisions: Floats) -> tuple[float, Floats]:
        metric = self._model.metric
        return self._bootstrap.scores(metric, decisions if metric in _OF_DECISIONS else values)

    def _metrics(self, values: Floats, decisions: Floats, rows: Bools | slice) -> dict[str, float]:
        task, y = self._model.target.task, self._y[rows]
        scores = {name: metric.score for name, metric in METRICS.items() if metric.task == task}
        if task == "regression":
            scores["r2"] = r2
        if not len(y):
            return dict.fromkeys(scores, math.nan)
        values, decisions = values[rows], decisions[rows]
        return {
            name: score(y, decisions if name in _OF_DECISIONS else values)
            for name, score in scores.items()
        }


def _ranked(entries: list[Entry], higher_is_better: bool) -> list[Entry]:
    def loss(entry: Entry) -> float:
        if math.isnan(entry.score):
            return math.inf
        return comparable(-entry.score if higher_is_better else entry.score)

    rivals = [entry for entry in entries if entry.kind != "ablation"]
    rivals.sort(key=lambda entry: (loss(entry), _KIND_ORDER.index(entry.kind)))
    losses = [loss(entry) for entry in rivals]
    ranked = [replace(entry, rank=losses.index(loss(entry)) + 1) for entry in rivals]
    return ranked + [entry for entry in entries if entry.kind == "ablation"]
