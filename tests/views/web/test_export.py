import json
import re
from html import unescape
from pathlib import Path

import pytest

from support.tables import tabthink
from support.viewed_runs import FEATURE, suite_run
from tabthink.api.run import open_run


def test_an_export_holds_feature_values_only_on_request_and_no_path(llm_run):
    report = tabthink("view", llm_run, "--export", "a.html", "--rows", 2)
    assert "no feature values" in report.out
    assert "Rows: 2 of 70" in report.out
    tabthink("view", llm_run, "--export", "b.html", "--rows", 2, "--with-features")
    without, with_them = (Path(name).read_text(encoding="utf-8") for name in ("a.html", "b.html"))
    assert FEATURE not in without
    assert FEATURE in with_them
    assert str(llm_run.parent) not in with_them


def test_a_capped_export_takes_rows_from_every_filter(llm_run):
    report = tabthink("view", llm_run, "--export", "a.html", "--rows", 6, "--json").json
    assert report["lists"]["rows"] == {"exported": 6, "total": 70}
    rows = re.findall(r'data-path="/rows/(\d+)"', Path("a.html").read_text(encoding="utf-8"))
    held = open_run(llm_run).sql(f"from results where row in ({', '.join(rows)})")
    assert len(held) == 6
    assert {"llm", "fallback"} <= set(held["decided_by"])
    changed = held[held["prediction"] != held["statistical_prediction"]]
    assert (changed["prediction"] == changed["label"]).any()
    assert (changed["statistical_prediction"] == changed["label"]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--export", "data.csv"], "must end in .html"),
        (["--export", "a.html", "--rows", "0"], "at least 1"),
        (["--export", "a.html", "--port", "1"], "only one of"),
        (["--export", "RUN/a.html"], "inside the run folder"),
        (["--rows", "5"], "needs --export"),
        (["--port", "70000"], "to 65535"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(llm_run, options, message):
    options = [option.replace("RUN", str(llm_run)) for option in options]
    assert message in tabthink("view", llm_run, *options, status=2).err
    assert not [*Path().iterdir(), *llm_run.glob("*.html")]


def test_a_folder_that_is_no_run_is_named(project):
    assert "is not a run folder" in tabthink("view", project.model, status=2).err


def test_every_link_of_an_export_opens_something(tmp_path):
    run = suite_run(tmp_path).run
    tabthink("view", run, "--export", "a.html", "--rows", 8)
    page = Path("a.html").read_text(encoding="utf-8")
    assert set(re.findall(r'href="#(/\w+/\d+)', page)) <= set(re.findall('data-path="(.*?)"', page))
    held = [json.loads(unescape(m))["filters"] for m in re.findall('data-marks="(.*?)"', page)]
    queries = re.findall(r'href="#/answers\?(.*?)"', page.partition("</main>")[0])
    assert len(queries) > 4
    for query in queries:
        assert any(set(unescape(query).split("&")) <= set(filters) for filters in held), query
