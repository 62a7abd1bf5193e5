from email.message import EmailMessage
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.documents import LOCK, PICTURE, at, docx, paragraph, pdf, text_of
from support.reading import Heard, saved
from tabthink.store.base.errors import InputError
from tabthink.store.text.documents import read_documents
from tabthink.store.text.formats import pictures
from tabthink.store.text.formats.html import read_html
from tabthink.store.text.formats.page_layout import Box, page_text


@pytest.fixture(autouse=True)
def without_ocr(monkeypatch):
    monkeypatch.setattr(pictures, "find_spec", lambda name: None)


def test_an_offset_in_a_pdf_gives_its_page():
    (document,) = read_documents(
        pdf(at(50, 700, "One"), "", at(50, 700, "Three")), Heard()
    ).documents
    assert document.text == "One\n\nThree"
    assert [document.page(document.text.index(word)) for word in ("One", "Three")] == [1, 3]
    assert read_documents("No pages here.", Heard()).documents[0].page(3) is None


@pytest.mark.parametrize("by_line", [False, True])
def test_columns_are_read_one_after_the_other_however_they_are_drawn(by_line):
    left = ["The first column starts here and", "runs on to its second line, and"]
    right = ["then the second column takes up", "the sentence and brings it to an end."]
    drawn = [
        at(x, 700 - 12 * n, text)
        for x, column in ((50, left), (320, right))
        for n, text in enumerate(column)
    ]
    page = "".join(drawn[::2] + drawn[1::2] if by_line else drawn)
    title = "A title that is long enough to reach across both of the columns"
    assert text_of(pdf(page + at(150, 730, title))).split("\n") == [title, *left, *right]


def test_a_pdf_table_keeps_empty_cells_in_place_and_joins_wrapped_ones():
    cells = [(50, 700, "Item"), (150, 700, "Note"), (300, 700, "Cost")]
    cells += [(50, 680, "Pump"), (150, 680, "leaks at"), (150, 668, "the seal"), (300, 680, "40")]
    cells += [(50, 648, "Fan"), (300, 648, "7")]
    rules = "".join(f"40 {y} m 400 {y} l S\n" for y in (712, 694, 662, 642))
    assert text_of(pdf(rules + "".join(at(*cell) for cell in cells))).split("\n") == [
        "| Item | Note | Cost |",
        "| Pump | leaks at the seal | 40 |",
        "| Fan |  | 7 |",
    ]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(1, 40)), max_size=30))
def test_no_layout_loses_or_repeats_a_word(places):
    words = [
        Box(60 * x, 60 * x + 5 * width, 7 * y, 7 * y + 10, f"w{n}", n)
        for n, (x, y, width) in enumerate(places)
    ]
    text = page_text(words, [Box(0, 600, y, y) for y in (0, 30, 50)])
    assert sorted(text.replace("|", " ").split()) == sorted(word.text for word in words)


def test_files_that_give_no_text_are_named_and_the_rest_go_on(monkeypatch):
    monkeypatch.setattr("tabthink.store.files.limits.MAX_PAGES", 2)
    Path("in").mkdir()
    pdf(at(50, 700, "Fine"), name="in/fine.pdf")
    pdf(at(50, 700, "Half"), PICTURE, name="in/half.pdf")
    pdf(PICTURE + at(50, 20, "Scanned at noon"), name="in/scan.pdf")
    pdf(at(50, 700, "Secret"), name="in/locked.pdf", trailer=LOCK)
    pdf("", "", "", name="in/long.pdf")
    for name in "cut.pdf", "cut.docx", "old.doc", "photo.jpg", "sums.xlsx", "Thumbs.db":
        saved("PK half a file", f"in/{name}")
    heard = Heard()
    corpus = read_documents("in", heard)
    assert [document.text for document in corpus.documents] == ["Fine", "Half"]
    causes = {
        "cut.docx": "damaged",
        "cut.pdf": "damaged",
        "half.pdf": "scan with no text (page 2)",
        "locked.pdf": "locked by a password",
        "long.pdf": "the limit is 2",
        "old.doc": "format that is not read",
        "photo.jpg": "pip install '.[ocr]'",
        "scan.pdf": "is a scan with no text. To read it, install OCR",
        "sums.xlsx": "format that is not read",
    }
    assert list(corpus.unread) == list(causes)
    assert all(causes[name] in corpus.unread[name] and name in heard.warnings for name in causes)
    with pytest.raises(InputError, match=r"scan\.pdf is a scan with no text"):
        read_documents("in/scan.pdf", heard)
    with pytest.raises(InputError, match=r"no file in/nine\.pdf"):
        read_documents(["in/fine.pdf", "in/nine.pdf"], heard)


def test_a_word_file_gives_its_header_its_tables_and_its_accepted_changes():
    changed = (
        "<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins><w:r><w:t>60</w:t></w:r></w:ins>"
    )
    row = f"<w:tr><w:tc>{paragraph('Days')}</w:tc><w:tc><w:p>{changed}</w:p></w:tc></w:tr>"
    path = docx(f"{paragraph('R&amp;D')}<w:tbl>{row}</w:tbl>", header1=paragraph("Acme"))
    assert text_of(path) == "Acme\n\nR&D\n\n| Days | 60 |"


def test_a_word_file_that_unpacks_too_far_is_refused(monkeypatch):
    monkeypatch.setattr("tabthink.store.files.limits.UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="decompresses to over"):
        text_of(docx(paragraph("a" * 500_000)))


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<style>p{}</style><p>a <b>b</b>\n c<script>x</script>!<p hidden>y<p>d", "a b c!\n\nd"),
        ("<div>a<br>\nb</div><div><div>c</div></div><!-- x --><img src='data:,x'>", "a\nb\nc"),
        ("<pre>a\n  b</pre>5<sup>2</sup>", "a\n  b\n\n5^2"),
        ("<table><tr><td rowspan=2>a<td>b<tr><td>c|d</table>", "| a | b |\n| a | c¦d |"),
        ("<table><tr><td><p>a<p>b</table>", "a\n\nb"),
        ("<html><body>a</body></html><p>b", "a\n\nb"),
        ("<style>.x{text-decoration: line-through}</style>$<b class=x>9</b>7", "$7"),
        ("<input type=radio checked>a <input type=radio>b<input type=password value=x>", "☒a ☐b"),
        ("<select><option>a<option selected>b</select><input value=7>", "b 7"),
        ("<math alttext='x^2'><msup><mi>x</mi><mn>2</mn></msup></math>", "x^2"),
        ("<table><tr><td>a<td>b<tr hidden><td>c<td>d</table>", "| a | b |"),
        ("<svg><style>a{}</style><text>Q1</text><text>40</text></svg>", "Q1\n40"),
        ("<font>" * 600 + "deep", "deep"),
        ("", ""),
    ],
    ids=range(14),
)
def test_html_gives_what_a_reader_sees(markup, text):
    assert read_html(markup).text == text


def test_a_page_is_read_in_the_encoding_that_it_declares():
    page = '<meta charset="windows-1251"><p>Москва'.encode("cp1251")
    assert text_of(saved(page, "a.html")) == "Москва"


def test_an_email_gives_one_body_and_names_an_attachment_that_it_cannot_read():
    inner, mail, heard = EmailMessage(), EmailMessage(), Heard()
    inner["Subject"] = "Earlier"
    inner.set_content("Schön", charset="latin-1", cte="quoted-printable")
    mail["From"], mail["Subject"] = "a@example.com", "Café"
    mail.set_content("See below")
    mail.add_alternative("<style>p{}</style><p>See <b>below</b>", subtype="html", cte="base64")
    mail.add_attachment(b"%PDF-", "application", "pdf", filename="bill.pdf")
    mail.add_attachment(inner)
    text = text_of(saved(mail.as_bytes(), "a.eml"), heard)
    assert text == "From: a@example.com\nSubject: Café\n\nSee below\n\nSubject: Earlier\n\nSchön"
    assert "holds 'bill.pdf', which is damaged" in heard.warnings
    cut = read_documents(saved(mail.as_bytes()[:-60], "cut.eml"), heard)
    assert "cut short" in cut.unread["cut.eml"]
