import numpy as np
import pytest

from tabthink.agents.reasoners.copies import fit_copy_trust
from tabthink.agents.reasoners.statistical import Strengths, decide
from tabthink.tools.evidence import NeighborEvidence

# The one model says class 0 for the row, and misses its two neighbours of class 1.
POOL = np.array([[[0.8, 0.2]]])
MISSED = NeighborEvidence(np.ones((1, 2)), np.zeros((1, 2, 1)), np.full((1, 2, 1), 0.2))


@pytest.mark.parametrize(
    ("distances", "chance"), [([0.1, 0.2], 0.2), ([0, 0.2], 0.6), ([0, 0], 2.2 / 3)]
)
def test_each_copy_pulls_the_result_to_its_label(distances, chance):
    strengths = Strengths(weights=[1], copy_trust=0.5)
    assert decide(strengths, POOL, MISSED, np.array([distances]))[0, 1] == pytest.approx(chance)


def test_a_value_moves_towards_its_copy():
    evidence = NeighborEvidence(np.array([[20.0, 99.0]]), np.zeros((1, 2, 1)), None)
    strengths = Strengths(weights=[1], copy_trust=0.75)
    assert decide(strengths, np.array([[[4.0]]]), evidence, np.array([[0, 1]])).tolist() == [[16]]


def trust(pairs, spread):
    """The two labels of a pair share what no model knows, and differ by `spread`."""
    random, sets = np.random.default_rng(0), np.repeat(np.arange(pairs), 2)
    labels = random.normal(size=pairs)[sets] + spread * random.normal(size=2 * pairs)
    return fit_copy_trust(sets, labels, np.arange(2 * pairs), np.zeros((2 * pairs, 1)), None, 10)


def test_trust_follows_how_often_copies_agree_and_how_many_there_are():
    assert 0.98 < trust(500, 0) < 1
    assert 0.4 < trust(500, 0.5) < 0.8
    assert trust(500, 2) == 0
    assert trust(1, 0) < 0.2


def test_a_row_is_not_its_own_copy():
    rows = np.arange(100)
    assert fit_copy_trust(rows, rows % 2, rows, np.full((100, 2), 0.5), None, 10) == 0


def test_trust_is_learned_from_only_as_many_copies_as_a_row_has_neighbours():
    """Held-out results lean away from their own labels. A mean of 999 is nearer; of 10, not."""
    rows = np.arange(3000)
    labels = np.random.default_rng(0).normal(size=3000)
    results = -0.02 * labels[:, None]
    assert fit_copy_trust(rows % 3, labels, rows, results, None, 999) > 0
    assert fit_copy_trust(rows % 3, labels, rows, results, None, 10) == 0
