"""Notes, assumptions, other readings and a second model."""

import json
import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from support.llm_server import Completion, LLMServer, error
from support.query_llm import request
from support.tables import tabthink
from tabthink import InputError, StoppedError, ask, import_suite, open_run, run_suite
from tabthink.api.ask import AskOptions
from tabthink.api.conversation import converse
from tabthink.graph.ask.given import GivenSource
from tabthink.graph.llm_job import Job

SALES = "shop,amount\nNorth,7\nSouth,10\nNorth,6\nEast,1\n"
BY_SUM = "SELECT shop, sum(amount) AS total FROM data GROUP BY shop ORDER BY 2 DESC LIMIT 1"
BY_MEAN = "SELECT shop FROM data GROUP BY shop ORDER BY avg(amount) DESC LIMIT 1"
LARGE = "SELECT count(*) FROM data WHERE amount > 5"


def sql(text, **beside):
    return {"request": {"do": "sql", "sql": text}, **beside}


def reading(meaning, text):
    return {"meaning": meaning, "sql": text}


@pytest.fixture(scope="module")
def running():
    with LLMServer(None) as first, LLMServer(None) as second:
        yield first, second


@pytest.fixture
def server(running):
    Path("sales.csv").write_text(SALES)
    for each in running:
        each.requests = []
    return running[0]


@pytest.fixture
def elsewhere(server, running):
    return running[1]


def asked(server, reply, second=None, question="Q?", llm=None, **settings):
    server.script = lambda call: second if call.body["model"] == "other" else reply
    return ask("sales.csv", question, llm=llm or server.llm(), **{"table_tokens": 0} | settings)


def test_the_notes_beside_the_source_are_sent_and_those_followed_are_named(server):
    Path("tabthink-notes.md").write_text("- Shops close at 9.\n- A large sale is over 5.\n")
    answer = asked(server, sql(LARGE, notes=[2, 99]), question="How many sales are large?")
    assert "[2] A large sale is over 5." in server.requests[0].prompt
    assert [(note.line, note.text) for note in answer.notes] == [(2, "A large sale is over 5.")]
    assert (answer.notes_file, answer.warnings) == (Path("tabthink-notes.md"), [])
    assert open_run(answer.run).trace(0).item.notes == answer.notes

    without = asked(server, sql(LARGE), question="How many sales are large?", notes=[])
    assert "large sale" not in server.requests[-1].prompt
    assert without.notes_file is None


def test_a_folders_notes_are_not_its_data_and_no_output_replaces_them(server):
    Path("shop").mkdir()
    Path("sales.csv").rename("shop/sales.csv")
    Path("shop/tabthink-notes.md").write_text("Shops close at 9.")
    server.script = lambda _: request("count")
    answer = ask("shop", "How many?", llm=server.llm(), table_tokens=0)
    assert (answer.answer, answer.notes_file) == (4, Path("shop/tabthink-notes.md"))
    Path("mine.csv").write_text("term,meaning\nlarge,over 5\n")
    with pytest.raises(InputError, match=r"mine\.csv"):
        ask("shop", "How many?", llm=server.llm(), notes="mine.csv", out="mine.csv")


def test_questions_share_their_prompts_up_to_the_question(server):
    asked(server, request("count"), question=["Alpha?", "Beta?"], notes=["Shops close at 9."])
    first, second = (call.prompt.partition("\nQ: ")[0] for call in server.requests)
    assert first == second
    assert "Shops close at 9." in first


def test_another_reading_is_shown_only_if_its_result_differs(server):
    others = [
        reading("By the number of sales", BY_MEAN.replace("avg", "count")),
        reading("By the mean", BY_MEAN),
        reading("By profit", "SELECT profit FROM data"),
    ]
    answer = asked(server, sql(BY_SUM, assumptions=["Best is by total."], other_readings=others))
    assert (answer.answer, answer.assumptions) == ([["North", 13]], ["Best is by total."])
    assert [(r.meaning, r.answer) for r in answer.other_readings] == [("By the mean", "South")]
    [warning] = answer.warnings
    assert warning.startswith("Another reading was not run: By profit. Binder Error")
    assert len(server.requests) == 1


def test_requests_only_runs_no_reading_that_the_llm_wrote(server):
    reply = request("count") | {"other_readings": [reading("By the mean", BY_MEAN)]}
    assert asked(server, reply, requests_only=True).other_readings == []


@pytest.mark.parametrize(("bare", "status"), [(False, "agreed"), (True, "disagreed")])
def test_amounts_beside_the_names_differ_only_from_a_bare_answer(server, bare, status):
    server.script = lambda call: (
        sql(BY_SUM) if call.step == "write_request" else {"answer": "North"}
    )
    assert ask("sales.csv", "Best?", llm=server.llm(), bare=bare).status == status


class Typist:
    waiting = nullcontext

    def __init__(self, *lines):
        self.lines, self.shown = lines, []
        self.show = self.shown.append

    def questions(self, _):
        return iter(self.lines)


def test_a_conversation_picks_a_reading_and_saves_to_the_notes(server):
    server.script = lambda call: (
        sql(BY_SUM, other_readings=[reading("By the mean.", BY_MEAN)])
        if call.step == "write_request"
        else {"answer": "North"}
    )
    lines = ["/save", "Best?", "/pick 3", "/pick 2", "/save", "/save Large is over 5.", "Worst?"]
    typist, events = Typist(*lines), []
    job = Job(server.llm(), "run", events.append)
    converse(GivenSource(Path("sales.csv")), AskOptions(), job, typist)

    assert [answer.answer for answer in typist.shown[:2]] == [[["North", 13]], "South"]
    assert typist.shown[2].earlier[0].query == BY_MEAN
    assert open_run("run").trace(0).item.assumptions == ["By the mean."]
    assert Path("tabthink-notes.md").read_text() == (
        f"- Best? By the mean. The checked query is:\n  ```sql\n  {BY_MEAN}\n  ```\n\n"
        "- Large is over 5.\n"
    )
    assert "[2] Large is over 5." in server.requests[-1].prompt
    refused = [event.text for event in events if getattr(event, "level", "") == "warning"]
    assert [text[:22] for text in refused] == ["There is no query to s", "Type /pick 2."]


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        (BY_SUM, BY_MEAN.replace("avg", "sum"), "agreed"),
        (BY_SUM, BY_MEAN, "disagreed"),
        (BY_SUM, BY_SUM.replace("sum(amount)", "3 * sum(amount)"), "disagreed"),
        (
            "SELECT round(sum(amount) / 7, 2) FROM data",
            "SELECT sum(amount) / 7 FROM data",
            "agreed",
        ),
        ("SELECT 0.1", "SELECT 0.14", "disagreed"),
        ("SELECT shop, amount FROM data", "SELECT amount, shop FROM data ORDER BY 1", "agreed"),
        ("FROM data ORDER BY amount DESC", "FROM data ORDER BY amount", "disagreed"),
        (BY_SUM, "SELECT profit FROM data", "sql_only"),
    ],
)
def test_a_second_models_query_gives_the_status(server, first, second, status):
    answer = asked(server, sql(first), sql(second), checker="other")
    assert (answer.status, answer.sql, answer.checker.model) == (status, first, "other")
    assert answer.checker.agrees == {"agreed": True, "disagreed": False}.get(status)
    assert first not in server.requests[-1].prompt
    assert answer.conversation()[-1].answer is None


def test_the_main_key_never_goes_to_the_checkers_own_server(server, elsewhere, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "main-secret")
    elsewhere.script = lambda _: sql(BY_SUM)
    asked(server, sql(BY_SUM), checker="other", checker_base_url=elsewhere.url)
    asked(server, sql(BY_SUM), sql(BY_SUM), "Here?", checker="other")
    monkeypatch.setenv("TABTHINK_CHECKER_KEY", "second-secret")
    asked(server, sql(BY_SUM), question="Again?", checker=elsewhere.llm("other"))
    keys = [[call.headers["Authorization"][7:] for call in s.requests] for s in (server, elsewhere)]
    assert keys == [["main-secret"] * 4, ["none", "second-secret"]]

    elsewhere.script = lambda _: error(401, "no", "invalid_api_key")
    with pytest.raises(InputError, match="Check TABTHINK_CHECKER_KEY"):
        asked(server, sql(BY_SUM), question="Last?", checker=elsewhere.llm("other"))


def test_the_checker_counts_at_its_own_price_and_against_the_limits(server):
    reply = Completion(json.dumps(sql(BY_SUM)), usage=(1000, 100))
    both = {"checker": "other", "checker_price": (10, 20)}
    answer = asked(server, reply, reply, llm=server.llm(price=(1, 2)), **both)
    assert answer.usage.cost == pytest.approx(0.0012 + 0.012)
    assert open_run(answer.run).summary()["usage"]["cost"] == pytest.approx(answer.usage.cost)
    for limit in ({"budget": 0.05}, {"max_calls": 1}):
        server.requests = []
        with pytest.raises(StoppedError):
            asked(
                server, reply, reply, llm=server.llm(price=(1, 2), **limit), run=f"{limit}", **both
            )
        assert len(server.requests) == 1
    with pytest.raises(InputError, match="checker_price"):
        asked(server, reply, llm=server.llm(price=(1, 2)), checker="other")
    with pytest.raises(InputError, match="another model"):
        asked(server, reply, checker="scripted")


def test_a_dry_run_counts_the_checker(server):
    command = ["ask", "sales.csv", "Q?", "--llm", "one", "--base-url", server.url, "--price", "0,0"]
    command += ["--checker", "two", "--checker-price", "2,0", "--dry-run", "--json"]
    estimate = json.loads(tabthink(*command).out)
    assert estimate["calls"] == 2
    assert estimate["cost"] == pytest.approx(estimate["input_tokens"] / 1e6)


def test_a_suite_sends_its_notes_to_all_and_evidence_to_its_own_question(server):
    line = {"table": "sales.csv", "sql": LARGE}
    questions = [line | {"question": "Large?", "evidence": "Over 5."}, line | {"question": "Big?"}]
    import_suite(questions, out="suite.jsonl")
    server.script = lambda _: sql(LARGE, answer=3)
    run_suite("suite.jsonl", out="a.jsonl", llm=server.llm(), notes=["Shops close at 9."])
    assert {call.step for call in server.requests} == {None, "write_request", "answer_from_table"}
    for call in server.requests:
        assert "Shops close at 9." in call.prompt
        assert ("Over 5." in call.prompt) == ("Large?" in call.prompt)


def test_notes_reach_the_plan_of_a_column_that_is_judged(server):
    Path("said.csv").write_text("review\nThe waiter was rude to us.\nLovely soup and bread.\n")
    replies = {"write_request": request("read_text"), "plan_columns": {"columns": []}}
    server.script = lambda call: replies[call.step]
    ask("said.csv", "Complaints?", llm=server.llm(), table_tokens=0, notes="Cold is a complaint.")
    [plan] = [call.prompt for call in server.requests if call.step == "plan_columns"]
    assert "Cold is a complaint." in plan


def test_the_llm_is_told_the_range_of_dates_kept_as_text_and_of_keys_that_find_no_match(server):
    with closing(sqlite3.connect("shop.sqlite")) as database:
        database.executescript("""
            CREATE TABLE way (id INTEGER PRIMARY KEY);
            CREATE TABLE sale (day TEXT, way REFERENCES way(id));
            INSERT INTO way VALUES (1);
            INSERT INTO sale VALUES ('2023-05-31', 1), ('2021-01-02', 7), ('2022-03-04', NULL);
        """)
    server.script = lambda _: sql("SELECT count(*) FROM sale")
    ask("shop.sqlite", "How many?", llm=server.llm(), table_tokens=0)
    prompt = server.requests[0].prompt
    assert "one SQLite SELECT" in prompt
    assert "2021-01-02 to 2023-05-31" in prompt
    assert "way refers to way(id), but finds no match in 1 row" in prompt
