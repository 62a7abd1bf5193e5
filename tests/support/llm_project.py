"""A small fitted model for the LLM tests, in which every name and value is a planted marker.

Its five models are brought as predictions, so nothing is trained, and their skill is known.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from tabthink.agents.reasoners.settings import Reasoning
from tabthink.api.fit import FitInput, fit
from tabthink.api.predict import PredictInput, predict
from tabthink.graph.fit.settings import FitSettings, Roles
from tabthink.graph.predict.job import JobSettings
from tabthink.graph.predict.settings import OutputSettings

MARKER = "zqx"
NUMBER_MARKER = "7351"
ERRORS = (0.25, 0.3, 0.3, 0.35, 0.45)
CLASSES = np.array([f"{MARKER}_class_{name}" for name in "abc"])
ID, TARGET = f"{MARKER}_id", f"{MARKER}_target"


@dataclass(frozen=True)
class Project:
    folder: Path

    @property
    def model(self):
        return self.folder / "model"

    @property
    def given(self):
        return PredictInput(self.model, self.folder / "test.csv", self.folder / "test-models.csv")

    def predict(self, llm, mode="steps", *, out="out.csv", listener=None, names=False, **settings):
        """The report and the table that was written, with the LLM's answers standing."""
        reasoning = Reasoning(mode, model_names=names, trust=llm and "always")
        job = JobSettings(reasoning, llm, **{"jobs": 1, **settings})
        report = predict(self.given, Path(out), OutputSettings(), job, listener or (lambda _: None))
        return report, pl.read_csv(out)

    def arguments(self, llm, trust="always"):
        """The same as a command line."""
        given = self.given
        files = [given.model, given.data, "--predictions", given.predictions, "--out", "out.csv"]
        asking = ["--llm", llm.name, "--base-url", llm.base_url, "--trust", trust]
        return ["predict", *map(str, files), *asking[: None if trust else -2]]


def make_project(folder, task="classification", *, rows=300, new_rows=40, preset="fast"):
    random = np.random.default_rng(0)
    for name, count in (("train", rows), ("test", new_rows)):
        table, predictions = _rows(random, name, count, task)
        table.write_csv(folder / f"{name}.csv")
        predictions.write_csv(folder / f"{name}-models.csv")
    given = FitInput(folder / "train.csv", TARGET, task, Roles(id=ID), folder / "train-models.csv")
    fit(given, folder / "model", FitSettings(preset, "none", jobs=1), lambda _: None)
    return Project(folder)


def _rows(random, name, count, task):
    x = random.normal(size=count)
    ids = [f"{MARKER}_{name}_{row}" for row in range(count)]
    if task == "classification":
        y = np.digitize(x + random.normal(size=count), [-0.5, 0.5])
        slips = [(random.random(count) < e) * random.integers(1, 3, count) for e in ERRORS]
        target, guesses = CLASSES[y], [CLASSES[(y + slip) % 3] for slip in slips]
    else:
        target = 10 * x + random.normal(size=count)
        guesses = [target + random.normal(scale=10 * error, size=count) for error in ERRORS]
    table = {
        ID: ids,
        f"{MARKER}_size": float(f"{NUMBER_MARKER}0000") + np.round(100 * x, 1),
        f"{MARKER}_kind": random.choice([f"{MARKER}_value_{n}" for n in range(3)], count),
        TARGET: target,
    }
    models = {f"{MARKER}_model_{number}": guess for number, guess in enumerate(guesses)}
    return pl.DataFrame(table), pl.DataFrame({ID: ids, **models})
