"""The protocol against a real server. How well the LLM reasons is printed, not asserted."""

from pathlib import Path

import polars as pl
import pytest

from support.llm_project import make_project
from tabthink.agents.reasoners.settings import Reasoning
from tabthink.api.audit import audit_model
from tabthink.evaluation.audit.audit import RESULTS_FILE, AuditSettings
from tabthink.store.runs.journal import read_calls
from tabthink.views.terminal.audit import show_audit

pytestmark = pytest.mark.live

HARD_ROWS = 2


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    tasks = ("classification", "regression")
    return {task: make_project(tmp_path_factory.mktemp(task), task) for task in tasks}


@pytest.mark.parametrize(
    ("task", "mode"),
    [
        ("classification", "steps"),
        ("classification", "single"),
        ("classification", "plain"),
        ("regression", "steps"),
    ],
)
def test_every_hard_row_is_put_to_the_llm(llm, projects, task, mode):
    # Free text is slow: a small model writes on until it is cut off, three times.
    project, rows = projects[task], HARD_ROWS if mode == "steps" else 1
    limit = project.predict(None)[1]["hard"].arg_true()[rows - 1] + 1
    report, table = project.predict(llm, mode, limit=limit)
    calls = read_calls(report["run"])
    print(f"\n{task}, {mode}: {report['decided_by']} {report['fallbacks']} {report['usage']}")
    print(f"Last reply: {calls['reply'][-1][:300]!r}")
    assert table["decided_by"].is_in(["llm", "fallback"]).sum() == rows
    # A weak model may give bad replies, but the server must have understood the requests.
    assert set(report["fallbacks"]) <= {"invalid", "empty", "truncated"}
    assert report["usage"]["output_tokens"] > 0
    if mode == "steps":
        assert report["decided_by"].get("llm"), "No row got through the four structured calls."


def test_an_audit_counts_what_the_llm_answered(llm, projects):
    settings = AuditSettings(llm, Reasoning(), rows=HARD_ROWS)
    found = audit_model(projects["classification"].model, settings, lambda _: None)
    show_audit(found)
    results = pl.read_parquet(Path(found.run, RESULTS_FILE))
    before, after = (
        results[name] == results["label"] for name in ("statistical_prediction", "prediction")
    )
    assert len(results) == HARD_ROWS
    assert (found.fixed, found.broken) == ((after & ~before).sum(), (before & ~after).sum())
    assert found.usage.output_tokens == read_calls(found.run)["output_tokens"].sum() > 0
    assert sum(found.fallbacks.values()) < HARD_ROWS
