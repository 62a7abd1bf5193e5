"""A document's text is what its page shows, and what is left out makes it incomplete."""

from base64 import b64encode
from email.message import EmailMessage
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.documents import at, docx, paragraph, pdf, text_of
from support.reading import Heard, saved
from tabthink.store.text.documents import read_documents
from tabthink.store.text.formats import pictures
from tabthink.store.text.formats.html import read_html

CASES = Path(__file__).parents[2] / "fixtures" / "documents"
TAGS = ["table", "tr", "td", "p", "b", "form", "li", "font", "div", "pre", "caption"]
SHOWN = {
    "lease.docx": "The monthly rent is $750. Pets are allowed.",
    "lease.html": "The rent is $750. Pets are allowed.",
    "form-a.docx": "☐ Smoker\n\n☒ Insured\n\nPlan: Premium",
    "form-b.docx": "☒ Smoker\n\n☐ Insured\n\nPlan: Basic",
    "form-a.pdf": "| ☐ Smoker | ☒ Insured |  |\n| Pay: | ☐ Monthly | ☒ Yearly |",
    "form-b.pdf": "| ☒ Smoker | ☐ Insured |  |\n| Pay: | ☒ Monthly | ☐ Yearly |",
    "field.docx": "The fee is 12,500 euros.",
    "equation.docx": "The late fee is 0.02×balance a month.",
    "mill.pdf": "The mill employs 240^3 people. The sample held 10^6 cells.",
    "landscape.pdf": "| Item | Debit | Credit |\n| Rent | 900 |  |\n| Salary |  | 2500 |",
    "form_rows.html": "| a | b |\n| 1 | 2 |",
    "gb.eml": "王喆",
    "jp.eml": "髙橋、①40箱",
    "kr.eml": "김똠, 40",
    "latin.eml": "The fee is €120",
    "thai.eml": "สวัสดี 500",
}


def gap_of(path):
    return "".join(read_documents(path, Heard()).unread.values())


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def term(name, text):
    return f"<m:{name}><m:r><m:t>{text}</m:t></m:r></m:{name}>"


@pytest.mark.parametrize("name", SHOWN)
def test_a_file_gives_what_it_shows(name):
    assert SHOWN[name] in text_of(CASES / name)
    assert not gap_of(CASES / name)


def test_tags_that_are_never_closed_lose_no_line():
    lines = [f"name=P{number}; cost=1." for number in range(3000)]
    page = "".join(f"<font size=2>{line}<br>" for line in lines)
    assert text_of(saved(page, "a.html")).split("\n") == lines


@given(
    st.lists(st.sampled_from(TAGS), max_size=25),
    st.data(),
)
def test_no_nesting_of_tags_loses_or_repeats_a_word(tags, data):
    ends = [data.draw(st.sampled_from(["", "/"])) for _ in tags]
    page = "".join(
        f"<{end}{tag}> w{n} " for n, (end, tag) in enumerate(zip(ends, tags, strict=True))
    )
    words = [word for word in read_html(page).text.split() if word.startswith("w")]
    assert sorted(words) == sorted(f"w{n}" for n in range(len(tags)))


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (run("a") + run("b", "<w:vanish/>") + run("c", '<w:vanish w:val="0"/>'), "ac"),
        (run("9", "<w:dstrike/>") + run("8", '<w:rStyle w:val="Aside"/>') + run("7"), "7"),
        (f"<w:moveFrom>{run('a')}</w:moveFrom>{run('b')}<w:moveTo>{run('a')}</w:moveTo>", "ba"),
        ("<w:r><w:t>1</w:t><w:cr/><w:t>2</w:t></w:r>", "1\n2"),
        (f"<m:oMath><m:f>{term('num', 'a+1')}{term('den', '2')}</m:f></m:oMath>", "((a+1)/2)"),
        (f"<m:oMath><m:sSup>{term('e', '10')}{term('sup', '6')}</m:sSup></m:oMath>", "10^6"),
    ],
    ids=["hidden", "struck", "moved", "return", "fraction", "power"],
)
def test_word_gives_what_it_shows(body, text):
    styles = (
        '<w:style w:type="character" w:styleId="Secret">'
        "<w:rPr><w:vanish/></w:rPr></w:style>"
        '<w:style w:type="character" w:styleId="Aside"><w:basedOn w:val="Secret"/></w:style>'
    )
    header = f"<w:p>{run('draft', '<w:vanish/>')}</w:p>"
    path = docx(f"<w:p>{body}</w:p>", styles=styles, header1=header)
    assert (text_of(path), gap_of(path)) == (text, "")


@pytest.mark.parametrize(
    ("body", "gap"),
    [
        (f"<w:p><m:oMath><m:nary>{term('e', 'x')}</m:nary></m:oMath></w:p>", "an equation"),
        (f"<w:p><w:novel>{run('Due')}</w:novel></w:p>", "a part that was not read"),
        ("<w:altChunk/>", "a part that was not read"),
        ('<w:p><w:drawing><graphicData uri="x/chart"/></w:drawing></w:p>', "a chart"),
    ],
    ids=["sum", "unknown", "inserted", "chart"],
)
def test_what_word_shows_and_is_not_read_makes_it_incomplete(body, gap):
    assert gap in gap_of(docx(paragraph("Terms") + body))


@pytest.mark.parametrize(
    "markup",
    [
        "<iframe src=a.html></iframe>",
        "<img src=a.png width=800 height=600>",
        "<math><mfrac></math>",
    ],
)
def test_what_a_page_shows_and_is_not_read_makes_it_incomplete(markup):
    assert gap_of(saved(f"<p>Terms{markup}", "a.html"))
    assert not gap_of(saved("<p>Terms<img src=logo.png width=80 height=60>", "a.html"))


@pytest.mark.parametrize(
    ("drawn", "annotation", "text"),
    [
        ("55.6 703 m 72 703 l S", "", "$750"),
        ("55.6 702.6 16.6 0.6 re f", "", "$750"),
        ("", "/Subtype/StrikeOut/QuadPoints[55.6 709 72 709 55.6 698 72 698]", "$750"),
        ("55.6 699 m 72 699 l S", "", "$900750"),
        ("10 703 m 500 703 l S", "", "$900750"),
    ],
    ids=["line", "bar", "annotation", "underline", "grid"],
)
def test_only_a_line_through_a_pdfs_words_strikes_them_out(drawn, annotation, text):
    extra = f"/Annots[<</Type/Annot/Rect[55 698 72 709]{annotation}>>]" if annotation else ""
    assert text_of(pdf(at(50, 700, "$900750") + drawn, extra=extra)) == text


def test_a_large_picture_among_a_pdfs_text_is_named_without_ocr(monkeypatch):
    monkeypatch.setattr(pictures, "find_spec", lambda name: None)
    words = at(50, 700, "The figures for the year are pasted below, as the bank sent them to us.")
    picture = "q {} 50 100 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q\n".format
    assert "large picture" in gap_of(pdf(words + picture("500 0 0 300")))
    assert not gap_of(pdf(words + picture("100 0 0 50")))
    scan = picture("540 0 0 690")
    assert "large picture" in gap_of(pdf(scan + words))
    assert not gap_of(pdf(scan + "3 Tr " + words))


def test_labels_in_a_mails_headers_and_a_page_mean_what_they_mean_to_a_browser():
    word = b64encode("김똠".encode("cp949")).decode()
    mail = f"Subject: Re: =?ks_c_5601-1987?B?{word}?=\n =?utf-8?Q?_caf=C3=A9?=\nTo: Zoë\n\nHello"
    assert text_of(saved(mail.encode(), "a.eml")) == "To: Zoë\nSubject: Re: 김똠 café\n\nHello"
    assert text_of(saved("<meta charset=gb2312>王喆".encode("gbk"), "a.html")) == "王喆"
    assert "not in utf-8" in gap_of(saved(b"Subject: a\n\ncaf\xe9", "a.eml"))


def test_a_mails_attachments_are_read_with_their_pages():
    mail = EmailMessage()
    mail["Subject"] = "Bill"
    mail.set_content("See below")
    bill = Path(pdf(at(50, 700, "Cover"), at(50, 700, "Total 40"))).read_bytes()
    mail.add_attachment(bill, "application", "pdf", filename="bill.pdf")
    mail.add_attachment(Path(docx(paragraph("Terms"))).read_bytes(), "x", "y", filename="../t.docx")
    mail.add_attachment(b"0\x82", "application", "pkcs7-signature", filename="smime.p7s")
    mail.add_attachment(b"PK", "application", "zip", filename="more.zip")
    corpus = read_documents(saved(mail.as_bytes(), "a.eml"), Heard())
    (document,) = corpus.documents
    assert document.text.split("\n\n")[2:] == [
        "# Attachment: ../t.docx", "Terms", "# Attachment: bill.pdf", "Cover", "Total 40",
    ]  # fmt: skip
    pages = [document.page(document.text.index(word)) for word in ("See", "Terms", "Total")]
    assert pages == [None, None, 2]
    assert corpus.unread == {"a.eml": "holds 'more.zip', which is in a format that is not read"}


def test_spaces_after_a_mails_headers_leave_no_body_encoded():
    spaced = (CASES / "latin.eml").read_bytes().replace(b"base64", b"base64  ")
    assert SHOWN["latin.eml"] in text_of(saved(spaced, "a.eml"))
