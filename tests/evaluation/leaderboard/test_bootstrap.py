from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.leaderboards import binary
from tabthink.evaluation.leaderboard.bootstrap import Bootstrap, interval
from tabthink.tools.metrics import METRICS


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
@settings(max_examples=12)
@given(rows=st.integers(1, 40), classes=st.integers(2, 4), seed=st.integers(0, 99))
def test_sums_over_blocks_give_the_metric_itself(metric, rows, classes, seed):
    random = np.random.default_rng(seed)
    y, predictions = random.normal(size=rows), random.normal(size=(rows, 1))
    if metric.task == "classification":
        y = random.integers(classes, size=rows)
        predictions = random.multinomial(4, np.full(classes, 1 / classes), rows) / 4
    weights, positive = (random.uniform(1, 5, rows), 0) if seed % 2 else (None, None)
    y = np.abs(y) if metric.name == "rmsle" else y
    score, _ = Bootstrap(y, None, weights, positive).scores(metric.name, predictions)
    expected = replace(metric, positive=positive).score(y, predictions, weights)
    assert score == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("rows", [400, 40_000])
def test_an_accuracy_has_the_binomial_interval_with_blocks_or_without(rows):
    y = (np.arange(rows) < 0.8 * rows).astype(int)
    low, high = interval(Bootstrap(y).scores("accuracy", binary(np.ones(rows)))[1])
    margin = 1.96 * np.sqrt(0.8 * 0.2 / rows)
    assert (0.8 - low, high - 0.8) == pytest.approx((margin, margin), rel=0.15)


@pytest.mark.parametrize("name", ["auc", "pr_auc"])
def test_the_interval_of_an_area_is_that_of_resampling_and_sorting_again(name):
    random = np.random.default_rng(0)
    y = (random.random(300) < 0.3).astype(int)
    predictions = binary(1 / (1 + np.exp(-y - random.normal(size=300))))
    slow = [
        METRICS[name].score(y[rows], predictions[rows])
        for rows in random.integers(300, size=(1000, 300))
    ]
    fast = Bootstrap(y).scores(name, predictions)[1]
    assert interval(fast) == pytest.approx(interval(np.array(slow)), abs=0.015)


def test_copies_of_a_row_in_one_group_do_not_narrow_the_interval():
    y, groups = np.repeat(np.arange(50) % 2, 16), np.repeat(np.arange(50), 16)

    def width(groups):
        return np.ptp(interval(Bootstrap(y, groups).scores("accuracy", binary(np.ones(800)))[1]))

    assert width(groups) / width(None) == pytest.approx(4, rel=0.15)
