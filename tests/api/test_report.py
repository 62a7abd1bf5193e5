import re
import tomllib
from base64 import b64decode
from datetime import datetime
from pathlib import Path
from zipfile import ZipFile

import pytest
from python_calamine import CalamineWorkbook

from support.llm_server import LLMServer
from support.query_llm import Reader, request, where
from support.tables import tabthink
from tabthink import InputError, ask, report

SALES = """\
day,shop,amount,clerk
2024-01-01,North,1000.50,Ada
2024-02-01,=1+1,5.25,Bo
2024-03-01,<script>,7.00,Cy
"""
BY_DAY = "SELECT day, shop, amount FROM data ORDER BY day"
REQUESTS = {
    "By day?": {"request": {"do": "sql", "sql": BY_DAY}},
    "Which sold little?": request("list", where("amount", "<", 6)),
    "This year?": {
        "request": {"do": "sql", "sql": "SELECT count(*) FROM data WHERE day >= '2024-01-01'"}
    },
    "And next year?": {"request": {"do": "unanswerable", "reason": "There is no forecast."}},
}


@pytest.fixture(autouse=True)
def sales():
    Path("may.csv").write_text(SALES)


def test_a_report_is_saved_and_replayed_with_no_llm_and_a_lost_column_fails_alone():
    with LLMServer(Reader(REQUESTS)) as server:
        options = {"llm": server.llm(), "today": "2024-06-01", "table_tokens": 0}
        report("may.csv", list(REQUESTS), out="may.html", save="r.toml", **options)
    page = Path("may.html").read_text()
    assert all(text in page for text in ("1,000.50", "Feb 2024", "&lt;script&gt;", "no forecast"))
    assert page.count("<img") == 1
    assert not re.search(
        r"<script|Ada|Bo\b|(src|href)=\"(?!data:)", re.sub('base64,[^"]*', "", page)
    )
    assert tomllib.loads(Path("r.toml").read_text())["question"][0]["sql"] == BY_DAY

    Path("june.csv").write_text(SALES.replace("amount", "total"))
    words = "report", "june.csv", "--questions", "r.toml", "--out", "june.html", "--json"
    replayed = tabthink(*words, "--today", "2025-06-01", status=3).json
    assert replayed["failed"] == ["By day?", "Which sold little?"]
    assert "amount" in replayed["answers"][0]["reason"]
    assert replayed["answers"][2]["answer"] == 3
    assert "were written for 2024-06-01" in Path("june.html").read_text()


def test_a_workbook_has_a_sheet_for_each_question_with_real_values_and_no_formula():
    Path("r.toml").write_text(f'[[question]]\nquestion = "=By day: [all]?"\nsql = "{BY_DAY}"\n' * 2)
    tabthink("report", "may.csv", "--questions", "r.toml", "--out", "r.xlsx")
    book = CalamineWorkbook.from_path("r.xlsx")
    assert book.sheet_names == ["1 =By day all", "2 =By day all"]
    rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert rows[4] == [datetime(2024, 2, 1).date(), "=1+1", 5.25]
    assert b"<f>" not in ZipFile("r.xlsx").read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("[[question]\n", {}, "not valid TOML.*line 1"),
        ('[[question]]\nquestion = "Q"\nsqll = "x"', {}, "question 1 sqll"),
        ('format = 9\n[[question]]\nquestion = "Q"', {}, "Upgrade"),
        ('[[question]]\nquestion = "Q"', {}, "no SQL yet"),
        ('[[question]]\nquestion = "Q"\nsql = "FROM data"', {"save": "old.toml"}, "would be lost"),
        ("", {"out": "r.pdf"}, "must end in .html or .xlsx"),
    ],
)
def test_a_faulty_review_is_refused_with_its_cause(content, options, message):
    Path("r.toml").write_text(content)
    Path("old.toml").write_text("mine")
    with pytest.raises(InputError, match=message):
        report("may.csv", "r.toml", **{"out": "r.html"} | options)
    assert Path("old.toml").read_text() == "mine"


def test_ask_draws_a_chart_or_says_why_not_and_shows_a_table_in_a_notebook():
    answer = ask("may.csv", sql="SELECT shop, amount FROM data", out="a.png")
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert re.search("<th[^>]*>Amount</th>.*&lt;script", answer._repr_html_(), re.DOTALL)
    with pytest.raises(InputError, match=r"No chart suits the answer \(3\)"):
        ask("may.csv", sql="SELECT count(*) FROM data", out="b.svg")


def test_a_replay_dates_an_assumption_that_holds_a_number_and_charts_what_is_ranked():
    Path("r.toml").write_text(
        '[[question]]\nquestion = "Losses?"\nassumptions = ["Now is May 2024.", "All shops."]\n'
        'sql = "SELECT shop, amount, -amount AS loss FROM data ORDER BY 3"\n'
    )
    (answer,) = report("may.csv", "r.toml", out="may.html").answers
    assert answer.assumptions == ["When the query was written: Now is May 2024.", "All shops."]
    chart = b64decode(re.search('base64,([^"]*)', Path("may.html").read_text())[1]).decode()
    assert (">Loss<" in chart, ">Amount<" in chart) == (True, False)


def test_labels_that_the_font_lacks_stay_text_in_an_svg_and_stop_a_png(recwarn):
    sql = "SELECT '店' || shop AS shop, amount FROM data"
    ask("may.csv", sql=sql, out="a.svg")
    assert "店North" in Path("a.svg").read_text(encoding="utf-8")
    assert not [each for each in recwarn if "Glyph" in str(each.message)]
    with pytest.raises(InputError, match=r"a\.png was not written.*An \.svg shows any script"):
        ask("may.csv", sql=sql, out="a.png")
    assert not Path("a.png").exists()


def test_a_replay_names_the_column_that_a_stray_word_has_made_text():
    Path("june.csv").write_text(SALES.replace("5.25", "about 5"))
    Path("r.toml").write_text('[[question]]\nquestion = "Q"\nsql = "SELECT 2 * amount FROM data"')
    replayed = tabthink("report", "june.csv", "--questions", "r.toml", "--out", "r.html", status=3)
    assert re.search("'amount' is text.*amount_number", replayed.out, re.DOTALL)
