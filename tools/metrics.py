"""Scores of predictions: [rows, classes] probabilities, or [rows, 1] values for regression.

They are plain NumPy because fitting the reasoner calls them thousands of times, where
scikit-learn's input checks would take most of the time. Tests hold them to scikit-learn's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..store.base.arrays import Bools, Floats, Labels, Task, Weights
from ..store.base.errors import InputError, check_choice
from ..store.base.wording import option_name


def accuracy(y: Labels, predictions: Floats, weights: Weights = None) -> float:
    return float(np.average(predictions.argmax(axis=1) == y, weights=weights))


def balanced_accuracy(y: Labels, predictions: Floats, weights: Weights = None) -> float:
    hits, actual, _ = _counts(y, predictions, weights)
    return float((hits[actual > 0] / actual[actual > 0]).mean())


def f1(
    y: Labels, predictions: Floats, weights: Weights = None, positive: int | None = None
) -> float:
    """Of the positive class; without one, the mean over the classes that occur."""
    hits, actual, predicted = _counts(y, predictions, weights)
    both = actual + predicted
    scores = 2 * hits / np.where(both > 0, both, 1)
    judged = judged_classes(predictions, positive)
    return float(scores[judged[0]] if len(judged) == 1 else scores[both > 0].mean())


def auc(y: Labels, predictions: Floats, weights: Weights = None) -> float:
    """The mean over classes, each against the rest. NaN if only one class is present."""
    return _mean_over_classes(_roc_area, y, predictions, weights, None)


def pr_auc(
    y: Labels, predictions: Floats, weights: Weights = None, positive: int | None = None
) -> float:
    """The positive class's average precision; without one, the mean over classes."""
    return _mean_over_classes(_average_precision, y, predictions, weights, positive)


def log_loss(y: Labels, predictions: Floats, weights: Weights = None) -> float:
    on_label = predictions[np.arange(len(y)), y.astype(np.intp)]
    return -float(np.average(np.log(np.maximum(on_label, 1e-15), dtype=float), weights=weights))


def rmse(y: Labels, predictions: Floats, weights: Weights = None) -> float:
    return root_mean_square(predictions[:, 0] - y, weights)


def mae(y: Labels, predictions: Floats, weights: Weights = None) -> float:
    return float(np.average(np.abs(predictions[:, 0] - y), weights=weights))


def rmsle(y: Labels, predictions: Floats, weights: Weights = None) -> float:
    return root_mean_square(log_errors(y, predictions), weights)


def r2(y: Labels, predictions: Floats, weights: Weights = None) -> float:
    spread = root_mean_square(y - np.average(y, weights=weights), weights)
    return 1 - (rmse(y, predictions, weights) / spread) ** 2 if spread > 0 else float("nan")


def log_errors(y: Labels, predictions: Floats) -> Floats:
    """NaN where a label is below zero. A prediction below zero counts as zero."""
    return np.asarray(np.log1p(predictions[:, 0].clip(0)) - np.log1p(np.where(y < 0, np.nan, y)))


def root_mean_square(values: Floats, weights: Weights = None) -> float:
    size = float(np.abs(values).max()) or 1.0  # Squares of values near 1e300 would overflow.
    return size * float(np.sqrt(np.average(np.square(values / size), weights=weights)))


def precision_and_recall(
    y: Labels, predictions: Floats, weights: Weights, positive: int
) -> tuple[float, float]:
    """NaN where the class is never predicted, or never occurs."""
    hits, actual, predicted = (each[positive] for each in _counts(y, predictions, weights))
    return float(hits / (predicted or np.nan)), float(hits / (actual or np.nan))


def best_constant(metric: "Metric", y: Labels, width: int, weights: Weights) -> Floats:
    """[width]: what a model with no feature would predict. For classes, their shares."""
    if width > 1:
        counts = np.bincount(y.astype(np.intp), weights, width)
        return np.asarray(counts / counts.sum())
    if metric.name == "mae":
        return np.quantile(y, [0.5], weights=weights, method="inverted_cdf")
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    return np.array([np.expm1(np.log1p(y) @ shares) if metric.name == "rmsle" else y @ shares])


def judged_classes(predictions: Floats, positive: int | None) -> Sequence[int]:
    """The positive class, which of two is by default the second; otherwise, all."""
    if positive is not None:
        return [positive]
    return [1] if predictions.shape[1] == 2 else range(predictions.shape[1])


def counts_by_level(
    inside: Bools, scores: Floats, weights: Weights
) -> tuple[Floats, Floats, Floats]:
    """The distinct scores, highest first, and the weight of the rows in and outside at each."""
    levels, places = np.unique(-scores, return_inverse=True)
    counts = np.bincount(2 * places + inside, weights, 2 * len(levels)).astype(np.float64)
    return -levels, counts[1::2], counts[::2]


def _counts(y: Labels, predictions: Floats, weights: Weights) -> tuple[Floats, Floats, Floats]:
    """For each class, the rows that are: rightly put in it, truly in it, put in it."""
    actual, predicted, width = y.astype(np.intp), predictions.argmax(axis=1), predictions.shape[1]
    table = np.bincount(actual * width + predicted, weights, width**2).reshape(width, width)
    return table.diagonal() / 1, table.sum(axis=1), table.sum(axis=0)


def _mean_over_classes(
    area: Callable[[Floats, Floats], float],
    y: Labels,
    predictions: Floats,
    weights: Weights,
    positive: int | None,
) -> float:
    areas = []
    for number in judged_classes(predictions, positive):
        _, inside, outside = counts_by_level(y == number, predictions[:, number], weights)
        if inside.any() and outside.any():
            areas.append(area(inside, outside))
    return float(np.mean(areas)) if areas else float("nan")


def _roc_area(inside: Floats, outside: Floats) -> float:
    return float((inside.cumsum() - inside / 2) @ outside / inside.sum() / outside.sum())


def _average_precision(inside: Floats, outside: Floats) -> float:
    precision = inside.cumsum() / np.maximum((inside + outside).cumsum(), 1e-300)
    return float(precision @ inside / inside.sum())


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    task: Task
    higher_is_better: bool
    function: Callable[..., float]
    of_one_class: bool = False
    """Whether it depends on which class is the positive one."""
    positive: int | None = None

    @property
    def of_decisions(self) -> bool:
        """Whether it counts right answers, so that a threshold moves it."""
        return self.name in ("accuracy", "balanced_accuracy", "f1")

    def score(self, y: Labels, predictions: Floats, weights: Weights = None) -> float:
        if self.of_one_class:
            return self.function(y, predictions, weights, self.positive)
        return self.function(y, predictions, weights)

    def loss(self, y: Labels, predictions: Floats, weights: Weights = None) -> float:
        """The score, signed so that lower is better."""
        return self.score(y, predictions, weights) * (-1 if self.higher_is_better else 1)

    def title_for(self, positive: str | None) -> str:
        """The title, with the positive class's name where that matters."""
        named = self.of_one_class and positive is not None
        return f"{self.title} of {positive}" if named else self.title


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", "classification", True, accuracy),
        Metric("balanced_accuracy", "balanced accuracy", "classification", True, balanced_accuracy),
        Metric("f1", "F1", "classification", True, f1, of_one_class=True),
        Metric("auc", "AUC", "classification", True, auc),
        Metric("pr_auc", "PR AUC", "classification", True, pr_auc, of_one_class=True),
        Metric("log_loss", "log loss", "classification", False, log_loss),
        Metric("rmse", "RMSE", "regression", False, rmse),
        Metric("mae", "MAE", "regression", False, mae),
        Metric("rmsle", "RMSLE", "regression", False, rmsle),
    )
}
_SPELLINGS = {"roc_auc": "auc", "logloss": "log_loss", "average_precision": "pr_auc"}


def choose_metric(name: str | None, task: Task) -> Metric:
    """The metric of that name, in any usual spelling; by default, accuracy or RMSE."""
    if name is None:
        return METRICS["accuracy" if task == "classification" else "rmse"]
    spelled = str(name).lower().replace("-", "_").replace(" ", "_")
    spelled = _SPELLINGS.get(spelled, spelled)
    check_choice(option_name("metric"), spelled, METRICS)
    if METRICS[spelled].task != task:
        suitable = ", ".join(metric.name for metric in METRICS.values() if metric.task == task)
        raise InputError(f"The metric {name} does not apply to {task}. Choose one of {suitable}.")
    return METRICS[spelled]
