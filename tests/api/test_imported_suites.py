"""From written questions to scores."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from support.llm_server import LLMServer
from support.query_llm import TEXTS, Reader, request, where
from tabthink import InputError, import_suite, open_run, run_suite, score_suite
from tabthink.cli import app

STORED = Path(__file__).parents[1] / "fixtures" / "suite-format-2"
SALES = "name,amount\nAda,8000\nBo,20\nCy,20\n"


def write(path, lines):
    Path(path).write_text("\n".join(map(json.dumps, lines)))
    return path


def cli(*words):
    return CliRunner().invoke(app, ["queries", *words], catch_exceptions=False)


@pytest.fixture
def stored():
    """A suite as it was first written, in another place."""
    shutil.copytree(STORED, "moved")
    return "moved/suite.jsonl"


@pytest.fixture
def database():
    with closing(sqlite3.connect("shop.sqlite")) as connection:
        connection.executescript(
            "CREATE TABLE sale (name, amount); "
            "INSERT INTO sale VALUES ('Ada', 8000), ('Bo', 20), ('Cy', 20)"
        )
    return "shop.sqlite"


def test_gold_queries_run_in_their_own_engine_and_each_flaw_is_named(database):
    golds = {
        "halves": 'SELECT amount / 3 FROM sale WHERE name = "Bo"',
        "ranked": "SELECT name FROM sale ORDER BY amount DESC",
        "garbage": "garbage",
        "writes": "DELETE FROM sale",
        "nobody": "SELECT name FROM sale WHERE amount < 0",
        "tied": "SELECT name FROM sale ORDER BY amount LIMIT 1",
    }
    lines = [
        {"id": id, "question": "?", "table": database, "sql": sql} for id, sql in golds.items()
    ]
    lines.append(lines[0] | {"id": "both", "answer": 7})
    with pytest.warns(UserWarning, match="the gold query of") as said:
        imported = import_suite(write("q.jsonl", lines), out="s.jsonl")
    flaws = [("garbage", "failed"), ("writes", "failed"), ("nobody", "empty"), ("tied", "tie")]
    assert [(p["id"], p["flaw"]) for p in imported["problems"]] == [*flaws, ("both", "differs")]
    assert [warning.message.line for warning in said] == [3, 4, 5, 6, 7]

    other = [
        {"id": "halves", "answer": 6},
        {"id": "ranked", "sql": "SELECT name FROM sale ORDER BY amount"},
        {"id": "nobody", "sql": "ATTACH 'made.db' AS made"},
        {"id": "tied", "answer": "Cy"},
        {"id": "both", "sql": "SELECT 13 / 2"},
    ]
    report = score_suite("s.jsonl", [write("gold.jsonl", lines), write("other.jsonl", other)])
    assert report.accuracy == {"gold.jsonl: answers": 4 / 5, "other.jsonl: answers": 3 / 5}
    assert [miss.id for miss in report.systems[1].misses] == ["ranked", "nobody"]
    assert not Path("made.db").exists()


def test_a_spreadsheet_of_questions_is_imported_and_sampled():
    Path("data").mkdir()
    Path("data/sales.csv").write_text(SALES)
    tags = "", "odd", "", "Odd"
    rows = [f'Who is {n}?;data\\sales.csv;"[""Ada"", {n}]";{tags[n % 4]}' for n in range(9)]
    Path("q.csv").write_text("\r\n".join(["Question;Table;Answer;Tag", *rows]), "utf-8-sig")
    assert import_suite("q.csv", out="all.jsonl")["tags"] == {"odd": 4}
    report = score_suite("all.jsonl", write("a.jsonl", [{"id": 2, "answer": [1, "ada"]}]))
    assert report.by_tag == {"untagged": {"answers": 0}, "odd": {"answers": 1 / 4}}
    drawn = []
    for seed in (1, 1, 2):
        assert import_suite("q.csv", out="s.jsonl", sample=3, seed=seed)["questions"] == 3
        drawn.append(Path("s.jsonl").read_text())
    assert drawn[0] == drawn[1] != drawn[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"question": None}, "line 2: there is no `question`"),
        ({"answer": ""}, "line 2: give the gold query"),
        ({"tag": "all questions"}, "line 2: 'all questions' names the whole suite"),
        ({"id": 1}, "line 2: the id '1' is also that of line 1"),
        ({"table": "sale.csv"}, "line 2: There is no file sale.csv. Did you mean 'sales.csv'"),
    ],
)
def test_a_bad_question_is_refused_with_its_line(line, message):
    Path("sales.csv").write_text(SALES)
    good = {"question": "How many?", "table": "sales.csv", "answer": 3}
    with pytest.raises(InputError, match=message) as raised:
        import_suite(write("q.jsonl", [good, good | line]), out="s.jsonl")
    assert (raised.value.file, raised.value.line) == ("q.jsonl", 2)
    assert not Path("s.jsonl").exists()


def test_a_suite_does_not_replace_a_source():
    Path("sales.csv").write_text(SALES)
    with pytest.raises(InputError, match=r"sales\.csv"):
        import_suite([{"question": "?", "table": "sales.csv", "answer": 3}], out="sales.csv")
    assert Path("sales.csv").read_text() == SALES


def script(asked):
    """Reads well, but for the total. Writes SQL that fails for one question, and refuses one."""
    sql = {
        "What is the total?": "SELECT sum(amount) FROM data",
        "Who sold least?": "SELECT name FROM data WHERE amount = 20",
    }
    found = next((query for text, query in sql.items() if text in asked.prompt), None)
    if asked.step == "answer_from_table":
        return {"answer": ["Bo", "Cy"] if "sold least" in asked.prompt else 1}
    if asked.step is None:
        return f"```sql\n{found or 'SELECT nothing FROM data'}\n```"
    refusal = {"do": "unanswerable", "reason": "No."}
    return {"request": {"do": "sql", "sql": found} if found else refusal}


def test_the_strategies_are_run_scored_and_traced(stored):
    with LLMServer(script) as server:
        result = run_suite(stored, out="a.jsonl", llm=server.llm())
    report = result.report
    assert report.accuracy == {"table": 1 / 3, "text_to_sql": 2 / 3, "ask": 2 / 3}
    assert report.refused == {"table": 0, "text_to_sql": 0, "ask": 1}
    assert [system.unreadable for system in report.systems] == [0, 1, 0]
    assert score_suite(stored, "a.jsonl") == report

    def about(step):
        asked = [a for a in server.requests if a.step == step and "the total?" in a.prompt]
        return [a.body["messages"][-1]["content"] for a in asked]

    (plain,) = about(None)
    assert all(part in about("write_request")[0] for part in plain.split("\n\n"))
    assert "2025-03-01" in plain
    assert not any("8040" in asked.prompt for asked in server.requests if asked.step is None)
    run = open_run(result.run)
    statuses = run.sql("select status from results where strategy = 'ask' order by row")
    assert list(statuses["status"]) == ["disagreed", "agreed", "unanswerable"]
    shown = CliRunner().invoke(app, ["trace", str(result.run), "--id", "total"]).stdout
    assert "Gold SQL: SELECT sum(amount) FROM sales" in shown
    CliRunner().invoke(app, ["view", str(result.run), "--export", "r.html"], catch_exceptions=False)
    assert "Refusals" in Path("r.html").read_text()


def test_one_table_is_built_from_a_text_for_every_strategy():
    Path("notes.txt").write_text("\n\n".join(TEXTS), encoding="utf-8")
    asked = {"question": "How many wear 10?", "table": "notes.txt", "answer": 2}
    import_suite([asked], out="s.jsonl")
    reader = Reader({asked["question"]: request("count", where("number", "=", 10))})
    plain = "SELECT count(*) FROM data WHERE number = 10"
    with LLMServer(lambda call: reader(call) if call.step else plain) as server:
        result = run_suite("s.jsonl", out="a.jsonl", llm=server.llm())
    assert result.report.accuracy == {"table": 0, "text_to_sql": 1, "ask": 1}
    assert [call.step for call in server.requests].count("extract_rows") == 1


def test_a_changed_source_is_noticed(stored):
    Path("moved/sales.csv").write_text(SALES + "Di,1\n")
    with LLMServer(script) as server, pytest.raises(InputError, match=r"sales.csv \(changed\)"):
        run_suite(stored, out="a.jsonl", llm=server.llm())
    assert not server.requests
    with pytest.raises(InputError, match="import the questions again"):
        score_suite(stored, write("sql.jsonl", [{"id": "total", "sql": "SELECT 8040"}]))
    with pytest.warns(UserWarning, match="for the old data"):
        report = score_suite(stored, write("a.jsonl", [{"id": "total", "answer": 8040}]))
    assert report.accuracy == {"answers": 1 / 3}


def test_a_source_that_cannot_be_read_fails_only_its_own_questions():
    Path("sales.csv").write_text(SALES)
    Path("broken.parquet").write_text("no")
    asked = [
        {"question": "Who sold least?", "table": table, "answer": "Bo|Cy"}
        for table in ("broken.parquet", "sales.csv")
    ]
    import_suite(asked, out="s.jsonl")
    with LLMServer(script) as server, pytest.warns(UserWarning, match="broken.parquet count as"):
        result = run_suite("s.jsonl", out="a.jsonl", llm=server.llm(), strategy="table")
    assert result.report.accuracy == {"table": 1 / 2}


def test_the_exit_status_holds_a_system_to_a_standard(stored):
    write("a.jsonl", [{"id": "total", "answer": "$8,040.00"}, {"id": "least", "answer": "Cy"}])
    passed = cli("score", stored, "a.jsonl", "--fail-under", "0.6", "--plot", "scores.svg")
    assert (passed.exit_code, "0.67" in passed.stdout) == (0, True)
    failed = cli("score", stored, "a.jsonl", "--fail-under", "0.7", "--json")
    assert (failed.exit_code, json.loads(failed.stdout)["accuracy"]) == (1, {"answers": 2 / 3})
    with pytest.raises(InputError, match=r"fail.under"):
        cli("score", stored, "a.jsonl", "--fail-under", "80")


def test_a_dry_run_counts_calls_and_sends_none(stored):
    with LLMServer(script) as server:
        llm = "--llm", "scripted", "--base-url", server.url
        words = "run", stored, "--out", "a.jsonl", "--strategy", "text-to-sql,ask"
        assert json.loads(cli(*words, *llm, "--dry-run", "--json").stdout)["calls"] == 3 + 6
        with pytest.raises(InputError, match="one of table, text_to_sql, ask"):
            cli(*words, "--strategy", "natural", *llm)
    assert not server.requests
