import numpy as np
import pytest

from tabthink.agents.reasoners.trust import fit_weight, weigh
from tabthink.tools.metrics import accuracy, log_loss, rmse


def hard_rows(random, count, classes):
    probabilities = random.dirichlet([6] * classes, count)
    y = (random.random(count)[:, None] > probabilities.cumsum(axis=1)).sum(axis=1)
    return y, probabilities


def votes_of(random, y, classes, right):
    wrong = (y + random.integers(1, classes, len(y))) % classes
    return np.where(random.random(len(y)) < right, y, wrong).astype(float)


def after_an_audit(seed, classes, right):
    random = np.random.default_rng(seed)
    y, probabilities = hard_rows(random, 2080, classes)
    votes = votes_of(random, y, classes, right)
    weight = fit_weight(y[:80], probabilities[:80], votes[:80])
    return y[80:], probabilities[80:], weigh(probabilities[80:], votes[80:], weight), votes[80:]


def test_a_vote_multiplies_the_odds_of_its_class_and_no_vote_changes_nothing():
    weighed = weigh(np.array([[0.5, 0.5], [0.2, 0.8]]), np.array([1, np.nan]), np.log(3))
    assert weighed == pytest.approx(np.array([[0.25, 0.75], [0.2, 0.8]]))
    assert weigh(np.array([[10.0], [10]]), np.array([20, np.nan]), 0.25).tolist() == [[12.5], [10]]


@pytest.mark.parametrize("classes", [2, 5])
def test_random_votes_cost_almost_nothing(classes):
    audits = [after_an_audit(seed, classes, 1 / classes) for seed in range(40)]
    assert (
        np.mean([accuracy(y, before) - accuracy(y, after) for y, before, after, _ in audits])
        < 0.002
    )


@pytest.mark.parametrize("classes", [2, 5])
def test_good_votes_keep_their_gain_and_give_calibrated_probabilities(classes):
    for seed in range(10):
        y, before, after, votes = after_an_audit(seed, classes, 0.9)
        untrusted_gain = (votes == y).mean() - accuracy(y, before)
        assert accuracy(y, after) - accuracy(y, before) > 0.9 * untrusted_gain
        assert after.max(axis=1).mean() == pytest.approx(accuracy(y, after), abs=0.1)
        assert log_loss(y, after) < 0.6 * log_loss(y, before)


def test_votes_that_only_repeat_the_likeliest_class_get_no_weight():
    y, probabilities = hard_rows(np.random.default_rng(0), 500, 3)
    assert fit_weight(y, probabilities, probabilities.argmax(axis=1).astype(float)) == 0


@pytest.mark.parametrize("unit", [1.0, 1e200])
def test_a_value_moves_as_far_as_the_votes_have_earned(unit):
    random = np.random.default_rng(0)
    y, noise = unit * random.normal(size=(2, 400))
    values = np.zeros((400, 1))
    weight = fit_weight(y, values, y + noise)
    assert weight == pytest.approx(0.5, abs=0.07)
    assert rmse(y, weigh(values, y + noise, weight)) < 0.8 * rmse(y, values)
    assert fit_weight(y, values, noise) < 0.05
    assert fit_weight(y, values, np.full(400, np.nan)) == 0
