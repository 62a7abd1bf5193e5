"""Scores of predictions: [rows, classes] probabilities, or [rows, 1] values for regression.

They are plain NumPy because fitting the reasoner calls them thousands of times, where
scikit-learn's input checks would take most of the time. Tests hold them to scikit-learn's.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..store.base.arrays import Floats, Ints, Labels, Task
from ..store.base.errors import InputError, check_choice


def accuracy(y: Labels, predictions: Floats) -> float:
    return float((predictions.argmax(axis=1) == y).mean())


def balanced_accuracy(y: Labels, predictions: Floats) -> float:
    hits, actual, _ = _counts(y, predictions)
    return float((hits[actual > 0] / actual[actual > 0]).mean())


def f1(y: Labels, predictions: Floats) -> float:
    """Of the second class where there are two; otherwise the mean over classes."""
    hits, actual, predicted = _counts(y, predictions)
    scores = 2 * hits / np.maximum(actual + predicted, 1)
    return float(scores[1] if len(scores) == 2 else scores[actual + predicted > 0].mean())


def auc(y: Labels, predictions: Floats) -> float:
    """The mean over classes, each against the rest. NaN if only one class is present."""
    classes = [1] if predictions.shape[1] == 2 else range(predictions.shape[1])
    areas = [_area(predictions[y == c, c], predictions[y != c, c]) for c in classes]
    known = [area for area in areas if area is not None]
    return float(np.mean(known)) if known else float("nan")


def log_loss(y: Labels, predictions: Floats) -> float:
    on_label = predictions[np.arange(len(y)), y.astype(np.intp)]
    return float(-np.log(np.maximum(on_label, 1e-15), dtype=np.float64).mean())


def rmse(y: Labels, predictions: Floats) -> float:
    return root_mean_square(predictions[:, 0] - y)


def mae(y: Labels, predictions: Floats) -> float:
    return float(np.abs(predictions[:, 0] - y).mean())


def r2(y: Labels, predictions: Floats) -> float:
    spread = root_mean_square(y - y.mean())
    return 1 - (rmse(y, predictions) / spread) ** 2 if spread > 0 else float("nan")


def root_mean_square(values: Floats) -> float:
    size = float(np.abs(values).max()) or 1.0  # Squares of values near 1e300 would overflow.
    return size * float(np.sqrt(np.square(values / size).mean()))


def _counts(y: Labels, predictions: Floats) -> tuple[Ints, Ints, Ints]:
    """For each class, the rows that are: rightly put in it, truly in it, put in it."""
    actual, predicted, width = y.astype(np.intp), predictions.argmax(axis=1), predictions.shape[1]
    return (
        np.bincount(actual[actual == predicted], minlength=width),
        np.bincount(actual, minlength=width),
        np.bincount(predicted, minlength=width),
    )


def _area(inside: Floats, outside: Floats) -> float | None:
    if len(inside) == 0 or len(outside) == 0:
        return None
    outside = np.sort(outside)
    passed = np.searchsorted(outside, inside, "left") + np.searchsorted(outside, inside, "right")
    return float(passed.mean() / 2 / len(outside))


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    task: Task
    higher_is_better: bool
    score: Callable[[Labels, Floats], float]

    def loss(self, y: Labels, predictions: Floats) -> float:
        """The score, signed so that lower is better."""
        return self.score(y, predictions) * (-1 if self.higher_is_better else 1)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", "classification", True, accuracy),
        Metric("balanced_accuracy", "balanced accuracy", "classification", True, balanced_accuracy),
        Metric("f1", "F1", "classification", True, f1),
        Metric("auc", "AUC", "classification", True, auc),
        Metric("log_loss", "log loss", "classification", False, log_loss),
        Metric("rmse", "RMSE", "regression", False, rmse),
        Metric("mae", "MAE", "regression", False, mae),
    )
}


def choose_metric(name: str | None, task: Task) -> Metric:
    """The metric of that name, in any usual spelling; by default, accuracy or RMSE."""
    if name is None:
        return METRICS["accuracy" if task == "classification" else "rmse"]
    spelled = str(name).lower().replace("-", "_").replace(" ", "_")
    spelled = {"roc_auc": "auc", "logloss": "log_loss"}.get(spelled, spelled)
    check_choice("metric", spelled, METRICS)
    if METRICS[spelled].task != task:
        suitable = ", ".join(metric.name for metric in METRICS.values() if metric.task == task)
        raise InputError(f"The metric {name} does not apply to {task}. Choose one of {suitable}.")
    return METRICS[spelled]
