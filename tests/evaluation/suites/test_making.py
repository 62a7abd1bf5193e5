import json
from datetime import date

import polars as pl
import pytest

from tabthink.evaluation.suites.formats import read_suite, write_suite
from tabthink.evaluation.suites.making import KINDS, make_suite
from tabthink.evaluation.suites.people import people
from tabthink.evaluation.suites.settings import SuiteSettings
from tabthink.store.base.errors import InputError
from tabthink.store.files.database import connect
from tabthink.tools.sql.pipe_table import read_pipe_table

ODD = pl.DataFrame(
    {
        "id": [1, 2, 3, 3, None, 6],
        "order {0}": ["a|b", "a|b\nc", "d|a", "x", "y", None],
        "sold": [True, False, None, True, True, False],
        "day": [date(2020, 1, day) for day in range(1, 7)],
    }
)


@pytest.fixture(scope="module")
def suite():
    return make_suite(
        people(30, 0), "name", SuiteSettings(20, 120, conditions=(1, 2, 5, 4, 3)), print
    )


def test_a_suite_has_every_kind_in_three_wordings_and_mostly_answers_that_are_not_empty(suite):
    questions = suite.questions
    assert {q.kind for q in questions} == set(KINDS)
    assert len({q.question for q in questions}) == len(questions) == 120
    assert {q.logic for q in questions} == {"single", "and", "or", "difference"}
    assert {q.conditions for q in questions} == {1, 2, 3, 4, 5}
    verdicts = {(q.request.negated, q.answer) for q in questions if q.kind == "existence"}
    assert len(verdicts) == 4
    assert all(q.answer for q in questions if q.kind != "existence" and q.kind != "deletion")


def test_the_gold_sql_runs_by_itself(suite):
    with connect() as database:
        database.register("data", pl.DataFrame(suite.reference.rows).to_arrow())
        for q in [q for q in suite.questions if q.kind in ("sum", "count") and q.wording == 0]:
            assert database.execute(q.sql, q.parameters).fetchone() == (q.answer,)


def test_every_level_states_every_fact(suite):
    for level, text in suite.facts.items():
        for row in suite.reference.rows:
            assert all(str(value).lower() in text.lower() for value in row.values()), level
    assert json.loads(suite.facts["json"]) == suite.reference.rows
    tabled = [
        len(read_pipe_table(suite.facts[level])) - 1 for level in ("quarter", "half", "table")
    ]
    assert tabled == [5, 10, 20]


def test_only_natural_text_varies_the_order(suite):
    def orders(level):
        pairs = zip(suite.facts[level].split("\n\n"), suite.reference.rows, strict=True)
        return {text.index(row["email"]) < text.index(row["phone"]) for text, row in pairs}

    assert (orders("natural"), orders("order_fixed"), orders("template")) == (
        {True, False},
        {True},
        {True},
    )
    assert suite.facts["order_fixed"] != suite.facts["template"]


def test_any_table_gives_a_seeded_suite_that_survives_its_file():
    notices = []
    made = [make_suite(ODD, "id", SuiteSettings(4, 18, seed), notices.append) for seed in (0, 0, 1)]
    assert made[0] == made[1] != made[2]
    assert "Left out 2 rows" in notices[0].text
    assert "no sums or superlatives" in notices[1].text
    assert (
        "The entry with id 1 has the order {0} a and b, is marked as sold "
        "and has the day 2020-01-01." in made[0].facts["template"]
    )
    write_suite("s.jsonl", made[0])
    assert read_suite("s.jsonl") == made[0]


def test_a_table_without_enough_to_ask_about_is_refused():
    with pytest.raises(InputError, match="one more column"):
        make_suite(ODD.select("id"), "id", SuiteSettings(), print)
    with pytest.raises(InputError, match="kind= must be one of"):
        make_suite(ODD, "id", SuiteSettings(kinds=["join"]), print)
