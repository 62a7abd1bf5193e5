"""What format 1 wrote must open for ever. The fixtures are never made again."""

import json
import shutil
from pathlib import Path

import duckdb

from tabthink import open_run
from tabthink.api.kinds import read_run
from tabthink.store.runs import run_folder
from tabthink.store.text.built_table import read_beside

STORED = Path(__file__).parents[1] / "fixtures" / "questions-format-1"


def copied():
    return Path(shutil.copytree(STORED, "stored"))


def test_a_built_table_keeps_its_passages():
    table, intact = read_beside(copied() / "players.csv")
    assert intact
    assert table.frame.row(1) == ("1", "Bo Ferré", "Harbour FC", 7)
    assert table.cells.filter(row=1, column="number").select("start", "mark").row(0) == (
        40,
        "quoted",
    )


def test_a_run_of_ask_can_be_traced():
    run = read_run(run_folder.open_run(copied() / "ask-run"))
    trace = run.trace(0)
    assert (trace.item.answer, trace.item.status, len(trace.calls)) == (2, "agreed", 2)
    assert len(run.table) == 4
    assert trace.item.sql == 'SELECT count(*) FROM data WHERE "number" = 10'


def test_the_parameters_of_a_stored_answer_go_into_its_sql_as_they_were_bound():
    path = copied() / "ask-run" / "answers" / "0.json"
    sql = """SELECT $1 AS "a $2", '$1', $2, $3"""
    stored = json.loads(path.read_bytes()) | {"sql": sql, "parameters": ["O'Neil $2", True, [-1.5]]}
    path.write_text(json.dumps(stored))
    now = open_run(path.parents[1]).trace(0).item.sql
    assert duckdb.sql(now).columns[0] == "a $2"
    assert duckdb.sql(now).fetchall() == [("O'Neil $2", "$1", True, [-1.5])]


def test_a_run_of_a_suite_can_be_scored():
    scores = open_run(copied() / "suite-run").sql("select strategy, value from scores")
    assert scores.to_numpy().tolist() == [["table", 1], ["table_sql", 0]]
