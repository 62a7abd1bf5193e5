import numpy as np
import pytest

from tabthink.agents.reasoners import statistical
from tabthink.agents.reasoners.gate import Gate, fit_gate
from tabthink.agents.reasoners.statistical import Strengths
from tabthink.tools.evidence import NeighborEvidence

# Three neighbours of classes 1, 1 and 0, and three models.
SUPPORT = np.array([[[0.9, 0.4, 0.1], [0.2, 0.3, 0.9], [0.7, 0.6, 0.1]]])
LABELS = np.array([[1.0, 1, 0]])
PREDICTED = np.where(SUPPORT > 0.5, LABELS[:, :, None], 1 - LABELS[:, :, None])
EVIDENCE = NeighborEvidence(LABELS, PREDICTED, SUPPORT)
POOL = np.array([[[0.2, 0.8], [0.6, 0.4], [1, 0]]])


def test_a_neighbor_that_most_trusted_models_miss_is_an_outlier():
    outliers = statistical.find_outliers(Strengths(weights=[0.5, 0.5, 0]), EVIDENCE)
    assert outliers.tolist() == [[False, True, False]]


def test_with_no_strength_the_result_is_the_weighted_mean():
    result = statistical.decide(Strengths(weights=[0.5, 0.5, 0]), POOL, EVIDENCE)
    assert result[0] == pytest.approx([0.4, 0.6])


def test_competence_and_the_vote_count_only_the_remaining_neighbors():
    # Competence is 0.8 against 0.5, so this sharpness makes the weights 3 to 1.
    strengths = Strengths(weights=[0.5, 0.5, 0], discount=1, sharpness=np.log(3) / 0.3, blend=0.5)
    assert statistical.decide(strengths, POOL, EVIDENCE)[0] == pytest.approx([0.4, 0.6])
    alone = strengths.model_copy(update={"blend": 0})
    assert statistical.decide(alone, POOL, EVIDENCE)[0] == pytest.approx([0.3, 0.7])


def test_regression_adds_the_neighbors_residual():
    evidence = NeighborEvidence(np.array([[10.0, 20]]), np.array([[[9.0], [17]]]), None)
    strengths = Strengths(weights=[1], tolerance=5, blend=0.5)
    assert statistical.decide(strengths, np.array([[[100.0]]]), evidence).tolist() == [[101]]


def test_a_row_without_neighbors_keeps_the_weighted_mean():
    none = NeighborEvidence(LABELS * np.nan, PREDICTED * np.nan, SUPPORT * np.nan)
    strengths = Strengths(weights=[0.5, 0.5, 0], discount=1, sharpness=5, blend=0.4)
    assert statistical.decide(strengths, POOL, none)[0] == pytest.approx([0.4, 0.6])


def test_a_row_is_hard_when_under_three_quarters_agree():
    choices = np.array([[0] * 6 + [1] * 2, [0] * 5 + [1] * 3, [2] * 8])
    assert Gate().hard(np.eye(3)[choices], 0.75).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("agreement", "hard"), [(0, 100), (0.5, 50), (0.75, 25), (0.9, 10), (1, 0)]
)
def test_the_regression_gate_marks_the_rows_whose_models_lie_furthest_apart(agreement, hard):
    gaps = np.random.default_rng(0).permutation(101)
    predictions = np.column_stack([500 - 3 * gaps, 500 - 2 * gaps])[:, :, None]
    marked = fit_gate(predictions, fences=False).hard(predictions, agreement)
    assert sorted(gaps[marked]) == list(range(101 - hard, 101))


def test_the_papers_regression_gate_needs_one_value_outside_the_fences():
    predictions = np.array([[1, 2, 3, 4, 5], [1, 2, 3, 4, 8.0]])[:, :, None]
    assert Gate(fences=True).hard(predictions, 0.75).tolist() == [False, True]
