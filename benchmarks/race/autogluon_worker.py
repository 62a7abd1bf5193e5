"""AutoGluon's side of the race. It runs in AutoGluon's own environment.

Each line of stdin is a job in JSON. The result goes to its file, and a line on stdout says so.
One process serves every job, so imports are paid before any timing.
"""

import json
import sys
import tempfile
from contextlib import redirect_stdout
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor
from splits import TARGET, score
from stopwatch import time_prediction, timed


def race(job: dict) -> dict:
    """Fit a preset on one thread, and score it on the test rows."""
    train, test = pd.read_csv(job["train"]), pd.read_csv(job["test"])
    truth = test.pop(TARGET).to_numpy()
    kind = "binary" if train[TARGET].nunique() == 2 else "multiclass"
    regression = job["task"] == "regression"
    result = {"version": version("autogluon.tabular")}
    predictor = TabularPredictor(
        TARGET, problem_type="regression" if regression else kind, path=job["model"], verbosity=0
    )
    with timed(result, "fit"):
        predictor.fit(train, num_cpus=1, num_gpus=0, **job["effort"])
    result["models"] = predictor.model_names()
    predictor.delete_models(models_to_keep="best", dry_run=False)
    result["score"] = score(job["task"], predictor.predict(test).to_numpy(), truth)
    return result | speed(job)


def speed(job: dict) -> dict:
    """Time a model that `race` has saved, with all its parts in memory."""
    predictor = TabularPredictor.load(job["model"], verbosity=0)
    predictor.persist()
    return time_prediction(predictor.predict, pd.read_csv(job["test"]).drop(columns=TARGET))


def race_everyday_job(job: dict) -> dict:
    """Fit the default preset for the job's metric, and predict the test rows."""
    train, test = (pd.read_csv(Path(job["folder"], f"{part}.csv")) for part in ("train", "test"))
    kind = "binary" if train[job["target"]].nunique() == 2 else "multiclass"
    result = {"version": version("autogluon.tabular")}
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            job["target"],
            problem_type="regression" if job["task"] == "regression" else kind,
            eval_metric={"auc": "roc_auc"}.get(job["metric"], job["metric"]),
            path=folder,
            verbosity=0,
        )
        with timed(result, "fit"):
            predictor.fit(train.drop(columns=job["id"] or []), num_cpus=1, num_gpus=0)
        if job["metric"] == "auc":
            return result | {"predicted": predictor.predict_proba(test).iloc[:, 1].tolist()}
        return result | {"predicted": predictor.predict(test).tolist()}


if __name__ == "__main__":
    for library in ("catboost", "fastai.tabular.all", "lightgbm", "torch", "xgboost"):
        import_module(library)
    for line in sys.stdin:
        job = json.loads(line)
        with redirect_stdout(sys.stderr):
            fitting = race_everyday_job if "folder" in job else race
            result = fitting(job) if "task" in job else speed(job)
        Path(job["result"]).write_text(json.dumps(result))
        print("done", flush=True)
