"""Labels that come late, two models side by side, and reasons in Python."""

import pandas as pd
import pytest

from support.tables import fitted, tabthink
from tabthink import InputError, TabThinkClassifier, TabThinkRegressor, load


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("late")
    model = fitted(folder)
    pd.read_csv(folder / "new.csv").drop(columns="churn").to_csv(folder / "x.csv", index=False)
    out = ("--out", folder / "out.csv", "--run", folder / "run", "--reasons", 2)
    tabthink("predict", model, folder / "x.csv", *out)
    return folder


def score_late(folder, labels, status=0):
    labels.to_csv("late.csv", index=False)
    arguments = (folder / "model", "late.csv", "--run", folder / "run", "--json")
    return tabthink("evaluate", *arguments, status=status)


def test_late_labels_are_matched_by_id_in_any_order_and_number(folder):
    known = pd.read_csv(folder / "new.csv").sample(50, random_state=0)
    late = pd.concat([known, pd.DataFrame({"key": ["stranger"], "churn": ["yes"]})])
    scored = score_late(folder, late[["churn", "key"]])
    model = load(folder / "model")
    assert scored.json["scores"] == pytest.approx(model.evaluate(known).scores)
    assert "1 label whose key is not in the run" in scored.err
    assert "50 of the run's 120 rows" in scored.err
    with pytest.warns(UserWarning, match="50 of"):
        board = model.evaluate(known.index.to_frame(name="row"), known["churn"], run=folder / "run")
    assert board.scores == pytest.approx(scored.json["scores"])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"key": ["c1-0", "c1-0"], "churn": ["yes", "no"]}, "line 3, column 'key': 'c1-0' has"),
        ({"key": ["a", "b"], "churn": ["yes", "no"]}, "no key with a label is in the run"),
        ({"name": ["c1-0"], "churn": ["yes"]}, "nor a column 'key' or `row`"),
        ({"key": ["c1-0"], "outcome": ["yes"]}, "has no column 'churn'"),
    ],
)
def test_late_labels_that_cannot_be_matched_are_refused(folder, labels, message):
    assert message in score_late(folder, pd.DataFrame(labels), status=2).err


def test_two_models_are_compared_on_the_same_rows(folder):
    train, new = (pd.read_csv(folder / name) for name in ("train.csv", "new.csv"))
    blind = TabThinkClassifier("fast", models="knn", n_jobs=1).fit(train[["noise"]], train["churn"])
    blind.save("blind")
    model, arguments = load(folder / "model"), (folder / "model", folder / "new.csv")
    ours, theirs = (each.predict(new) == new["churn"] for each in (model, blind))
    other = tabthink("evaluate", *arguments, "--against", "blind", "--json").json["against"]
    assert (other["model"], other["score"]) == ("blind", pytest.approx(theirs.mean()))
    assert (other["fixed"], other["broken"]) == ((theirs & ~ours).sum(), (ours & ~theirs).sum())
    assert other["difference_interval"][1] < 0
    assert "It is better." in " ".join(
        tabthink("evaluate", *arguments, "--against", "blind").out.split()
    )
    assert model.evaluate(new, against=model).entry("against").difference_interval == (0, 0)

    numeric = TabThinkRegressor("fast", models="knn", n_jobs=1).fit(
        train[["noise"]], train["usage"]
    )
    with pytest.raises(InputError, match="is a model for regression"):
        model.evaluate(new, against=numeric)
    with pytest.raises(InputError, match="against= applies to a table of new rows"):
        model.evaluate(against=blind)


def test_python_gives_the_reasons_that_the_command_writes(folder):
    rows = pd.read_csv(folder / "x.csv")[100:]
    reasons, written = load(folder / "model").reasons(rows, 2), pd.read_csv(folder / "out.csv")
    assert list(reasons) == [
        "prediction",
        "reason_1",
        "reason_1_effect",
        "reason_2",
        "reason_2_effect",
    ]
    pd.testing.assert_frame_equal(reasons, written[100:][list(reasons)], check_dtype=False)
