"""Whole prediction runs, with the real client against the scripted server."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from support.llm_client import quick_retries  # noqa: F401
from support.llm_project import MARKER, NUMBER_MARKER, make_project
from support.llm_reasoning import follow_model, step_of
from support.llm_server import HANG, LLMServer, error, truncated
from tabthink.agents.reasoners.reasoner import STEPS
from tabthink.agents.reasoners.settings import Reasoning
from tabthink.api.predict import estimate_prediction
from tabthink.api.run import open_run
from tabthink.graph.predict import batches, workload
from tabthink.graph.predict.job import JobSettings
from tabthink.graph.predict.settings import OutputSettings
from tabthink.store.base.errors import InputError, StoppedError
from tabthink.store.base.events import Progress
from tabthink.store.runs.journal import read_calls

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    tasks = ("classification", "regression")
    return {task: make_project(tmp_path_factory.mktemp(task), task) for task in tasks}


@pytest.fixture
def project(projects):
    return projects["classification"]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 8)


def prompts(server):
    return Counter(asked.prompt for asked in server.requests)


def rehearse(project, llm, mode="steps"):
    job = JobSettings(Reasoning(mode, trust="always"), llm, jobs=1)
    return estimate_prediction(
        project.given, Path("out.csv"), OutputSettings(), job, lambda _: None
    )


@pytest.mark.parametrize("mode", ["steps", "single", "plain"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_llm_decides_the_hard_rows_and_sees_no_name_or_value(projects, task, mode, monkeypatch):
    project, key = projects[task], "sk-planted-0123456789"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with LLMServer(follow_model(4)) as server:
        report, table = project.predict(server.llm(), mode)
    hard = table["hard"]
    assert 0 < hard.sum() < len(table)
    assert table["decided_by"].to_list() == ["llm" if row else "statistical" for row in hard]
    followed = pl.read_csv(project.given.predictions)[f"{MARKER}_model_4"].filter(hard).to_list()
    assert table["prediction"].filter(hard).to_list() == pytest.approx(followed, abs=0.005)
    assert report["usage"]["calls"] == len(server.requests)

    sent = json.dumps([(asked.body, asked.headers) for asked in server.requests])
    sent = sent.replace(server.url.split("/")[2], "")
    assert key in sent
    assert MARKER not in sent
    assert NUMBER_MARKER not in sent
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert any(path.name == "calls.jsonl" for path in files)
    assert not any(key.encode() in path.read_bytes() for path in files)


def test_models_are_named_only_on_request(project):
    with LLMServer(follow_model()) as server:
        report, _ = project.predict(server.llm(), names=True, limit=8)
    assert f"{MARKER}_model_0" in server.requests[0].prompt
    assert not report["fallbacks"]


def test_the_trace_holds_each_steps_prompt_reply_reason_tokens_latency_and_attempts(project):
    def script(asked):
        return "Pardon?" if asked.number == 0 else follow_model()(asked)

    with LLMServer(script) as server:
        report, table = project.predict(server.llm(), limit=8)
    steps = open_run(report["run"]).trace(table["hard"].arg_true()[0]).model_dump()["steps"]
    assert [len(step["llm"]["attempts"]) for step in steps] == [2, 1, 1, 1]
    for name, step in zip(STEPS, steps, strict=True):
        attempt = step["llm"]["attempts"][-1]
        assert step_of(attempt["prompt"]) == name
        assert json.loads(attempt["reply"])["reason"] == step["llm"]["reason"]
        assert min(attempt["input_tokens"], attempt["output_tokens"], attempt["seconds"]) > 0


@pytest.mark.usefixtures("small_batches")
def test_failed_rows_take_the_statistical_answer_and_a_rerun_tries_only_them(project):
    _, statistical = project.predict(None)

    def script(asked):
        return truncated() if "\ntarget|?|0" in asked.prompt else follow_model(4)(asked)

    with LLMServer(script) as server:
        report, table = project.predict(server.llm(), "single")
        failed = table["decided_by"] == "fallback"
        assert 0 < failed.sum() < table["hard"].sum()
        assert report["fallbacks"] == {"truncated": failed.sum()}
        assert (
            table.filter(failed)
            .drop("decided_by")
            .equals(statistical.filter(failed).drop("decided_by"))
        )
        before, server.script = len(server.requests), follow_model(4)
        # A rerun of part of a batch must not lose the rest of it.
        project.predict(server.llm(), "single", limit=failed.arg_true()[0] + 1)
        assert open_run(report["run"]).summary()["rows"] == len(table)
        report, table = project.predict(server.llm(max_tokens=4096), "single")
    assert len(server.requests) - before == failed.sum()
    assert (report["fallbacks"], report["usage"]["calls"]) == ({}, len(server.requests))
    assert report["decided_by"]["llm"] == table["hard"].sum()


@pytest.mark.usefixtures("small_batches")
def test_a_run_stopped_by_its_limit_goes_on_to_the_same_file_without_buying_twice(project):
    with LLMServer(follow_model(4)) as server:
        _, whole = project.predict(server.llm(), out="whole.csv", run="whole")
        needed = prompts(server)
        server.requests.clear()
        with pytest.raises(StoppedError, match="max_calls="):
            project.predict(server.llm(max_calls=25))
        assert (len(server.requests), Path("out.csv").exists()) == (25, False)
        _, resumed = project.predict(server.llm(concurrency=2))
    assert resumed.equals(whole)
    assert prompts(server) == needed
    assert set(needed.values()) == {1}


@pytest.mark.parametrize(("fault", "kind"), [(error(401), InputError), (error(503), StoppedError)])
def test_an_endpoint_that_breaks_midway_yields_no_file_of_fallbacks(project, fault, kind):
    with LLMServer(lambda asked: fault if asked.number > 9 else follow_model()(asked)) as server:
        with pytest.raises(kind):
            project.predict(server.llm())
        assert not Path("out.csv").exists()


@pytest.mark.usefixtures("small_batches")
def test_slots_are_filled_from_many_batches_when_each_has_few_hard_rows(project):
    full = asyncio.Event()
    hard = project.predict(None)[1]["hard"].sum()

    async def script(asked):
        if server.in_flight == hard - 1:
            full.set()
        if asked.number:
            await asyncio.wait_for(full.wait(), 30)
        return follow_model()(asked)

    with LLMServer(script) as server:
        project.predict(server.llm(concurrency=64), "single")
    assert server.most_in_flight == hard - 1 > 16


def test_a_caller_without_a_summary_is_warned_of_fallbacks(project):
    events = []
    with LLMServer(lambda asked: "Pardon?") as server:
        report, _ = project.predict(server.llm(), listener=events.append, keep_run=False)
    assert f"failed on some rows ({report['hard']} invalid)" in events[-1].text


def test_a_slow_reply_holds_up_only_its_own_slice(project, monkeypatch):
    monkeypatch.setattr(workload, "MOST_ROWS_IN_A_SLICE", 4)
    finishing = asyncio.Event()

    async def script(asked):
        if asked.step == "predict":
            finishing.set()
        if asked.number == 1:
            await asyncio.wait_for(finishing.wait(), 30)
        return follow_model(4)(asked)

    with LLMServer(script) as server:
        report, sliced = project.predict(server.llm())
        monkeypatch.setattr(workload.Workload, "slice_rows", 1000)
        assert project.predict(server.llm(), run="whole")[1].equals(sliced)
    assert report["usage"]["failed_calls"] == 0


def test_progress_counts_hard_rows_tokens_and_cost(project):
    events = []
    with LLMServer(follow_model()) as server:
        report, _ = project.predict(server.llm(price=(1, 2)), listener=events.append)
    bar = [event for event in events if isinstance(event, Progress) and event.task == "Hard rows"]
    assert [event.done for event in bar] == sorted(event.done for event in bar)
    assert (bar[0].done, bar[-1].done, bar[-1].total) == (0, report["hard"], report["hard"])
    tokens = report["usage"]["input_tokens"] + report["usage"]["output_tokens"]
    assert f"{tokens:,} tokens, $" in bar[-1].detail


@pytest.mark.parametrize("mode", ["steps", "single"])
def test_a_dry_run_foretells_the_run_and_sends_and_writes_nothing(project, mode):
    with LLMServer(follow_model()) as server:
        estimate = rehearse(project, server.llm(), mode)
        assert (server.requests, list(Path().iterdir())) == ([], [])
        report, _ = project.predict(server.llm(), mode)
        afterwards = rehearse(project, server.llm(), mode)
    assert estimate.counts == {"rows": 40, "hard_rows": report["hard"]}
    # A count of tokens that happens to be round costs one check that no prompt was cut.
    checks = (read_calls(report["run"])["step"] == "length_check").sum()
    assert checks <= 1
    assert estimate.calls == len(server.requests) - checks
    assert server.requests[0].prompt in estimate.sample_prompt
    assert (afterwards.calls, afterwards.reused_calls) == (0, estimate.calls)


@pytest.mark.parametrize(
    ("out", "run", "message"), [("out.xyz", None, "xyz"), ("out.csv", "mine", "not a run folder")]
)
def test_a_dry_run_refuses_what_the_run_would(project, out, run, message):
    Path("mine").write_text("")
    with LLMServer(follow_model()) as server:
        job = JobSettings(llm=server.llm(), run=run)
        with pytest.raises(InputError, match=message):
            estimate_prediction(project.given, Path(out), OutputSettings(), job, print)


@pytest.mark.parametrize(
    ("ending", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)]
)
def test_a_killed_run_repeats_only_the_requests_that_were_in_flight(project, ending, status):
    stuck = threading.Event()

    def script(asked):
        if asked.number == 13:
            stuck.set()
        return HANG if 10 <= asked.number < 14 else follow_model(4)(asked)

    with LLMServer(script) as server:
        arguments = [*project.arguments(server.llm()), "--concurrency", "4", "--run", "run"]
        command = [sys.executable, "-c", "from tabthink.cli import main; main()", *arguments]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            reached = stuck.wait(90)
            process.send_signal(ending if reached else signal.SIGKILL)
            errors = process.communicate(timeout=60)[1].decode()
        assert (reached, process.returncode) == (True, status), errors
        assert "Traceback" not in errors
        with Path("run/calls.jsonl").open("a") as journal:
            journal.write('{"call": 14, "key": "torn')
        report, resumed = project.predict(server.llm(), run="run")
        repeated = {prompt for prompt, count in prompts(server).items() if count > 1}
        assert repeated == {asked.prompt for asked in server.requests[10:14]}
        assert report["usage"]["calls"] == len(server.requests)
        _, whole = project.predict(server.llm(), out="whole.csv", run="whole")
    assert resumed.equals(whole)
    assert (read_calls("run")["cause"] == "unfinished").sum() == 4
