from tabthink.tools.answers.comparison import Side
from tabthink.views.web.sites.differences import shown_items


def test_a_mark_far_down_a_long_answer_is_shown_in_its_place():
    items = shown_items(Side(items=list(range(1000)), marks={3: "moved", 700: "extra"}))
    assert [item.place for item in items] == [*range(1, 101), 701]
    assert (items[3].mark, items[-1].mark, items[-1].passed_over) == ("moved", "extra", 600)
