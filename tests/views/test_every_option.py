"""Under every combination of options, the pages and `trace` say what the output file holds.

What is expected comes from output files and the server's replies, and never from a run's reader.
"""

import json
import re
from contextlib import chdir
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from support.llm_server import LLMServer
from support.tables import CHEAP, customers, tabthink
from support.viewed_runs import html, listed, text
from tabthink import open_run
from tabthink.agents.reasoners.replies import CLOSING
from tabthink.api.kinds import open_site
from tabthink.views.row_explanations import decision
from tabthink.views.terminal import trace as terminal
from tabthink.views.web.viewer import Pages, Viewer

CLASSES, WEIGHT = ("no", "yes"), 0.3
NEW = customers(50, seed=1).assign(size=lambda rows: rows.index % 4 * 1.5)
TRUSTS = (None, "audit", "named", "always")
SEEN = {}


def by_turns(asked):
    """Its audit finds no weight. It fails on every fifth row that it meets."""
    neighbors = tuple(re.findall(r"(?m)^\d+\|.*", asked.prompt))
    turn = SEEN.setdefault(neighbors, len(SEEN))
    vote = 90 + turn % 20 if asked.body["model"] == "spend" else turn % 2
    return f"A hunch. {CLOSING} {vote}." if (turn + 1) % 5 else "No idea."


class Model:
    def __init__(self, folder, server, target, weighted):
        self.folder, self.target, self.weighted = folder, target, weighted
        self.llm = ["--llm", target, "--base-url", server.url, "--mode", "single"]
        self.llm += ["--concurrency", "1", "--agreement", "1" if target == "churn" else "0.5"]
        unused = ["spend" if target == "churn" else "churn", *["size"] * (not weighted)]
        train = customers(200).assign(size=lambda rows: 1 + rows.index % 3)
        train["churn"] = np.where(train.index % 3, train["churn"], train["churn"][::-1])
        train.drop(columns=unused).to_csv(folder / "train.csv", index=False)
        NEW.drop(columns=unused).to_parquet(folder / "x.parquet", index=False)
        roles = ("--target", target, "--id", "key", *["--weight", "size"] * weighted)
        with chdir(folder):
            tabthink("fit", "train.csv", *roles, "--out", "model", *CHEAP)
            tabthink("audit", "model", "--rows", 2, "--run", "audit", *self.llm)
        report = folder / "audit" / "audit.json"
        report.write_text(json.dumps(json.loads(report.read_text()) | {"trust_weight": WEIGHT}))

    def predict(self, threshold=None, quick=False, trust=None, interval=False):
        options = ["--json"] + ["--threshold", threshold] * bool(threshold) + ["--quick"] * quick
        options += ["--interval", 0.975] * interval + self.llm * bool(trust)
        options += {"named": ["--trust", "audit"], "always": ["--trust", "always"]}.get(trust, [])
        with chdir(self.folder):
            told = tabthink("predict", "model", "x.parquet", "--out", "o.parquet", *options)
        return self.folder / told.json["run"], pl.read_parquet(self.folder / "o.parquet")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    with LLMServer(by_turns) as server:
        yield cache(lambda *kind: Model(tmp_path_factory.mktemp("model"), server, *kind))


@pytest.fixture(autouse=True)
def without_the_tables_of_evidence(monkeypatch):
    """They take most of the time, and no option changes them."""
    for name in ("_filter_models", "_detect_outliers", "_select_models"):
        monkeypatch.setattr(terminal, name, lambda _: "")


@cache
def statistical(model, threshold):
    return model.predict(threshold)[1]["prediction"]


def votes(run):
    query = "select row, reply from steps join calls using (key) where calls.cause is null"
    return {row: int(reply[-2]) for row, reply in open_run(run).sql(query).itertuples(index=False)}


def accounts(run, row, capsys):
    """The page of a row, and what `trace` prints of it."""
    site = Viewer(run, open_site).site()
    terminal.show_trace(site.reader.trace(row), full=True)
    return Pages(site).at(f"rows/{row}", {}).striptags(), " ".join(capsys.readouterr().out.split())


def expected_decision(line, trust, threshold):
    written, before, vote = line["prediction"], line["before"], line["vote"]
    if line["decided_by"] != "llm":
        return {
            "quick": f"The four steps would have given {before}",
            "fallback": "the LLM failed, so the statistical result stands",
            "statistical": "no LLM was asked",
        }[line["decided_by"]]
    if written != before:
        return f"it voted for {vote}, overruling the statistical {before}"
    if vote == written:
        return f"it voted for {vote}, agreeing with the statistical result"
    likeliest = line[f"proba_{vote}"] > 0.5
    why = f"the threshold {threshold} comes after its vote" if likeliest else "too little weight"
    assert likeliest or trust == "named"
    return f"{why}, so the statistical {before} stands"


@pytest.mark.parametrize(
    ("weighted", "threshold", "quick", "trust", "interval"),
    list(product((False, True), (None, "yes=0.3"), (False, True), TRUSTS, (False, True))),
)
def test_classes(models, capsys, weighted, threshold, quick, trust, interval):
    model = models("churn", weighted)
    before = statistical(model, threshold)
    run, out = model.predict(threshold, quick, trust, interval)
    voted = {row: CLASSES[vote] for row, vote in votes(run).items()} if trust else {}
    out = out.with_columns(
        before=before,
        vote=pl.Series([voted.get(row) for row in out["row"]], dtype=pl.String),
        label=pl.Series(NEW["churn"].tolist()),
        weight=NEW["size"].to_numpy() if weighted else 1.0,
    )
    assert ("quick" in out["decided_by"]) == (quick and not trust and not interval)
    assert ("llm" in out["decided_by"]) == (trust in ("named", "always"))

    overview, summary = text(run, ""), " ".join(tabthink("trace", run).out.split())
    scored = out.filter(pl.col("weight") > 0)
    right = scored["prediction"] == scored["label"]
    accuracy = np.average(right, weights=scored["weight"])
    assert f"{accuracy:.1%} {(~right).sum()} of {len(scored)} wrong" in overview
    assert f"Accuracy {accuracy:.1%} on {len(scored)} labelled rows" in summary
    if trust:
        overruled = out["row"].filter(out["prediction"] != before).to_list()
        assert f"Overruled {len(overruled)} by" in overview
        assert f"It overruled {len(overruled)} row" in summary
        assert listed(run, show="overruled") == overruled
        counts = {"audit": "changes nothing", "named": "by 1.35", "always": "taken as given"}[trust]
        assert counts in overview
        assert counts in summary

    cases = out.unique(["decided_by", "prediction", "before", "vote"], maintain_order=True)
    # These leave a row's decision as it is in another combination.
    cases = cases.tail(1) if weighted or interval or (quick and trust) else cases
    for line in cases.iter_rows(named=True):
        written, is_llms = line["prediction"], line["decided_by"] == "llm"
        page, printed = accounts(run, line["row"], capsys)
        assert f"Predicted churn{written} probability" in page
        assert f"churn = {written}, with probability" in printed
        if line["weight"]:
            assert f"predicted {'rightly' if written == line['label'] else 'wrongly'}" in page
        for said in (page, printed):
            assert expected_decision(line, trust, threshold) in said
            assert ("overruling" in said) == (is_llms and written != line["before"])
            assert "swapped" not in said or trust == "always"
            assert (f"a vote for {line['vote']}, of weight" in said) == (
                is_llms and trust == "named"
            )
            if threshold:
                assert f"The threshold {threshold} then gives {line['before']}." in said
            if interval:
                assert re.search(rf"97\.5%( plausible|: ){', '.join(line['plausible'])}\b", said)


@pytest.mark.parametrize(("quick", "trust", "interval"), list(product((0, 1), TRUSTS, (0, 1))))
def test_values(models, capsys, quick, trust, interval):
    model = models("spend", True)
    before = statistical(model, None)
    run, out = model.predict(None, quick, trust, interval)
    errors = out["prediction"].to_numpy() - NEW["spend"]
    rmse = np.average(errors**2, weights=NEW["size"]) ** 0.5
    overview = text(run, "")
    assert float(re.search(r"RMSE, weighted ([\d.]+)", overview)[1]) == pytest.approx(rmse, 1e-4)
    if trust:
        assert f"Overruled {(out['prediction'] != before).sum()} by" in overview
    for line in out.unique("decided_by", keep="first").iter_rows(named=True):
        for said in accounts(run, line["row"], capsys):
            found = re.search(r"spend(?: = )?([\d.]+)", said)[1]
            assert float(found) == pytest.approx(line["prediction"], 1e-4)
            if line["decided_by"] in ("llm", "quick"):
                found = re.search(
                    r"(?:overruling the statistical|have given) (\d+(?:\.\d+)?)", said
                )[1]
                assert float(found) == pytest.approx(before[line["row"]], 1e-4)
            if interval:
                ends = re.search(r"97\.5%(?: interval|: )([\d.]+) to (\d+\.?\d*)", said).groups()
                assert list(map(float, ends)) == pytest.approx([line["low"], line["high"]], 1e-4)


def test_the_scripted_votes_meet_every_case(models):
    kinds = ("overruling", "agreeing", "too little weight", "comes after its vote", "LLM failed")
    said = ""
    for threshold, trust in product((None, "yes=0.3"), ("named", "always")):
        path, out = models("churn", False).predict(threshold, trust=trust)
        said += " ".join(decision(open_run(path).trace(row)) for row in out.filter("hard")["row"])
    assert [kind for kind in kinds if kind not in said] == []


def test_a_contrary_vote_of_no_weight_is_no_agreement(models):
    """Release 0.1 still asked an LLM whose audit gave it none."""
    run, out = models("churn", False).predict(trust="named")
    row = next(r for r, vote in votes(run).items() if CLASSES[vote] != out["prediction"][r])
    trace = open_run(run).trace(row).model_copy(update={"vote_weight": 0.0})
    assert "but its vote has no weight" in decision(trace)


def ranking(run):
    return re.findall(
        r'<bdi>(.*)</bdi></th>\s*<td class="num">(.*)<', html(run, "panels/leaderboard")
    )


def test_a_weighted_evaluation_is_ranked_as_the_command_ranks_it(models):
    folder = models("churn", True).folder
    board = tabthink("evaluate", folder / "model", folder / "x.parquet", "--run", "run", "--json")
    shown, scores = ranking(Path("run")), board.json["scores"]
    assert len(shown) > 3
    assert shown == [(name, f"{x:.4f}") for name, x in scores.items() if name in dict(shown)]
    assert "weighted" in text(Path("run"), "panels/leaderboard")


@pytest.mark.parametrize("weighted", [False, True])
def test_an_evaluation_sets_no_weighted_score_beside_one_that_counts_rows(models, weighted):
    folder = models("churn", weighted).folder
    printed = tabthink("evaluate", folder / "model", folder / "x.parquet").out
    line = re.search(r"The class yes is .*?(?=#)", printed, re.S)[0]
    assert ("F1" in line, printed.count("unweighted")) == (not weighted, 3 * weighted)
    assert printed.count("greedy_selection") == 2


@pytest.mark.parametrize("columns", [["key", "churn"], None], ids=["ids", "whole rows"])
def test_labels_that_come_later_reach_a_viewer_that_is_open(models, columns):
    model, run = models("churn", False).folder / "model", Path("run")
    NEW.drop(columns="churn").to_csv("blind.csv", index=False)
    tabthink("predict", model, "blind.csv", "--out", "out.csv", "--run", run)
    viewer = Viewer(run, open_site)
    assert "Accuracy" not in Pages(viewer.site()).overview().striptags().partition("Models")[0]
    (NEW[columns][::-2] if columns else NEW).to_csv("late.csv", index=False)
    board = tabthink("evaluate", model, "late.csv", "--run", run, "--json").json
    score = board["scores"]["tabthink"]
    assert f"Accuracy {score:.1%}" in Pages(viewer.site()).overview().striptags()
    assert ("tabthink", f"{score:.4f}") in ranking(run)
    assert f"Its label{NEW['churn'][49]}" in text(run, "rows/49")
    assert open_run(run).sql("select count(label) from results").iloc[0].item() == board["rows"]


def test_a_quick_run_whose_data_was_replaced_shows_what_it_stored(models):
    folder, run = models("churn", False).folder, Path("run")
    NEW.to_csv("new.csv", index=False)
    tabthink("predict", folder / "model", "new.csv", "--out", "out.csv", "--quick", "--run", run)
    line = pl.read_csv("out.csv").filter(decided_by="quick").row(0, named=True)
    NEW[::-1].to_csv("new.csv", index=False)
    printed = " ".join(tabthink("trace", run, "--row", line["row"]).out.split())
    for said in (text(run, f"rows/{line['row']}"), printed):
        assert re.search(f"churn(?: = )?{line['prediction']}", said)
        assert "because new.csv has changed since this run" in said
    tabthink("view", run, "--export", "run.html", "--with-features", "--rows", 3)
