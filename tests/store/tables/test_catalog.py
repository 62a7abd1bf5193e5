import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import pytest
import xlsxwriter

from tabthink.store.base.errors import InputError
from tabthink.store.tables.catalog import holds_tables, open_tables
from tabthink.store.tables.formats.databases import ForeignKey

SHOP = """
create table "sh op" (id integer primary key, city text);
create table sale (shop integer references "sh op" (id), amount real);
insert into "sh op" values (1, 'Oslo'), (2, null);
insert into sale values (2, 1.5), (1, 3);
create view big as select * from sale where amount > 2;
"""


def rows(source):
    tables = open_tables(source, listener=lambda _: None)
    return {name: table.source.read().frame.rows() for name, table in tables.items()}


def sqlite_file(name, script):
    with closing(sqlite3.connect(name)) as database:
        database.executescript(script)


def duckdb_file(name, script):
    with duckdb.connect(name) as database:
        database.execute(script)


@pytest.mark.parametrize("write", [sqlite_file, duckdb_file])
def test_a_database_gives_its_tables_views_and_keys_and_is_left_as_it_was(write):
    write("it's #1.db", SHOP)
    before = Path("it's #1.db").read_bytes()
    assert holds_tables("it's #1.db")
    assert rows("it's #1.db") == {
        "sh op": [(1, "Oslo"), (2, None)],
        "sale": [(2, 1.5), (1, 3.0)],
        "big": [(1, 3.0)],
    }
    tables = open_tables("it's #1.db")
    assert tables["sh op"].primary_key == ("id",)
    assert tables["sale"].foreign_keys == (ForeignKey(("shop",), "sh op", ("id",)),)
    assert Path("it's #1.db").read_bytes() == before


def test_a_sqlite_column_of_numbers_and_words_loses_neither():
    sqlite_file("a.db", "create table t (x int); insert into t values (1), ('few'), (2.5);")
    assert rows("a.db") == {"t": [("1",), ("few",), ("2.5",)]}


def test_a_view_in_a_duckdb_file_reads_no_other_file():
    Path("private.csv").write_text("a\n1\n")
    duckdb_file("a.duckdb", "create view v as from 'private.csv'")
    with pytest.raises(InputError, match=r"Cannot read the database a\.duckdb"):
        rows("a.duckdb")


def test_a_damaged_database_is_named():
    Path("a.db").write_bytes(b"SQLite format 3\0" + b"x" * 200)
    with pytest.raises(InputError, match=r"Cannot read the database a\.db"):
        open_tables("a.db")


def test_a_folder_is_tables_until_it_holds_a_document():
    Path("in").mkdir()
    for name in ("a.csv", "b.csv", "b.tsv", ".hidden"):
        Path("in", name).write_text("x\nleft\n")
    assert holds_tables("in")
    assert list(rows("in")) == ["a", "b_csv", "b_tsv"]
    Path("in/notes.txt").write_text("A report.")
    assert not holds_tables("in")


def test_a_workbook_gives_each_sheet_that_holds_something():
    with xlsxwriter.Workbook("book.xlsx") as book:
        pl.DataFrame({"a": [1], "b": [2]}).write_excel(book, "First")
        book.add_worksheet("Empty")
        pl.DataFrame({"c": [3], "d": [4]}).write_excel(book, "Second")
    assert rows("book.xlsx") == {"First": [(1, 2)], "Second": [(3, 4)]}


def test_a_mapping_names_frames_but_a_mapping_of_texts_or_columns_does_not():
    frame = pl.DataFrame({"a": [1]})
    assert rows({"x": frame, "y": frame.to_pandas()}) == {"x": [(1,)], "y": [(1,)]}
    assert rows({"a": [1]}) == {"data": [(1,)]}
    assert not holds_tables({"one": "A text."})
    assert not holds_tables("A long text. " * 500)
    with pytest.raises(InputError, match="Two tables are called 'X'"):
        open_tables({"x": frame, "X": frame})
