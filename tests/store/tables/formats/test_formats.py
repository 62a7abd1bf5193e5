import datetime as dt
import gzip
import json
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal
from scipy import sparse

from support.reading import Heard, saved, table
from tabthink import ask
from tabthink.store.base.errors import InputError
from tabthink.store.schema.schema import encode, infer_schema
from tabthink.store.schema.typed import typed_frame
from tabthink.store.tables.options import ReadOptions
from tabthink.store.tables.source import open_table

CSV = "n,x,c,b,d\n1,0.5,red,true,2024-01-31\n,,,,2024-02-01\n3,2.25,blue,false,\n"
FRAME = pl.read_csv(CSV.encode(), try_parse_dates=True)


def written(method, name):
    getattr(FRAME, method)(name)
    return name


def workbook(**sheets):
    with xlsxwriter.Workbook("t.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return "t.xlsx"


SOURCES = {
    "parquet": lambda: written("write_parquet", "t.parquet"),
    "parquet by content": lambda: Path(written("write_parquet", "t.dat")),
    "json lines": lambda: written("write_ndjson", "t.jsonl"),
    "json array": lambda: written("write_json", "t.json"),
    "excel": lambda: written("write_excel", "t.xlsx"),
    "polars": lambda: FRAME,
    "lazy": FRAME.lazy,
    "arrow": lambda: pa.table(FRAME),
    "pandas": FRAME.to_pandas,
    "nullable": lambda: FRAME.to_pandas().convert_dtypes(),
    "pandas arrow": lambda: FRAME.to_pandas(use_pyarrow_extension_array=True),
    "categorical": lambda: FRAME.to_pandas().astype({"c": "category"}),
    "objects": lambda: FRAME.to_pandas().convert_dtypes().astype(object),
    "dicts": FRAME.to_dicts,
    "columns": lambda: FRAME.to_dict(as_series=False),
    "lists": lambda: [list(row) for row in FRAME.rows()],
    "object array": lambda: np.array(FRAME.rows(), dtype=object),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_features_of_the_csv_at_fit_and_at_predict(kind):
    schema = infer_schema(table(CSV))
    expected = encode(table(CSV), schema)
    source = open_table(SOURCES[kind]())
    raw = source.read()
    for features in encode(raw, schema), encode(raw, infer_schema(raw)):
        assert_array_equal(features.numeric, expected.numeric)
        assert_array_equal(features.categorical, expected.categorical)
    assert source.count() == 3
    assert [len(batch) for batch in source.batches(2)] == [2, 1]
    assert len(source.fingerprint()) == 64


def test_unusual_pandas_types_all_become_features():
    frame = pd.DataFrame(
        {
            "span": pd.to_timedelta([60, 90], unit="s"),
            "money": [Decimal("1.50"), Decimal("2")],
            "half": np.array([1, 2], np.float16),
            "thin": pd.arrays.SparseArray([0.0, 3.0]),
            "time": pd.array([dt.time(1), dt.time(2)], pd.ArrowDtype(pa.time64("us"))),
            "zoned": pd.to_datetime(["2024-01-01 01:00", "2024-01-02 01:00"]).tz_localize("CET"),
            "period": pd.period_range("2024-01", periods=2, freq="M"),
            "level": pd.Categorical([10, 20]),
            "bin": pd.cut([1, 9], 2),
            "tags": [["a"], {"b": 1}],
            "mixed": [1, "x"],
        }
    )
    source = open_table(frame)
    schema = infer_schema(source.read(), guess=False)
    numeric = encode(source.read(), schema).numeric
    assert numeric[0, :6].tolist() == [60, 1.5, 1, 0, 3600, 19723]
    assert [column.name for column in schema.columns if column.kind == "category"] == [
        "level",
        "bin",
        "tags",
        "mixed",
    ]
    assert source.fingerprint() != open_table(frame[::-1]).fingerprint()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros(3), "Reshape your data"),
        ([[1, 2], [3]], "rows of equal length"),
        (np.zeros((2, 2), complex), "Complex data"),
        (sparse.eye(2), "Sparse"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ({"a": 1}, "must be a list"),
        ("https://example.org/t.csv", "is an address"),
        (None, "got NoneType"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        open_table(data)


def test_json_keys_may_come_late_and_nest():
    raw = table(gzip.compress(b'{"a": 1}\n\n{"a": 2, "b": {"c": [1]}}\n'), name="t.jsonl.gz")
    assert raw.frame.to_dict(as_series=False) == {"a": [1, 2], "b.c": [None, "[1]"]}
    assert raw.lines.tolist() == [1, 3]


@pytest.mark.parametrize(("line", "cause"), [('{"a": ', "this is not valid"), ("7", "a row must")])
def test_a_bad_json_line_is_named(line, cause):
    with pytest.raises(InputError, match=f"line 2: {cause}"):
        table('{"a": 1}\n' + line, name="t.jsonl")


PEOPLE = pd.DataFrame({"name": ["Ada", "Bo", "Cy"], "n": [1, 2, 3]})
RECORDS = PEOPLE.to_dict("records")


@pytest.mark.parametrize(
    "content",
    [
        *(PEOPLE.to_json(orient=way) for way in ("columns", "index", "split")),
        PEOPLE.to_json(orient="table", index=False, indent=2),
        json.dumps(PEOPLE.to_dict("list")),
        json.dumps({"count": 3, "result": {"items": RECORDS}}, indent=1),
        "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    ],
)
def test_json_in_any_usual_layout_gives_the_same_rows(content):
    heard = Heard()
    assert (table(content, heard, "t.json").frame.to_dicts(), heard) == (RECORDS, [])


def test_json_objects_under_names_keep_those_names():
    content = json.dumps({"ada": {"city": "Rome", "n": 1}, "bo": {"city": "Oslo", "n": 2}})
    assert table(content, name="t.json").frame.rows() == [("ada", "Rome", 1), ("bo", "Oslo", 2)]


@pytest.mark.parametrize(
    ("value", "warning"),
    [
        ({"tags": [{"a": 1}], "people": RECORDS}, "read the rows of 'people', and not 'tags'"),
        ([["name", "n"], *PEOPLE.to_numpy().tolist()], "took the first array"),
    ],
)
def test_a_choice_between_readings_of_json_gets_a_warning(value, warning):
    heard = Heard()
    assert table(json.dumps(value), heard, "t.json").frame.to_dicts() == RECORDS
    assert warning in heard.warnings


@pytest.mark.parametrize("last", [2.5, "n/a"])
@pytest.mark.parametrize("kind", ["json", "excel", "records"])
def test_a_typed_number_is_not_read_by_another_columns_decimal_comma(kind, last):
    rows = [[1.234, "12,5"], [3.375, "3,75"], [last, "1,25"]]
    data = [{"w": w, "p": p} for w, p in rows]
    if kind != "records":
        lines = "\n".join(map(json.dumps, data))
        data = saved(lines, "t.jsonl") if kind == "json" else workbook(data=[["w", "p"], *rows])
    frame = typed_frame(open_table(data).read())
    assert frame.rows()[:2] == [(1.234, 12.5), (3.375, 3.75)]


def test_text_in_a_sheet_is_still_read_by_the_decimal_mark():
    path = workbook(data=[["1.234"], ["5.678"]])
    raw = open_table(path, ReadOptions(decimal=",", header=False)).read()
    assert typed_frame(raw).to_dict(as_series=False) == {"column_1": [1234, 5678]}


def test_a_sheet_keeps_digits_codes_and_its_row_numbers():
    rows = [[], [None, "Title"], [None, "x", "zip"], [None, 1.23456789012e-7, "007"], []]
    raw = open_table(workbook(data=[*rows, [None, 1 / 3, "10"]]), listener=Heard()).read()
    assert raw.frame["x"].to_list() == pytest.approx([1.23456789012e-7, 1 / 3], rel=1e-14, abs=0)
    assert (raw.frame["zip"].to_list(), raw.lines.tolist()) == (["007", "10"], [4, 6])


def test_the_first_sheet_with_a_table_is_read_unless_another_is_named():
    path = workbook(Notes=[["Read me"]], Old=[["a", "b"], [1, 2]], New=[["c", "d"], [3, 4]])
    heard = Heard()
    assert open_table(path, listener=heard).columns == ["a", "b"]
    assert "'Old' was read. sheet= picks another" in heard.warnings
    for sheet in "new", "3":
        assert open_table(path, ReadOptions(sheet=sheet)).columns == ["c", "d"]
    with pytest.raises(InputError, match="no sheet 'Nwe'"):
        open_table(path, ReadOptions(sheet="Nwe"))


def test_a_sheet_with_only_a_header_has_no_rows():
    raw = open_table(workbook(data=[["a", "b"]])).read()
    assert (raw.frame.columns, len(raw)) == (["a", "b"], 0)


@pytest.mark.parametrize("kind", ["parquet", "excel"])
def test_a_cut_off_binary_file_is_called_damaged(kind):
    path = Path(SOURCES[kind]())
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="damaged"):
        open_table(path).read()


def test_an_empty_parquet_file_has_no_rows():
    FRAME.clear().write_parquet("t.parquet")
    assert len(open_table("t.parquet").read()) == 0


def test_the_index_that_pandas_stores_in_parquet_is_no_column():
    pd.DataFrame({"a": [1, 2, 3]}, index=[9, 4, 7]).to_parquet("t.parquet")
    assert open_table("t.parquet").read().frame.columns == ["a"]


def test_an_opendocument_sheet_is_read_although_its_merges_cannot_be():
    kinds = ("office", "table", "text")
    names = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in kinds)
    cells = ['"string"><text:p>n</text:p>', '"float" office:value="2">']
    cell = "<table:table-cell office:value-type={}</table:table-cell>"
    row = f"<table:table-row>{cell}</table:table-row>"
    sheet = f'<table:table table:name="s">{"".join(map(row.format, cells))}</table:table>'
    with zipfile.ZipFile("t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f"<office:document {names}>{sheet}</office:document>")
    assert ask("t.ods", sql="SELECT n FROM data").answer == 2
