import csv
from pathlib import Path

import polars as pl
import pytest

from support.reading import Heard, saved
from tabthink.store.base.errors import InputError
from tabthink.store.tables.source import open_table
from tabthink.store.tables.writing import check_table_output, table_writer, write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "＝1"]
INERT = ["-1", "+1", "-1.5e-3", "-1,5", "-5%", "-", "+", "<=50K", "a=b"]
FRAME = pl.DataFrame({"=name": FORMULAS + INERT}).with_columns(n=-1.5)


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_formulas_are_escaped_and_announced_but_numbers_stay(dtype):
    heard = Heard()
    write_table("o.csv", FRAME.cast({"=name": dtype}), listener=heard)
    header, *body = rows("o.csv")
    assert header == ["'=name", "n"]
    assert body == [[cell, "-1.5"] for cell in ["'" + cell for cell in FORMULAS] + INERT]
    assert "escaped 8 cells" in heard.warnings
    assert FRAME["=name"][0] == "=1+1"


def test_a_terminal_sequence_is_spelled_out():
    write_table("o.csv", pl.DataFrame({"a": ["\x1b[2Jx", None]}), listener=Heard())
    assert rows("o.csv")[1] == ["\\x1b[2Jx"]


def test_parquet_and_unescaped_csv_are_exact():
    heard = Heard()
    write_table("o.parquet", FRAME, listener=heard)
    write_table("o.csv", FRAME, escape=False, listener=heard)
    assert pl.read_parquet("o.parquet").equals(FRAME)
    assert [row[0] for row in rows("o.csv")] == ["=name", *FORMULAS, *INERT]
    assert heard == []


@pytest.mark.parametrize("name", ["o.csv", "o.TSV", "o.csv.gz", "o.parquet"])
def test_batches_are_appended_under_one_header(name):
    with table_writer(name) as write:
        for cells in [], ["a,b", 'c"d'], ["e\nf"]:
            write(pl.DataFrame({"x": cells, "y": cells}, schema={"x": pl.String, "y": pl.String}))
    assert open_table(name).read().frame["y"].to_list() == ["a,b", 'c"d', "e\nf"]


@pytest.mark.parametrize("name", ["o.csv", "o.parquet"])
def test_a_failure_midway_leaves_the_old_file(name):
    def fill_the_disk():
        with table_writer(name) as write:
            write(FRAME)
            raise OSError(28, "No space left on device")

    saved("old", name)
    with pytest.raises(InputError, match=f"Cannot write {name}: No space left"):
        fill_the_disk()
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(name, "old")]


def test_an_output_is_checked_before_any_work():
    with pytest.raises(InputError, match=r"must end in \.csv"):
        check_table_output("o.docx")
    with pytest.raises(InputError, match="also an input"):
        check_table_output("./t.csv", [saved("a\n1\n")])
