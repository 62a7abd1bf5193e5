import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.evaluation.audit.paired import accuracy_gain, mean_gain


@pytest.mark.parametrize(
    ("fixed", "broken", "p_value", "verdict"),
    [
        (0, 0, 1, "inconclusive"),
        (4, 0, 2 / 16, "inconclusive"),
        (5, 0, 2 / 32, "inconclusive"),
        (6, 0, 2 / 64, "helps"),
        (1, 9, 22 / 1024, "hurts"),
    ],
)
def test_the_verdict_is_the_exact_mcnemar_tests(fixed, broken, p_value, verdict):
    gain = accuracy_gain(fixed, broken, 100)
    assert (gain.p_value, gain.verdict) == (pytest.approx(p_value), verdict)
    assert gain.mean == (fixed - broken) / 100


@given(fixed=st.integers(0, 40), broken=st.integers(0, 40), ties=st.integers(0, 300))
def test_the_interval_holds_zero_exactly_when_the_verdict_is_inconclusive(fixed, broken, ties):
    gain = accuracy_gain(fixed, broken, fixed + broken + ties)
    assert -1 <= gain.low <= gain.mean <= gain.high <= 1
    assert (gain.low <= 0 <= gain.high) == (gain.verdict == "inconclusive")


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ([], "inconclusive"),
        ([0] * 20, "inconclusive"),
        ([1] * 4, "inconclusive"),
        ([1] * 4 + [0] * 50, "inconclusive"),
        ([1] * 8 + [0] * 50, "helps"),
        ([-1] * 8, "hurts"),
        ([0.1] * 20 + [-100], "inconclusive"),
    ],
)
def test_a_gain_in_squared_error_needs_more_than_a_few_lucky_rows(gains, verdict):
    gain = mean_gain(np.array(gains, float))
    assert gain.verdict == verdict
    assert (gain.low <= 0 <= gain.high) == (verdict == "inconclusive")


def test_on_normal_gains_the_interval_is_students():
    gains = np.random.default_rng(0).normal(1, 2, 200)
    gain, margin = mean_gain(gains), 1.972 * gains.std(ddof=1) / np.sqrt(200)
    assert (gain.low, gain.high) == pytest.approx(gains.mean() + np.array([-1, 1]) * margin, 0.02)
