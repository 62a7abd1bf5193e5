import csv
import datetime as dt
import io
import re
import zipfile
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.reading import Heard, saved, table, workbook
from tabthink.store.base.errors import InputError
from tabthink.store.files import stream
from tabthink.store.tables.catalog import open_tables
from tabthink.store.tables.formats import delimited
from tabthink.store.tables.options import ReadOptions
from tabthink.store.tables.source import open_table

BOLD, INDENT = {"bold": True}, {"indent": 1}


def sheet(rows, heard=None, **looks):
    return open_table(workbook(rows, **looks), listener=Heard() if heard is None else heard).read()


def tables(content):
    found = open_tables(saved(content), listener=Heard())
    return [(named.source.columns, named.source.count()) for named in found.values()]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("d,2023,,2024,\n,u,c,u,c", ["d", "2023 u", "2023 c", "2024 u", "2024 c"]),
        (",2023,,2024,\nd,u,c,u,c", ["d", "2023 u", "2023 c", "2024 u", "2024 c"]),
        ("d,In,,Out,\n,2023,2024,2023,2024", ["d", "In 2023", "In 2024", "Out 2023", "Out 2024"]),
        (",A,,,\n,x,,y,\n,u,c,u,c", ["label", "A x u", "A x c", "A y u", "A y c"]),
        ("d,Quarter,,,\n,1,2,3,4", ["d", "Quarter 1", "Quarter 2", "Quarter 3", "Quarter 4"]),
        ("d,a,b,c,e\n,kg,(m),%,EUR", ["d", "a", "b", "c", "e"]),
        ("d,a,b,c,e\n,-,$,-,$", ["d", "a", "b", "c", "e"]),
        ("d,a,b,c,e\n,-,,,", ["d", "a", "b", "c", "e"]),
        ("By: Ann,,,On: Monday,\nd,a,b,c,e", ["d", "a", "b", "c", "e"]),
        ("Site,Wick\nZone,UTC\nView,Day\nd,a,b,c,e", ["d", "a", "b", "c", "e"]),
    ],
)
def test_a_header_of_several_rows_gives_one_name_a_column(header, names):
    heard = Heard()
    raw = table(f"{header}\nLeeds,10,17,11,19\nWick,20,27,22,29\n", heard)
    assert (raw.frame.columns, len(raw), heard.warnings) == (names, 2, "")


@pytest.mark.parametrize(
    "row", ["Al,absent,ill", ",unknown,n/a", "Al,2020,2021", "Al,9 (1.2),8 (1.1)", "Al,,", ",5,6"]
)
@pytest.mark.parametrize("gap", ["", "\n"])
def test_an_odd_first_row_of_data_is_no_header(row, gap):
    heard = Heard()
    raw = table(f"name,x,y\n{gap}{row}\nBo,1,2\nCy,3,5\nDi,7,9\n", heard)
    if gap and "absent" in row:  # This is how a header stands under a wide title.
        assert "If the table starts there, range= picks" in heard.warnings
    else:
        assert (raw.frame.columns, len(raw)) == (["name", "x", "y"], 4)


@pytest.mark.parametrize(
    ("content", "found"),
    [
        ("a,n\nx,1\ny,2\n\nb,m,k\nz,3,4\nw,5,6\n", [(["a", "n"], 2), (["b", "m", "k"], 2)]),
        (
            "a,n,k\nx,1,1\ny,2,2\n\nCodes\nb,c\nz,zed\nw,wed\n",
            [(["a", "n", "k"], 2), (["b", "c"], 2)],
        ),
        ("a,n\nx,1\n\ny,2\n\nb,m\nz,3\nw,5\n", [(["a", "n"], 2), (["b", "m"], 2)]),
        ("a,n,b,n\nx,1,p,2\ny,2,q,4\nz,5,Total,6\nTotal,8,,\n", [(["a", "n"], 3), (["b", "n"], 2)]),
        ("a,n,b,n\nx,1,p,2\ny,2,q,4\n", [(["a", "n", "b", "n_2"], 2)]),
        ("a,n,,a,m\nx,1,,z,3\ny,2,,w,4\n", [(["a", "n"], 2), (["a", "m"], 2)]),
        ("a,n,,b,m\nx,1,,z,3\ny,2,,w,4\n,,,v,9\n", [(["a", "n"], 2), (["b", "m"], 3)]),
        ("a,n,,k,m\nx,1,,5,3\ny,2,,6,4\n", [(["a", "n", "column_3", "k", "m"], 2)]),
        ("a,n\nx,1\ny,2\n\nz,3\n\nw,unknown\nv,5\n", [(["a", "n"], 5)]),
        ("a,n\n\nx,1\n\ny,absent\n\nz,3\n", [(["a", "n"], 3)]),
        ("Sales\na,n\nx,1\ny,2\n\na,n\nz,4\n", [(["a", "n"], 3)]),
        ("Sales\na,n\nx,1\ny,2\n\nSales\na,n\nz,4\n", [(["a", "n"], 3)]),
        ("a,n\nx,1\ny,2\n\nPage 2\na,n\nz,4\n", [(["a", "n"], 3)]),
        ("a,b\nx,p\ny,q\n\nz,r\nw,s\n", [(["a", "b"], 4)]),
    ],
)
def test_each_block_is_a_table_and_a_mere_gap_parts_nothing(content, found):
    assert tables(content) == found


def test_a_model_is_told_of_the_other_tables_and_can_pick_one():
    heard, content = Heard(), "a,n\nx,1\ny,2\n\nb,m\nz,3\nw,5\n"
    assert table(content, heard).frame.columns == ["a", "n"]
    assert "holds 2 tables, which start at A1, A5" in heard.warnings
    for name in "2", "t_2":
        assert table(content, table=name).frame.columns == ["b", "m"]
    assert table(content, table="t").frame.columns == ["a", "n"]
    with pytest.raises(InputError, match="from 1 to 2"):
        table(content, table="3")


@pytest.mark.parametrize(
    "body",
    [
        "North\nx,1\ny,2\nSouth\nx,3\ny,5\n",
        "North:,\nx,1\nw,2\nSouth:,\nz,3\ny,5\n",
        "North,\nx,1\nw,2\n\nSouth,\nz,3\ny,5\n",
        "North,\nx,1\nw,2\nTotal,3\nSouth,\nz,3\ny,5\nTotal,8\n",
    ],
)
def test_headings_are_carried_down(body):
    heard = Heard()
    raw = table(f"item,n\n{body}", heard)
    assert raw.frame["section"].to_list() == ["North", "North", "South", "South"]
    assert (raw.frame["n"].to_list(), heard.warnings) == (list("1235"), "")


def test_rows_that_only_lack_their_values_are_no_headings():
    raw = table("land,x,y\nAden,,\nBali,1,2\nChad,,\nCuba,3,5\nFiji,6,9\n")
    assert (raw.frame.width, len(raw)) == (3, 5)


def test_looks_make_a_heading_and_indents_a_level():
    rows = [
        ["item", "n"],
        ["Costs"],
        ["Staff", 3],
        ["pay", 1],
        ["tax", 2],
        ["Rent", 7],
        ["Other"],
        ["Tea", 9],
    ]
    source = open_table(
        workbook(rows, formats={"A2": BOLD, "A4": INDENT, "A5": INDENT, "A7": BOLD})
    )
    assert source.read().frame.rows() == [
        ("Costs", "Staff", "pay", 1),
        ("Costs", "Staff", "tax", 2),
        ("Costs", None, "Rent", 7),
        ("Other", None, "Tea", 9),
    ]
    assert source.totals().frame.rows() == [("Costs", None, "Staff", 3)]


@pytest.mark.parametrize(
    ("head", "first", "second"),
    [
        ("k,x,y\n,2004,", "2004", "2015"),
        ("k,2004,\n,x,y", "2004", "2015"),
        ("k,x,y\n,percent,", "percent", "number"),
        (",Men,\nk,x,y", "Men", "Women"),
    ],
)
def test_a_heading_over_the_numbers_is_carried_down_even_from_the_header(head, first, second):
    body = "all,9,8\nAge:,,\nyoung,1,2\nold,3,5\n"
    raw = table(f"{head}\n{body},{second},\n{body}")
    assert raw.frame.columns == ["section", "subsection", "k", "x", "y"]
    assert raw.frame["section"].to_list() == [first] * 3 + [second] * 3
    assert raw.frame["subsection"].to_list() == [None, "Age", "Age"] * 2


@pytest.mark.parametrize(("last", "merges"), [(7, ["A1:B1"]), ("tall", ["A1:B1", "C1:D1"])])
def test_a_merged_group_heads_the_names_under_it(last, merges):
    extra = len(merges) - 1
    rows = [["Who", None, "Is"], ["first", "last", "size", *["hair"] * extra]]
    rows += [[first, "Lee", last, *["red"] * extra] for first in ("Al", "Bo")]
    assert sheet(rows, merges=merges).frame.columns[:3] == ["Who first", "Who last", "Is size"]


def test_a_first_row_that_may_name_the_numbers_is_doubted():
    heard, content = Heard(), "Details,Values\nloan,rate\nA,7\nB,3\nC,12\n"
    assert (len(table(content, heard)), heard[0].lines) == (4, (2,))
    assert "add header_rows=2" in heard.warnings
    assert table(content, header_rows=2).frame.columns == ["Details loan", "Values rate"]


def test_a_note_between_the_rows_is_no_row():
    raw = table("k,n\na,1\nb,2\nNote: c is new\nc,5\nd,9\n")
    assert (len(raw), raw.layout.notes) == (4, ["Note: c is new"])


def test_a_last_sentence_is_a_footnote_only_under_cells_that_are_no_sentences():
    last = "Order more paint for the hall"
    raw = table(f"task,hours\nPaint,1\nSand,2\nWash,5\n{last},\n")
    assert (len(raw), raw.layout.notes) == (3, [last])
    tasks = "Call the bank about the loan,1\nBook a hall for May,2\nSend out the invoices,5\n"
    assert table(f"task,hours\n{tasks}{last},\n").frame["task"][-1] == last


def test_one_word_among_numbers_after_a_gap_parts_a_table_only_with_a_warning():
    heard = Heard()
    table("name,team,pay\nAl,Sales,1\nBo,Sales,2\n\nCy,Legal,waived\nDi,Post,4\nEd,Post,7\n", heard)
    assert "line 5 was read as the header of another table" in heard.warnings


def test_a_name_that_starts_with_total_is_not_set_apart_in_silence():
    heard = Heard()
    table("shop,sales\nA,10\nB,20\nTotal Fitness,30\nD,7\n", heard)
    assert "line 4 was set apart as a total, but" in heard.warnings


def test_a_form_loses_no_box_to_a_header():
    rows = [["Project", "Oak", None, "Code", "B7"], ["Aim", "Plant trees"]]
    rows += [["Lead", None, "Ann", "Phone", 5501], ["Total", "Cost", None, None, 90]]
    merges, heard = ["B1:C1", "B2:E2", "A3:B3", "B4:D4"], Heard()
    raw = sheet(rows, heard, merges=merges)
    assert (raw.frame["column_1"].to_list(), heard.warnings) == ([row[0] for row in rows], "")


def test_a_name_that_is_merged_over_two_columns_is_no_repeated_name():
    heard = Heard()
    rows = [
        ["when", None, "item", None, "n"],
        ["Q1", "Jan", "a", None, 1],
        ["Q1", "Feb", "b", None, 2],
    ]
    raw = sheet(rows, heard, merges=["A1:B1", "C1:D1"])
    assert (raw.frame.columns, heard.warnings) == (["when", "when_2", "item", "n"], "")


def test_a_label_written_once_is_carried_down_only_where_groups_show():
    grouped = table("depot,item,n\nLeeds,rope,1\n,nets,2\n,oars,4\nTruro,rope,5\n,nets,7\n")
    assert grouped.frame["depot"].to_list() == ["Leeds"] * 3 + ["Truro"] * 2
    gapped = table("name,sex,n\nAl,m,1\n,m,2\n,f,4\nBo,f,5\n,f,7\n")
    assert gapped.frame["name"].null_count() == 3


def test_a_merged_label_fills_its_rows_and_a_merged_amount_counts_once():
    rows = [["item", "year", "freight"], ["a", 2023, 5], ["b"], ["c", 2024, 7]]
    heard = Heard()
    raw = sheet(rows, heard, merges=["B2:B3", "C2:C3"])
    assert raw.frame.rows() == [("a", 2023, 5), ("b", 2023, None), ("c", 2024, 7)]
    assert [notice.column for notice in heard if notice.level == "warning"] == ["freight"]


@pytest.mark.parametrize(
    ("body", "totals"),
    [
        ("Total,6\na,1\nb,2\nc,3\nTotal,15\nd,4\ne,5\nf,6\nGrand total,21", [2, 6, 10]),
        ("All,10\na,1\nb,2\nSubtotal,3\nc,3\nd,4\nSubtotal,7", [2, 5, 8]),
        ("a,1\nb,2\nNord Ergebnis,3\nc,7\nSüd Ergebnis,7\nИтого,10", [4, 6, 7]),
        ("a,33\nb,33\nc,33\n合计,100", [5]),
        ("a,1\nb,2\nc,6\nTotal,9\nAverage,3\nMax,6", [5, 6, 7]),
        ('a,"1.000,5"\nb,"2,5"\nc,7\nSumme,"1.010,0"', [5]),
        ("a,-4\nb,9\nc,2\nTotal,7", [5]),
        ("Up,1\nMax,7\nTotal Recall,4\nAll Is Lost,9\nHer,2", []),
        ("Good,9\nAverage,5\nPoor,1", []),
        ("\n".join(f"{'Total' if n % 3 == 2 else 'Eni'},{n * n % 7 + 1}" for n in range(60)), []),
    ],
)
def test_totals_are_set_apart_wherever_they_stand(body, totals):
    heard = Heard()
    source = open_table(saved(f"name,n\n{body}\n"), listener=heard)
    assert source.totals().lines.tolist() == totals
    assert (source.count(), heard.warnings) == (body.count("\n") + 1 - len(totals), "")


def test_a_total_that_cannot_add_up_is_known_by_its_column_or_its_looks():
    rows = "North,5.1\nSouth,7.3\nEast,6.6\nTotal,6.0\n"
    assert len(table(f"region,jobless rate\n{rows}")) == 3
    heard = Heard()
    assert len(table(f"firm,price\n{rows}", heard)) == 4
    assert [notice.lines for notice in heard] == [(5,)]
    assert len(table(f"firm,price\n{rows}", totals="drop")) == 3
    cells = [["region", "price"], ["North", 5.1], ["South", 7.3], ["All regions", 6.0]]
    assert (len(sheet(cells)), len(sheet(cells, formats={"A4": BOLD}))) == (3, 2)


def test_a_formula_that_sums_its_column_is_a_total_whatever_its_label():
    raw = sheet([["shop", "n"], ["a", 1], ["b", 2], ["Us", "=SUM(B2:B3)"]])
    assert (raw.frame.rows(), raw.layout.faults) == ([("a", 1), ("b", 2)], {})


def test_a_row_under_the_total_of_all_is_doubted():
    heard = Heard()
    table("item,n\na,10\nb,20\nc,40\nTotal,70\nVAT,14\n", heard)
    assert "may be a total or a note (line 6)" in heard.warnings
    rows = "item,x,y,z\na,10,1,5\nb,20,2,5\nc,40,7,10\nTotal,70,10,20\n"
    assert [len(table(f"{rows}d,{last}\n")) for last in ("0.7,0.1,0.2", "7,3,1")] == [3, 4]


@pytest.mark.parametrize(
    ("options", "names", "rows"),
    [
        ({"range": "b2:c4"}, ["x", "y"], 2),
        ({"range": "A2:B"}, ["k", "x"], 3),
        ({"range": "A2:C5", "header_rows": 2}, ["k a", "x 1", "y 2"], 2),
        ({"range": "B3:C5", "header": False}, ["column_1", "column_2"], 3),
        ({"header_rows": 2}, ["Title k", "x", "y"], 3),
    ],
)
@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_table_can_be_placed_by_hand(options, names, rows, kind):
    cells = [["Title"], ["k", "x", "y"], ["a", 1, 2], ["b", 3, 4], ["c", 5, 9]]
    text = "\n".join(",".join(map(str, row)) for row in cells)
    path = workbook(cells) if kind == "xlsx" else saved(text)
    raw = open_table(path, ReadOptions(**options), Heard()).read()
    assert (raw.frame.columns, len(raw)) == (names, rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"range": "C3:A1"}, "top left and the bottom right"),
        ({"range": "4:9"}, "as in A4:H90"),
        ({"range": "H1:J9"}, "is empty in H1:J9"),
        ({"range": "A50:B60"}, "is empty in A50:B60"),
        ({"header_rows": -1}, "from 0 to 20"),
        ({"header_rows": 2, "header": False}, "contradicts"),
    ],
)
def test_a_place_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        table("a,b\n1,2\n", **options)


def test_a_range_is_refused_for_a_file_without_cells():
    with pytest.raises(InputError, match="range= is for a sheet or a CSV"):
        table('{"a": 1}\n', name="t.jsonl", range="A1:B2")


def test_a_number_is_spelled_with_what_its_format_means():
    codes = ["0.0%", '0.0"%"', "[$€-407]#,##0", "00000", "[h]:mm", "hh:mm", "yyyy-mm-dd"]
    values = [0.07, 7.5, -1.234, 501, 1.5, 0.25, dt.date(2024, 1, 31)]
    formats = {
        f"{letter}2": {"num_format": code} for letter, code in zip("ABCDEFG", codes, strict=True)
    }
    raw = sheet([list("abcdefg"), values], formats=formats)
    assert raw.frame.row(0) == (
        "7%",
        7.5,
        "-€1.2340",
        "00501",
        "36:00:00",
        "06:00:00",
        "2024-01-31",
    )


def test_cells_need_not_say_where_they_stand():
    path = workbook([["a", "b"], [1, 0.5], [2, 0.25]], formats={"B3": {"num_format": "0%"}})
    with zipfile.ZipFile(path) as old, zipfile.ZipFile("bare.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb' r="[A-Z]?\d"', b"", old.read(name)))
    assert open_table("bare.xlsx").read().frame["b"].to_list() == ["0.5", "25%"]


def test_a_short_row_that_is_left_out_anyway_spoils_nothing():
    raw = table("a,b,c,y\nx,1,2,no\nx,3,yes\nx,5,6,no\n")
    assert raw.cells("y").null_count() == 1
    assert raw.take(raw.cells("y").is_not_null().to_numpy()).cells("c").to_list() == ["2", "6"]
    with pytest.raises(InputError, match="line 3"):
        raw.cells("c")


GROUPS = st.lists(st.lists(st.integers(1, 999), min_size=2, max_size=30), min_size=2, max_size=6)


@settings(max_examples=12)
@given(GROUPS, st.booleans(), st.booleans(), st.sampled_from([64, 700]))
def test_a_report_gives_back_its_rows_in_blocks_of_any_size(groups, above, headed, size):
    rows, wanted = [["Report"], [], ["item", "n"]], []
    for number, amounts in enumerate(groups):
        own = [[f"item {at}", str(amount)] for at, amount in enumerate(amounts)]
        total = [["Total", sum(amounts)]]
        rows += [[f"Group {number}:"]] * headed + (total + own if above else own + total)
        wanted += [(*[f"Group {number}"] * headed, *row) for row in own]
    rows += [["Grand total", sum(map(sum, groups))], [], ["Source: us"], [], ["Stock"]]
    text = io.StringIO()
    csv.writer(text).writerows([*rows, ["part", "left"], ["bolts", 5], ["nuts", 7]])
    whole = table(text.getvalue())
    with patch.object(stream, "BLOCK_BYTES", size), patch.object(delimited, "_HEAD_ROWS", 40):
        streamed = table(text.getvalue())
    assert whole.frame.rows() == streamed.frame.rows() == wanted
    assert whole.layout.notes == streamed.layout.notes == ["Report", "Source: us"]


CELLS = st.sampled_from([None, None, "a", "b c", "Total", "kg", "x:", "#", 1, 2, 3, 2020, 2021])


@settings(max_examples=40)
@given(
    st.lists(st.lists(CELLS, max_size=5), max_size=9),
    st.sampled_from([[], ["A1:B1"], ["A1:A2", "B1:C1"], ["B3:C4"], ["A2:A4"]]),
)
def test_any_sheet_is_read_or_refused_but_never_crashes(rows, merges):
    try:
        for named in open_tables(workbook(rows, merges=merges), listener=Heard()).values():
            raw = named.source.read()
            assert raw.frame.shape == (len(raw.lines), len(named.source.columns))
            assert len(named.source.totals()) == raw.layout.totals
    except InputError:
        return
