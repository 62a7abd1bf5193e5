import asyncio
import json
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from support.llm_server import LLMServer, overflow, truncated
from support.query_llm import COLUMNS, TEXTS, Reader, players, text_of
from tabthink import InputError, StoppedError, ask, atabulate, tabulate
from tabthink.agents.questions.settings import TextSettings
from tabthink.api.tabulate import estimate_table
from tabthink.graph.ask.given import GivenSource
from tabthink.graph.llm_job import Job
from tabthink.store.text.built_table import read_beside


@pytest.fixture(scope="module")
def running():
    with LLMServer(Reader()) as server:
        yield server


@pytest.fixture
def server(running):
    running.script, running.requests = Reader(), []
    return running


def cells(table, column):
    return table.cells.filter(column=column).select("row", "value", "mark").rows()


def test_texts_become_a_typed_table_whose_cells_point_to_their_words(server):
    table = tabulate(TEXTS, llm=server.llm(), columns=COLUMNS)
    assert table.frame.rows() == [
        ("0", "Ada Quill", "Harbour FC", 10),
        ("1", "Bo Ferré", "Harbour FC", 7),
        ("1", "Cy O'Neil", "Mill Town", 10),
        ("2", "Di Marsh", "Mill Town", None),
    ]
    assert table.complete
    assert table.unit() == "one for each mention in the text"
    for cell in table.cells.to_dicts():
        assert TEXTS[int(cell["source_id"])][cell["start"] : cell["end"]] == cell["value"]
    passage = table.cells.filter(row=2, column="number")["passage"].item()
    assert passage == "Cy O'Neil plays for Mill Town and wears 10."
    assert {asked.body["temperature"] for asked in server.requests} == {0}


def test_columns_are_proposed_once_and_a_second_run_buys_nothing(server):
    first = tabulate(TEXTS, llm=server.llm())
    assert [asked.step for asked in server.requests].count("propose_columns") == 1
    assert first.frame.schema["number"] == pl.Int64
    assert tabulate(TEXTS, llm=server.llm()).frame.equals(first.frame)
    assert len(server.requests) == 4


def test_a_run_stopped_by_its_limit_resumes_where_it_was(server):
    with pytest.raises(StoppedError):
        tabulate(TEXTS, llm=server.llm(max_calls=2, concurrency=1), columns=COLUMNS, out="t.csv")
    assert not Path("t.csv").exists()
    job = Job(server.llm(), None, print)
    estimate = estimate_table(GivenSource(TEXTS, TextSettings(columns=COLUMNS)), job)
    assert (estimate.calls, estimate.reused_calls) == (1, 2)
    assert len(tabulate(TEXTS, llm=server.llm(), columns=COLUMNS)) == 4
    assert len(server.requests) == 3


def test_only_the_text_column_is_sent(server):
    frame = pl.DataFrame({"ref": ["r-7", "r-9"], "pay": [91234, 95678], "note": TEXTS[:2]})
    table = tabulate(frame, llm=server.llm(), text_column="Note", id="ref", keep=["pay"])
    assert table.frame.select("source_id", "pay").rows() == [
        ("r-7", 91234),
        ("r-9", 95678),
        ("r-9", 95678),
    ]
    sent = json.dumps([asked.body for asked in server.requests])
    assert not any(secret in sent for secret in ("r-7", "91234", "95678"))


def test_a_folder_gives_its_text_files_with_their_paths_as_ids(server):
    Path("notes/old").mkdir(parents=True)
    Path("notes/old/b.md").write_bytes(("# Squad\r\n\r\n" + TEXTS[1]).encode("utf-16"))
    Path("notes/a.txt").write_text(TEXTS[0])
    Path("notes/scan.pdf").write_text("%PDF")
    with pytest.warns(UserWarning, match="scan.pdf is damaged"):
        table = tabulate("notes", llm=server.llm(), columns="name,club", out="t.csv")
    assert table.frame["source_id"].to_list() == ["a.txt", "old/b.md", "old/b.md"]
    kept, intact = read_beside(Path("t.csv"))
    assert intact
    assert kept.cells.equals(table.cells)


def test_a_text_among_others_is_never_taken_for_a_path(server):
    Path("secret.txt").write_text("Eve Hidden plays for Vault.")
    table = tabulate(["secret.txt", TEXTS[0]], llm=server.llm(), columns=COLUMNS)
    assert table.frame["name"].to_list() == ["Ada Quill"]


@pytest.mark.parametrize("too_long", [truncated('{"rows": [{"name": "Half Done"}'), overflow()])
def test_a_chunk_that_is_too_long_is_split_and_never_taken_in_part(server, too_long):
    server.script = lambda asked: too_long if len(players(text_of(asked))) > 1 else Reader()(asked)
    table = tabulate("\n\n".join(TEXTS), llm=server.llm(), columns=COLUMNS)
    assert table.frame["name"].to_list() == ["Ada Quill", "Bo Ferré", "Cy O'Neil", "Di Marsh"]
    assert table.complete


def test_a_chunk_that_fails_is_reported_and_asked_for_again(server):
    server.script = lambda asked: "no" if "Di Marsh" in asked.prompt else Reader()(asked)
    with pytest.warns(UserWarning, match=r"incomplete: 1 part .* 2 \(characters 0 to 29"):
        table = tabulate(TEXTS, llm=server.llm(), columns=COLUMNS)
    assert (len(table), table.complete) == (3, False)
    server.script, server.requests = Reader(), []
    assert tabulate(TEXTS, llm=server.llm(), columns=COLUMNS).complete
    assert len(server.requests) == 1


def test_a_table_is_not_replaced_by_one_that_is_empty_because_the_llm_failed(server):
    Path("t.csv").write_text("mine")
    server.script = lambda asked: "no"
    with pytest.raises(StoppedError, match="No row was read"):
        tabulate(TEXTS[:1], llm=server.llm(), columns=COLUMNS, out="t.csv")
    assert Path("t.csv").read_text() == "mine"


def test_a_table_that_was_edited_is_not_replaced(server):
    for _ in range(2):
        tabulate(TEXTS, llm=server.llm(), columns=COLUMNS, out="t.csv")
    Path("t.csv").write_text("mine")
    with pytest.raises(InputError, match="has been edited"):
        tabulate(TEXTS, llm=server.llm(), columns=COLUMNS, out="t.csv")
    assert Path("t.csv").read_text() == "mine"


def test_a_mistyped_path_among_paths_is_not_sent_as_a_text(server):
    Path("a.txt").write_text(TEXTS[0])
    with pytest.raises(InputError, match=r"b\.txt"):
        tabulate(["a.txt", "b.txt"], llm=server.llm(), columns=COLUMNS)


def test_no_text_beyond_the_limit_is_sent(server):
    tabulate(TEXTS, llm=server.llm(), limit=1)
    assert not any("Marsh" in asked.prompt for asked in server.requests)


def test_a_missing_text_from_pandas_is_passed_over(server):
    texts = pd.Series([TEXTS[0], None], dtype="string")
    assert len(tabulate(texts, llm=server.llm(), columns=COLUMNS)) == 1


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("Cotto is not kid friendly, since 3 May 2021.", (True, "2021-03-03")),
        ("Family friendly: no. Opened 2021, 3 April.", (True, "2021-03-03")),
        ("Cotto is kid friendly, since 3/4/2021.", (False, "2021-05-03")),
    ],
)
def test_a_value_that_the_text_contradicts_is_unsupported(server, text, row):
    columns = {"friendly": bool, "opened": date}
    cells = dict(zip(columns, row, strict=True))
    server.script = lambda asked: cells if asked.step == "extract_rows" else {}
    table = tabulate([text], llm=server.llm(), columns=columns, row_per="text")
    assert table.cells["mark"].to_list() == ["unsupported", "unsupported"]


def test_rows_merge_only_on_the_key_and_a_conflict_stays_empty(server):
    texts = [
        TEXTS[0],
        "ADA QUILL plays for Mill Town and wears 10.",
        "Ada Quill plays for harbour fc.",
    ]
    assert len(tabulate(texts, llm=server.llm(), columns=COLUMNS)) == 3
    table = tabulate(texts, llm=server.llm(), columns=COLUMNS, key="name")
    assert table.frame.rows() == [("0", "Ada Quill", None, 10)]
    assert cells(table, "club") == [
        (0, club, "conflict") for club in ("Harbour FC", "Mill Town", "harbour fc")
    ]
    assert len(server.requests) == 3


def test_a_thing_mentioned_twice_in_one_chunk_has_a_passage_for_each_mention(server):
    again = "Ada Quill plays for Mill Town."
    table = tabulate(" ".join([*TEXTS, again]), llm=server.llm(), columns=COLUMNS)
    assert set(table.cells.filter(row=0)["passage"]) == {TEXTS[0]}
    assert set(table.cells.filter(row=4)["passage"]) == {again}


def test_a_kept_column_can_conflict_too(server):
    frame = pl.DataFrame({"shop": ["a", "b"], "year": [1, 1], "note": [TEXTS[0]] * 2})
    settings = {"text_column": "note", "keep": ["shop", "year"], "key": "name"}
    table = tabulate(frame, llm=server.llm(), columns=COLUMNS, **settings)
    assert table.frame.row(0)[:4] == ("0", None, 1, "Ada Quill")
    assert cells(table, "shop") == [(0, "a", "conflict"), (0, "b", "conflict")]


def test_a_long_text_that_is_one_row_is_read_in_pieces_and_joined(server):
    text = "Ada Quill plays for Harbour FC.\n\nAda Quill plays for Harbour FC and wears 10."
    table = tabulate([text], llm=server.llm(), columns=COLUMNS, row_per="text", chunk_size=50)
    assert len(server.requests) == 2
    assert table.frame.rows() == [("0", "Ada Quill", "Harbour FC", 10)]


@pytest.mark.parametrize(
    ("chosen", "club", "marks"),
    [
        ([2], "Mill Town", ["passed_over", "quoted"]),
        ([1, 2], None, ["conflict", "conflict"]),
        ([7], None, ["conflict", "conflict"]),
    ],
)
def test_the_llm_weighs_the_parts_of_a_text_that_differ(server, chosen, club, marks):
    server.script = lambda a: {"club": chosen} if a.step == "choose_values" else Reader()(a)
    text = f"{TEXTS[0]}\n\nAda Quill plays for Mill Town."
    table = tabulate([text], llm=server.llm(), columns=COLUMNS, row_per="text", chunk_size=50)
    assert table.frame.rows() == [("0", "Ada Quill", club, 10)]
    assert [mark for *_, mark in cells(table, "club")] == marks
    assert TEXTS[0] in server.requests[-1].prompt


def test_the_user_can_say_what_a_row_is(server):
    table = tabulate(TEXTS[:1], llm=server.llm(), rows_are="a player")
    assert ["One row is a player" in asked.prompt for asked in server.requests] == [True, True]
    assert table.unit() == "each a player"


def test_merging_groups_spellings_and_keeps_the_written_ones(server):
    server.script = lambda a: (
        {"groups": [[2, 1, 3]]} if a.step == "merge_spellings" else Reader()(a)
    )
    clubs = ["Harbour", "Harbour FC", "Harbour Ladies", "Mill Town", "Harbour Ladies"]
    texts = [f"Ada Quill plays for {club}." for club in clubs]
    settings = {"llm": server.llm(), "columns": COLUMNS}
    assert tabulate(texts, **settings).frame["club"].to_list() == clubs
    table = tabulate(texts, merge="Club", **settings)
    assert table.frame["club_written"].to_list() == clubs
    assert table.frame["club"].to_list() == [*["Harbour FC"] * 3, "Mill Town", "Harbour FC"]
    assert table.to_json()["merged"] == {"club": {"Harbour FC": [clubs[1], clubs[0], clubs[2]]}}
    Path("fix.csv").write_text("club_written,column,value,note\nharbour ladies,club,,its own\n")
    table = tabulate(texts, merge=["club"], key="club", corrections="fix.csv", **settings)
    assert table.frame["club"].to_list() == ["Harbour FC", "Harbour Ladies", "Mill Town"]
    assert [asked.step for asked in server.requests].count("merge_spellings") == 1


def test_cells_are_quoted_inferred_or_unsupported(server):
    text = (
        "Cotto is kid friendly. It opened on 3 March 2021, seats a dozen, and serves tea and CAFÉ."
    )
    row = {
        "name": "Cotto", "familyFriendly": "yes", "opened": "2021-03-03", "seats": "12",
        "drinks": ["Tea", "cafe", "ale"], "area": "Riverside",
    }  # fmt: skip
    quotes = {"1": "kid friendly", "2": "a dozen", "3": None, "4": "by the river"}
    server.script = lambda asked: row if asked.step == "extract_rows" else quotes
    columns = {
        "name": str, "familyFriendly": bool, "opened": date, "seats": int, "drinks": list[str],
        "area": ["riverside", "city centre"],
    }  # fmt: skip
    table = tabulate(text, llm=server.llm(), columns=columns, row_per="text", keep_unsupported=True)
    assert table.frame.row(0)[1:] == (
        "Cotto",
        True,
        date(2021, 3, 3),
        12,
        ["Tea", "cafe", "ale"],
        "riverside",
    )
    found = [(c["mark"], c["end"] and text[c["start"] : c["end"]]) for c in table.cells.to_dicts()]
    assert found == [
        ("quoted", "Cotto"), ("inferred", "kid friendly"), ("inferred", "3 March 2021"),
        ("inferred", "a dozen"), ("quoted", "tea"), ("quoted", "CAFÉ"), ("unsupported", None),
        ("unsupported", None),
    ]  # fmt: skip
    strict = tabulate(
        text, llm=server.llm(), columns=columns, row_per="text", drop_unsupported=True
    )
    assert strict.frame.row(0)[-2:] == (["Tea", "cafe"], None)


def test_a_value_outside_its_type_is_asked_for_again(server):
    def script(asked):
        return {"number": 10 if "must be a whole number" in asked.prompt else "ten-ish"}

    server.script = script
    table = tabulate(TEXTS[0], llm=server.llm(), columns="number:int", row_per="text")
    assert table.frame["number"].to_list() == [10]


def test_a_small_model_is_offered_only_what_the_text_holds(server):
    server.script = lambda asked: {"name": "L. da Silva", "shirt number": 4, "foot": "left"}
    text = "Playing for Hannover 96, L. da Silva is left-footed. He wears 4."
    columns = {"name": "name", "shirt_number": int, "foot": ["Left", "Right"]}
    table = tabulate(text, llm=server.llm(), columns=columns, row_per="text", small_model=True)
    offered = [
        cell["anyOf"][0]["enum"] for cell in server.requests[0].schema["properties"].values()
    ]
    assert offered == [["Hannover 96", "L. da Silva"], [4], ["left"]]
    assert table.frame.row(0)[1:] == ("L. da Silva", 4, "Left")


def test_corrections_override_cells_and_keep_the_old_value_in_view(server):
    Path("fix.csv").write_text(
        "name,column,value,note\nada quill,number,11,typo\nDi Marsh,club,,\nDi Marhs,club,X,\n"
    )
    with pytest.warns(UserWarning, match="line 4: no row matches.*'Di Marsh'"):
        table = tabulate(TEXTS, llm=server.llm(), columns=COLUMNS, corrections="fix.csv")
    assert (table.frame["number"][0], table.frame["club"][3]) == (11, None)
    assert cells(table, "number")[:2] == [(0, "11", "corrected"), (0, "10", "replaced")]
    Path("fix.csv").write_text("source_id,column,value\n1,number,11\n")
    with pytest.raises(InputError, match="line 2: 2 rows match"):
        tabulate(TEXTS, llm=server.llm(), columns=COLUMNS, corrections="fix.csv")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": "missing.txt"}, "no file missing.txt"),
        ({"source": ["", " "]}, "found no words"),
        ({"source": [3]}, "Text 0 is a int"),
        ({"source": pl.DataFrame({"a": ["x"]})}, "text with text_column="),
        ({"key": "nmae"}, "Did you mean 'name'"),
        ({"keep": ["a"]}, "needs text_column="),
        ({"merge": ["number"]}, "'number' does not hold text"),
        ({"rows_are": " "}, "Say what a row is"),
        ({"limit": 0}, "at least 1"),
        ({"out": "t.docx"}, "must end in .csv"),
        ({"llm": None}, "OPENAI_API_KEY.*base_url"),
        (
            {"corrections": pl.DataFrame({"name": ["A"], "column": ["number"], "value": ["x"]})},
            "whole number",
        ),
    ],
)
def test_bad_input_is_refused_before_any_call(server, settings, message):
    with pytest.raises(InputError, match=message):
        tabulate(**{"source": TEXTS, "llm": server.llm(), "columns": COLUMNS} | settings)
    assert not server.requests


async def test_calls_in_one_event_loop_can_share_a_run(server):
    jobs = (atabulate(TEXTS, llm=server.llm(), columns=COLUMNS, limit=n) for n in (1, 3))
    part, whole = await asyncio.gather(*jobs)
    assert part.gaps() == ["The table is incomplete: it covers 1 of 3 texts."]
    assert (len(whole), len(server.requests)) == (4, 3)


def test_ask_spares_an_edited_table_too_and_may_replace_its_own_result(server):
    tabulate(TEXTS, llm=server.llm(), columns=COLUMNS, out="t.csv")
    built, source = Path("t.csv").read_text(), pl.DataFrame({"n": [1]})
    Path("t.csv").write_text("mine")
    with pytest.raises(InputError, match="has been edited"):
        ask(source, sql="from data", out="t.csv")
    Path("t.csv").write_text(built)
    for _ in range(2):
        ask(source, sql="from data", out="t.csv")
    assert Path("t.csv").read_text() == "n\n1\n"
