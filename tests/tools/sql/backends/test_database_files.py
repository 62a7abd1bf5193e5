"""SQLite and DuckDB files, queried where they lie."""

import random
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import duckdb
import polars as pl
import pytest

from support.llm_server import LLMServer
from support.requests import duckdb_file, opened, sqlite_file, tables_of
from tabthink import ask
from tabthink.store.files import cache
from tabthink.store.tables.formats.databases import SqliteFile
from tabthink.store.tables.options import ReadOptions
from tabthink.tools.sql.backends import database_file, stored_table
from tabthink.tools.sql.guard import SqlError
from tabthink.tools.sql.query import Comparison, Query

ENDLESS = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT max(n) m FROM c"
PLAIN = "CREATE TABLE t(a); INSERT INTO t VALUES (1), (2);"


def one(tables, sql):
    return tables.run_sql(sql).answer


def test_a_sqlite_file_speaks_sqlite_and_its_clock_follows_today():
    script = f"{PLAIN} CREATE TABLE other(x); CREATE VIRTUAL TABLE f USING fts5(a);"
    with opened(sqlite_file(f"{script} INSERT INTO f VALUES ('red fox');")) as tables:
        assert (tables.dialect, list(tables.tables)) == ("sqlite", ["t", "other", "f"])
        assert one(tables, "SELECT 7 / 2, count(*) FROM f WHERE f MATCH 'fox'") == [[3, 1]]
        clock = tables.run_sql("SELECT date('now', '+1 day'), strftime('%Y'), current_date")
        assert (clock.answer, clock.uses_today) == ([["2024-03-01", "2024", "2024-02-29"]], True)
        assert one(tables, """SELECT count(*) FROM f WHERE a = "red fox" """) == 1
        for sql, cause in [
            ('SELECT "aa" FROM t', "no column 'aa'"),
            ("SELECT * FROM othr", "Did you mean 'other'"),
            ("DELETE FROM t", "Only one SELECT"),
            ("SELECT random()", "not authorized"),
        ]:
            with pytest.raises(SqlError, match=cause):
                tables.select(sql)


def test_only_the_chosen_table_can_be_read():
    path = sqlite_file(f"{PLAIN} CREATE TABLE pay(x); CREATE VIEW v AS SELECT a FROM t")
    with opened(path, options=ReadOptions(table="v")) as tables:
        assert one(tables, "SELECT sum(a) FROM data") == 3
        with pytest.raises(SqlError, match="no table 'pay'"):
            tables.select("SELECT x FROM pay")


@pytest.mark.parametrize("also", [None, {"u": pl.DataFrame({"x": [1]})}])
def test_a_blank_among_numbers_is_missing(also):
    path = sqlite_file("CREATE TABLE t(v REAL); INSERT INTO t VALUES (9), (''), (100), ('N/A')")
    with opened(path, also=also) as tables:
        assert tables.dialect == ("duckdb" if also else "sqlite")
        assert one(tables, "SELECT max(v), avg(v) FROM t") == [[100, 54.5]]
        assert one(tables, "SELECT count(*) FROM t WHERE v = '100'") == 1


@pytest.mark.parametrize("make", [sqlite_file, duckdb_file])
def test_a_broken_or_endless_view_costs_only_itself(monkeypatch, make):
    monkeypatch.setattr(database_file, "VIEW_SECONDS", 0.1)
    views = f"CREATE VIEW endless AS {ENDLESS}; CREATE VIEW broken AS SELECT * FROM u;"
    path = make(f"CREATE TABLE t(a INT); CREATE TABLE u(b INT); {views} DROP TABLE u")
    reply = {"request": {"do": "sql", "sql": "SELECT count(*) FROM t"}}
    with LLMServer(lambda _: reply) as server:
        with pytest.warns(match="'broken' was left out"):
            assert ask(path, "How many?", llm=server.llm()).answer == 0
        assert "endless: rows not counted" in str(server.requests[0].body)


def test_the_logs_of_a_database_are_not_files_of_its_folder():
    Path("shop").mkdir()
    sqlite_file(f"PRAGMA journal_mode = WAL; {PLAIN}", "shop/t.sqlite")
    with closing(sqlite3.connect("shop/t.sqlite")) as writer:
        writer.executescript("INSERT INTO t VALUES (4)")
        assert Path("shop/t.sqlite-wal").exists()
        with opened("shop") as tables:
            assert one(tables, "SELECT sum(a) FROM t") == 7


def test_a_duckdb_file_keeps_its_types():
    path = duckdb_file("""
        CREATE TABLE t(name TEXT, priority ENUM('low', 'medium', 'high'), took INTERVAL, q TINYINT,
            m DECIMAL(9, 2), until DATE, big HUGEINT, bignum BIGNUM, bits BIT);
        COMMENT ON COLUMN t.q IS 'boxes';
        INSERT INTO t VALUES
            ('paint', 'low', '2 hours', 100, 0.1, '2024-01-01', 1e30::HUGEINT, 5, '01'),
            ('leak', 'high', '30 minutes', 120, 0.2, 'infinity', 1, 6, '10'),
            ('door', 'medium', '27 hours', 1, -0.3, NULL, 2, 7, '11')
    """)
    with opened(path) as tables:
        assert one(tables, "SELECT sum(m), max(q + q), sum(took) FROM t") == [[0, 240, "29:30"]]
        last = "SELECT name, until, big, bignum, bits FROM t ORDER BY priority DESC LIMIT 1"
        assert one(tables, last) == [["leak", "infinity", 1, "6", "10"]]
        assert one(tables, "SELECT max(big) FROM t") == int(1e30)
        urgent = Query(
            kind="retrieval", where=Comparison(column="priority", op=">=", values=("Medium",))
        )
        assert tables.run_request(urgent).answer == ["leak", "door"]
        table = tables.find(None)[1].table
        assert (table.fields["q"].description, table.fields["until"].type) == ("boxes", "date")
        assert table.take([1])["until"].item() == "infinity"
        late = Comparison(column="until", op=">", values=("2024-06-01",))
        assert tables.run_request(Query(kind="retrieval", where=late)).answer == ["leak"]


def test_decimals_are_exact_and_have_the_digits_that_a_query_needs():
    Path("t.csv").write_text("k,m\na,0.10\na,0.20\na,-0.30\nb,2.675\nb,2.676\nc,999999999999.5\n")
    with opened("t.csv") as tables:
        assert one(tables, "SELECT sum(m) = 0 FROM t WHERE k = 'a'") is True
        assert one(tables, "SELECT round(min(m), 2), median(m) FROM t WHERE k = 'b'") == [
            [2.68, 2.6755]
        ]
        assert one(tables, "SELECT m * m FROM t WHERE k = 'c'") == pytest.approx(1e24)


def test_a_parquet_file_keeps_its_types():
    values = (
        "(100::TINYINT, INTERVAL 2 HOUR, 0.1, 'infinity'::DATE), (120, INTERVAL 1 DAY, -0.1, NULL)"
    )
    duckdb.execute(
        f"COPY (FROM (VALUES {values}) t(q, took, m, until)) TO '{Path.cwd()}/t.parquet'"
    )
    with opened("t.parquet") as tables:
        sums = "SELECT max(q + q), sum(took), sum(m), max(until) FROM t"
        assert one(tables, sums) == [[240, "26:00", 0, "infinity"]]


def test_a_view_in_a_duckdb_file_reads_no_other_file():
    Path("secret.csv").write_text("a\n1\n")
    path = duckdb_file(f"CREATE TABLE t(a INT); CREATE VIEW v AS FROM '{Path.cwd()}/secret.csv'")
    with opened(path) as tables:
        assert list(tables.tables) == ["t"]


def test_a_large_file_is_described_once_for_each_content(monkeypatch):
    monkeypatch.setattr(cache, "LARGE_BYTES", 0)
    path, queries, query = sqlite_file(PLAIN), [], SqliteFile.query
    monkeypatch.setattr(SqliteFile, "query", lambda *a: queries.append(a) or query(*a))

    def described():
        queries.clear()
        return opened(path).find(None)[1].table.frame["a"].to_list(), bool(queries)

    assert [described(), described()] == [([1, 2], True), ([1, 2], False)]
    sqlite_file("UPDATE t SET a = a + 1")
    assert described() == ([2, 3], True)
    assert len(list(cache.cache_root().iterdir())) == 1
    assert cache.cache_root().stat().st_mode & 0o077 == 0


def _rows():
    rng = random.Random(0)
    return [
        (
            f"Item {at}" if at != 57 else "Crème 50%",
            rng.choice(["North", "north ", "Süd", None]),
            rng.choice([1, 2, 3, 5, 8, None]),
            rng.choice(["$9", "$10", "$1,200", None]),
            rng.choice(["2024-05-03 18:00:00", "2024-05-04 00:00:00", None]),
            rng.choice(["a|b", "b | c", "ab", None]),
        )
        for at in range(60)
    ]


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    """The same rows as a frame, and in databases of which a third is sampled."""
    names, folder = ["name", "region", "n", "price", "seen", "tags"], tmp_path_factory.mktemp("db")
    columns = ", ".join(f"{name} {'INT' if name == 'n' else 'TEXT'}" for name in names)
    values = ", ".join(map(repr, [("gone",) + (None,) * 5, *_rows()])).replace("None", "NULL")
    script = f"CREATE TABLE t({columns}); INSERT INTO t VALUES {values};"
    gap = "DELETE FROM t WHERE name = 'gone'"
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setattr(stored_table, "SAMPLED_ROWS", 20)
        patch.setattr(stored_table, "_FEWEST_SAMPLED", 20)
        sets = [
            tables_of(pl.DataFrame(_rows(), names, orient="row")),
            opened(sqlite_file(script + gap, folder / "t.sqlite")),
            opened(duckdb_file(script + gap, folder / "t.duckdb")),
        ]
        yield list(map(stack.enter_context, sets))


@pytest.mark.parametrize(
    ("test", "fields"),
    [
        (("region", "=", "NORTH"), {"kind": "mean", "column": "n"}),
        (("region", "!=", "sud"), {"kind": "top", "column": "price", "order": "lowest", "n": 30}),
        (("name", "ends_with", "ME 50%"), {"kind": "retrieval"}),
        (("name", "=", "creme 50%"), {"kind": "existence"}),
        (("seen", "<=", "2024-05-03"), {"kind": "sum", "column": "price"}),
        (("price", "=", 1200), {"kind": "distinct", "column": "region"}),
        (("tags", "has", "B"), {"kind": "superlative", "column": "n", "order": "highest"}),
        (
            ("price", ">", 9),
            {"kind": "group", "by": "n", "aggregate": "count", "order": "highest", "n": 2},
        ),
        (("n", "<", 3), {"kind": "deletion"}),
    ],
)
def test_a_request_gives_the_same_in_every_engine(engines, test, fields):
    column, op, value = test
    request = Query(where=Comparison(column=column, op=op, values=(value,)), **fields)
    expected, *others = (tables.run_request(request) for tables in engines)
    assert expected.rows
    for result in others:
        assert (result.answer, result.unknown) == (expected.answer, expected.unknown)
        assert (result.rows[:50], result.behind.count) == (expected.rows[:50], len(expected.rows))
        shown = [r.behind.table.take(r.rows[:3])["name"].to_list() for r in (result, expected)]
        assert shown[0] == shown[1]
