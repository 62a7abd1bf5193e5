import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from support.tables import fitted, tabthink
from tabthink import open_run
from tabthink.store.model_folder import read_model, write_model


def predicted(folder, target):
    """A run in which every step has an effect, and whose model is gone."""
    stored = read_model(fitted(folder, target))
    strengths = {"weights": [0.6, 0.4], "discount": 0.5, "sharpness": 3, "blend": 0.2}
    terms = (
        {"pool": 5, "vote": 2, "errors": 3}
        if target == "churn"
        else {"pool": 3, "vote": 2, "errors": 2}
    )
    strengths["correction"] = {kind: [0.1] * count for kind, count in terms.items()}
    stored.settings["strengths"].update(strengths)
    write_model(folder / "model", stored)
    run = folder / "run [1] it's"
    out = ("--out", folder / "out.csv", "--run", run)
    tabthink("predict", folder / "model", folder / "new.csv", *out)
    shutil.rmtree(folder / "model")
    return run


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return {name: predicted(tmp_path_factory.mktemp(name), name) for name in ("churn", "spend")}


def recompute(trace):
    """The formulas of docs/reference/predict.md, on nothing but the trace."""
    trusted, outliers, selected, result = trace["steps"]
    weights = np.array([model["weight"] for model in trusted["models"]])
    neighbors = outliers["neighbors"]
    missed = np.array([~np.array(n["right"]) @ weights for n in neighbors])
    kept = 1 - outliers["discount"] * (missed > 0.5)
    kept /= kept.sum()
    if trace["classes"]:
        merit = np.array([n["support"] for n in neighbors])
    else:
        errors = np.array([n["label"] - np.array(n["predictions"]) for n in neighbors])
        merit = 1 - np.minimum(np.abs(errors) / (2 * outliers["tolerance"]), 1)
    weights *= np.exp(selected["sharpness"] * kept @ merit)
    weights /= weights.sum()
    pooled = weights @ [model["values"] for model in selected["models"]]
    moved = np.sum(list(result["moves"].values()), axis=0)
    if not trace["classes"]:
        return pooled + result["blend"] * kept @ errors @ weights + moved
    vote = kept @ [[n["label"] == label for label in trace["classes"]] for n in neighbors]
    odds = ((1 - result["blend"]) * pooled + result["blend"] * vote) * np.exp(moved)
    return odds / odds.sum()


@pytest.mark.parametrize(
    ("target", "columns"), [("churn", ["proba_no", "proba_yes"]), ("spend", ["prediction"])]
)
def test_a_prediction_can_be_recomputed_from_its_trace_alone(runs, target, columns):
    out = pd.read_csv(runs[target].parent / "out.csv")
    for row in range(0, 120, 15):
        trace = tabthink("trace", runs[target], "--row", row, "--json").json
        np.testing.assert_allclose(recompute(trace), out.loc[row, columns].astype(float), atol=1e-6)
    names = [step["name"] for step in trace["steps"]]
    assert names == ["filter_models", "detect_outliers", "select_models", "predict"]


def test_neighbors_point_into_the_training_file(runs):
    train = pd.read_csv(runs["churn"].parent / "train.csv")
    for neighbor in open_run(runs["churn"]).trace(id="c1-7").steps[1].neighbors:
        assert train.loc[neighbor.training_row, ["key", "churn"]].tolist() == [
            neighbor.id,
            neighbor.label,
        ]
        assert neighbor.line == neighbor.training_row + 2


@pytest.mark.parametrize("target", ["churn", "spend"])
def test_a_row_is_shown_as_four_steps(runs, target):
    row = open_run(runs[target]).sql("select min(row) from neighbors where outlier").iloc[0].item()
    shown = tabthink("trace", runs[target], "--id", f"c1-{row}").out
    for part in (f"Row {row} ", "Step 1", "Step 2", "outlier", "Step 3", "competence", "Step 4"):
        assert part in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert "120 rows" in tabthink("trace", runs[target]).out


@pytest.mark.parametrize("target", ["churn", "spend"])
def test_the_export_holds_every_view_and_agrees_with_the_output(runs, target):
    tabthink("trace", runs[target], "--export", "run.duckdb")
    out = pd.read_csv(runs[target].parent / "out.csv")
    with duckdb.connect("run.duckdb") as database:
        counts = {"results": 120, "predictions": 240, "neighbors": 1200, "steps": 480, "calls": 0}
        assert {name: len(database.table(name)) for name in counts} == counts
        results = database.sql("from results order by row").df()
    assert results["prediction"].tolist() == pytest.approx(out["prediction"].tolist())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--row", "120"], "has no row 120"),
        (["--row", "-1"], "has no row -1"),
        (["--id", "nobody"], "has the key 'nobody'"),
        (["--row", "1", "--sql", "from results"], "only one of"),
        (["--sql", "from result"], "The run's tables are results, "),
        (["--sql", "copy results to 'mine.csv'"], "must be one query"),
        (["--sql", "from 'mine.csv'"], "Permission"),
        (["--sql", "select interval 1 day"], "Cast that column"),
        (["--export", "mine.csv"], "must end in .duckdb"),
    ],
)
def test_a_bad_question_is_refused(runs, options, message):
    Path("mine.csv").write_text("a\n1\n")
    assert message in tabthink("trace", runs["churn"], *options, status=2).err
    assert Path("mine.csv").read_text() == "a\n1\n"


@pytest.mark.parametrize("name", ["run.json", "model.json", "training.parquet", "parts/*"])
@pytest.mark.parametrize("options", [("--row", "3"), ("--sql", "from neighbors")])
def test_a_damaged_run_is_named(runs, name, options):
    shutil.copytree(runs["churn"], "run")
    path = next(Path("run").glob(name))
    path.write_bytes(path.read_bytes()[:40])
    assert "damaged" in tabthink("trace", "run", *options, status=2).err


def test_a_sum_is_a_number_and_a_pipe_gets_whole_values(runs):
    assert tabthink(
        "trace", runs["churn"], "--sql", "select sum(1) n from results", "--json"
    ).json == [{"n": 120}]
    assert "x" * 300 in tabthink("trace", runs["churn"], "--sql", "select repeat('x', 300)").out
