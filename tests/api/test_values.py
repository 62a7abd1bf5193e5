"""Percentages, units, durations and dates in questions: right, or refused with the way out."""

import re
from datetime import date, time, timedelta
from pathlib import Path

import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from support.llm_server import LLMServer
from support.query_llm import Reader, request, where
from support.tables import tabthink
from tabthink import InputError, ask
from tabthink.graph.ask.given import GivenSource
from tabthink.graph.ask.sources import open_source
from tabthink.store.schema.typed import typed_columns
from tabthink.store.tables.source import open_table
from tabthink.tools.sql.guard import SqlError
from tabthink.views import formatting
from tabthink.views.explanations import headline

FILES = {
    "hours": "name,worked\na,8:30\nb,7:45\nc,10:00\n",
    "loans": "loan,rate\nA,7.5%\nB,3.1%\nC,12.0%\n",
    "percent_all": "shop,amount,rate\na,100,10%\nb,200,20%\n",
    "percent": "shop,rate\na,12%\nb,0.12\nc,15%\nd,0.5\n",
    "points": "shop,rate\na,12%\nb,12\n",
    "suffix": "firm,revenue\na,1.2M\nb,3k\nc,900\nd,2.5M\n",
    "units": "item,weight\na,5 kg\nb,500 g\nc,2 kg\nd,3 kg\ne,1 kg\n",
    "currency": "item,price\na,$10\nb,€20\nc,¥3000\nd,£5\ne,USD 2.50\n",
    "year2": "name,born\na,13/02/55\nb,14/03/85\nc,15/04/62\n",
    "offsets": "id,paid,amount\n1,2024-02-01T00:00:00+01:00,100\n2,2024-01-15T00:00:00+01:00,1\n",
    "money": "k,amount\na,0.10\na,0.20\na,-0.30\nb,1.005\nc,2.675\n",
    "undated": "k,day\na,01/02/2024\nb,03/04/2024\n",
    "marks": "k,x,y\na,1,F\nb,F,2\nc,3,4\n",
}


def workbook(name, rows, formats, merged=None):
    with xlsxwriter.Workbook(name) as book:
        sheet = book.add_worksheet()
        if merged:
            sheet.merge_range(merged, "")
        styles = {"ABC".index(c): book.add_format({"num_format": f}) for c, f in formats.items()}
        for at, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(at, column, cell, styles.get(column))
    return name


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """One set, so that one process runs every query."""
    folder = tmp_path_factory.mktemp("values")
    for name, text in FILES.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    loans = [("loan", "rate"), ("A", 0.075), ("B", 0.031), ("C", 0.12)]
    workbook(folder / "book.xlsx", loans, {"B": "0.0%"})
    shifts = [("name", "worked", "start"), ("a", timedelta(hours=37.5), time(8, 30))]
    shifts += [("b", timedelta(hours=8.25), time(9)), ("c", timedelta(hours=41.5), time(22))]
    workbook(folder / "shifts.xlsx", shifts, {"B": "[h]:mm", "C": "h:mm"})
    given = GivenSource({path.stem: path for path in folder.iterdir()})
    with open_source(given, lambda _: None).content as tables:
        yield tables


@pytest.mark.parametrize(
    ("sql", "answer"),
    [
        ("select avg(worked), sum(worked) from shifts", [["29:05", "87:15"]]),
        ("select avg(start), max(start_seconds) from shifts", [["13:10", 79_200]]),
        ("select sum(worked_number) from hours", 26.25),
        ("select rate from loans", [0.075, 0.031, 0.12]),
        ("select rate from book", [0.075, 0.031, 0.12]),
        ("select sum(amount * rate) from percent_all", 50),
        ('select avg(rate) from "percent"', 0.2225),
        ("select sum(revenue), arg_max(firm, revenue) from suffix", [[3_703_900, "d"]]),
        ("select sum(weight) from units", 11.5),
        ("select count(price) from currency", 5),
        ("select price from currency where item < 'c'", ["$10", "€20"]),
        ("select sum(price_number) from currency where price_unit = '$'", 12.5),
        (
            "select sum(price_number) from currency group by price_unit order by min(item)",
            [12.5, 20, 3000, 5],
        ),
        ("select sum(price_number * case price_unit when '€' then 2 else 0 end) from currency", 40),
        ("select name from year2 order by born limit 1", "a"),
        ("select sum(amount) from offsets where month(paid) = 2", 100),
        ("select month(min(paid_utc)), day(max(paid_utc)) from offsets", [[1, 31]]),
        ("select sum(amount) from money where k = 'a'", 0),
        ("select round(amount, 2) from money where k = 'c'", 2.68),
        ("select day from undated where k = 'a'", "01/02/2024"),
    ],
)
def test_a_value_means_what_its_writer_meant(tables, sql, answer):
    assert tables.run_sql(sql).answer == answer


MIXED = r"line 3, column 'price': '€20' cannot be converted to the unit of '\$10'.*by price_unit"


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select sum(price) from currency", MIXED),
        ("select avg(price_number) from currency where price_unit <> '$'", MIXED),
        ("select item from currency where price_number > 100", MIXED),
        ("select item, price_number from currency order by 2 limit 1", MIXED),
        ("select sum(p) from (select price_number as p from currency)", MIXED),
        (
            "select sum(s) from (select sum(price_number) s from currency group by price_unit)",
            MIXED,
        ),
        ("select avg(rate_number) from points", "line 3, column 'rate': '12' cannot be converted"),
        ("select sum(worked_seconds) from hours", "line 2.*'8:30' could be hours.*clock='hours'"),
        ("select max(day) from undated", "line 2.*date_order='dmy'"),
    ],
)
def test_a_calculation_with_a_doubtful_value_is_refused(tables, sql, reason):
    with pytest.raises(SqlError, match=reason):
        tables.run_sql(sql)


def test_durations_are_shown_in_hours_under_their_own_name(tables):
    frame = tables.run_sql("select avg(worked), sum(worked) from shifts").frame
    shown = {name: formatting.value(value) for name, value in frame.row(0, named=True).items()}
    assert shown == {"avg(worked)": "29:05", "sum(worked)": "87:15"}


def test_the_clock_option_settles_what_the_first_part_counts():
    Path("t.csv").write_text(FILES["hours"])
    sql = "select sum(worked_seconds) from data"
    with pytest.raises(InputError, match="could be hours or minutes"):
        ask("t.csv", sql=sql)
    assert ask("t.csv", sql=sql, clock="hours").answer == 26.25 * 3600


def test_an_answer_warns_only_of_the_columns_that_it_uses():
    rows = [f"0{n}.txt\t1,23{n}\t{n}" for n in range(3)] + ["receipt.pdf\t1,234\tRet"]
    Path("t.tsv").write_text("\n".join(["source\tn\tplace", *rows]))
    assert ask("t.tsv", sql="select source, place from data").warnings == []
    (warning,) = ask("t.tsv", sql="select sum(n) from data").warnings
    assert "'1,230' could be 1230 or 1.23" in warning


@pytest.fixture
def server():
    with LLMServer(Reader()) as server:
        yield server


def test_an_update_writes_values_as_the_file_does(server):
    head = "name,rate,weight,revenue,worked,zip,born,paid\n"
    other = "b,3.1%,500 g,$900,08:15:00,00210,14/03/85,2024-01-15T09:00:00-01:00\n"
    Path("t.csv").write_text(
        f"{head}a,7.5%,5 kg,$1.2M,29:05:00,00501,13/02/55,2024-02-01T00:00:00+01:00\n{other}"
    )
    values = {"rate": 0.08, "weight": "250 g", "revenue": "$2M", "worked": "30:00", "zip": 77}
    values |= {"born": "1925-05-04", "paid": "2024-03-01 10:30"}
    changes = [{"column": name, "value": value} for name, value in values.items()]
    server.script.requests["Change a."] = request("update", where("name", "=", "a"), set=changes)
    ask("t.csv", "Change a.", llm=server.llm(), out="new.csv")
    changed = "a,8%,0.25 kg,$2000000,30:00:00,00077,04/05/1925,2024-03-01T10:30:00+01:00\n"
    assert Path("new.csv").read_text() == head + changed + other


def test_a_deletion_keeps_a_merged_value_in_the_rows_that_stay(server):
    rows = [("site", "item", "worked"), ("Leeds", "rope", timedelta(hours=1))]
    rows += [(None, "net", timedelta(hours=30)), ("York", "oar", timedelta(hours=2))]
    workbook("t.xlsx", rows, {"C": "[h]:mm"}, "A2:A3")
    server.script.requests["No rope."] = request("deletion", where("item", "=", "rope"))
    ask("t.xlsx", "No rope.", llm=server.llm(), out="new.csv")
    assert (
        Path("new.csv").read_text() == "site,item,worked\nLeeds,net,30:00:00\nYork,oar,02:00:00\n"
    )


def test_a_changed_workbook_has_real_values_in_their_formats_under_its_notes(server):
    head = "Loans\n\nname,rate,fee,worked,zip,due,weight\n"
    Path("t.csv").write_text(
        f"{head}a,7.5%,$1.50,29:05:00,00501,2024-02-01,5 kg\n"
        "b,n/a,$9,08:15:00,00210,2024-03-01,1 g\n"
    )
    change = request("update", where("name", "=", "a"), set=[{"column": "rate", "value": "8%"}])
    server.script.requests["Change a."] = change
    ask("t.csv", "Change a.", llm=server.llm(), out="new.xlsx")
    assert CalamineWorkbook.from_path("new.xlsx").get_sheet_by_index(0).to_python()[3:] == [
        ["a", 0.08, 1.5, timedelta(hours=29, minutes=5), "00501", date(2024, 2, 1), "5 kg"],
        ["b", "n/a", 9, timedelta(hours=8.25), "00210", date(2024, 3, 1), "1 g"],
    ]
    again = ask("new.xlsx", sql="from data")
    assert again.table_notes == ["Loans"]
    assert [again.rows[0][name] for name in ("rate", "fee")] == ["8%", "$1.5"]


@pytest.mark.parametrize(
    ("shown", "is_percentage"),
    [
        ("rate", True),
        ("round(avg(rate), 3)", True),
        ("max(rate) - min(rate)", True),
        ("sum(amount * rate) / sum(amount)", True),
        ("sum(rate) * 1.0 / count(*)", True),
        ("avg(case when amount > 100 then rate end)", True),
        ("coalesce(rate, 0)", True),
        ("(select max(rate) from percent_all)", True),
        ("amount", False),
        ("sum(amount * rate)", False),
        ("100 * rate", False),
        ("max(rate) / min(rate)", False),
        ("count(rate)", False),
        ("arg_max(amount, rate)", False),
        ("case when rate > 0.1 then 1 else 0 end", False),
        ("cast(rate as text)", False),
    ],
)
def test_a_result_is_a_percentage_only_if_its_arithmetic_keeps_one(tables, shown, is_percentage):
    inner = f"select {shown} as x from percent_all"
    for sql in inner, f"with t as ({inner}) from t":
        assert tables.run_sql(sql).percentages == ("x",) * is_percentage, sql


def test_percentages_are_shown_as_written_and_kept_as_fractions(server):
    Path("t.csv").write_text(FILES["loans"])
    shown = tabthink("ask", "t.csv", "--sql", "select loan, rate as r from data", "--out", "r.xlsx")
    assert re.search(r"B +3\.1%", shown.out.partition("Status")[0])
    assert ask("r.xlsx", sql="from data").rows[1] == {"loan": "B", "r": "3.1%"}
    server.script.requests["Most?"] = request("maximum", column="rate")
    answer = ask("t.csv", "Most?", llm=server.llm())
    assert (answer.answer, headline(answer)) == (0.12, "12%")
    assert ">12%<" in answer._repr_html_()


@pytest.mark.parametrize(
    ("sql", "warns"),
    [
        ("select x_number from marks where k = 'a'", False),
        (
            "select sum(x_number) filter (k = 'a') - max(x_number) filter (k = 'c') from marks",
            False,
        ),
        ("select k from marks where k in ('a', 'c') order by x_number limit 1", False),
        ("select x_number from marks where k = 'b'", True),
        ("select k from marks order by x_number desc nulls last limit 1", True),
        ("select sum(case when k < 'c' then x_number end) from marks", True),
        ("select (select min(x_number) + min(y_number) from marks) from loans limit 1", True),
    ],
)
def test_cells_that_are_no_numbers_warn_once_and_only_where_they_could_count(tables, sql, warns):
    assert len(tables.run_sql(sql).warnings) == warns


@pytest.mark.parametrize(
    "text",
    ["k\tn\na\t1,836\nb\t846\n", "Number of farms by county\n\nk\tn\na\t1,836\nb\t2,100\n"],
)
def test_a_comma_that_plainly_marks_thousands_needs_no_warning(text):
    Path("t.tsv").write_text(text)
    answer = ask("t.tsv", sql="select max(n) from data where k = 'a'")
    assert (answer.answer, answer.warnings) == (1836, [])


def test_text_with_three_decimals_is_doubted_in_a_workbook_and_a_number_is_not():
    workbook("t.xlsx", [("k", "text", "number"), ("a", "1.288", 1.288), ("b", "1.300", 2.125)], {})
    heard = []
    typed_columns(open_table("t.xlsx").read(), heard.append)
    assert [(notice.column, notice.level) for notice in heard] == [("text", "warning")]


def test_one_cause_gives_one_warning():
    Path("t.tsv").write_text("k\tlat\tlon\na\t48,137\t11,575\nb\t52,520\t13,405\n")
    [warning] = ask("t.tsv", sql="select lat, lon from data").warnings
    assert warning.endswith("The same goes for 'lon'.")
