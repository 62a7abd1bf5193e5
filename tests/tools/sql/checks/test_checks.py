"""Each kind of check, on one small shop in each of the three engines."""

import random
import sqlite3
from contextlib import ExitStack, closing, nullcontext
from datetime import date, timedelta

import duckdb
import pytest

from support.postgres import INITDB, running_postgres
from tabthink.graph.ask.given import GivenSource, typed_source
from tabthink.graph.ask.sources import open_source
from tabthink.tools.sql.guard import SqlError

# One visit at noon of each day, from 1 March to 10 May.
VISITS = ", ".join(f"({n}, '{date(2024, 3, 1) + timedelta(n)} 12:00:00')" for n in range(71))
SHOP = f"""
CREATE TABLE member (id integer PRIMARY KEY, name text, fee integer, plan_id integer, region text);
INSERT INTO member VALUES (1, 'Ada', 30, 1, 'North'), (2, 'Bo', 20, 1, 'north'),
    (3, 'Cy', 50, 9, 'NORTH '), (4, 'Di', 50, 2, 'South');
CREATE TABLE plan (id integer PRIMARY KEY, title text);
INSERT INTO plan VALUES (1, 'Basic'), (2, 'Gold'), (3, 'Unsold');
CREATE TABLE loan (id integer PRIMARY KEY, member_id integer REFERENCES member (id), days integer);
INSERT INTO loan VALUES (1, 1, 5), (2, 1, 7), (3, 1, 9), (4, 2, 11);
CREATE TABLE gift (member_id integer, worth integer);
INSERT INTO gift VALUES (1, 5), (1, 5), (NULL, 2);
CREATE TABLE coach (region text, coach text);
INSERT INTO coach VALUES ('North', 'Eve'), ('South', 'Fay');
CREATE TABLE visit (id integer PRIMARY KEY, seen timestamp);
INSERT INTO visit VALUES {VISITS};
"""
LOANS = "member m JOIN loan l ON l.member_id = m.id"
MONTH = "substr(CAST(seen AS text), 1, 7)"


@pytest.fixture(scope="module", params=["duckdb", "sqlite", "postgres"])
def shop(request, tmp_path_factory):
    with ExitStack() as stack:
        place = tmp_path_factory.mktemp("shop") / f"shop.{request.param}"
        if request.param == "duckdb":
            with duckdb.connect(place) as database:
                database.execute(SHOP)
        elif request.param == "sqlite":
            with closing(sqlite3.connect(place)) as database:
                database.executescript(SHOP)
        elif INITDB is None:
            pytest.skip("PostgreSQL is not installed.")
        else:
            place = typed_source(stack.enter_context(running_postgres()).create("shop", SHOP))
        source = open_source(GivenSource(place), print, today=date(2024, 5, 10))
        yield stack.enter_context(source.without_llm(print))


def checks(tables, sql, words=None):
    return tables.check(tables.run_sql(sql, by_model=words is not None), words).checks


@pytest.mark.parametrize(
    ("sql", "name", "counts", "said"),
    [
        (
            f"SELECT sum(m.fee) FROM {LOANS}",
            "repeated_rows",
            {"rows": 2, "repeats": 2},
            "add up to 110, and to 50 with each row once",
        ),
        (
            f"WITH j AS (SELECT m.fee AS paid, days FROM {LOANS}) SELECT avg(paid) FROM j",
            "repeated_rows",
            {"rows": 2, "repeats": 2},
            "rows of member several times",
        ),
        (
            f"SELECT count(*) AS members FROM {LOANS}",
            "repeated_rows",
            {"rows": 2, "repeats": 2},
            "takes 4 values from 2 rows",
        ),
        (
            "SELECT sum(worth) FROM gift JOIN loan USING (member_id)",
            "repeated_rows",
            {"rows": 2, "repeats": 4},
            "add up to 30, and to 10",
        ),
        (
            f"SELECT name, sum(days + fee) FROM {LOANS} GROUP BY name",
            "repeated_rows",
            {"rows": 2, "repeats": 2},
            "SUM(fee) takes 4 values",
        ),
        (
            "SELECT title, sum(fee) FROM plan, member WHERE plan.id = plan_id GROUP BY title",
            "dropped_rows",
            {"rows": 4, "dropped": 1},
            "drops 1 of 4 rows (25%), whose member.plan_id is not in plan",
        ),
        (
            "SELECT coach, sum(fee) FROM member JOIN coach USING (region) GROUP BY coach",
            "dropped_rows",
            {"rows": 4, "dropped": 2},
            "member.region is not in coach",
        ),
        (
            "SELECT sum(worth) FROM gift g JOIN member m ON m.id = g.member_id",
            "dropped_rows",
            {"rows": 3, "dropped": 1},
            "gift.member_id is empty",
        ),
        (
            "SELECT sum(fee) FROM member WHERE region = 'North'",
            "spellings",
            {"missed": 2, "spellings": 2},
            "also spells 'North' as",
        ),
        (
            "SELECT count(*) FROM member WHERE lower(region) <> 'north'",
            "spellings",
            {"missed": 1, "spellings": 1},
            "'NORTH '",
        ),
        (
            "SELECT region, count(*) FROM member GROUP BY region",
            "spellings",
            {"values": 4, "split": 1},
            "count apart",
        ),
        (
            "SELECT name FROM member ORDER BY fee DESC LIMIT 1",
            "cut_tie",
            {"rows": 1, "left_out": 1},
            "leaves out 1 row of the same rank",
        ),
        (
            "SELECT name FROM (SELECT name, row_number() OVER (ORDER BY fee DESC) AS place "
            "FROM member) AS ranked WHERE place = 1",
            "cut_tie",
            {"rows": 1},
            "row_number() cuts a tie",
        ),
        (
            "SELECT name FROM member WHERE id NOT IN (SELECT member_id FROM gift)",
            "not_in_nulls",
            {"values": 3, "nulls": 1},
            "so no row passes",
        ),
        (
            "SELECT count(*) FROM visit WHERE seen BETWEEN '2024-03-01' AND '2024-03-31'",
            "last_day",
            {"rows": 1, "lost": 1},
            "ends as 2024-03-31 begins",
        ),
        (
            f"SELECT {MONTH}, count(*) FROM visit GROUP BY 1",
            "partial_period",
            {"days": 31, "covered": 10, "rows": 10},
            "The month from 2024-05-01 to 2024-05-31 is incomplete",
        ),
        (
            f"SELECT {MONTH} AS m, count(*) FROM visit WHERE seen < '2024-04-08' GROUP BY m",
            "partial_period",
            {"days": 30, "covered": 7, "rows": 7},
            "end on 2024-04-07",
        ),
        (
            f"SELECT {MONTH} FROM visit GROUP BY 1 ORDER BY count(*) DESC LIMIT 1",
            "partial_period",
            {"days": 31, "covered": 10, "rows": 10},
            "10 of its 31 days",
        ),
        (
            "SELECT count(*) FROM visit WHERE seen >= '2024-05-01' AND seen < '2024-06-01'",
            "partial_period",
            {"days": 31, "covered": 10, "rows": 10},
            "10 of its 31 days",
        ),
        (
            "SELECT count(*) FROM member WHERE name = 'Ada' AND fee > 0 AND name = 'Bo'",
            "contradiction",
            {"rows": 0, "condition_1": 1, "condition_2": 1},
            "No row can meet name = 'Ada' and name = 'Bo' together",
        ),
        (
            "SELECT id FROM loan WHERE days BETWEEN 9 AND 5",
            "contradiction",
            {"rows": 0},
            "No row can meet",
        ),
    ],
)
def test_a_fault_is_proved_with_its_counts(shop, sql, name, counts, said):
    [failed] = [check for check in checks(shop, sql) if not check.passed]
    assert (failed.name, failed.counts) == (name, counts)
    assert said in failed.text


@pytest.mark.parametrize(
    ("sql", "ran"),
    [
        (f"SELECT name, sum(days), count(*) FROM {LOANS} GROUP BY name", "repeated_rows"),
        (f"SELECT name, avg(fee), count(m.id) FROM {LOANS} GROUP BY name", "repeated_rows"),
        (f"SELECT sum(fee) FROM {LOANS} WHERE days > 8", "repeated_rows"),
        (f"SELECT count(DISTINCT m.id) FROM {LOANS}", "dropped_rows"),
        ("SELECT min(fee) FROM member JOIN plan ON plan.id = plan_id", "dropped_rows"),
        ("SELECT fee FROM member JOIN plan ON plan.id = plan_id WHERE title = 'Gold'", "spellings"),
        ("SELECT sum(fee) FROM member WHERE lower(trim(region)) = 'north'", "spellings"),
        ("SELECT sum(fee) FROM member WHERE region = 'North' AND fee = 30", "spellings"),
        ("SELECT name FROM member ORDER BY fee DESC LIMIT 2", "cut_tie"),
        ("SELECT name FROM member WHERE id NOT IN (SELECT member_id FROM loan)", "not_in_nulls"),
        ("SELECT count(*) FROM visit WHERE date(seen) <= '2024-03-31'", "last_day"),
        (
            f"SELECT {MONTH}, count(*) FROM visit WHERE seen < '2024-05-01' GROUP BY 1",
            "partial_period",
        ),
        (
            f"WITH by_month AS (SELECT {MONTH} AS m, count(*) AS n FROM visit GROUP BY 1) "
            "SELECT n FROM by_month WHERE m = '2024-04'",
            "partial_period",
        ),
        (f"SELECT {MONTH}, count(*) FROM visit GROUP BY 1 ORDER BY 1 LIMIT 2", "partial_period"),
        (f"SELECT sum(days * fee) FROM {LOANS}", "repeated_rows"),
        ("SELECT count(*) FROM loan WHERE days > 5 AND days < 6", "contradiction"),
    ],
)
def test_a_sound_query_passes(shop, sql, ran):
    found = checks(shop, sql)
    assert [check.text for check in found if not check.passed] == []
    assert ran in [check.name for check in found]


@pytest.mark.parametrize(
    ("words", "test", "passed"),
    [
        ("Which loans are long?", "days > 8", False),
        ("Which loans are long?\nA long loan takes over 8 days.", "days > 8", True),
        ("Which loans took more than eight days?", "days >= 9", True),
        ("Which loans took over a week?", "days > 7", True),
        ("Which loans did Bo take?", "member_id = 2", True),
        ("Which loans did Ada take?", "member_id = 2", False),
        ("List the loans.", "days > 2", True),
        ("Which loans are number 1 or of 7 days?", "id = 1 AND days = 7", False),
    ],
)
def test_a_filter_is_held_against_the_users_words(shop, words, test, passed):
    found = checks(shop, f"SELECT id FROM loan WHERE {test}", words)
    assert found
    assert all(check.passed for check in found) is passed


@pytest.mark.parametrize(
    ("sql", "table", "count"),
    [
        (f"SELECT name, sum(days) FROM {LOANS} GROUP BY name", "loan", 4),
        (f"SELECT name, sum(days) FROM {LOANS} GROUP BY name ORDER BY 2 DESC LIMIT 1", "loan", 3),
        (f"SELECT sum(fee) FROM {LOANS}", "member", 2),
        ("SELECT sum(fee) FROM visit v JOIN member m ON m.id = v.id % 2", "visit", 35),
        (
            "SELECT max(n) FROM (SELECT member_id, count(*) AS n FROM loan GROUP BY 1) AS t "
            "WHERE n < 2",
            "loan",
            1,
        ),
    ],
)
def test_an_answer_rests_on_the_rows_that_were_measured(shop, sql, table, count):
    behind = shop.run_sql(sql).behind
    assert (shop.owner(behind.table)[0], behind.count) == (table, count)


def test_dates_kept_as_text_are_doubted_only_for_their_period(tmp_path):
    with closing(sqlite3.connect(place := tmp_path / "shop.sqlite")) as database:
        database.executescript(SHOP.replace("timestamp", "text"))
    with open_source(GivenSource(place), print, today=None).without_llm(print) as tables:
        assert tables.run_sql("SELECT max(seen) FROM visit WHERE seen > '2024-04'").warnings == ()
        found = checks(tables, "SELECT count(*) FROM visit WHERE seen LIKE '2024-05%'")
        [lost] = checks(tables, "SELECT max(id) FROM visit WHERE seen_date <= '2024-03-31'")
        april = (
            "SELECT max(id) FROM visit WHERE strftime('%m', seen) = '04' AND seen LIKE '2024-04%'"
        )
        assert all(check.passed for check in checks(tables, april, "The last in April?"))
    assert lost.text.startswith("The test of seen ends")
    assert [c.counts for c in found if not c.passed] == [{"days": 31, "covered": 10, "rows": 10}]


@pytest.mark.parametrize(("last", "mean"), [("'30'", 20), ("NULL", 15), ("'1,200'", None)])
def test_sqlite_adds_up_text_only_if_it_reads_every_cell_rightly(tmp_path, last, mean):
    with closing(sqlite3.connect(place := tmp_path / "dogs.sqlite")) as database:
        database.executescript(
            f"CREATE TABLE dog (age text); INSERT INTO dog VALUES ('10'), ('20'), ({last})"
        )
    outcome = nullcontext() if mean else pytest.raises(SqlError, match="age_number")
    with open_source(GivenSource(place), print, today=None).without_llm(print) as tables, outcome:
        assert tables.run_sql("SELECT avg(age) FROM dog").answer == mean


@pytest.mark.parametrize(("asked", "passed"), [("loans has Ada", True), ("members are Ada", False)])
def test_a_count_of_one_rows_key_is_held_against_what_is_asked(shop, asked, passed):
    found = checks(
        shop, f"SELECT count(m.id) FROM {LOANS} WHERE name = 'Ada'", f"How many {asked}?"
    )
    assert [check.passed for check in found if check.name == "repeated_rows"] == [passed]


def test_the_values_of_one_test_are_named_together(shop):
    sql = "SELECT id FROM member WHERE fee IN (20, 30) AND name IN ('Ada', 'Bo', 'Cy')"
    numbers, texts = (check.text for check in checks(shop, sql, "Who?") if not check.passed)
    assert "has 20, 30 in" in numbers
    assert "has 'Ada', 'Bo', 'Cy' for" in texts


def test_a_sum_fails_just_when_a_join_repeats_one_of_its_rows(shop):
    rng, loans = random.Random(0), [(1, 5), (1, 7), (1, 9), (2, 11)]
    for _ in range(8):
        days = rng.sample([5, 7, 9, 11], rng.randint(2, 3))
        members = [member for member, length in loans if length in days]
        sql = f"SELECT sum(fee) FROM {LOANS} WHERE days IN {tuple(days)}"
        [check] = [check for check in checks(shop, sql) if check.name == "repeated_rows"]
        repeats = len(members) - len(set(members))
        assert (check.passed, check.counts["repeats"]) == (not repeats, repeats)
