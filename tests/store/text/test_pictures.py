"""Scans and photos, through the real OCR models."""

import os
from email.message import EmailMessage
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

from support.documents import at, pdf, text_of
from support.llm_server import LLMServer
from support.query_llm import COLUMNS, Reader
from support.reading import Heard, saved
from tabthink import InputError, ask, tabulate
from tabthink.store.text.documents import read_documents
from tabthink.store.text.formats import pictures

pytestmark = pytest.mark.skipif(not pictures.has_ocr(), reason="needs the extra ocr")


def picture(text):
    image = Image.new("RGB", (420, 400), "white")
    ImageDraw.Draw(image).text((15, 40), text, "black", ImageFont.load_default(26), spacing=14)
    return image


@pytest.mark.parametrize("turn", [90, 180])
def test_a_photo_is_read_whichever_side_is_up(turn):
    picture("Corner Shop\nTotal 41.50").rotate(turn, expand=True).save("a.jpg")
    assert text_of("a.jpg").split() == ["Corner", "Shop", "Total", "41.50"]
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.mark.parametrize("name", ["a.tiff", "a.pdf"])
def test_a_cell_from_a_scan_has_its_page_and_says_that_ocr_read_it(name, monkeypatch):
    monkeypatch.setattr("tabthink.store.text.formats.pdf.LONGEST_SIDE", 700)
    second = picture("Ada Quill plays for Harbour.")
    picture("The squad list").save(name, save_all=True, append_images=[second])
    with LLMServer(Reader()) as server:
        tabulate(name, llm=server.llm(), columns=COLUMNS, out="t.csv")
    answer = ask("t.csv", sql="SELECT club FROM data")
    assert answer.answer == "Harbour"
    assert {(passage.page, passage.ocr) for passage in answer.passages} == {(2, True)}
    assert any("OCR" in warning for warning in answer.warnings)


def test_a_mails_photo_is_read_and_its_logo_passed_over():
    mail = EmailMessage()
    mail.set_content("Typed words")
    picture("Total 41.50").save("bill.png")
    picture("Acme").resize((200, 190)).save("logo.png")
    mail.add_related(Path("logo.png").read_bytes(), "image", "png")
    mail.add_attachment(Path("bill.png").read_bytes(), "image", "png", filename="bill.png")
    corpus = read_documents(saved(mail.as_bytes(), "a.eml"), Heard())
    text, ((start, end),) = corpus.documents[0].text, corpus.documents[0].scanned
    assert text[:start] == "Typed words\n\n# Attachment: bill.png\n\n"
    assert (text[start:end], corpus.unread) == ("Total 41.50", {})


def test_a_picture_with_no_words_and_a_damaged_one_are_named():
    picture("").save("blank.png")
    with pytest.raises(InputError, match=r"blank\.png has no text"):
        text_of("blank.png")
    with pytest.raises(InputError, match=r"cut\.png is damaged"):
        text_of(saved(Path("blank.png").read_bytes()[:60], "cut.png"))


def test_a_scan_under_a_typed_stamp_is_read_beside_it():
    stamp = "Signed electronically, in the envelope 0F3A-77C1-4B2E-9D05-A81C"
    dots = picture("Total 41.50").convert("L").tobytes().hex()
    scan = f"q 600 0 0 600 0 200 cm BI /W 420 /H 400 /BPC 8 /CS /G /F /AHx ID {dots}> EI Q\n"
    assert text_of(pdf(scan + at(50, 780, stamp))) == f"{stamp}\n\nTotal 41.50"
