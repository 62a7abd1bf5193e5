import numpy as np
import pytest

from support.leaderboards import binary, summary
from tabthink.agents.reasoners.reasoner import Cases
from tabthink.evaluation.leaderboard import meta_xgb
from tabthink.evaluation.leaderboard.baselines import (
    fit_baselines,
    refit_baselines,
    simple_baselines,
)
from tabthink.evaluation.leaderboard.meta_xgb import MetaXGB, meta_features
from tabthink.graph.fit.held_out import HeldOutRows
from tabthink.tools.evidence import NeighborEvidence
from tabthink.tools.metrics import accuracy, r2

SCORES = [(1.0, 0.6), (0.6, 0.9)]


def chances_of_yes(model, chances=(0.2, 0.7)):
    predicted = simple_baselines(model).predict(binary([chances]), None)
    return {method: values[0, 1] for method, values in predicted.items()}


def nearby(labels, models):
    labels = np.asarray(labels, float)
    return NeighborEvidence(labels, np.zeros((*labels.shape, models)), None)


def held_rows(y, pool):
    rows = np.arange(len(y))
    cases = Cases(pool, np.zeros((len(y), 1), int), np.zeros((len(y), 1)))
    return HeldOutRows(rows, y, rows % 2, cases, nearby(np.zeros((len(y), 1)), pool.shape[1]))


def test_the_simple_baselines_of_two_models():
    assert chances_of_yes(summary("accuracy", SCORES, weights=[0.8, 0.2])) == pytest.approx(
        {
            "m0": 0.2,
            "m1": 0.7,
            "best_model": 0.7,
            "average_voting": 0.45,
            "weighted_voting": 0.5,
            "step_1_alone": 0.3,
        }
    )


def test_the_paper_preset_weights_votes_by_training_score():
    voted = chances_of_yes(summary("accuracy", SCORES, preset="paper"))["weighted_voting"]
    assert voted == pytest.approx((1.0 * 0.2 + 0.6 * 0.7) / 1.6)


@pytest.mark.parametrize(("errors", "voted"), [((1.0, 3.0), 12.5), ((0.0, 3.0), 10.0)])
def test_a_smaller_error_earns_a_larger_vote(errors, voted):
    baselines = simple_baselines(summary("rmse", [(None, error) for error in errors]))
    predicted = baselines.predict(np.array([[[10.0], [20.0]]]), None)
    assert (predicted["best_model"][0, 0], predicted["weighted_voting"][0, 0]) == (10, voted)


def test_the_baselines_share_the_reasoners_class_weights():
    chances = chances_of_yes(summary("f1", SCORES, class_weights=[1, 4]), (0.2, 0.2))
    assert (chances["m0"], chances["average_voting"]) == pytest.approx((0.2, 0.5))


def test_refitted_baselines_learn_nothing_from_the_rows_they_will_score():
    y, first = np.arange(40) % 2, np.arange(40) < 10
    pool = binary(np.column_stack([np.where(first, y, 1 - y), np.where(first, 1 - y, y)]))
    model, rows = summary("accuracy", [(1, 0.25), (1, 0.75)]), held_rows(y, pool)
    baselines = refit_baselines(model, rows, first, model.strengths, 0)
    predicted = baselines.predict(pool[~first], rows.evidence.take(~first))
    assert accuracy(y[~first], predicted["best_model"]) == 0
    assert accuracy(y[~first], predicted["greedy_selection"]) == 0
    assert accuracy(y[~first], predicted["metaxgb"]) <= 0.5


def test_greedy_selection_finds_the_models_whose_errors_cancel():
    y = np.arange(20.0)
    pool = np.column_stack([y + 1, y + 5, y - 1])[:, :, None]
    baselines = fit_baselines(summary("rmse", [(0, 1), (0, 5), (0, 1)]), held_rows(y, pool), 0)
    assert baselines.predict(pool, None)["greedy_selection"][:, 0] == pytest.approx(y)


def test_metaxgb_sees_what_equation_8_lists():
    evidence = NeighborEvidence(np.array([[1.0, 0.0]]), np.array([[[1, 1], [0, 1]]], float), None)
    features = meta_features(binary([[0.25, 0.5]]), evidence, 0, 1)
    assert features.tolist() == [[0.25, 0.5, 1, 0, 1, 1, 0, 1]]


@pytest.mark.parametrize("heavy", [False, True])
def test_metaxgb_learns_from_the_neighbors_where_the_pool_knows_nothing(heavy, monkeypatch):
    if heavy:
        monkeypatch.setattr(meta_xgb, "_HEAVY_WORK", 0)
    y, pool = np.arange(90) % 3, np.full((90, 1, 4), 0.25)
    evidence = nearby(y[:, None], 1)
    assert accuracy(y, MetaXGB.fit(y, pool, evidence, 0).predict(pool, evidence)) == 1


def test_metaxgb_fits_values_beyond_32_bit_floats():
    y = 1e60 + 1e50 * np.linspace(0, 1, 100)
    pool, evidence = y[:, None, None], nearby(np.full((100, 1), np.nan), 1)
    assert r2(y, MetaXGB.fit(y, pool, evidence, 0).predict(pool, evidence)) > 0.99


def test_metaxgb_is_left_out_where_it_would_take_minutes(monkeypatch):
    monkeypatch.setattr(meta_xgb, "_MOST_WORK", 10)
    rows = held_rows(np.arange(20) % 2, binary(np.full((20, 2), 0.5)))
    baselines = fit_baselines(summary("accuracy", SCORES), rows, 0)
    assert "metaxgb" not in baselines.predict(rows.cases.predictions, rows.evidence)
