import datetime as dt
import random

import polars as pl
import pytest

from support.reading import Heard, column, table
from tabthink.store.schema.typed import LEARNT_ROWS, typed_columns
from tabthink.store.tables.cells.durations import as_numbers, spell_seconds
from tabthink.store.tables.source import open_table
from tabthink.tools.sql.literals import parsed_literal, wordings
from tabthink.tools.sql.spellings import normalize_value, normalize_values
from tabthink.tools.sql.table import Table


def typed(*cells, heard=None):
    return typed_columns(column(*cells), Heard() if heard is None else heard)["x"]


@pytest.mark.parametrize(
    "cells",
    [
        ["2008-09", "2009-10", "2011-12"],
        ["1.9", "1.10", "1.11"],
        ["12E3", "45E1", "1234"],
        ["2–1", "0–3"],
        ["3 May", "9 May", "6 June"],
    ],
)
def test_seasons_versions_codes_and_scores_are_only_text(cells):
    assert (typed(*cells).values.to_list(), typed(*cells).parsed) == (cells, None)


@pytest.mark.parametrize(
    ("cells", "parsed"),
    [
        (["1", "2", "3", "4", "Ret"], [1, 2, 3, 4, None]),
        (["$8,040", "$90.50", "free"], [8040, 90.5, None]),
        (["2006", "(2011)", "1990–"], [2006, 2011, 1990]),
        (["1st", "T2", "12[a]", "5 (tie)", "7*"], [1, 2, 12, 5, 7]),
        (["9:58", "10:02.5", "1:02:03", "+1.5"], [598, 602.5, 3723, 1.5]),
        (["8:30", "10:15"], [8.5, 10.25]),
        (["7 pm", "12:30 a.m.", "8 pm"], [68_400, 1_800, 72_000]),
        (["45m", "50m", "1h 30m", "PT2M3S"], [2_700, 3_000, 5_400, 123]),
        (["45m", "50m"], [45, 50]),
        (["Jan 2008", "3 May 2009", "TBA"], [dt.date(2008, 1, 1), dt.date(2009, 5, 3), None]),
    ],
)
def test_a_column_that_a_type_would_change_stays_text_beside_its_values(cells, parsed):
    assert (typed(*cells).values.to_list(), typed(*cells).parsed.to_list()) == (cells, parsed)


def test_plain_decimals_are_not_taken_for_versions_or_given_a_unit():
    assert typed("1.9", "1.10", "2.05").values.cast(float).to_list() == [1.9, 1.1, 2.05]
    assert typed("12.5", "12.90").values.cast(float).to_list() == [12.5, 12.9]
    assert typed_columns(table("conversion,n\n1.2,1\n2.3,2\n"))["conversion"].values.sum() == 3.5
    assert typed(".250", ".818").notation.signs == ("", "")
    assert typed_columns(table("version,n\n1.2,1\n2.3,2\n"))["version"].values.dtype == pl.String


def test_dates_in_an_unknown_order_are_text_and_say_what_settles_them():
    heard = Heard()
    assert typed("01/02/2024", "03/04/2024", heard=heard).parsed is None
    assert "date_order='dmy'" in heard.notes
    assert heard[0].column == "x"


@pytest.mark.parametrize(
    ("early", "late", "first"),
    [("01.03.2024", "25.03.2024", dt.date(2024, 3, 1)), ("1.200", "2,5", 1200)],
)
def test_a_cell_after_the_first_rows_settles_them(early, late, first):
    raw = table("key;x\n" + f"k;{early}\n" * LEARNT_ROWS + f"k;{late}\n")
    found = typed_columns(raw, Heard())["x"]
    assert (found.values[0], found.refusal) == (first, None)


@pytest.mark.parametrize("clock", ["minutes", "hours"])
def test_seconds_are_spelled_so_that_they_read_back(clock):
    rng = random.Random(0)
    seconds = [rng.randrange(-(10**7), 10**7) / rng.choice([1, 100, 10_000]) for _ in range(300)]
    written = pl.Series([spell_seconds(value, clock) for value in [*seconds, 0, 3600, 60]])
    assert as_numbers(written, clock).cast(pl.Float64).to_list() == [*seconds, 0, 3600, 60]


def test_a_literal_may_be_written_as_the_cells_are():
    cells = {
        "time": ["9:58", "8:45.5"],
        "fee": ["$8,040", "free"],
        "on": ["3 May 2009", "4 May 2009"],
    }
    laps = Table(pl.DataFrame(cells))
    time, fee, on = laps.fields.values()
    assert laps.added_names() == ["time_seconds", "fee_number", "on_date", "_row"]
    assert (parsed_literal(time, "9:00"), parsed_literal(fee, "$9,000")) == (540, 9000)
    assert (wordings(laps, fee, 8040), wordings(laps, on, "2009-05-04")) == (
        ["$8,040"],
        ["4 May 2009"],
    )


def test_typographic_marks_are_the_plain_ones():
    assert normalize_value("O’Neil – “ﬁne”") == normalize_value('o\'neil-"fine"')
    assert normalize_values(pl.Series(["O’Neil – “ﬁne”"]))[0] == 'o\'neil-"fine"'


def test_a_long_column_is_typed_by_a_sample_only_if_that_shows_plain_text():
    numbers = pl.int_range(21_000, eager=True).cast(pl.String)
    frame = pl.DataFrame({"order": "order " + numbers, "weight": numbers.scatter(5, "lost")})
    typed = typed_columns(open_table(frame).read(), lambda _: None)
    assert typed["order"].parsed is None
    assert typed["weight"].parsed.null_count() == 1
