import math
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.tables import CHEAP, customers, fitted, tabthink
from tabthink import load
from tabthink.evaluation.leaderboard.groups import honest_interval, rows_by_group


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("groups"))


def sizes(values):
    return [(name, len(rows)) for name, rows in rows_by_group(pl.Series(values))]


def test_words_go_by_size_and_numbers_and_dates_in_order():
    assert sizes(["b", None, "c", "c"]) == [("c", 2), ("b", 1), ("(missing)", 1)]
    assert sizes(["10", "10", "9"]) == [("9", 1), ("10", 2)]
    assert sizes([0.0] * 60 + list(map(float, range(1, 41)))) == [
        ("0", 60),
        ("1 to 20", 20),
        ("21 to 40", 20),
    ]
    assert sizes([datetime(2024, 1, n + 1) for n in range(30)])[0][0] == "2024-01-01 to 2024-01-06"
    assert sizes([f"w{n}" for n in range(103)])[-1] == ("(3 others)", 3)


@given(
    st.lists(st.none() | st.floats(allow_nan=False), min_size=1, max_size=150)
    | st.lists(st.sampled_from([None, "1", "1.0", "(missing)", " ", "a"]), min_size=1)
)
def test_each_row_is_in_one_group(values):
    rows = np.concatenate([rows for _, rows in rows_by_group(pl.Series(values))])
    assert sorted(rows) == list(range(len(values)))


def test_a_few_rows_that_are_all_right_do_not_prove_a_perfect_score():
    assert honest_interval((1.0, 1.0), 10, 1.0) == pytest.approx((0.7225, 1), abs=1e-4)
    assert math.isnan(honest_interval((0.2, 0.3), 4, None)[0])


def test_each_group_is_scored_on_its_own_labelled_rows(model):
    rows = customers(300, seed=3).assign(region=["north", "south", "<b>"] * 100)
    south = rows["region"] == "south"
    rows.loc[south, "churn"] = rows.loc[south, "churn"].map({"yes": "no", "no": "yes"})
    rows.loc[:20, "churn"] = None
    rows.to_csv("new.csv", index=False)
    rows[["key", "churn", "region"]][::-1].to_csv("late.csv", index=False)
    tabthink("predict", model, "new.csv", "--out", "p.csv", "--run", "run")
    right = (pd.read_csv("p.csv")["prediction"] == rows["churn"])[21:].groupby(rows["region"])
    for table in (["new.csv"], ["late.csv", "--run", "run"]):
        groups = tabthink("evaluate", model, *table, "--by", "Region", "--json").json["groups"]
        assert {g["value"]: g["score"] for g in groups} == pytest.approx(right.mean().to_dict())
        assert all(g["interval"][0] < g["score"] < g["interval"][1] for g in groups)
    assert "south" in tabthink("evaluate", model, "new.csv", "--by", "region").out
    assert "'regio'" in tabthink("evaluate", model, "new.csv", "--by", "regio", status=2).err


def test_without_a_table_the_groups_are_of_the_training_rows(model):
    rows, board = customers(), load(model).evaluate(by="plan")
    shares = (rows["churn"] == board.metric_class).groupby(rows["plan"]).mean().to_dict()
    assert {group.value: group.observed for group in board.groups} == pytest.approx(shares)
    assert "lifetime" in board._repr_html_()
    assert "keeps no column" in tabthink("evaluate", model, "--by", "region", status=2).err


def test_only_a_clearly_worse_model_or_drift_fails(model):
    customers()[["noise", "churn"]].to_csv("noise.csv", index=False)
    tabthink("fit", "noise.csv", "--target", "churn", "--out", "poor", *CHEAP)
    new, both = model.parent / "new.csv", ("--fail-if-worse", "--fail-on-drift")
    tabthink("evaluate", model, new, "--against", model, *both)
    better = tabthink("evaluate", model, new, "--against", "poor", "--by", "plan", "--json", *both)
    assert max(group["difference_interval"][0] or 0 for group in better.json["groups"]) > 0
    worse = tabthink("evaluate", "poor", new, "--against", model, "--json", *both, status=1)
    assert (worse.json["worse"], "is worse than" in worse.err) == (True, True)
    customers(120, seed=1).eval("usage = usage + 2").to_csv("shifted.csv", index=False)
    assert "usage drifted" in tabthink("evaluate", model, "shifted.csv", both[1], status=1).err
    for option in both:
        assert option in tabthink("evaluate", model, option, status=2).err


def test_a_rival_decides_by_its_own_threshold_unless_one_is_given(model):
    new = model.parent / "new.csv"
    customers().to_csv("train.csv", index=False)
    options = "--target", "churn", "--drop", "spend", "--id", "key", "--threshold", "yes=0.02"
    tabthink("fit", "train.csv", *options, *CHEAP, "--out", "eager")

    def accuracy(*words, method="against"):
        entries = tabthink("evaluate", *words, "--json").json["entries"]
        return next(entry["score"] for entry in entries if entry["name"] == method)

    alone = accuracy("eager", new, method="tabthink")
    assert accuracy(model, new, "--against", "eager") == alone
    assert accuracy(model, new, "--against", "eager", "--threshold", "yes=0.5") > alone + 0.1
