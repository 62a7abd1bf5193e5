import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, RidgeClassifier
from threadpoolctl import threadpool_info

from support.pools import folds, planted, shortened, table, train
from tabthink.store.base.errors import InputError
from tabthink.store.base.events import Notice, Progress
from tabthink.tools.pool.presets import PRESETS
from tabthink.tools.pool.training import cross_validation
from tabthink.tools.pool.training.fitting import fit_fold
from tabthink.tools.workers.local import start_workers

MIXED = ["lightgbm", "extra_trees", "mlp"]


def warnings_in(events):
    return [e.text for e in events if isinstance(e, Notice) and e.level == "warning"]


def test_workers_give_the_same_files_and_a_crash_costs_only_its_model():
    class Crashes(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            os._exit(1)

        def predict(self, X): ...

    features, y = planted(2)
    serial, events = train(features, y, 2, MIXED), []
    with start_workers(2) as workers:
        parallel = train(
            features, y, 2, [*MIXED, ("crashes", Crashes())], workers=workers, events=events
        )
    assert parallel.failures == {"crashes": "its worker crashed or ran out of memory"}
    assert len(warnings_in(events)) == 1
    np.testing.assert_array_equal(parallel.held_out, serial.held_out)
    assert parallel.pool.to_files() == serial.pool.to_files()


def test_a_model_trains_the_same_in_any_company_and_differently_with_another_seed():
    features, y = planted(2)
    together = train(features, y, 2, MIXED).held_out[:, 2]
    np.testing.assert_array_equal(train(features, y, 2, ["mlp"]).held_out[:, 0], together)
    assert not np.allclose(train(features, y, 2, ["mlp"], seed=1).held_out[:, 0], together)


def test_random_state_and_thread_counts_are_left_as_found():
    import torch

    def state():
        pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        with ThreadPoolExecutor(1) as new_thread:
            inherited = new_thread.submit(torch.get_num_threads).result()
        generators = random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()
        return pools, torch.get_num_threads(), inherited, generators

    features, y = planted(2)
    models = [*MIXED, ("ridge", RidgeClassifier())]
    train(features, y, 2, models)
    before = state()
    pool = train(features, y, 2, models).pool
    with ThreadPoolExecutor(4) as threads:
        first, *others = threads.map(pool.predict, [features] * 8)
    assert state() == before
    assert all((other == first).all() for other in others)


def test_a_pool_of_trees_imports_no_torch():
    code = (
        "import sys; from support.pools import planted, train; f, y = planted(2, 40);"
        "train(f, y, 2, ['lightgbm', 'xgboost', 'catboost', 'extra_trees', 'knn']).pool.predict(f);"
        "sys.exit('torch' in sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0


def test_shuffled_labels_score_at_chance_out_of_fold():
    features, y = planted(2, rows=600)
    y = np.random.default_rng(0).permutation(y)
    trained = train(features, y, 2, ["lightgbm", "extra_trees", "knn", "modernnca", "tabr"])
    assert (trained.held_out.argmax(axis=2) == y[:, None]).mean(axis=0).max() < 0.57


def test_a_single_split_gives_in_sample_predictions_and_gaps_where_nothing_was_held_out():
    features, y = planted(0)
    [(training, held_out), _] = folds(len(y))
    trained = train(features, y, 0, ["knn"], splits=[(training, held_out)])
    assert np.isnan(trained.held_out[training]).all()
    np.testing.assert_allclose(trained.in_sample, trained.pool.predict(features))
    np.testing.assert_array_equal(trained.train_predictions, trained.in_sample[trained.train_rows])


def test_a_class_that_a_fold_never_saw_gets_no_probability_from_it():
    y = np.array([1] + [0] * 10 + [2] * 9)
    trained = train(table(np.arange(20)[:, None]), y, 3, ["xgboost", "knn"])
    assert (trained.held_out[::2, :, 1] == 0).all()
    assert (trained.held_out[-2].argmax(axis=1) == 2).all()


def test_a_failing_model_is_reported_and_left_out_and_the_bar_still_fills():
    features, y = planted(2)
    events = []
    trained = train(features, y, 2, [("bad", RidgeClassifier(alpha=-1)), "knn"], events=events)
    assert trained.pool.names == list(trained.seconds) == ["knn"]
    [warning] = warnings_in(events)
    assert warning.startswith("bad failed and is left out (InvalidParameterError: The 'alpha'")
    assert [(e.done, e.total) for e in events if isinstance(e, Progress)] == [
        (done, 4) for done in range(5)
    ]


def test_it_is_an_error_if_every_model_fails():
    with pytest.raises(InputError, match=r"No model could be trained \(bad: InvalidParameter"):
        train(*planted(2), 2, [("bad", RidgeClassifier(alpha=-1))])


def test_one_model_is_trained_however_short_the_time():
    events = []
    trained = train(*planted(2), 2, ["mlp", "lightgbm", "knn"], time_limit=1e-9, events=events)
    assert trained.pool.names == ["lightgbm"]
    assert warnings_in(events) == ["The time limit left no room for mlp, knn."]
    assert train(*planted(2), 2, ["mlp"], time_limit=1e-9).pool.names == ["mlp"]


def test_a_generous_time_limit_changes_nothing():
    limited = train(*planted(2), 2, MIXED, time_limit=1e6)
    np.testing.assert_array_equal(limited.held_out, train(*planted(2), 2, MIXED).held_out)


def test_tuning_improves_on_poor_parameters_and_repeats(monkeypatch):
    monkeypatch.setitem(PRESETS, "best", replace(PRESETS["best"], trials=4))
    features, y = planted(0)
    poor, events = shortened(["xgboost"], learning_rate=0.015, rounds=20), []
    tuned = train(features, y, 0, poor, preset="best", events=events).held_out
    untuned = train(features, y, 0, poor).held_out
    assert np.std(tuned[:, 0, 0] - y) < 0.9 * np.std(untuned[:, 0, 0] - y)
    assert Notice("Tuning trials, of at most 4 each: xgboost 4.") in events
    np.testing.assert_array_equal(train(features, y, 0, poor, preset="best").held_out, tuned)


def test_a_users_regressor_works_in_the_tables_own_units():
    features, y = planted(0)
    pool = train(features, y, 0, [("line", LinearRegression())]).pool
    np.testing.assert_allclose(pool.predict(features)[:, 0, 0], y)
    assert pool.members["line"][0].model.fitted.coef_[0] == pytest.approx(100)
    assert pool.contributions(features) is None


def test_a_users_classifiers_are_seeded_need_no_probabilities_and_are_not_changed():
    features, y = planted(3)
    forest = RandomForestClassifier(5)
    models = [("forest", forest), ("ridge", RidgeClassifier())]
    held_out = train(features, y, 3, models).held_out
    np.testing.assert_array_equal(train(features, y, 3, models).held_out, held_out)
    assert set(held_out[:, 1].ravel()) == {0, 1}
    assert forest.random_state is None
    assert not hasattr(forest, "estimators_")


def test_saving_a_users_estimator_says_why_it_cannot():
    pool = train(*planted(2), 2, ["knn", ("ridge", RidgeClassifier())]).pool
    with pytest.raises(InputError, match=r"'ridge' cannot be saved: .* holds no pickle"):
        pool.to_files()


def test_on_many_rows_a_network_that_earns_no_weight_on_one_fold_trains_briefly(monkeypatch):
    numbers = np.random.default_rng(0).normal(size=(2000, 2))
    features, y, steps = table(numbers), 3 * numbers[:, 0], []
    splits = folds(2000, 3)

    def counting(problem, job, *seconds):
        if job.spec.kind == "mlp":
            steps.append(job.spec.params["steps"])
        return fit_fold(problem, job, *seconds)

    monkeypatch.setattr(cross_validation, "fit_fold", counting)
    trained = train(features, y, 0, [("exact", LinearRegression()), "mlp"], splits=splits)
    assert steps == [40, 12, 12]
    np.testing.assert_allclose(trained.held_out[:, 0, 0], y, atol=1e-4)

    steps.clear()
    train(features, y, 0, ["mlp"], splits=splits)
    assert steps == [40, 40, 40]
