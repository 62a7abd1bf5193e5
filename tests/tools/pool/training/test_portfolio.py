from dataclasses import replace

import numpy as np
import pytest

from support.pools import folds
from tabthink.store.base.arrays import Features
from tabthink.tools.pool.presets import PRESETS
from tabthink.tools.pool.registry import ModelSpec, resolve_models
from tabthink.tools.pool.training.cross_validation import PoolSettings, train_pool
from tabthink.tools.workers.local import InProcess

X = np.random.default_rng(0).normal(size=(400, 2))
FEATURES = Features(X, np.empty((400, 0), np.int32), ())
SMOOTH = 3 * X[:, 0] + X[:, 1]


def train(preset, y, models="lightgbm", **params):
    specs = [ModelSpec(s.name, s.kind, s.params | params) for s in resolve_models(preset, models)]
    settings = PoolSettings(preset, specs)
    return train_pool(FEATURES, y, 0, folds(400), settings, InProcess(), lambda _: None)


def error(trained, y):
    return np.square(trained.held_out[:, 0, 0] - y).mean()


def trees(trained):
    return max(len(fold.forest.ends) for fold in trained.pool.members["lightgbm"])


def test_a_model_that_was_still_improving_trains_again_for_longer():
    short, longer = (train(preset, SMOOTH, rounds=20) for preset in ("fast", "default"))
    assert (trees(short), trees(longer)) == (20, 60)
    assert error(longer, SMOOTH) < error(short, SMOOTH) / 2


def test_a_model_that_noise_has_stopped_is_left_as_it_is():
    y = SMOOTH + 10 * np.random.default_rng(1).normal(size=400)
    short, default = (train(preset, y, rounds=20) for preset in ("fast", "default"))
    np.testing.assert_array_equal(short.held_out, default.held_out)


def test_best_starts_from_default_and_keeps_only_what_validates_better(monkeypatch):
    monkeypatch.setitem(PRESETS, "best", replace(PRESETS["best"], variants=6))
    y = SMOOTH + np.random.default_rng(1).normal(size=400)
    default, best = train("default", y), train("best", y)
    assert error(best, y) < error(default, y)
    members, (_, held) = best.pool.members["lightgbm"], folds(400)[-1]
    last_fold = replace(best.pool, members={"lightgbm": members[len(members) // 2 :]})
    np.testing.assert_allclose(last_fold.predict(FEATURES.take(held)), best.held_out[held], 1e-5)


def test_only_slow_models_of_little_weight_lose_folds():
    pool = train("fast", SMOOTH, "lightgbm,extra_trees").pool
    for weight, kept in ((0.0, 1), (0.5, 2)):
        members = pool.thinned({"lightgbm": 0.0, "extra_trees": weight}).members
        assert (len(members["lightgbm"]), len(members["extra_trees"])) == (2, kept)
        assert members["extra_trees"][-1] is pool.members["extra_trees"][-1]
    assert pool.work(5000)[0] < pool.work(5000)[1] == pytest.approx(6)
