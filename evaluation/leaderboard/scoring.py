"""From every method's predictions to a leaderboard."""

import math
from dataclasses import replace

import numpy as np

from ...store.base.arrays import Floats, Ints, Labels, Weights, weights_of
from ...tools.metrics import METRICS, precision_and_recall, r2
from ...tools.threshold import choose_classes, parse_threshold
from .bootstrap import Bootstrap, interval
from .diagnostics import Diagnostics, diagnose
from .groups import Group, honest_interval, rows_by_group
from .leaderboard import Entry, Leaderboard
from .methods import AGAINST, TABTHINK, WITH_LLM, kind_of
from .outcomes import Outcomes
from .suggested_threshold import Costs, SuggestedThreshold, suggest_threshold

_OF_DECISIONS = [name for name, metric in METRICS.items() if metric.of_decisions]
_KIND_ORDER = ("tabthink", "rival", "baseline", "model", "naive", "ablation")


def score_outcomes(
    outcomes: Outcomes, threshold: str | None = None, costs: Costs | None = None
) -> Leaderboard:
    """`threshold` is CLASS=P, and moves the decisions of every method but a rival model."""
    scorer, metric = _Scorer(outcomes, threshold), METRICS[outcomes.model.metric]
    delivered = WITH_LLM if outcomes.llm else TABTHINK
    entries = [scorer.entry(method) for method in outcomes.predictions]
    return Leaderboard(
        target=outcomes.model.target.name,
        task=metric.task,
        metric=metric.name,
        higher_is_better=metric.higher_is_better,
        rows=len(outcomes.y),
        hard_rows=int(outcomes.hard.sum()),
        entries=_ranked(entries, metric.higher_is_better),
        diagnostics=scorer.diagnostics(delivered),
        cross_fitted=outcomes.cross_fitted,
        threshold=threshold,
        llm=outcomes.llm,
        fallbacks=outcomes.fallbacks,
        metric_class=outcomes.model.positive_label,
        suggested_threshold=scorer.suggest_threshold(delivered, costs),
        groups=scorer.groups(delivered),
        drift=outcomes.drift,
    )


def comparable(score: float) -> float:
    """Without the last digits, in which two sums of the same predictions may differ."""
    return float(f"{score:.12g}")


class _Scorer:
    def __init__(self, outcomes: Outcomes, threshold: str | None) -> None:
        self._outcomes, self._y, self._model = outcomes, outcomes.y, outcomes.model
        self._threshold = parse_threshold(threshold, self._model.target)
        self._bootstrap = Bootstrap(
            outcomes.y, outcomes.groups, outcomes.weights, self._model.positive
        )
        self._positive = self._model.positive
        if self._positive is None:
            binary = self._model.width == 2
            self._positive = self._threshold[0] if self._threshold else 1 if binary else None
        own = outcomes.predictions[TABTHINK]
        self._own_errors = self._errors(self._decisions(own))
        self._own_score, self._own_draws = self._resample(own, self._decisions(own))

    def entry(self, method: str) -> Entry:
        values = self._outcomes.predictions[method]
        decisions = self._decisions(values, method)
        hard, weights = self._outcomes.hard, self._outcomes.weights
        metrics, errors = (
            self._metrics(values, decisions, self._y, weights),
            self._errors(decisions),
        )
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
            hard_metrics=self._metrics(
                values[hard], decisions[hard], self._y[hard], weights_of(weights, hard)
            ),
        )

    def diagnostics(self, method: str) -> Diagnostics | None:
        classes = self._model.target.classes
        if self._model.target.task == "regression":
            return None
        values = self._outcomes.predictions[method]
        chosen = choose_classes(values, self._threshold)
        return diagnose(self._y, values, chosen, classes, self._positive)

    def groups(self, method: str) -> list[Group]:
        if (by := self._outcomes.by) is None:
            return []
        predictions = self._outcomes.predictions
        own, other = predictions[method], predictions.get(AGAINST)
        return [self._group(name, rows, own, other) for name, rows in rows_by_group(by)]

    def _group(self, name: str, rows: Ints, own: Floats, other: Floats | None) -> Group:
        outcomes, metric, positive = self._outcomes, self._model.metric, self._positive
        y, values, weights = self._y[rows], own[rows], weights_of(outcomes.weights, rows)
        units = None if outcomes.groups is None else outcomes.groups[rows]
        bootstrap = Bootstrap(y, units, weights, self._model.positive)
        decisions = self._decisions(values)
        metrics = self._metrics(values, decisions, y, weights)
        score, draws = self._resample(values, decisions, bootstrap)
        bounds = honest_interval(interval(draws), len(y), score if metric == "accuracy" else None)
        group = Group(name, len(y), metrics[metric], bounds, metrics)
        if positive is not None:
            precision, recall = precision_and_recall(y, decisions, weights, positive)
            group = replace(group, precision=precision, recall=recall)
        if positive is not None or self._model.width == 1:
            pair = y if positive is None else y == positive, values[:, positive or 0]
            observed, predicted = (float(np.average(each, weights=weights)) for each in pair)
            group = replace(group, observed=observed, predicted=predicted)
        if other is not None:
            theirs, their_draws = self._resample(
                other[rows], self._decisions(other[rows], AGAINST), bootstrap
            )
            bounds = honest_interval(interval(draws - their_draws), len(y), None)
            group = replace(group, difference=score - theirs, difference_interval=bounds)
        return group

    def suggest_threshold(self, method: str, costs: Costs | None) -> SuggestedThreshold | None:
        if (positive := self._positive) is None:
            return None
        label, values = self._model.target.classes[positive], self._outcomes.predictions[method]
        inside, weights = self._y == positive, self._outcomes.weights
        return suggest_threshold(label, inside, values[:, positive], weights, costs)

    def _decisions(self, values: Floats, method: str = TABTHINK) -> Floats:
        """What the metrics that count right answers are given, in place of the probabilities."""
        threshold = self._threshold
        if method == AGAINST:
            threshold = parse_threshold(self._outcomes.rival_threshold, self._model.target)
        if threshold is None:
            return values
        return np.eye(values.shape[1], dtype=np.float16)[choose_classes(values, threshold)]

    def _errors(self, decisions: Floats) -> Floats:
        if self._model.target.task == "regression":
            return np.abs(decisions[:, 0] - self._y)
        return np.asarray(decisions.argmax(axis=1) != self._y)

    def _resample(
        self, values: Floats, decisions: Floats, bootstrap: Bootstrap | None = None
    ) -> tuple[float, Floats]:
        metric, bootstrap = self._model.metric, bootstrap or self._bootstrap
        return bootstrap.scores(metric, decisions if metric in _OF_DECISIONS else values)

    def _metrics(
        self, values: Floats, decisions: Floats, y: Labels, weights: Weights
    ) -> dict[str, float]:
        task = self._model.target.task
        scores = {
            name: replace(metric, positive=self._model.positive).score
            for name, metric in METRICS.items()
            if metric.task == task
        }
        if task == "regression":
            scores["r2"] = r2
        if not len(y):
            return dict.fromkeys(scores, math.nan)
        return {
            name: score(y, decisions if name in _OF_DECISIONS else values, weights)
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
