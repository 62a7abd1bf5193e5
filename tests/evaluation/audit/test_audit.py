import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from support.llm_project import MARKER, make_project
from support.llm_reasoning import follow_model
from support.llm_server import LLMServer, in_turn
from tabthink import load
from tabthink.agents.reasoners.replies import CLOSING
from tabthink.agents.reasoners.settings import Reasoning
from tabthink.api.audit import audit, audit_model, estimate_audit
from tabthink.api.blocking import run_blocking
from tabthink.evaluation.audit.audit import RESULTS_FILE, AuditSettings, run_audit
from tabthink.graph.fit import held_out
from tabthink.graph.fit.model import load_model
from tabthink.store.base.errors import InputError
from tabthink.store.runs.journal import read_calls
from tabthink.views.terminal.audit import show_audit


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    tasks = ("classification", "regression")
    return {task: make_project(tmp_path_factory.mktemp(task), task) for task in tasks}


@pytest.fixture
def project(projects):
    return projects["classification"]


def run(project, llm, mode="single", agreement=0.75, **settings):
    settings = AuditSettings(llm, Reasoning(mode, agreement), **{"rows": 60, **settings})
    found = audit_model(project.model, settings, lambda _: None)
    return found, pl.read_parquet(Path(found.run) / RESULTS_FILE)


def scripted_by_row(project, answer):
    """Learns each row's prompt from a first audit; then `answer(row, classes)` is its reply."""
    with LLMServer(follow_model()) as server:
        found, results = run(project, server.llm("first"))
    prompts = dict(read_calls(found.run).select("key", "prompt").iter_rows())
    classes = load_model(project.model).card.target.classes
    replies = {prompts[row["keys"][0]]: answer(row, classes) for row in results.to_dicts()}
    return lambda asked: f"{CLOSING} {replies[asked.prompt]}"


def truth(row, classes):
    return classes.index(row["label"]) if classes else row["label"]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_an_llm_that_knows_the_labels_helps(projects, task, capsys):
    with LLMServer(scripted_by_row(projects[task], truth)) as server:
        found, results = run(projects[task], server.llm(price=(1, 2)))
    wrong = (results["statistical_prediction"] != results["label"]).sum()
    assert (found.verdict, found.fixed, found.broken) == ("helps", wrong, 0)
    assert found.llm_score == (1 if task == "classification" else 0)
    assert found.cost_per_net_fix == pytest.approx(found.usage.cost / wrong)
    assert 0 < found.gain.low < found.gain.mean < found.gain.high
    assert MARKER not in json.dumps([asked.body for asked in server.requests])
    show_audit(found)
    shown = capsys.readouterr().out
    assert shown.startswith("Verdict: helps.")
    assert f"Each of the {wrong} net fixes cost $0." in shown


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_an_llm_that_follows_the_worst_model_hurts(projects, task):
    with LLMServer(follow_model(4)) as server:
        found, _ = run(projects[task], server.llm(price=(1, 2)))
    assert (found.verdict, found.cost_per_net_fix) == ("hurts", None)


def test_four_fixed_and_none_broken_is_inconclusive(project):
    fixes = []

    def answer(row, classes):
        if row["statistical_prediction"] != row["label"] and len(fixes) < 4:
            fixes.append(row)
            return truth(row, classes)
        return classes.index(row["statistical_prediction"])

    with LLMServer(scripted_by_row(project, answer)) as server:
        found, _ = run(project, server.llm())
    assert (found.fixed, found.broken, found.verdict) == (4, 0, "inconclusive")


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_fallback_is_a_tie(projects, task, capsys):
    with LLMServer(in_turn("Pardon?")) as server:
        found, _ = run(projects[task], server.llm(), "steps")
    assert (found.fixed, found.broken, found.fallbacks) == (0, 0, {"invalid": 60})
    assert found.llm_score == found.statistical_score
    show_audit(found)
    assert "inconclusive. The LLM gave no usable answer" in capsys.readouterr().out


def test_the_sample_is_seeded_and_a_larger_one_reuses_a_smaller_ones_calls(project):
    with LLMServer(follow_model()) as server:
        small = set(run(project, server.llm(), rows=5)[1]["row"])
        large = set(run(project, server.llm(), rows=12)[1]["row"])
        assert small < large
        assert len(server.requests) == 12
        assert set(run(project, server.llm(), rows=5, seed=1)[1]["row"]) != small


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_a_rows_label_reaches_neither_its_prompt_nor_its_statistical_answer(tmp_path, preset):
    model = load_model(make_project(tmp_path, preset=preset).model)

    def audited(model, name):
        with LLMServer(follow_model()) as server:
            settings = AuditSettings(server.llm(), Reasoning("single"), rows=1, run=name)
            run_blocking(run_audit(model, settings, lambda _: None))
        # The class shares, on the first line, are over all the training rows.
        evidence = re.sub(r".*\n", "", server.requests[0].prompt, count=1)
        return evidence, pl.read_parquet(f"{name}/{RESULTS_FILE}").row(0, named=True)

    evidence, row = audited(model, "before")
    label = pl.when(pl.col("row") == row["row"]).then((pl.col("label") + 1) % 3).otherwise("label")
    about = model.training.about.with_columns(label=label)
    changed = replace(model, training=replace(model.training, about=about))
    changed_evidence, changed_row = audited(changed, "after")
    assert changed_row["label"] != row["label"]
    assert changed_evidence == evidence
    assert changed_row["statistical_prediction"] == row["statistical_prediction"]


def test_the_statistical_reasoner_is_refitted_without_the_audited_fold(project, monkeypatch):
    training = load_model(project.model).training
    sizes, fit = [], held_out.fit_strengths
    monkeypatch.setattr(
        held_out, "fit_strengths", lambda y, *a, **k: sizes.append(len(y)) or fit(y, *a, **k)
    )
    with LLMServer(follow_model()) as server:
        run(project, server.llm(), rows=3)
    assert sizes == (300 - np.bincount(training.folds)).tolist()


def test_without_hard_rows_nothing_is_asked(project, capsys):
    with LLMServer(follow_model()) as server:
        found, results = run(project, server.llm(), agreement=0)
    assert (found.verdict, found.rows, len(results), server.requests) == ("inconclusive", 0, 0, [])
    show_audit(found)
    assert "No held-out row is hard" in capsys.readouterr().out


def test_a_dry_run_counts_the_calls_and_sends_and_writes_nothing(project):
    with LLMServer(follow_model()) as server:
        estimate = estimate_audit(project.model, AuditSettings(server.llm(), Reasoning(), rows=7))
    assert (estimate.calls, estimate.counts["rows"]) == (1 + 3 * 7, 7)
    assert (server.requests, list(Path().iterdir())) == ([], [])


@pytest.mark.parametrize("settings", [{"rows": 0}, {"seed": -1}, {"rows": 2.5}])
def test_a_wrong_setting_is_named(settings):
    with LLMServer(follow_model()) as server, pytest.raises(InputError, match="a whole number"):
        AuditSettings(server.llm(), Reasoning(), **settings)


def test_python_audits_a_folder_or_an_estimator(project):
    with LLMServer(follow_model()) as server:
        stored = audit(str(project.model), llm=server.llm(), rows=5, mode="single")
        estimator = load(project.model, llm=server.llm()).set_params(mode="single")
        assert audit(estimator, rows=5).run == stored.run
        with pytest.raises(InputError, match="A keyword of audit must be one of mode"):
            audit(estimator, row=5)
    assert (stored.rows, stored.mode, len(server.requests)) == (5, "single", 5)
