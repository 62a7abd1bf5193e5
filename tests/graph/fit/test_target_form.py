import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from support.tables import CHEAP, tabthink
from tabthink import InputError, TabThinkRegressor, load
from tabthink.graph.fit.target_form import suggested_scales
from tabthink.tools.metrics import METRICS
from tabthink.tools.pool.inputs import TargetScale

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(-1, 1, size=(500, 5)), columns=list("abcde"))
PRICES = np.exp(5 + X.sum(axis=1) + RANDOM.normal(scale=0.05, size=500))


def regressor(models="lightgbm,knn", **settings):
    return TabThinkRegressor("fast", models=models, n_jobs=1, **settings)


def test_other_forms_are_tried_only_for_a_long_tail_above_zero():
    def forms(y):
        return [scale.form for scale in suggested_scales(np.asarray(y), METRICS["rmse"])]

    assert forms(PRICES) == ["plain", "poisson", "log"]
    assert forms(PRICES - 100) == forms(X["a"] + 2) == ["plain"]


@given(arrays(float, 9, elements=st.floats(0, 1e9)), st.sampled_from(["plain", "poisson", "log"]))
def test_each_form_gives_the_labels_back_and_nothing_below_zero(y, form):
    scale = TargetScale.fit(y + 1e-3, form, shift=float(form == "log"))
    np.testing.assert_allclose(scale.restore(scale.standardize(y)), y, atol=1e-6 * (1 + y.max()))
    assert scale.restore(np.array([-1e9])) == 0


def test_a_product_of_effects_is_learned_in_another_form_and_fit_says_so():
    X.assign(price=PRICES).to_csv("train.csv", index=False)
    fitted = tabthink("fit", "train.csv", "--target", "price", "--out", "model", *CHEAP, "--json")
    assert fitted.json["target_form"] in ("log", "poisson")
    assert "'price' is skewed, and is learned as a" in fitted.err
    assert load("model").score(X, PRICES) > 0.85


def test_reasons_are_in_the_targets_units_under_a_logarithm():
    model = regressor("lightgbm", metric="rmsle").fit(X, PRICES).model_
    pool, rows = model.pool, model.training.features
    pool.members["lightgbm"][:-1] = []
    rest = pool.predict(rows)[:, 0, 0] - pool.contributions(rows).sum(axis=(1, 2))
    assert np.ptp(rest) < 0.1 * np.ptp(PRICES)


def test_predictions_from_logarithms_keep_the_mean():
    noisy = np.exp(2 * X["a"] + np.random.default_rng(1).normal(size=500))
    scale = TargetScale.fit(noisy.to_numpy(), "log")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tabthink.graph.fit.target_form.suggested_scales", lambda *_: [scale])
        model = regressor().fit(X, noisy)
    assert model.predict(X).mean() == pytest.approx(noisy.mean(), rel=0.15)


def test_in_time_the_later_labels_do_not_set_the_level_of_their_own_predictions(monkeypatch):
    y = PRICES * np.where(X.index < 250, 1, 3)
    scale = TargetScale.fit(y.to_numpy(), "log")
    monkeypatch.setattr("tabthink.graph.fit.target_form.suggested_scales", lambda *_: [scale])
    pool = regressor("linear").fit(X, y, order_by=X.index).model_.pool
    assert pool.scale_of("linear").factor == pytest.approx(1, abs=0.03)


def test_labels_that_are_never_below_zero_get_no_prediction_below_zero():
    from sklearn.linear_model import LinearRegression

    model = regressor([("line", LinearRegression())])
    assert model.fit(X, (X["a"] + 0.9).clip(0)).predict(X - 5).max() < 0.1
    assert model.predict(X - 5).min() == 0
    assert model.fit(X, X["a"] + 0.9).predict(X - 5).max() < 0


def test_rmsle_refuses_a_negative_label():
    with pytest.raises(InputError, match="RMSLE needs labels of 0 or more"):
        regressor(metric="rmsle").fit(X, X["a"])
