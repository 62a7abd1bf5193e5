from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from tabthink.tools.answers.matching import items_of, unmatched
from tabthink.views.formatting import brief
from tabthink.views.web.sites.differences import side_by_side

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**18), 10**18) | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
)


def compare(given, expected):
    found = unmatched(items_of(given), items_of(expected))
    return SimpleNamespace(**side_by_side(given, expected, found))


def test_spelling_is_no_difference_but_a_repeat_is():
    difference = compare(["ada", "Bo", "Bo", ["Cy", "7"]], [["Cy", 7.0], "Ada", "Bo", "Di"])
    assert [text for text, alone in difference.given.parts if alone] == ["Bo"]
    assert [text for text, alone in difference.expected.parts if alone] == ["Di"]


def test_two_numbers_differ_by_their_gap():
    assert compare("12", 15).gap == -3


@given(JSON, JSON)
def test_any_two_answers_share_the_same_number_of_items(first, second):
    sides = compare(first, second)
    assert sides.given.total - sides.given.alone == sides.expected.total - sides.expected.alone
    assert brief(first) or first == ""
