"""The commands on text and suites, as a user types them."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from support.llm_server import LLMServer
from support.query_llm import TEXTS, Reader, request, where
from tabthink.cli import app
from tabthink.store.base.errors import InputError


def run(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def test_from_text_to_a_traced_answer():
    Path("notes.md").write_text("\n\n".join(TEXTS).replace("Di Marsh", "[red]\x1b[2J Di Marsh"))
    question = "Who plays for Mill Town?"
    with LLMServer(Reader({question: request("list", where("club", "=", "Mill Town"))})) as server:
        llm = "--llm", "scripted", "--base-url", server.url
        assert (
            json.loads(run("tabulate", "notes.md", "--out", "t.csv", *llm, "--dry-run", "--json"))[
                "calls"
            ]
            == 2
        )
        assert not server.requests
        assert "built 4 rows" in run(
            "tabulate", "notes.md", "--out", "t.csv", "--run", "built", *llm
        )
        shown = run("ask", "t.csv", question, "--run", "asked", *llm)
        answer = json.loads(run("ask", "t.csv", question, "--run", "asked", "--json", *llm))
    assert "Cy O'Neil, Di Marsh" in shown
    assert "[red]\\x1b[2J Di Marsh plays" in shown
    assert {"answer", "sql", "llm_answer", "status", "complete", "warnings"} <= set(answer)
    assert "wears 7." in run("trace", "built", "--row", "1")
    assert "4. run_sql: SELECT" in run("trace", "asked", "--row", "0")
    assert "11" in run(
        "trace", "asked", "--sql", "select count(*) from cells where mark = 'quoted'"
    )


def test_without_an_llm_ask_says_how_to_get_one():
    with pytest.raises(InputError, match=r"hosted one.*local one"):
        run("ask", "t.csv", "How many?")


def test_a_suite_of_synthetic_people_needs_no_file():
    words = "queries make faker:people --key name --entities 5 --questions 3 --drop phone"
    made = json.loads(run(*words.split(), "--out", "s.jsonl", "--json"))
    assert (made["entities"], made["plural"], made["questions"]) == (5, "people", 3)
    assert "phone" not in Path("s.jsonl").read_text()
