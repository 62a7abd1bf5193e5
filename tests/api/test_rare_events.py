"""The positive class, weights and thresholds, on a table where one row in ten is fraud."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score, mean_absolute_error

from support.tables import CHEAP, tabthink
from tabthink import InputError, TabThinkClassifier, TabThinkRegressor, load, open_run

FIT = ("fit", "train.csv", "--target", "y", "--out", "model", *CHEAP)


def payments(rows, seed):
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows)).round(3)
    return pd.DataFrame({"a": a, "b": b, "y": np.where(a + noise > 1.8, "fraud", "legit")})


TRAIN, TEST = payments(400, 0), payments(400, 1)


@pytest.fixture(autouse=True)
def files(isolated):
    TRAIN.to_csv("train.csv", index=False)
    TEST.to_csv("test.csv", index=False)


def test_the_rarer_class_is_the_positive_one_unless_another_is_named():
    assert "F1 of fraud" in tabthink(*FIT, "--metric", "f1").out
    assert "F1 of legit" in tabthink(*FIT, "--metric", "f1", "--positive", "legit").out
    assert "no class 'frawd'" in tabthink(*FIT, "--positive", "frawd", status=2).err


@pytest.mark.parametrize("metric", ["f1", "pr_auc"])
def test_the_positive_class_is_what_is_fitted_for_and_scored(metric):
    fitted = tabthink(*FIT, "--metric", metric, "--positive", "fraud", "--json")
    assert fitted.json["positive"] == "fraud"
    model, fraud = load("model"), TEST["y"] == "fraud"
    scores = tabthink("evaluate", "model", "test.csv", "--json").json["entries"]
    own = next(entry["metrics"] for entry in scores if entry["name"] == "tabthink")
    assert own["f1"] == pytest.approx(f1_score(fraud, model.predict(TEST) == "fraud"))
    chances = model.predict_proba(TEST)[:, 0]
    assert own["pr_auc"] == pytest.approx(average_precision_score(fraud, chances))
    assert own[metric] > 0.33
    assert model.evaluate().scores["tabthink"] == pytest.approx(fitted.json["validation_score"])


def test_the_suggested_threshold_is_the_best_one_and_can_be_used_as_printed():
    tabthink(*FIT, "--positive", "fraud")
    shown = tabthink("evaluate", "model", "test.csv").out
    model, fraud = load("model"), (TEST["y"] == "fraud").to_numpy()
    chances, found = model.predict_proba(TEST)[:, 0], model.evaluate(TEST).suggested_threshold
    assert f"--threshold fraud={found.threshold} " in shown
    moved = model.evaluate(TEST, threshold=f"fraud={found.threshold}")
    assert moved.entry("tabthink").metrics["f1"] == pytest.approx(found.f1)

    costly = tabthink("evaluate", "model", "test.csv", "--cost", "1,20", "--json").json
    flagged = chances >= np.array([costly["suggested_threshold"]["threshold"], *chances])[:, None]
    costs = (flagged & ~fraud).mean(axis=1) + 20 * (~flagged & fraud).mean(axis=1)
    assert costly["suggested_threshold"]["cost"] == pytest.approx(costs[0]) == costs.min()
    assert "two numbers above 0" in tabthink("evaluate", "model", "--cost", "5", status=2).err


def test_fit_and_evaluate_lead_with_the_rare_class_and_show_the_constant():
    shown = tabthink(*FIT).out
    assert shown.splitlines()[1].startswith("The class fraud is")
    assert re.search(rf"constant +{(TRAIN['y'] == 'legit').mean():.4f}", shown)
    assert "class fraud is" in tabthink("evaluate", "model", "test.csv").out.splitlines()[1]
    assert load("model").evaluate(TEST).scores["constant"] == (TEST["y"] == "legit").mean()


def test_a_stored_threshold_decides_everywhere_until_another_is_given():
    assert "CLASS=P" in tabthink(*FIT, "--threshold", "0.1", status=2).err
    tabthink(*FIT, "--threshold", "fraud=0.1")
    model, predict = load("model"), ("predict", "model", "test.csv", "--out", "out.csv")
    chances = model.predict_proba(TEST)[:, 0]
    for level, options in [(0.1, []), (0.3, ["--threshold", "fraud=0.3"])]:
        tabthink(*predict, *options, "--run", "run")
        assert list(pd.read_csv("out.csv")["prediction"] == "fraud") == list(chances >= level)
        row = np.flatnonzero((chances > 0.1) & (chances < 0.3))[0]
        assert (open_run("run").trace(int(row)).written == "fraud") == (level == 0.1)
        tabthink(*predict, *options, "--quick")
        flagged = pd.read_csv("out.csv")["prediction"] == "fraud"
        assert (flagged != (chances >= level)).mean() < 0.02
    assert list(model.predict(TEST) == "fraud") == list(chances >= 0.1)
    recall = (chances >= 0.1)[TEST["y"] == "fraud"].mean()
    assert model.evaluate(TEST).diagnostics.recall == pytest.approx(recall)
    assert set(model.set_params(threshold="fraud=0").predict(TEST)) == {"fraud"}


def test_sets_cover_each_class_and_never_rule_out_the_likeliest():
    payments(1500, 2).to_csv("train.csv", index=False)
    tabthink(*FIT, "--threshold", "fraud=0.1")
    model, new = load("model"), payments(3000, 3)
    sets = model.predict_interval(new, 0.9)["plausible"]
    held = pd.Series([label in each for label, each in zip(new["y"], sets, strict=True)])
    assert held.groupby(new["y"]).mean().min() > 0.85
    assert all("legit" in each for each in sets[model.predict_proba(new)[:, 1] > 0.5])


def test_most_neighbors_of_a_rare_class_are_not_outliers():
    model = TabThinkClassifier("fast", models="lightgbm,knn", n_jobs=1)
    run = model.fit(TRAIN[["a", "b"]], TRAIN["y"]).run(TEST)
    assert run.sql("select avg(outlier::int) from neighbors where label = 'fraud'").iloc[0, 0] < 0.4


def test_weights_move_the_fit_and_the_scores_and_are_no_feature():
    # Nothing tells the labels apart, and the tens weigh nine times as much as the zeros.
    y = np.arange(400) % 2 * 10.0
    table = TRAIN.assign(y=y, w=np.where(y, 9, 1))
    table.loc[0, ["y", "w"]] = 1e6, 0
    table.to_csv("train.csv", index=False)
    report = tabthink(*FIT, "--task", "regression", "--weight", "w", "--json").json
    assert (list(report["columns"]), report["rows"]) == (["a", "b"], 399)
    assert report["validation_score"] == pytest.approx(3, abs=0.2)
    predicted = load("model").predict(table)
    assert predicted.mean() == pytest.approx(9, abs=0.3)
    scored = tabthink("evaluate", "model", "train.csv", "--json").json
    own = next(entry["metrics"] for entry in scored["entries"] if entry["name"] == "tabthink")
    assert scored["weight"] == "w"
    assert own["mae"] == pytest.approx(mean_absolute_error(y, predicted, sample_weight=table["w"]))


@pytest.mark.parametrize("wrong", [-1, np.nan, "heavy"])
def test_a_weight_that_is_no_amount_is_refused_with_its_row(wrong):
    weights = pd.Series([1, 1, wrong] + [1] * 397)
    with pytest.raises(InputError, match="a weight must be a number, 0 or more") as refused:
        TabThinkRegressor().fit(TRAIN[["a"]], TRAIN["b"], sample_weight=weights)
    assert (refused.value.line, refused.value.column) == (2, "sample_weight")
