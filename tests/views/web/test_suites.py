"""The pages of `queries run`, against its report."""

import asyncio
import re
from pathlib import Path

import pytest

from support.llm_server import LLMServer
from support.suite_llm import oracle
from support.tables import tabthink
from support.viewed_runs import html, listed, text
from tabthink.api import queries
from tabthink.evaluation.suites.formats import read_suite
from tabthink.evaluation.suites.settings import RunSettings
from tabthink.graph.llm_job import Job

SUITE = Path(__file__).parents[2] / "fixtures" / "suite-format-1.jsonl"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """From the table, a change is wrong in its first item. The extraction gets numbers wrong."""
    suite, folder = read_suite(SUITE), tmp_path_factory.mktemp("suite")
    knowing = oracle(suite, lambda row: row | {"jersey_number": 0})

    def script(asked):
        reply = knowing(asked)
        if isinstance(answer := reply.get("answer"), list) and answer:
            first = [[answer[0][0], "slip"]] if isinstance(answer[0], list) else []
            return {"answer": first + answer[1:]}
        return reply

    with LLMServer(script) as server:
        job = Job(server.llm(), folder / "run", lambda _: None)
        settings = RunSettings(["table", "table_sql"])
        return asyncio.run(queries.run(SUITE, folder / "a.jsonl", settings, job))


@pytest.mark.parametrize(("kind", "mark"), [("update", "extra"), ("deletion", "missed")])
def test_a_miss_with_one_wrong_item_marks_that_item(result, kind, mark):
    key = listed(result.run, "answers", strategy="table", kind=kind, show="missed")[0]
    marks = re.findall(
        r'<li class="(missed|extra)"><bdi>([^,<]*)', html(result.run, f"answers/{key}")
    )
    assert mark in dict(marks)
    assert len({name for _, name in marks}) == 1


def test_a_miss_of_the_extraction_leads_to_the_wrong_cell(result):
    key = listed(result.run, "answers", blame="extraction")[0]
    row, at = re.search(
        r'href="/table/(\d+)\?at=(\d+)">no value<', html(result.run, f"answers/{key}")
    ).groups()
    assert re.search(
        rf'id="at-{at}"[^>]*>\s*<div><h3><bdi>jersey_number', html(result.run, f"table/{row}")
    )


def test_every_paired_comparison_is_shown(result):
    shown = text(result.run, "").partition("Against table")[2]
    gaps = [f"{gap.difference:+.2f}" for gap in result.report.comparisons]
    assert re.findall(r"(?<!to )[+-]\d\.\d\d(?! to)", shown)[: len(gaps)] == gaps != []


def test_imported_answers_are_marked_as_they_are_scored_and_a_failure_is_a_sentence():
    Path("t.csv").write_text("who,sold\nAda,80\nBo,25\nCy,15\nDi,15\n")
    top = "select who from t order by sold desc limit"
    cases = [
        (",Bo; Cy", ["Bo", "Cy", "Di"], [("extra", "Di")]),
        (f"{top} 2,", ["Bo", "Ada"], [("moved", "Bo")] * 2),
        (f"{top} 3,", ["Ada", "Bo", "Di"], [("tied", "Cy")]),
        ('"select who, sold from t where sold > 20",', [[25, "Bo"], [80, "Ada"]], []),
        (",135", None, []),
    ]
    lines = "".join(f"Case {number}?,t.csv,{case[0]}\n" for number, case in enumerate(cases))
    Path("q.csv").write_text(f"question,table,sql,answer\n{lines}")

    def script(asked):
        answer = cases[int(re.search(r"Case (\d)", asked.prompt)[1])][1]
        return {"answer": answer} if answer else "No idea."

    run = Path("run")
    tabthink("queries", "import", "q.csv", "--out", "suite.jsonl")
    with LLMServer(script) as server:
        options = "--llm", "scripted", "--base-url", server.url, "--strategy", "table"
        tabthink("queries", "run", "suite.jsonl", "--out", "a.jsonl", "--run", run, *options)
    for number, (*_, marks) in enumerate(cases):
        page = html(run, f"answers/{number}")
        assert re.findall(r'<li class="(\w+)">.*?<bdi>(.*?)</bdi>', page) == marks
    assert listed(run, "answers", show="missed") == [0, 1, 4]
    assert listed(run, "answers", show="unreadable") == [4]
    assert "was not in the form that was asked for. 135 ✗ failed" in text(run, "answers")
    assert "The LLM's reply was not" in tabthink("trace", run, "--row", 4).out
