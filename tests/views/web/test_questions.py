"""The pages of `ask`, against the answers that it returned."""

import re
from pathlib import Path

import polars as pl

from support.llm_server import LLMServer
from support.query_llm import COLUMNS, TEXTS, Reader, request, where
from support.viewed_runs import html, listed, text
from tabthink import ask, open_run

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
    return re.findall(r'<li class="(missed|extra)"><bdi>(.*?)</bdi>', page)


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
