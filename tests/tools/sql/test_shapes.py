from datetime import date, datetime

import polars as pl
import pytest

from support.requests import run_on, tables_of
from tabthink.tools.answers.agreement import agrees
from tabthink.tools.sql.plain_words import describe
from tabthink.tools.sql.query import Comparison, Logic, Query, QueryError
from tabthink.tools.sql.table import Table

FILMS = tables_of(
    pl.DataFrame(
        {
            "title": ["Alpha", "Beta", "Gamma"],
            "country": ["Australia", "Côte d'Ivoire", " "],
            "genres": ["Music|Drama", "Musical|Drama", "Drama"],
            "rating": pl.Series([0.1, 0.2, float("nan")], dtype=pl.Float32),
            "length": [90, 120, 120],
            "out": [date(2020, 5, 3), date(2021, 1, 1), None],
            "seen": [datetime(2024, 5, 3, 18), datetime(2024, 5, 4), None],
            "colour": [True, False, None],
            "TITLE": ["x", "y", "z"],
        }
    )
)


@pytest.fixture(scope="module", autouse=True)
def films():
    with FILMS:
        yield


def where(column, op, *values):
    return Comparison(column=column, op=op, values=values)


def run(kind, condition=None, **fields):
    return FILMS.run_request(Query(kind=kind, where=condition, **fields))


@pytest.mark.parametrize(
    ("condition", "titles"),
    [
        (where("genres", "has", "music"), ["Alpha"]),
        (where("genres", "contains", "music"), ["Alpha", "Beta"]),
        (where("country", "=", " cote  D'IVOIRE"), ["Beta"]),
        (where("country", "!=", "Australia"), ["Beta"]),
        (where("country", "missing"), ["Gamma"]),
        (where("rating", "=", 0.1), ["Alpha"]),
        (where("Length", ">", "100"), ["Beta", "Gamma"]),
        (where("out", "between", "2020-01-01", "2020-12-31"), ["Alpha"]),
        (where("seen", "<=", "2024-05-03"), ["Alpha"]),
        (where("seen", ">", "2024-05-03T19:00"), ["Beta"]),
        (where("colour", "=", "no"), ["Beta"]),
        (where("TITLE", "=", "z"), ["Gamma"]),
    ],
)
def test_a_literal_is_read_as_its_columns_type(condition, titles):
    assert run("retrieval", condition).answer == titles


def test_a_near_value_is_suggested_and_never_used():
    result = run("count", where("country", "=", "Austria"))
    assert (result.answer, result.constants) == (0, ("Austria",))
    miss = "No row has 'Austria' in 'country'. Did you mean 'Australia'?"
    assert FILMS.check(result, "Austria").warnings == [miss]


def test_sums_are_exact_and_empty_without_a_value():
    assert run("sum", column="rating").answer == 0.3
    assert run("sum", where("length", "<", 0), column="length").answer is None
    huge = pl.DataFrame({"n": [2**62, 2**62, 1]})
    assert run_on(huge, Query(kind="sum", column="n")).answer == 2**63 + 1


def test_text_that_is_mostly_numbers_is_ranked_as_numbers():
    sizes = pl.DataFrame({"size": ["9", "10", "XL"]})
    result = run_on(sizes, Query(kind="maximum", column="size"))
    assert (result.answer, result.unknown) == (10, 1)
    assert "1 of its 3 values are not plain numbers" in result.warnings[0]


@pytest.mark.parametrize("condition", [where("out", ">", 2020), where("colour", "=", "teal")])
def test_a_literal_of_another_type_is_refused(condition):
    with pytest.raises(QueryError, match="is not one"):
        run("count", condition)


@pytest.mark.parametrize(
    ("cells", "lists"),
    [
        (["Paris, France", "Lyon, France", "Rome, Italy"], False),
        (["red, blue", "blue, green", "green"], True),
        (["a|b", "c", "d"], False),
    ],
)
def test_text_is_taken_for_lists_only_if_it_looks_so(cells, lists):
    assert Table(pl.DataFrame({"x": cells})).fields["x"].holds_lists is lists


def test_a_longer_mention_hides_the_value_inside_it():
    table = Table(pl.DataFrame({"land": ["Spain", "Peru"], "league": ["Spain Primera", "Liga 1"]}))
    found = table.mentions("Who from perú is in the Spain Primera?")
    assert [(field.name, value) for field, value in found] == [
        ("land", "Peru"),
        ("league", "Spain Primera"),
    ]


def test_plain_words_show_the_nesting():
    either = Logic(op="or", conditions=(where("a", "<", 1), where("b", "missing")))
    both = Logic(
        op="and", conditions=(either, Logic(op="not", conditions=(where("c", "in", "x", "y"),)))
    )
    assert describe(Query(kind="mean", column="d", where=both)) == (
        "Find the mean of d in the rows where (a is below 1 or b is missing) "
        'and not (c is one of "x", "y").'
    )


@pytest.mark.parametrize(
    ("fields", "same", "different"),
    [
        ({"kind": "retrieval"}, ["gamma", "ALPHA", "Beta"], ["Alpha", "Beta"]),
        ({"kind": "count"}, "3", 4),
        ({"kind": "existence"}, "yes", False),
        ({"kind": "superlative", "column": "length", "order": "highest"}, "Gamma", "Alpha"),
        ({"kind": "mean", "column": "rating"}, 0.15, 0),
        ({"kind": "deletion", "where": where("length", "=", 90)}, ["Alpha"], ["Beta", "Gamma"]),
        (
            {"kind": "group", "by": "length", "aggregate": "count"},
            {"90": 1, "120": 2},
            [[90, 2], [120, 1]],
        ),
    ],
)
def test_agreement_ignores_spelling_and_order_only(fields, same, different):
    request = Query(**fields)
    result = FILMS.run_request(request)
    assert agrees(same, result)
    assert not agrees(different, result)


def answer_on(cells, kind, condition=None, **fields):
    frame = pl.DataFrame({"name": ["a", "b"], "x": cells})
    return run_on(frame, Query(kind=kind, where=condition, **fields))


def test_text_with_one_unit_is_measured_by_its_numbers():
    weights = ["9 kg", "10 kg"]
    assert answer_on(weights, "superlative", column="x", order="highest").answer == ["b"]
    assert answer_on(weights, "sum", column="x").answer == 19
    assert answer_on(weights, "retrieval", where("x", ">", "9 kg")).answer == ["b"]
    assert answer_on(weights, "retrieval", where("x", "=", 9)).answer == ["a"]


def test_ordering_text_that_has_digits_gets_a_warning():
    result = answer_on(["9 or so", "about 10"], "maximum", column="x")
    assert "ordered by its characters" in result.warnings[0]


def test_true_is_a_text_columns_own_word_for_yes():
    assert answer_on(["Y", "N"], "retrieval", where("x", "=", True)).answer == ["a"]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_time_with_an_offset_matches_the_same_instant(zone):
    times = pl.Series([datetime(2024, 5, 3, 8), datetime(2024, 5, 3, 10)])
    times = times.dt.convert_time_zone(zone) if zone else times
    assert answer_on(times, "retrieval", where("x", "=", "2024-05-03T10:00+02:00")).answer == ["a"]


def test_an_infinite_cell_is_unknown():
    result = answer_on([1.5, float("inf")], "sum", column="x")
    assert (result.answer, result.unknown) == (1.5, 1)
