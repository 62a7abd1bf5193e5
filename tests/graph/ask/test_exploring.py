import json
from pathlib import Path

import polars as pl
import pytest

from support.llm_server import LLMServer
from support.query_llm import COLUMNS, TEXTS, Reader
from tabthink import ask, report, tabulate

SALES = pl.DataFrame({"shop": ["North", "South", "North"], "amount": [1000.5, 7000, 234]})
BY_SHOP = "SELECT shop, sum(amount) AS total FROM data GROUP BY 1 ORDER BY 1"


def queries(*texts):
    return {"queries": [{"title": "By shop", "sql": sql} for sql in texts], "text": None}


def prose(text):
    return {"queries": [], "text": text}


@pytest.fixture
def explorer():
    """Gives its `moves` in turn, and then the last again."""

    def script(asked):
        if asked.step == "write_request":
            return {"request": {"do": "explore"}}
        if asked.step != "explore":
            return Reader()(asked)
        server.prompts.append(asked.prompt)
        return server.moves[min(len(server.prompts), len(server.moves)) - 1]

    with LLMServer(script) as server:
        server.prompts = []
        yield server


def test_the_numbers_of_prose_are_cells_and_a_replay_keeps_only_the_tables(explorer):
    explorer.moves = [
        queries("SELECT nothing FROM data", BY_SHOP),
        prose("North sold 1,300."),
        prose("{2.1.shop} sold {2.1.total}."),
    ]
    [answer] = report(SALES, ["Why?"], out="a.html", save="r.toml", llm=explorer.llm()).answers
    assert answer.answer == "North sold 1,234.50."
    assert [part.answer for part in answer.parts] == [[["North", 1234.5], ["South", 7000]]]
    assert "It failed" in explorer.prompts[1]
    assert "North sold 1,234.50." in Path("a.html").read_text()
    [again] = report(SALES.head(1), "r.toml", out="b.html").answers
    assert (again.answer, again.parts[0].answer) == (None, [["North", 1000.5]])


def test_an_llm_that_never_writes_gets_six_queries_and_its_tables_stand_alone(explorer):
    explorer.moves = [queries(*[BY_SHOP] * 4)]
    answer = ask(SALES, "Why?", llm=explorer.llm())
    assert (answer.answer, len(answer.parts), answer.status) == (None, 6, "sql_only")
    assert "no usable prose" in answer.reason


def test_no_result_is_sent_under_table_tokens_0(explorer):
    explorer.moves = [queries(BY_SHOP)]
    answer = ask(SALES, "Why?", llm=explorer.llm(), table_tokens=0)
    assert (answer.answer, len(answer.parts), len(explorer.prompts)) == (None, 1, 1)


def test_a_withheld_result_is_neither_sent_nor_quoted(explorer):
    frame, llm = pl.DataFrame({"text": TEXTS, "scout": ["Marker"] * 3}), explorer.llm()
    table = tabulate(frame, llm=llm, columns=COLUMNS, text_column="text", keep=["scout"])
    explorer.moves = [
        queries("SELECT scout FROM data", "SELECT b AS scout FROM data t(a, b)"),
        prose("It is {2.1.scout}."),
    ]
    answer = ask(table, "Why?", llm=llm)
    assert (answer.answer, [part.answer[0] for part in answer.parts]) == (None, ["Marker"] * 2)
    assert "Marker" not in json.dumps([call.body for call in explorer.requests])
