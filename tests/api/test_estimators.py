import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from support.tables import customers
from tabthink import InputError, TabThinkClassifier, TabThinkRegressor, load

CHEAP = {"preset": "fast", "models": "lightgbm,knn", "n_jobs": 1}
FEATURES = ["plan", "usage", "age", "noise"]
TRAIN, NEW = customers(), customers(60, seed=1)[FEATURES]


@pytest.fixture(scope="module")
def model():
    return TabThinkClassifier(**CHEAP).fit(TRAIN[FEATURES], TRAIN["churn"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [TabThinkClassifier(**CHEAP), TabThinkRegressor(**CHEAP)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows fall into other folds."
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_saved_or_pickled_model_predicts_the_same(model):
    model.save("model")
    expected = model.predict_proba(NEW)
    for copy in (load("model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(NEW), expected)
        assert copy.predict(NEW).tolist() == model.predict(NEW).tolist()


def test_a_prediction_depends_on_neither_batch_nor_column_order_nor_library(model):
    expected = model.predict_proba(NEW)
    np.testing.assert_allclose(model.predict_proba(NEW.iloc[[17]]), expected[[17]], atol=1e-7)
    many = model.predict_proba(pd.concat([NEW] * 80))
    np.testing.assert_allclose(many[-60:], expected, atol=1e-7)
    np.testing.assert_array_equal(model.predict_proba(NEW[FEATURES[::-1]]), expected)
    np.testing.assert_array_equal(model.predict_proba(pl.from_pandas(NEW)), expected)


def test_only_run_writes_a_folder(model, tmp_path):
    predictions = model.predict(NEW)
    assert list(tmp_path.iterdir()) == []
    run = model.run(NEW)
    assert run.trace(17).prediction == predictions[17]
    assert run.sql("from results order by row")["prediction"].tolist() == predictions.tolist()


async def test_the_blocking_calls_work_inside_a_running_loop(model):
    assert model.predict(NEW).tolist() == (await model.apredict(NEW)).tolist()


@pytest.mark.parametrize(
    "labels", [[-1, 1], [False, True], ["10", "9"], ["Yes", "yes"], [1.0, 2.0]]
)
def test_labels_come_back_as_given(labels):
    y = np.array(labels)[(TRAIN["usage"] > 0).to_numpy().astype(int)]
    fitted = TabThinkClassifier(**CHEAP | {"models": "knn"}).fit(TRAIN[["usage", "noise"]], y)
    fitted.save("model")
    for each in (fitted, load("model")):
        assert list(map(repr, each.classes_.tolist())) == list(map(repr, labels))
        assert each.score(TRAIN, y) > 0.9


def test_a_missing_label_is_an_error():
    with pytest.raises(ValueError, match=r"missing label \(row 3\)"):
        TabThinkClassifier(**CHEAP).fit(TRAIN[FEATURES], TRAIN["churn"].mask(TRAIN.index == 3))


def test_it_works_in_a_pipeline_under_cross_validation():
    pipeline = make_pipeline(StandardScaler(), TabThinkRegressor(**CHEAP))
    X = pd.get_dummies(TRAIN[FEATURES], dtype=float)
    assert cross_val_score(pipeline, X, TRAIN["spend"], cv=2).min() > 0.5


def test_another_estimator_joins_the_pool_but_cannot_be_saved(tmp_path):
    pool = ["knn", ("logistic", LogisticRegression())]
    model = TabThinkClassifier(**CHEAP | {"models": pool}).fit(TRAIN[FEATURES], TRAIN["churn"])
    assert [m.model for m in model.run(NEW).trace(0).steps[0].models] == ["knn", "logistic"]
    with pytest.raises(InputError, match="'logistic' cannot be saved"):
        model.save("model")
    assert not (tmp_path / "model").exists()


def test_workers_start_from_a_script_without_a_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "from sklearn.datasets import load_iris\n"
        "from tabthink import TabThinkClassifier\n"
        "X, y = load_iris(return_X_y=True)\n"
        "print(TabThinkClassifier('fast', models='lightgbm', n_jobs=2).fit(X, y).predict(X[:1]))\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout == "[0]\n", done.stderr


def test_a_feature_named_y_is_not_taken_for_the_label():
    X = TRAIN[["usage", "noise"]].set_axis(["x", "Y"], axis=1)
    model = TabThinkRegressor(**CHEAP | {"models": "knn"}).fit(X, TRAIN["spend"].to_numpy())
    assert model.run(X).trace(0).label is None
