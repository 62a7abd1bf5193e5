"""Intervals, suspect labels and the quick path, on tables whose truth is known."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support.tables import CHEAP, customers, fitted, tabthink
from tabthink import load, open_run
from tabthink.agents.reasoners.first_stage import FirstStage

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def uneven(rows, seed):
    """The noise grows tenfold with x."""
    rng = np.random.default_rng(seed)
    x = rng.random(rows)
    return pd.DataFrame({"x": x, "y": 10 * x + rng.normal(size=rows) * (0.1 + x)})


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    folder = tmp_path_factory.mktemp("values")
    table = uneven(900, 0)
    table.loc[[5, 50], "y"] += 25
    table.to_csv(folder / "train.csv", index=False)
    uneven(1500, 1).to_csv(folder / "new.csv", index=False)
    tabthink("fit", folder / "train.csv", "--target", "y", "--out", folder / "model", *CHEAP)
    return folder


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("classes"), rows=600).parent


def predict(folder, *options, out="out.csv", status=0):
    files = folder / "model", folder / "new.csv", "--out", out
    return tabthink("predict", *files, *options, status=status)


def test_intervals_keep_their_promise_and_widen_with_the_noise(values):
    predict(values, "--interval", 0.9, "--run", "run")
    out, new = pd.read_csv("out.csv"), pd.read_csv(values / "new.csv")
    assert new["y"].between(out["low"], out["high"]).mean() == pytest.approx(0.9, abs=0.04)
    width = out["high"] - out["low"]
    assert width[new["x"] > 0.8].mean() > 2.5 * width[new["x"] < 0.2].mean()
    traced = open_run("run").trace(7).interval
    assert [traced.low, traced.high] == pytest.approx(out.loc[7, ["low", "high"]].tolist())
    alone = load(values / "model").predict_interval(new[7:8], 0.9)
    pd.testing.assert_frame_equal(alone, out.loc[[7], ["prediction", "low", "high"]])


def test_a_set_of_classes_holds_the_prediction_and_as_often_as_promised_the_label(classes):
    new = customers(1000, seed=3)
    sets = load(classes / "model").predict_interval(new, 0.95)
    held = [
        label in plausible for label, plausible in zip(new["churn"], sets["plausible"], strict=True)
    ]
    assert np.mean(held) == pytest.approx(0.95, abs=0.03)
    assert all(row.prediction in row.plausible for row in sets.itertuples())
    predict(classes, "--interval", 0.95)
    assert set(pd.read_csv("out.csv")["plausible"]) == {"no", "yes", "no; yes"}


def test_a_level_that_the_rows_cannot_promise_is_refused(values):
    assert "at least 19,999 held-out rows" in predict(values, "--interval", 0.9999, status=2).err
    assert "less than 1" in predict(values, "--interval", 90, status=2).err


def test_wild_values_are_the_first_suspects(values):
    report = tabthink("suspects", values / "model", "--out", "out.csv", "--json").json
    assert {row["row"] for row in report["most_doubtful"][:2]} == {5, 50}
    assert report["suspects"] < 6


def test_flipped_labels_are_suspects_with_the_neighbors_that_speak_against_them():
    rng = np.random.default_rng(0)
    x, flipped = rng.choice([-2, 2], 400) + rng.normal(size=400) / 2, [3, 77, 200, 391]
    y = x > 0
    y[flipped] ^= True
    pd.DataFrame({"x": x, "y": np.where(y, "up", "down")}).to_csv("train.csv", index=False)
    tabthink("fit", "train.csv", "--target", "y", "--out", "model", *CHEAP)
    assert "4 of 400" in tabthink("suspects", "model", "--out", "out.csv").out
    out = pd.read_csv("out.csv")
    assert sorted(out["row"]) == flipped
    assert out["score"].is_monotonic_decreasing
    assert (out["suggested"] == np.where(x[out["row"]] > 0, "up", "down")).all()
    for row, against in zip(out["row"], out["neighbors"], strict=True):
        assert (y[list(map(int, against.split("; ")))] != y[row]).all()


@pytest.fixture(scope="module")
def both_paths(classes, tmp_path_factory):
    """The model, with a first stage that decides about half of the rows."""
    model = load(classes / "model")
    card = model.model_.card
    both = card.strengths.model_copy(update={"weights": [0.8, 0.2], "correction": None})
    stage = card.first_stage.model_copy(update={"weights": [1.0, 0.0], "bound": 0.1})
    model.model_ = type(model.model_)(
        card.model_copy(update={"first_stage": stage, "strengths": both}),
        model.model_.training,
        model.model_.pool,
    )
    folder = tmp_path_factory.mktemp("quick")
    model.save(folder / "model")
    shutil.copy(classes / "new.csv", folder)
    return folder


def test_quick_rows_take_the_first_stage_and_the_others_exactly_the_full_path(both_paths):
    predict(both_paths, out="full.csv")
    predict(both_paths, "--quick", "--run", "run")
    full, out = pd.read_csv("full.csv"), pd.read_csv("out.csv")
    quick = out["decided_by"] == "quick"
    assert 0.2 < quick.mean() < 0.9
    pd.testing.assert_frame_equal(out[~quick], full[~quick], check_dtype=False)
    assert out.loc[quick, "hard"].isna().all()
    assert (out.loc[quick, ["proba_no", "proba_yes"]].max(axis=1) >= 0.9).all()

    row = int(quick.idxmax())
    trace = open_run("run").trace(row)
    assert (trace.path, trace.first_stage) == ("quick", {"lightgbm": 1.0})
    assert trace.steps[3].statistical[1] == pytest.approx(full["proba_yes"][row])
    assert trace.steps[3].final[1] == pytest.approx(out["proba_yes"][row])
    assert open_run("run").trace(int(quick.idxmin())).path == "full"
    assert "the quick path ran only lightgbm" in tabthink("trace", "run", "--row", row).out
    tabthink("view", "run", "--export", "run.html")
    assert "the quick path ran only lightgbm" in Path("run.html").read_text()
    assert "quick path" in tabthink("evaluate", both_paths / "model", "--run", "run", status=2).err


@pytest.mark.parametrize("preset", ["classes", "values"])
def test_an_unsure_quick_row_skips_the_models_with_no_weight_and_keeps_its_result(preset, request):
    folder = request.getfixturevalue(preset)
    model = load(folder / "model")
    card = model.model_.card
    card = card.model_copy(
        update={
            "strengths": card.strengths.model_copy(update={"weights": [1.0, 0.0]}),
            "first_stage": FirstStage(weights=[1.0, 0.0], bound=-1),
        }
    )
    model.model_ = replace(model.model_, card=card)
    model.save("model")
    shutil.copy(folder / "new.csv", ".")
    predict(Path(), "--run", "full", out="full.csv")
    assert "Hard rows" not in predict(Path(), "--quick", "--run", "run").out
    full, out = pd.read_csv("full.csv"), pd.read_csv("out.csv")
    assert out.pop("hard").isna().all()
    pd.testing.assert_frame_equal(out, full.drop(columns="hard"))

    ran = open_run("run").sql("select distinct model from predictions where prediction is not null")
    assert list(ran["model"]) == ["lightgbm"]
    replayed, stored = open_run("run").trace(3), open_run("full").trace(3)
    assert replayed.hard == stored.hard
    assert replayed.steps[2].models[1].values == pytest.approx(stored.steps[2].models[1].values)
    tabthink("view", "run", "--export", "run.html")
    assert "Choose the models" in Path("run.html").read_text()


def test_a_quick_row_does_not_depend_on_its_batch_and_may_be_a_dict(both_paths):
    model = load(both_paths / "model").set_params(quick=True)
    new = pd.read_csv(both_paths / "new.csv")[:12]
    alone = [model.predict_proba(record)[0] for record in new.to_dict("records")]
    np.testing.assert_allclose(alone, model.predict_proba(new), atol=1e-6)
    run = model.run(new, "run")
    paths = [run.trace(row).path for row in range(12)]
    assert set(paths) == {"quick", "full"}
    assert "given in memory" in open_run("run").trace(paths.index("quick")).note


def test_an_interval_takes_the_full_path_and_says_so(both_paths):
    assert "--quick is not used" in predict(both_paths, "--quick", "--interval", 0.8).err
    assert set(pd.read_csv("out.csv")["decided_by"]) == {"statistical"}


def test_a_model_of_format_1_gets_a_first_stage_when_it_is_asked_for():
    files = FORMAT_1 / "regressor", FORMAT_1 / "new.csv", "--out", "out.csv"
    assert "quick" in tabthink("predict", *files, "--quick", "--json").json["decided_by"]


def test_a_trace_opens_with_its_reasons_and_gives_an_idle_step_one_line(values):
    predict(values, "--run", "run")
    lines = tabthink("trace", "run", "--row", 3).out.splitlines()
    assert lines[0].startswith("Row 3: y = ")
    assert lines[1].startswith("Moved most by: x = ")
    assert "Step 2: Find the outliers. No effect on this row." in lines
    assert "distance" in tabthink("trace", "run", "--row", 3, "--full").out
