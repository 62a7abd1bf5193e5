import sqlite3

import duckdb
import polars as pl
import pytest

from tabthink.tools.sql.ties import find_ties, rows_of

TABLE = (
    "CREATE TABLE t AS SELECT 'Ada' AS name, 10 AS n UNION ALL SELECT 'Cy', 7 "
    "UNION ALL SELECT 'Bo', 7 UNION ALL SELECT 'Di', 1"
)


@pytest.fixture(scope="module", params=["duckdb", "sqlite"])
def ranking(request):
    connection = (duckdb if request.param == "duckdb" else sqlite3).connect(":memory:")
    connection.execute(TABLE)

    def run(sql):
        return pl.DataFrame(connection.execute(sql).fetchall(), orient="row")

    yield lambda sql: find_ties(sql, request.param, run, rows_of(run(sql)))
    connection.close()


@pytest.mark.parametrize(
    ("sql", "names", "ranks", "least", "cuts"),
    [
        ("SELECT name FROM t WHERE n = 1", "Di", (), None, False),
        ("SELECT name FROM t ORDER BY n DESC", "Ada Bo Cy Di", (0, 1, 1, 2), None, False),
        ("SELECT * FROM t ORDER BY n DESC LIMIT 1", "Ada", (0,), None, False),
        ("SELECT name FROM t ORDER BY n LIMIT 2;", "Di Bo Cy", (0, 1, 1), 2, True),
        ("SELECT name FROM t WHERE n = 7 LIMIT 1", "Bo Cy", (), 1, True),
        ("SELECT name FROM t WHERE n = 7 LIMIT 5", "Bo Cy", (), None, False),
        (
            "SELECT name, n FROM t WHERE n < 9 UNION SELECT 'Ed', 9 ORDER BY 2",
            "Di Bo Cy Ed", (0, 1, 1, 2), None, False,
        ),
    ],
)  # fmt: skip
def test_ties(ranking, sql, names, ranks, least, cuts):
    found = ranking(sql)
    assert [row[0] for row in found.rows] == names.split()
    assert (found.ranks, found.least, found.cuts_tie) == (ranks, least, cuts)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT name FROM t WHERE name = (SELECT name FROM t WHERE n < 9 ORDER BY n DESC LIMIT 1)",
        "SELECT name FROM t ORDER BY n LIMIT 1 OFFSET 1",
    ],
)
def test_a_tie_cut_by_a_sub_query_or_an_offset_is_noticed(ranking, sql):
    found = ranking(sql)
    assert (len(found.rows), found.cuts_tie) == (1, True)
