from tabthink.store.base.wording import rounded
from tabthink.views.audit_findings import vote_effect
from tabthink.views.formatting import amount, brief, exact_percent, excerpt, number, percent, value


def test_rounding_hides_neither_a_small_share_nor_a_small_doubt():
    assert list(map(percent, (0, 0.001, 0.5, 0.999, 1))) == ["0%", "<1%", "50%", ">99%", "100%"]


def test_a_value_keeps_every_digit_and_a_measurement_a_few():
    assert [value(123456789.25), value(12345678901.25)] == ["123456789.25", "12345678901.25"]
    assert [number(20240), number(1234.5678), number(0.123456)] == ["20240", "1234.6", "0.1235"]


def test_a_prediction_has_the_digits_that_its_errors_need():
    assert [number(x, 0.1) for x in (101.3141, 101.3182)] == ["101.314", "101.318"]
    assert number(2_000_000.126, 0.5) == "2000000.126"


def test_a_long_answer_says_how_much_is_left_out():
    assert brief([["a", 1.0], ["b", None], ["c", 3]], 2) == "(a, 1), (b, no value) and 1 more"


def test_an_amount_and_a_level_are_written_out():
    assert [amount(x, "+") for x in (13_800.2, -999.6, 0.1234)] == ["+13,800", "-1,000", "+0.123"]
    assert [exact_percent(x) for x in (0.975, 0.07)] == ["97.5%", "7%"]
    assert [rounded(x) for x in (334_527.1, 0.826087)] == ["334,530", "0.82609"]


def test_a_vote_of_little_weight_is_not_said_to_multiply_by_one():
    factors = [vote_effect(weight, classifying=True).split()[-1] for weight in (0.0036, 0.3, 2)]
    assert factors == ["1.0036", "1.35", "7.39"]


def test_an_excerpt_keeps_the_lines_nearest_to_what_it_surrounds():
    assert excerpt("a\nb\nc\nd", from_end=True) == "… b\nc\nd"
    assert [excerpt(text) for text in ("a\nb\nc\nd", "a\nb\n")] == ["a\nb\nc …", "a\nb\n"]
