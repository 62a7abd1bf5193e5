"""Tables as offices make them give their right values, with no option."""

import json
from pathlib import Path

import polars as pl
import pytest

from support.llm_server import LLMServer
from support.query_llm import Reader, request, where
from support.reading import saved, workbook
from support.tables import tabthink
from tabthink import InputError, TabThinkRegressor, ask, describe
from tabthink.graph.ask.given import GivenSource
from tabthink.graph.ask.sources import open_source
from tabthink.tools.answers.findings import findings

CASES = Path(__file__).with_name("office_tables")


def asked(source, reply, **options):
    """The answer, and all that the LLM was sent."""
    with LLMServer(Reader({"Well?": reply})) as server:
        answer = ask(source, "Well?", llm=server.llm(), **options)
        return answer, [sent.prompt for sent in server.requests]


@pytest.mark.parametrize(
    ("file", "sql", "right"),
    [
        ("merged.xlsx", "select sum(units) from data where depot = 'Leeds'", 60),
        ("years.xlsx", 'select sum("2024 cost" - "2023 units") from data', 600),
        ("shifts.xlsx", "select count(*) from data", 3),
        ("two_tables.xlsx", 'select sum("Units") from data', 60),
        ("two_tables.csv", "select sum(sales) from data", 30),
        ("two_tables.csv", "select sum(stock) from two_tables_2", 1200),
        ("units_row.csv", "select max(weight) from data", 100),
        ("subtotal.csv", "select sum(amount) from data", 42),
        ("subtotal.csv", "select amount from totals where region = 'South total'", 12),
        ("total_top.csv", "select sum(sales) from data", 60),
        ("total_rounded.csv", "select sum(sales) from data", 61.2),
        ("gesamt.csv", "select sum(sales) from data", 65),
        ("formulas.xlsx", "select sum(qty * price) from data", 80),
        ("short_row.csv", "select count(name) from data", 3),
        ("hidden.xlsx", "select amount from data where shop = 'a'", 1),
        ("error_cell.xlsx", "select sum(a) from data", 4),
        ("folder_with_readme", "select sum(cost) from data", 30),
    ],
)
def test_an_office_table_gives_its_value_without_a_warning(file, sql, right):
    answer = ask(CASES / file, sql=sql)
    assert (float(answer.answer), answer.warnings) == (right, [])


@pytest.mark.parametrize(
    ("file", "column", "cause"),
    [
        ("formulas.xlsx", "total", "row 2.*Open it in Excel and save"),
        ("short_row.csv", "qty", "line 3.*Add an empty cell"),
    ],
)
def test_a_column_without_its_true_values_is_refused(file, column, cause):
    with pytest.raises(InputError, match=cause):
        ask(CASES / file, sql=f"select sum({column}) from data")
    with pytest.raises(InputError, match=cause):
        TabThinkRegressor("fast").fit(CASES / file, column)


def test_a_total_that_may_be_a_name_says_how_to_keep_it():
    file, sql = CASES / "total_name.csv", "select sum(sales) from data"
    answer = ask(file, sql=sql)
    assert answer.answer == 30
    assert "add totals='keep'" in answer.warnings[0]
    assert ask(file, sql=sql, totals="keep").answer == 60


def test_deleting_the_first_row_of_a_merge_leaves_its_label_to_the_others():
    change = request("delete", where("units", "=", 10))
    asked(CASES / "merged.xlsx", change, out="left.csv")
    assert pl.read_csv("left.csv")["depot"].to_list() == ["Leeds", "Leeds", "Truro", "Truro"]


def test_a_merged_amount_counts_once_and_outlives_its_first_row():
    rows = [["item", "days", "freight"], ["a", 3, 5], ["b"], ["c", 4, 7], ["d", 2, 9]]
    book = workbook([*rows, ["Total", None, 21]], merges=["B2:B3", "C2:C3"])
    answer = ask(book, sql="select sum(freight), min(days) filter (item = 'b') from data")
    assert (answer.answer, len(answer.warnings)) == ([[21, 3]], 1)
    with pytest.warns(UserWarning, match="left.csv has the table's rows, but not its totals"):
        asked(book, request("delete", where("item", "=", "a")), out="left.csv")
    assert pl.read_csv("left.csv").rows() == [("b", 3, 5), ("c", 4, 7), ("d", 2, 9)]


@pytest.mark.parametrize("tokens", [0, 2000])
def test_titles_and_units_reach_the_llm_and_the_user(tokens):
    reply = request("sum", column="South")
    answer, prompts = asked(CASES / "thousands.xlsx", reply, table_tokens=tokens)
    assert prompts
    assert all("(Thousands of units)" in prompt for prompt in prompts)
    assert answer.table_notes[1:] == ["(Thousands of units)", "Source: made up"]


def test_a_readme_describes_its_folder():
    answer, prompts = asked(CASES / "folder_with_readme", request("sum", column="cost"))
    assert answer.answer == 30
    assert all("README.txt: Example line" in prompt for prompt in prompts)


def test_an_llm_can_ask_for_a_total():
    reply = request("sum", where("region", "=", "North total"), column="amount", table="totals")
    answer, prompts = asked(CASES / "subtotal.csv", reply)
    assert (answer.answer, answer.table) == (30, "totals")
    assert all("Grand total" in prompt for prompt in prompts)


def test_what_a_workbook_hides_is_withheld_or_said():
    rows = [["Shops", None, "S0"], [], ["shop", "amount", "secret"]]
    rows += [["a", 1, "S1"], ["b", 1000, "S2"], ["c", 2, "S3"], ["Total", 1003, "S4"]]
    answer, prompts = asked(workbook(rows, hidden=[5, "C"]), request("sum", column="amount"))
    assert answer.answer == 1003
    assert answer.warnings == ["t.xlsx: the sheet hides 1 row (row 5), counted like the others."]
    assert not any(f"S{n}" in prompt for n in range(5) for prompt in prompts)


def test_a_range_is_for_the_chosen_sheet_alone():
    book = workbook([["x", "y"], [1, 2], [3, 4], [5, 6]], Other=[["y"], [10], [20], [30]])
    also = saved("y\n100\n200\n300\n", "more.csv")
    sql = "select sum(y) from (from data union all from Other union all from more)"
    assert ask(book, sql=sql, range="B1:B3", also=also).answer == 666


def test_a_model_reads_past_titles_and_totals_and_takes_a_range():
    rows = "".join(f"{'ab'[n % 2]},{n},{2 * n}\n" for n in range(30))
    plain = saved(f"kind,x,y\n{rows}", "plain.csv")
    report = saved(f"Report\n\nkind,x,y\n,kg,\nTotal,435,870\n{rows}\nSource: us\n")
    model = TabThinkRegressor("fast", models="knn", n_jobs=1).fit(report, "y")
    expected = model.predict(plain).tolist()
    assert model.predict(report).tolist() == expected
    assert len(model.set_params(range="A1:B11").predict(plain)) == 10


def test_describe_shows_each_table_and_what_was_skipped():
    first, second = describe(CASES / "two_tables.xlsx").tables
    assert (first.rows, first.range, second.range, second.notes) == (
        3,
        "A1:B4",
        "A7:B10",
        ["Returns"],
    )
    assert [(c.name, c.type) for c in first.columns] == [("Product", "text"), ("Units", "integer")]
    shown = tabthink("describe", CASES / "subtotal.csv")
    assert "totals: 3 rows" in shown.out
    assert "set 3 rows of totals apart (lines 4, 7, 8)" in shown.out
    [table] = json.loads(tabthink("describe", CASES / "hidden.xlsx", "--json").out)["tables"]
    assert [column["withheld"] for column in table["columns"]] == [False, False, True]
    with pytest.raises(InputError, match="describe takes tables"):
        describe(Path(saved("A letter.", "a.txt")))


def test_a_doubted_total_warns_unless_it_is_asked_for_by_its_label():
    file = saved("firm,price\nNorth,5.1\nSouth,7.3\nEast,6.6\nTotal,6.0\n")
    assert ask(file, sql="select price from data where firm = 'Total'").warnings == []
    assert "may be a total" in ask(file, sql="select avg(price) from data").warnings[0]


def test_a_row_under_no_heading_is_not_unknown():
    file = saved("item,n\nrent,7\nNorth:,\nx,1\nSouth:,\ny,2\n")
    answer = ask(file, sql="select sum(n) from data where section <> 'North'")
    assert (answer.answer, answer.warnings) == (9, [])


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    rows = [["item", "clerk", "debit", "credit"], ["French fries", "Ann Lee", 5, "n/a"]]
    rows += [["Aged 2 to 8 years", None, None, 3], ["Aged 9 to 18 years", "Bo Tan", 7, 1]]
    book = workbook(rows, name=str(tmp_path_factory.mktemp("ledger") / "t.xlsx"))
    with open_source(GivenSource(Path(book)), lambda _: None).content as tables:
        yield tables


@pytest.mark.parametrize(
    ("sql", "question", "warns"),
    [
        ("select sum(debit) from data", None, False),
        ("select count(*) from data where clerk = 'Bo Tan'", None, False),
        ("select sum(credit) from data", None, True),
        ("select avg(debit) from data", None, True),
        ("select sum(debit + _row) from data", None, True),
        ("select count(*) from data where clerk <> 'Bo Tan'", None, True),
        ("select count(*) from data where clerk not like 'B%'", None, True),
        ("select debit from data where item = 'French fries'", "What do fries cost?", False),
        ("select credit from data where item = 'Aged 2 to 8 years'", "Those aged 2 to 8?", False),
        ("select credit from data where item = 'Aged 2 to 8 years'", "Those aged 2 to 5?", True),
        ("select debit from data where item = 'French fries'", "What does tea cost?", True),
        ("select debit from data where clerk = 'Ann Lee'", "What of Joe Lee?", True),
    ],
)
def test_blanks_and_a_sheets_own_labels_warn_only_if_they_may_mislead(ledger, sql, question, warns):
    assert bool(findings(ledger, ledger.run_sql(sql), question)["warnings"]) == warns


def test_a_query_of_one_block_is_told_of_the_others():
    answer = ask(CASES / "two_tables.xlsx", sql='select sum("Units") from data')
    assert answer.reading == (
        "Read 1 table: two_tables (3 rows). "
        "The file also has two_tables_2, which the query does not use."
    )


def test_a_last_row_with_no_label_stays_if_it_only_comes_near_the_sum():
    rows = "shop,amount\nNorth,1234.5\nSouth,1224653.572\n,1227115.177\n"
    Path("near.csv").write_text(rows)
    assert ask("near.csv", sql="select count(*) from data").answer == 3
