"""Questions that take SQL, a second try, several tables or an earlier question."""

import json
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from support.llm_server import LLMServer, overflow
from support.query_llm import COLUMNS, TEXTS, Reader, request, where
from support.tables import tabthink
from tabthink import InputError, ask, tabulate
from tabthink.agents.questions import table_description
from tabthink.tools.sql import sandbox

SALES = "shop,item,amount\nNorth,tea,10\nSouth,tea,5\nNorth,jam,1\nEast,jam,8\n"
SHOPS = pl.DataFrame({"shop": ["North", "South", "East"], "town": ["Oslo", "Oslo", "Bergen"]})


def sql(text):
    return {"request": {"do": "sql", "sql": text}}


class Writer:
    """Gives its requests in turn, and then the last again."""

    def __init__(self, *requests, own=None):
        self.requests, self.own, self.prompts = requests, own, []

    def __call__(self, asked):
        if asked.step == "answer_from_table":
            return {"answer": self.own}
        if asked.step != "write_request":
            return Reader()(asked)
        self.prompts.append(asked.prompt)
        return self.requests[min(len(self.prompts), len(self.requests)) - 1]


@pytest.fixture(scope="module")
def running():
    with LLMServer(Writer()) as server:
        yield server


@pytest.fixture
def server(running):
    running.requests = []
    Path("sales.csv").write_text(SALES)
    return running


def asked(server, *requests, own=None, source="sales.csv", question="Q?", **settings):
    server.script = Writer(*requests, own=own)
    return ask(source, question, llm=server.llm(), **settings)


def sent(server):
    return json.dumps([call.body for call in server.requests], ensure_ascii=False)


def test_an_error_and_a_literal_that_matches_nothing_go_back_and_each_try_is_a_step(server):
    answer = asked(
        server,
        sql("SELECT sum(amout) FROM data"),
        sql("SELECT sum(amount) FROM data WHERE shop = 'north'"),
        sql("SELECT sum(amount) FROM data WHERE shop = 'North'"),
        own=11,
        question="What did north sell?",
    )
    assert (answer.answer, answer.status, answer.request, answer.warnings) == (
        11,
        "agreed",
        None,
        [],
    )
    tries = ["write_request", "run_sql", *["write_request", "run_sql", "check_query"] * 2]
    assert [step.name for step in answer.steps[2:]] == [*tries, "verify"]
    assert '"amout" not found' in server.script.prompts[1]
    assert "Did you mean 'North'?" in server.script.prompts[2]


def test_a_query_goes_back_twice_at_most_and_the_other_questions_go_on(server):
    replies = {"Read?": sql("FROM 'sales.csv'"), "Count?": request("count")}
    server.script = Reader(replies, {"Read?": "tea"})
    refused, counted = ask("sales.csv", list(replies), llm=server.llm())
    assert (refused.status, refused.answer, refused.llm_answer) == ("unanswerable", None, "tea")
    assert "There is no table" in refused.reason
    assert [step.name for step in refused.steps].count("write_request") == 3
    assert counted.answer == 4


def test_a_query_that_never_ends_is_ended_once_and_the_other_questions_go_on(server, monkeypatch):
    monkeypatch.setattr(sandbox, "Limits", partial(sandbox.Limits, seconds=1))
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) SELECT count(*) FROM t"
    server.script = Reader({"All?": sql(endless), "Count?": request("count")})
    ended, counted = ask("sales.csv", ["All?", "Count?"], llm=server.llm())
    assert (ended.status, counted.answer) == ("unanswerable", 4)
    assert "time limit of 1 second" in ended.reason


def test_a_value_that_is_not_there_stands_with_its_warning(server):
    west = request("count", where("shop", "=", "West"))
    answer = asked(server, west, own=0, question="How many in West?")
    assert (answer.answer, len(server.script.prompts)) == (0, 2)
    assert answer.warnings == ["No row has 'West' in 'shop'. Did you mean 'East'?"]


def test_a_query_that_is_mended_after_a_difference_says_so(server):
    lowest, highest = (
        f"SELECT shop FROM data ORDER BY amount {d} LIMIT 2" for d in ("ASC", "DESC")
    )
    answer = asked(server, sql(lowest), sql(highest), own=["North", "East"])
    assert (answer.answer, answer.status) == (["North", "East"], "agreed")
    assert "no longer independent" in answer.warnings[0]
    assert 'Its result: ["North","South"]' in server.script.prompts[1]


def test_a_reversed_ranking_disagrees_and_gets_one_look(server):
    top = request("highest", column="amount", n=3, columns=["amount"])
    answer = asked(server, top, own=[5, 8, 10])
    assert (answer.status, answer.warnings, len(server.script.prompts)) == ("disagreed", [], 2)


def test_with_requests_only_no_sql_is_offered_or_run(server):
    answer = asked(server, sql("SELECT count(*) FROM data"), requests_only=True)
    assert (answer.status, answer.sql) == ("unanswerable", None)
    assert "SELECT" not in sent(server)


def test_rows_are_left_out_if_they_overflow_or_are_not_to_be_sent(server):
    server.script = lambda call: overflow() if "Rows of" in call.prompt else request("count")
    assert ask("sales.csv", "How many?", llm=server.llm()).answer == 4
    server.requests = []
    answer = ask("sales.csv", "Count them.", llm=server.llm(), table_tokens=0)
    assert (len(server.requests), "too big" in answer.reason) == (1, False)


@pytest.mark.parametrize(
    "reply",
    [
        sql("SELECT count(*) FROM data WHERE due < current_date"),
        request("count", where("due", "<", "2026-12-25")),
    ],
)
def test_the_model_is_told_the_date_and_an_answer_that_used_it_says_so(server, reply):
    Path("due.csv").write_text("name,due\na,2026-12-22\nb,2026-12-30\n")
    answer = asked(server, reply, own=1, source="due.csv", today="2026-12-25")
    assert (answer.answer, str(answer.today)) == (1, "2026-12-25")
    assert "today to be 2026-12-25" in answer.warnings[0]
    assert "Today is Friday, 2026-12-25." in server.script.prompts[0]


@pytest.mark.filterwarnings("ignore:.*totals")
def test_the_model_is_told_of_a_row_of_totals(server):
    Path("t.csv").write_text(f"{SALES}Total,,99\n")
    asked(server, request("count"), source="t.csv")
    data, _, totals = server.script.prompts[0].partition("Rows of totals:")
    assert "| Total |" in totals
    assert "| Total |" not in data


FAILS = "unanswerable", "Conversion Error"
RUNS = "sql_only", "The LLM was not shown"


@pytest.mark.parametrize(
    ("query", "status", "reason"),
    [
        ("SELECT scout::INT FROM data", *FAILS),
        ("SELECT name FROM data WHERE scout = 'Marke One'", *RUNS),
        ("SELECT CAST(CAST(d AS VARCHAR) AS INT) FROM data d", *FAILS),
        ("SELECT b FROM data t(a, b)", *RUNS),
        ("SELECT COLUMNS('sc.*') FROM data", *RUNS),
    ],
)
def test_no_prompt_holds_a_value_that_tabulate_kept(server, query, status, reason):
    frame = pl.DataFrame({"text": TEXTS, "scout": ["Marker One", "Marker Two", "Marker Two"]})
    server.script = Writer()
    tabulate(
        frame, llm=server.llm(), columns=COLUMNS, text_column="text", keep=["scout"], out="t.csv"
    )
    answer = asked(server, sql(query), own="x", source="t.csv")
    asked(server, request("count"), own=4, source="t.csv", after=answer)
    assert answer.status == status
    assert answer.reason.startswith(reason)
    assert "Marker" in answer.model_dump_json()
    assert "Marker" not in sent(server)


JOIN = "SELECT town, sum(amount) FROM sales JOIN shops USING (shop) GROUP BY 1 ORDER BY 2 DESC"


def several(kind):
    sales = pl.read_csv("sales.csv")
    if kind == "mapping":
        return {"sales": sales, "shops": SHOPS.to_pandas()}, {}
    if kind == "workbook":
        with xlsxwriter.Workbook("all.xlsx") as book:
            sales.write_excel(book, "sales")
            SHOPS.write_excel(book, "shops")
        return "all.xlsx", {}
    Path("all").mkdir()
    sales.write_parquet("all/sales.parquet")
    SHOPS.write_csv("all/shops.csv")
    return ("all", {}) if kind == "folder" else ("sales.csv", {"also": ["all/shops.csv"]})


@pytest.mark.parametrize("kind", ["mapping", "workbook", "folder", "also"])
def test_several_tables_are_joined_by_their_own_names(server, kind):
    source, settings = several(kind)
    answer = asked(server, sql(JOIN), own=[["Oslo", 16], ["Bergen", 8]], source=source, **settings)
    assert (answer.answer, answer.status) == ([["Oslo", 16], ["Bergen", 8]], "agreed")
    if kind in ("workbook", "also"):
        assert ask(source, sql="SELECT max(amount) FROM data", **settings).answer == 10


def test_a_databases_keys_are_told_and_a_typed_request_names_its_table(server):
    with closing(sqlite3.connect("shop.db")) as db:
        db.executescript(
            "CREATE TABLE shops (id INT PRIMARY KEY, code TEXT); CREATE TABLE unused (x INT);"
            'CREATE TABLE "order" (shop INT REFERENCES shops (id));'
            """INSERT INTO shops VALUES (1, '10'), (2, 'NA'); INSERT INTO "order" VALUES (1);"""
        )
    answer = asked(server, request("count", table="order"), own=1, source="shop.db")
    assert (answer.answer, answer.sql) == (1, 'SELECT count(*) FROM "order"')
    assert "shop refers to shops(id)" in server.script.prompts[0]
    assert ask("shop.db", sql="SELECT code FROM shops").answer == ["10", "NA"]


def test_with_many_tables_the_prompt_is_bounded_and_has_those_that_matter(server, monkeypatch):
    monkeypatch.setattr(table_description, "DESCRIPTION_CHARACTERS", 600)
    wide = pl.DataFrame({f"measure_{n}": ["some value", "another value"] for n in range(3)})
    frames = {f"table_{n}": wide for n in range(12)} | {"shops": SHOPS}
    asked(server, request("count", table="shops"), source=frames, question="Shops?", table_tokens=0)
    about = server.script.prompts[0].partition("Table shops: 3 rows")[2].partition("Today is")[0]
    assert 0 < len(about) < 800
    assert "table_11" in about.partition("Other tables:")[2]


@pytest.mark.parametrize(
    "reply",
    [
        request("list", where("item", "in", ["TEA", "it's $1"])),
        request("show", where("amount", ">", 4.5), columns=["item", "amount"]),
        request(
            "group", where("item", "contains", "a"), by="shop", aggregate="sum", column="amount"
        ),
        request("highest", column="amount", n=2, columns=[]),
    ],
)
def test_an_answers_sql_gives_the_same_answer_with_no_llm(server, reply):
    answer = asked(server, reply)
    again = tabthink("ask", "sales.csv", "--sql", answer.sql, "--json").json
    assert (again["answer"], again["request"], again["run"]) == (answer.answer, None, None)


def test_the_users_own_sql_meets_the_guard(server):
    with pytest.raises(InputError, match="Only one SELECT"):
        ask("sales.csv", sql="COPY data TO 'copy.csv'")
    assert not Path("copy.csv").exists()


def test_a_follow_up_is_told_what_came_before_and_keeps_its_own_place(server, monkeypatch):
    Path("q.txt").write_text("Who sold tea?\nHow many?\nHow many?\n")
    server.script = Writer(sql("SELECT shop FROM data WHERE item = 'tea'"), own=["North", "South"])
    monkeypatch.setenv("TABTHINK_LLM", "scripted")
    words = "ask sales.csv --questions q.txt --follow-up --json --base-url"
    answers = tabthink(*words.split(), server.url).json
    first, second, _ = server.script.prompts
    assert "Nothing was asked before" in first
    assert "- Who sold tea?\n  Query: SELECT shop FROM" in second
    assert 'Answer: ["North","South"]' in second
    assert [(a["number"], a["warnings"]) for a in answers] == [(0, []), (1, []), (2, [])]


def test_no_prompt_holds_rows_in_the_order_of_a_kept_column(server):
    frame = pl.DataFrame({"text": TEXTS, "scout": ["Marker C", "Marker B", "Marker A"]})
    server.script = Writer()
    tabulate(
        frame, llm=server.llm(), columns=COLUMNS, text_column="text", keep=["scout"], out="t.csv"
    )
    query = sql("SELECT name FROM data ORDER BY COLUMNS('sc.*')")
    assert asked(server, query, own="x", source="t.csv").status == "sql_only"
    assert len(server.script.prompts) == 1
