"""Scores on imported questions, worked out on paper."""

from datetime import date

import pytest

from tabthink.evaluation.suites.answers import Answers, SystemAnswer
from tabthink.evaluation.suites.formats import ImportedQuestion, ImportedSuite
from tabthink.evaluation.suites.imported.scoring import comparison, is_right, score_imported


def question(answer, id="1", **fields):
    return ImportedQuestion(id=id, question="?", table="t.csv", answer=answer, **fields)


@pytest.mark.parametrize(
    ("gold", "sql", "answer", "right"),
    [
        (8040, "q", "$8,040.00", True),
        (100 / 3, "q", 33.33, True),
        (100 / 3, "q", 33.3, False),
        (2.5, "q", 2.46, False),
        ("33.3", None, 100 / 3, True),
        (["19 September 1998"], None, "1998-09-19", True),
        (["Ada", "Bo"], None, ["bo", "ada"], True),
        (["Ada", "Bo"], None, ["Ada", "Bo", "Bo"], False),
        (["Ada", 10], None, [[10, "Ada"]], True),
        ("Ada; Bo", None, ["Bo", "Ada"], True),
        ("Ada, Bo", None, ["Bo", "Ada"], True),
        ("Ada, Bo", None, "Ada", False),
        ("Ada; Bo", "q", ["Bo", "Ada"], False),
        ("1,200", None, [1, 200], False),
        ([], "q", [], True),
        ([], "q", 0, False),
    ],
)
def test_one_answer(gold, sql, answer, right):
    assert is_right(question(gold, sql=sql), answer) is right


def test_a_report_counts_refusals_failures_and_tags_apart():
    questions = [question(1, str(n), tag="easy" if n < 2 else None) for n in range(7)]
    questions.append(question([], "7", sql="q"))
    replies = [
        {"answer": 1, "status": "agreed"},
        {"answer": 2, "status": "agreed"},
        {"answer": 2, "status": "disagreed"},
        {"answer": 2, "status": "sql_only", "warnings": ["A tie."]},
        {"answer": None},
        {"error": "timeout"},
    ]
    ours = [SystemAnswer(id=str(n), strategy="ask", **reply) for n, reply in enumerate(replies)]
    ours.append(SystemAnswer(id="7", strategy="ask", refused=True))
    perfect = [SystemAnswer(id=q.id, answer=q.answer) for q in questions]
    report = score_imported(
        ImportedSuite({}, questions, date(2025, 1, 1)), [Answers("a", ours), Answers("b", perfect)]
    )
    assert report.accuracy == {"ask": 1 / 8, "answers": 1}
    assert (report.refused, report.unflagged) == ({"ask": 2, "answers": 0}, {"ask": 1})
    assert report.systems[0].unreadable == 2
    assert report.by_tag == {
        "easy": {"ask": 0.5, "answers": 1},
        "untagged": {"ask": 0, "answers": 1},
    }
    assert (report.comparisons[0].difference, report.comparisons[0].better) == (7 / 8, "answers")


def test_a_gold_list_in_one_cell_is_compared_item_by_item():
    assert comparison(question("Bo; Cy"), ["Bo", "Cy", "Di"]).difference == (["Di"], [])
    assert comparison(question("Bo, Jr."), "Di").expected.items == ["Bo, Jr."]
