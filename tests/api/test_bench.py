import json
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock

from support.leaderboards import write_bench_sets
from support.llm_reasoning import follow_model
from support.llm_server import LLMServer
from support.tables import CHEAP, tabthink
from tabthink.api import bench as api
from tabthink.evaluation.bench import runner
from tabthink.evaluation.bench.data import read_data_set
from tabthink.evaluation.bench.plan import BenchSettings


@pytest.fixture
def sets(tmp_path):
    return write_bench_sets(tmp_path / "sets")


@pytest.fixture
def fits(monkeypatch):
    """The seed of each pool that is trained. Diagrams, which are slow, are not drawn."""
    seeds, train = [], runner.train

    def counting(data, settings, listener):
        seeds.append(settings.seed)
        return train(data, settings, listener)

    monkeypatch.setattr(runner, "train", counting)
    monkeypatch.setattr(api, "save_diagram", lambda *_: None)
    return seeds


def bench(*options, status=0):
    return tabthink("bench", "sets", "--out", "out", *CHEAP, "--seeds", 1, *options, status=status)


def test_it_ranks_each_task_and_writes_every_score_and_the_diagrams(sets):
    (sets / "broken.csv").write_text("x,target\n1,a\n2,b\n")
    (sets / "notes.md").write_text("Not a table.")
    outcome = bench("--metric", "auc")
    assert "Skipped broken" in outcome.err
    assert "predicting the last column, 'size'" in outcome.err
    assert "Classification by AUC: 1 data set, 1 seed" in outcome.out
    summary, results = (
        json.loads(Path("out/summary.json").read_text()),
        pl.read_csv("out/results.csv"),
    )
    assert all(Path(file).stat().st_size for file in summary["files"])
    assert Path("out/critical-difference-regression.png").read_bytes().startswith(b"\x89PNG")
    own = results.filter(method="tabthink").select("data_set", "metric", "rows", "score").rows()
    tasks = summary["tasks"]
    assert own == [
        ("kinds", "auc", 24, tasks["classification"]["scores"]["kinds"]["tabthink"]),
        ("sizes", "rmse", 24, tasks["regression"]["scores"]["sizes"]["tabthink"]),
    ]
    assert own[0][3] > 0.7
    assert sum(tasks["regression"]["average_ranks"].values()) == sum(range(9))


def test_a_split_keeps_a_fifth_of_each_class_apart(sets):
    data = read_data_set("kinds", sets / "kinds.csv", BenchSettings(), lambda _: None)
    training, test = data.split(0, None)
    assert sorted([*training.lines, *test.lines]) == list(range(2, 122))
    assert (test.cells("target") == "up").sum() == pytest.approx(data.y.sum() / 5, abs=1)
    assert set(test.lines) != set(data.split(1, None)[1].lines)
    assert list(map(len, data.split(0, 50))) == [40, 10]


def test_it_resumes_and_only_a_new_seed_pool_or_file_trains_anything(sets, fits):
    (sets / "kinds.csv").unlink()
    first = bench("--json").json
    assert bench("--json").json == first | {"reused": 1}
    next(Path("out/trials").iterdir()).write_text("{")
    assert bench("--json").json == first

    sweeps = ["--sweep", "k=1,10", "--sweep", "distance=cosine", "--sweep", "threshold=0"]
    swept = bench(*sweeps, "--json").json["tasks"]["regression"]["sweeps"]
    assert fits == [0]
    assert [each["variant"] for each in swept][:3] == ["base", "k=1", "k=10"]
    assert swept[2] == swept[0] | {"variant": "k=10"}
    assert swept[4]["hard_share"] > 0.9 > swept[0]["hard_share"]
    losses = dict(
        pl.read_csv("out/results.csv").filter(method="metaxgb")["variant", "score"].rows()
    )
    assert losses["k=1"] != losses["base"] != losses["distance=cosine"]

    assert "pool=knn" in bench("--sweep", "pool=knn,lightgbm+knn").out
    bench("--seeds", 2)
    pl.read_parquet(sets / "sizes.parquet").head(100).write_parquet(sets / "sizes.parquet")
    bench()
    assert fits == [0, 0, 1, 0]


def test_its_folder_refuses_other_settings_formats_and_writers(sets, fits):
    (sets / "sizes.parquet").unlink()
    bench()
    assert "other settings (neighbors 10)" in bench("--neighbors", 3, status=2).err
    with FileLock("out/.lock"):
        assert "Another process" in bench(status=2).err
    Path("out/bench.json").write_text('{"format": 2}')
    assert "Upgrade tabthink" in bench(status=2).err
    Path("out/bench.json").unlink()
    assert "is not a benchmark folder" in bench(status=2).err


def test_the_llm_may_change_until_a_trial_has_finished_and_the_pools_are_kept(sets, fits):
    (sets / "sizes.parquet").unlink()
    with LLMServer(follow_model()) as server:
        llm = ["--base-url", server.url, "--mode", "single", "--llm"]
        bench(*llm, "tpyo", "--dry-run")
        assert "other settings (rows null)" in bench(*llm, "typo", "--rows", 50, status=2).err
        bench(*llm, "typo")
        assert 'other settings (llm "typo")' in bench(*llm, "another", status=2).err
    assert fits == [0]


def test_max_calls_covers_the_whole_benchmark_and_no_call_is_paid_twice(sets, fits):
    with LLMServer(follow_model()) as server:
        llm = ["--llm", "scripted", "--base-url", server.llm().base_url, "--mode", "single"]
        llm += ["--sweep", "names=on", "--json"]
        calls = bench(*llm, "--dry-run").json["calls"]
        assert not server.requests
        assert "cover the whole benchmark" in bench(*llm, "--max-calls", calls - 1, status=3).err
        assert len(server.requests) == calls - 1
        tasks = bench(*llm, "--max-calls", calls).json["tasks"]
        assert len(server.requests) == calls
    assert fits == [0, 0]
    assert sum(each["calls"] for task in tasks.values() for each in task["sweeps"]) == calls
    assert sum("lightgbm" in asked.prompt for asked in server.requests) == calls / 2
    assert "tabthink_llm" in tasks["regression"]["average_ranks"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sweep", "k"], "takes SETTING=A,B"),
        (["--sweep", "k=five"], "takes whole numbers"),
        (["--sweep", "k=0"], "Cannot use --neighbors 0"),
        (["--sweep", "distanse=cosine"], "Did you mean 'distance'"),
        (["--sweep", "pool=knn+xgbost"], "Did you mean 'xgboost'"),
        (["--sweep", "pool=none"], "cannot be none"),
        (["--sweep", "temperature=0,1"], "needs --llm"),
        (["--seeds", "0"], "--seeds must be"),
        (["--metric", "speed"], "metric must be one of"),
        (["--target", "nothing"], "No data set could be used"),
        (["--out", "sets"], "is also an input"),
    ],
)
def test_bad_settings_are_refused_and_leave_no_folder(sets, options, message):
    assert message in bench(*options, status=2).err
    assert not Path("out").exists()


def test_a_folder_without_tables_is_refused():
    assert "no folder at sets" in bench(status=2).err
    Path("sets").mkdir()
    assert "holds no table" in bench(status=2).err
