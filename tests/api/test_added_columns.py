"""The question decides the table: planned, added and judged columns, and what each costs."""

import asyncio
import json
import re
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from support.llm_server import LLMServer, truncated
from support.query_llm import Reader, request, where
from support.tables import tabthink
from tabthink import InputError, StoppedError, ask, open_run, tabulate
from tabthink.agents.questions.settings import AskSettings, TextSettings
from tabthink.api.ask import AskOptions, ask_source
from tabthink.graph.ask import consent, planning
from tabthink.graph.ask.given import GivenSource
from tabthink.graph.llm_job import Job
from tabthink.store.text.built_table import read_beside
from tabthink.store.text.documents import Corpus, Document

NOTES = [
    "Ada Quill plays for Harbour FC and wears 10. Ada Quill cost 500.",
    "Bo Ferré plays for Harbour FC.\n\nCy Noakes plays for Mill Town. Cy Noakes cost 70.",
]
REVIEWS = pl.DataFrame(
    {
        "id": ["r1", "r2", "r3", "r4", "r5"],
        "city": ["Leeds", "York", "Leeds", "York", "Leeds"],
        "review": [
            "The waiter was rude to us.", "The waiter was rude to us.", "Lovely soup and bread.",
            "A rude host, and cold soup.", None,
        ],
    }
)  # fmt: skip
COUNT, COST, RUDE, LEEDS = "How many?", "Total cost?", "Who complains?", "Who complains in Leeds?"
IN_LEEDS, IS_RUDE = where("city", "=", "Leeds"), where("rude", "=", True)
NEEDS = {
    COUNT: (None, None, request("count")),
    COST: ("cost", None, request("sum", column="cost")),
    RUDE: ("rude", None, request("list", IS_RUDE)),
    LEEDS: ("rude", IN_LEEDS, request("list", {"and": [IN_LEEDS, IS_RUDE]})),
}
TYPES = {"cost": "int", "rude": "bool", "name": "name"}


def planned(*names):
    return [{"name": n, "type": TYPES[n], "description": f"Its {n}."} for n in names if n]


def finding(field, text, name):
    if field == "rude":
        found = re.search(r"\w+ rude", text)
        return {"quote": found and found[0], "value": bool(found)}
    found = re.search(rf"{name} cost (\d+)" if field == "cost" else r"(\w+ \w+) plays", text)
    return {"quote": found and found[0], "value": found and found[1]}


def items(prompt):
    """Each item's number, text and subject."""
    for block in prompt.split("\n\nItem")[1:]:
        text = json.loads(re.search(r'^(?:Text|Part of a longer text): (".*")$', block, re.M)[1])
        named = re.findall(r"^Item (\d+) is only about this one: (.*)$", block, re.M)
        for number, about in named or [(re.search(r"\d+", block)[0], "{}")]:
            yield int(number), text, json.loads(about).get("name", "")


def analyst(asked):
    if asked.step == "fill_columns":
        fields = re.findall(r"^- (\w+) \(", asked.prompt, re.M)
        return {
            "items": [
                {"item": n, "fields": {f: finding(f, text, name) for f in fields}}
                for n, text, name in items(asked.prompt)
            ]
        }
    if asked.step in ("plan_table", "plan_columns"):
        needs = [NEEDS[q] for q in NEEDS if q in asked.prompt.partition("\nQuestion: ")[2]]
        names = list(dict.fromkeys(name for name, *_ in needs))
        if asked.step == "plan_columns":
            return {"columns": planned(*names), "where": needs[0][1]}
        single = "rude" in names or "Each text is" in asked.prompt
        columns = planned(*["name"] * ("rude" not in names), *names)
        return {"rows_are": "a player", "one_per_text": single, "columns": columns}
    if asked.step == "write_request":
        name, _, reply = NEEDS[asked.prompt.rpartition("\nQ: ")[2].partition("\n")[0]]
        if name is None or f"- {name} (" in asked.prompt:
            return reply
        offered = "read_text" in json.dumps(asked.schema)
        return request("read_text") if offered else request("unanswerable", reason="No column.")
    return Reader()(asked)


@pytest.fixture(scope="module")
def running():
    with LLMServer(analyst) as server:
        yield server


@pytest.fixture
def server(running):
    running.script, running.requests = analyst, []
    return running


def bought(server):
    """The steps since the last look, but for the LLM's own answers."""
    steps, server.requests = Counter(asked.step for asked in server.requests), []
    return {step: count for step, count in steps.items() if step != "answer_from_table"}


def judged(server):
    calls = (asked for asked in server.requests if asked.step == "fill_columns")
    return [[text for _, text, _ in items(asked.prompt)] for asked in calls]


def test_a_later_question_adds_its_column_to_the_same_rows_and_a_repeat_is_free(server):
    first = ask(NOTES, COUNT, llm=server.llm())
    assert [step.name for step in first.steps[:2]] == ["plan_table", "build_table"]
    assert first.answer == 3
    assert bought(server) == {"plan_table": 1, "extract_rows": 2, "write_request": 1}
    before = open_run(first.run).sql("from cells")
    second = ask(NOTES, COST, llm=server.llm())
    assert (second.answer, second.unknown) == (570, 1)
    assert [p.passage for p in second.passages if p.column == "cost"] == [
        "Ada Quill cost 500.", "Cy Noakes cost 70.",
    ]  # fmt: skip
    assert bought(server) == {"plan_columns": 1, "fill_columns": 1, "write_request": 1}
    assert [a.answer for a in ask(NOTES, [COUNT, COST], llm=server.llm())] == [3, 570]
    assert ask(NOTES, sql=second.sql, llm=server.llm()).answer == 570
    assert not server.requests
    after = open_run(first.run).sql("from cells where \"column\" <> 'cost'")
    assert after.equals(before)


def test_a_stored_table_gets_a_column_from_the_texts_beside_it_with_their_pages(
    server, monkeypatch
):
    corpus = Corpus([Document("a.pdf", NOTES[1], (0, 32))], "a.pdf", unread={"b.pdf": "is a scan"})
    monkeypatch.setattr("tabthink.graph.ask.given.read_documents", lambda *_, **__: corpus)
    with pytest.warns(UserWarning, match="incomplete: b.pdf is a scan"):
        table = tabulate(NOTES, llm=server.llm(), columns="name", out="t.csv")
    assert table.cells["page"].to_list() == [1, 2]
    with pytest.warns(UserWarning, match="b.pdf is a scan"):
        answer = ask("t.csv", COST, llm=server.llm())
    assert (answer.answer, answer.complete) == (70, False)
    assert [(p.column, p.page) for p in answer.passages] == [("name", 2), ("cost", 2)]


def test_a_row_gets_its_value_from_a_later_chunk_that_goes_on_about_it(server):
    text = "Ada Quill plays for Harbour FC.\n\nIt was a long summer. Ada Quill cost 500."
    assert ask([text], COST, llm=server.llm(), columns="name", chunk_size=50).answer == 500


def test_a_long_text_that_is_one_row_takes_each_value_from_the_part_that_has_it(server):
    text = "Lovely soup and bread, all day long.\n\nBut the waiter was rude to all of us."
    answer = ask({"a": text, "b": text[:36]}, RUDE, llm=server.llm(), chunk_size=50)
    assert (answer.answer, answer.warnings) == (["a"], [])
    assert [(p.mark, text[p.start : p.end]) for p in answer.passages] == [("inferred", "was rude")]


def test_ordinary_conditions_come_first_and_equal_texts_are_judged_once(server):
    answer = ask(REVIEWS, LEEDS, llm=server.llm())
    assert answer.answer == ["r1"]
    assert answer.warnings == ["It leaves out 1 row in which a value that it needs is unknown."]
    assert str(answer.definitions[0]) == (
        "rude (bool): Its rude. Judged from 'review', only where city is \"Leeds\"."
    )
    assert [(p.source_id, p.start, p.end) for p in answer.passages] == [("review:0", 11, 19)]
    assert ask(REVIEWS, RUDE, llm=server.llm()).answer == ["r1", "r2", "r4"]
    reviews = REVIEWS["review"]
    assert judged(server) == [[reviews[0], reviews[2]], [reviews[3]]]
    server.requests = []
    assert ask(REVIEWS, LEEDS, llm=server.llm()).answer == ["r1"]
    assert not server.requests


def test_a_question_that_needs_no_judgement_costs_two_calls(server):
    assert ask(REVIEWS, COUNT, llm=server.llm()).answer == 5
    assert len(server.requests) == 2


def test_a_follow_up_has_the_columns_of_the_questions_before_it(server):
    answers = ask(REVIEWS, [RUDE, LEEDS], llm=server.llm(), follow_up=True)
    assert answers[1].answer == ["r1"]
    assert bought(server) == {"plan_columns": 1, "fill_columns": 1, "write_request": 3}


def test_out_keeps_the_column_with_its_definition_and_corrections_apply_to_it(server):
    ask(REVIEWS, RUDE, llm=server.llm(), out="rude.csv")
    assert pl.read_csv("rude.csv")["rude"].to_list() == [True] * 3
    kept, _ = read_beside(Path("rude.table.csv"))
    assert kept.frame["rude"].to_list() == [True, True, False, True, None]
    assert (kept.about.columns[0].description, kept.marks()["absent"]) == ("Its rude.", 1)
    server.requests = []
    assert ask("rude.table.csv", LEEDS, llm=server.llm()).answer == ["r1"]
    assert bought(server) == {"write_request": 1}
    fix = pl.DataFrame({"id": ["r2"], "column": ["rude"], "value": ["no"]})
    answer = ask(REVIEWS, RUDE, llm=server.llm(), corrections=fix)
    assert answer.answer == ["r1", "r4"]


def test_a_column_that_was_kept_in_part_is_pointed_out_or_completed(server):
    ask(REVIEWS, LEEDS, llm=server.llm(), out="leeds.csv")
    answer = ask("leeds.table.csv", RUDE, llm=server.llm())
    assert answer.warnings == [
        "'rude' was read for only some rows, and is empty in the others.",
        "It leaves out 3 rows in which a value that it needs is unknown.",
    ]
    server.requests = []
    server.script = lambda a: (
        request("read_text")
        if "only where" in a.prompt and a.step == "write_request"
        else analyst(a)
    )
    answer = ask("leeds.table.csv", RUDE, llm=server.llm(), run="again")
    assert answer.answer == ["r1", "r2", "r4"]
    assert answer.warnings == ["It leaves out 1 row in which a value that it needs is unknown."]
    assert judged(server) == [[REVIEWS["review"][1], REVIEWS["review"][3]]]


def test_no_column_is_sent_under_table_tokens_0_without_a_yes(server):
    REVIEWS.write_csv("r.csv")
    words = "ask", "r.csv", RUDE, "--llm", "m", "--base-url", server.url, "--table-tokens", 0
    with pytest.raises(StoppedError, match=r"send 3 texts of the column 'review'.*1 call.*\$.*yes"):
        ask("r.csv", RUDE, llm=server.llm("m", price=(1, 2)), table_tokens=0)
    assert not judged(server)
    assert "Text: " not in server.requests[-1].prompt
    assert tabthink(*words, "--yes", "--json").json["answer"] == ["r1", "r2", "r4"]
    assert tabthink(*words, "--json").json["answer"] == ["r1", "r2", "r4"]


def test_a_table_beside_texts_also_needs_a_yes_under_table_tokens_0(server, monkeypatch):
    offered = planning.readables
    monkeypatch.setattr(
        planning, "readables", lambda *a, **k: [r for r in offered(*a, **k) if r.column]
    )
    with pytest.raises(StoppedError, match="of the column 'review'"):
        ask(NOTES, RUDE, llm=server.llm(), columns="name", also={"r": REVIEWS}, table_tokens=0)
    assert not judged(server)


@pytest.mark.parametrize("agrees", [True, False])
def test_many_calls_need_a_yes_at_the_terminal(server, monkeypatch, agrees):
    monkeypatch.setattr(consent, "MOST_UNCONFIRMED_CALLS", 1)
    told = []
    asking = AskOptions(
        question=RUDE, settings=AskSettings(), confirm=lambda text: told.append(text) or agrees
    )
    job = ask_source(
        GivenSource(REVIEWS, TextSettings(chunk_size=50)),
        asking,
        lambda: Job(server.llm(), None, print),
        print,
    )
    if agrees:
        assert asyncio.run(job)[0].answer == ["r1", "r2", "r4"]
    else:
        with pytest.raises(StoppedError, match="yes=True"):
            asyncio.run(job)
    assert "in 2 calls" in told[0]
    assert len(judged(server)) == 2 * agrees


def test_a_withheld_column_is_never_judged_or_merged(server):
    frame = pl.DataFrame({"text": NOTES, "secret": ["He was rude to the scout."] * 2})
    settings = {"llm": server.llm(), "text_column": "text", "keep": ["secret"], "columns": "name"}
    server.script = lambda a: (
        analyst(a) | {"text": "data.secret"} if a.step == "plan_columns" else analyst(a)
    )
    assert ask(frame, RUDE, **settings).answer == []
    assert not any("scout" in asked.prompt for asked in server.requests)
    with pytest.raises(InputError, match="'secret' is kept from the LLM"):
        ask(frame, RUDE, merge=["secret"], **settings)


def test_a_batch_that_is_too_long_is_halved_and_one_that_fails_is_reported(server):
    def script(asked):
        if asked.step == "fill_columns" and "cold soup" in asked.prompt:
            return truncated() if "Item 2" in asked.prompt else {"items": []}
        return analyst(asked)

    server.script = script
    with pytest.warns(UserWarning, match="incomplete.*review:3"):
        answer = ask(REVIEWS, RUDE, llm=server.llm())
    assert (answer.answer, answer.complete) == (["r1", "r2"], False)
    server.script, server.requests = analyst, []
    assert ask(REVIEWS, RUDE, llm=server.llm()).complete
    assert judged(server) == [[REVIEWS["review"][3]]]


def test_a_tables_spellings_are_merged_only_when_asked(server):
    server.script = lambda asked: {"groups": [[2, 1]]}
    firms = pl.DataFrame({"firm": ["ACME", "Acme Corp.", "Bolt"]})
    sql = "SELECT firm, firm_written FROM data"
    assert ask(firms, sql="SELECT count(DISTINCT firm) FROM data").answer == 3
    assert ask(firms, sql=sql, merge="firm", llm=server.llm()).answer == [
        ["Acme Corp.", "ACME"], ["Acme Corp.", "Acme Corp."], ["Bolt", "Bolt"],
    ]  # fmt: skip
    fix = pl.DataFrame({"firm_written": ["Bolt"], "column": ["firm"], "value": ["Acme Corp."]})
    answer = ask(firms, sql=sql, merge="firm", llm=server.llm(), corrections=fix)
    assert answer.merged == {"firm": {"Acme Corp.": ["Acme Corp.", "ACME", "Bolt"]}}
    assert (answer.answer[2], len(server.requests)) == (["Acme Corp.", "Bolt"], 1)
