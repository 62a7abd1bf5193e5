import gzip
import tracemalloc

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from support.reading import saved, table
from tabthink.store.base.errors import InputError
from tabthink.store.files import limits
from tabthink.store.schema.target import read_target
from tabthink.store.tables.source import open_table


def test_too_many_columns():
    with pytest.raises(InputError, match="20,001 columns; the limit is 20,000"):
        table(",".join(f"c{n}" for n in range(20_001)))
    with pytest.raises(InputError, match="the limit is 20,000"):
        open_table(np.zeros((1, 20_001)))


def test_too_many_classes():
    raw = open_table({"y": [f"c{n % 1001}" for n in range(5000)]}).read()
    with pytest.raises(InputError, match="1,001 classes; the limit is 1,000"):
        read_target(raw, "y")


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [("t.csv", "a,b\n1,", ""), ("t.csv", 'a,b\n1,"', '"'), ("t.jsonl", '{"a":1}\n{"a":"', '"}')],
)
def test_too_long_a_cell(name, start, end):
    with pytest.raises(InputError, match=r"line 2: .*limit of 4,000,000 characters"):
        table(start + "x" * 4_000_001 + end, name=name)


def test_a_long_document_fits_in_a_cell():
    text = "A line, and more.\n" * 20_000 + "End"
    assert table(f'id,text\n1,"{text}"\n2,short\n').frame["text"][0] == text


def test_an_endless_line():
    with pytest.raises(InputError, match="line 2: the line is too long"):
        table("a,b\n" + "x" * 20_000_000)


def test_a_gzip_that_unpacks_to_gigabytes_is_refused_in_little_memory():
    path = saved(gzip.compress(b"1,2\n" * 2**20) * 1000, "t.csv.gz")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="decompresses to over 100 MB"):
            open_table(path)
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


def test_parquet_has_the_same_limits_on_text():
    pl.DataFrame({"a": ["x", "x" * 4_000_001]}).write_parquet("long.parquet")
    with pytest.raises(InputError, match="row 1: a cell is longer"):
        open_table("long.parquet").read()
    repeated = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int8), ["x" * 100_000])
    pq.write_table(pa.table({"a": repeated}), "repeated.parquet", store_schema=False)
    with pytest.raises(InputError, match="decompresses to over"):
        open_table("repeated.parquet").read()


def test_a_sheet_with_one_far_cell_is_refused_before_it_is_loaded():
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="row 1,048,576 and column 16,384"):
        open_table("t.xlsx")


def test_a_table_too_large_to_hold_can_still_be_streamed(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS_IN_MEMORY", 50)
    pl.DataFrame({"a": range(100)}).write_parquet("t.parquet")
    source = open_table("t.parquet")
    with pytest.raises(InputError, match="over 50 cells"):
        source.read()
    assert sum(map(len, source.batches(10))) == 100
