from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from support.tables import CHEAP, tabthink
from tabthink import TabThinkRegressor, load
from tabthink.graph.fit.series import Series, fit_series
from tabthink.store.schema.target import read_target
from tabthink.store.tables.source import open_table

FIT = ("fit", "train.csv", "--target", "sold", "--out", "model", "--order-by", "day", *CHEAP)


def sales():
    """Twelve shops, each of whose sales wander off by themselves."""
    random = np.random.default_rng(0)
    sold = 100 + random.normal(size=(64, 12)).cumsum(axis=0) * 3
    days = np.repeat(pd.date_range("2024-01-01", periods=64).strftime("%Y-%m-%d"), 12)
    return pd.DataFrame(
        {"day": days, "shop": list("abcdefghijkl") * 64, "sold": sold.ravel().round(2)}
    )


TRAIN, NEW = sales()[: 60 * 12], sales()[60 * 12 :]


def test_a_level_holds_only_labels_from_before_the_gap_and_a_later_row_has_the_newest():
    series = Series(columns=("shop",), name="recent", windows=((2, 1),), gap=1)
    keys = pl.Series(["a", "a", "b", "a", "a", "a"])
    history = series.history(
        keys, np.array([1.0, 2, 2, 3, 3, 5]), np.array([10.0, 20, 7, 30, 50, 80])
    )
    asked = {("a", 2): np.nan, ("a", 3): 10, ("a", 4): 15, ("a", 5): 30, ("a", 6): 60}
    asked |= {("b", 4): 7, ("c", 9): np.nan, ("a", np.nan): 60}
    names, moments = zip(*asked, strict=True)
    levels = series.levels(pl.Series(names), np.array(moments, float), history)
    np.testing.assert_array_equal(levels, list(asked.values()))


@pytest.mark.parametrize(("step", "noise", "least", "most"), [(1, 0, 1, 3), (0, 1, 25, 64)])
def test_a_level_looks_further_back_the_more_of_a_label_is_noise(step, noise, least, most):
    steps, noises = np.random.default_rng(0).normal(size=(2, 100, 20))
    y, days = (step * steps.cumsum(axis=0) + noise * noises).ravel(), np.repeat(range(100), 20)
    raw = open_table(pl.DataFrame({"shop": np.tile(range(20), 100), "y": y})).read()
    series = fit_series(raw, ["shop"], read_target(raw, "y", None)[0], days * 1.0, y, 0)
    assert sum(share for _, share in series.windows) == pytest.approx(1)
    assert least <= sum(window * share for window, share in series.windows) <= most


def test_the_level_is_a_feature_and_a_baseline_and_time_is_no_drift():
    TRAIN.to_csv("train.csv", index=False)
    pd.concat([NEW, NEW[:1].assign(shop="new")]).to_csv("new.csv", index=False)
    report = tabthink(*FIT, "--gap", 2, "--series", "shop", "--json").json
    assert max(report["importance"], key=report["importance"].get) == "recent sold"
    assert report["validation_score"] <= min(m["validation_score"] for m in report["models"])
    done = tabthink("predict", "model", "new.csv", "--out", "out.csv", "--reasons", 1, "--json")
    assert done.json["drift"] == {}
    assert "1 row of a series with no earlier label" in done.err
    assert "recent sold = " in Path("out.csv").read_text()

    model = load("model")
    scores, last = model.evaluate(NEW).scores, np.tile(TRAIN["sold"][-12:], 4)
    assert scores["recent_level"] == pytest.approx(np.sqrt(np.mean((last - NEW["sold"]) ** 2)), 0.1)
    assert scores["tabthink"] < 1.2 * scores["recent_level"] < scores["constant"] / 2
    np.testing.assert_array_equal(model.predict(NEW), model.predict(NEW.assign(sold=0)))


def test_a_batch_that_fills_the_gap_gets_no_rise_that_its_level_already_holds():
    days = np.repeat(range(120), 4)
    rows = pd.DataFrame({"day": days, "shop": list("abcd") * 120, "sold": 100.0 + days})
    rows["sold"] += np.random.default_rng(0).normal(scale=0.1, size=len(rows))
    rows[days < 100].to_csv("train.csv", index=False)
    tabthink(*FIT, "--gap", 20, "--series", "shop")
    later = rows[days >= 100]
    # The newest level is 10.5 too low on average, and a whole gap's rise of 21 as much too high.
    assert abs((load("model").predict(later) - later["sold"]).mean()) < 3


def test_an_estimator_takes_series_and_has_only_the_columns_that_it_was_given():
    model = TabThinkRegressor("fast", models="lightgbm", series="shop", n_jobs=1)
    model.fit(TRAIN[["day", "shop"]], TRAIN["sold"], order_by="day")
    assert list(model.feature_names_in_) == ["day", "shop"]
    assert len(model.feature_importances_) == 2
    assert np.abs(model.predict(NEW) - NEW["sold"]).mean() < 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--series", "shopp"], "Did you mean 'shop'"),
        (["--series", "sold"], "cannot name a series"),
        (["--series", "day"], "No row has an earlier row of its series"),
    ],
)
def test_a_wrong_series_is_refused(options, message):
    TRAIN.to_csv("train.csv", index=False)
    assert message in tabthink(*FIT, *options, status=2).err
