import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.agents.reasoners.strengths import _clearly_better, greedy_weights, ridge_weights
from tabthink.tools.metrics import rmse


def noisy(y, deviations, seed=0):
    noise = np.random.default_rng(seed).normal(size=(len(y), len(deviations))) * deviations
    return (y[:, None] + noise)[:, :, None]


@pytest.mark.parametrize("unit", [1e-300, 1.0, 1e300])
def test_independent_errors_are_weighted_by_their_precision_in_any_unit(unit):
    y = np.zeros(20_000)
    weights = ridge_weights(y, noisy(y, [1, 2, 1e6]) * unit)
    np.testing.assert_allclose(weights, [0.8, 0.2, 0], atol=0.01)


def test_with_many_rows_the_weights_are_those_that_greedy_selection_approaches():
    y = np.zeros(20_000)
    predictions = noisy(y, [1, 1.5, 2])
    greedy = greedy_weights(y, predictions, rmse)
    np.testing.assert_allclose(ridge_weights(y, predictions), greedy, atol=0.03)


def test_few_rows_pull_the_weights_towards_equal():
    def first_weight(rows):
        return ridge_weights(np.zeros(rows), np.tile([[1.0], [1.2]], (rows, 1, 1)))[0]

    assert 0.5 < first_weight(5) < 0.6
    assert first_weight(5000) == 1


def test_twin_models_share_their_weight_and_a_perfect_one_takes_it_all():
    y = np.arange(100) % 2
    truth, guess = np.eye(2)[y], np.full((100, 2), 0.5)
    np.testing.assert_allclose(ridge_weights(y, np.stack([guess, guess], axis=1)), 0.5)
    assert ridge_weights(y, np.stack([guess, truth], axis=1)).tolist() == [0, 1]


@given(st.integers(0, 2**16), st.integers(1, 50), st.integers(1, 30), st.integers(2, 4))
def test_weights_are_a_mixture(seed, rows, models, classes):
    random = np.random.default_rng(seed)
    predictions = random.dirichlet([0.3] * classes, (rows, models)).astype(np.float32)
    weights = ridge_weights(random.integers(0, classes, rows), predictions)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)


def test_a_gain_counts_only_if_it_is_more_than_a_lucky_row():
    y = np.zeros(200)
    plain, lucky = np.ones((200, 1)), np.ones((200, 1))
    lucky[0] = 0
    assert rmse(y, lucky) < rmse(y, 0.999 * plain)
    assert _clearly_better(y, 0.999 * plain, plain, rmse)
    assert not _clearly_better(y, lucky, plain, rmse)
