"""A file's size never changes an answer."""

import os
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from support.requests import opened
from tabthink.graph.ask import large_files
from tabthink.store.files import cache
from tabthink.store.schema import typed
from tabthink.tools.answers.findings import findings
from tabthink.tools.sql.query import Comparison, Query

ROWS = 60


@pytest.fixture
def large(monkeypatch):
    """From when it is called, a file of sixty rows is large, and its last rows come late."""
    for module in (typed, large_files):
        monkeypatch.setattr(module, "LEARNT_ROWS", 20)

    def from_now():
        monkeypatch.setattr(cache, "LARGE_BYTES", 0)
        monkeypatch.setattr(large_files, "LARGE_CELLS", 0)
        monkeypatch.setattr(large_files, "_BATCH_CELLS", 0)

    return from_now


def ending(usual, *last):
    return [*(usual * ROWS)[: ROWS - len(last)], *last]


def everything(path):
    """Each column that SQL has, with its type and its cells, and what is said of a sum."""
    with opened(path) as tables:
        table = tables.find("data")[1].table
        names = [f'"{name}"' for name in table.sql_frame.columns]
        shown = ", ".join(f"{name}::VARCHAR, typeof({name})" for name in names)
        rows = tables.select(f"SELECT {shown} FROM data ORDER BY _row").rows()
        last = Comparison(column="id", op="=", values=(f"ROW{ROWS - 1}",))
        result = tables.run_request(Query(kind="sum", column="money", where=last))
        found = findings(tables, result, None)
        said = [found[name] for name in ("answer", "warnings", "matched", "row_numbers")]
        return table.sample is table, (names, rows, said, table.take(result.rows).rows())


def copies():
    return list(cache.cache_root().glob("*/*.parquet"))


IDS = [f"row {at}" for at in range(ROWS)]
TEXT = {
    "id": IDS,
    "money": ending(["0.10", "0.20"], "2.675"),
    "count": ending(["1", "2"], "NA", "2.5"),
    "code": ending(["17"], "007"),
    "price": ending(["$1,200", "$5"], "ask us"),
    "day": ending(["03/04/2024"], "25/04/2024"),
    "worked": ending(["8:30:00"], "27:15:00"),
    "late": ending([None], "5"),
    "yes": ending(["true", "false"], "N/A"),
}
TYPED = {
    "id": IDS,
    "money": ending([0.1, 0.2], float("nan"), 2.675),
    "ratio": ending([0.5], 1 / 3, float("inf")),
    "single": pl.Series(ending([0.1], float("nan")), dtype=pl.Float32),
    "small": pl.Series(ending([100]), dtype=pl.Int8),
    "word": ending(["tea"], "N/A", " jam ", ""),
    "exact": ending([Decimal("0.10")]),
    "day": ending([date(2024, 1, 1)]),
    "zoned": pl.Series(ending([datetime(2024, 1, 1)])).dt.replace_time_zone("Asia/Tokyo"),
}
AWKWARD = {
    "digits": ending(["1"], "2"),
    "took": ending([timedelta(hours=2)]),
    "tags": ending([["a"]]),
}


@pytest.mark.parametrize(
    ("name", "columns", "copied"),
    [
        ("t.csv", TEXT, True),
        ("t.parquet", TYPED, False),
        ("t[1].parquet", TYPED | AWKWARD, True),
        ("u[1].parquet", TYPED, False),
    ],
)
def test_a_large_file_reads_as_a_small_one(large, name, columns, copied):
    frame = pl.DataFrame(columns)
    frame.write_csv(name) if name.endswith("csv") else frame.write_parquet(name)
    whole, small = everything(name)
    large()
    still_whole, found = everything(name)
    assert (whole, still_whole) == (True, False)
    for part, expected in zip(found, small, strict=True):
        assert part == expected
    assert small[2][0] == 2.675
    assert bool(copies()) is copied


def test_a_csv_is_read_once_for_each_content(large, monkeypatch):
    large()
    pl.DataFrame({"a": range(ROWS)}).write_csv("t.csv")
    before, reads, copied = Path("t.csv").stat(), [], large_files._copied
    monkeypatch.setattr(large_files, "_copied", lambda *a: reads.append(a) or copied(*a))
    for _ in range(2):
        assert opened("t.csv").find(None)[1].table.take([59]).item() == 59
    Path("t.csv").write_text(Path("t.csv").read_text().replace("59", "95"))
    os.utime("t.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert opened("t.csv").find(None)[1].table.take([59]).item() == 95
    assert (len(reads), len(copies())) == (2, 1)


def test_a_large_csv_keeps_its_tables_notes_units_and_totals(large):
    def table(year, weight):
        rows = "".join(f"item {at},{weight},{at}%\n" for at in range(ROWS))
        return f"Sales {year}\nname,weight,rate\n{rows}Total,{weight * ROWS},\n\n"

    def read():
        with opened("t.csv") as tables:
            return {
                name: (tables.select(f"SELECT sum(weight), max(rate) FROM {name}").row(0), *notes)
                for name, notes in ((n, q.table_notes) for n, q in tables.tables.items())
            }, [len(queried.table) for queried in tables.totals.values()]

    Path("t.csv").write_text(table(2023, 2) + table(2024, 3))
    large()
    expected = {"t": ((120, 0.59), "Sales 2023"), "t_2": ((180, 0.59), "Sales 2024")}, [1, 1]
    assert read() == read() == expected
    assert len(copies()) == 2


def test_a_ranking_of_a_large_file_counts_the_rows_of_the_groups_that_it_keeps(large):
    amounts = [None if at in (0, 2) else at % 3 * 10 + 1 for at in range(300)]
    pl.DataFrame({"k": list("abc") * 100, "v": amounts}).write_parquet("t.parquet")
    large()
    with opened("t.parquet") as tables:
        result = tables.run_sql("SELECT k FROM t GROUP BY k ORDER BY avg(v) DESC LIMIT 2")
    assert (result.answer, result.behind.count, result.ties.cuts_tie) == (["c", "b"], 199, False)


def test_without_a_cache_a_large_file_is_read_whole(large, monkeypatch):
    large()
    pl.DataFrame({"a": range(ROWS)}).write_csv("t.csv")
    monkeypatch.setenv("TABTHINK_CACHE", "t.csv/cache")
    notices = []
    assert len(opened("t.csv", notices.append).find(None)[1].table.frame) == ROWS
    assert "is read whole" in notices[0].text


def test_a_late_row_that_has_slid_refuses_its_columns_at_any_size(large):
    rows = [f"item {at},tea,{at},2.5" for at in range(ROWS)]
    Path("t.csv").write_text("\n".join(["name,kind,qty,price", *rows, "odd,3,2.5", rows[0]]))
    small = opened("t.csv").find(None)[1].table.fields["qty"].refusal
    large()
    assert "slid" in small.text
    assert opened("t.csv").find(None)[1].table.fields["qty"].refusal == small
