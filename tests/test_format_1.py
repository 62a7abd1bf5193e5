"""Folders of format 1, which every later version must open with the same results.

They are never made again. The classifier holds one model of each kind; the run's LLM was scripted.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support.tables import tabthink
from tabthink import load, open_run

STORED = Path(__file__).parent / "fixtures" / "format-1"


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_a_model_predicts_as_it_did(name):
    tabthink("predict", STORED / name, STORED / "new.csv", "--out", "out.csv")
    then = pd.read_csv(STORED / f"{name}.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv")[list(then)], then, atol=1e-4)


def test_every_kind_of_model_predicts_as_it_did():
    query = "select probabilities[1] as p from predictions order by model, row"
    now = load(STORED / "classifier").run(pd.read_csv(STORED / "new.csv")).sql(query)
    assert len(now) == 13 * 12
    np.testing.assert_allclose(now["p"], open_run(STORED / "run").sql(query)["p"], atol=1e-4)


def holds(now, then):
    """Whether `now` has everything that `then` had; a later version may add to it."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == pytest.approx(then)


def test_a_run_is_traced_queried_and_exported_as_it_was():
    shutil.copytree(STORED / "run", "run")
    then = json.loads((STORED / "trace.json").read_text())
    assert holds(tabthink("trace", "run", "--row", then["row"], "--json").json, then)
    assert "LLM: One model leads." in tabthink("trace", "run", "--row", then["row"]).out
    assert open_run("run").summary()["decided_by"] == {"llm": 2, "statistical": 10}
    replies = "select reply from steps join calls using (key) where name = 'predict'"
    assert len(open_run("run").sql(replies)) == 2
    tabthink("view", "run", "--export", "run.html")
    assert "One model leads." in Path("run.html").read_text()
