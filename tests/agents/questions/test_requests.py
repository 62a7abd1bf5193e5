import json

import polars as pl
import pytest

from support.query_llm import request, where
from tabthink.agents.questions.narrowing import narrowed_schema
from tabthink.agents.questions.request_form import read_request, request_schema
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


def read(reply):
    return describe(read_request(json.dumps(reply), TABLE))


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
    "reply",
    [
        {"request": "count"},
        request("sum"),
        request("count", {"and": []}),
        request("count", "1=1"),
        request("count", where("run_time", "between", [1])),
        request("count", where("run_time", "; DROP", 1)),
        request("highest", column="run_time", n=0),
        {"request": {"do": "count"}, "where": where("country", "=", "Peru")},
        request("count", filter=where("country", "=", "Peru")),
        request("count", by="country"),
        request("count", where("country", "=", "Peru") | {"not": True}),
    ],
)
def test_a_reply_that_is_no_request_is_refused(reply):
    with pytest.raises(ValueError, match=r"\w"):
        read(reply)


def objects(schema):
    if isinstance(schema, dict) and schema.get("type") == "object":
        yield schema
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from objects(part)


def test_the_schema_is_strict():
    found = list(objects(request_schema(TABLE)))
    assert len(found) > 10
    for record in found:
        assert record["required"] == list(record["properties"])
        assert record["additionalProperties"] is False


def first_choice(schema):
    """What a model would write if it always took the first option."""
    if "anyOf" in schema:
        return first_choice(schema["anyOf"][0])
    if "properties" in schema:
        return {name: first_choice(part) for name, part in schema["properties"].items()}
    if "prefixItems" in schema:
        return [first_choice(part) for part in schema["prefixItems"]]
    return schema.get("enum", [None])[0]


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("Which films are from Austria?", 'List the rows where title is "Austria".'),
        (
            "Count those whose title does not end with ha.",
            'Count the rows where not (title ends with "ha").',
        ),
        ("How many have the country Austria?", 'Count the rows where country is "Austria".'),
        (
            "What is the average run time of drama not from Peru?",
            'Find the mean of run_time in the rows where genres lists "drama" '
            'and country is not "Peru".',
        ),
        (
            "Show the country of those over 100 or Music.",
            'Show the country of the rows where run_time is above 100 or genres lists "Music".',
        ),
        (
            "Set the run time to 5 for Alpha.",
            'In the rows where title is "Alpha", set run_time to 5.',
        ),
        (
            "Is there no film whose run time is not below 7?",
            "Say whether there is no row where run_time is at least 7.",
        ),
        ("Delete the rows with no country.", "Delete the rows where country is missing."),
        ("How many are not in colour?", "Count the rows where in_colour is not yes."),
        (
            "Is there at least one over 7?",
            "Say whether there is a row where run_time is above 7.",
        ),
        (
            "How many different genres are there?",
            "Find the number of distinct values of genres in all rows.",
        ),
    ],
)
def test_a_small_model_is_offered_what_the_question_has_words_for(question, words):
    assert read(first_choice(narrowed_schema(TABLE, question))) == words


@pytest.mark.parametrize(
    "question",
    [
        "Delete the dull ones.",
        "How many have a long run time?",
        "Which are not good? List them.",
        "Count those between 90 and 100.",
    ],
)
def test_a_small_model_is_offered_no_request_that_drops_a_condition(question):
    reply = first_choice(narrowed_schema(TABLE, question))
    assert "no condition could be made" in read_request(json.dumps(reply), TABLE).reason


def test_a_small_model_cannot_answer_what_has_nothing_to_do_with_the_table():
    reply = first_choice(narrowed_schema(TABLE, "Will it rain tomorrow?"))
    assert "names no column" in read_request(json.dumps(reply), TABLE).reason
