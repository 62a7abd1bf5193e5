"""Cutting text, finding values in it, and `|` tables."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.store.text.documents import Document
from tabthink.tools.extraction.chunks import Chunk, halves, paragraphs, split
from tabthink.tools.extraction.grounding import SourceText
from tabthink.tools.sql.pipe_table import read_pipe_table, write_pipe_table

PIECES = ["Word", "L.", "end.", " ", " ", "\n", "\n\n", "# ", "|", "長。", "x" * 30, "\t", "É"]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def whole(text):
    return Chunk(Document("d", text), 0, len(text))


def squeezed(parts):
    return "".join("".join(part.split()) for part in parts)


@given(texts, st.integers(5, 60))
def test_chunks_fit_their_size_and_lose_nothing(text, size):
    chunks = split(whole(text), size)
    assert squeezed(chunk.text for chunk in chunks) == squeezed([text])
    for chunk in chunks:
        assert 0 < len(chunk.text) <= size
        assert all(0 <= start <= end <= chunk.start for start, end in chunk.context())
        parts = halves(chunk)
        assert not parts or squeezed(part.text for part in parts) == squeezed([chunk.text])
        assert all(0 < len(part.text) < len(chunk.text) for part in parts)


def test_cuts_fall_between_paragraphs_then_sentences_and_not_after_initials():
    text = "One is short.\n\nIt was L. Messi of 1. FC Köln. He scored twice."
    assert [chunk.text for chunk in split(whole(text), 35)] == [
        "One is short.", "It was L. Messi of 1. FC Köln.", "He scored twice.",
    ]  # fmt: skip
    assert halves(whole("It was L. Messi.")) == []


def test_a_chunk_carries_its_heading_and_its_tables_header():
    text = "# Harbour FC\n\n| name | no |\n|---|---|\n| Ada | 10 |\n| Bo | 7 |"
    last = split(whole(text), 25)[-1]
    assert [text[a:b] for a, b in last.context()] == ["# Harbour FC", "| name | no |"]
    assert [chunk.text for chunk in paragraphs(Document("d", "# A\nOne.\n\n## B\n\nTwo."))] == [
        "One.",
        "Two.",
    ]


@pytest.mark.parametrize(
    ("text", "value", "words"),
    [
        ("She is from Nigeria.", "Niger", []),
        ("At CAFÉ  Rouge.", "cafe rouge", ["CAFÉ  Rouge"]),
        ("彼は東京に住む", "東京", ["東京"]),
        ("It costs $1,200.50 for 100 or 10.", 1200.5, ["1,200.50"]),
        ("It costs $1,200.50 for 100 or 10.", 10, ["10"]),
        ("From 20-25, or -25.", 25, ["25"]),
        ("No.7 ran 3,5 km", 3.5, ["3,5"]),
    ],
)
def test_a_quote_is_made_of_whole_words_and_numbers(text, value, words):
    assert [text[a:b] for a, b in SourceText(whole(text)).quotes(value)] == words


def test_a_value_that_is_stated_twice_belongs_to_the_nearer_row():
    text = "Ada wears 10.\n\nBo is new. He wears 10."
    source = SourceText(whole(text))
    assert source.nearest(source.quotes(10), source.quotes("Bo")[0]) == (35, 37)


def test_proper_names_leave_out_what_only_opens_a_sentence():
    text = "Near Café Rouge is The Mill. It is in Serie A. This is Bank of Côte d'Ivoire."
    assert SourceText(whole(text)).names() == [
        "Café Rouge", "The Mill", "Serie A", "Bank of Côte d'Ivoire", "Bank", "Côte d'Ivoire",
    ]  # fmt: skip


@given(st.lists(st.lists(st.text("a|\\'é", max_size=4), min_size=2, max_size=2), max_size=4))
def test_a_pipe_table_is_read_back_as_it_was_written(rows):
    assert read_pipe_table(write_pipe_table(["a|b", "c"], rows)) == [["a|b", "c"], *rows]


def test_a_models_markdown_table_is_read_without_its_rule_and_prose():
    assert read_pipe_table("Here:\na | b\n:--|--\n1 | 2\nDone.") == [["a", "b"], ["1", "2"]]
