"""`share`, `hard_share` and `trust`, from the command's side."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from support.llm_project import CLASSES, MARKER, NUMBER_MARKER, TARGET, make_project
from support.llm_reasoning import follow_model, step_of
from support.llm_server import LLMServer
from support.tables import tabthink
from tabthink import InputError, load, open_run
from tabthink.agents.reasoners.replies import CLOSING
from tabthink.agents.reasoners.settings import Reasoning
from tabthink.api.audit import audit_model
from tabthink.api.evaluate import evaluate
from tabthink.api.predict import estimate_prediction, predict
from tabthink.evaluation.audit.audit import AuditSettings
from tabthink.evaluation.leaderboard.evaluating import Evaluation
from tabthink.graph.predict.job import JobSettings
from tabthink.graph.predict.settings import OutputSettings
from tabthink.views.terminal.audit import show_audit

SIZE, KIND = f"{MARKER}_size", f"{MARKER}_kind"
BY_SIZE = Reasoning("single", share=[SIZE], hard_share=0.4)


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    tasks = ("classification", "regression")
    return {task: make_project(tmp_path_factory.mktemp(task), task, new_rows=150) for task in tasks}


@pytest.fixture
def project(projects):
    return projects["classification"]


def quiet(event):
    pass


def predicted(project, llm, reasoning, threshold=None, **settings):
    reasoning = replace(reasoning, trust=reasoning.trust or (llm and "always"))
    job, output = (
        JobSettings(reasoning, llm, jobs=1, **settings),
        OutputSettings(threshold=threshold),
    )
    report = predict(project.given, Path("out.csv"), output, job, quiet)
    return report, pl.read_csv("out.csv")


def audited(project, llm, reasoning=BY_SIZE, rows=50, run=None):
    return audit_model(project.model, AuditSettings(llm, reasoning, rows, run=run), quiet)


def knowing(project, right):
    """Finds the row by its shared cells, and gives its label this often, or else another."""
    rows = pl.concat(pl.read_csv(project.folder / f"{name}.csv") for name in ("train", "test"))
    labels = dict(rows.select(SIZE, TARGET).iter_rows())

    def script(asked):
        size = json.loads(re.search(r"^target: (.*)", asked.prompt, re.MULTILINE)[1])[SIZE]
        random, label = np.random.default_rng(round(size * 10)), labels[size]
        if isinstance(label, str):
            slip = random.integers(1, 3) * (random.random() > right)
            label = (CLASSES.tolist().index(label) + slip) % 3
        return f"{CLOSING} {label}."

    return script


def accuracy(project, table):
    return (table["prediction"] == pl.read_csv(project.given.data)[TARGET]).mean()


@pytest.mark.parametrize("mode", ["steps", "single", "plain"])
def test_only_the_named_columns_and_the_labels_names_are_sent(project, mode):
    reasoning = Reasoning(mode, share=[KIND.upper()], about="Sizes of crates.")
    with LLMServer(follow_model()) as server:
        report, table = predicted(project, server.llm(), reasoning, limit=12)
    sent = json.dumps([asked.body for asked in server.requests])
    values = {f"{MARKER}_value_{n}" for n in range(3)}
    assert set(re.findall(rf"{MARKER}\w+", sent)) == {KIND, TARGET, *CLASSES, *values}
    assert NUMBER_MARKER not in sent
    deciding = [
        a.prompt for a in server.requests if step_of(a.prompt) in ("predict", "all_at_once")
    ]
    assert all("Sizes of crates." in prompt and "class 2: " in prompt for prompt in deciding)
    assert (table["decided_by"] == "llm").equals(table["hard"])
    trace = open_run(report["run"]).trace(table["hard"].arg_true()[0])
    assert trace.steps[3].llm.shared == [KIND]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_dry_run_shows_a_prompt_that_is_then_sent_with_the_rows_own_cells(projects, task):
    project, reasoning = projects[task], Reasoning("single", share="all", trust="always")
    with LLMServer(follow_model()) as server:
        job = JobSettings(reasoning, server.llm(), jobs=1, limit=12)
        rehearsal = estimate_prediction(project.given, Path("o.csv"), OutputSettings(), job, quiet)
        _, table = predicted(project, server.llm(), reasoning, limit=12)
    assert rehearsal.shared == (SIZE, KIND)
    assert rehearsal.sample_prompt in [asked.prompt for asked in server.requests]
    first = pl.read_csv(project.given.data).row(table["hard"].arg_true()[0], named=True)
    assert json.dumps({name: first[name] for name in (SIZE, KIND)}) in rehearsal.sample_prompt


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"share": [f"{MARKER}_sise"]}, f"Did you mean '{SIZE}'"),
        ({"share": [TARGET]}, "columns that the model learnt from"),
        ({"about": "Crates."}, "about= is sent only with share="),
        ({"hard_share": 0.1, "agreement": 0.9}, "Give one of them"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_call(project, settings, message):
    with LLMServer(follow_model()) as server, pytest.raises(InputError, match=message):
        predicted(project, server.llm(), Reasoning(**settings))
    assert not server.requests


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_share_of_the_rows_is_hard_whatever_their_batch(projects, task):
    hard = predicted(projects[task], None, Reasoning(hard_share=0.3))[1]["hard"]
    assert hard.mean() == pytest.approx(0.3, abs=0.1)
    few = predicted(projects[task], None, Reasoning(hard_share=0.3), limit=9, run="few")[1]
    assert few["hard"].equals(hard[:9])


@pytest.mark.parametrize("threshold", [None, f"{CLASSES[0]}=0.2"])
def test_the_hard_rows_are_those_nearest_the_decision(project, threshold):
    table = predicted(project, None, Reasoning(hard_share=0.3), threshold)[1]
    chances, hard = table.select(pl.col("^proba_.*$")).to_numpy(), table["hard"].to_numpy()
    margin = (
        np.diff(np.sort(chances)[:, -2:])[:, 0] if threshold is None else abs(chances[:, 0] - 0.2)
    )
    assert margin[hard].max() <= margin[~hard].min() + 1e-6


def test_under_trust_a_random_llm_costs_nothing_and_is_not_recommended(project, capsys):
    _, alone = predicted(project, None, Reasoning())
    with LLMServer(knowing(project, 1 / 3)) as server:
        found = audited(project, server.llm())
        _, table = predicted(project, server.llm(), replace(BY_SIZE, trust=found.run))
    assert len(server.requests) == found.rows
    assert set(table["decided_by"]) == {"statistical"}
    assert accuracy(project, alone) - accuracy(project, table) < 0.002
    show_audit(found)
    *_, advice, command = capsys.readouterr().out.splitlines()
    assert (advice, "--llm" in command) == ("Recommended: no LLM.", False)


def test_under_trust_a_good_llm_keeps_its_gain_by_the_recommended_command(project):
    alone = accuracy(project, predicted(project, None, Reasoning())[1])
    with LLMServer(knowing(project, 0.9)) as server:
        found = audited(project, server.llm(price=(1, 2)))
        obeyed = accuracy(project, predicted(project, server.llm(), BY_SIZE)[1])
        files = {"DATA": project.given.data, "PREDICTIONS": project.given.predictions}
        words = [str(files.get(w, w)) for w in shlex.split(found.recommendation.command)[1:]]
        done = tabthink(*words, "--json", "--jobs", 1)
    table = pl.read_csv("predictions.csv")
    assert accuracy(project, table) - alone > 0.7 * (obeyed - alone) > 0.01
    costs = [point.cost_per_1000_rows / point.share for point in found.shares]
    assert [point.hard_share for point in found.shares] == [0.1, 0.2, 0.3, 0.4]
    assert costs == pytest.approx([1000 * found.usage.cost / 50] * 4)

    step = open_run(done.json["run"]).trace(table["hard"].arg_true()[0]).steps[3]
    odds = step.statistical * np.where(step.llm.vote == CLASSES, np.exp(step.llm.weight), 1)
    assert step.llm.weight == found.trust_weight
    assert step.final == pytest.approx(odds / odds.sum())


def by_default(project, server, *options, status=0):
    given = project.arguments(server.llm(), trust=None)
    asking = "--mode", "single", "--share", SIZE, "--hard-share", 0.2, "--jobs", 1
    return tabthink(*given, *asking, *options, status=status)


def test_by_default_a_useless_llm_is_audited_once_and_asked_no_more(project):
    _, alone = predicted(project, None, Reasoning())
    with LLMServer(knowing(project, 0.1)) as server:
        first = by_default(project, server)
        assert len(server.requests) == 60
        again = by_default(project, server, "--limit", 100, "--run", "other", "--json").json
        assert by_default(project, server, "--dry-run", "--json").json["calls"] == 0
    assert "Audited on 60 hard training rows" in first.out
    assert "has no weight" in first.err
    assert (len(server.requests), again["audit"]["trust_weight"]) == (60, 0)
    assert pl.read_csv("out.csv")["prediction"].equals(alone["prediction"][:100])


def test_by_default_a_good_llm_is_weighed_and_its_audit_counts_in_the_dry_run_and_limits(project):
    with LLMServer(knowing(project, 0.95)) as server:
        foretold = by_default(project, server, "--dry-run", "--json").json
        assert not Path("tabthink-runs").exists()
        for _ in range(2):
            stopped = by_default(project, server, "--max-calls", 65, status=3)
            assert "its audit, which took 60 calls" in stopped.err
            assert len(server.requests) == 65
        report = by_default(project, server, "--json").json
        assert (foretold["audit_calls"], foretold["calls"]) == (60, len(server.requests))
        # A later run has its limits to itself.
        by_default(project, server, "--limit", 20, "--run", "next", "--max-calls", 20)
    step = open_run(report["run"]).trace(report["first_hard_row"]).steps[3]
    assert step.llm.weight == report["audit"]["trust_weight"] > 0


def test_a_run_of_another_job_is_refused_before_the_audit_is_paid_for(project):
    predicted(project, None, Reasoning(), run="run")
    with LLMServer(follow_model()) as server:
        assert "holds another run" in by_default(project, server, "--run", "run", status=2).err
    assert not server.requests


def test_under_the_paper_preset_the_answer_stands_unaudited(tmp_path):
    with LLMServer(follow_model()) as server:
        report = by_default(make_project(tmp_path, preset="paper"), server, "--json").json
    assert report["audit"] is None
    assert report["decided_by"]["llm"] == len(server.requests)


def test_under_trust_a_value_moves_towards_a_good_vote(projects):
    project = projects["regression"]
    with LLMServer(knowing(project, 1)) as server:
        found = audited(project, server.llm())
        job = JobSettings(replace(BY_SIZE, trust=found.run), server.llm(), jobs=1)
        given = Evaluation(project.given.data, predictions=project.given.predictions)
        board = evaluate(project.model, given, job, quiet)
    with_llm, alone = (board.entry(name).metrics["rmse"] for name in ("tabthink_llm", "tabthink"))
    assert found.recommendation.use_llm
    assert with_llm < 0.9 * alone


def test_an_audit_of_another_job_is_refused(projects, project):
    with LLMServer(follow_model()) as server:
        trusting = replace(BY_SIZE, trust=audited(project, server.llm()).run)
        sent, llm = len(server.requests), server.llm()
        for model, other, reasoning, named in [
            (projects["regression"], llm, trusting, "the fitted model"),
            (project, server.llm("other"), trusting, r"llm= \(there 'scripted'\)"),
            (project, server.llm(temperature=1), trusting, "temperature="),
            (project, llm, replace(trusting, mode="plain"), "mode="),
            (project, llm, replace(trusting, share="all"), "share="),
            (project, llm, replace(trusting, hard_share=0.5), "hard_share="),
            (project, llm, replace(trusting, hard_share=None), "hard_share="),
        ]:
            with pytest.raises(InputError, match=f"audit of another job.*{named}"):
                predicted(model, other, reasoning)
    assert len(server.requests) == sent


def test_python_takes_the_same_settings_and_no_llm_sends_nothing(project):
    rows, own = pl.read_csv(project.given.data), pl.read_csv(project.given.predictions)
    with LLMServer(follow_model()) as server:
        model = load(project.model, llm=server.llm())
        model.set_params(mode="single", share=KIND, about="Crates.", hard_share=0.1, trust="always")
        summary = model.run(rows, predictions=own).summary()
        assert model.set_params(llm=None).run(rows, predictions=own).summary()["usage"] is None
    assert summary["decided_by"]["llm"] == summary["hard"] == len(server.requests)
    assert all(KIND in asked.prompt and "Crates." in asked.prompt for asked in server.requests)


def test_the_viewer_marks_what_was_sent_and_an_export_holds_it_only_on_request(project):
    with LLMServer(knowing(project, 1)) as server:
        audited(project, server.llm(), rows=20, run="audit")
        predicted(project, server.llm(), replace(BY_SIZE, trust="audit"), limit=4, run="run")
    for run in ("audit", "run"):
        tabthink("view", run, "--export", "a.html")
        tabthink("view", run, "--export", "b.html", "--with-features")
        without, with_them = (Path(name).read_text("utf-8") for name in ("a.html", "b.html"))
        assert NUMBER_MARKER + "00" not in without
        assert "shared cells are left out" in without
        assert "&lt;data&gt;" in with_them
        assert ("Recommended" if run == "audit" else "its vote for") in without
    assert f'{SIZE} <span class="badge warn">sent</span>' in with_them
    assert f"{KIND} <span" not in with_them
