import sqlite3
from contextlib import closing
from datetime import date, time
from pathlib import Path

import polars as pl
import psutil
import pytest

from tabthink.store.tables.formats.databases import SqliteFile
from tabthink.tools.sql import sandbox as module
from tabthink.tools.sql.backends.sqlite_file import SqliteBackend, SqliteSession
from tabthink.tools.sql.backends.stored_table import StoredTable
from tabthink.tools.sql.guard import Admitted, SqlError
from tabthink.tools.sql.sandbox import Limits, Sandbox

SALES = pl.DataFrame(
    {"n": range(3000), "city": pl.Series(["Oslo", "Rome"] * 1500, dtype=pl.Categorical)}
)
TIGHT = Limits(seconds=1.5, memory=2**28, rows=100, result_bytes=2**20)
ENDLESS = "with recursive t(n) as (select 1 union all select n + 1 from t) select count(*) from t"


@pytest.fixture(scope="module")
def box():
    with Sandbox({"sales": SALES, "data": SALES}, today=date(2024, 2, 29)) as opened:
        yield opened


def test_results_arrive_as_plain_values_under_unique_names(box):
    query = "select city, sum(n), 1.5 as city, interval 2 day from data where n < ?"
    result = box.run(query + " group by 1 order by 1", [4])
    assert result.rows() == [("Oslo", 2, 1.5, "2 days"), ("Rome", 4, 1.5, "2 days")]
    assert result.columns[:3] == ["city", "sum(n)", "city_2"]
    assert box.run("from sales where n < 0").columns == ["n", "city"]


def test_the_date_is_the_one_that_it_was_told(box):
    query = (
        "select current_date, today(), now()::date, current_timestamp::date, localtimestamp::date"
    )
    assert set(box.run(query).row(0)) == {date(2024, 2, 29)}
    clocks = box.run("select current_time, localtime, ago('1 day')::date").row(0)
    assert clocks == (time(0), time(0), date(2024, 2, 28))


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("pivot (from sales where n < 4) on city using sum(n)", [(2, 4)]),
        (
            "pivot (from sales where n < 4) on city -- Añejo",
            [(n, 1 - n % 2, n % 2) for n in range(4)],
        ),
        (
            "with é as (pivot sales on city || 'é', n in (1) using count(*)) from é",
            [(0, 1)],
        ),
        ("select sum(x) from unnest([1, 2]) t(x), range(2), generate_series(1, 2)", [(12,)]),
        ("""select '{"a": "b"}'::json ->> 'a', key from json_each('{"c": 1}')""", [("b", "c")]),
    ],
)
def test_ordinary_analysis_runs(box, query, rows):
    assert sorted(box.run(query).rows()) == rows


def test_the_start_has_a_time_limit(monkeypatch):
    Path("stuck.py").write_text("import time; time.sleep(60)")
    monkeypatch.setattr(module.sandbox_process, "__file__", "stuck.py")
    stuck = Sandbox({"sales": SALES}, Limits(start_seconds=0.1))
    with stuck, pytest.raises(SqlError, match=r"Starting the process .* time limit of 0.1"):
        stuck.run("select 1")


def test_an_error_leaves_the_process_warm(box):
    box.run("select 1")
    before = box._child.pid
    with pytest.raises(SqlError, match=r'(?s)"cty" not found.*city'):
        box.run("select cty from sales")
    assert box.run("select count(*) from sales").item() == 3000
    assert box._child.pid == before


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("from read_text('{}/secret.txt')", "Permission"),
        ("from '{}/secret.csv'", "Permission"),
        ("from glob('{}/*')", "Permission"),
        ("copy sales to '{}/out.csv'", "Only one SELECT"),
        ("set lock_configuration = false", "Only one SELECT"),
        ("load json", "Only one SELECT"),
        ("select 1; delete from sales", "Only one SELECT"),
        ("create table other as pivot sales on city", "read-only"),
    ],
)
def test_the_second_wall_stands_without_the_first(box, monkeypatch, query, reason):
    monkeypatch.setattr(module, "admit", lambda sql, _: Admitted(sql, (), False))
    for name in ("secret.txt", "secret.csv"):
        Path(name).write_text("a\n1\n")
    with pytest.raises(SqlError, match=reason):
        box.run(query.format(Path.cwd()))
    assert not Path("out.csv").exists()
    assert box.run("select count(*), current_setting('lock_configuration') from sales").row(0) == (
        3000,
        True,
    )


def test_a_query_ends_at_each_limit_and_the_next_one_runs(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    with Sandbox({"sales": SALES}, TIGHT) as tight:
        for query, reason in [
            ("from sales a, sales b, sales c", "limit of 3,100 rows"),
            ("select repeat('x', 1000) from sales", "limit of 1 MB"),
            (
                "select sum(a.n * b.n + c.n * d.n) from sales a, sales b, sales c, sales d",
                "time limit",
            ),
            (ENDLESS, "time limit"),
        ]:
            with pytest.raises(SqlError, match=reason):
                tight.run(query)
        tight.limits = Limits(seconds=60, memory=2**27)
        with pytest.raises(SqlError, match="memory limit of 128 MB"):
            tight.run("select length(repeat(city, 500000000)) from sales")
        assert tight.run("select max(n) from sales").item() == 2999
        child = psutil.Process(tight._child.pid)
        assert "OPENAI_API_KEY" not in child.environ()
    assert not child.is_running()


def test_sqlite_reads_and_does_nothing_else():
    with closing(sqlite3.connect("a b#.db")) as database:
        database.executescript("create table t (x); insert into t values (1), ('two'), (null);")
    before = Path("a b#.db").read_bytes()
    backend = SqliteBackend(SqliteFile(Path("a b#.db")))
    tables = {"t": StoredTable.of_database(backend, "t")}
    with SqliteSession(backend, tables, date.today(), TIGHT) as lite:
        assert lite.run("select x, 7 / 2 from t").rows() == [("1", 3), ("two", 3), (None, 3)]
        for query, reason in [
            ("delete from t", "not authorized"),
            ("attach 'new.db' as other", "not authorized"),
            ("vacuum into 'new.db'", "authoriz"),
            ("pragma user_version = 3", "not authorized"),
            ("select load_extension('x')", "not authorized"),
            ("select 1; select 2", "one statement"),
            ("select zeroblob(900000000)", "too big"),
            (ENDLESS.replace("count(*)", "n"), "rows"),
            (ENDLESS, "time limit"),
        ]:
            with pytest.raises(SqlError, match=reason):
                lite.run(query)
    assert [path.name for path in Path().iterdir()] == ["a b#.db"]
    assert Path("a b#.db").read_bytes() == before
