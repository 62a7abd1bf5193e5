from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from support.llm_project import TARGET, make_project
from support.llm_reasoning import follow_model
from support.llm_server import LLMServer
from support.tables import CHEAP, customers, fitted, tabthink
from tabthink.agents.llm import client
from tabthink.api.evaluate import NotebookLeaderboard
from tabthink.evaluation.leaderboard.evaluating import Evaluation, evaluate_model
from tabthink.evaluation.leaderboard.from_run import run_leaderboard
from tabthink.graph.fit import held_out
from tabthink.graph.fit.model import load_model
from tabthink.graph.predict import batches
from tabthink.graph.predict.job import JobSettings
from tabthink.store.base.errors import InputError
from tabthink.store.runs.run_folder import open_run

BASELINES = {"best_model", "average_voting", "weighted_voting", "metaxgb", "greedy_selection"}


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("churn"), "churn", "--metric", "f1")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("project"), rows=100)


def entry(report, name):
    return next(each for each in report["entries"] if each["name"] == name)


def new_rows(project):
    return [project.model, project.given.data, "--predictions", project.given.predictions]


def asking(server):
    return ["--llm", "scripted", "--base-url", server.llm().base_url, "--mode", "single"]


@pytest.mark.parametrize("threshold", [[], ["--threshold", "yes=0.1"]])
def test_the_scores_are_those_of_what_predict_writes(churn, threshold, tmp_path):
    data = churn.parent / "new.csv"
    outcome = tabthink("evaluate", churn, data, "--json", *threshold)
    assert (outcome.err, list(tmp_path.iterdir())) == ("", [])
    tabthink("predict", churn, data, "--out", "out.csv", *threshold)
    report, written, y = outcome.json, pd.read_csv("out.csv"), pd.read_csv(data).churn == "yes"
    chosen = written.prediction == "yes"
    assert report["metric"] == "f1"
    assert set(report["scores"]) == {"tabthink", "lightgbm", "knn", "constant", *BASELINES}
    assert report["scores"]["tabthink"] == pytest.approx(metrics.f1_score(y, chosen))
    assert report["precision"] == pytest.approx(metrics.precision_score(y, chosen))
    assert report["recall"] == pytest.approx(metrics.recall_score(y, chosen))
    assert report["hard_rows"] == written.hard.sum()
    auc = entry(report, "tabthink")["metrics"]["auc"]
    assert auc == pytest.approx(metrics.roc_auc_score(y, written.proba_yes))


def test_regression_in_several_batches_with_some_labels_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 50)
    model, rows = fitted(tmp_path, "spend", rows=100), pd.read_csv(tmp_path / "new.csv")
    rows.loc[40:104, "spend"] = np.nan
    rows.to_csv("gaps.csv", index=False)
    outcome = tabthink("evaluate", model, "gaps.csv", "--json")
    tabthink("predict", model, "gaps.csv", "--out", "out.csv")
    errors = (pd.read_csv("out.csv").prediction - rows.spend).dropna()
    assert outcome.err.count("left out 65 rows") == 1
    assert outcome.json["scores"]["tabthink"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert list(outcome.json["scores"].values()) == sorted(outcome.json["scores"].values())
    assert "R²" in tabthink("evaluate", model, "gaps.csv", "--limit", 30).out


def test_without_a_file_it_gives_the_validation_scores_of_fit(churn):
    card, report = load_model(churn).card, tabthink("evaluate", churn, "--json").json
    assert (report["cross_fitted"], report["rows"]) == (True, 300)
    assert report["scores"]["tabthink"] == pytest.approx(card.validation_score)
    assert report["scores"]["lightgbm"] == pytest.approx(card.members[0].validation_score)


def test_on_random_labels_no_cross_fitted_method_beats_chance(tmp_path):
    rows = customers(600).drop(columns=["spend", "key"])
    rows["churn"] = np.random.default_rng(0).permutation(np.arange(600) % 2)
    rows.to_csv("noise.csv", index=False)
    tabthink("fit", "noise.csv", "--target", "churn", "--out", "model", *CHEAP)
    assert max(tabthink("evaluate", "model", "--json").json["scores"].values()) < 0.57


def test_a_grouped_models_intervals_count_groups_and_not_rows():
    for seed, name in enumerate(("train.csv", "new.csv")):
        pd.concat([customers(40, seed).drop(columns="churn")] * 9).to_csv(name, index=False)
    tabthink("fit", "train.csv", "--target", "spend", "--group", "key", "--out", "model", *CHEAP)
    pd.read_csv("new.csv").drop(columns="key").to_csv("ungrouped.csv", index=False)

    def width(*data):
        return np.ptp(entry(tabthink("evaluate", "model", *data, "--json").json, "knn")["interval"])

    by_row = width("ungrouped.csv")
    assert width("new.csv") / by_row == pytest.approx(3, rel=0.15)
    assert width() > 1.5 * by_row


def test_the_paper_preset_is_scored_with_its_vote_on_easy_rows(tmp_path):
    paper = make_project(tmp_path, "regression", rows=100, preset="paper")
    for arguments in ([paper.model], new_rows(paper)):
        report = tabthink("evaluate", *arguments, "--json").json
        voting = entry(report, "average_voting")
        assert 0 < report["hard_rows"] < report["rows"]
        own, rows, hard = entry(report, "tabthink"), report["rows"], report["hard_rows"]
        on_easy = [
            e["metrics"]["mae"] * rows - e["hard_metrics"]["mae"] * hard for e in (own, voting)
        ]
        assert on_easy[0] == pytest.approx(on_easy[1])


def test_rows_that_were_trained_on_get_a_warning(churn):
    outcome = tabthink("evaluate", churn, churn.parent / "train.csv")
    assert "300 rows that the model was trained on" in outcome.err
    for part in (
        "churn: F1 of yes (higher is better) on 300 rows",
        "top-decile lift",
        "Calibration for yes",
    ):
        assert part in outcome.out


def test_an_undefined_metric_is_said_to_be_so(tmp_path):
    model = fitted(tmp_path, "churn", "--metric", "auc", rows=60)
    pd.read_csv("new.csv").query("churn == 'no'").to_csv("one.csv", index=False)
    assert "AUC is undefined here" in tabthink("evaluate", model, "one.csv").out


def test_the_llm_is_set_against_the_statistical_reasoner(project):
    truth = pd.read_csv(project.given.data)[TARGET]
    without = project.predict(None)[1]["prediction"].to_numpy() == truth
    with LLMServer(follow_model(4)) as server:
        report = tabthink("evaluate", *new_rows(project), *asking(server), "--json").json
        paid = len(server.requests)
        right = (
            project.predict(server.llm(name="scripted"), "single")[1]["prediction"].to_numpy()
            == truth
        )
        assert len(server.requests) == paid == report["usage"]["calls"]
    assert report["scores"]["tabthink"] == without.mean()
    assert report["scores"]["tabthink_llm"] == right.mean()
    assert report["fixed"] == (right & ~without).sum()
    assert report["broken"] == (without & ~right).sum() > 0

    assert tabthink("evaluate", project.model, "--run", report["run"], "--json").json == report
    alone = run_leaderboard(open_run(report["run"]))
    assert alone.entry("tabthink_llm").broken == report["broken"]
    assert alone.scores.items() < report["scores"].items()


def test_a_run_is_scored_when_its_labels_come_later(project):
    labelled = pd.read_csv(project.given.data)
    labelled.drop(columns=TARGET).to_csv("blind.csv", index=False)
    labelled[::-1].to_csv("reversed.csv", index=False)
    common = ["--predictions", project.given.predictions, "--run", "run"]
    with LLMServer(follow_model(4)) as server:
        llm = [*asking(server), "--trust", "always", "--limit", 30]
        tabthink("predict", project.model, "blind.csv", "--out", "out.csv", *common, *llm)
    assert run_leaderboard(open_run("run")) is None
    assert "has no labels" in tabthink("evaluate", project.model, "--run", "run", status=2).err

    outcome = tabthink("evaluate", project.model, project.given.data, *common, "--json")
    right = pd.read_csv("out.csv").prediction == labelled[TARGET][:30]
    assert "first 30 rows" in outcome.err
    assert outcome.json["scores"]["tabthink_llm"] == right.mean()
    refusal = tabthink("evaluate", project.model, "reversed.csv", *common, status=2)
    assert "Row 0 of reversed.csv is not that row" in refusal.err


def test_without_a_file_the_llm_takes_the_hard_training_rows(project):
    with LLMServer(follow_model(4)) as server:
        estimate = tabthink("evaluate", project.model, *asking(server), "--dry-run", "--json").json
        assert not server.requests
        report = tabthink("evaluate", project.model, *asking(server), "--json").json
        shown = tabthink("evaluate", project.model, *asking(server)).out
        assert len(server.requests) == estimate["calls"]
    assert report["hard_scores"]["tabthink_llm"] == report["hard_scores"]["zqx_model_4"]
    assert f"and broke {report['broken']}." in shown


def test_the_llm_is_asked_only_about_the_sample_that_is_scored(project, monkeypatch):
    monkeypatch.setattr(held_out.sample_held_out, "__defaults__", (40,))
    with LLMServer(follow_model()) as server:
        outcome = tabthink("evaluate", project.model, *asking(server), "--json")
    assert "a sample: 40 of 100" in outcome.err
    assert len(server.requests) == outcome.json["hard_rows"]


@pytest.mark.parametrize("with_file", [True, False])
def test_rows_that_the_llm_fails_on_keep_the_statistical_answer(project, with_file, monkeypatch):
    arguments = new_rows(project) if with_file else [project.model]
    monkeypatch.setattr(client, "POLICY", replace(client.POLICY, wasted=1000))
    with LLMServer(lambda _: "No idea.") as server:
        report = tabthink(
            "evaluate", *arguments, *asking(server), "--agreement", 0.5, "--json"
        ).json
    assert sum(report["fallbacks"].values()) == report["hard_rows"] > 0
    assert (report["fixed"], report["broken"]) == (0, 0)


def test_bad_input_is_refused_before_any_call(churn, project):
    pd.read_csv(churn.parent / "new.csv").drop(columns="churn").to_csv("blind.csv", index=False)
    tabthink("predict", churn, "blind.csv", "--out", "out.csv", "--run", "run")
    refusals = {
        "blind.csv has no column 'churn'": [churn, "blind.csv"],
        "has no class 'maybe'": [churn, churn.parent / "new.csv", "--threshold", "maybe=0.3"],
        "--predictions applies to a table of new rows": [churn, "--predictions", "out.csv"],
        "with --predictions FILE": [project.model, project.given.data],
        "inside the model folder": [churn, "--run", churn / "run"],
    }
    with LLMServer(follow_model()) as server:
        for message, arguments in refusals.items():
            assert message in tabthink("evaluate", *arguments, *asking(server), status=2).err
    assert not server.requests
    assert "another model" in tabthink("evaluate", project.model, "--run", "run", status=2).err


async def test_in_python_the_labels_may_come_apart_from_the_table(churn):
    model, rows = load_model(churn), customers(120, seed=1)
    X, y = rows.drop(columns="churn"), rows.churn
    board = await evaluate_model(model, Evaluation(X, y.tolist()), JobSettings())
    assert board.scores == (await evaluate_model(model, Evaluation(rows), JobSettings())).scores
    assert board.to_pandas().loc["knn", "f1"] == board.scores["knn"]
    assert repr(board).startswith("Leaderboard by F1 of yes on 120 rows")
    assert "greedy_selection" in NotebookLeaderboard(**vars(board))._repr_html_()
    with pytest.raises(InputError, match="X has 120 rows, but y has 5"):
        await evaluate_model(model, Evaluation(X, y[:5]), JobSettings())


def test_the_same_command_resumes_a_run_that_it_left_unfinished(project):
    command = ["evaluate", *new_rows(project), "--run", "run", "--json"]
    whole = tabthink(*command).json
    for part in open_run("run").parts().values():
        part.unlink()
    assert tabthink(*command).json["scores"] == whole["scores"]


def test_the_papers_vote_on_easy_rows_is_not_put_down_to_steps_2_to_4(tmp_path):
    project = make_project(tmp_path, rows=100, preset="paper")
    report = tabthink("evaluate", *new_rows(project), "--agreement", "0.01", "--json").json
    assert report["hard_rows"] == 0
    assert entry(report, "step_1_alone")["metrics"] == entry(report, "tabthink")["metrics"]
