"""What every built-in model must do."""

import pickle
from functools import cache

import numpy as np
import pytest

from support.pools import folds, planted, shortened, table, train
from tabthink.store.base.arrays import MISSING, OTHER, Features
from tabthink.tools.pool.catalog import CATALOG
from tabthink.tools.pool.inputs import TargetScale
from tabthink.tools.pool.pool import Pool
from tabthink.tools.pool.training.cross_validation import PoolSettings, train_pool
from tabthink.tools.workers.local import InProcess

MODELS = list(CATALOG)
TASKS = pytest.mark.parametrize("n_classes", [0, 2, 3])


@cache
def fitted(n_classes):
    trained = train(*planted(n_classes), n_classes, MODELS)
    assert trained.failures == {}
    return trained


@TASKS
def test_every_model_learns_a_planted_signal(n_classes):
    features, y = planted(n_classes, seed=1)
    predicted = fitted(n_classes).pool.predict(features)
    if n_classes:
        assert predicted.dtype == np.float32
        np.testing.assert_allclose(predicted.sum(axis=2), 1, atol=1e-5)
        skill = (predicted.argmax(axis=2) == y[:, None]).mean(axis=0)
    else:
        assert predicted.dtype == np.float64
        skill = 1 - np.square(predicted[:, :, 0] - y[:, None]).mean(axis=0) / y.var()
    assert [name for name, value in zip(MODELS, skill, strict=True) if value < 0.65] == []


@TASKS
def test_a_stored_or_pickled_pool_predicts_the_same(n_classes):
    features, _ = planted(n_classes, rows=20, seed=1)
    pool = fitted(n_classes).pool
    expected = pool.predict(features)
    np.testing.assert_array_equal(Pool.from_files(pool.to_files()).predict(features), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pool)).predict(features), expected)


@TASKS
def test_a_row_is_predicted_the_same_in_any_batch(n_classes):
    features, _ = planted(n_classes)
    pool = fitted(n_classes).pool
    together = pool.predict(features)
    for rows in (slice(0, 1), slice(5, 12), slice(0, 0)):
        alone = pool.predict(features.take(rows))
        np.testing.assert_allclose(alone, together[rows], rtol=1e-6, atol=1e-5)


@TASKS
def test_held_out_predictions_are_those_of_the_stored_fold(n_classes):
    features, _ = planted(n_classes)
    trained = fitted(n_classes)
    pool = trained.pool
    last = {name: members[-1:] for name, members in pool.members.items()}
    alone = Pool(last, pool.preparation, pool.scale, n_classes).predict(features)
    kept = np.array(pool.names) != "knn"
    for found, rows in (
        (trained.held_out[1::2], slice(1, None, 2)),
        (trained.train_predictions, trained.train_rows),
    ):
        np.testing.assert_allclose(found[:, kept], alone[rows][:, kept], rtol=1e-6, atol=1e-5)


def test_one_large_fold_does_not_inflate_the_merged_knn():
    features, y = planted(0)
    rows = np.arange(len(y))
    splits = [(rows[:20], rows[20:]), (rows[20:], rows[:20])]
    settings = PoolSettings("fast", "knn")
    (knn,) = train_pool(features, y, 0, splits, settings, InProcess()).pool.members["knn"]
    assert knn.model.k <= 2 * np.mean([20, CATALOG["knn"].defaults["most_neighbors"]])
    swapped = train_pool(features, y, 0, splits[::-1], settings, InProcess()).pool
    assert swapped.members["knn"][0].model.k == knn.model.k


def test_the_folds_of_knn_become_one_search_of_every_row():
    (knn,) = fitted(3).pool.members["knn"]
    assert len(knn.model.labels) == len(planted(3)[1])


@TASKS
def test_unseen_missing_and_enormous_values_get_finite_predictions(n_classes):
    numeric = np.array([[np.nan] * 3, [1.7e308, -1.7e308, 1e-300]])
    categorical = np.array([[MISSING, OTHER], [OTHER, MISSING]], np.int32)
    predicted = fitted(n_classes).pool.predict(Features(numeric, categorical, (5, 5)))
    assert np.isfinite(predicted).all()


RANDOM = np.random.default_rng(0)
COUNT = np.arange(12)
AWKWARD = {
    "four rows": (table([[0], [1], [2], [3]]), np.array([0, 0, 1, 1]), 2),
    "two rows": (table([[0], [1]]), np.array([0.5, 2.0]), 0),
    "only categories": (table(categorical=COUNT[:, None] // 4), COUNT // 4, 3),
    "nothing varies": (table([[1, np.nan]] * 12, [[0]] * 12), COUNT // 6, 2),
    "only gaps vary": (table([[1]] * 6 + [[np.nan]] * 6), COUNT // 6, 2),
    "dead columns": (table(np.c_[COUNT, COUNT * np.nan, COUNT * 0], [[0]] * 12), COUNT * 1.0, 0),
    "enormous": (table((COUNT[:, None] - 6) * 2e307), (COUNT - 6) * 1e300, 0),
    "constant target": (table(COUNT[:, None]), np.full(12, 7.0), 0),
    "classes missing from a fold": (table(COUNT[:, None]), np.array([0, 1] + [2] * 5 + [4] * 5), 5),
    "no class in common": (table(COUNT[:, None]), COUNT % 4, 4),
    "many categories": (
        table(categorical=np.r_[RANDOM.integers(0, 5000, 399), 4999][:, None]),
        RANDOM.integers(0, 2, 400),
        2,
    ),
    "wide": (table(RANDOM.normal(size=(12, 150))), COUNT // 6, 2),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_no_model_fails_on_an_awkward_table(case):
    features, y, n_classes = AWKWARD[case]
    trained = train(features, y, n_classes, shortened(MODELS, steps=3, rounds=3, trees=2))
    assert trained.failures == {}
    predicted = Pool.from_files(trained.pool.to_files()).predict(features)
    assert predicted.shape == (len(y), len(MODELS), max(n_classes, 1))
    assert np.isfinite(predicted).all()
    assert np.isfinite(trained.held_out).all()
    if n_classes:
        np.testing.assert_allclose(predicted.sum(axis=2), 1, atol=1e-5)


@TASKS
def test_contributions_put_the_planted_feature_first(n_classes):
    features, _ = planted(n_classes, rows=50, seed=1)
    values = fitted(n_classes).pool.contributions(features)
    assert values.shape == (50, 5, max(n_classes, 1))
    assert np.abs(values).mean(axis=(0, 2)).argmax() == 0
    assert np.corrcoef(values[:, 0, -1], features.numeric[:, 0])[0, 1] > 0.7


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost"])
def test_contributions_add_up_to_the_prediction_in_the_targets_units(name):
    features, _ = planted(0, rows=30, seed=1)
    whole = fitted(0).pool
    pool = Pool({name: whole.members[name][-1:]}, whole.preparation, whole.scale, 0)
    base = pool.predict(features)[:, 0, 0] - pool.contributions(features).sum(axis=(1, 2))
    assert np.ptp(base) < 1e-2


def test_every_model_follows_weights_in_the_poisson_form_when_refitted_and_stored():
    # Odd rows have thrice the count and nine times the weight, and no feature tells them apart.
    features, signal = planted(0)
    rate, odd = np.exp((signal - 1000) / 200), np.arange(len(signal)) // 2 % 2
    y, weights = rate * (1 + 2 * odd), 0.2 + 1.6 * odd
    settings = PoolSettings(
        models=shortened(MODELS), scale=TargetScale.fit(y, "poisson"), refit_by=2
    )
    pool = train_pool(features, y, 0, folds(len(y)), settings, InProcess(), weights=weights).pool
    new, signal = planted(0, seed=1)
    predicted = Pool.from_files(pool.to_files()).predict(new)[:, :, 0]
    ratios = predicted.mean(axis=0) / np.exp((signal - 1000) / 200).mean()
    # Weighted, the mean is 2.8 times the rate; unweighted, twice.
    assert [name for name, ratio in zip(MODELS, ratios, strict=True) if not 2.3 < ratio < 3.2] == []
