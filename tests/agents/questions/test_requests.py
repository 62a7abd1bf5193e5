import json

import polars as pl
import pytest

from support.query_llm import request, where
from tabthink.agents.questions.guides import Offer
from tabthink.agents.questions.request_form import read_request, request_schema
from tabthink.tools.answers.queried_table import QueriedTable
from tabthink.tools.answers.table_set import TableSet
from tabthink.tools.sql.plain_words import describe
from tabthink.tools.sql.table import Table

TABLE = Table(
    pl.DataFrame(
        {
            "title": ["Alpha", "Beta"],
            "country": ["Australia", "Peru"],
            "genres": ["Music|Drama", "Musical|Drama"],
            "run_time": [90, 120],
            "in_colour": [True, False],
        }
    )
)

TABLES = TableSet.of(QueriedTable(TABLE, ""))


def read(reply):
    return describe(read_request(json.dumps(reply), TABLES).query)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (
            request("none_exists", where("country", "=")),
            "Say whether there is no row where country is missing.",
        ),
        (
            request("count", where("genres", "=", "Music")),
            'Count the rows where genres lists "Music".',
        ),
        (
            request("lowest", column="run_time", n=2, columns=[]),
            "Among all rows, find the 2 rows with the lowest run_time.",
        ),
        (
            request("group", by="genres", aggregate="count", column=None, order="highest", n=1),
            "Among all rows, find the number of rows for each genres, highest first, "
            "and keep the first 1.",
        ),
    ],
)
def test_the_models_form_is_read_as_a_typed_request(reply, words):
    assert read(reply) == words


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"request": "count"}, 'no object with "do"'),
        (request("sum"), "kind `sum` needs `column`"),
        (request("count", {"and": []}), "`and` cannot take 0 conditions"),
        (request("count", "1=1"), "a condition must be an object"),
        (request("count", where("run_time", "between", [1])), "`between` takes 2 values, not 1"),
        (request("count", where("run_time", "; DROP", 1)), "op: Input should be '=', '!='"),
        (request("highest", column="run_time", n=0), "`n` must be at least 1"),
        (
            {"request": {"do": "count"}, "where": where("country", "=", "Peru")},
            'the reply takes only request, not "where"',
        ),
        (request("count", filter=where("country", "=", "Peru")), 'do, where, not "filter"'),
        (request("count", by="country"), '"count" takes only do, where, not "by"'),
        (request("count", where("country", "=", "Peru") | {"not": True}), 'value, not "not"'),
    ],
)
def test_a_reply_that_is_no_request_is_refused_with_its_fault(reply, reason):
    with pytest.raises(ValueError, match=reason):
        read(reply)


def objects(schema):
    if isinstance(schema, dict) and schema.get("type") == "object":
        yield schema
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from objects(part)


def test_the_schema_is_strict():
    found = list(objects(request_schema(TABLES, Offer(), notes=True)))
    assert len(found) > 10
    for record in found:
        assert record["required"] == list(record["properties"])
        assert record["additionalProperties"] is False
