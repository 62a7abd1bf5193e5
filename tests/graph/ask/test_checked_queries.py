"""A failed check goes back to the LLM, and whatever is kept is told to the user."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from support.llm_server import LLMServer
from support.tables import tabthink
from tabthink import ask
from tabthink.tools.answers.queried_table import QueriedTable
from tabthink.tools.answers.table_set import TableSet
from tabthink.tools.sql.table import Table
from tabthink.views.explanations import checks, meanings

CLUB = """
CREATE TABLE member (id integer PRIMARY KEY, name text, fee integer);
INSERT INTO member VALUES (1, 'Ada', 30), (2, 'Bo', 20), (3, 'Cy', 50);
CREATE TABLE loan (id integer PRIMARY KEY, member_id integer REFERENCES member (id), title text);
INSERT INTO loan VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 1, 'c'), (4, 2, 'd');
"""
CASE = "name,region,amount\na,North,10\nb,north,20\nc,NORTH ,30\nd,South,60\ne,East,60\n"
JOINED = "select sum(m.fee) from member m join loan l on l.member_id = m.id"
MENDED = "select sum(fee) from member where id in (select member_id from loan)"


@pytest.fixture(autouse=True)
def sources():
    Path("case.csv").write_text(CASE)
    with closing(sqlite3.connect("club.sqlite")) as database:
        database.executescript(CLUB)


def asked(source, question, *queries, **settings):
    """The LLM gives its queries in turn, and then the last again. It is sent no rows."""
    prompts = []

    def script(call):
        prompts.append(call.prompt)
        return {"request": {"do": "sql", "sql": queries[min(len(prompts), len(queries)) - 1]}}

    with LLMServer(script) as server:
        return ask(source, question, llm=server.llm(), table_tokens=0, **settings), prompts


def test_a_join_that_repeats_rows_is_mended_and_the_llm_learns_no_total():
    answer, prompts = asked("club.sqlite", "What do borrowers pay?", JOINED, MENDED)
    assert (answer.answer, answer.warnings, len(prompts)) == (50, [], 2)
    told = prompts[1].partition("You wrote")[2]
    assert "takes 4 values from 2 rows" in told
    assert "110" not in told
    assert checks(answer) == "mended: repeated rows"


def test_a_query_that_the_llm_keeps_goes_back_once_and_the_answer_says_so():
    answer, prompts = asked("club.sqlite", "What do borrowers pay?", JOINED)
    assert (answer.answer, len(prompts)) == (110, 2)
    assert answer.warnings == [check.text for check in answer.checks if not check.passed]
    assert "counts rows of member several times" in answer.warnings[0]


def test_other_spellings_are_taken_in():
    summing = "select sum(amount) from data where {} = '{}'".format
    queries = summing("region", "North"), summing("lower(trim(region))", "north")
    answer, prompts = asked("case.csv", "What did the North sell?", *queries)
    assert (answer.answer, answer.warnings) == (60, [])
    assert "in 2 rows that the test passes over" in prompts[1]


def test_a_small_model_is_told_of_a_value_that_it_left_out():
    loose = "select count(*) from data where amount > 50"
    question = "How many in the East are over 50?"
    answer, prompts = asked(
        "case.csv", question, loose, f"{loose} and region = 'East'", small_model=True
    )
    assert "names 'East', one of 5 values of 'region', and the query does not" in prompts[1]
    assert (answer.answer, answer.warnings) == (1, [])
    assert checks(answer).startswith("mended: unused value")


def test_a_checker_that_disagrees_is_shown_with_the_checks_that_it_failed():
    def script(call):
        return {"request": {"do": "sql", "sql": JOINED if call.body["model"] == "two" else MENDED}}

    with LLMServer(script) as server:
        answer = ask("club.sqlite", "What do borrowers pay?", llm=server.llm(), checker="two")
    assert (answer.status, answer.warnings) == ("disagreed", [])
    assert "counts rows of member several times" in list(meanings(answer))[-1][1]


def test_a_cut_tie_is_mended_and_the_llm_is_shown_none_of_its_rows():
    cut = "select name from data order by amount desc limit 1"
    whole = "select name from data where amount = (select max(amount) from data)"
    answer, prompts = asked("case.csv", "Who sold most?", cut, whole)
    assert (sorted(answer.answer), answer.warnings) == (["d", "e"], [])
    assert "leaves out 1 row of the same rank" in prompts[1]
    assert "One is" not in prompts[1]


def test_the_users_own_query_is_checked_in_the_terminal_and_in_json():
    shown = " ".join(tabthink("ask", "club.sqlite", "--sql", JOINED).out.split())
    assert "Checks failed: repeated rows; passed: dropped rows" in shown
    assert "They add up to 110, and to 50 with each row once." in shown
    first = json.loads(tabthink("ask", "club.sqlite", "--sql", JOINED, "--json").out)["checks"][0]
    assert (first["name"], first["passed"]) == ("repeated_rows", False)
    assert first["counts"] == {"rows": 2, "repeats": 2}


def test_nothing_that_rests_on_a_withheld_column_goes_to_the_llm():
    staff = pl.DataFrame({"name": ["Al", "Bo"], "pay": [7, 7], "mail": ["a@x.org", "A@x.org"]})
    with TableSet.of(QueriedTable(Table(staff, private=["pay", "mail"]), "")) as tables:

        def verdict(sql):
            return tables.check(tables.run_sql(f"select name from {sql}", by_model=True), "")

        for sql in (
            "data order by pay limit 1",
            "data where mail = 'a@x.org'",
            "data where mail = 'a@y.org'",
            "data where pay > 9",
            "data as d(name, b) order by b limit 1",
            "data d order by d['pay'] limit 1",
            "data order by columns('p.y') limit 1",
        ):
            assert verdict(sql).warnings, sql
            assert verdict(sql).faults == [], sql
        [fault] = verdict("data where pay > 9 and name = 'al'").faults
        assert fault.told.startswith("No row has 'al' in 'name'.")
