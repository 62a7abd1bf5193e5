import random
from pathlib import Path

import pytest

from tabthink import InputError
from tabthink.store.notes import Note, read_notes

MARKDOWN = """\
# Shop

Prices are in euros,
before tax.

## Revenue

It leaves out:

1. cancelled orders
2. returns
   - even partial ones

What was May's?

```sql
SELECT 1

-- still the query
```

<!-- not a note -->

## Columns

| Column | Meaning |
|---|---|
| qty | Boxes, not books |

# Late means over three days
"""


def read(given, source=None):
    return read_notes(given, source, lambda _: None)


def test_a_note_is_a_paragraph_an_item_or_a_row_under_its_headings():
    assert read(MARKDOWN).items == (
        Note("Prices are in euros,\nbefore tax.", "Shop", 3),
        Note("cancelled orders", "Shop: Revenue: It leaves out", 10),
        Note("returns\n   - even partial ones", "Shop: Revenue: It leaves out", 11),
        Note("What was May's?\n```sql\nSELECT 1\n\n-- still the query\n```", "Shop: Revenue", 14),
        Note("| qty | Boxes, not books |", "Shop: Columns: | Column | Meaning |", 28),
        Note("Late means over three days", "", 30),
    )


@pytest.mark.parametrize("seed", range(100))
def test_no_word_of_a_file_is_lost(seed):
    draw = random.Random(seed)
    shapes = ["{}", "{}:", "- {}", "  - {}", "1. {}", "# {}", "## {}", "> {}", "    {}", "| {} |"]
    shapes += ["", "", "```", "---", "|---|", "[{}]: x", "-"]
    lines = [draw.choice(shapes).format(f"word{at}x") for at in range(12)]
    text = read("\n".join(lines) + "\n").text
    assert [
        at for at, line in enumerate(lines) if "word" in line and f"word{at}x" not in text
    ] == []


def test_long_notes_are_sent_by_relevance_with_what_they_rest_on_and_what_always_holds():
    filler = "".join(f"Metric {n} is the mean of gauge {n}.\n" for n in range(200))
    text = f"{filler}Revenue omits voided baskets.\nVoided baskets have flag 7.\n"
    notes = read(f"{text}\n# Always\n\nSkip shop 0.")
    chosen = [note.text for note in notes.for_question("Total revenues?", 120)]
    assert chosen[-3:] == [
        "Revenue omits voided baskets.",
        "Voided baskets have flag 7.",
        "Skip shop 0.",
    ]
    assert len(chosen) <= 4
    assert len(notes.for_question("Total revenues?", 10**5)) == 203


def test_saving_keeps_what_the_file_had_and_a_query_stays_one_note():
    Path("n.md").write_bytes("# Café\r\n\r\nOpens at 9.".encode("utf-16"))
    notes = read("n.md").saving("Ticks?", "SELECT '```'\n\n# x", print).saving("A\nb.", None, print)
    assert [(note.heading, note.text.split()[0]) for note in notes.items] == [
        ("Café", "Opens"),
        ("Saved", "Ticks?"),
        ("Saved", "A"),
    ]
    assert "# x" in notes.items[1].text


@pytest.mark.parametrize(
    ("given", "message"), [("notse.md", "notse.md"), (3, "a file, a text or a list of texts")]
)
def test_notes_that_cannot_be_read_are_an_error(given, message):
    with pytest.raises(InputError, match=message):
        read(given)
