"""The pages of `ask`, against the answers that it returned."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

from support.llm_server import LLMServer
from support.query_llm import COLUMNS, TEXTS, Reader, request, where
from support.tables import tabthink
from support.viewed_runs import html, listed, text
from tabthink import StoppedError, ask, open_run

RUN = Path("run")
STAFF = pl.DataFrame(
    {
        "name": [f"Person {number}" for number in range(29)] + ["Zoë"],
        "team": ["red", "green", "blue"] * 10,
        "pay": [123456789.25] + [0.0, 1.0, 0.0] * 9 + [1.0, 0.0],
    }
)


def asked(question, written, own=None, source=STAFF, **settings):
    """The LLM writes each of `written` in turn, and then repeats the last."""
    replies, reader = list(written), Reader()

    def script(call):
        if call.step == "write_request":
            return replies.pop(0) if replies[1:] else replies[0]
        return {"answer": own} if call.step == "answer_from_table" else reader(call)

    with LLMServer(script) as server:
        return ask(source, question, llm=server.llm(), run=RUN, **settings)


def sql(query):
    return {"request": {"do": "sql", "sql": query}}


def marked(answer):
    page = html(RUN, f"questions/{answer.number}")
    return re.findall(r'<li class="(missed|extra|moved)">.*?<bdi>(.*?)</bdi>', page)


def test_a_sum_keeps_every_digit():
    asked("Pay?", [request("sum", where("team", "=", "red"), column="pay")], 123456790.3)
    page = text(RUN, "questions/0")
    assert all(part in page for part in ("123456789.25", "123456790.3", "1.05 more than"))


def test_only_the_group_or_the_deleted_row_that_differs_is_marked():
    means = sql("select team, avg(pay) / 3 from data where team <> 'red' group by team")
    answer = asked("Means?", [means], [["green", 0.03], ["blue", 0.9]])
    assert [(kind, item.partition(",")[0]) for kind, item in marked(answer)] == [
        ("missed", "blue"),
        ("extra", "blue"),
    ]
    blue = STAFF.filter(team="blue")["name"].to_list()
    answer = asked("Drop blue.", [request("delete", where("team", "=", "blue"))], blue[:-1])
    assert marked(answer) == [("missed", "Zoë")]


def test_a_search_sees_all_of_a_long_answer_whatever_its_accents():
    asked("Who?", [sql("select name from data")])
    assert "and 27 more" in text(RUN, "questions")
    assert listed(RUN, "questions", search="zoe") == [0]


def test_a_repair_and_a_follow_up_are_shown():
    first = asked(
        "How many?", [sql("select count(nmae) from data"), sql("select 30 from data limit 1")], 30
    )
    page = text(RUN, "questions/0")
    assert all(part in page for part in ("nmae", "Write the query try 2", first.sql))
    assert "Compare the two The LLM's own answer is the same." in page
    assert listed(RUN, "questions", show="retried") == [0]
    asked("And red?", [sql("select count(*) from data where team = 'red'")], 10, after=first)
    assert re.search(r'follow-up to.*href="/questions/0"', html(RUN, "questions/1"), re.S)


def test_an_answer_is_marked_once_a_correction_changes_a_column_that_it_used():
    settings = {"source": TEXTS, "columns": COLUMNS}
    asked("Tens?", [request("count", where("number", "=", 10))], 2, **settings)
    asked("Mill?", [request("count", where("club", "=", "Mill Town"))], 2, **settings)
    assert listed(RUN, "questions", show="outdated") == []
    fix = pl.DataFrame({"name": ["Di Marsh"], "column": ["number"], "value": ["10"]})
    asked("All?", [request("count")], 4, corrections=fix, **settings)
    assert listed(RUN, "questions", show="outdated") == [0]
    assert "This answer is outdated" in text(RUN, "questions/0")
    assert [a["outdated"] for a in open_run(RUN).summary()["answers"]] == [True, False, False]


def judge(call):
    """Adds the column `rude`, for the reviews from Leeds alone if the question says so."""
    question = call.prompt.rpartition("\nQ: ")[2] if call.step == "write_request" else call.prompt
    leeds = [where("city", "=", "Leeds")] * ("in Leeds?" in question)
    match call.step:
        case "plan_columns":
            column = {"name": "rude", "type": "bool", "description": "Whether staff were rude."}
            return {"columns": [column], "where": leeds[0] if leeds else None}
        case "fill_columns":
            found = re.findall(r"\n\nItem (\d+).*?Text: .*?(rude|kind)", call.prompt, re.S)
            values = {"rude": {"quote": "rude", "value": True}, "kind": {"value": False}}
            return {"items": [{"item": int(n), "fields": {"rude": values[w]}} for n, w in found]}
        case "write_request" if "- rude (" in call.prompt:
            return request("count", {"and": [where("rude", "=", True), *leeds]})
    return request("read_text") if call.step == "write_request" else {"answer": None}


def test_a_judged_column_is_shown_and_judging_more_rows_outdates_nothing():
    said = ["The host was rude to us.", "The cook was kind to us.", "A rude guest sat by us."]
    reviews = pl.DataFrame({"city": ["Leeds", "Leeds", "York"], "review": said})
    with LLMServer(judge) as server:
        first = ask(reviews, "Complaints in Leeds?", llm=server.llm(), run=RUN)
        assert "Whether staff were rude." in text(RUN, "questions/0")
        assert re.search(r'href="/table/0\?at=\d+">', html(RUN, "questions/0"))
        assert "added by a question" in text(RUN, "")
        assert "nothing in the text for a yes" in text(RUN, "table/1")
        assert (first.answer, ask(reviews, "Complaints?", llm=server.llm(), run=RUN).answer) == (
            1,
            2,
        )
    assert listed(RUN, "questions", show="outdated") == []


def test_a_column_judged_in_each_of_two_tables_keeps_both():
    def either(call):
        table = "mails" if "the mails?" in call.prompt else "reviews"
        reply = judge(call)
        if call.step == "plan_columns":
            return reply | {"text": f"{table}.body"}
        if call.step == "write_request" and "- rude (" in call.prompt:
            return sql(f"select count(*) from {table} where rude")
        return reply

    said = ["The host was rude to us.", "The cook was kind to us.", "A rude guest sat by us."]
    tables = {"reviews": pl.DataFrame({"body": said}), "mails": pl.DataFrame({"body": said[:2]})}
    with LLMServer(either) as server:
        for name in (*tables, "reviews"):
            ask(tables, f"How many are rude among the {name}?", llm=server.llm(), run=RUN)
    answers = open_run(RUN).summary()["answers"]
    assert [(a["answer"], a["outdated"]) for a in answers] == [(2, False), (1, False)]
    assert [listed(RUN, name) for name in ("table", "table_2")] == [[0, 1, 2], [0, 1]]
    assert re.search(r'href="/table_2/0\?at=\d+">', html(RUN, "questions/1"))
    assert len(open_run(RUN).sql("from data_2")) == 2
    assert listed(RUN, "table", search="yes") == [0, 2]
    assert listed(RUN, "table", search="true") == []


@pytest.mark.parametrize("stored_by", ["today", "release 0.1"])
def test_a_ranked_answer_keeps_its_order_and_says_where_that_differs(stored_by):
    top = sql("select name from data where name like 'Person _' order by name desc limit 4")
    ranked = [f"Person {number}" for number in (9, 8, 7, 6)]
    swapped = asked("Top 4?", [top], [ranked[3], *ranked[:3]])
    replaced = asked("Top four?", [top], [*ranked[:2], "Zoë", ranked[3]])
    for path in RUN.glob("answers/*") if stored_by != "today" else ():
        stored = json.loads(path.read_text()) | {"format": 1}
        del stored["comparison"]
        path.write_text(json.dumps(stored))
    assert marked(swapped) == [("moved", "Person 6")] * 2
    assert "Out of order: Person 6." in tabthink("trace", RUN, "--row", 0).out
    assert marked(replaced) == [("missed", "Person 7"), ("extra", "Zoë")]
    assert re.findall(r"<bdi>(Person \d)</bdi>", html(RUN, "questions/1"))[:4] == ranked


def test_questions_that_a_stopped_command_left_are_shown_after_a_later_one():
    with LLMServer(lambda _: request("count")) as server:
        settings = {"run": RUN, "table_tokens": 0}
        llm = server.llm(max_calls=1, concurrency=1)
        with pytest.raises(StoppedError):
            ask(STAFF, ["First?", "Second?", "Third?"], llm=llm, **settings)
        ask(STAFF, "Another?", llm=server.llm(), **settings)
    for said in (text(RUN, ""), tabthink("trace", RUN).out):
        assert "left 2 questions unanswered" in said
        assert re.search(r"Unanswered.*Second\?.*Third\?", said, re.S)


def test_an_answer_shows_its_checks_meanings_and_checker():
    Path("pay.csv").write_text("Pay in 2024 (gross),\n,\nteam,pay\nred,5\nblue,5\ngreen,1\n")
    first = sql("select team from data order by pay desc limit 1") | {
        "assumptions": ["Best is <b>best paid."],
        "other_readings": [{"meaning": "The cheapest", "sql": "select 'green' from data limit 1"}],
        "notes": [1],
    }
    second = sql("select team from data where pay = 1") | {"assumptions": ["Less is more."]}
    with LLMServer(lambda call: second if call.body["model"] == "other" else first) as server:
        settings = {"checker": "other", "notes": ["Teams have colours."], "run": RUN}
        answer = ask("pay.csv", "Best team?", llm=server.llm(), **settings)
    page = text(RUN, "questions/0")
    [tie] = [check for check in answer.checks if not check.passed]
    for said in (
        f"✗ failedCut tie. {tie.text}",
        "AssumedBest is <b>best paid.",
        "The cheapest. That gives green.",
        "Your noteTeams have colours.",
        "File saysPay in 2024 (gross)",
        "The checker, other ≠ another result",
        "Less is more.",
    ):
        assert said.replace(" ", "") in page.replace(" ", "")
    assert answer.difference == {"extra": ["green"], "missed": [answer.answer]}
    assert (
        listed(RUN, "questions", show="failed") == listed(RUN, "questions", show="assumed") == [0]
    )


def test_a_why_shows_its_prose_and_each_result():
    by_team = {"title": "By team", "sql": "select team, count(*) n from data group by 1 order by 1"}
    moves = [{"queries": [by_team], "text": None}, {"queries": [], "text": "It is {1.1.team}."}]
    with LLMServer(lambda c: moves.pop(0) if c.step == "explore" else request("explore")) as server:
        ask(STAFF, "Why so?", llm=server.llm(), run=RUN)
    page = text(RUN, "questions/0").replace(" ", "")
    assert re.search(r"Itisblue\.Byteam.*teamnblue10green10red10", page)
    assert by_team["sql"].replace(" ", "") in page


def test_a_whys_steps_are_sentences_and_its_table_notes_are_shown_once():
    Path("pay.csv").write_text("Pay in 2024 (gross),\n,\nteam,pay\nred,5\nblue,4\n")
    queries = [{"title": name, "sql": f"select {name} from data"} for name in ("team", "pay")]
    moves = [{"queries": queries, "text": None}, {"queries": [], "text": "See them."}]
    with LLMServer(lambda c: moves.pop(0) if c.step == "explore" else request("explore")) as server:
        ask("pay.csv", "Why so?", llm=server.llm(), run=RUN)
    for said in (text(RUN, "questions/0"), tabthink("trace", RUN, "--row", 0).out):
        assert said.count("Pay in 2024 (gross)") - said.count("The file says: Pay") == 1
        assert "The LLM asked for: team; pay" in said
        assert "try 2" not in said


def test_one_item_is_marked_when_the_other_answer_is_a_list():
    answer = asked("Who?", [sql("select name from data where pay > 1")], ["Zoë", "Person 1"])
    assert marked(answer) == [("missed", "Person 0"), ("extra", "Zoë"), ("extra", "Person 1")]
