"""Fitting in time: honest validation, and models that still learn from the newest rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from support.pools import table
from support.tables import CHEAP, tabthink
from tabthink import InputError, TabThinkRegressor
from tabthink.graph.fit.held_out import held_out_rows
from tabthink.tools.pool.pool import Pool

DAYS = np.arange(400)
X = pd.DataFrame({"day": DAYS, "noise": np.random.default_rng(0).normal(size=400)})


def regressor(models="lightgbm,knn", **settings):
    return TabThinkRegressor("fast", models=models, n_jobs=1, **settings)


def test_a_random_walk_gains_nothing_from_neighbors_inside_the_batch():
    walk = np.random.default_rng(1).normal(size=400).cumsum()
    board = regressor().fit(X, walk, order_by="day").evaluate()
    assert board.scores["tabthink"] > 0.8 * board.entry("step_1_alone").score


@pytest.mark.parametrize("gap", [0, 30])
def test_a_fold_learns_and_takes_neighbors_only_from_before_the_gap(gap):
    latest = ("latest", DummyRegressor(strategy="quantile", quantile=1.0))
    model = regressor([latest], gap=gap).fit(X, DAYS, order_by="day").model_
    rows, folds = held_out_rows(model), model.training.folds
    starts = np.array([DAYS[folds == fold].min() for fold in folds[rows.positions]])
    np.testing.assert_allclose(rows.cases.predictions[:, 0, 0], starts - gap - 1)
    assert (rows.cases.neighbors.max(axis=1) < starts - gap).all()
    assert rows.cases.neighbors.min() >= 0
    np.testing.assert_allclose(model.pool.predict(model.training.features), 399)


def test_the_newest_rows_are_learned_and_the_oldest_can_be_neighbors():
    y = 3 * X["noise"] + 20 * (DAYS >= 370)
    model = regressor("lightgbm").fit(X, y, order_by="day")
    assert model.predict(X[:5].assign(day=400, noise=0)).min() > 15
    run = model.run(X[10:11])
    assert sorted(run.sql("from neighbors")["training_row"]) == list(range(10))


def test_a_network_holds_the_time_at_its_last_value():
    pool = regressor("modernnca").fit(X, np.sin(DAYS / 40), order_by="day").model_.pool
    later = table([[day, 0.0] for day in (399, 500, 5000)])
    stored = Pool.from_files(pool.to_files()).predict(later)
    np.testing.assert_allclose(stored, np.sin(399 / 40), atol=0.3)
    assert np.ptp(stored) < 1e-5


def test_an_order_of_dates_gives_its_calendar_and_a_new_file_may_lack_it():
    dates = pd.date_range("2024-01-01", periods=400)
    table = X[["noise"]].assign(date=dates, y=10 * (dates.day_of_week > 4) + X["noise"])
    table.to_csv("train.csv", index=False)
    fit = ("fit", "train.csv", "--target", "y", "--order-by", "date", "--out", "model", *CHEAP)
    assert list(tabthink(*fit, "--drop", "date", "--json").json["columns"]) == ["noise"]
    assert tabthink(*fit, "--json").json["validation_score"] < 1
    table[["noise"]].to_csv("new.csv", index=False)
    assert "'date'" in tabthink("predict", "model", "new.csv", "--out", "out.csv").err


def test_a_gap_needs_an_order_and_room():
    with pytest.raises(InputError, match=r"gap=7\.0 needs order_by"):
        regressor(gap=7).fit(X, DAYS)
    with pytest.raises(InputError, match="leaves nothing to learn from"):
        regressor(gap=300).fit(X, DAYS, order_by="day")
