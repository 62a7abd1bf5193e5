"""A withheld column stays withheld in whatever is made of it."""

from pathlib import Path

import polars as pl
import pytest

from support.llm_server import LLMServer
from support.query_llm import COLUMNS, TEXTS, Reader, request
from tabthink import ask, report, tabulate
from tabthink.api.queries import SuiteTable, make
from tabthink.evaluation.suites.settings import SuiteSettings
from tabthink.tools.sql.selects.statement import Statement
from tabthink.tools.sql.table import Table


@pytest.fixture
def server():
    with LLMServer(Reader({"How many?": request("count")}, {"How many?": 4})) as server:
        frame = pl.DataFrame({"text": TEXTS, "scout": ["Marker"] * 3})
        tabulate(
            frame,
            llm=server.llm(),
            columns=COLUMNS,
            text_column="text",
            keep=["scout"],
            out="b.csv",
        )
        yield server


def sent(server, path):
    before = len(server.requests)
    ask(path, "How many?", llm=server.llm(), run=f"run-{before}")
    return str([asked.body for asked in server.requests[before:]])


@pytest.mark.filterwarnings("ignore::tabthink.store.base.events.InputWarning")
def test_no_copy_link_or_new_name_sends_a_withheld_value(server):
    ask("b.csv", sql="from data", out="all.csv")
    ask("all.csv", sql="SELECT name, scout || '!' AS remark FROM data", out="second.parquet")
    Path("review.toml").write_text('[[question]]\nquestion = "Who?"\nsql = "FROM data"\n')
    report("b.csv", "review.toml", out="review.xlsx")
    Path("soft.csv").symlink_to("b.csv")
    Path("hard.csv").hardlink_to("b.csv")
    for path in ("all.csv", "second.parquet", "review.xlsx", "soft.csv", "hard.csv"):
        prompts = sent(server, path)
        assert ("Ada Quill" in prompts, "Marker" in prompts) == (True, False), path
    for path in map(Path, ("b.csv", "all.csv")):
        path.write_text(path.read_text().replace("scout", "finder"))
        prompts = sent(server, path)
        assert ("Ada Quill" in prompts, "Marker" in prompts) == (True, False), path


def test_a_result_that_holds_nothing_withheld_has_no_list_and_drops_an_old_one(server):
    ask("b.csv", sql="SELECT scout AS name FROM data", out="out.csv")
    assert Path("out.csv.tabthink").stat().st_mode & 0o777 == 0o700
    ask("b.csv", sql="SELECT name FROM data", out="out.csv")
    assert not Path("out.csv.tabthink").exists()


def test_a_suite_holds_no_withheld_value(server):
    make(SuiteTable("b.csv", "name"), Path("suite.json"), SuiteSettings(), lambda _: None)
    suite = Path("suite.json").read_text()
    assert ("Ada Quill" in suite, "Marker" in suite) == (True, False)


@pytest.mark.parametrize(
    ("sql", "names", "withheld"),
    [
        ("SELECT a FROM t", "a", ""),
        ("FROM t", "a pay", "pay"),
        ("SELECT pay AS a, * FROM t", "a a_1 pay", "a a_1 pay"),
        ("SELECT a, count(*) AS n, sum(pay) AS s FROM t GROUP BY a", "a n s", "s"),
        ("SELECT pay AS p, p + 1 AS q, t AS r FROM t", "p q r", "p q r"),
        ("SELECT * REPLACE (pay AS a) FROM t", "a pay", "a pay"),
        ("SELECT a FROM (SELECT pay AS a FROM t)", "a", "a"),
        ("SELECT a FROM t AS u(pay, a)", "a", "a"),
        ("SELECT a FROM t UNION SELECT pay FROM t", "a", "a"),
        ("SELECT a, (SELECT max(#2) FROM t) AS m FROM t", "a m", "a m"),
    ],
)
def test_a_column_of_a_result_is_withheld_unless_it_plainly_is_made_of_others(sql, names, withheld):
    table = Table(pl.DataFrame({"a": [1], "pay": [2]}), private=["pay"])
    assert Statement(sql, {"t": table}).withheld_in(names.split()) == withheld.split()
