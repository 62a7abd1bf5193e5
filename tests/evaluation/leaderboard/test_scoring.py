import math

import numpy as np
import pytest
from sklearn import metrics

from support.leaderboards import outcomes
from tabthink.evaluation.leaderboard.diagnostics import diagnose, top_decile_lift
from tabthink.evaluation.leaderboard.methods import pool_methods
from tabthink.evaluation.leaderboard.outcomes import Predictions
from tabthink.evaluation.leaderboard.scoring import score_outcomes

Y = [0, 0, 1, 1]
METHODS = {"timid": [0.1, 0.2, 0.3, 0.4], "tabthink": [0.1, 0.7, 0.6, 0.9]}


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("accuracy", {"tabthink": 0.75, "timid": 0.5}), ("auc", {"timid": 1.0, "tabthink": 0.75})],
)
def test_the_models_metric_decides_the_order(metric, expected):
    assert list(score_outcomes(outcomes(metric, Y, **METHODS)).scores.items()) == [
        *expected.items()
    ]


def test_a_lower_error_ranks_first_ties_share_a_rank_and_an_ablation_has_none():
    methods = {"far": [4, 4], "same": [1, 3], "tabthink": [1, 3], "step_1_alone": [0, 2]}
    board = score_outcomes(outcomes("rmse", [0.0, 2.0], **methods))
    ranks = [(entry.name, entry.rank) for entry in board.entries]
    assert ranks == [("tabthink", 1), ("same", 1), ("far", 3), ("step_1_alone", None)]
    assert board.entry("tabthink").metrics.items() >= {"rmse": 1, "mae": 1, "r2": 0}.items()
    assert board.entry("same").difference_interval == (0, 0)
    assert (board.entry("step_1_alone").fixed, board.entry("far").broken) == (2, 2)
    assert "step_1_alone" not in board.scores


def test_fixed_and_broken_rows_and_the_hard_rows_alone():
    board = score_outcomes(outcomes("accuracy", Y, hard=[0, 1, 0, 0], **METHODS))
    timid = board.entry("timid")
    assert (timid.fixed, timid.broken, timid.difference) == (1, 2, -0.25)
    assert board.hard_share == 0.25
    assert board.to_json()["hard_scores"] == {"tabthink": 0, "timid": 1}


def test_a_threshold_moves_every_methods_decisions_and_no_probability():
    plain, moved = (
        score_outcomes(outcomes("accuracy", Y, **METHODS), t) for t in (None, "yes=0.3")
    )
    assert moved.scores == {"timid": 1, "tabthink": 0.75}
    assert moved.entry("timid").interval == (1, 1)
    assert moved.entry("timid").metrics["log_loss"] == plain.entry("timid").metrics["log_loss"]


def test_the_thresholds_class_is_the_positive_one():
    found = score_outcomes(outcomes("accuracy", Y, **METHODS), "no=0.35").diagnostics
    assert (found.positive, found.precision, found.recall) == ("no", 0.5, 0.5)


def test_a_score_that_the_rows_leave_undefined_is_nan():
    board = score_outcomes(outcomes("auc", [1, 1, 1, 1], **METHODS))
    assert all(map(math.isnan, board.scores.values()))
    assert math.isnan(board.entry("timid").hard_metrics["accuracy"])


def test_precision_and_recall_over_several_classes_are_scikit_learns():
    random = np.random.default_rng(0)
    y, probabilities = random.integers(3, size=60), random.dirichlet([1, 1, 0.001], 60)
    chosen = probabilities.argmax(axis=1)
    found = diagnose(y, probabilities, chosen, "abc", None)
    expected = metrics.precision_recall_fscore_support(y, chosen, average="macro", zero_division=0)
    assert (found.precision, found.recall) == pytest.approx(expected[:2])


def test_lift_is_the_top_tenths_share_over_the_whole_share_and_ties_give_no_edge():
    inside = np.arange(20) < 5
    assert top_decile_lift(inside, -np.arange(20.0)) == 4
    assert top_decile_lift(inside, np.full(20, 0.5)) == 1


def test_calibration_sets_the_mean_probability_of_a_bin_against_its_share():
    board = score_outcomes(outcomes("accuracy", [0, 0, 0, 1], tabthink=[0.0, 0.9, 1.0, 0.95]))
    low, high = board.diagnostics.calibration
    assert (low.rows, low.predicted, low.observed) == (1, 0, 0)
    assert (high.rows, high.predicted, high.observed) == pytest.approx((3, 0.95, 1 / 3))
    assert board.diagnostics.calibration_error == pytest.approx(0.75 * (0.95 - 1 / 3))


def test_a_users_model_cannot_take_a_methods_name():
    names = pool_methods(["tabthink", "pool:tabthink", "mine"])
    assert names == ["pool:pool:tabthink", "pool:tabthink", "mine"]


def test_predictions_too_large_for_memory_come_back_unchanged():
    values, kept = np.random.default_rng(0).random((300_000, 2)), Predictions(2)
    kept.append({"a": values[:10]})
    assert len(kept["a"]) == 10
    kept.append({"a": values[10:]})
    assert np.array_equal(kept["a"], values)
