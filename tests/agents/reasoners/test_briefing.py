import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.agents.reasoners.briefing import Briefing, brief, model_labels
from tabthink.tools.metrics import METRICS


@pytest.mark.parametrize(
    ("scale", "value", "text"),
    [
        (2.0, 3.14159, "3.14"),
        (2.0, -0.0001, "0"),
        (40_000.0, 251_234.56, "251235"),
        (1e-9, 1.23456e-8, "1.235e-08"),
        (0.5, 1_000_000.12345, "1000000.123"),
        (1e290, 1.234567e291, "1.235e+291"),
    ],
)
def test_values_show_three_digits_of_an_error_that_matters(scale, value, text):
    assert Briefing(("A",), METRICS["rmse"], scale=scale).value(value) == text


def test_among_many_classes_only_those_in_the_evidence_are_described():
    briefing = brief("AB", METRICS["accuracy"], np.arange(50), 50, 1.0)
    opening = briefing.task(np.array([7, np.nan]), np.array([[41.0]]))
    assert opening == "Classification into classes 0 to 49 (7: 2%, 41: 2%)."


def test_models_are_letters_unless_names_are_asked_for():
    assert model_labels(["secret"] * 28, named=False)[24:] == ["Y", "Z", "AA", "AB"]
    assert model_labels(["knn", "my|model"], named=True) == ["knn", "my_model"]


@given(st.lists(st.text("aA_| \n,", max_size=3), max_size=5))
def test_any_names_stay_distinct_cells_of_a_table(names):
    labels = model_labels(names, named=True)
    assert len({label.casefold() for label in labels}) == len(names)
    assert all(label and not set(label) & set("| \n,") for label in labels)
