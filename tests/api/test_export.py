import json
import os
import pickle
import stat
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from support.llm_server import LLMServer
from support.tables import customers, fitted, tabthink
from tabthink import DriftWarning, InputError, TabThinkRegressor, load


def contents(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def numbers_in(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in numbers_in(item)]
    return [value] if isinstance(value, float) else []


def holds_a_label(folder, labels):
    """As a number in its JSON, or as the bytes of one anywhere."""
    written = [numbers_in(json.loads(path.read_text())) for path in Path(folder).rglob("*.json")]
    stored, labels = contents(folder), np.asarray(labels, float)
    near = np.isclose(np.concatenate(written)[:, None], labels, rtol=1e-11, atol=0).any()
    return near or any(label.tobytes() in stored for label in labels)


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    model = fitted(folder, "spend", "--metric", "mae", rows=301)
    return folder, tabthink("export", model, "--out", folder / "export", "--json").json


def test_an_export_holds_no_id_or_label_where_the_model_does(shipped):
    folder, report = shipped
    labels = pd.read_csv(folder / "train.csv")["spend"]
    labels = labels[labels != labels.round(1)]  # Any rounded statistic may equal a round one.
    assert holds_a_label(folder / "model", labels)
    assert not holds_a_label(folder / "export", labels)
    assert b"c0-1" not in contents(folder / "export")
    assert not list((folder / "export").rglob("*.duckdb"))
    assert (list(report["models"]), list(report["left_out"])) == (["lightgbm"], ["knn"])
    assert any("'monthly'" in line for line in report["holds"])


def test_it_predicts_as_its_members_do_and_its_cost_is_their_held_out_score(shipped):
    folder, report = shipped
    full, export, new = load(folder / "model"), load(folder / "export"), folder / "new.csv"
    member = full.evaluate(new).scores["lightgbm"]
    assert export.evaluate(new).scores["tabthink"] == pytest.approx(member)
    assert report["validation_score"] == pytest.approx(full.model_.card.members[0].validation_score)
    assert report["full_validation_score"] == pytest.approx(full.model_.card.validation_score)
    assert (export.created_, export.versions_) == (full.created_, full.versions_)
    assert full.versions_["numpy"] == np.__version__
    assert pd.Timestamp.now("UTC") - pd.Timestamp(full.created_) < pd.Timedelta("1h")
    pickle.loads(pickle.dumps(export)).save("again")
    assert np.array_equal(load("again").predict(new), export.predict(new))


def test_it_gives_intervals_reasons_and_traces(shipped):
    folder, _ = shipped
    options = ("--interval", 0.8, "--reasons", 1, "--keep", "spend", "--run", "run")
    tabthink("predict", folder / "export", folder / "new.csv", "--out", "p.csv", *options)
    written = pd.read_csv("p.csv")
    assert 0.68 < written["spend"].between(written["low"], written["high"]).mean() < 0.92
    assert written["reason_1"].str.match("plan|usage").mean() > 0.9
    assert "no part in an export" in tabthink("trace", "run", "--row", 0, "--full").out


def test_drift_fails_a_command_after_its_output_and_warns_in_python(shipped):
    folder, _ = shipped
    shifted = customers(200, seed=2).eval("usage = usage + 2")
    shifted.to_csv("shifted.csv", index=False)
    for model in (folder / "model", folder / "export"):
        tabthink("predict", model, folder / "new.csv", "--out", "p.csv", "--fail-on-drift")
        done = tabthink(
            "predict", model, "shifted.csv", "--out", "p.csv", "--fail-on-drift", status=1
        )
        assert "usage drifted" in done.err
        assert len(pd.read_csv("p.csv")) == 200
        with pytest.warns(DriftWarning, match="'usage'") as caught:
            load(model).predict(shifted)
        assert list(caught[0].message.drift) == ["usage"]


def test_what_needs_the_rows_is_refused(shipped):
    folder, _ = shipped
    export, predict = folder / "export", ("predict", folder / "export", folder / "new.csv")
    with LLMServer(str) as server:
        llm = ("--llm", "any", "--base-url", server.url)
        for command in (
            ("evaluate", export),
            ("suspects", export, "--out", "s.csv"),
            ("export", export, "--out", "again"),
            ("audit", export, *llm),
            (*predict, "--out", "p.csv", *llm),
            (*predict, "--out", "p.csv", "--hard-share", 0.1),
        ):
            assert "needs the training rows" in tabthink(*command, status=2).err
    assert "0.9, 0.95" in tabthink(*predict, "--out", "p.csv", "--interval", 0.91, status=2).err


def test_it_follows_the_umask_and_never_replaces_a_full_model(shipped):
    folder, _ = shipped
    model, before = load(folder / "model"), os.umask(0o027)
    try:
        model.save("full")
        model.export("export")
    finally:
        os.umask(before)
    assert [stat.S_IMODE(Path(name).stat().st_mode) for name in ("full", "export")] == [
        0o700,
        0o750,
    ]
    for write in (model.export, load("export").save):
        with pytest.raises(InputError, match="holds a full model"):
            write("full")


def regressor(models="lightgbm", **settings):
    return TabThinkRegressor("fast", models=models, n_jobs=1, **settings)


def test_the_words_and_categories_of_one_row_and_its_copies_stay_behind():
    rows = customers(120)[["plan", "usage", "spend"]]
    rows["note"] = [
        f"a {plan} customer who called {n} times" for n, plan in enumerate(rows["plan"])
    ]
    rows.loc[0, ["plan", "note"]] = "Quillplan", "a customer with zebrafish fever"
    rows = pd.concat([rows, rows[:1]])
    model = regressor().fit(rows, "spend")
    model.save("model")
    model.export("export")

    def terms(path):
        with duckdb.connect(path, read_only=True) as database:
            return set(database.sql("FROM vocabulary_0").df()["term"])

    assert {"zebrafish", "customer"} <= terms("model/training.duckdb")
    assert {"zebrafish", "customer"} & terms("export/vocabulary.duckdb") == {"customer"}
    assert b"Quillplan" in contents("model")
    assert b"Quillplan" not in contents("export")
    assert np.corrcoef(load("export").predict(rows[1:-1]), rows["spend"][1:-1])[0, 1] > 0.8


@pytest.mark.filterwarnings("ignore:.*drifted")
def test_catboost_is_trained_anew_without_its_counts_of_labels_and_stays_monotone():
    rows = customers(200).assign(town=[f"town{n % 40}" for n in range(200)])
    rows = rows.assign(y=np.sin(3 * rows["usage"]) + rows.index % 40 / 20)[["usage", "town", "y"]]
    model = regressor("catboost", monotone={"usage": "up"}).fit(rows, "y")
    assert "'town'" in str(model.export("export")["lacks"])
    towns, sweep = rows[:40].assign(usage=0), rows.assign(town="town1").sort_values("usage")
    assert np.ptp(load("export").predict(towns)) == 0 < np.ptp(model.predict(towns))
    assert np.diff(load("export").predict(sweep)).min() >= 0


def test_a_series_level_is_never_one_label_and_a_row_may_bring_its_own():
    walks = np.random.default_rng(0).normal(size=(6, 60)).cumsum(axis=1) + 100
    rows = pd.DataFrame(
        [(f"s{n}", week, walks[n, week]) for n in range(6) for week in range(60)]
        + [("Newshop", 59, 77.123456)],
        columns=["shop", "week", "sales"],
    )
    model = regressor(series="shop").fit(rows, "sales", order_by="week")
    windows = dict(model.model_.card.series.windows)
    assert windows[1] > 0.8
    model.export("export")
    export, later = load("export"), {"shop": "s0", "week": 60}
    assert not holds_a_label("export", rows["sales"])
    assert b"Newshop" not in contents("export")
    level = sum(share * walks[0, -max(n, 3) :].mean() for n, share in windows.items())
    assert export.model_.card.digest.levels["s0"] == pytest.approx(level)
    kept, empty, own = export.predict(
        [later, later | {"recent sales": None}, later | {"recent sales": 500}]
    )
    assert kept == empty == pytest.approx(walks[0, -3:].mean(), abs=2)
    assert own == pytest.approx(500, abs=5)


def test_a_model_that_cannot_do_without_rows_or_ids_is_not_exported():
    rows = customers(60)[["usage", "spend"]]
    with pytest.raises(InputError, match="knn keeps training rows"):
        regressor("knn").fit(rows, "spend").export("export")
    rows.assign(number=range(60)).to_csv("t.csv", index=False)
    options = ("--id", "number", "--use", "number", "--preset", "fast", "--models", "linear")
    tabthink("fit", "t.csv", "--target", "spend", "--out", "model", *options)
    assert (
        "'number', whose values are ids" in tabthink("export", "model", "--out", "x", status=2).err
    )
    assert not Path("export").exists()
