"""What the first release left on a user's disk: pickles, stopped runs and a benchmark.

The fixtures are never regenerated: a failure here means that a user's files would be lost.
"""

import pickle
import shutil
from collections import Counter
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import release
from released.release import STORED, holds

from support.llm_server import LLMServer
from support.tables import tabthink
from tabthink import LLM, TabThinkClassifier, TabThinkRegressor, load

PREDICTED = release.stored("pickles/predicted.json")
DEFAULT_NAMES = release.stored("stopped/default-names.json")
# A reply is found by its own prompt, so rewording a step makes users buy it again. Name it here.
REWORDED = {"answer_from_table"}
SETTINGS = {"base_url": "http://127.0.0.1:9/v1", "concurrency": 2, "price": (1, 2), "budget": 5}


def unpickled(name):
    return pickle.loads((STORED / "pickles" / f"{name}.pickle").read_bytes())


def new_rows():
    return pd.read_csv(STORED / "pickles" / "new.csv", parse_dates=["joined"])


def check_classifier(model, then):
    assert isinstance(model, TabThinkClassifier)
    assert model.predict(new_rows()).tolist() == then["predict"]
    np.testing.assert_allclose(model.predict_proba(new_rows()), then["predict_proba"], atol=1e-4)


def test_a_pickled_classifier_predicts_as_it_did():
    model, then = unpickled("classifier"), PREDICTED["classifier"]
    check_classifier(model, then)
    query = "select probabilities[1] as p from predictions order by model, row"
    each = model.run(new_rows(), "run").sql(query)["p"]
    np.testing.assert_allclose(each, then["each_model"], atol=1e-4)


def test_a_pickled_regressor_predicts_as_it_did_and_can_be_stored_again():
    model = unpickled("regressor")
    assert isinstance(model, TabThinkRegressor)
    model.save("saved")
    for copy in (model, pickle.loads(pickle.dumps(model)), load("saved")):
        np.testing.assert_allclose(copy.predict(new_rows()), PREDICTED["regressor"], atol=1e-3)


def test_a_pickled_classifier_keeps_its_own_estimator_and_its_llm():
    model = unpickled("with-llm")
    assert model.get_params()["llm"] == LLM("scripted", **SETTINGS)
    check_classifier(model.set_params(llm=None), PREDICTED["without-llm"])
    with LLMServer(release.script) as server:
        model.set_params(llm=LLM("scripted", base_url=server.url), trust="always")
        check_classifier(model, PREDICTED["with-llm"])
    assert server.requests


@pytest.mark.parametrize("name", ["classifier", "regressor", "with-llm"])
def test_a_pickled_estimator_has_every_parameter(name):
    model = unpickled(name)
    assert model.get_params(deep=False).keys() == type(model)().get_params(deep=False).keys()
    assert type(model).__name__ in repr(model)


def test_a_pickled_llm_is_the_same_llm():
    llm = unpickled("llm")
    assert llm == LLM("scripted", **SETTINGS)


@pytest.mark.parametrize("named", [True, False], ids=["named", "default"])
@pytest.mark.parametrize("kind", release.STOPPED)
def test_a_stopped_run_resumes_and_buys_no_reply_twice(kind, named):
    release.copy_inputs()
    run = Path("run") if named else Path("tabthink-runs", DEFAULT_NAMES[kind])
    shutil.copytree(STORED / "stopped" / kind, run)
    journal, before = (run / "calls.jsonl").read_bytes(), release.bought(run)
    kept = Counter({step: count for step, count in before.items() if step not in REWORDED})
    with LLMServer(release.script) as server:
        command = (*release.STOPPED[kind], *release.llm_options(server))
        tabthink(*command, *(("--run", run) if named else ()))
        resumed = Counter(asked.step for asked in server.requests)
        with chdir(shutil.copytree(STORED / "inputs", "afresh")):
            tabthink(*command, "--run", "run", *["--trust", "always"] * (kind == "predict"))
    assert kept
    assert resumed
    assert kept + resumed == release.bought("afresh/run")
    assert (run / "calls.jsonl").read_bytes().startswith(journal)
    assert list(Path().glob("tabthink-runs/*")) == ([] if named else [run])


def test_a_benchmark_reopens_and_reports_the_same_with_no_training():
    def models():
        files = Path("bench/models").rglob("*")
        return {path: path.stat().st_mtime_ns for path in files if path.is_file()}

    release.copy_inputs()
    shutil.copytree(STORED / "bench", "bench")
    before, then = models(), release.stored("bench/summary.json")
    now = tabthink(*release.BENCH, "--json").json
    assert now["reused"] == now["trials"] == then["trials"]
    assert holds(now, then | {"reused": then["trials"]})
    assert models() == before
    results = pd.read_csv(STORED / "bench" / "results.csv")
    pd.testing.assert_frame_equal(pd.read_csv("bench/results.csv")[list(results)], results)


@pytest.mark.parametrize(
    ("run", "shown"),
    [
        ("format-1/run", "statistical"),
        ("questions-format-1/ask-run", "How many wear 10?"),
        ("questions-format-1/suite-run", "table_sql"),
        ("released-1/finished/audit", "scripted"),
        ("released-1/finished/tabulate", "Ada Quill"),
    ],
)
def test_a_run_that_recorded_no_status_can_be_viewed(run, shown):
    tabthink("view", shutil.copytree(release.FIXTURES / run, "run"), "--export", "run.html")
    assert shown in Path("run.html").read_text(encoding="utf-8")
