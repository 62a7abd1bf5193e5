import numpy as np
import pytest
from scipy.special import expit

from tabthink.agents.reasoners.first_stage import FullPath, fit_first_stage
from tabthink.tools.metrics import METRICS, auc
from tabthink.tools.threshold import choose_classes


def rare_event(seed):
    """One row in twenty. The cheap model is as accurate as the full path, and ranks worse."""
    random = np.random.default_rng(seed)
    logits = -3.2 + 0.8 * random.normal(size=8000)
    chances = expit([logits + 0.35 * random.normal(size=8000), logits]).T
    return (random.random(8000) < chances[:, 1]) * 1, np.stack([1 - chances, chances], axis=2)


def on_new_rows(metric, threshold):
    y, pool = rare_event(0)
    path = FullPath(y, pool[:, 1], METRICS[metric], threshold=threshold)
    stage = fit_first_stage(path, pool, np.array([1, 99]), np.array([False, True]), 0)
    _, pool = rare_event(1)
    values, stands = stage.decide(pool[:, stage.models])
    assert stands.mean() > 0.1
    return np.where(stands[:, None], values, pool[:, 1]), pool[:, 1]


@pytest.mark.parametrize(("metric", "holds"), [("accuracy", False), ("auc", True)])
def test_the_bound_holds_for_the_metric_that_was_fitted(metric, holds):
    quick, full = on_new_rows(metric, None)
    # Each row counts for both classes, by its true chances, so that no luck of labels enters.
    y, chances = np.repeat([0, 1], len(full)), full.T.ravel()
    before, after = (auc(y, np.tile(each, (2, 1)), chances) for each in (full, quick))
    assert (before - after < 0.004) == holds


@pytest.mark.parametrize(("bounded_for", "holds"), [(None, False), ((1, 0.07), True)])
def test_the_bound_holds_for_the_threshold_in_use(bounded_for, holds):
    quick, full = on_new_rows("accuracy", bounded_for)
    flipped = choose_classes(quick, (1, 0.07)) != choose_classes(full, (1, 0.07))
    assert (flipped.mean() < 0.008) == holds


def test_a_fitted_rmse_is_held_to_the_labels_where_the_cheap_model_errs_the_same_way():
    random = np.random.default_rng(0)
    y, error = random.normal(size=(2, 4000))
    # So near the full path that, were that right, deciding every row would cost under 1%.
    pool = np.stack([y + 1.1 * error, y + error], axis=1)[:, :, None]
    path = FullPath(y, pool[:, 1], METRICS["rmse"])
    stage = fit_first_stage(path, pool, np.array([1, 99]), np.array([False, True]), 0)
    assert stage is None or stage.changes["rmse"] <= 0.01
