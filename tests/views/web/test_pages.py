"""What the pages say, read without a browser."""

import re
import shutil
from dataclasses import replace

import polars as pl
import pytest
from markupsafe import Markup

from support.llm_project import make_project
from support.llm_server import LLMServer
from support.tables import tabthink
from support.viewed_runs import FEATURE, html, listed, opinionated, text, text_run
from tabthink import tabulate
from tabthink.api.kinds import open_site
from tabthink.api.predict import predict
from tabthink.api.run import open_run
from tabthink.evaluation.leaderboard.from_run import run_leaderboard
from tabthink.graph.predict.job import JobSettings
from tabthink.graph.predict.settings import OutputSettings
from tabthink.store.base.errors import InputError
from tabthink.store.runs.journal import dollars
from tabthink.views.web.notebook import leaderboard_html
from tabthink.views.web.sites.prediction_rows import PredictionRows
from tabthink.views.web.viewer import Pages, Viewer


@pytest.mark.parametrize(
    ("name", "condition"),
    [
        ("hard", "hard"),
        ("fallback", "decided_by = 'fallback'"),
        ("overruled", "prediction <> statistical_prediction"),
        ("fixed", "prediction = label and statistical_prediction <> label"),
        ("wrong", "prediction <> label"),
    ],
)
def test_a_filter_finds_the_rows_that_sql_does(llm_run, name, condition):
    expected = open_run(llm_run).sql(f"select row from results where {condition} order by row")
    assert listed(llm_run, show=name) == expected["row"].tolist() != []


def test_pages_cover_each_row_once_and_a_row_leads_back_to_its_own(llm_run):
    pages = [listed(llm_run, sort="-key", page=page) for page in ("1", "2", "9")]
    assert pages[0] + pages[1] == list(range(69, -1, -1))
    assert pages[2] == pages[1]
    assert 'href="/rows?sort=-key&amp;page=2"' in html(llm_run, "rows/3", sort="-key")


def test_one_row_opens_without_reading_the_list(llm_run, monkeypatch):
    monkeypatch.setattr(PredictionRows, "read", lambda _: pytest.fail("It read every row."))
    assert "4 of 70" in text(llm_run, "rows/3")


def test_feature_values_are_shown_only_while_their_files_match_the_run(project, tmp_path):
    data, model = shutil.copy(project.given.data, tmp_path), tmp_path / "model"
    given = replace(
        project.given, data=tmp_path / "test.csv", model=shutil.copytree(project.model, model)
    )
    predict(given, tmp_path / "o.csv", OutputSettings(), JobSettings(run="run"), lambda _: None)
    viewer, table = Viewer(tmp_path / "run", open_site), pl.read_csv(data)

    def panel():
        return Pages(viewer.site()).panel("features", 5).striptags()

    assert str(table[5, 1]) in panel()
    table.reverse().write_csv(data)
    assert "test.csv has changed since this run" in panel()
    assert "This row " not in panel()
    assert FEATURE in panel()
    shutil.rmtree(model)
    assert "model is no longer where it was" in panel()
    assert FEATURE not in panel()
    assert "Find the outliers" in text(viewer.path, "rows/5")


def test_a_regression_row_draws_each_stage_on_one_axis(tmp_path):
    make_project(tmp_path, "regression").predict(None, run="run")
    run = tmp_path / "run"
    results = open_run(run).sql(
        "select row, prediction - label as e from results order by abs(e) desc"
    )
    assert f"RMSE {(results['e'] ** 2).mean() ** 0.5:.4f}" in text(run, "")
    assert listed(run, sort="-error") == results["row"].tolist()
    points = re.findall(r'style="left:([\d.]+)%"><b>([^<]+)</b>', html(run, "rows/0"))
    by_place = sorted((float(place), float(value)) for place, value in points)
    assert len(by_place) == 5 + len(open_run(run).trace(0).steps[3].moves)
    assert [value for _, value in by_place] == sorted(value for _, value in by_place)


def test_a_run_is_shown_at_each_stage_of_being_written_and_when_damaged(llm_run, tmp_path):
    run = tmp_path / "run"
    run.mkdir()
    shutil.copy(llm_run / "run.json", run)
    viewer = Viewer(run, open_site)

    def now(path):
        return Pages(viewer.site()).at(path, {}).striptags()

    assert "written nothing yet" in now("")
    for name in ("training.parquet", "model.json"):
        shutil.copy(llm_run / name, run)
    assert "0 of 70 rows finished" in now("")
    assert "No row is finished yet" in now("rows")
    shutil.copytree(llm_run / "parts", run / "parts")
    assert "70 all finished" in now("")
    next((run / "parts").iterdir()).write_bytes(b"torn")
    with pytest.raises(InputError, match=r"is damaged: 0+\.0\.parquet"):
        now("rows/0")


def test_an_audit_shows_its_verdict_and_the_calls_behind_a_row(project, tmp_path):
    with LLMServer(opinionated) as server:
        llm = ("--llm", "scripted", "--base-url", server.url)
        audit = tabthink("audit", project.model, "--rows", 12, "--run", "run", "--json", *llm).json
    run = tmp_path / "run"
    assert audit["verdict"] in text(run, "").lower()
    broken = listed(run, show="broken")
    assert len(broken) == audit["broken"] > 0
    assert html(run, f"rows/{broken[0]}").count('class="attempt"') == 4


def test_an_audit_of_fallbacks_says_so_and_prices_calls_made_without_a_price(project, tmp_path):
    with LLMServer(lambda _: "No idea.") as server:
        command = ("audit", project.model, "--rows", 2, "--run", "run", "--json")
        command += ("--llm", "scripted", "--base-url", server.url)
        tabthink(*command)
        audit = tabthink(*command, "--price", "100,200").json
    page = text(tmp_path / "run", "")
    assert "no usable answer" in page
    assert dollars(audit["usage"]["cost"]) in page


def test_a_built_table_is_filtered_by_mark_and_highlights_by_character(tmp_path):
    run = text_run(tmp_path / "run")
    assert "3 rows, one for each name" in text(run, "")
    assert [listed(run, "table", show=mark) for mark in ("unsupported", "conflict")] == [[0], [1]]
    assert listed(run, "table", search="dunn") == [2]
    row = html(run, "table/0")
    assert re.findall("<mark>(.*?)</mark>", row) == ["Ada Byrne", "Rovers", "10"]
    assert "Nothing in the text a.txt supports 31." in row.striptags()


def test_a_quoted_value_that_beat_a_guess_is_quoted(tmp_path):
    def script(asked):
        number = 7 if "wears 7" in asked.prompt else 9
        return {"rows": [{"name": "Bo", "number": number}]} if asked.step == "extract_rows" else {}

    with LLMServer(script) as server:
        settings = {"columns": "name,number:int", "key": "name", "run": "run"}
        built = tabulate(["Bo plays.", "Bo wears 7."], llm=server.llm(), **settings)
    assert 'class="sourced quoted num"' in html(tmp_path / "run", "table")
    assert listed(tmp_path / "run", "table", show="unsupported") == []
    assert built.marks()["unsupported"] == 0
    assert "9, set aside" in text(tmp_path / "run", "table/0")


def test_an_unanswerable_question_gives_its_reason(ask_run):
    assert listed(ask_run, "questions", show="unanswerable") == [2]
    assert "There is no height." in text(ask_run, "questions/2")


def test_a_notebooks_leaderboard_has_every_score_in_order(llm_run):
    board = run_leaderboard(Viewer(llm_run, open_site).site().folder)
    cell = leaderboard_html(board)
    assert "<u>" not in cell
    scores = re.findall(r'<bdi>(.*)</bdi></th>\s*<td class="num">(.*)<', cell)
    assert [(Markup(name).unescape(), score) for name, score in scores] == [
        (name, f"{score:.4f}") for name, score in board.scores.items()
    ]
