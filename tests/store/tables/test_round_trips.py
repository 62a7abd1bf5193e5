"""Random tables, written in random dialects, read back with the same values."""

import csv
import datetime as dt
import gzip
import io
from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from support.reading import Heard, saved, table
from tabthink.store.base.arrays import Features
from tabthink.store.base.errors import InputError
from tabthink.store.files import stream
from tabthink.store.schema.schema import encode, infer_schema
from tabthink.store.schema.typed import typed_frame
from tabthink.store.tables.source import open_table

NAMES = ["amount [usd]", "a:b", "order", "when"]
# This row proves the decimal mark and the order of day and month, wherever it stands.
PROOF = (1234.5, 7, "word", dt.date(2024, 1, 31))
TEXT = st.text("abé€ß ,;|\t\"\n'", max_size=8).map(lambda text: f"w{text}".strip())
ROW = st.tuples(
    st.none() | st.integers(-(10**10), 10**10).map(lambda n: n / 1000),
    st.integers(-(10**7), 10**7),
    st.none() | TEXT,
    st.none() | st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)),
)
ROWS = st.lists(ROW, min_size=2, max_size=12).flatmap(lambda rows: st.permutations([PROOF, *rows]))
DIALECT = st.fixed_dictionaries(
    {
        "separator": st.sampled_from([",", ";", "\t", "|", ", "]),
        "marks": st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\xa0")]),
        "money": st.sampled_from(["{}", "${}", "{} €", "{} EUR"]),
        "date": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"]),
        "missing": st.sampled_from(["", "?", "NA", "N/A"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "title": st.sampled_from(["", "Report\n", "Sales, all regions\n\n"]),
        **dict.fromkeys(["quote", "pad", "trail", "gaps", "gzip"], st.booleans()),
    }
)


def spelled(rows, dialect):
    separator = dialect["separator"]
    marks = str.maketrans(dict(zip(".,", dialect["marks"], strict=True)))
    spellers = [
        lambda amount: dialect["money"].format(f"{amount:,}".translate(marks)),
        lambda count: f"{count:,}".translate(marks),
        str,
        lambda date: date.strftime(dialect["date"]),
    ]

    def quoted(cell):
        cell = f" {cell} " if dialect["pad"] else cell
        needed = dialect["quote"] or any(mark in cell for mark in (separator[0], '"', "\n"))
        return '"' + cell.replace('"', '""') + '"' if needed else cell

    body = [
        [
            dialect["missing"] if v is None else spell(v)
            for spell, v in zip(spellers, row, strict=True)
        ]
        for row in rows
    ]
    lines = [
        separator.join([*map(quoted, row), *[""] * dialect["trail"]]) for row in [NAMES, *body]
    ]
    text = dialect["title"] + ("\n\n" if dialect["gaps"] else "\n").join(lines)
    content = text.replace("\n", dialect["newline"]).encode(dialect["encoding"])
    return gzip.compress(content) if dialect["gzip"] else content


@given(ROWS, DIALECT)
def test_every_dialect_gives_back_the_values(rows, dialect):
    frame = typed_frame(table(spelled(rows, dialect)), listener=Heard())
    assert (frame.columns, frame.rows()) == (NAMES, rows)


@settings(max_examples=15)
@given(ROWS, DIALECT, st.data())
def test_a_row_in_a_file_of_its_own_reads_as_among_the_others(rows, dialect, data):
    raw = table(spelled(rows, dialect))
    schema = infer_schema(raw, guess=False, listener=Heard())
    at = data.draw(st.integers(0, len(rows) - 1))
    alone = encode(table(spelled([rows[at]], dialect)), schema)
    together = encode(raw, schema).take(slice(at, at + 1))
    assert_array_equal(alone.numeric, together.numeric)
    assert_array_equal(alone.categorical, together.categorical)


@settings(max_examples=15)
@given(ROWS, DIALECT, st.integers(1, 5))
def test_the_size_of_blocks_and_batches_changes_nothing(rows, dialect, size):
    source = open_table(saved(spelled(rows, dialect)), listener=Heard())
    raw = source.read()
    schema = infer_schema(raw, guess=False, listener=Heard())
    with patch.object(stream, "BLOCK_BYTES", 40 * size):
        batches = list(source.batches(size))
    features = Features.concat(encode(batch, schema) for batch in batches)
    assert_array_equal(features.numeric, encode(raw, schema).numeric)
    assert_array_equal(features.categorical, encode(raw, schema).categorical)
    assert_array_equal(np.concatenate([batch.lines for batch in batches]), raw.lines)


@given(st.lists(st.tuples(TEXT, st.text('x ,"', max_size=4), TEXT), min_size=1, max_size=6))
def test_the_parser_agrees_with_the_csv_module(rows):
    text = io.StringIO()
    csv.writer(text).writerows([("a", "b", "c"), *rows])
    expected = [tuple(cell.strip() or None for cell in row) for row in rows]
    assert table(text.getvalue()).frame.rows() == expected
    with patch.object(stream, "BLOCK_BYTES", 4):
        assert table(text.getvalue()).frame.rows() == expected


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*'ab1,,;\n\n" .-/{[\t', "2024", "Total", "é", "NA"]), max_size=40))
def test_any_text_is_read_or_refused_but_never_crashes(pieces):
    try:
        raw = table("".join(pieces))
        typed = typed_frame(raw, listener=Heard())
        features = encode(raw, infer_schema(raw, guess=False, listener=Heard()))
    except InputError:
        return
    assert len(typed) == len(features) == len(raw)
