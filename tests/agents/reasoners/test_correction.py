import numpy as np
import pytest
from scipy.special import expit

from tabthink.agents.reasoners.first_stage import FullPath, fit_first_stage
from tabthink.agents.reasoners.statistical import LastStep, decide
from tabthink.agents.reasoners.strengths import fit_strengths
from tabthink.tools.evidence import NeighborEvidence
from tabthink.tools.metrics import METRICS, log_loss


def timid(rows, seed, slope=0.4):
    """One model whose log-odds are `slope` times the true ones, and idle neighbours."""
    rng = np.random.default_rng(seed)
    odds = 3 * rng.normal(size=rows)
    y = (rng.random(rows) < expit(odds)).astype(int)
    labels = rng.integers(0, 2, (rows, 3)).astype(float)
    evidence = NeighborEvidence(labels, labels[:, :, None], np.full((rows, 3, 1), 0.7))
    return y, expit(slope * odds[:, None, None] * [-1, 1]), evidence


def test_step_4_learns_to_sharpen_a_timid_pool_and_credits_the_pool_for_it():
    strengths = fit_strengths(*timid(2000, 0), METRICS["accuracy"])
    y, predictions, evidence = timid(2000, 1)
    best = log_loss(y, timid(2000, 1, slope=1)[1][:, 0])
    assert log_loss(y, predictions[:, 0]) > 1.1 * best
    assert log_loss(y, decide(strengths, predictions, evidence)) < 1.03 * best
    moves = LastStep.after_the_others(strengths, predictions, evidence).moves()
    assert np.ptp(moves["pool"], axis=1).mean() > 3 * np.ptp(moves["vote"], axis=1).mean()


def test_step_4_stays_off_where_the_folds_do_not_confirm_it():
    fits = [fit_strengths(*timid(1000, seed, slope=1), METRICS["accuracy"]) for seed in range(5)]
    assert [strengths.correction for strengths in fits] == [None] * 5


def test_a_cheap_model_decides_only_where_it_stays_within_the_allowance():
    y, exact, _ = timid(4000, 0, slope=1)
    full, unsure = exact[:, 0], exact[:, 0].max(axis=1) < 0.8
    cheap = full.copy()
    cheap[unsure] = np.where(full[unsure, :1] > 0.5, [0.4, 0.6], [0.6, 0.4])
    costs, weighty = np.array([1, 99]), np.array([False, True])
    path = FullPath(y, full, METRICS["accuracy"])
    stage = fit_first_stage(path, np.stack([cheap, full], axis=1), costs, weighty, 0)
    assert stage.weights == [1, 0]
    assert stage.share == pytest.approx(1 - unsure.mean())
    assert stage.work == pytest.approx(0.01 + 0.99 * unsure.mean())
    assert stage.changes == pytest.approx({"accuracy": 0, "log_loss": 0})
