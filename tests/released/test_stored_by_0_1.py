"""What release 0.1 (commit d208087) left on a user's disk, from synthetic data.

The fixtures in fixtures/released-2 were written by that commit with a scripted LLM, and their
absolute paths made relative. `views.json` and `then.json` hold what it read back from them.
They are never regenerated: a failure here means that a user's files would be lost.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from released import release
from released.release import holds

from support.llm_server import LLMServer
from support.tables import tabthink
from tabthink import LLM, open_run
from tabthink.store.text.built_table import read_beside

STORED = release.FIXTURES / "released-2"
THEN = json.loads((STORED / "then.json").read_bytes())
VIEWS = json.loads((STORED / "views.json").read_bytes())


@pytest.fixture(autouse=True)
def copied(isolated):
    shutil.copytree(STORED, Path(), dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("contracts", "conflict corrected inferred passed_over quoted replaced unsupported"),
        ("recalled", "recalled"),
        ("judged.table", "absent inferred"),
    ],
)
def test_a_built_table_opens_whole(name, marks):
    table, intact = read_beside(Path(f"{name}.csv"))
    folder = Path(f"{name}.csv.tabthink")
    assert intact
    assert sorted(set(table.cells["mark"])) == marks.split()
    for part in ("frame", "cells", "texts"):
        then = pl.read_parquet(folder / f"{part}.parquet")
        assert getattr(table, part).select(then.columns).equals(then)
    about = json.loads((folder / "table.json").read_bytes())
    del about["format"], about["file_hash"], about["replaces"]
    assert holds(table.to_json(), about)


def test_an_answer_on_a_built_table_cites_its_page_and_knows_of_its_unread_file():
    sql = "SELECT min(fee) FROM data"
    answer = tabthink("ask", "contracts.csv", "--sql", sql, "--json", status=3).json
    assert (answer["answer"], answer["complete"]) == (500, False)
    assert ("acme.pdf", 1) in {(p["source_id"], p["page"]) for p in answer["passages"]}


def test_a_table_with_an_added_column_keeps_its_definition():
    sql = "SELECT count(*) FROM data WHERE rude"
    answer = tabthink("ask", "judged.table.csv", "--sql", sql, "--json").json
    assert answer["answer"] == 1
    assert [column["description"] for column in answer["definitions"]] == ["Its rude."]


@pytest.mark.parametrize("name", VIEWS)
def test_a_run_gives_the_views_that_it_gave(name):
    run = open_run(Path("runs", name))
    assert run.summary()["status"]["state"] == "finished"
    for view, then in VIEWS[name].items():
        now = json.loads(run.sql(f"from {view}").to_json(orient="records", date_format="iso"))
        assert len(now) == len(then), view
        assert holds(now, then), view
    tabthink("trace", run.path, *(() if name == "audit" else ("--row", 0)))
    tabthink("view", run.path, "--export", "run.html")


@pytest.mark.parametrize("path", sorted(STORED.glob("runs/*/answers/*")), ids=lambda p: p.parts[-3])
def test_a_stored_answer_opens_whole(path):
    then = json.loads(path.read_bytes())
    del then["column_hashes"], then["parameters"]
    assert holds(open_run(Path("runs", path.parts[-3])).trace(then["number"]).to_json(), then)


@pytest.mark.parametrize(
    ("run", "source", "question", "expected"),
    [
        ("ask-table", "reviews.csv", "Who complains in Leeds?", ["r1"]),
        ("ask-texts", "notes", "Total cost?", 570),
    ],
)
def test_a_run_of_ask_goes_on_with_its_plans_and_findings(run, source, question, expected):
    lines = Path("runs", run, "calls.jsonl").read_text(encoding="utf-8").splitlines()
    written = [call for call in map(json.loads, lines) if call.get("reply")]
    reply = [call for call in written if f"\nQ: {question}" in call["prompt"]][-1]["reply"]

    def script(asked):
        return reply if asked.step == "write_request" else release.script(asked)

    with LLMServer(script) as server:
        options = ("--run", Path("runs", run), *release.llm_options(server), "--json")
        assert tabthink("ask", source, question, *options).json["answer"] == expected
    assert not {"plan_table", "plan_columns", "fill_columns"} & {r.step for r in server.requests}


@pytest.mark.parametrize("kind", THEN["scores"])
def test_a_suite_and_its_answers_score_as_they_did(kind):
    now = tabthink("queries", "score", f"{kind}.jsonl", f"{kind}-answers.jsonl", "--json").json
    assert holds(now, THEN["scores"][kind])


def test_a_benchmark_with_a_sweep_is_not_run_again():
    then = json.loads(Path("bench/summary.json").read_bytes())
    now = tabthink(*release.BENCH, "--sweep", "k=5,10", "--json").json
    assert holds(now, then | {"reused": len(list(STORED.glob("bench/trials/*")))})


@pytest.mark.parametrize("name", THEN["predicted"])
def test_a_pickled_estimator_predicts_as_it_did_and_can_be_pickled_again(name):
    model = pickle.loads(Path(f"pickles/{name}.pickle").read_bytes())
    rows = pd.read_csv("new.csv", parse_dates=["joined"])[list(model.feature_names_in_)]
    llm = LLM("scripted", base_url="http://127.0.0.1:9/v1", concurrency=2, price=(1, 2), budget=5)
    for copy in (pickle.loads(pickle.dumps(model)), model):
        assert copy.llm == (llm if name == "classifier" else None)
        copy.set_params(llm=None)
        predicted = copy.predict(rows) if name == "regressor" else copy.predict_proba(rows)
        np.testing.assert_allclose(predicted, THEN["predicted"][name], rtol=1e-3, atol=1e-4)
