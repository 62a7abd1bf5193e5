"""Which words count as evidence for a cell, and which claim a cell takes."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.store.text.columns import read_columns
from tabthink.store.text.documents import Document
from tabthink.tools.extraction.assembly import Rules, fill
from tabthink.tools.extraction.chunks import Chunk, sentence_at, split
from tabthink.tools.extraction.claims import Grounding
from tabthink.tools.extraction.grounding import SourceText
from tabthink.tools.extraction.phrases import Phrases, plain_form

INCIDENTS = (
    "Larkspur Games. The installer deleted a start-up file on 40 machines.\n\n"
    "Quillhost. A network fault caused a loss of data on 7 servers in Leeds."
)


def whole(text):
    return Chunk(Document("d", text), 0, len(text))


def grounded(text, columns, *rows):
    columns = read_columns(columns)
    named = [dict(zip((c.name for c in columns), row, strict=True)) for row in rows]
    return Grounding(SourceText(whole(text)), named, columns, "call")


def words(text, claims):
    return [claim.span and text[slice(*claim.span)] for claim in claims]


def test_no_row_cites_another_rows_paragraph():
    columns = "company,data_loss:bool,machines:int,city"
    rows = ("Larkspur Games", True, 7, "Leeds"), ("Quillhost", True, 7, "Leeds")
    found = grounded(INCIDENTS, columns, *rows)
    assert words(INCIDENTS, found.claims[0]) == ["Larkspur Games", None, None, None]
    assert words(INCIDENTS, found.claims[1]) == ["Quillhost", "loss of data", "7", "Leeds"]
    found.support(0, 1, "caused a loss of data")
    assert found.claims[0][1].mark == "unsupported"
    assert INCIDENTS[slice(*found.claims[0][1].passage)] == INCIDENTS.partition("\n")[0]
    found.support(0, 1, "The installer deleted ... file")
    assert words(INCIDENTS, found.claims[0])[1] == "The installer deleted"


def test_a_word_of_the_columns_name_is_no_evidence_even_if_the_llm_quotes_it():
    found = grounded("Work to maintain data integrity.", "data_loss:bool", [True])
    found.support(0, 0, "Data")
    assert found.claims[0][0].mark == "unsupported"


def test_rows_share_a_heading_and_a_subject():
    text = "# Leeds\n\nAcme lost 5 crates.\n\nLater it lost 9 more."
    found = grounded(text, "firm,crates:int,city", ("Acme", 5, "Leeds"), ("Acme", 9, "Leeds"))
    assert {claim.mark for row in found.claims for claim in row} == {"quoted"}


@pytest.mark.parametrize(
    ("text", "column", "value", "evidence"),
    [
        ("Work to maintain data integrity.", "data_loss:bool", True, None),
        ("They kept the data. Loss was small.", "data_loss:bool", True, None),
        ("There was no data loss.", "data_loss:bool", True, None),
        ("There was no data loss.", "had_data_loss:bool", False, "data loss"),
        ("The work is complete.", "complaint:bool", True, None),
        ("It has insurance.", "is_insured:bool", True, "insurance"),
        ("On the 5th day of May, 2021.", "on:date", date(2021, 5, 5), "5th day of May, 2021"),
        ("Signed 5/4/21.", "on:date", date(2021, 5, 4), "5/4/21"),
        ("2021年5月4日に", "on:date", date(2021, 5, 4), "2021年5月4"),
        ("From 3 May 2020 to 9 June 2021.", "on:date", date(2021, 5, 3), None),
        ("สมชายอาศัยอยู่ที่ขอนแก่นและอายุ34ปี", "name", "สมชาย", "สมชาย"),
        ("สมชายอาศัยอยู่ที่ขอนแก่นและอายุ34ปี", "age:int", 34, "34"),
        ("يعيش سامي بدمشق وعمره ٣٤ سنة.", "city", "دمشق", "دمشق"),
        ("يعيش سامي بدمشق وعمره ٣٤ سنة.", "city", "مشق", None),
        ("يعيش سامي بدمشق وعمره ٣٤ سنة.", "age:int", 34, "٣٤"),
        ("הוא גר בחיפה", "city", "חיפה", "חיפה"),
        ("Cy O’Neil lives in Shefﬁeld.", "name", "Cy O'Neil", "Cy O’Neil"),
        ("Cy O’Neil lives in Shefﬁeld.", "city", "Sheffield", "Shefﬁeld"),
        ("An agree-\nment was made.", "kind", "agreement", "agree-\nment"),
    ],
)
def test_what_counts_as_evidence(text, column, value, evidence):
    assert words(text, grounded(text, column, [value]).claims[0]) == [evidence]


@given(st.lists(st.sampled_from(["ﬁn", "É", "e\u0301", "ß", "O’a", "東", "x"]), min_size=1))
def test_a_phrase_is_found_at_offsets_that_spell_it(pieces):
    text = " ".join(pieces)
    for piece in set(pieces):
        spans = Phrases(text, (0, len(text))).find(plain_form(piece))
        assert len(spans) >= pieces.count(piece)
        assert {plain_form(text[start:end]) for start, end in spans} == {plain_form(piece)}


@given(st.lists(st.sampled_from(["Word ", "end. ", "\n\n", "- a\n", "L. "]), min_size=1))
def test_a_chunks_sentences_are_those_of_the_whole_text(pieces):
    text = "".join(pieces)
    for chunk in split(whole(text), 20):
        for at in range(chunk.start, chunk.end):
            assert chunk.sentence((at, at + 1)) == sentence_at(text, at, at + 1)


@pytest.mark.parametrize(
    ("column", "values", "value", "marks"),
    [
        ("club", ["Harbour", "Atlantis"], "Harbour", ["quoted", "unsupported"]),
        ("club", ["Harbour", "Mill", "Atlantis"], None, ["conflict", "conflict", "unsupported"]),
        ("club", ["Eden", "Atlantis"], None, ["unsupported", "unsupported"]),
        ("club", ["not in this chunk", "Harbour"], "Harbour", ["quoted"]),
        ("club:list", [["N/A "], ["Not stated"], ["Mill"]], ["Mill"], ["quoted"]),
        ("captain:bool", [False, True, False], True, ["unsupported"]),
    ],
)
def test_a_cell_takes_the_claim_that_the_text_supports(column, values, value, marks):
    claims = [c for v in values for c in grounded("Harbour, Mill.", column, [v]).claims[0]]
    (series,), cells = fill(read_columns(column), [claims], Rules(keep_unsupported=True))
    assert (series.to_list(), cells["mark"].to_list()) == ([value], marks)
