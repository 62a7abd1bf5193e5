import gzip
import os
import threading
from pathlib import Path

import pytest

from support.reading import Heard, saved, table
from tabthink.store.base.errors import InputError
from tabthink.store.files import stream
from tabthink.store.tables.options import ReadOptions
from tabthink.store.tables.source import open_table

ROWS = [("Zoë", "1"), ("Al", "2")]


@pytest.mark.parametrize(
    "content",
    [
        "name,n\nZoë,1\nAl,2",
        "name;n\r\nZoë;1\r\nAl;2\r\n\r\n\r\n",
        "name\tn\rZoë\t1\rAl\t2\r",
        "name|n\nZoë|1\nAl|2\n\x1a",
        'name, n\n"Zoë", "1"\n  Al  , 2\n',
        '"name" ,"n" \n"Zoë" ,1\nAl,"2" \n',
        "sep=;\nname;n\nZoë;1\nAl;2\n",
        "name,n,,\nZoë,1,,\nAl,2,,\n",
        "name,n\nZoë,1,\nAl,2,\n",
        ",name,n\n,Zoë,1\n,Al,2\n",
        *("name,n\nZoë,1\nAl,2\n".encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")),
        gzip.compress("name,n\nZoë,1\nAl,2\n".encode("utf-16"), mtime=0),
    ],
)
def test_an_ordinary_file_reads_as_a_clean_one_without_a_word(content):
    heard = Heard()
    raw = table(content, heard)
    assert (raw.frame.columns, raw.frame.rows(), heard) == (["name", "n"], ROWS, [])


@pytest.mark.parametrize(
    ("content", "lines", "note"),
    [
        ("Report\n\nname,n\nZoë,1\nAl,2\n", [4, 5], "1 row above the header as notes (line 1)"),
        ("```\nname,n\nZoë,1\nAl,2\n```\n", [3, 4], "1 row above the header"),
        ("Report,\n,\nname,n\nZoë,1\nAl,2\n", [4, 5], "1 row above the header"),
        ("Source,Survey\n\nname,n\nZoë,1\nAl,2\n", [4, 5], "1 row above the header"),
        ("Sales, by name\nname;n\nZoë;1\nAl;2\n", [3, 4], "1 row above the header"),
        ("name,n\n\nZoë,1\n , \nAl,2\n", [3, 5], "2 rows with no values (lines 2, 4)"),
        ("name,n\nZoë,1\n,\nAl,2\n", [2, 4], "1 row with no values (line 3)"),
        ("name,n\nZoë,1\nname,n\nAl,2\n", [2, 4], "title where it is repeated (line 3)"),
        (
            "name,n\nZoë,1\nAl,2\nTotal,3\n",
            [2, 3],
            "1 row of totals apart (line 4)",
        ),
        (
            "name,n\nZoë,1\nAl,2\nTotal,3\nSource: ERP,\n",
            [2, 3],
            "under the table as notes (line 5)",
        ),
        ("name,n\nZoë,1\nAl,2\n\nAll names,3\nMean,1.5\n", [2, 3], "totals apart (lines 5, 6)"),
        ("name,n\nZoë,1\nAl,2\n,3\n", [2, 3], "totals apart (line 4)"),
        ("name,n\nZoë,1\nAl,2\n(2 rows)\n", [2, 3], "under the table as notes (line 4)"),
        ("# made 2024\nname,n\nZoë,1\n# seen\nAl,2\n", [3, 5], "as a comment (line 4)"),
        ("# by me, today\n# a, b, c\nname,n\nZoë,1\nAl,2\n", [4, 5], "2 rows above the header"),
    ],
)
def test_what_is_skipped_or_assumed_is_announced(content, lines, note):
    heard = Heard()
    raw = table(content, heard)
    assert (raw.frame.columns, raw.frame.rows()) == (["name", "n"], ROWS)
    assert raw.lines.tolist() == lines
    assert note in (heard.warnings if "comment" in note else heard.notes)


@pytest.mark.parametrize(
    ("content", "rows", "warning"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", 3, "fewer cells than the header (line 3)"),
        ("a,b,c\nx,y,z\nx,Lee, Jo,\nx,y,z\n", 3, "more cells than the header (line 3)"),
        ('a,b\n1,"x\n2,y\n3,z"\n4,w\n', 2, "runs over lines that look like rows (line 2)"),
        ("firm,n\nBP,5\nEni,2\nTotal,4\n", 3, "may be a total or a note (line 4)"),
        ("a,n\nx,3\ny,4\nMade by hand,\n", 3, "may be a total or a note (line 4)"),
        ("a,n\nx,1\n#y,2\nz,3\n", 3, "starting with # as data (line 3)"),
        ("n\n1\n\n2\n", 2, "may be missing values"),
        ("Ada,Paris,34\nBo,Rome,41\nCy,Oslo,29\n", 2, "add header=False"),
        ("Ada,2024-01-31\nBo,2024-02-01\n", 1, "looks like data"),
        ("Ada,Paris\nBo,Rome\nCy,Paris\n", 2, "looks like data"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n4.7,3.2,setosa\n", 2, "looks like data"),
    ],
)
def test_a_doubtful_row_gets_a_warning(content, rows, warning):
    heard = Heard()
    assert len(table(content, heard)) == rows
    assert warning in heard.warnings


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n", r"line 3: the row has 3 cells.*'5' in column 3"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "line 2: the row has 3 cells"),
        ('a,b\n"x\ny",2\n3,4,5\n6,7\n', "line 4: the row has 3 cells"),
        ('a,b\n1,2\n3,"x\n5,6\n', "line 3: a quote opens a cell"),
        ('a,b\n1,"x\n2,"y"\n3,z\n', "line 2: a quote opens a cell"),
        ("name,city\nAda,Paris,x\nBo,Rome,y\nCy,Oslo,z\n", "line 2: the row has 3 cells"),
        ("a,b\n1,2\n3,4,5\n6,7,8\n9,9,9\n", "line 3: the row has 3 cells"),
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        (b"a,b\n1,2\n3,\x00\n", "line 3: a NUL byte"),
        (b"a,b\n\x81\x8d,\x90\n", "is damaged, mixes encodings, or is not in UTF-8"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 99, mtime=0)[:-9], "damaged or incomplete"),
        ("<!DOCTYPE html><title>Sign in</title>", "web page"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(content, message):
    with pytest.raises(InputError, match=message):
        table(content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("cell", ["é", "ÉTÉ ÀÉÈ", "5 € ±3°"])
def test_an_encoding_that_is_guessed_gets_a_warning(encoding, cell):
    heard = Heard()
    assert table(f"a\n{cell}\n".encode(encoding), heard).frame.rows() == [(cell,)]
    assert "encoding='cp1251'" in heard.warnings


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late(encoding, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 64)
    content = "a,b\n" + "x,1\n" * 99 + "café" * 30 + ",2\n"
    assert table(content.encode(encoding)).frame.row(-1) == ("café" * 30, "2")


def test_any_other_encoding_can_be_named():
    heard, content = Heard(), "город\nМосква\n".encode("cp1251")
    assert (table(content, heard, encoding="cp1251").frame.rows(), heard) == ([("Москва",)], [])
    with pytest.raises(InputError, match="is not in utf-8") as caught:
        table(b"city\n" + content, encoding="utf-8")
    assert (caught.value.file, caught.value.line) == ("t.csv", 2)
    with pytest.raises(InputError, match="encoding='klingon' is no known encoding"):
        ReadOptions(encoding="klingon")


@pytest.mark.parametrize(
    "content",
    [
        "colour,n\n#ff0000,1\n#00ff00,2\n#0000ff,3\n",
        "#,name\n1,Al\n2,Bo\n3,Cy\n",
        "film,n\nUp,1\nAll Is Lost,5\nTotal Recall,9\n",
        "name,2024\nAl,1\nBo,2\nCy,7\n",
        "name,n\nBo Li,\nAl,1\nCy Ng,\n",
    ],
)
def test_data_that_only_resembles_comments_totals_or_a_missing_header_is_left_alone(content):
    heard = Heard()
    assert (len(table(content, heard)), heard) == (3, [])


@pytest.mark.parametrize(
    ("last", "rows", "doubted"),
    [('"$1,260",12', 3, False), ('"$1,260",', 4, True), ('"$1,260",5', 4, False)],
)
def test_a_last_row_that_adds_up_is_suspected_whatever_it_is_called(last, rows, doubted):
    heard = Heard()
    content = f'shop,sales,staff\nOslo,"$1,000",3\nRome,$200,4\nBern,$60,5\nEurope,{last}\n'
    assert len(table(content, heard)) == rows
    assert ("may be a total or a note (line 5)" in heard.warnings) == doubted


@pytest.mark.parametrize("start", ["", "# people\n", "sep=,\n"])
def test_without_a_header_every_row_is_data(start):
    raw = table(f"{start}Ada,Paris,\nBo,Rome,41\nCy,Oslo,29\n", header=False)
    assert raw.frame.columns == ["column_1", "column_2", "column_3"]
    assert raw.frame["column_1"].to_list() == ["Ada", "Bo", "Cy"]


def test_a_backslash_may_escape_a_quote_and_is_otherwise_text():
    raw = table('"a","b"\n"Max \\"Ace\\" Holm","C:\\dir\\"\n"5\\"","x"\n')
    assert raw.frame.rows() == [('Max "Ace" Holm', "C:\\dir\\"), ('5"', "x")]


def test_a_footer_is_found_across_blocks(monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 128)
    for rows in range(60, 66):
        raw = table("item,n\n" + "x,2\n" * rows + f"Total,{2 * rows}\nSource: ERP,\n")
        assert len(raw) == rows


def test_semicolons_win_over_the_commas_in_names_and_numbers():
    raw = table("price, eur;weight, kg\n1,5;2,5\n3,5;4,5\n")
    assert raw.frame.columns == ["price, eur", "weight, kg"]
    assert table("a,b,c;d\n1,2,x;y\n").frame.columns == ["a", "b", "c;d"]


@pytest.mark.parametrize("cells", [["1,5", "2,5", "3,25"], ["Hi, you", "Fine", "So, so, so"]])
def test_commas_in_a_single_column_stay_in_its_cells(cells):
    assert table("\n".join(["x", *cells])).frame.to_dict(as_series=False) == {"x": cells}


def test_years_under_a_title_are_a_header():
    heard = Heard()
    raw = table("Source,Bank,\nland,2019,2020\nNO,1.5,2.5\nSE,3.5,4.5\n", heard)
    assert raw.frame.columns == ["land", "2019", "2020"]
    assert "looks like data" not in heard.warnings


def test_quotes_inside_a_cell_are_kept():
    raw = table('a\tb\n"Best" pizza\t12" wide\n"say ""hi"""\t"x\ny"\n')
    assert raw.frame.rows() == [('"Best" pizza', '12" wide'), ('say "hi"', "x\ny")]


def test_repeated_and_odd_names_all_stay_reachable():
    heard = Heard()
    raw = table(",a,a,a_2,price [usd],a:b,order,*,^a$\nx,1,2,3,4,5,6,7,8\n", heard)
    assert raw.frame.columns[:4] == ["column_1", "a", "a_3", "a_2"]
    assert [raw.cells(name)[0] for name in raw.frame.columns] == list("x12345678")
    assert "column 3 is called 'a_3'" in heard.warnings


def test_a_column_is_found_up_to_case_or_named_with_a_hint():
    source = open_table(saved("Churn,aB,Ab\n1,2,3\n"))
    assert (source.find(" churn"), source.find("Ab")) == ("Churn", "Ab")
    with pytest.raises(InputError, match=r"t.csv has no column 'Churm'. Did you mean 'Churn'\?"):
        source.find("Churm")
    with pytest.raises(InputError, match="could be 'aB' or 'Ab'"):
        source.find("ab")


def test_batches_keep_size_order_and_lines_across_blocks(monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 64)
    rows = [f'{n},"two\nlines"' if n % 7 == 0 else f"{n},one" for n in range(100)]
    source = open_table(saved("n,text\n" + "\n".join(rows)))
    batches = list(source.batches(30))
    assert [len(batch) for batch in batches] == [30, 30, 30, 10]
    assert [int(n) for batch in batches for n in batch.frame["n"]] == list(range(100))
    assert batches[-1].lines[-1] == 2 + 99 + 15
    assert source.count() == 100


def test_batches_come_before_the_rest_of_the_file_is_parsed(monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 4096)
    batches = open_table(saved("a,b\n" + "1,2\n" * 9000 + "1,2,3\n")).batches(10)
    assert len(next(batches)) == 10
    with pytest.raises(InputError, match="line 9002"):
        list(batches)


def test_a_notice_is_given_once_however_often_the_file_is_read():
    heard = Heard()
    source = open_table(saved("a,b\n1,2\n\n3,4\n"), listener=heard)
    assert source.count() == len(source.read()) == 2
    assert len(heard) == 1


def test_the_fingerprint_follows_content_and_options_but_not_the_path():
    def fingerprint(content, name, **options):
        return open_table(saved(content, name), ReadOptions(**options)).fingerprint()

    first = fingerprint("a,b\n1,2\n", "x.csv")
    assert first == fingerprint("a,b\n1,2\n", "y.csv")
    assert first != fingerprint("a,b\n1,3\n", "x.csv")
    assert first != fingerprint("a,b\n1,2\n", "x.csv", date_order="dmy")


def test_a_missing_file_or_a_folder_is_named():
    saved("a\n1\n", "train.csv")
    Path("empty").mkdir()
    with pytest.raises(InputError, match=r"no file trian.csv. Did you mean 'train.csv'"):
        open_table("trian.csv")
    with pytest.raises(InputError, match="empty gives no CSV"):
        open_table("empty")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_can_be_read_twice():
    os.mkfifo("pipe")
    threading.Thread(target=saved, args=("a,b\n1,2\n", "pipe"), daemon=True).start()
    source = open_table("pipe")
    assert source.count() == len(source.read()) == 1
