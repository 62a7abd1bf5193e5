"""A pool that the user brings, with `--predictions`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support.tables import CHEAP, customers, tabthink

TRAIN, NEW = customers(), customers(60, seed=1)
FIT = (
    *("fit", "train.csv", "--target", "churn", "--id", "key", "--out", "model", *CHEAP),
    *("--predictions", "oof.csv", "--fold-column", "fold", "--json"),
)
PREDICT = ("predict", "model", "new.csv", "--out", "out.csv", "--predictions", "mine.csv")


def own_models(rows):
    score = 2.5 * (rows["plan"] == "monthly") - rows["usage"] - 1
    return pd.DataFrame(
        {
            "key": rows["key"],
            "formula:yes": 1 / (1 + np.exp(-2 * score)),
            "rule": np.where(rows["plan"] == "monthly", "yes", "no"),
        }
    )


OOF = own_models(TRAIN).assign(fold=np.arange(300) % 4)


@pytest.fixture(autouse=True)
def files(isolated):
    TRAIN.drop(columns="spend").to_csv("train.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    OOF.to_csv("oof.csv", index=False)
    own_models(NEW).to_csv("mine.csv", index=False)


def test_they_join_the_pool_and_the_order_of_their_rows_changes_nothing():
    fit = tabthink(*FIT)
    assert [model["name"] for model in fit.json["models"]] == ["lightgbm", "knn", "formula", "rule"]
    assert fit.err == ""
    tabthink(*PREDICT, "--run", "run")
    expected = Path("out.csv").read_text()

    OOF.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv("oof.csv", index=False)
    own_models(NEW).sample(frac=1, random_state=0).to_csv("mine.csv", index=False)
    tabthink(*FIT)
    tabthink(*PREDICT, "--run", "run")
    assert Path("out.csv").read_text() == expected


def test_they_can_be_the_whole_pool_and_are_then_needed_to_predict():
    assert len(tabthink(*FIT, "--models", "none").json["models"]) == 2
    tabthink(*PREDICT)
    assert (pd.read_csv("out.csv")["prediction"] == NEW["churn"]).mean() > 0.8
    assert "'formula'" in tabthink(*PREDICT[:-2], status=2).err
    own_models(NEW).drop(columns="rule").to_csv("mine.csv", index=False)
    assert "lacks the model 'rule'" in tabthink(*PREDICT, status=2).err


@pytest.mark.parametrize("models", ["lightgbm", "none"])
def test_predictions_that_look_in_sample_get_a_warning(models):
    OOF.assign(memory=TRAIN["churn"]).to_csv("oof.csv", index=False)
    warnings = tabthink(*FIT, "--models", models).err
    assert "'memory' look in-sample" in warnings
    assert "formula" not in warnings


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (OOF.iloc[1:], "oof.csv lacks 1 row of train.csv, by key: 'c0-0'"),
        (pd.concat([OOF, OOF.head(1).assign(key="other")]), "train.csv lacks 1 row of oof.csv"),
        (pd.concat([OOF, OOF.head(1)]), "oof.csv repeats the key 'c0-0'"),
        (OOF.assign(**{"formula:yes": 1.5}), "line 2, column 'formula:yes': '1.5' is not between"),
        (OOF.assign(**{"formula:no": 0.5}), "do not sum to 1"),
        (OOF.assign(**{"formula:yes": None}), "an empty cell is not a number"),
        (OOF.assign(rule=0.4), "name the class in the header, as in 'rule:yes'"),
        (OOF.assign(**{"net:maybe": 0.5}), "has no class 'maybe'"),
        (OOF[["key", "fold"]].assign(churn="no"), "Name that column after its model"),
        (OOF.assign(knn="no"), "has a model 'knn', and so has the pool"),
    ],
)
def test_a_mismatch_is_refused(table, message):
    table.to_csv("oof.csv", index=False)
    assert message in tabthink(*FIT, status=2).err


def test_neither_pandas_index_nor_undeclared_folds_become_a_model():
    OOF.to_csv("oof.csv")
    assert len(tabthink(*FIT, "--models", "none").json["models"]) == 2
    assert "Add --fold-column fold" in tabthink(*FIT[:-3], status=2).err
