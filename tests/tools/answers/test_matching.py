"""Comparisons worked out on paper."""

import random

import pytest

from tabthink.tools.answers.matching import (
    Expected,
    Tolerance,
    number_in,
    same_result,
    same_value,
    unmatched,
)

SALES = [["Ada", 10], ["Bo", 7], ["Cy", 7], ["Di", 1]]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("$8,040.00", 8040), ("8040.", 8040), ("8.040,00 €", 8040), ("8 040", "8,040"),
        ("(40)", -40), ("−3", -3), (7, "7 days"), ("1 day", "1 days"), ("3rd", 3),
        ("2.5 million", 2_500_000), ("50%", 0.5), (50, "50 %"), (0.1 + 0.2, 0.3),
        ("1998-09-19", "19 September 1998"), ("Sep 19, 1998", "19/09/1998"),
        ("2024-02-01T00:00:00", "01/02/2024"), (" CAFÉ ", "cafe"), ("7–1", "7-1"),
        ('"Help!"', "Help!"), ("O’Neil.", "O'Neil"), (True, "Yes"), (True, 1), (None, ""),
    ],
)  # fmt: skip
def test_notations_of_one_value_match(given, expected):
    assert same_value(given, expected)
    assert same_value(expected, given)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (20.01, 20), (1_000_001, 1_000_000), (2**53 + 1, 2**53), (1_234_568.5, 1_234_567.5),
        ("5 kg", "5 lb"), ("5 million", 5), ("12A", 12), ("Part 12", 12), ("50%", "0.5%"),
        ("01/02/2024", "02/01/2024"), ("2024-01-02", "2024-01-02 10:00"), (None, 0),
        ("yes", 1), (float("nan"), 0), (10**400, 1), ("7-1", "1-7"),
    ],
)  # fmt: skip
def test_different_values_do_not(given, expected):
    assert not same_value(given, expected)
    assert not same_value(expected, given)


@pytest.mark.parametrize(
    ("given", "expected", "tolerance", "same"),
    [
        (7.4, 7.4167, Tolerance(1), True),
        (7.4, 7.4167, Tolerance(2), False),
        (7.42, 7.4167, Tolerance(2), True),
        (7.41, 7.4167, Tolerance(2), False),
        (7, 7.4167, Tolerance(1), False),
        (0, 0.004, Tolerance(2), False),
        (7.4167, 7.4, Tolerance(1), False),
        (7.4167, "7.4", Tolerance(expected_rounded=True), True),
        (7.04, "7", Tolerance(expected_rounded=True), False),
    ],
)
def test_rounding_is_allowed_to_the_digits_that_are_written(given, expected, tolerance, same):
    assert same_value(given, expected, tolerance) is same


@pytest.mark.parametrize(
    ("given", "rows", "same"),
    [
        (3, [[3]], True),
        ([[3]], [[3]], True),
        ({"count": 3}, [[3]], True),
        ([3, 3], [[3]], False),
        ([10, "Ada"], SALES[:1], True),
        ({"Bo": 7, "Ada": 10}, SALES[:2], True),
        ([{"n": 7, "who": "Bo"}, {"n": 10, "who": "Ada"}], SALES[:2], True),
        ([["Ada", 7], ["Bo", 10]], SALES[:2], False),
        ([["Ada", 10], [7, "Bo"]], SALES[:2], False),
        ([["Ada", 10, "x"]], SALES[:1], False),
        (["Ada"], SALES[:1], False),
        ([["b", "a"]], [["a"], ["b"]], True),
        (["a", "a", "b"], [["a"], ["b"], ["b"]], False),
        ([[1, 2], [2, 3], [3, 1]], [[2, 1], [3, 2], [1, 3]], True),
        ([], [], True),
        ([], [[0]], False),
        (0, [], False),
        (None, [[None]], True),
    ],
)
def test_results_match_as_multisets_of_rows(given, rows, same):
    assert same_result(given, Expected(rows)) is same


def test_order_counts_only_between_ranks():
    ada, bo, cy, di = SALES
    ranked = Expected(SALES, ranks=(0, 1, 1, 2))
    assert same_result([ada, cy, bo, di], ranked)
    assert not same_result([bo, ada, cy, di], ranked)
    assert same_result([bo, ada, cy, di], Expected(SALES))


def test_any_part_of_a_cut_tie_will_do():
    ada, bo, cy, di = SALES
    top_two = Expected([ada, bo, cy], ranks=(0, 1, 1), least=2)
    answers = [ada, bo], [ada, cy], [ada, cy, bo], [ada], [bo, cy], [ada, di], [ada, bo, bo]
    assert [same_result(given, top_two) for given in answers] == [True] * 3 + [False] * 4


def test_a_repeated_item_is_extra():
    assert unmatched(["ada", "Ada", "$7"], ["Ada", 7, "Bo"]) == (["Ada"], ["Bo"])


def test_long_lists_of_rounded_numbers_are_paired_off():
    exact = [n + 1 / 3 for n in range(500)]
    given = [round(number, 2) for number in exact[200:]]
    assert unmatched([*given, 0.5], exact, Tolerance(2)) == ([0.5], exact[:200])


def test_the_number_in_a_value():
    assert [number_in(v) for v in ("$1,200.50", "7 days", True, "many")] == [1200.5, 7, None, None]


@pytest.mark.parametrize("seed", range(25))
def test_shuffling_keeps_a_result_and_changing_a_cell_does_not(seed):
    rng = random.Random(seed)
    cells, width = ["a", "b", 1, 2, 2.5, None, "2020-01-31"], rng.randint(1, 4)
    rows = [rng.choices(cells, k=width) for _ in range(rng.randint(2, 8))]
    order = rng.sample(range(width), width)
    given = [[row[at] for at in order] for row in rng.sample(rows, len(rows))]
    assert same_result(given, Expected(rows))
    rng.choice(given)[rng.randrange(width)] = 99
    assert not same_result(given, Expected(rows))
