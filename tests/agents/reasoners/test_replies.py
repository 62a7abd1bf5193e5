import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.agents.reasoners.replies import (
    CLOSING,
    Allowed,
    Picked,
    Predicted,
    read_closing,
    read_models,
    read_outliers,
    read_prediction,
)

CLASSES = Allowed(0, 11, whole=True)
ANY = Allowed(-1e308, 1e308, whole=False)


@pytest.mark.parametrize(
    ("ending", "value"),
    [
        (" 1", 1),
        (" 11.", 11),
        (" **2**.", 2),
        (": class 3, since most agree", 3),
        (' "4"', 4),
        (" <5>", 5),
        (" $\\boxed{6}$", 6),
        (" -0.25.", -0.25),
        (" −7", -7),
        (" .5", 0.5),
        (" 1.5e-3", 0.0015),
        (" 1,234,567.5", 1234567.5),
        (" 1\n- 2 models agree", 1),
    ],
)
def test_the_closing_sentence_takes_any_label_or_number(ending, value):
    assert read_closing(f"Because.\n{CLOSING}{ending}", ANY) == Predicted(value, "Because.")


@given(st.floats(-1e300, 1e300))
def test_any_number_that_python_prints_is_read_back(value):
    assert read_closing(f"{CLOSING} {value}.", ANY).value == value


def test_the_last_closing_sentence_counts_even_when_it_is_wrong():
    assert read_closing(f"{CLOSING} 0. No: {CLOSING.upper()} 1.", CLASSES).value == 1
    with pytest.raises(ValueError, match="a class from 0 to 11"):
        read_closing(f"{CLOSING} 0. No: {CLOSING} 12.", CLASSES)


@pytest.mark.parametrize(
    "ending", ["", "yes", "<class number>", "0 or 1", "2-3", "1,5", "3k", "1.5", "-1", "1e999"]
)
def test_a_closing_sentence_without_one_real_class_is_invalid(ending):
    with pytest.raises(ValueError, match="must"):
        read_closing(f"{CLOSING} {ending}", CLASSES)


def test_choices_are_read_whatever_their_case_order_and_quotes():
    reply = '{"reason": " Best. ", "models": ["c", "Model A", "C"], "outliers": ["3", 1.0, 3]}'
    assert read_models(reply, "ABC") == Picked((0, 2), "Best.")
    assert read_outliers(reply, [0, 1, 2]) == Picked((0, 2), "Best.")
    assert read_outliers('{"outliers": []}', [0]) == Picked(())
    assert read_prediction('{"prediction": "2"}', CLASSES) == Predicted(2)


@pytest.mark.parametrize("choice", [[], ["D"], "A", [["A"]], None])
def test_only_real_models_pass(choice):
    with pytest.raises(ValueError, match="one or more of A, B, C"):
        read_models(json.dumps({"models": choice}), "ABC")


@pytest.mark.parametrize("choice", [[0], [3], [1.5], [True], ["x"], 1, None])
def test_only_real_neighbors_pass(choice):
    with pytest.raises(ValueError, match="neighbor numbers from the table"):
        read_outliers(json.dumps({"outliers": choice}), [0, 1])


@pytest.mark.parametrize("value", [11, -1e9, 10**400, "nan", "inf", True, None, [1]])
def test_only_a_number_near_the_evidence_passes(value):
    with pytest.raises(ValueError, match=r"must be a number|far from all the evidence"):
        read_prediction(json.dumps({"prediction": value}), Allowed(0, 10, whole=False))


@given(st.text() | st.text("0123456789.,e-+* \\"))
def test_any_ending_gives_a_real_class_or_a_value_error(ending):
    with suppress(ValueError):
        assert read_closing(f"{CLOSING} {ending}", CLASSES).value in range(12)
