"""Validation against later or other rows, on three jobs where a default fit could mislead.

    python benchmarks/real_jobs.py DATA [players] [loans] [flights] [backtest]

DATA holds NAME_train.csv and NAME_test.csv for each job. Every fit has the preset `fast`.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from tabthink import load
from tabthink.api.fit import FitInput, fit
from tabthink.graph.fit.settings import FitSettings, Roles

SERIES = ["Airports", "Class"]
WEEKS = 8


def fitted(train, target, metric=None, **roles):
    with TemporaryDirectory() as folder:
        train.to_csv(Path(folder, "train.csv"), index=False)
        given = FitInput(Path(folder, "train.csv"), target, roles=Roles(**roles))
        settings = FitSettings("fast", metric=metric, jobs=1)
        report = fit(given, Path(folder, "model"), settings, lambda _: None)
        return report, load(Path(folder, "model")).set_params(n_jobs=1)


def players(train, test):
    for use in ([], ["playerID"]):
        report, model = fitted(train, "churn", use=use)
        accuracy = (model.predict(test) == test["churn"]).mean()
        print(
            f"players, use={use}: validation {report['validation_score']:.3f}, test {accuracy:.3f}"
        )


def loans(train, test):
    _, model = fitted(train, "Class", "auc", id="loan_id", threshold="bad=0.0678")
    bad, chances, decided = test["Class"] == "bad", model.predict_proba(test), model.predict(test)
    sets = model.predict_interval(test, 0.9)["plausible"]
    for label in ("bad", "good"):
        held = sets.map(lambda each, label=label: label in each)
        covered = held[test["Class"] == label].mean()
        print(f"loans: {label} is covered {covered:.3f}, and ruled out for {(~held).sum()} rows")
    model.set_params(quick=True)
    full, quick = (roc_auc_score(bad, p[:, 0]) for p in (chances, model.predict_proba(test)))
    flipped = (model.predict(test) != decided).mean()
    stage = model.model_.card.first_stage
    print(
        f"loans: AUC {full:.4f}, quick {quick:.4f}, decisions flipped {flipped:.4f}; the first "
        f"stage decides {stage.share if stage else 0:.2f} of the held-out rows"
    )


def forecast(train, test, series):
    report, model = fitted(train, "Passengers", order_by="week", gap=7 * WEEKS, series=series)
    recent = train[train["week"].isin(np.unique(train["week"])[-WEEKS:])]
    mean = test.join(recent.groupby(SERIES)["Passengers"].mean().rename("mean"), on=SERIES)["mean"]
    ours, theirs = (
        root_mean_squared_error(test["Passengers"], p) for p in (model.predict(test), mean)
    )
    member = min(each["validation_score"] for each in report["models"])
    print(
        f"flights from {test['week'].min()}, series={series}: validation "
        f"{report['validation_score']:.0f}, best member {member:.0f}; test {ours:.0f}, "
        f"eight-week mean {theirs:.0f}, ratio {ours / theirs:.2f}"
    )
    return ours / theirs


def flights(train, test):
    for series in (SERIES, []):
        forecast(train, test, series)


def backtest(train, _):
    """The same job, for each of the training file's last eight stretches of eight weeks."""
    weeks, ratios = np.unique(train["week"]), []
    for start in range(len(weeks) - 8 * WEEKS, len(weeks), WEEKS):
        later = train["week"].isin(weeks[start : start + WEEKS])
        ratios.append(forecast(train[train["week"] < weeks[start]], train[later], SERIES))
    print(f"backtest: the ratios' geometric mean is {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (players, loans, flights, backtest)}
    for name in sys.argv[2:] or jobs:
        files = "flights" if name == "backtest" else name
        jobs[name](*(pd.read_csv(Path(sys.argv[1], f"{files}_{n}.csv")) for n in ("train", "test")))
