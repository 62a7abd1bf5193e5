import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import hypergeom

from tabthink.tools.judging.bounds import (
    LOOKS,
    CheckedRows,
    count_interval,
    fewest,
    most,
    risk_of_a_look,
)
from tabthink.tools.judging.learner import OPEN, Learner
from tabthink.tools.judging.local_model import TextFeatures, features_of, guess


@given(st.integers(1, 60), st.floats(0, 1), st.floats(0, 1))
def test_a_bound_fails_no_more_often_than_its_risk(among, drawn, true):
    drawn, true = round(drawn * among), round(true * among)
    found = np.arange(max(0, drawn + true - among), min(drawn, true) + 1)
    chances = hypergeom.pmf(found, among, true, drawn)
    assert chances[[most(k, drawn, among, 0.05) < true for k in found]].sum() <= 0.05 + 1e-9
    assert chances[[fewest(k, drawn, among, 0.05) > true for k in found]].sum() <= 0.05 + 1e-9


def test_a_bound_is_no_wider_than_it_must_be():
    assert most(0, 100, 10_000, 0.05) == 293
    assert hypergeom.cdf(0, 10_000, 293, 100) > 0.05 >= hypergeom.cdf(0, 10_000, 294, 100)


def test_all_looks_together_take_five_percent():
    assert 0.0499 < LOOKS * sum(map(risk_of_a_look, range(1, 10_000))) < 0.05


def test_errors_that_a_check_has_mended_do_not_count_again():
    missed = np.array([1] * 50 + [0] * 50)
    everything = CheckedRows(missed, np.ones(100, bool), 100, 0.05)
    assert count_interval(70, [everything]) == (70, 70)
    low, high = count_interval(70, [everything._replace(among=1000)])
    assert low == 70 < 70 + 450 < high


def learned(features, truth, rows=None, seed=0, **more):
    rows = np.arange(len(truth)) if rows is None else rows
    labels = np.full(len(truth), OPEN)
    sketches = pl.DataFrame({"own": range(len(truth))})
    features = TextFeatures(sparse.csr_array(features), features.shape[1], sketches)
    learner = Learner(features, rows, labels, 0.9, truth.max() < 2, seed, **more)
    for texts in learner.requests():
        assert (learner.labels[texts] == OPEN).all()
        learner.labels[texts] = truth[texts]
    return learner, np.where(learner.labels == OPEN, learner.guesses.labels, learner.labels)[rows]


def test_yeses_that_look_like_any_no_are_not_left_to_a_confident_model():
    """The model finds 87% of them, and has no doubt about the others."""
    truth = np.arange(3000) < 600
    features = np.eye(2)[(np.arange(3000) < 520).astype(int)]
    recalls = [learned(features, truth, seed=seed)[1][:600].mean() for seed in range(40)]
    assert np.mean(np.array(recalls) >= 0.9) >= 0.9


def test_a_text_counts_as_often_as_rows_have_it():
    truth = np.arange(2001) % 2 == 0
    features = np.eye(2)[[*truth[:-1].astype(int), 0]]
    rows = np.array([*range(2000), *[2000] * 500])
    for seed in range(5):
        assert learned(features, truth, rows, seed)[1][-1] == 1


@pytest.mark.parametrize("yeses", [0, 1])
def test_with_next_to_no_yes_every_text_is_judged(yeses):
    learner, _ = learned(np.ones((400, 1)), np.arange(400) < yeses)
    assert np.sum(learner.labels == 1) == yeses
    assert not any(each.passed for each in learner.rounds) or yeses


def test_categories_are_held_to_agreement():
    truth = np.arange(3000) % 4
    learner, column = learned(np.eye(4)[truth], truth)
    assert (column == truth).all()
    assert np.sum(learner.labels != OPEN) < 300
    assert 0.9 <= learner.rounds[-1].bounds["agreement"] < 1


def test_near_copies_are_told_from_other_texts():
    bases = ["please call the office about the parcel before noon", "we won the match on sunday"]
    texts = pl.Series([f"{base} {n}" for n in range(20) for base in bases])
    assert features_of(texts).without_copies(np.arange(40)).nonzero()[0].tolist() == [0, 1]


def test_a_word_that_goes_with_the_untaught_yeses_raises_doubt_about_a_no():
    texts = ["thanks", "weather", *["thanks helpful"] * 20, *["weather cold"] * 200]
    features = features_of(pl.Series([*texts, "weather helpful", "weather cold"]))
    guesses = guess(features, np.arange(2), np.array([1, 0]), np.ones(2))
    is_yes = np.where(guesses.labels == 1, guesses.chances, 1 - guesses.chances)
    assert is_yes[-2] > is_yes[-1] + 0.2


def test_a_correction_teaches_the_model():
    kinds = np.array([*np.arange(3000) % 2, 2, 2])
    truth, rows = kinds > 0, np.arange(3000)
    for label in (0, 1):
        learner, _ = learned(np.eye(3)[kinds], truth, rows, corrections={3000: label})
        assert learner.guesses.labels[3001] == label
