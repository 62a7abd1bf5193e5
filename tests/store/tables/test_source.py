"""Tables in databases, folders and queries."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import pytest

from support.reading import Heard, saved
from tabthink.store.base.errors import InputError
from tabthink.store.tables.database_output import check_database_output, database_writer
from tabthink.store.tables.options import ReadOptions
from tabthink.store.tables.source import open_table


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_a_database_gives_its_only_table_or_the_one_that_is_named(connect):
    def run(statement):
        with closing(connect("a.db")) as database:
            database.execute(statement)
            database.commit()

    run("create table train as select 1 as a, 'x' as b")
    first = open_table("a.db")
    assert first.read().frame.rows() == [(1, "x")]
    run("create view test as select a + 1 as a from train")
    assert open_table("a.db", ReadOptions(table="TEST")).read().frame.rows() == [(2,)]
    with pytest.raises(InputError, match="Pick one, as in table="):
        open_table("a.db")
    with pytest.raises(InputError, match=r"no table 'trian'\. Did you mean 'train'"):
        open_table("a.db", ReadOptions(table="trian"))
    run("delete from train")
    assert first.read().frame.rows() == [(1, "x")]


def test_a_folder_is_one_table_in_natural_order_with_columns_matched_by_name():
    Path("d").mkdir()
    saved("a,b\n1,x\n", "d/p2.csv")
    saved("B;a\ny;2\n", "d/p10.csv")
    saved("a,b\n", "d/p11.csv")
    saved("", "d/_SUCCESS")
    saved("Read me", "d/notes.txt")
    heard = Heard()
    folder = open_table("d", listener=heard)
    assert folder.read().frame.rows() == [("1", "x"), ("2", "y")]
    assert heard.warnings.endswith("not notes.txt.")
    assert open_table("d/p*.csv").fingerprint() == folder.fingerprint()
    assert open_table("d/p1?.csv").fingerprint() != folder.fingerprint()
    saved("a,c\n1,2\n", "d/q.csv")
    with pytest.raises(InputError, match=r"q\.csv and .* only one of them has 'b', 'c'"):
        open_table("d/*.csv")


def test_parquet_parts_share_their_types_and_take_columns_from_their_folders():
    for folder, value in ("year=2023", 1), ("year=2024", 2.5), ("year=2025", None):
        Path("d", folder).mkdir(parents=True)
        pl.DataFrame({"x": [value]}).write_parquet(f"d/{folder}/part.parquet")
    for source in "d", "d/**/*.parquet":
        rows = [row for batch in open_table(source).batches(2) for row in batch.frame.rows()]
        assert rows == [(1.0, "2023"), (2.5, "2024"), (None, "2025")]


def test_a_query_is_run_once_however_often_its_rows_are_read():
    source = open_table(
        duckdb.sql("select random() as x, 1 as x from range(40000)"), listener=Heard()
    )
    assert (source.columns, source.count()) == (["x", "x_2"], 40_000)
    assert pl.concat(batch.frame for batch in source.batches(999)).equals(source.read().frame)


def test_a_lazy_frame_has_the_fingerprint_of_its_rows():
    frame = pl.DataFrame({"x": range(40_000)})
    assert open_table(frame.lazy()).fingerprint() == open_table(frame).fingerprint()
    with pytest.raises(InputError, match="Cannot compute the data"):
        open_table(frame.lazy().select("y"))


def write(path, *values):
    with database_writer(path, "predictions") as append:
        for value in values:
            append(pl.DataFrame({"x": [value]}))


@pytest.mark.parametrize(
    "statement",
    ["table t (a int)", "view t as select 1", "macro t(a) as a", "sequence t", "schema t"],
)
def test_a_database_is_replaced_only_if_it_holds_nothing_else(statement):
    path = Path("out[1].duckdb")
    write(path, 1)
    write(path, 2, 3)
    with duckdb.connect(path) as database:
        assert database.sql("from predictions").fetchall() == [(2,), (3,)]
        database.execute(f"create {statement}")
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"also holds '(main\.)?t'"):
        write(path, 4)
    assert path.read_bytes() == before


def test_a_file_of_another_kind_is_not_replaced_by_a_database():
    with pytest.raises(InputError, match="is not a DuckDB file"):
        check_database_output(Path(saved("a,b\n", "out.duckdb")), "predictions")
