import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from tabthink import InputError
from tabthink.tools import metrics


@given(seed=st.integers(0, 1000), classes=st.integers(2, 4))
def test_classification_scores_equal_scikit_learns(seed, classes):
    rng = np.random.default_rng(seed)
    y = np.concatenate([np.arange(classes), rng.integers(0, classes, 30)])
    counts = rng.integers(1, 4, (len(y), classes))  # Coarse, so that there are ties.
    proba = counts / counts.sum(axis=1, keepdims=True)
    chosen, binary = proba.argmax(axis=1), classes == 2
    weights = rng.uniform(0.1, 5, len(y)) if seed % 2 else None
    by, scores = {"sample_weight": weights}, proba[:, 1] if binary else proba
    expected = {
        "accuracy": reference.accuracy_score(y, chosen, **by),
        "balanced_accuracy": reference.balanced_accuracy_score(y, chosen, **by),
        "f1": reference.f1_score(y, chosen, average="binary" if binary else "macro", **by),
        "auc": reference.roc_auc_score(y, scores, multi_class="ovr", **by),
        "pr_auc": reference.average_precision_score(y, scores, **by),
        "log_loss": reference.log_loss(y, proba, **by),
    }
    found = {name: metrics.METRICS[name].score(y, proba, weights) for name in expected}
    assert found == pytest.approx(expected)
    first = reference.f1_score(y == 0, chosen == 0, **by)
    assert metrics.f1(y, proba, weights, positive=0) == pytest.approx(first)


def test_regression_scores():
    y, predictions = np.array([0.0, 2, 4, 6]), np.array([[0.0], [2], [4], [10]])
    assert metrics.rmse(y, predictions) == pytest.approx(2)
    assert metrics.mae(y, predictions) == pytest.approx(1)
    assert metrics.rmsle(y, predictions) == pytest.approx(np.log(11 / 7) / 2)
    assert metrics.rmse(y, predictions, np.array([1.0, 1, 1, 9])) == pytest.approx(12**0.5)
    assert metrics.r2(y, predictions) == pytest.approx(0.2)


def test_a_metric_must_suit_the_task():
    assert metrics.choose_metric("Balanced-Accuracy", "classification").name == "balanced_accuracy"
    with pytest.raises(InputError, match=r"auc does not apply to regression\. Choose one of rmse"):
        metrics.choose_metric("auc", "regression")
