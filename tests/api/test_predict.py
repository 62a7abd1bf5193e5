import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from support.tables import customers, fitted, tabthink
from tabthink import InputError, load
from tabthink.api.predict import PredictInput
from tabthink.api.predict import predict as predict_file
from tabthink.graph.predict.job import JobSettings
from tabthink.graph.predict.settings import OutputSettings

NEW = customers(120, seed=1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("churn"))


@pytest.fixture
def predict(model):
    def run(*options, rows=NEW, status=0):
        rows.to_csv("new.csv", index=False)
        return tabthink("predict", model, "new.csv", "--out", "out.csv", *options, status=status)

    return run


def test_the_output_has_the_documented_columns_in_input_order(predict):
    predict("--keep", "PLAN")
    out = pd.read_csv("out.csv")
    assert list(out) == [
        *("row", "key", "plan", "prediction", "proba_no", "proba_yes", "hard", "decided_by")
    ]
    assert out["row"].tolist() == list(range(120))
    assert out["key"].tolist() == NEW["key"].tolist()
    assert (out["prediction"] == NEW["churn"]).mean() > 0.8
    assert ((out["proba_yes"] > 0.5) == (out["prediction"] == "yes")).all()


def test_a_threshold_moves_the_decision_but_not_the_run(predict):
    before = predict("--json").json["run"]
    assert predict("--threshold", "yes=0.2", "--json").json["run"] == before
    out = pd.read_csv("out.csv")
    assert out["proba_yes"].between(0.2, 0.5).any()
    assert ((out["proba_yes"] >= 0.2) == (out["prediction"] == "yes")).all()


def test_select_writes_exactly_a_submission(predict):
    predict("--select", "key,churn=prediction,truth=data.churn", rows=NEW.head(1))
    assert list(pd.read_csv("out.csv")) == ["key", "churn", "truth"]


def test_a_planted_signal_is_the_top_reason(predict):
    predict("--reasons", "2", rows=NEW.assign(plan="monthly", usage=0.0))
    out = pd.read_csv("out.csv")
    assert set(out["reason_1"]) == {"plan = monthly"}
    assert ((out["reason_1_effect"] > 0) == (out["prediction"] == "yes")).all()
    assert (out["reason_1_effect"].abs() >= out["reason_2_effect"].abs()).all()


def test_a_planted_shift_is_reported_and_an_unshifted_file_is_not(predict):
    unshifted = predict()
    assert "Drifted" not in unshifted.out
    assert unshifted.err == ""
    assert list(predict("--json", rows=NEW.assign(usage=NEW["usage"] + 1)).json["drift"]) == [
        "usage"
    ]


def test_rows_that_were_trained_on_get_a_warning(predict):
    mixed = pd.concat([NEW, customers().head(9)])
    assert "has 9 rows that the model was trained on" in predict(rows=mixed).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--keep", "prediction"], "has the name of one that `predict` writes"),
        (["--keep", "plna"], "Did you mean 'plan'?"),
        (["--select", "key,key"], "each column once"),
        (["--threshold", "maybe=0.3"], "has no class 'maybe'"),
        (["--threshold", "yes=30"], "P from 0 to 1"),
        (["--agreement", "2"], "less than or equal to 1"),
        (["--limit", "0"], "positive number of rows"),
        (["--out", "new.csv"], "also an input"),
        (["--out", "out.docx"], "must end in .csv"),
        (["--out", "new.csv/out.csv"], "Cannot write"),
        (["--run", "."], "run folder"),
        (["--budget", "5"], "--budget needs --llm"),
        (["--predictions", "new.csv"], "fitted without --predictions"),
    ],
)
def test_a_bad_option_is_refused_before_any_work(predict, options, message, tmp_path):
    assert message in predict(*options, rows=NEW.assign(prediction=1), status=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]


def test_a_rerun_goes_on_from_the_finished_batches(predict):
    rows = customers(5000, seed=2)
    predict("--run", "whole", rows=rows)
    expected = Path("out.csv").read_text()
    assert predict("--run", "run", "--limit", "4500", "--json", rows=rows).json["rows"] == 4500
    predict("--run", "run", rows=rows)
    assert Path("out.csv").read_text() == expected
    parts = sorted(path.name for path in Path("run/parts").iterdir())
    assert [name.lstrip("0") for name in parts] == [
        ".0.parquet",
        "4096.0.parquet",
        "4096.1.parquet",
    ]
    assert "differs in data" in predict("--run", "run", status=2).err
    assert Path("out.csv").read_text() == expected


def test_nothing_goes_to_langsmith(model):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        tracing = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_API_KEY": "key",
            "LANGSMITH_ENDPOINT": f"http://127.0.0.1:{listener.getsockname()[1]}",
        }
        command = ["predict", model, model.parent / "new.csv", "--out", "out.csv"]
        subprocess.run(
            [sys.executable, "-m", "tabthink.cli", *command],
            env=os.environ | tracing,
            check=True,
            timeout=120,
        )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert len(pd.read_csv("out.csv")) == 120


def test_the_trace_agrees_with_the_file_under_a_threshold(predict):
    predict("--threshold", "yes=0.2", "--run", "run")
    out = pd.read_csv("out.csv")
    row = out.index[out["proba_yes"].between(0.2, 0.5)][0]
    first = tabthink("trace", "run", "--row", row).out.splitlines()[0]
    assert "churn = yes, " in first
    assert first.endswith("(under --threshold yes=0.2)")


def test_an_export_never_replaces_a_models_database(predict, model):
    predict("--run", "run")
    export = ("--export", model / "training.duckdb")
    assert "is part of a model" in tabthink("trace", "run", *export, status=2).err


def test_a_file_that_is_replaced_during_a_run_leaves_nothing_false(model, predict):
    other = customers(120, seed=2).assign(key=NEW["key"], churn=NEW["churn"])
    predict("--run", "clean")
    expected = Path("out.csv").read_text()

    def replace_input(_):
        other.to_csv("new.csv", index=False)

    given, job = PredictInput(model, Path("new.csv")), JobSettings(run="run")
    with pytest.raises(InputError, match=r"new\.csv changed while it was being read"):
        predict_file(given, Path("false.csv"), OutputSettings(), job, replace_input)
    assert not Path("false.csv").exists()
    predict("--run", "run")
    assert Path("out.csv").read_text() == expected


def test_a_stored_batch_of_other_rows_is_not_reused(predict):
    predict("--run", "other", rows=customers(120, seed=2))
    predict("--run", "run")
    expected = Path("out.csv").read_text()
    shutil.copytree("other/parts", "run/parts", dirs_exist_ok=True)
    predict("--run", "run")
    assert Path("out.csv").read_text() == expected


def test_a_library_that_does_not_load_is_named(predict, monkeypatch):
    def fail(*_):
        raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.setattr("tabthink.tools.pool.registry.import_module", fail)
    assert "does not load (OSError: libgomp.so.1" in predict(status=2).err


def test_a_threshold_without_its_class_is_refused(model):
    with pytest.raises(InputError, match=r"takes CLASS=P.*yes=0\.3; got '0\.1'"):
        load(model).evaluate(NEW.drop(columns="churn"), NEW["churn"], threshold=0.1)


def test_the_calls_can_be_queried_before_any_row_is_finished(predict):
    predict("--run", "run")
    shutil.rmtree("run/parts")
    assert tabthink("trace", "run", "--sql", "from calls", "--json").json == []
