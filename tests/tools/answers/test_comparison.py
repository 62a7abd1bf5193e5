import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tabthink.tools.answers.comparison import compare
from tabthink.tools.answers.matching import Expected, same_result

ABC = [["Ada"], ["Bo"], ["Cy"]]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**18), 10**18) | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
)
ROWS = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 2)).map(list), max_size=4)


@pytest.mark.parametrize(
    ("answer", "expected", "ours", "theirs"),
    [
        (["ada", "Bo", "Bo"], Expected(ABC), {2: "extra"}, {2: "missed"}),
        (["Cy", "Bo", "Ada"], Expected(ABC), {}, {}),
        (["Ada", "Di", "Cy"], Expected(ABC, [0, 1, 2]), {1: "extra"}, {1: "missed"}),
        (["Cy", "Ada", "Bo"], Expected(ABC, [0, 1, 2]), {0: "moved"}, {2: "moved"}),
        (["Ada", "Cy", "Bo"], Expected(ABC, [0, 1, 1]), {}, {}),
        (["Ada", "Cy"], Expected(ABC, [0, 1, 1], 2), {}, {1: "tied"}),
        (["Di", "Cy"], Expected(ABC, [0, 1, 1], 2), {0: "extra"}, {0: "missed", 1: "tied"}),
        (["Ada", "Di"], Expected(ABC, [0, 1, 1], 2), {1: "extra"}, {1: "missed", 2: "tied"}),
        ([[1, "Ada"], [3, "Bo"]], Expected([["Ada", 1], ["Bo", 2]]), {1: "extra"}, {1: "missed"}),
        ([["Ada", "Bo", "Di"]], Expected(ABC), {2: "extra"}, {2: "missed"}),
    ],
)
def test_only_what_counts_against_an_answer_is_marked(answer, expected, ours, theirs):
    found = compare(answer, expected)
    assert (found.given.marks, found.expected.marks) == (ours, theirs)


def test_names_may_be_set_against_rows_that_have_their_amounts_too():
    found = compare(["Ada", "Di"], Expected([[7, "Ada"], [5, "Bo"]]), any_columns=True)
    assert found.difference == (["Di"], [[5, "Bo"]])


def test_two_numbers_differ_by_their_gap():
    assert compare("12.1", Expected([[15]])).gap == -2.9


@given(ROWS, ROWS, st.booleans(), st.booleans())
def test_something_is_marked_just_when_the_results_differ(answer, rows, ranked, flipped):
    answer = [row[::-1] for row in answer] if flipped else answer
    for given_rows in (answer, rows[::-1]):
        expected = Expected(rows, range(len(rows)) if ranked else ())
        found = compare(given_rows, expected)
        assert found.differs != same_result(given_rows, expected)
        assert found.expected.items == rows


@given(JSON, st.lists(JSON, max_size=3))
@example(None, [None])
def test_any_two_answers_share_the_same_number_of_items(answer, items):
    found = compare(answer, Expected([[item] for item in items]))
    assert found.shared == len(items) - len(found.difference.missed)
