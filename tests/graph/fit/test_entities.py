import numpy as np
import pandas as pd
import pytest

from support.tables import CHEAP, tabthink
from tabthink import TabThinkClassifier
from tabthink.graph.fit.settings import Roles
from tabthink.graph.fit.training_data import read_training_data
from tabthink.store.tables.source import open_table

RANDOM = np.random.default_rng(0)
WHO = np.repeat(np.arange(150), 4)
# The label is a coin tossed once for each person, whose height tells who that is.
VISITS = pd.DataFrame(
    {
        "who": [f"p{n}" for n in WHO],
        "height": RANDOM.normal(size=150).round(4)[WHO],
        "noise": RANDOM.normal(size=600).round(4),
        "y": RANDOM.choice(["no", "yes"], 150)[WHO],
    }
)


def group_of(table, **roles):
    raw = open_table(table, name="t").read()
    return read_training_data(raw, "y", None, Roles(**roles), None, lambda _: None).group_column


def test_a_repeated_entity_keeps_to_one_fold_until_the_user_says_otherwise():
    VISITS.to_csv("train.csv", index=False)
    fit = "fit", "train.csv", "--target", "y", "--out", "model", "--json", *CHEAP
    done = tabthink(*fit)
    assert "give --use who" in done.err
    assert (done.json["group"], list(done.json["left_out"])) == ("who", ["who"])
    assert done.json["validation_score"] < 0.65
    assert tabthink(*fit, "--use", "who").json["validation_score"] > 0.8


def test_an_estimator_notices_it_too():
    model = TabThinkClassifier("fast", models="knn", n_jobs=1)
    with pytest.warns(UserWarning, match="'who' has 150 values.*types="):
        model.fit(VISITS.drop(columns="y"), VISITS["y"])
    assert model.evaluate().scores["tabthink"] < 0.65


@pytest.mark.parametrize(
    ("table", "roles", "found"),
    [
        (VISITS, {"id": "who"}, "who"),
        (VISITS, {"drop": ["who"]}, "who"),
        (VISITS.assign(who=VISITS["who"].mask(WHO < 5)), {}, "who"),
        (VISITS.drop(columns="who").assign(patientId=WHO), {}, "patientId"),
        (VISITS.assign(y=RANDOM.normal(size=150)[WHO]), {}, "who"),
    ],
    ids=["the id", "dropped", "gaps", "a number", "regression"],
)
def test_an_entity_is_found_in_any_role(table, roles, found):
    assert group_of(table, **roles) == found


@pytest.mark.parametrize(
    "table",
    [
        VISITS.assign(who=[f"kind {n % 30}" for n in WHO], y=np.where(WHO % 30 < 12, "a", "b")),
        VISITS.assign(who=WHO / 10, y=np.where(WHO < 70, "a", "b")),
        VISITS.assign(y=RANDOM.choice(["no", "yes"], 600)),
        VISITS.assign(y=np.where(np.arange(600) % 200 == 0, "yes", "no")),
        VISITS.assign(noise=VISITS["height"]),
    ],
    ids=["a pure category", "a measurement", "labels that vary", "a rare class", "copies"],
)
def test_what_is_no_entity(table):
    assert group_of(table) is None
