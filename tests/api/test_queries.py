import asyncio
import json
import re
from pathlib import Path

import pytest

from support.llm_server import LLMServer
from support.suite_llm import oracle
from tabthink.api import queries
from tabthink.api.kinds import read_run
from tabthink.evaluation.suites import people
from tabthink.evaluation.suites.formats import read_suite
from tabthink.evaluation.suites.gold import check_gold
from tabthink.evaluation.suites.settings import RunSettings, SuiteSettings
from tabthink.graph.llm_job import Job
from tabthink.store.base.errors import InputError
from tabthink.store.runs.run_folder import open_run
from tabthink.views.terminal.questions.scores import show_report
from tabthink.views.terminal.questions.trace import show_attempts

SUITE = Path(__file__).parents[1] / "fixtures" / "suite-format-1.jsonl"


def run(server, *strategies):
    job = Job(server.llm(), None, lambda event: None)
    return asyncio.run(queries.run(SUITE, Path("a.jsonl"), RunSettings(strategies), job))


def test_strategies_are_run_scored_and_traced(capsys):
    suite = read_suite(SUITE)
    with LLMServer(oracle(suite)) as server:
        result = run(server, "natural", "pre-instruction,table_sql")
        calls = len(server.requests)
        run(server, "table_sql", "natural", "pre_instruction")
        assert len(server.requests) == calls == 24 + (1 + 24) + (6 + 24)
    natural, pre_instruction, table_sql = result.report.systems
    assert (natural.unreadable, len(natural.misses), natural.fill_rate) == (24, 24, None)
    for system in (pre_instruction, table_sql):
        assert (system.misses, system.fill_rate) == ([], 1)
    assert sum(system.input_tokens for system in result.report.systems) == result.usage.input_tokens
    assert not any("SELECT" in asked.prompt for asked in server.requests)
    again = queries.score(SUITE, [Path("a.jsonl")], Path("scores.svg"))
    assert {s.name: s for s in again.systems} == {s.name: s for s in result.report.systems}
    assert "<svg" in Path("scores.svg").read_text()
    stored = read_run(open_run(result.run))
    assert stored.frames()["results"]["right"].sum() == 48
    show_report(result.report)
    show_attempts(stored.trace(id="sum-0-a"))
    assert re.search(
        r"rationale accuracy.*Gold request: Find the sum", capsys.readouterr().out, re.S
    )


def test_a_wrong_table_is_blamed_on_extraction():
    with LLMServer(oracle(read_suite(SUITE), lambda row: row | {"jersey_number": 0})) as server:
        (system,) = (run(server, "table_sql")).report.systems
    assert system.fill_rate == pytest.approx(3 / 4)
    assert system.blamed == {"extraction": len(system.misses), "request": 0}
    assert "sum-0-a" in [miss.id for miss in system.misses]


def test_another_systems_answers_need_only_an_id_and_an_answer():
    gold = read_suite(SUITE).questions
    lines = [json.dumps({"id": q.id, "answer": q.answer}) for q in gold if q.kind == "count"]
    Path("mine.jsonl").write_text("\r\n".join(lines), encoding="utf-8-sig")
    (system,) = queries.score(SUITE, [Path("mine.jsonl")]).systems
    assert (system.unreadable, len(system.misses)) == (21, 21)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"id": "sum-9-a", "answer": 1}', "line 1: the suite has no question 'sum-9-a'"),
        ('{"id": "sum-0-a"}\n{"id": "sum-0-a"}', "line 2: .* twice"),
        ('{"answer": 1}', "line 1: `id` is wrong"),
        ("id,answer", "not a JSON object"),
        ('{"format": 2}', "Upgrade tabthink"),
        ('{"format": 1, "type": "answers", "suite": "other"}', "answers another suite"),
        ("", "holds no answers"),
    ],
)
def test_a_bad_answers_file_is_refused(text, message):
    Path("bad.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        queries.score(SUITE, [Path("bad.jsonl")])


def test_a_strategy_that_is_added_later_joins_the_earlier_ones():
    with LLMServer(oracle(read_suite(SUITE))) as server:
        run(server, "table")
        result = run(server, "json")
    stored = read_run(open_run(result.run)).frames()["results"]["strategy"]
    assert set(stored) == {"table", "json"}
    written = queries.score(SUITE, [Path("a.jsonl")])
    assert [system.strategy for system in written.systems] == ["table", "json"]


def test_a_runaway_count_is_unreadable_and_an_empty_error_is_none():
    lines = [
        {"id": q.id, "answer": 10**200 if q.kind == "count" else q.answer, "error": ""}
        for q in read_suite(SUITE).questions
    ]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (system,) = queries.score(SUITE, [Path("a.jsonl")]).systems
    assert system.unreadable == sum(line["answer"] == 10**200 for line in lines) > 0


def test_no_strategy_is_told_the_gold_tables_types_or_values():
    suite = read_suite(SUITE)
    assert any(column.type == "int" for column in suite.reference.columns)
    with LLMServer(oracle(suite)) as server:
        run(server, "table_sql")
    for asked in server.requests[:6]:
        assert asked.step == "extract_rows"
        assert not re.search("integer|enum", json.dumps(asked.schema))


def test_answers_to_a_made_suite_may_be_sql():
    first = next(q for q in read_suite(SUITE).questions if q.kind == "count")
    lines = [
        {"id": first.id, "sql": f"SELECT count(*) FROM data WHERE _row < {first.answer}"},
        {"id": "sum-0-a", "sql": "garbage"},
    ]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    misses = {miss.id: miss for miss in queries.score(SUITE, [Path("a.jsonl")]).systems[0].misses}
    assert first.id not in misses
    assert "does not parse" in misses["sum-0-a"].error


def test_gold_sql_that_fails_or_gives_another_answer_is_named():
    Path("a.jsonl").write_text('{"id": "sum-0-a", "answer": 1}')
    heard = []
    queries.score(SUITE, [Path("a.jsonl")], listener=heard.append)
    assert heard == []

    lines = [json.loads(line) for line in SUITE.read_text().splitlines()]
    edits = {"count-0-a": {"sql": "garbage"}, "sum-0-a": {"answer": -5}}
    edits["count-0-b"] = {"sql": "select [1, 2]", "parameters": []}
    edited = (line | edits.get(line.get("id"), {}) for line in lines)
    Path("edited.jsonl").write_text("\n".join(map(json.dumps, edited)))
    queries.score(Path("edited.jsonl"), [Path("a.jsonl")], listener=heard.append)
    assert re.search(
        "gold sql of 3 questions fails.*: sum-0-a, count-0-a, count-0-b", heard[0].text
    )


def test_a_made_suite_is_checked_only_once_it_has_been_edited():
    suite, heard = Path("suite.jsonl"), []
    table = queries.SuiteTable(people.NAME, "name")
    queries.make(table, suite, SuiteSettings(entities=12, questions=24), lambda _: None)
    assert read_suite(suite).as_made
    suite.write_text(suite.read_text().replace("SELECT count(*)", "SELECT 99 + count(*)"))
    check_gold(read_suite(suite), heard.append)
    assert set(re.findall(r"([a-z]+)-\d+-[abc]", heard[0].text)) == {"count"}
