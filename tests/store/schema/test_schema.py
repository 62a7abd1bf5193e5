from datetime import time

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.reading import Heard, column, table
from tabthink.store.base.arrays import FIRST_CATEGORY, MISSING, OTHER
from tabthink.store.base.errors import InputError
from tabthink.store.schema.schema import Anomalies, Schema, decode, encode, infer_schema
from tabthink.store.tables.source import open_table


def frame(**columns):
    return open_table(columns).read()


def schema_of(*cells, **options):
    return infer_schema(column(*cells, **options), exclude=["key"], use=["x"], listener=Heard())


def read(raw, schema):
    """The readable values of column x, and the warnings."""
    anomalies = Anomalies()
    values = decode(encode(raw, schema, anomalies), schema)["x"].to_list()
    return values, "\n".join(notice.text for notice in anomalies.notices())


def test_features_are_numeric_first_and_a_date_gives_several():
    raw = table("c,d,n\nred,2024-03-04 06:00,1\nblue,,2\nred,1969-12-31 00:00,\n")
    schema = Schema.model_validate_json(infer_schema(raw).model_dump_json())
    features = encode(raw, schema)
    assert schema.feature_sources == [*"ddddd", "n", "c"]
    assert schema.columns[1].feature_names[:2] == ["d (days)", "d (month)"]
    nan = np.nan
    expected = [[19786.25, 3, 4, 0, 6, 1], [*[nan] * 5, 2], [-1, 12, 31, 2, 0, nan]]
    assert_array_equal(features.numeric, expected)
    assert features.categorical[:, 0].tolist() == [2, 3, 2]
    assert features.cardinalities == (4,)


def test_the_reading_is_put_in_words():
    readings = [
        schema_of(*cells).columns[0].reading
        for cells in (["1.000,5 €", "?"], ["13/01/2024"], ["007", "008"])
    ]
    assert readings == [
        "numbers, decimal comma, thousands marks, in €, 1 missing",
        "dates, day first",
        "2 categories (codes with leading zeros)",
    ]


def test_a_type_that_changes_far_down_the_file_is_seen():
    assert read(column("0.5"), schema_of(*range(5000), "0.5")) == ([0.5], "")
    assert schema_of(*range(3000), *(f"A{n}" for n in range(3000))).columns[0].kind == "category"


def test_a_word_among_numbers_is_named_but_a_last_level_is_a_category():
    cells = [*range(20), "twelve"]
    values, warnings = read(column(*cells), schema_of(*cells))
    assert values == [*range(20), None]
    assert "column 'x' has 1 value that is not a number" in warnings
    assert "'twelve' (line 22)" in warnings
    assert schema_of(*["0", "1", "2", "0", "3+"] * 4).columns[0].categories == ("0", "1", "2", "3+")


def test_durations_and_times_of_day_are_seconds_whatever_their_type_at_predict():
    schema = schema_of("18:54:18", "00:55:35", "06:00")
    assert schema.columns[0].reading == "numbers, in seconds"
    for raw in column("01:30"), column("1:30 AM"), frame(x=pl.Series([time(1, 30)])):
        assert read(raw, schema) == ([5400], "")
    assert read(column("01:30"), schema_of("9:58", "10:02", clock="minutes")) == ([90], "")


def test_a_bare_number_or_a_slip_among_measures_does_not_make_them_categories():
    cells = [*(f"{n} bhp" for n in range(60, 80)), "0", "bhp"]
    values, warnings = read(column(*cells), schema_of(*cells))
    assert values == [*range(60, 80), 0, None]
    assert "'bhp' (line 23)" in warnings


@pytest.mark.parametrize("cells", [["1.0", "2.0"], ["1.0", "a", "b"], ["001", "002"]])
@pytest.mark.parametrize("new", [1, 1.0, "1", "1.0", " 1", "1,0", True])
def test_one_is_one_whatever_its_type_at_predict(cells, new):
    schema = schema_of(*cells)
    assert read(frame(x=[new]), schema) == read(column(cells[0]), schema)


def test_unseen_categories_and_empty_columns_are_counted_over_batches():
    schema = infer_schema(frame(c=["a", "b"], n=[1, 2], m=[1, 2]))
    source = open_table({"c": ["z", "?", "A", "z"], "n": [None] * 4, "m": [None, None, None, 1]})
    anomalies = Anomalies()
    codes = [encode(batch, schema, anomalies).categorical[0, 0] for batch in source.batches(1)]
    assert codes == [OTHER, MISSING, FIRST_CATEGORY, OTHER]
    unseen, empty = (notice.text for notice in anomalies.notices())
    assert "column 'c' has 2 values that are unseen at fit" in unseen
    assert "'z' (rows 0, 3)" in unseen
    assert empty.endswith("1 column that had values at fit is empty in all 4 rows: 'n'.")


def test_columns_are_matched_by_name_and_arrays_by_position():
    schema = infer_schema(frame(Age=[1, 2], size=[3, 4]))
    for raw in frame(SIZE=[6], extra=[0], age=[5]), open_table(np.array([[5, 6]])).read():
        assert encode(raw, schema).numeric.tolist() == [[5, 6]]
    with pytest.raises(InputError, match=r"lacks 1 column.*'size'. Did you mean 'sizes'"):
        encode(frame(Age=[1], sizes=[1]), schema)
    with pytest.raises(InputError, match="X has 3 features, but the model is expecting 2"):
        encode(open_table(np.zeros((1, 3))).read(), schema)


def test_a_lone_row_is_read_in_the_stored_notation():
    assert read(column("1.234"), schema_of("2.000,5")) == ([1234], "")
    assert read(column("1,234"), schema_of("2,5")) == ([1.234], "")
    assert read(column("1,234"), schema_of("2,000.5")) == ([1234], "")
    assert read(column("01/02/2024"), schema_of("02/13/2024"))[0][0].month == 1
    assert read(column("3 kg", "4", "5 lb"), schema_of(*(f"{n} kg" for n in range(11))))[0] == [
        *(3, 4, 2.26796185)
    ]


def test_columns_with_different_marks_keep_them_in_a_lone_row():
    schema = infer_schema(table("x;y\n2,5;2.5\n3,5;3.5\n"))
    assert read(table("x;y\n1,234;2.5\n"), schema) == ([1.234], "")


def test_a_new_file_in_another_notation_is_read_right_or_refused():
    schema = schema_of("2.5")
    assert read(column("3,5", "1,234"), schema) == ([3.5, 1.234], "")
    values, warnings = read(column("3,5", "1.234"), schema)
    assert values == [3.5, 1234]
    assert "thousands mark that was the decimal mark at fit" in warnings
    for raw in column("1,234"), table("x;other\n1.234;2,5\n"):
        with pytest.raises(InputError, match="decimal=','"):
            read(raw, schema)
    assert read(column("1,234", decimal=","), schema) == ([1.234], "")


def test_new_dates_in_another_order_are_refused_even_before_the_proof_is_reached():
    schema = schema_of("13/02/2024")
    raw = column("01/02/2024", "02/13/2024")
    for rows in raw, raw.take(slice(1)):
        with pytest.raises(InputError, match="date_order='mdy'"):
            read(rows, schema)
    with pytest.raises(InputError, match="could be day first or month first"):
        read(column("01/02/2024"), schema_of("2024-02-13"))


RANDOM = np.random.default_rng(0)
USELESS = {
    "id": range(60),
    "customerID": RANDOM.permutation(10**4)[:60],
    "unnamed": range(1, 61),
    "name": [f"Person {n}" for n in range(60)],
    "constant": [1] * 60,
    "blank": [None] * 60,
}
USEFUL = {
    "income": np.sort(RANDOM.permutation(10**5)[:60]),
    "paid": RANDOM.permutation(60),
    "year": range(1960, 2020),
    "day": range(1, 61),
    "store_id": [1, 2, 3] * 20,
    "grid": RANDOM.normal(size=60),
    "flag": [1, None] * 30,
}


def test_identifiers_and_constants_are_left_out_and_real_features_never():
    raw, heard = frame(**USELESS, **USEFUL), Heard()
    assert list(infer_schema(raw, listener=heard).left_out) == list(USELESS)
    assert "'id' (an identifier or row number)" in heard.notes
    assert "id" in infer_schema(raw, use=["ID"]).feature_sources


def test_without_guessing_every_column_and_spelling_is_kept():
    raw = frame(**USELESS, word=["Yes", "yes", "no"] * 20)
    with pytest.warns(UserWarning, match="'word' keeps apart 'yes' and 'Yes'"):
        schema = infer_schema(raw, guess=False)
    assert [column.name for column in schema.columns] == raw.frame.columns
    assert len(schema.columns[-1].categories) == 3
    assert len(infer_schema(raw).columns[-1].categories) == 2


def test_a_table_with_nothing_to_learn_from_says_why():
    with pytest.raises(InputError, match=r"no column to learn from. Left out: 'a' \(the same"):
        infer_schema(frame(a=[1, 1], y=[0, 1]), exclude=["y"])


def test_thousands_of_categories_stay_bounded_and_keep_the_commonest():
    raw = frame(x=[f"c{n % 5000}" for n in range(10_000)] + ["usual"] * 9)
    schema, anomalies = infer_schema(raw), Anomalies(training=True)
    features = encode(raw, schema, anomalies)
    assert features.cardinalities == (1002,)
    assert features.categorical[-1, 0] == FIRST_CATEGORY
    assert anomalies.notices() == []


def test_huge_and_infinite_values_reach_the_models_finite_and_in_order():
    raw = frame(x=[-1e300, 1.0, 2.0, 1e300, np.inf], small=[1.0, 2, 3, 4, 5])
    schema, anomalies = infer_schema(raw), Anomalies()
    x = encode(raw, schema, anomalies).numeric[:, 0].astype(np.float32)
    assert (np.diff(x[:4]) > 0).all()
    assert np.isnan(x[4])
    assert "infinite, read as missing: 'inf' (row 4)" in anomalies.notices()[0].text
    assert_allclose(read(raw, schema)[0][:4], raw.frame["x"][:4])
    assert encode(frame(x=[0], small=[-1e300]), schema).numeric[0, 1] == -1e15


def test_names_that_polars_takes_for_patterns_are_ordinary():
    columns = {"*": ["1,5", "2"], "^a$": ["x", "y"], "": ["2024-01-02", "2024-01-03"]}
    raw = open_table(pl.DataFrame(columns)).read()
    schema = infer_schema(raw)
    assert decode(encode(raw.take(slice(1)), schema), schema).row(0)[:2] == (1.5, "x")


def test_no_rows_encode_to_no_features():
    raw = table("c,d,n\nred,2024-03-04,1\nblue,2024-03-05,2\n")
    features = encode(table("c,d,n\n"), infer_schema(raw))
    assert (features.numeric.shape, features.categorical.shape) == ((0, 5), (0, 1))
