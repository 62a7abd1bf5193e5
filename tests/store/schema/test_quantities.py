import random
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from support.reading import Heard, column, saved, table
from tabthink.store.base.errors import InputError
from tabthink.store.schema import typed
from tabthink.store.schema.released_models import with_fitted_scale
from tabthink.store.schema.schema import Schema, encode, infer_schema
from tabthink.store.schema.target import read_target
from tabthink.store.tables.source import open_table


def fitted(*cells, **keywords):
    return infer_schema(column(*cells), exclude=["key"], use=["x"], listener=Heard(), **keywords)


def read(schema, *cells):
    return encode(column(*cells), schema).numeric[:, 0].tolist()


@pytest.mark.parametrize(
    ("training", "new", "values"),
    [
        (["7.5%", "12%"], ["3.1%", "0.031"], [0.031, 0.031]),
        (["0.075", "0.12"], ["3.1%"], [0.031]),
        (["5 kg", "500 g", "2 KG"], ["250 g", "3 lbs", "4"], [0.25, 1.36077711, 4]),
        (["$1.2m", "$900"], ["USD 3k", "($2bn)", "5"], [3000, -2e9, 5]),
        (["1.2m", "3k"], ["2m"], [2e6]),
        (["1.2m", "3km", "5m"], ["2km"], [2000]),
        (["8:30", "7:45"], ["9:15", "09:15:00"], [9.25, 9.25]),
        (["0:03:45", "0:04:10"], ["3:30"], [210]),
    ],
)
def test_new_rows_are_brought_to_the_training_rows_scale(training, new, values):
    assert read(fitted(*training), *new) == values


@pytest.mark.parametrize(
    ("training", "new", "reason"),
    [
        (["$5", "$7"], "€6", r"values in \$"),
        (["5 kg", "500 g"], "3 km", "values in kg"),
        (["7.5%", "12%"], "7.5", "percentages"),
        (["7.5", "12"], "7.5%", "bare numbers"),
        (["3:45", "4:10"], "0:03:45", "clock"),
    ],
)
def test_a_new_row_in_another_unit_is_refused(training, new, reason):
    with pytest.raises(InputError, match=f"line 3, column 'x'.*{reason}"):
        read(fitted(*training), training[0], new)


def test_a_row_of_units_counts_at_fit_and_in_new_rows():
    def stated(unit, cell):
        return table(f"key,x\n,{unit}\na,{cell}\nb,7\n")

    schema = infer_schema(stated("kg", 5), exclude=["key"], use=["x"], listener=Heard())
    assert encode(stated("g", 500), schema).numeric[:, 0].tolist() == [0.5, 0.007]
    assert read(schema, "250 g", "4") == [0.25, 4]
    assert encode(stated("g", "2 kg"), fitted("5 kg", "500 g", "1 kg")).numeric[0, 0] == 2
    with pytest.raises(InputError, match="'x' is in EUR, but the model was fitted on kg"):
        encode(stated("EUR", 5), schema)


def test_the_files_of_one_table_must_state_the_same_unit():
    for unit in "kg", "g":
        saved(f"key,x\n,{unit}\na,5\nb,7\n", f"part-{unit}.csv")
    with pytest.raises(InputError, match="has 'x' in kg, and other files have it in g"):
        open_table("part-*.csv").read().cells("x")


def test_fit_refuses_mixed_currencies_until_told_to_ignore_them():
    with pytest.raises(InputError, match=r"line 4.*'€6' cannot be converted.*x=number"):
        fitted("$5", "$7", "€6")
    assert read(fitted("$5", "$7", "€6", types={"x": "number"}), "£2") == [2]


def test_labels_are_read_as_features_are():
    assert read_target(column("10%", "12.5%", "3%"), "x")[1].tolist() == [0.1, 0.125, 0.03]
    with pytest.raises(InputError, match="labels in one unit"):
        read_target(column("$1.5", "$2.5", "€3.5"), "x")


def test_calendar_features_are_as_written_and_days_count_the_instant():
    cell = "2024-02-01T00:00:00+06:00"
    days, *parts = encode(column(cell), fitted(cell, "2024-02-02T01:00:00Z")).numeric[0]
    assert (days, parts) == (19_753.75, [2, 1, 3, 0])


@pytest.mark.parametrize(
    ("name", "short", "years"),
    [
        ("day", [55, 85, 62], [1955, 1985, 1962]),
        ("day", [98, 3, 24], [1998, 2003, 2024]),
        ("due", [25, 31, 40], [2025, 2031, 2040]),
        ("born", [38, 41], [1938, 1941]),
    ],
)
def test_two_digit_years_fall_in_the_century_that_suits_their_column(name, short, years):
    raw = open_table({name: [f"13/02/{year:02}" for year in short]}).read()
    assert typed.typed_frame(raw, Heard())[name].to_list() == [date(y, 2, 13) for y in years]


@pytest.mark.parametrize(
    ("column_then", "training", "from_text", "new", "value"),
    [
        ({"reading": "numbers, % dropped"}, [7.5, 12], True, "3.1%", 3.1),
        ({"reading": "numbers"}, [7.5, 12], True, "3.1%", 3.1),
        ({"reading": "numbers"}, [0.075, 1.2], False, "3.1%", 0.031),
        ({"kind": "date", "parts": ["days"]}, [-25_567.5], False, "36:00:00", -25_566.5),
    ],
)
def test_a_released_model_keeps_the_scale_that_it_was_fitted_on(
    column_then, training, from_text, new, value
):
    features = {"columns": [{"name": "x", "kind": "number", "reading": ""} | column_then]}
    settings = {"features": features, "target": {"task": "classification"}, "text_file": from_text}
    migrated = with_fitted_scale(settings, np.array([training]).T, np.zeros(len(training)))
    assert read(Schema.model_validate(migrated["features"]), new) == [value]


USUAL = [["1", "23"], ["1.5", "2"], ["5%", "7.5%"], ["$5", "$6"], ["2024-01-02"], ["true"], [None]]
LATE = ["0.125", "007", "Ret", "€5", "2,5", "1e-9", "N/A", "2024-01-02 10:00", "13/01/2024", "12"]


@pytest.mark.parametrize("usual", USUAL)
def test_a_column_is_typed_alike_whole_and_in_batches(usual, monkeypatch):
    rng = random.Random(0)
    columns = {late: [*rng.choices(usual, k=25), late, usual[0]] for late in LATE}
    source = open_table(pl.DataFrame(columns, dict.fromkeys(LATE, pl.String)))
    whole = typed.typed_columns(source.read(), Heard())
    monkeypatch.setattr(typed, "LEARNT_ROWS", 10)
    typing, parts = typed.Typing(), [None]
    while None in parts:
        parts = []
        for batch in source.batches(10):
            parts.append(typing.read(batch))
            if parts[-1] is None:
                break
    for name, expected in whole.items():
        values = pl.concat(part[name].values for part in parts)
        assert (name, values.dtype, list(values)) == (
            name,
            expected.values.dtype,
            list(expected.values),
        )
        assert bool(parts[0][name].refusal) == bool(expected.refusal)


def test_decimals_are_exact_as_text_and_as_a_workbooks_floats():
    rng = random.Random(0)
    exact = [
        Decimal(rng.randrange(-(10**13), 10**13)).scaleb(-rng.randrange(3)) for _ in range(500)
    ]
    raw = open_table({"text": list(map(str, exact)), "float": list(map(float, exact))}).read()
    assert [list(c.values) for c in typed.typed_columns(raw).values()] == [exact, exact]
