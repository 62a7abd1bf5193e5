"""Written SQL: its answer, the rows behind it, and what is pointed out."""

from datetime import date

import polars as pl
import pytest

from tabthink.tools.answers.agreement import agrees
from tabthink.tools.answers.findings import findings
from tabthink.tools.answers.queried_table import QueriedTable
from tabthink.tools.answers.table_set import TableSet
from tabthink.tools.sql.table import Table

PLAYERS = pl.DataFrame(
    {
        "name": ["Ada", "Bo", "Cy", "Di", "Ed"],
        "club": ["Harbour", "Mill", "Harbour", "Mill", None],
        "goals": [9, 7, 7, 2, None],
        "shirt": ["10", "9", "7", "4", "tbc"],
        "kit": ["Red", "red", "Blue", "Blue", "Blue"],
    }
)
CLUBS = pl.DataFrame({"club": ["Mill", "Harbour", "Quay"], "town": ["Oslo", "Bergen", "Oslo"]})


@pytest.fixture(scope="module")
def tables():
    frames = {"players": PLAYERS, "clubs": CLUBS}
    queried = {name: QueriedTable(Table(frame), "") for name, frame in frames.items()}
    with TableSet(queried, "players", today=date(2024, 3, 1)) as opened:
        yield opened


def found(tables, sql, question=""):
    return findings(tables, tables.run_sql(sql, by_model=True), question)


@pytest.mark.parametrize(
    ("sql", "answer", "table", "rows"),
    [
        ("select count(*) from data where goals = 7", 2, "players", [1, 2]),
        ("from clubs where town = 'Bergen'", [["Harbour", "Bergen"]], "clubs", [1]),
        ("select name from players order by goals desc limit 1", "Ada", "players", [0]),
        ("select club from data group by 1 having sum(goals) > 10", "Harbour", "players", [0, 2]),
        (
            "select distinct club from data where goals < 9 order by 1 limit 1",
            "Harbour",
            "players",
            [2],
        ),
        ("select town from data natural join clubs where name = 'Bo'", "Oslo", None, []),
        ("select town from data join clubs using (club) where name = 'Bo'", "Oslo", "clubs", [0]),
        (
            "select b.name from data a join data b on b._row = a._row + 1 where a.name = 'Bo'",
            "Cy",
            "players",
            [2],
        ),
        (
            "with t as (select club, sum(goals) s from data group by all) select s "
            "from t order by s desc limit 1",
            16,
            "players",
            [0, 2],
        ),
        (
            "select (select goals from data where name = 'Ada') - (select goals from "
            "data where name = 'Di')",
            7,
            "players",
            [0, 3],
        ),
        ("select club from clubs except select club from players", "Quay", None, []),
        ("select * from data where _row = 0", [["Ada", "Harbour", 9, "10", "Red"]], "players", [0]),
        (
            "select count(*) from (select distinct * from (select * from clubs union "
            "all select * from clubs))",
            3,
            None,
            [],
        ),
        ("select goals * 2 as twice from data where twice > 15", 18, "players", [0]),
        ("select sum(shirt_number) from data", 30, "players", [0, 1, 2, 3]),
    ],
)
def test_an_answer_comes_with_the_rows_behind_it(tables, sql, answer, table, rows):
    fields = found(tables, sql)
    assert fields["answer"] == answer
    assert (fields.get("table"), fields.get("row_numbers", [])) == (table, rows)


@pytest.mark.parametrize(
    ("sql", "warning"),
    [
        (
            "select count(*) from clubs where town = 'oslo'",
            "No row has 'oslo' in 'town'. Did you mean 'Oslo'?",
        ),
        ("select count(*) from clubs c where lower(c.town) like '%osla%'", "No row has 'osla'"),
        ("select count(*) from clubs where club in ('Mill', 'Oslo')", "The column 'town' has it."),
        (
            "select count(*) from clubs where town <> 'Bergen'",
            "'Bergen' for 'town', which the question does not say",
        ),
        ("select name from data where goals < 9 order by goals desc limit 1", "cuts a tie"),
        (
            "select avg(goals) from data",
            "leaves out 1 row in which a value that it needs is unknown",
        ),
        (
            "select count(*) from clubs where club not in (select club from data)",
            "leaves out 1 row",
        ),
        ("select count(*) from data where kit = 'Red'", "also spells 'Red' as 'red'"),
        ("select count(distinct kit) from data", "such as 'Red' and 'red', which count apart"),
        ("select * from data where goals < 9 order by 3 desc limit 1", "1 row of the same rank"),
        ("select max(shirt) from data", "ordered by its characters"),
        ("select 'Ada' from data limit 1", "computes nothing"),
        ("select name from data where _row in (1, 3)", "picks rows by their numbers"),
        ("select count(*) / 0 from data", "not a finite number"),
        (
            "select current_date - date '2024-02-01' from clubs limit 1",
            "takes today to be 2024-03-01",
        ),
    ],
)
def test_what_may_mislead_is_pointed_out(tables, sql, warning):
    assert any(warning in text for text in found(tables, sql, "oslo osla mill red")["warnings"])


def test_a_sound_query_has_no_warning_and_is_put_in_words(tables):
    sql = (
        "SELECT town, count(*) AS n FROM clubs WHERE club <> 'Mill' GROUP BY 1 "
        "HAVING count(*) >= 1 ORDER BY town DESC LIMIT 1"
    )
    fields = found(tables, sql, "Leave mill out.")
    assert (fields["answer"], fields["warnings"]) == ([["Oslo", 1]], [])
    assert fields["words"] == (
        'Take the rows of clubs where club is not "Mill"; group them by town; keep the groups '
        "where the number of rows is at least 1; sort by town, highest first; keep the first 1; "
        "show town and the number of rows."
    )


RANKED = "select name from data where goals > 0 order by goals desc"
TOTALS = "select club, avg(goals) / 3 from data where club is not null group by 1 order by 1"


@pytest.mark.parametrize(
    ("sql", "own", "same"),
    [
        (RANKED, ["ada", "Cy", "Bo", "Di"], True),
        (RANKED, ["Di", "Cy", "Bo", "Ada"], False),
        ("select town from clubs", ["Bergen", "Oslo", "Oslo"], True),
        ("select town from clubs", ["Bergen", "Oslo"], False),
        ("select club from clubs order by club", ["Mill", "Harbour", "Quay"], True),
        ("select club from clubs order by club", ["Quay", "Mill", "Harbour"], False),
        (TOTALS, [[1.5, "Mill"], [2.67, "Harbour"]], True),
        (TOTALS, [["Mill", 1.5], ["Harbour", 2.6]], False),
        (TOTALS, [["Mill", 1.5], ["Harbour", 3]], False),
        ("select min(goals), max(goals) from data", [2, 9], True),
        ("select count(*) > 3 from data", "Yes", True),
    ],
)
def test_results_are_compared_as_multisets_and_in_order_where_they_rank(tables, sql, own, same):
    assert agrees(own, tables.run_sql(sql, by_model=True)) is same
