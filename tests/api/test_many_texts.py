"""Judging many texts: a local model, a sample, rows that come later, and topics."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from support.llm_server import LLMServer
from support.query_llm import request
from support.tables import tabthink
from support.viewed_runs import html, listed
from tabthink import InputError, StoppedError, ask, open_run, tabulate
from tabthink.graph.ask import consent

THEMES = {
    "prize": "win cash prize claim jackpot voucher",
    "food": "soup bread dinner pizza hungry lunch",
    "travel": "train ticket airport hotel flight taxi",
}
FILLERS = [
    "please",
    "today",
    "really",
    "maybe",
    "again",
    "friend",
    "soon",
    "later",
    "thanks",
    "hello",
]
COUNT, TOPICS = "How many are spam?", "Count them by topic."
QUERIES = {
    COUNT: "SELECT count(*) FROM data WHERE spam",
    "Share by city?": "SELECT city, 100.0 * avg(spam::INT) AS pct FROM data GROUP BY 1 ORDER BY 1",
    "Mean price of spam?": "SELECT avg(price) FROM data WHERE spam",
    "Which are spam?": "SELECT id FROM data WHERE spam",
    TOPICS: "SELECT topic, count(*) AS n FROM data GROUP BY topic ORDER BY topic",
}
LEARN = {"learn": 0.8, "embed": "none"}


def messages(count):
    random, lines = np.random.default_rng(0), []
    for n in range(count):
        theme = list(THEMES)[random.integers(3)]
        words = [*random.choice(THEMES[theme].split(), 3), *random.choice(FILLERS, 3)]
        lines.append((n, "AB"[n % 2], n % 10 + 20 * (theme == "prize"), f"{' '.join(words)} n{n}"))
    return pl.DataFrame(lines, ["id", "city", "price", "text"], orient="row")


def theme_of(text):
    return next((name for name, words in THEMES.items() if text.split()[0] in words), None)


ALL = messages(860)
FIRST = ALL.head(800)
IS_SPAM = np.array([theme_of(text) == "prize" for text in ALL["text"]])
SPAM = int(IS_SPAM[:800].sum())


def texts_in(asked):
    return [json.loads(text) for text in re.findall(r'^Text: (".*")$', asked.prompt, re.M)]


def judge(asked):
    name = "topic" if TOPICS in asked.prompt or "- topic (" in asked.prompt else "spam"
    if asked.step in ("plan_columns", "plan_table"):
        kind = {"type": "text", "values": ["prize", "other"]} if name == "topic" else {}
        column = {"name": name, "type": "bool", "description": f"Its {name}."} | kind
        return {"columns": [column], "where": None, "one_per_text": True}
    if asked.step == "revise_values":
        more = ["travel"] * ("Keep the values" in asked.prompt)
        return {"description": "Its theme.", "values": ["prize", "food", *more, "other"]}
    if asked.step == "fill_columns":
        head, cells = asked.prompt.partition("\n\nItem")[0], []
        for text in texts_in(asked):
            theme = theme_of(text)
            value = theme == "prize" if name == "spam" else theme if theme in head else "other"
            cells.append({name: {"quote": text.split()[0], "value": value}})
        return {"items": [{"item": n, "fields": cell} for n, cell in enumerate(cells, 1)]}
    if f"- {name} (" not in asked.prompt:
        return request("read_text")
    return {
        "request": {"do": "sql", "sql": next(q for k, q in QUERIES.items() if k in asked.prompt)}
    }


@pytest.fixture(scope="module")
def running():
    with LLMServer(judge) as server:
        yield server


@pytest.fixture
def server(running):
    running.script, running.requests = judge, []
    return running


def sent(server):
    """The texts since the last look."""
    asked, server.requests = server.requests, []
    return sorted(text for each in asked if each.step == "fill_columns" for text in texts_in(each))


def test_a_local_model_fills_most_cells_and_the_answer_says_what_was_shown(server):
    FIRST.write_csv("m.csv")
    words = "ask", "m.csv", COUNT, "--llm", "m", "--base-url", server.url, "--embed", "none"
    printed = " ".join(tabthink(*words, "--learn", 0.8, "--out", "n.csv").out.split())
    judged = len(sent(server))
    assert judged < 300
    assert f"predicted {800 - judged} cells, after the LLM had judged {judged} texts" in printed
    assert re.search(r"Interval \d+ to \d+, with 95% confidence", printed)
    again = tabthink(*words, "--learn", 0.8, "--json").json
    assert not server.requests
    [interval] = again["intervals"]
    assert interval["low"] < again["answer"] == SPAM < interval["high"] < 1.4 * SPAM
    cells = open_run(again["run"]).sql("from cells where mark = 'predicted'")
    assert len(cells) == 800 - judged
    assert 0.5 <= cells["probability"].min() < cells["probability"].max() <= 1
    run = Path(again["run"])
    assert re.search(
        r"Random texts ?100.* for check 1.*✓ enough Precision", html(run, "").striptags()
    )
    assert (shown := listed(run, "table", by="local")) == sorted(cells["row"])[: len(shown)] != []
    assert not set(listed(run, "table", by="llm")) & set(cells["row"])
    by_city = ask("n.table.csv", sql=QUERIES["Share by city?"])
    assert [each.group for each in by_city.intervals] == [["A"], ["B"]]
    for (_, share), each in zip(by_city.answer, by_city.intervals, strict=True):
        assert share - 25 < each.low < share < each.high < share + 25


def test_a_stopped_run_sends_the_texts_of_an_unbroken_one_and_another_seed_sends_others(server):
    ask(FIRST, COUNT, llm=server.llm(), run="whole", **LEARN)
    whole = sent(server)
    with pytest.raises(StoppedError):
        ask(FIRST, COUNT, llm=server.llm(max_calls=8), run="broken", **LEARN)
    ask(FIRST, COUNT, llm=server.llm(), run="broken", **LEARN)
    assert sent(server) == whole
    ask(FIRST, COUNT, llm=server.llm(), run="other", random_state=1, **LEARN)
    assert sent(server) != whole


@pytest.mark.parametrize(("run", "settings"), [(None, LEARN), ("mine", {})])
def test_new_rows_cost_only_themselves(server, run, settings):
    FIRST.write_csv("old.csv")
    ALL.write_csv("new.csv")
    ask("old.csv", COUNT, llm=server.llm(), run=run, **settings)
    server.requests = []
    answer = ask("new.csv", COUNT, llm=server.llm(), run=run, **settings)
    assert "plan_columns" not in [asked.step for asked in server.requests]
    assert set() < set(sent(server)) <= set(ALL["text"][800:])
    assert answer.answer == IS_SPAM.sum()


def test_a_check_does_not_stand_for_a_table_that_has_lost_rows(server):
    ask(FIRST, COUNT, llm=server.llm(), **LEARN)
    before = sent(server)
    [column] = ask(FIRST.head(700), COUNT, llm=server.llm(), **LEARN).definitions
    after = sent(server)
    kept = set(before) & set(FIRST["text"][:700])
    assert column.learning.sent == len(kept) + len(after) > len(kept)
    assert not set(before) & set(after)


def test_another_table_with_the_same_columns_has_its_own_run(server):
    ask(FIRST.head(30), COUNT, llm=server.llm(), run="mine")
    with pytest.raises(InputError, match="holds another run"):
        ask(ALL.tail(30), COUNT, llm=server.llm(), run="mine")


def test_corrections_stand_and_equal_texts_share_a_judgement(server):
    twice = pl.concat([FIRST, FIRST.with_columns(pl.col("id") + 1000)])
    row = int(np.argmin(IS_SPAM))
    fix = pl.DataFrame({"id": [row], "column": ["spam"], "value": ["yes"]})
    ask(twice, COUNT, llm=server.llm(), **LEARN)
    assert max(Counter(sent(server)).values()) == 1
    answer = ask(twice, COUNT, llm=server.llm(), corrections=fix, **LEARN)
    table = open_run(answer.run).sql("from data")
    assert table["spam"][row]
    assert np.mean(table["spam"].to_numpy() == np.tile(IS_SPAM[:800], 2)) > 0.99
    cells = open_run(answer.run).sql("from cells where call is not null")
    assert cells["source_id"].to_list() == [f"text:{row}" for row in cells["row"]]


def test_a_sample_answers_counts_shares_and_means_and_nothing_else(server):
    count, share, mean, which = ask(FIRST, list(QUERIES)[:4], llm=server.llm(), sample=200)
    drawn = sent(server)
    assert len(drawn) == 200
    assert count.answer == 4 * sum(theme_of(text) == "prize" for text in drawn)
    assert count.intervals[0].low < SPAM < count.intervals[0].high
    assert (count.is_estimate, count.warnings, share.columns) == (True, [], ["city", "pct"])
    for each, true in zip(share.intervals, (IS_SPAM[:800:2], IS_SPAM[1:800:2]), strict=True):
        assert each.low < 100 * true.mean() < each.high
    assert 23 < mean.intervals[0].low < mean.answer < mean.intervals[0].high < 26
    assert which.status == "unanswerable"
    assert "random sample" in which.reason


def test_texts_that_are_the_source_are_learnt_too(server):
    answer = ask(FIRST["text"].to_list(), COUNT, llm=server.llm(), **LEARN)
    assert (answer.answer, len(sent(server)) < 300) == (SPAM, True)


def test_the_question_before_a_large_spend_shows_the_definition_and_offers_less(
    server, monkeypatch
):
    monkeypatch.setattr(consent, "MOST_UNCONFIRMED_CALLS", 10)
    with pytest.raises(
        StoppedError, match=r"800 texts.*spam \(bool\): Its spam.*learn=0.9.*sample="
    ):
        ask(FIRST, COUNT, llm=server.llm())
    with pytest.raises(StoppedError, match="at most 800 texts"):
        ask(FIRST, COUNT, llm=server.llm(), **LEARN)
    assert not sent(server)


def test_topics_come_from_a_wide_sample_and_are_revised_while_other_is_large(server):
    answer = ask(FIRST, TOPICS, llm=server.llm(), **LEARN)
    wide, others = (asked.prompt for asked in server.requests if asked.step == "revise_values")
    assert len(re.findall(r" n\d+\"$", wide, re.M)) > 100
    assert {theme_of(line) for line in re.findall(r'^"(.* n\d+)"$', others, re.M)} == {"travel"}
    assert dict(answer.answer) == Counter(map(theme_of, FIRST["text"]))
    assert list(answer.definitions[0].learning.shown) == ["agreement"]


def test_tabulate_sorts_twenty_texts_a_call_into_a_list_of_your_own(server):
    columns = {"topic": list(THEMES)}
    table = tabulate(FIRST.head(100), text_column="text", columns=columns, llm=server.llm())
    assert table.frame["topic"].to_list() == list(map(theme_of, FIRST["text"][:100]))
    assert len(server.requests) == 5
    sent(server)
    FIRST[5:110].write_csv("more.csv")
    Path("columns.json").write_text(json.dumps(columns))
    words = "tabulate", "more.csv", "--text-column", "text", "--columns", "columns.json", "--json"
    words += "--out", "topics.csv", "--llm", "scripted", "--base-url", server.url
    assert tabthink(*words, "--dry-run").json["calls"] == 1
    tabthink(*words)
    assert sent(server) == sorted(FIRST["text"][100:110])


@pytest.mark.parametrize("city", ["A", "nowhere"])
def test_a_few_rows_or_none_are_simply_judged(server, city):
    def script(asked):
        scope = {"column": "city", "op": "=", "value": "A"}
        scope = scope if city == "A" else {"column": "price", "op": ">", "value": 99}
        return judge(asked) | ({"where": scope} if asked.step == "plan_columns" else {})

    server.script, few = (
        script,
        pl.concat([FIRST.head(20), FIRST.clear(1).with_columns(city=pl.lit("A"))]),
    )
    answer = ask(few, COUNT, llm=server.llm(), **LEARN)
    assert answer.answer == IS_SPAM[:20:2].sum() * (city == "A")
    assert (answer.intervals, answer.definitions[0].predicted) == ([], 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learn": 90}, "less than 1"),
        ({"learn": 0.9, "sample": 100}, "not both"),
        ({"embed": "none"}, "needs learn"),
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        ask(FIRST, COUNT, **settings)
