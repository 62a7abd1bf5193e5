import datetime as dt
import random

import polars as pl
import pytest

from support.reading import Heard, column, table
from tabthink.store.base.errors import InputError
from tabthink.store.schema.schema import infer_schema
from tabthink.store.schema.typed import typed_columns, typed_frame
from tabthink.store.tables.cells.keys import canonical_keys


def values(*cells, heard=None, **options):
    return typed_frame(column(*cells, **options), listener=Heard() if heard is None else heard)[
        "x"
    ].to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "-0,25", "1.234,5", "2.000"], [1.5, -0.25, 1234.5, 2000]),
        (["1,234.5", "2,000", "12,34,567"], [1234.5, 2000, 1234567]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1 234,5", "1\u202f000", "1'000"], [1234.5, 1000, 1000]),
        (["$5", "-$1,000.50", "$-2", "($40)", "$(3)"], [5, -1000.5, -2, -40, -3]),
        (["5,50 €", "€ 7"], [5.5, 7]),
        (["12%", "0.5 %"], [0.12, 0.005]),
        (["−3", "4.5-", "+2", ".5", "1E3", "１２"], [-3, -4.5, 2, 0.5, 1000, 12]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1", "?", "NA", "N/A", " ", "None", "-", "nan", "#DIV/0!"], [1] + [None] * 8),
        ([f"{n}.5 kg" for n in range(11)], [n + 0.5 for n in range(11)]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["00501", "10001"], ["00501", "10001"]),
        (["1" * 25, "2"], ["1" * 25, "2"]),
        (["10²", "1.2.10", "1,2,3"], ["10²", "1.2.10", "1,2,3"]),
        (["US", "NA", "DE", "?"], ["US", "NA", "DE", None]),
        (["red", "NA", "None", "N/A", "-"], ["red", None, "None", None, "-"]),
        (["YES", "NO", "NA"], ["YES", "NO", None]),
    ],
)
def test_cells_get_the_value_that_their_writer_meant(cells, expected):
    heard = Heard()
    assert values(*cells, heard=heard) == expected
    assert not heard.warnings


def test_another_column_settles_the_decimal_mark():
    heard = Heard()
    assert typed_frame(table("a;b\n1.234;2,5\n"), heard).row(0) == (1234, 2.5)
    assert "for the smaller, give decimal='.'" in heard.warnings
    assert typed_frame(table("a;b\n1.234;2.5\n")).row(0) == (1.234, 2.5)


def test_a_number_that_nothing_settles_is_never_read_in_silence():
    with pytest.raises(InputError, match=r"line 2, column 'x': '1.234' could be 1.234 or 1234"):
        infer_schema(column("1.234", separator=";"))
    heard = Heard()
    assert values("1.5", "2,5", "1,234", heard=heard) == ["1.5", "2,5", "1,234"]
    assert "decimal=','" in heard.warnings
    assert values("1.234", separator=";", decimal=",") == [1234]
    heard = Heard()
    assert values("1,234", separator=",", heard=heard) == [1234]
    assert not heard
    assert values("1,234", separator="\t", heard=heard) == [1234]
    assert "'1,234' could be 1234 or 1.234" in heard.warnings


def test_dollars_need_no_warning_unless_another_column_has_a_decimal_comma():
    heard = Heard()
    assert values("$8,040", separator=",", heard=heard) == [8040]
    assert not heard.warnings
    typed_frame(table("fee;n\n$8,040;1,5\n"), heard)
    assert "read as the smaller; for the larger, give decimal='.'" in heard.warnings


def test_one_stray_comma_does_not_scale_a_column_in_silence():
    heard = Heard()
    values(*(f"1.{n}" for n in range(101, 120)), "2,5", heard=heard)
    assert "decimal='.'" in heard.warnings


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-01-24"),
        *("31 Jan 2024", "31-JAN-24", "31JAN2024", "January 31st, 2024", "Wed, 31 January 2024"),
    ],
)
def test_the_usual_spellings_of_a_date(cell):
    assert values(cell) == [dt.date(2024, 1, 31)]


def test_times_are_as_written_with_their_instants_beside_them():
    cells = [
        *("2024-01-31T00:30:00Z", "2024-01-31 06:00:00.000+05:30", "2024-01-30T19:30-0500"),
        *("1/31/2024 12:30 AM", "Jan 30, 2024 4:30 pm PST", "2024-01-31 01:30 GMT+1"),
    ]
    typed = typed_columns(column(*cells), heard := Heard())["x"]
    assert typed.values.dt.hour().to_list() == [0, 6, 19, 0, 16, 1]
    assert typed.parsed.to_list() == [dt.datetime(2024, 1, 31, 0, 30)] * len(cells)
    assert "several zones" in heard.warnings


def test_day_and_month_are_proved_or_asked_for():
    assert values("01/02/2024", "13/02/2024")[0] == dt.date(2024, 2, 1)
    assert values("01/02/2024", "02/13/2024")[0] == dt.date(2024, 1, 2)
    assert values("01/02/2024", date_order="mdy") == [dt.date(2024, 1, 2)]
    assert typed_frame(table("a,b\n01/02/2024,13/02/2024\n"))["a"][0] == dt.date(2024, 2, 1)
    with pytest.raises(InputError, match=r"line 2, column 'x': '01/02/2024'.*date_order="):
        infer_schema(column("01/02/2024", "03/04/2024"))
    with pytest.raises(InputError, match="line 4, column 'x': '02/13/2024' is month first"):
        infer_schema(column("13/02/2024", "14/02/2024", "02/13/2024"))


def test_a_date_reads_back_in_any_format_and_the_format_is_learnt():
    rng = random.Random(0)
    days = [dt.date(1969, 1, 1) + dt.timedelta(rng.randrange(20_000)) for _ in range(200)]
    for format in ("%Y/%m/%d", "%d.%m.%y", "%m/%d/%Y", "%d-%b-%y", "%B %d, %Y", "%Y年%m月%d日"):
        raw = column(*(day.strftime(format) for day in [dt.date(1969, 3, 13), *days]))
        typed = typed_columns(raw)["x"]
        assert typed.values.to_list() == [dt.date(1969, 3, 13), *days]
        assert typed.notation.date_format == format


def test_an_error_on_a_cell_has_its_place_as_fields():
    with pytest.raises(InputError) as raised:
        infer_schema(column("2024-01-01", "01/02/2024"))
    assert (raised.value.file, raised.value.line, raised.value.column) == ("t.csv", 3, "x")


def test_an_impossible_date_is_named():
    heard = Heard()
    assert values(*["2024-02-29"] * 5, "2023-02-29", heard=heard)[-1] == "2023-02-29"
    assert "line 7, column 'x': '2023-02-29' is not a date" in heard.notes


def test_keys_join_across_types_but_keep_zeros_and_long_digits():
    columns = [[7], [7.0], [" 7"], ["7.00"]]
    assert {canonical_keys(pl.Series(cells))[0] for cells in columns} == {"7"}
    keys = canonical_keys(pl.Series("id", ["007", "70", "1.50", "9007199254740993.0", None]))
    assert (keys.name, keys.to_list()) == ("id", ["007", "70", "1.5", "9007199254740993", None])
