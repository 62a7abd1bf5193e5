"""Scores worked out on paper."""

import pytest

from tabthink.evaluation.suites.answers import Answers, SystemAnswer
from tabthink.evaluation.suites.formats import Question, Reference, Suite
from tabthink.evaluation.suites.forms import FORMS
from tabthink.evaluation.suites.report import score_suite, t_interval, wilson_interval
from tabthink.evaluation.suites.scoring import blame, fill_rate, score_answer
from tabthink.store.text.columns import read_columns
from tabthink.tools.sql.query import Change, Comparison, Query

ROWS = [("Ada", "X", 10), ("Bo", "X", 10), ("Cy", "Y", 7), ("Di", "Y", None)]
REFERENCE = Reference(
    seed=0,
    key="name",
    plural="players",
    columns=read_columns("name,club,number:int"),
    rows=[dict(zip(("name", "club", "number"), row, strict=True)) for row in ROWS],
)
AT_X = Comparison(column="club", op="=", values=["X"])
GOLD = {
    "retrieval": ["Ada", "Bo"],
    "deletion": ["Cy", "Di"],
    "update": [["Ada", None], ["Bo", None], ["Cy", 7], ["Di", None]],
    "projection": [["Ada", 10], ["Bo", 10]],
    "superlative": ["Ada", "Bo"],
    "sum": 20,
    "count": 2,
    "existence": True,
}


def question(kind, group=0, wording=0):
    request = Query(
        kind=kind, where=AT_X, column="number", columns=["name", "number"], order="highest",
        changes=[Change(column="number", value=None)],
    )  # fmt: skip
    return Question(
        id=f"{group}-{wording}", question="?", form=FORMS[kind], kind=kind, group=group,
        wording=wording, conditions=1, logic="single", request=request, sql="", parameters=[],
        answer=GOLD[kind], rationale=["Ada", "Bo"],
    )  # fmt: skip


def score(kind, answer, rationale=None):
    return score_answer(
        question(kind), SystemAnswer(id="", answer=answer, rationale=rationale), REFERENCE
    )


@pytest.mark.parametrize(
    ("kind", "answer", "values"),
    [
        ("retrieval", [" bo", "ADA"], [1]),
        ("retrieval", ["Bo", "ADA", "Ada"], [2 * 2 / (3 + 2)]),
        ("deletion", ["Cy", "Di", "Di"], [2 * 2 / (3 + 2)]),
        ("projection", [["Ada", "$10.00"], ["Bo", 10], ["Bo", 10]], [2 * 2 / (3 + 2)]),
        ("superlative", ["Bo", "Bo"], [0]),
        ("sum", "$20.00", [1]),
        ("sum", "20.", [1]),
        ("retrieval", ["Ada", "Cy", "Zed"], [2 * 1 / (3 + 2)]),
        ("retrieval", [], [0]),
        ("deletion", ["Di", "Cy"], [1]),
        ("deletion", ["Ada", "Bo", "Cy", "Di"], [0]),
        ("deletion", ["Bo", "Cy", "Di"], [2 * 1 / (1 + 2)]),
        ("deletion", ["Cy", "Di", "Zed"], [2 * 2 / (3 + 2)]),
        ("update", {"Ada": "N/A", "Bo": "n/a"}, [1]),
        ("update", [["Ada", "N/A"], ["Bo", 10], ["Cy", "N/A"]], [2 * 1 / (2 + 2)]),
        ("projection", [["Ada", "10"], ["Bo", 7]], [0.5]),
        ("superlative", "bo", [1]),
        ("superlative", ["Ada", "Cy"], [0]),
        ("superlative", [], [0]),
        ("sum", "20.0", [1]),
        ("sum", 20.01, [0]),
        ("count", 5, [3, 0]),
        ("count", 2, [0, 1]),
    ],
)
def test_readable_answers(kind, answer, values):
    found = score(kind, answer)
    assert list(found.values.values()) == pytest.approx(values)
    assert found.readable


@pytest.mark.parametrize(
    ("verdict", "rationale", "values"),
    [
        ("Yes.", ["Bo"], [1, 1]),
        (False, "Ada", [0, 1]),
        (True, ["Ada", "Cy"], [1, 0]),
        (True, None, [1, 0]),
    ],
)
def test_a_rationale_is_judged_apart_from_its_verdict(verdict, rationale, values):
    assert list(score("existence", verdict, rationale).values.values()) == values


@pytest.mark.parametrize(
    ("kind", "answer", "values"),
    [
        ("retrieval", None, [0]), ("retrieval", 2, [0]), ("update", ["Ada"], [0]),
        ("sum", "about twenty", [0]), ("sum", True, [0]), ("count", float("nan"), [2, 0]),
        ("existence", "maybe", [0, 0]),
    ],
)  # fmt: skip
def test_an_unreadable_answer_is_wrong_and_counted_apart(kind, answer, values):
    found = score(kind, answer)
    assert (list(found.values.values()), found.readable, found.right) == (values, False, False)


def test_fill_rate_counts_the_references_filled_cells():
    built = [
        {"Name": "ada", "Club": "X", "Number": "10"},
        {"name": "Cy", "club": "X"},
        {"name": "Zed"},
    ]
    assert fill_rate(built, REFERENCE) == (3 + 1) / 11


def test_a_miss_is_extractions_only_if_the_request_was_right():
    suite, asked = Suite(REFERENCE, {}, []), question("sum")
    right, wrong = (Query(kind="sum", column="number", where=w) for w in (AT_X, None))
    given = [SystemAnswer(id="", answer=3, request=r) for r in (right, wrong, None)]
    with suite.open_tables() as tables:
        blamed = [blame(asked, each, suite, tables) for each in given]
    assert blamed == ["extraction", "request", "request"]


def test_a_report_averages_requests_and_compares_files_pair_by_pair():
    questions = [question("sum", group, wording) for group in range(6) for wording in range(3)]
    weak = [
        SystemAnswer(id=q.id, answer=20 * (q.wording == 0), input_tokens=2) for q in questions[:-1]
    ]
    strong = [SystemAnswer(id=q.id, answer=20) for q in questions]
    report = score_suite(
        Suite(REFERENCE, {}, questions), [Answers("a", weak), Answers("b", strong)]
    )
    first = report.systems[0]
    assert (first.scores[0].value, first.scores[0].wording_variance) == pytest.approx(
        (1 / 3, 2 / 9)
    )
    assert (first.unreadable, len(first.misses), first.input_tokens) == (1, 12, 34)
    (comparison,) = report.comparisons
    assert (comparison.difference, comparison.better) == (pytest.approx(2 / 3), "b: answers")


def test_intervals_match_the_tables():
    assert wilson_interval([0] * 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert t_interval([1, 2, 3]) == pytest.approx(
        (2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=1e-3
    )
    assert t_interval([1]) == (None, None)
