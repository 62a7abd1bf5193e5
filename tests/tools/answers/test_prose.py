import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.tools.answers.prose import fill_in

RESULTS = [pl.DataFrame({"shop": ["{1.1.sales}", "South"], "sales": [1234.567, None]}), None]


def test_references_are_filled_in_once():
    assert fill_in("{1.1.shop} sold {1.1.sales}.", RESULTS) == "{1.1.sales} sold 1,234.57."


def test_a_number_gains_no_digit_that_its_cell_lacks():
    cells = [pl.DataFrame({"a": [4.3, 20.0, 1234.5]})]
    assert fill_in("{1.1.a}, {1.2.a}, {1.3.a}", cells) == "4.3, 20, 1,234.50"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Sales rose 12%.", 'number "1"'),
        ("Sales doubled.", 'number "doubled"'),
        ("It fell because of rain.", "give no cause"),
        ("It is {1.3.sales}.", "no row"),
        ("It is {2.1.sales}.", "no row"),
        ("It is {1.1.sale}.", "Did you mean 'sales'"),
        ("It is {1.2.sales}.", "is empty"),
        ("It is {1.1.sales}{1.1.sales}.", "joined"),
    ],
)
def test_a_number_that_is_no_cell_is_refused(text, fault):
    with pytest.raises(ValueError, match=fault):
        fill_in(text, RESULTS)


@given(st.lists(st.sampled_from(["{1.1.sales}", "{", "}", "1.1.", "7", "٣", "½", " up ", "."])))
def test_accepted_prose_has_no_digit_but_a_cells(pieces):
    try:
        text = fill_in("Sales " + "".join(pieces), RESULTS)
    except ValueError:
        assert pieces
    else:
        assert not re.search(r"[\d½]", text.replace("1,234.57", ""))
