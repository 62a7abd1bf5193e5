"""Tables from the LLM's own knowledge."""

import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from support.llm_server import LLMServer, truncated
from support.query_llm import COLUMNS, Reader, request, where
from tabthink import InputError, StoppedError, ask, tabulate
from tabthink.cli import app

QUESTION = "How many wear 10 / ten?"


def remembering(players, longest=25):
    """Gives those that the prompt does not list yet; a longer reply is cut off."""
    others = Reader({QUESTION: request("count", where("number", "=", 10))})

    def script(asked):
        if asked.step != "recall_rows":
            return others(asked)
        count = int(re.search(r"Give up to (\d+)", asked.prompt)[1])
        rows = [{"name": f"P{n:03}", "club": None, "number": n % 20} for n in range(players)]
        rows = [row for row in rows if row["name"] not in asked.prompt][:count]
        return {"rows": rows} if count <= longest else truncated()

    return LLMServer(script)


@pytest.mark.parametrize(
    ("known", "longest", "limit", "rows", "calls"),
    [(3, 25, None, 3, 1), (30, 25, None, 30, 2), (200, 25, 27, 27, 2), (20, 12, None, 20, 3)],
)
def test_rows_are_recalled_a_page_at_a_time(known, longest, limit, rows, calls):
    with remembering(known, longest) as server:
        table = tabulate(recall="players", columns=COLUMNS, limit=limit, llm=server.llm())
    assert (table.frame["name"].n_unique(), len(table), len(server.requests)) == (rows, rows, calls)
    assert {mark: n for mark, n in table.marks().items() if n} == {"recalled": 2 * rows}
    assert not table.complete


def test_a_model_that_repeats_itself_is_not_asked_for_ever():
    with LLMServer(lambda _: {"rows": [{"name": f"P{n}"} for n in range(25)]}) as server:
        assert len(tabulate(recall="players", columns="name", llm=server.llm())) == 25
    assert len(server.requests) == 2


def test_no_usable_row_is_no_table():
    with LLMServer(lambda _: "I cannot.") as server, pytest.raises(StoppedError, match="no usable"):
        tabulate(recall="players", columns="name", llm=server.llm(), out="t.csv")
    assert not Path("t.csv").exists()


def test_an_answer_from_memory_is_never_complete():
    def run(*words):
        llm = "--llm", "scripted", "--base-url", server.url
        return CliRunner().invoke(app, [*words, *llm], catch_exceptions=False).stdout

    with remembering(12) as server:
        dry = json.loads(run("ask", "--recall", "players", QUESTION, "--dry-run", "--json"))
        assert (dry["calls"], server.requests) == (1 + 4 + 2, [])
        direct = json.loads(run("ask", "--recall", "players", QUESTION, "--json"))
        assert QUESTION in server.requests[0].prompt
        assert "24 recalled" in run("tabulate", "--recall", "players", "--out", "t.csv")
        later = json.loads(run("ask", "t.csv", QUESTION, "--json"))
    for answer in (direct, later):
        assert (answer["answer"], answer["complete"]) == (1, False)
        assert "recalled from the LLM's memory" in answer["warnings"][0]
        assert {passage["mark"] for passage in answer["passages"]} == {"recalled"}
    viewing = ["view", direct["run"], "--export", "run.html"]
    CliRunner().invoke(app, viewing, catch_exceptions=False)
    assert "From the LLM’s memory" in Path("run.html").read_text(encoding="utf-8")


def test_a_reference_shows_what_memory_lacks():
    Path("true.csv").write_text("name,number\nP010,10\nZed,10\n")
    with remembering(12) as server, pytest.warns(UserWarning, match="recalled"):
        answer = ask(QUESTION, recall="players", reference="true.csv", llm=server.llm())
    assert (answer.answer, answer.reference_answer, answer.missing_rows) == (1, 2, ["Zed"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either a source, or recall="),
        ({"source": "Some text.", "recall": "players"}, "either a source"),
        ({"recall": " "}, "takes a topic"),
        ({"recall": "players", "row_per": "text"}, "row_per= is for texts"),
    ],
)
def test_a_topic_goes_with_no_text(given, message):
    with pytest.raises(InputError, match=message):
        tabulate(**given)
