"""Files as people have them, through `fit` and `predict`."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from support.tables import CHEAP, customers, tabthink
from tabthink import TabThinkClassifier

TRAIN = customers(100).drop(columns=["key", "spend"])
NEW = customers(20, seed=1).drop(columns=["key", "spend", "churn"])


def as_file(data, name):
    if isinstance(data, pd.DataFrame):
        data = data.to_csv(index=False)
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return name


def fit(data, *options, out="model", status=0):
    train = as_file(data, Path(out).with_name("train.csv"))
    arguments = ("--target", "churn", "--out", out, "--json", *CHEAP, *options)
    return tabthink("fit", train, *arguments, status=status)


def predict(data, *options, model="model", status=0):
    """The predictions as text, and what was said on stderr."""
    new = as_file(data, "new.csv")
    said = tabthink("predict", model, new, "--out", "out.csv", *options, status=status).err
    return None if status else pd.read_csv("out.csv", dtype=str, keep_default_na=False), said


def european(frame):
    text = frame.to_csv(index=False, sep=";", decimal=",", na_rep="N/A", lineterminator="\r\n")
    return f"Übersicht\r\n\r\n{text};;;\r\n".encode("cp1252")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    model = tmp_path_factory.mktemp("clean") / "model"
    fit(TRAIN, out=model)
    return model


def test_a_european_export_fits_the_same_model_as_a_clean_file(clean):
    report = fit(european(TRAIN)).json
    assert report["columns"]["usage"] == "numbers, decimal comma"
    assert_frame_equal(predict(NEW)[0], predict(NEW, model=clean)[0])


@pytest.mark.parametrize(
    "data",
    [
        european(NEW),
        NEW.to_csv(index=False, sep="\t").encode("utf-16"),
        NEW.to_parquet(),
        NEW.to_json(orient="records", lines=True),
        NEW.assign(age=NEW["age"].astype("Int64")),
        NEW.to_csv(index=False, quoting=1),
        NEW.iloc[:, ::-1].rename(columns=str.upper).assign(extra="x"),
    ],
    ids=["european", "utf-16", "parquet", "json", "1 for 1.0", "quoted", "rearranged"],
)
def test_new_rows_get_the_same_predictions_however_they_are_written(clean, data):
    assert_frame_equal(predict(data, model=clean)[0], predict(NEW, model=clean)[0])


def test_predict_reads_a_table_of_one_database_and_writes_another(clean):
    with duckdb.connect("in.duckdb") as database:
        database.from_df(NEW).create("new")
        database.from_df(TRAIN).create("train")
    arguments = ("predict", clean, "in.duckdb", "--table", "new", "--out")
    tabthink(*arguments, "out.duckdb")
    with duckdb.connect("out.duckdb") as database:
        written = database.sql("from predictions").df()["prediction"]
    assert written.tolist() == predict(NEW, model=clean)[0]["prediction"].tolist()
    assert "also an input" in tabthink(*arguments, "in.duckdb", status=2).err


def test_one_row_is_predicted_as_among_the_others(clean):
    together, alone = predict(NEW, model=clean)[0], predict(NEW[7:8], model=clean)[0]
    assert float(alone["proba_yes"][0]) == pytest.approx(float(together["proba_yes"][7]), abs=1e-5)


def test_a_missing_column_is_named(clean):
    said = predict(NEW.drop(columns="usage"), model=clean, status=2)[1]
    assert "lacks 1 column that the model needs: 'usage'" in said


def test_an_unseen_category_an_empty_column_and_a_word_are_predicted_with_warnings(clean):
    new = NEW.assign(age=None, usage=NEW["usage"].astype(object))
    new.loc[:2, "plan"] = "weekly"
    new.loc[4, "usage"] = "high"
    result, said = predict(new, model=clean)
    assert np.isfinite(result["proba_yes"].astype(float)).sum() == 20
    assert "'plan' has 3 values that are unseen at fit" in said
    assert "empty in all 20 rows: 'age'" in said
    assert "'usage' has 1 value that is not a number, read as missing: 'high' (line 6)" in said


def test_a_row_with_too_many_cells_stops_both_commands_and_writes_nothing(clean):
    def broken(frame):
        lines = frame.to_csv(index=False).splitlines()
        return "\n".join([*lines[:5], lines[5] + ",7", *lines[6:]])

    assert "line 6: the row has 6 cells" in fit(broken(TRAIN), status=2).err
    assert "'7' in column 5" in predict(broken(NEW), model=clean, status=2)[1]
    assert not Path("model").exists()
    assert not Path("out.csv").exists()


def test_rare_classes_each_get_a_probability_and_a_warning():
    labels = np.repeat(list("abcde"), [40, 40, 15, 2, 1])
    said = fit(TRAIN[:98].assign(churn=labels)).err
    assert "'d' has 2 rows (lines 97, 98), 'e' has 1 row (line 99)" in said
    probabilities = predict(NEW)[0].filter(like="proba_").astype(float)
    assert list(probabilities) == [f"proba_{label}" for label in "abcde"]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-4)


def test_rows_without_a_label_are_left_out_by_fit_and_refused_by_the_estimator():
    train = TRAIN.assign(churn=TRAIN["usage"] + TRAIN["noise"])
    train.loc[[3, 10], "churn"] = np.nan, np.inf
    outcome = fit(train)
    assert (outcome.json["task"], outcome.json["rows"]) == ("regression", 98)
    assert "2 rows whose 'churn' is missing or infinite (lines 5, 12)" in outcome.err
    with pytest.raises(ValueError, match="NaN"):
        TabThinkClassifier(models="knn").fit(NEW, [0, 1] * 9 + [np.nan, 1])


@pytest.mark.parametrize(("no", "yes"), [("-1", "1"), ("false", "true"), ("1", "2")])
def test_labels_come_back_as_written(clean, no, yes):
    written = {"no": no, "yes": yes}
    fit(TRAIN.assign(churn=TRAIN["churn"].map(written)))
    result, expected = predict(NEW)[0], predict(NEW, model=clean)[0]
    assert result["prediction"].tolist() == expected["prediction"].map(written).tolist()
    assert result[f"proba_{yes}"].tolist() == expected["proba_yes"].tolist()


def test_spellings_of_a_label_are_one_class():
    train = TRAIN.copy()
    train.loc[train.index[train["churn"] == "yes"][:2], "churn"] = "Yes", "yes "
    outcome = fit(train)
    assert outcome.json["classes"] == ["no", "yes"]
    assert "'yes' and 'Yes' are one class" in outcome.err


def test_an_id_on_sorted_rows_and_names_are_left_out_unless_asked_for():
    train = TRAIN[:60].sort_values("churn")
    train = train.assign(id=range(60), name=[f"Person {number}" for number in range(60)])
    outcome = fit(train)
    assert list(outcome.json["left_out"]) == ["id", "name"]
    assert "--use" in outcome.err
    assert len(predict(NEW)[0]) == 20
    assert list(fit(train, "--use", "id", out="kept").json["left_out"]) == ["name"]


def test_constant_huge_and_infinite_values_leave_the_signal_to_be_learned():
    def extreme(frame):
        frame = frame.assign(constant=1, usage=frame["usage"] * 1e300)
        frame.loc[:1, "noise"] = np.inf, -1e300
        return frame

    new = customers(200, seed=2)
    assert list(fit(extreme(TRAIN)).json["left_out"]) == ["constant"]
    assert (predict(extreme(new))[0]["prediction"] == new["churn"]).mean() > 0.75


def test_five_thousand_categories_fit():
    train = customers(6000).assign(shop=[f"s{number % 5000}" for number in range(6000)])
    report = fit(train[["shop", "plan", "churn"]], "--models", "lightgbm").json
    assert report["columns"]["shop"].startswith("5,000 categories")
    result = predict(NEW.assign(shop="s4999"))[0]
    assert (result["prediction"] == "yes").tolist() == (NEW["plan"] == "monthly").tolist()


def test_twelve_rows_fit():
    train = pd.DataFrame({"x": [*range(10, 16), *range(50, 56)], "churn": [*"aaaaaabbbbbb"]})
    fit(train)
    assert predict("x\n11.5\n52.5\n")[0]["prediction"].tolist() == ["a", "b"]


def test_dates_need_their_order_once():
    train = TRAIN.assign(since=[f"{n % 12 + 1:02}/{n % 5 + 1:02}/2024" for n in range(100)])
    assert "--date-order" in fit(train, status=2).err
    assert fit(train, "--date-order", "dmy").json["columns"]["since"] == "dates, day first"
    stored, spelled = (predict(NEW.assign(since=day))[0] for day in ("03/04/2024", "2024-04-03"))
    assert_frame_equal(stored, spelled)


def test_text_from_cells_stays_text_in_the_terminal_and_the_output():
    formula, markup = "=1+1", "[red]a\x1b[2J"
    train = TRAIN.assign(churn=TRAIN["churn"].map({"yes": formula, "no": "-1"}))
    as_file(train.rename(columns={"noise": markup}), "train.csv")
    shown = tabthink("fit", "train.csv", "--target", "churn", "--out", "model", *CHEAP)
    assert "[red]a\\x1b[2J" in shown.out
    assert "\x1b" not in shown.out + shown.err
    new = NEW.rename(columns={"noise": markup})
    result, said = predict(new)
    assert set(result["prediction"]) == {"'" + formula, "-1"}
    assert "--no-escape" in said
    assert set(predict(new, "--no-escape")[0]["prediction"]) == {formula, "-1"}
    tabthink("predict", "model", "new.csv", "--out", "out.parquet")
    assert set(pd.read_parquet("out.parquet")["prediction"]) == {formula, "-1"}
