import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support.tables import CHEAP, customers, fitted, tabthink
from tabthink import load

FIT = ("fit", "train.csv", "--target", "churn", "--out", "model", *CHEAP)


@pytest.fixture(autouse=True)
def train(isolated):
    table = customers().drop(columns="spend")
    table.to_csv("train.csv", index=False)
    return table


def test_fit_shows_the_task_the_columns_their_importance_and_each_models_scores():
    shown = tabthink(*FIT).out
    for part in ("classification, 2 classes: no, yes", "left out", "training accuracy", "knn"):
        assert part in shown
    report = tabthink(*FIT, "--json").json
    assert set(list(report["importance"])[:2]) == {"plan", "usage"}
    assert 0.75 < report["validation_score"] < 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "Churm"], "train.csv has no column 'Churm'. Did you mean 'churn'?"),
        (["--models", "lightgmb"], "Did you mean 'lightgbm'?"),
        (["--models", "none"], "There is no model to fit"),
        (["--metric", "rmse"], "does not apply to classification"),
        (["--neighbors", "0"], "--neighbors 0. Input should be greater than or equal to 1"),
        (["--time-limit", "-1"], "--time-limit -1.0. Input should be greater than 0"),
        (["--id", "churn"], "'churn' is the target"),
        (["--group", "plan", "--order-by", "usage"], "only one of --group"),
        (["--order-by", "plan"], "must hold dates or numbers"),
        (["--order-by", "age"], "must be filled in every row"),
        (["--fold-column", "key"], "from 2 to 50 different values"),
        (["--out", "train.csv"], "also an input"),
    ],
)
def test_a_bad_option_gets_one_sentence_and_leaves_nothing(arguments, message, tmp_path):
    assert message in tabthink(*FIT, *arguments, status=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["train.csv"]


def test_a_missing_file_an_empty_table_and_a_single_class_are_refused(train):
    train.head(0).to_csv("train.csv", index=False)
    assert "has no rows" in tabthink(*FIT, status=2).err
    train.assign(churn="yes").to_csv("train.csv", index=False)
    assert "class" in tabthink(*FIT, status=2).err
    Path("train.csv").unlink()
    assert "train.csv" in tabthink(*FIT, status=2).err


def test_fit_replaces_a_model_but_no_file_of_the_users():
    Path("model").mkdir()
    Path("model/notes.txt").write_text("mine")
    assert "is not a model folder" in tabthink(*FIT, status=2).err
    Path("model/notes.txt").rename("notes.txt")
    tabthink(*FIT)
    tabthink(*FIT, "--neighbors", "3")
    assert load("model").n_neighbors == 3
    Path("notes.txt").rename("model/notes.txt")
    assert "holds notes.txt" in tabthink(*FIT, status=2).err
    assert Path("model/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("fault", "status"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_fit_that_fails_while_saving_leaves_the_old_model(fault, status, tmp_path, monkeypatch):
    tabthink(*FIT)

    def fail(*_):
        raise fault

    monkeypatch.setattr(Path, "write_bytes", fail)
    tabthink(*FIT, "--neighbors", "3", status=status)
    assert load("model").n_neighbors == 10
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "train.csv"]


def test_a_feature_that_gives_the_label_away_is_named(train):
    assert "gives" not in tabthink(*FIT).err
    train.assign(refund=train["usage"].abs() + 9 * (train["churn"] == "yes")).to_csv("train.csv")
    assert "'refund' by itself gives 'churn' away" in tabthink(*FIT).err


def test_the_reasoner_is_fitted_for_the_metric():
    table = customers(1500).drop(columns="churn")
    noisy = table.pop("spend") + np.random.default_rng(0).normal(scale=15, size=1500)
    table.assign(churn=noisy > 125).to_csv("train.csv", index=False)
    report = tabthink(*FIT, "--metric", "balanced_accuracy", "--json").json
    assert report["validation_score"] > max(m["validation_score"] for m in report["models"]) + 0.1


def test_the_paper_preset_votes_on_easy_rows_and_takes_neighbors_from_its_training_part(tmp_path):
    fitted(
        tmp_path, "churn", "--preset", "paper", "--models", "knn,extra_trees", "--time-limit", "2"
    )
    tabthink("predict", "model", "new.csv", "--out", "out.csv", "--run", "run")
    out = pd.read_csv("out.csv")
    assert (out["decided_by"] == np.where(out["hard"], "statistical", "vote")).all()
    assert ((out["proba_yes"] > out["proba_no"]) == (out["prediction"] == "yes")).all()
    query = "select count(*) as n, max(fold) as fold from training"
    assert tabthink("trace", "run", "--sql", query, "--json").json == [{"n": 240, "fold": -1}]


@pytest.mark.parametrize(("option", "rule"), [("--group", "!="), ("--order-by", "<")])
def test_a_new_rows_neighbors_respect_groups_and_time(option, rule, train):
    train.assign(week=np.arange(300) // 10).to_csv("train.csv", index=False)
    assert "week" not in tabthink(*FIT, option, "week", "--json").json["columns"]
    train.assign(week=20).to_csv("new.csv", index=False)
    tabthink("predict", "model", "new.csv", "--out", "out.csv", "--run", "run")
    query = f"select bool_and(training_row // 10 {rule} 20) as fine from neighbors"
    assert tabthink("trace", "run", "--sql", query, "--json").json == [{"fine": True}]


@pytest.mark.parametrize("kind", [bool, int, float])
def test_a_loaded_models_labels_equal_those_that_pandas_reads(kind, train):
    train.assign(churn=(train["churn"] == "yes").astype(kind)).to_csv("train.csv", index=False)
    tabthink(*FIT)
    table = pd.read_csv("train.csv")
    assert load("model").score(table, table["churn"]) > 0.8


def test_rows_can_be_ordered_by_padded_numbers(train):
    train.assign(week=[f"{row // 20:02d}" for row in range(300)]).to_csv("train.csv", index=False)
    tabthink(*FIT, "--order-by", "week")
    assert load("model").model_.training.keys.tolist() == [row // 20 for row in range(300)]


def test_a_duration_can_be_a_reason(train):
    train.assign(usage=pd.to_timedelta((train["usage"] + 9).round(), "D")).to_parquet("t.parquet")
    tabthink("fit", "t.parquet", *FIT[2:])
    tabthink("predict", "model", "t.parquet", "--out", "out.csv", "--reasons", "2")
    assert "usage = 9d" in Path("out.csv").read_text()
