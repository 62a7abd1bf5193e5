"""Race four everyday jobs: text, a skewed price, counts in time, and a rare event.

    python benchmarks/race/jobs.py DATA OUT --autogluon PYTHON [--systems tabthink]

DATA holds real/NAME_train.csv and real/NAME_test.csv. Each system gets the raw files, and is told
only the label, the task, the metric, the id and the order. Running it again resumes, and it ends by
printing the figures of whatever has finished.
"""

import argparse
import json
import os
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from rival import ONE_THREAD, autogluon

os.environ.update(ONE_THREAD)

import numpy as np
import pandas as pd
from job_baselines import BASELINES
from report import table
from sklearn.metrics import accuracy_score, roc_auc_score, root_mean_squared_error
from stopwatch import timed

SYSTEMS = ("tabthink", "autogluon", "baseline")
SPLITS = 3
DRAWS = 1_000
# In time, errors come in runs, so the bootstrap draws blocks of this many consecutive rows.
BLOCK = 24
SCORES = {"accuracy": accuracy_score, "auc": roc_auc_score, "rmse": root_mean_squared_error}


@dataclass(frozen=True)
class Job:
    target: str
    task: str
    metric: str
    id: str | None = None
    order: str | None = None


JOBS = {
    "reviews": Job("stars", "classification", "accuracy"),
    "cars": Job("price", "regression", "rmse"),
    "bike": Job("cnt", "regression", "rmse", order="ts"),
    "caravan": Job("Purchase", "classification", "auc", id="id"),
}


def write_split(data: Path, name: str, number: int, out: Path) -> Path:
    """Split 0 is the given one. No two share a test row; in time, each is a window earlier."""
    train, test = (
        pd.read_csv(data / "real" / f"{name}_{part}.csv", dtype=str, keep_default_na=False)
        for part in ("train", "test")
    )
    if number and JOBS[name].order:
        end = len(train) - number * len(test)
        train, test = train[:end], train[end : end + len(test)]
    elif number:
        size = min(len(test), len(train) // (SPLITS - 1))
        held = train.sample(frac=1, random_state=0)[(number - 1) * size : number * size]
        train, test = pd.concat([train.drop(held.index), test]), held
    folder = out / f"{name}-{number}"
    folder.mkdir(parents=True, exist_ok=True)
    train.to_csv(folder / "train.csv", index=False)
    test.drop(columns=JOBS[name].target).to_csv(folder / "test.csv", index=False)
    test[JOBS[name].target].to_csv(folder / "truth.csv", index=False)
    return folder


def race_tabthink(job: Job, folder: Path, seed: int) -> dict:
    from tabthink.api.fit import FitInput, fit
    from tabthink.api.predict import PredictInput, predict
    from tabthink.graph.fit.settings import FitSettings, Roles
    from tabthink.graph.predict.job import JobSettings
    from tabthink.graph.predict.settings import OutputSettings

    model, out, result = folder / "model", folder / "predictions.csv", {}
    given = FitInput(folder / "train.csv", job.target, job.task, Roles(job.id, order_by=job.order))
    with timed(result, "fit"):
        fit(given, model, FitSettings(metric=job.metric, seed=seed, jobs=1), lambda _: None)
    settings = JobSettings(parent=folder / "runs", jobs=1)
    predict(
        PredictInput(model, folder / "test.csv"), out, OutputSettings(), settings, lambda _: None
    )
    written = pd.read_csv(out)
    second = written.filter(like="proba_").iloc[:, -1] if job.metric == "auc" else None
    return result | {"predicted": (written["prediction"] if second is None else second).tolist()}


def race_baseline(name: str, folder: Path) -> dict:
    train, test, result = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "test.csv"), {}
    with timed(result, "fit"):
        predicted = BASELINES[name](train, train.pop(JOBS[name].target), test)
    return result | {"predicted": predicted.tolist()}


def resampled_scores(job: Job, folder: Path, systems: list[str]) -> np.ndarray:
    """[1 + DRAWS, systems]: on the test rows as they are, and then on resamples of them."""
    truth = pd.read_csv(folder / "truth.csv")[job.target].to_numpy()
    predicted = [np.array(read(folder, system)["predicted"]) for system in systems]
    if job.metric == "auc":
        truth = truth == max(truth)
    blocks = np.array_split(np.arange(len(truth)), len(truth) // (BLOCK if job.order else 1))
    picks = np.random.default_rng(0).integers(len(blocks), size=(DRAWS, len(blocks)))
    draws = [slice(None), *(np.concatenate([blocks[n] for n in pick]) for pick in picks)]
    return np.array([[SCORES[job.metric](truth[r], each[r]) for each in predicted] for r in draws])


def read(folder: Path, system: str) -> dict:
    return json.loads((folder / f"{system}.json").read_text())


def figures(name: str, rival: str, out: Path) -> list[object] | None:
    """Over the splits that we and the rival have both finished."""
    job, systems = JOBS[name], ["tabthink", rival]
    folders = [out / f"{name}-{number}" for number in range(SPLITS)]
    folders = [f for f in folders if all((f / f"{system}.json").exists() for system in systems)]
    if not folders:
        return None
    scores = np.array([resampled_scores(job, folder, systems) for folder in folders])
    gaps = scores[:, :, 0] - scores[:, :, 1]
    error = np.sqrt(gaps[:, 1:].var(axis=1).sum()) / len(folders)
    seconds = [np.mean([read(f, system)["fit_cpu"] for f in folders]) for system in systems]
    return [
        f"{name} ({job.metric})",
        rival,
        *map(shown, scores[:, 0].mean(axis=0)),
        f"{shown(gaps[:, 0].mean(), '+')} ± {shown(error)}",
        " / ".join(shown(gap, "+") for gap in gaps[:, 0]),
        " / ".join(f"{each:.0f}" for each in seconds),
    ]


def shown(value: float, sign: str = "") -> str:
    return f"{value:{sign},.{0 if abs(value) > 1000 else 1 if abs(value) > 1 else 3}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--autogluon", type=Path, metavar="PYTHON")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--splits", type=int, choices=range(SPLITS + 1), default=SPLITS)
    arguments = parser.parse_args()
    if "autogluon" in arguments.systems and arguments.autogluon is None:
        parser.error("give --autogluon PYTHON, or leave autogluon out of --systems")
    with ExitStack() as stack:
        if "autogluon" in arguments.systems:
            rival = stack.enter_context(autogluon(arguments.autogluon))
        for number in range(arguments.splits):
            for name in arguments.jobs:
                folder, job = write_split(arguments.data, name, number, arguments.out), JOBS[name]
                for system in arguments.systems:
                    result = folder / f"{system}.json"
                    if result.exists():
                        continue
                    if system == "autogluon":
                        rival(asdict(job) | {"folder": folder, "result": result})
                    elif system == "baseline":
                        result.write_text(json.dumps(race_baseline(name, folder)))
                    else:
                        result.write_text(json.dumps(race_tabthink(job, folder, number)))
    rows = [figures(name, rival, arguments.out) for name in JOBS for rival in SYSTEMS[1:]]
    header = ["Job", "Rival", "Ours", "Theirs", "Ours less theirs", "On each split", "Fit, CPU s"]
    print(table(header, filter(None, rows)))


if __name__ == "__main__":
    main()
