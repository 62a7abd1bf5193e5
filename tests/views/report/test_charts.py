from datetime import date

import polars as pl
import pytest

from tabthink.tools.answers.answer import Answer
from tabthink.views.report import charts
from tabthink.views.report.readable import shown_columns

MONTHS = [date(2024, month, 1) for month in (1, 2, 3)]


def shown(**columns):
    return shown_columns(Answer(question="", status="sql_only", frame=pl.DataFrame(columns)))


@pytest.mark.parametrize(
    ("columns", "drawn"),
    [
        ({"month": MONTHS, "sales": [1.5, None, 2]}, "_lines"),
        ({"month": MONTHS * 2, "shop": [*"aaabbb"], "n": range(6)}, "_lines"),
        ({"shop_id": [1, 2], "shop": ["$a$", None], "n": [1.0, float("inf")]}, "_bars"),
        (
            {
                "cohort": ["2024-01", "2024-02", "2024-03"] * 2,
                "age": [0] * 3 + [1] * 3,
                "kept": [0.5] * 6,
            },
            "_heat_map",
        ),
        ({"n": [7]}, None),
        ({"shop": ["a", "b"], "shop_id": [1, 2]}, None),
        ({"shop": ["a", "a"], "n": [1.5, 2]}, None),
        ({"shop": [f"s{n}" for n in range(31)], "n": range(31)}, None),
    ],
)
def test_a_chart_is_chosen_by_the_shape(monkeypatch, columns, drawn):
    called = []
    for name in ("_lines", "_bars", "_heat_map"):
        draw = getattr(charts, name)
        monkeypatch.setattr(charts, name, lambda *a, n=name, d=draw: called.append(n) or d(*a))
    svg = charts.chart(shown(**columns), "svg")
    assert (called, svg is None) == ([drawn] * bool(drawn), drawn is None)


@pytest.mark.parametrize(
    ("name", "cells", "texts"),
    [
        ("sales", [1234.5, 2.0784], ["1,234.50", "2.08"]),
        ("rate", [0.5, 0.00123], ["0.5000", "0.0012"]),
        ("year", [2023, None], ["2023", "–"]),
        ("order_id", [12345], ["12345"]),
        ("month", MONTHS, ["Jan 2024", "Feb 2024", "Mar 2024"]),
    ],
)
def test_a_column_is_written_in_one_readable_notation(name, cells, texts):
    [column] = shown(**{name: cells})
    assert list(map(column.text, column.cells)) == texts


def test_a_large_integer_keeps_every_digit():
    (column,) = shown(n=[12345678901234567])
    assert column.text(column.cells[0]) == "12,345,678,901,234,567"
