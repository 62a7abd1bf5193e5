import asyncio
import json
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from support.llm_server import LLMServer, overflow
from support.query_llm import COLUMNS, TEXTS, Reader, request, where
from tabthink import InputError, ask, tabulate
from tabthink.api.ask import AskOptions, ask_source
from tabthink.api.kinds import read_run
from tabthink.graph.ask.given import GivenSource
from tabthink.graph.llm_job import Job
from tabthink.store.runs.run_folder import open_run
from tabthink.store.text.built_table import read_beside
from tabthink.views.terminal.questions.answers import show_answers
from tabthink.views.terminal.questions.trace import show_answer_steps, show_ask_run

TENS, MILL = "How many wear 10?", "Who plays for mill town?"
REQUESTS = {
    TENS: request("count", where("number", "=", 10)),
    MILL: request("list", where("club", "=", "mill town")),
    "Forget Harbour FC.": request("delete", where("club", "=", "Harbour FC")),
    "Give Mill Town 99.": request(
        "update", where("club", "=", "Mill Town"), set=[{"column": "number", "value": 99}]
    ),
}
SQUAD = "code,name,club,number\n007,Ada,Harbour FC,10\n010,Cy,Mill Town,1.50\n020,Di,,\n"


@pytest.fixture(scope="module")
def running():
    with LLMServer(Reader()) as server:
        yield server


@pytest.fixture
def server(running):
    running.script = Reader(dict(REQUESTS), {TENS: 2, MILL: ["Di Marsh"]})
    running.requests = []
    Path("squad.csv").write_text(SQUAD)
    return running


def test_the_answer_is_sqls_with_its_request_rows_and_passages(server):
    tens, mill = ask(TEXTS, [TENS, MILL], llm=server.llm(), columns=COLUMNS)
    assert (tens.answer, tens.status, tens.complete) == (2, "agreed", True)
    assert tens.warnings == ["It leaves out 1 row in which a value that it needs is unknown."]
    assert tens.words == "Count the rows where number is 10."
    assert tens.sql == 'SELECT count(*) FROM data WHERE "number" = 10'
    assert tens.basis == "2 rows, one for each mention in the text; 2 distinct names; 1 row unknown"
    assert [p.passage for p in tens.passages if p.column == "number"] == [
        TEXTS[0], "Cy O'Neil plays for Mill Town and wears 10.",
    ]  # fmt: skip
    assert (mill.answer, mill.llm_answer) == (["Cy O'Neil", "Di Marsh"], ["Di Marsh"])
    assert mill.status == "disagreed"


def test_a_later_question_reuses_the_table_and_the_run_traces_both(server, capsys):
    ask(TEXTS, TENS, llm=server.llm(), columns=COLUMNS)
    answer = ask(TEXTS, MILL, llm=server.llm(), columns=COLUMNS)
    assert [asked.step for asked in server.requests].count("extract_rows") == len(TEXTS)
    run = read_run(open_run(answer.run))
    trace = run.trace(1)
    assert [step["name"] for step in trace.to_json()["steps"]] == [
        "build_table", "answer_from_table", "write_request", "run_sql", "check_query", "verify",
        "write_request", "verify",
    ]  # fmt: skip
    assert run.frames()["results"].select("row", "status").rows() == [
        (0, "agreed"),
        (1, "disagreed"),
    ]
    show_ask_run(run)
    show_answer_steps(trace, prompts=True)
    shown = capsys.readouterr().out
    assert "the LLM's own answer is Di Marsh" in shown
    assert "| Bo Ferré | Harbour FC | 7 |" in shown
    with pytest.raises(InputError, match="it has 2 questions"):
        run.trace(2)


def test_a_failed_chunk_marks_answers_incomplete_even_through_files(server):
    reader = server.script
    server.script = lambda asked: "no" if "Text: Di" in asked.prompt else reader(asked)
    with pytest.warns(UserWarning, match="incomplete"):
        tabulate(TEXTS, llm=server.llm(), columns=COLUMNS, out="t.csv")
    with pytest.warns(UserWarning, match="incomplete"):
        answer = ask("t.csv", TENS, llm=server.llm())
    assert (answer.complete, len(answer.passages)) == (False, 4)
    Path("t.csv").write_text(Path("t.csv").read_text().replace(",7", ",10"))
    with pytest.warns(UserWarning, match="has changed|incomplete"):
        edited = ask("t.csv", TENS, llm=server.llm())
    assert (edited.answer, edited.complete, edited.passages) == (3, False, [])


def test_an_answer_says_when_it_rests_on_corrected_cells(server):
    table = tabulate(TEXTS, llm=server.llm(), columns=COLUMNS)
    fix = pl.DataFrame({"name": ["Di Marsh"], "column": ["number"], "value": [10]})
    answer = ask(table, TENS, llm=server.llm(), corrections=fix)
    assert (answer.answer, answer.warnings) == (3, ["It rests on 1 corrected cell."])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (request("unanswerable", reason="No column gives ages."), "No column gives ages."),
        (request("sum", column="nmber"), "no column 'nmber'. Did you mean 'number'"),
        (request("sum", column="club"), "'club' holds no numbers"),
        (request("list", where("number", ">", "many")), "takes a number"),
        ({"request": {"do": "sql", "sql": "DROP TABLE data"}}, "Only one SELECT"),
    ],
)
def test_what_cannot_be_asked_is_unanswerable_and_never_a_guess(server, reply, reason):
    server.script = Reader({"How old?": reply}, {"How old?": 31})
    answer = ask("squad.csv", "How old?", llm=server.llm())
    assert (answer.status, answer.answer, answer.sql) == ("unanswerable", None, None)
    assert reason in answer.reason


def test_a_literal_that_the_model_swapped_is_pointed_out(server):
    server.script.requests["Who is at Mill City?"] = REQUESTS[MILL]
    answer = ask("squad.csv", "Who is at Mill City?", llm=server.llm())
    assert "'Mill Town' for 'club', which the question does not say" in answer.warnings[0]


@pytest.mark.parametrize("own", ["I would rather not.", overflow(), {"answer": None}])
def test_without_a_usable_answer_of_the_llms_own_sql_stands_alone(server, own):
    reader = server.script
    server.script = lambda asked: own if asked.step == "answer_from_table" else reader(asked)
    answer = ask("squad.csv", TENS, llm=server.llm())
    assert (answer.answer, answer.status) == (1, "sql_only")


def test_a_big_table_sends_only_its_schema_and_a_few_values(server):
    rows = pl.int_range(30_000, eager=True)
    frame = pl.DataFrame({"name": "player-" + rows.cast(pl.String), "number": rows % 100})
    answer = ask(frame, TENS, llm=server.llm())
    assert (answer.answer, answer.status) == (300, "sql_only")
    (asked,) = server.requests
    assert asked.prompt.count("player-") < 30
    assert len(json.dumps(asked.body)) < 10_000


def test_deletion_and_update_write_a_new_file_with_cells_as_they_were_written(server):
    assert ask("squad.csv", "Forget Harbour FC.", llm=server.llm(), out="less.csv").answer == 1
    assert Path("less.csv").read_text() == SQUAD.replace("007,Ada,Harbour FC,10\n", "")
    ask("squad.csv", "Give Mill Town 99.", llm=server.llm(), out="new.csv")
    assert Path("new.csv").read_text() == SQUAD.replace("1.50", "99")
    with pytest.raises(InputError, match="also an input"):
        ask("squad.csv", "Forget Harbour FC.", llm=server.llm(), out="./squad.csv")
    assert Path("squad.csv").read_text() == SQUAD


def test_a_files_true_and_false_are_counted_and_an_update_keeps_its_notation(server):
    Path("t.csv").write_text("name;ok;price\na;True;1,5\nb;False;2,25\nc;True;3\n")
    changes = [{"column": "ok", "value": False}, {"column": "price", "value": 4.5}]
    server.script.requests["How many?"] = request("count", where("ok", "=", True))
    server.script.requests["Change a."] = request("update", where("name", "=", "a"), set=changes)
    assert ask("t.csv", "How many?", llm=server.llm()).answer == 2
    ask("t.csv", "Change a.", llm=server.llm(), out="new.csv")
    assert pl.read_csv("new.csv", infer_schema=False).row(0) == ("a", "False", "4,5")


def test_a_kept_column_can_be_asked_about_and_its_values_are_not_sent(server):
    frame = pl.DataFrame({"text": TEXTS, "scout": ["Marker One", "Marker Two", "Marker Two"]})
    server.script.requests["Scouts?"] = request("count_distinct", column="scout")
    answer = ask(frame, "Scouts?", llm=server.llm(), text_column="text", keep=["scout"])
    assert (answer.answer, answer.status) == (2, "sql_only")
    assert "not shown the values of 'scout'" in answer.reason
    assert not any("Marker" in json.dumps(asked.body) for asked in server.requests)


def test_the_texts_ids_are_not_sent_even_from_an_edited_table(server):
    tabulate({"marker.txt": TEXTS[0]}, llm=server.llm(), columns=COLUMNS, out="t.csv")
    Path("t.csv").write_text(Path("t.csv").read_text().replace("Ada", "Ida"))
    with pytest.warns(UserWarning, match="has changed"):
        assert ask("t.csv", TENS, llm=server.llm()).answer == 1
    assert not any("marker" in json.dumps(asked.body) for asked in server.requests)


def test_passages_follow_their_rows_through_a_deletion_and_an_update(server):
    table = tabulate(TEXTS, llm=server.llm(), columns=COLUMNS)
    ask(table, "Forget Harbour FC.", llm=server.llm(), out="less.parquet")
    ask("less.parquet", "Give Mill Town 99.", llm=server.llm(), out="new.csv")
    new, _ = read_beside(Path("new.csv"))
    assert new.frame.select("name", "number").rows() == [("Cy O'Neil", 99), ("Di Marsh", 99)]
    assert new.cells.filter(column="name").select("row", "value").rows() == [
        (0, "Cy O'Neil"),
        (1, "Di Marsh"),
    ]
    assert new.marks()["corrected"] == 2
    assert "Ada" not in str(new.texts["text"].to_list())


def test_a_file_of_questions_gives_a_table_of_answers(server, capsys):
    Path("q.txt").write_text(f"# ours\n{TENS}\n\nForget Harbour FC.\n")
    asking = AskOptions(file=Path("q.txt"), out="answers.csv")
    job = Job(server.llm(), None, print)
    answers = asyncio.run(
        ask_source(GivenSource(Path("squad.csv")), asking, lambda: job, job.listener)
    )
    assert pl.read_csv("answers.csv").select("answer", "status").rows() == [
        (1, "disagreed"),
        (1, "sql_only"),
    ]
    show_answers(answers, single=False, as_json=False)
    shown = capsys.readouterr().out
    assert "Read squad.csv as a table of 3 rows (code, name, club, number)." in shown
    assert "1 row deleted" in shown


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"question": " "}, "question is empty"),
        ({"columns": "a,b"}, "columns= is for building.*add text_column="),
        ({"key": "nme"}, "Did you mean 'name'"),
        (
            {"corrections": pl.DataFrame({"code": [7], "column": ["name"], "value": ["A"]})},
            "as `tabulate` wrote it",
        ),
    ],
)
def test_bad_input_is_refused_before_any_call(server, settings, message):
    with pytest.raises(InputError, match=message):
        ask(**{"source": "squad.csv", "question": TENS, "llm": server.llm()} | settings)
    assert not server.requests


def answer_to(server, source, reply, **settings):
    server.script.requests["Q?"] = reply
    return ask(source, "Q?", llm=server.llm(), run=f"run-{len(server.requests)}", **settings)


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_a_files_real_lists_are_lists(server, name):
    frame = pl.DataFrame({"title": list("ABC"), "tags": [["Music", "Drama"], ["Drama"], []]})
    (frame.write_parquet if name == "t.parquet" else frame.write_ndjson)(name)
    answer = answer_to(server, name, request("count", where("tags", "has", "drama")))
    assert (answer.answer, answer.unknown) == (2, 1)


def test_an_update_of_typed_columns_leaves_the_other_rows_exact(server):
    times = pl.Series([datetime(2024, 5, 3, 8)] * 2).dt.replace_time_zone("Europe/Paris")
    amounts = [Decimal("12345678901234567.89"), Decimal("1.00")]
    frame = pl.DataFrame({"id": [1, 2], "x": amounts, "at": times, "s": [{"a": [1]}] * 2})
    frame.write_parquet("t.parquet")
    changes = [{"column": "x", "value": 2.5}, {"column": "at", "value": "2024-05-04 09:00"}]
    answer_to(
        server, "t.parquet", request("update", where("id", "=", 2), set=changes), out="n.parquet"
    )
    new = pl.read_parquet("n.parquet")
    assert new.head(1).equals(frame.head(1))
    assert (new.schema, new["x"][1], new["at"][1].hour) == (frame.schema, Decimal("2.50"), 9)


@pytest.mark.parametrize(
    ("cells", "value", "written"),
    [
        (["9 kg", "10 kg"], 12, "12 kg"),
        (["N", "Y"], True, "Y"),
        (["$1.50", "$3"], 2.5, "$2.5"),
        (["10%", "20%"], 0.05, "5%"),
        (["01/02/2024", "25/12/2024"], "2024-03-04", "04/03/2024"),
    ],
)
def test_a_new_value_is_written_as_its_column_writes_them(server, cells, value, written):
    pl.DataFrame({"name": ["a", "b"], "x": cells}).write_csv("t.csv")
    change = request("update", where("name", "=", "a"), set=[{"column": "x", "value": value}])
    answer_to(server, "t.csv", change, out="new.csv")
    assert pl.read_csv("new.csv", infer_schema=False)["x"].to_list() == [written, cells[1]]


@pytest.mark.parametrize(
    ("cells", "test", "count", "warning"),
    [
        (["yes", "Y", "true", "no"], ("=", True), 3, ""),
        (["a", "b", None], ("missing", False), 2, ""),
        (["+14155550101", "+44205550101"], ("starts_with", "+1415"), 1, "does not say"),
        (["Go; SQL", "Go; C", "Java; SQL", "Go"], ("=", "Go"), 3, "does not say"),
        (["Paris, France", "Lyon, France", "Paris"], ("=", "Paris"), 1, "among other items"),
        (["1", "2", "3", "4", "4a"], (">", 1), 3, "are not plain numbers"),
        (
            ["2021-03-03 11:00", "2021-03-04 09:00"],
            ("between", ["2021-03-03 10:00", "2021-03-04"]),
            2,
            "",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*not a number")
def test_a_count_is_right_or_says_what_to_check(server, cells, test, count, warning):
    answer = answer_to(server, pl.DataFrame({"x": cells}), request("count", where("x", *test)))
    assert answer.answer == count
    assert warning in " ".join(answer.warnings) if warning else not answer.warnings


def test_an_llm_that_cannot_answer_does_not_agree_with_an_empty_list(server):
    answer = answer_to(server, "squad.csv", request("list", where("number", "=", 99)))
    assert (answer.answer, answer.status) == ([], "sql_only")


def test_a_named_pandas_index_names_the_rows(server):
    frame = pd.DataFrame({"x": [1, 5]}, index=pd.Index(["a", "b"], name="name"))
    assert answer_to(server, frame, request("highest", column="x")).answer == ["b"]
