"""The pages against what the command said and wrote, and at each stage of a run."""

import asyncio
import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest

from support.llm_project import CLASSES, ID, TARGET, Project, make_project
from support.llm_reasoning import follow_model, models_in
from support.llm_server import HANG, LLMServer
from support.tables import tabthink
from support.viewed_runs import TEXTS, html, listed, opinionated, reader, text, text_run
from tabthink import StoppedError, atabulate, open_run, tabulate
from tabthink.api.kinds import open_site
from tabthink.graph.predict.draft import Draft, drafts
from tabthink.graph.predict.job import JobSettings, run_job
from tabthink.store.base.events import Progress
from tabthink.store.runs import status
from tabthink.store.runs.journal import dollars
from tabthink.store.runs.run_folder import writing_run
from tabthink.views.web.viewer import Pages, Viewer

RUN = Path("run")


def llm_options(server):
    return "--llm", "scripted", "--base-url", server.url


def test_a_threshold_gives_the_output_files_predictions_and_one_accuracy(project):
    given = project.given
    files = given.model, given.data, "--predictions", given.predictions, "--out", "out.csv"
    tabthink("predict", *files, "--run", RUN)
    plain = pl.read_csv("out.csv")["prediction"]
    tabthink("predict", *files, "--run", RUN, "--threshold", f"{CLASSES[1]}=0.05")
    written, labels = pl.read_csv("out.csv")["prediction"], pl.read_csv(given.data)[:, -1]
    assert listed(RUN, show="wrong") == (written != labels).arg_true().to_list()
    accuracy = (written == labels).mean()
    assert f"Accuracy {accuracy:.1%}" in text(RUN, "")
    assert f"tabthink {accuracy:.4f}" in text(RUN, "panels/leaderboard")
    row = ((plain == labels) & (written != labels)).arg_true()[0]
    assert re.search(f"{CLASSES[1]} probability .*predicted wrongly", text(RUN, f"rows/{row}"))


async def test_an_interrupted_run_shows_its_rows_and_then_the_commands_totals(project):
    hanging = True

    def script(asked):
        return HANG if hanging and asked.number > 56 else opinionated(asked)

    with LLMServer(script) as server:
        llm = server.llm(price=(100.0, 200.0), concurrency=2)
        rows = project.given.open(lambda _: None)
        job = run_job(rows, JobSettings(llm=llm, run=RUN), lambda *_: None, lambda _: None)
        task = asyncio.create_task(job)
        await server.received(59)
        async with asyncio.timeout(60):
            while not listed(RUN, show="hard"):  # noqa: ASYNC110 (it waits for a file)
                await asyncio.sleep(0.2)
        assert "Hard rows: " in text(RUN, "")
        assert len(listed(RUN)) > 0
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        assert "It was interrupted. The same command resumes it." in text(RUN, "")
        so_far = set(listed(RUN, show="hard"))
        hanging = False
        report, out = await asyncio.to_thread(project.predict, llm, run=RUN)
    assert set() < so_far < set(out["hard"].arg_true())
    assert len(listed(RUN, page="2")) == 20
    usage = report["usage"]
    assert f"Cost{dollars(usage['cost'])}" in text(RUN, "")
    assert f'id="failed">{usage["failed_calls"]}<' in html(RUN, "")


def test_the_time_left_follows_the_recent_pace(monkeypatch):
    recorder = status.StatusRecorder(lambda _: None)
    with recorder.recording(RUN):
        for second, done in enumerate([0, 50, 52, 54]):
            monkeypatch.setattr(status.time, "monotonic", lambda now=second: now)
            recorder(Progress("Hard rows", done, 100))
        assert status.read_status(RUN).seconds_left == 23


def test_the_time_left_leaves_an_open_page_once_it_has_passed(llm_run, monkeypatch):
    shutil.copytree(llm_run, RUN)
    stalled = status.Status(progress=Progress("Hard rows", 39, 40), seconds_left=600)
    (RUN / "status.json").write_text(stalled.model_dump_json())
    viewer, later = Viewer(RUN, open_site), status.time.time() + 601
    assert "39 of 40, about 10 min left." in Pages(viewer.site()).overview()
    monkeypatch.setattr(status.time, "time", lambda: later)
    for said in (Pages(viewer.site()).overview(), tabthink("trace", RUN).out):
        assert "Hard rows: 39 of 40." in said


def test_a_killed_run_is_not_in_progress(llm_run):
    shutil.copytree(llm_run, RUN)
    gone = {"state": "running", "process": [status.socket.gethostname(), 2**22 + 1]}
    (RUN / "status.json").write_text(json.dumps(gone))
    assert "Its process was killed." in text(RUN, "")


@pytest.mark.parametrize(
    ("script", "settings", "said"),
    [(reader, {"max_calls": 4}, "max_calls="), (lambda _: "No.", {}, "No row was read")],
)
def test_a_run_that_stopped_says_why(script, settings, said):
    columns = "name:name,club,number:int,age:int"
    with LLMServer(script) as server, pytest.raises(StoppedError, match=said) as stop:
        tabulate(TEXTS, llm=server.llm(**settings), columns=columns, run=RUN)
    assert f"Stopped. {stop.value}" in text(RUN, "")
    assert open_run(RUN).summary()["status"]["message"] == str(stop.value)


def test_a_table_with_missing_rows_says_so_on_its_own_tab():
    with LLMServer(reader) as server:
        columns = "name:name,club,number:int,age:int"
        tabulate(TEXTS, llm=server.llm(), columns=columns, limit=2, run=RUN)
    assert "it covers 2 of 4 texts" in text(RUN, "table")


def test_an_audit_names_a_fallbacks_cause_and_the_classes_and_marks_an_old_verdict(project):
    with LLMServer(lambda _: "No idea.") as server:
        command = ("audit", project.model, "--run", RUN, *llm_options(server))
        tabthink(*command, "--rows", 1)
        page = html(RUN, f"rows/{listed(RUN)[0]}")
        assert "LLM failed: invalid" in page
        assert '"badge accent">LLM' not in page
        assert f"1 is {CLASSES[1]}" in page.striptags()
        assert "earlier command" not in text(RUN, "")
        tabthink(*command, "--rows", 5, "--max-calls", 1, status=3)
    assert all("earlier command" in text(RUN, path) for path in ("", "rows"))


def test_each_step_shades_its_own_choice_and_a_class_keeps_its_colour(project):
    def script(asked):
        picks = {"filter_models": (1, 3), "select_models": (0, 3)}.get(asked.step)
        models = picks and [models_in(asked.prompt)[at] for at in picks]
        return {"reason": "", "models": models} if picks else follow_model(-1)(asked)

    with LLMServer(script) as server:
        project.predict(server.llm(), run=RUN, limit=8)
    pages = [html(RUN, f"rows/{row}") for row in listed(RUN, show="hard")]
    steps = pages[0].split('<section class="step"')[1:]
    shaded = [re.findall(r'class="model chosen" title.*?"letter">(.)', step) for step in steps]
    assert shaded == [["B", "D"], ["B", "D"], ["A", "D"], ["A", "D"]]
    tones = {
        pair for page in pages for pair in re.findall(r'dot tone-(\d+)"></span><bdi>(.*?)<', page)
    }
    assert len(tones) == len({name for _, name in tones}) == 3


def test_an_outlier_that_keeps_its_weight_is_not_struck_out(llm_run):
    query = "select row from neighbors join results using (row) where outlier and not hard"
    row = open_run(llm_run).sql(query)["row"].min()
    assert "struck" in html(llm_run, f"rows/{row}")
    model = json.loads((shutil.copytree(llm_run, RUN) / "model.json").read_text())
    model["strengths"]["discount"] = 0
    (RUN / "model.json").write_text(json.dumps(model))
    assert ">outlier<" in html(RUN, f"rows/{row}")
    assert "struck" not in html(RUN, f"rows/{row}")


def test_a_filter_with_no_rows_is_an_empty_list(llm_run, tmp_path):
    assert "No row matches" in text(llm_run, "rows", cause="timeout")
    shutil.copytree(llm_run, RUN, ignore=shutil.ignore_patterns("parts"))
    assert "No row is finished yet" in text(RUN, "rows", show="fixed")


def test_ids_sort_by_value_and_the_exact_one_is_found_first(llm_run):
    assert listed(llm_run, sort="id") == list(range(50))
    assert listed(llm_run, search="<U>tést-6")[:2] == [6, 60]
    assert listed(llm_run, search="6")[:2] == [6, 16]


def test_a_call_leads_to_its_rows(llm_run, tmp_path):
    run = open_run(llm_run)
    query = "select row, call from steps join calls using (key) where name = 'predict' limit 1"
    row, call = run.sql(query).iloc[0]
    assert f'href="/rows/{row}"' in html(llm_run, f"calls/{call}")
    built = text_run(tmp_path / "built")
    call = open_run(built).sql("select call from calls where prompt like '%Cy Dunn%'")["call"].min()
    assert 'href="/table/2"' in html(built, f"calls/{call}")


def test_a_regression_row_has_the_digits_that_tell_its_stages_apart(tmp_path):
    make_project(tmp_path, "regression", rows=100, new_rows=3)
    for path in tmp_path.glob("*.csv"):
        numbers = pl.selectors.matches("target|model")
        pl.read_csv(path).with_columns(numbers / 100 + 101.3).write_csv(path)
    roles = "--target", TARGET, "--id", ID, "--predictions", "train-models.csv"
    tabthink("fit", "train.csv", *roles, "--models", "none", "--out", "model", "--jobs", 1)
    Project(tmp_path).predict(None, run=RUN)
    assert len(set(re.findall(r'%"><b>(101\.[0-9]+)</b>', html(RUN, "rows/0")))) >= 3


async def test_one_slow_call_leaves_the_others_counted_and_has_not_failed(monkeypatch):
    monkeypatch.setattr(status, "_SECONDS_BETWEEN_WRITES", 0.2)
    texts = [f"Player {number} plays for Rovers." for number in range(8)]

    def script(asked):
        return HANG if "Player 5" in asked.prompt else {"rows": [{"club": "Rovers"}]}

    with LLMServer(script) as server:
        for attempt in (1, 2):
            llm = server.llm(concurrency=3)
            task = asyncio.create_task(atabulate(texts, llm=llm, columns="club", run=RUN))
            await server.received(7 + attempt)
            async with asyncio.timeout(60):
                while "Reading text: 7 of 8" not in text(RUN, ""):
                    assert attempt == 1, "A resumed run went backwards."
                    await asyncio.sleep(0.05)
            printed = tabthink("trace", RUN).out
            assert "In progress. Reading text: 7 of 8" in printed
            assert ("(1 in flight)", "(1 failed, 1 in flight)")[attempt - 1] in printed
            assert f'id="failed">{attempt - 1}<' in html(RUN, "")
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


async def test_a_resumed_draft_keeps_the_rows_that_it_has_yet_to_decide_again():
    with writing_run(RUN, "predict", {}, {}) as folder:
        for rows in ([0, 2, 3], [0, 1]):
            draft = Draft(folder, "0")
            draft.add(pl.DataFrame({"row": rows}))
            draft.write()
    assert pl.read_parquet(drafts(folder)["0"])["row"].to_list() == [0, 1, 2, 3]
