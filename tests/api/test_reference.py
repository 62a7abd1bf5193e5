"""`ask` with a trusted table."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from support.llm_server import LLMServer
from support.query_llm import TEXTS, Reader, request, where
from tabthink import InputError, ask
from tabthink.cli import app

# The texts lack Ed, and differ from this on Bo's club, Cy's number and Di's being there at all.
TRUSTED = (
    "Name,Club,Number\nADA QUILL,Harbour FC,10\nBo Ferré,Elsewhere,7\nCy O'Neil,Mill Town,9\n"
    "Ed Secret,Mill Town,10\n"
)
REQUESTS = {
    "Who wears 7?": request("list", where("number", "=", 7)),
    "Who wears 10?": request("list", where("number", "=", 10)),
    "How many wear over 8?": request("count", where("number", ">", 8)),
    "Who is at Mill Town?": request("list", where("club", "=", "Mill Town")),
    "What is the total?": {"request": {"do": "sql", "sql": "SELECT sum(number) FROM data"}},
    "Who is tallest?": {"request": {"do": "unanswerable", "reason": "No heights."}},
}


@pytest.fixture(autouse=True)
def trusted():
    Path("squad.csv").write_text(TRUSTED, encoding="utf-8")


def causes(answer):
    cells = [(cell.name, cell.column, cell.value, cell.expected) for cell in answer.wrong_cells]
    return answer.missing_rows, answer.extra_rows, cells


def test_a_miss_names_only_what_caused_it():
    with LLMServer(Reader(REQUESTS)) as server:
        answers = ask(TEXTS, list(REQUESTS), llm=server.llm(), reference="squad.csv")
    assert [answer.correct for answer in answers] == [True, False, False, False, False, None]
    seven, ten, over, mill, total, _ = answers
    assert (seven.reference_answer, total.reference_answer) == (["Bo Ferré"], 36)
    assert causes(seven) == ([], [], [])
    assert causes(ten) == (["Ed Secret"], [], [("Cy O'Neil", "Number", 10, 9)])
    assert causes(over) == (["Ed Secret"], [], [])
    assert causes(mill) == (["Ed Secret"], ["Di Marsh"], [])
    assert causes(total)[::2] == (["Ed Secret"], [("Cy O'Neil", "Number", 10, 9)])
    assert not any("Secret" in a.prompt or a.step == "propose_columns" for a in server.requests)


def test_your_own_sql_is_checked_on_the_command_line():
    Path("ours.csv").write_text("name,number,goals\nAda Quill,11,3\nEd Secret,10,1\n")

    def run(sql, *more):
        words = "ask", "ours.csv", "--sql", sql, "--reference", "squad.csv", *more
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    assert "number of Ada Quill is 11, not 10" in run("SELECT max(number) FROM ours")
    found = json.loads(run("SELECT sum(goals) FROM data", "--json"))
    assert (found["answer"], found["reference_answer"], found["correct"]) == (4, None, None)
    assert "does not run on the reference" in found["warnings"][0]


def test_the_reference_is_a_table_that_no_result_replaces():
    Path("notes.txt").write_text("Words.")
    Path("ours.csv").write_text("name\nAda\n")
    with pytest.raises(InputError, match="takes a table"):
        ask("ours.csv", sql="FROM data", reference="notes.txt")
    with pytest.raises(InputError, match=r"squad\.csv"):
        ask("ours.csv", sql="FROM data", reference="squad.csv", out="squad.csv")
    assert Path("squad.csv").read_text(encoding="utf-8") == TRUSTED
