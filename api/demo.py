"""`tabthink demo`: predictions on a data set that scikit-learn ships, and a saved report."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from ..agents.questions.settings import AskSettings
from ..graph.ask.given import GivenSource
from ..graph.fit.settings import FitSettings, Roles
from ..graph.predict.job import JobSettings
from ..graph.predict.settings import OutputSettings
from ..graph.trace.prediction_reader import PredictionReader
from ..store.base.errors import InputError
from ..store.base.events import Listener
from ..store.files.atomic import check_output, write_errors, writing_file
from ..store.runs.run_folder import open_run
from . import demo_shop
from .blocking import run_blocking
from .fit import FitInput, fit
from .predict import PredictInput, predict
from .report import ReportOptions, WrittenReport, write_answers
from .suspects import suspects

_LEVEL = 0.99


def demo(folder: Path, settings: FitSettings, listener: Listener) -> dict[str, Any]:
    write_demo_data(folder)
    train, test = folder / "train.csv", folder / "test.csv"
    model, out = folder / "model", folder / "predictions.csv"
    fitted = fit(FitInput(train, "diagnosis", roles=Roles(id="id")), model, settings, listener)
    job = JobSettings(parent=folder / "runs")
    predicted = predict(
        PredictInput(model, test), out, OutputSettings(interval=_LEVEL), job, listener
    )
    reader = PredictionReader(open_run(predicted["run"]))
    results = reader.run.records(["decided", "label", "values"])
    accuracy = (results["decided"] == results["label"]).mean()
    least_sure = int(results["values"].to_numpy().max(axis=1).argmin())
    return {
        "folder": str(folder),
        "fit": fitted,
        "prediction": predicted,
        "test_accuracy": accuracy,
        "trace": reader.explained(reader.trace(least_sure)).to_json(),
        "suspects": suspects(model, folder / "suspects.csv", listener),
        "report": run_blocking(demo_report(folder, listener)).to_json(),
    }


async def demo_report(folder: Path, listener: Listener) -> WrittenReport:
    shop, review = folder / "shop", folder / "review.toml"
    options = ReportOptions(
        questions=review, out=folder / "review.html", settings=AskSettings(today=demo_shop.TODAY)
    )
    return await write_answers(GivenSource(shop), options, None, listener)


def write_demo_data(folder: Path) -> dict[str, Any]:
    """A file that is there already is left as it is, since the user may have edited it."""
    check_output(folder, folder=True)
    real = _cancer_data()
    contents = real | demo_shop.files()
    with write_errors(folder):
        ours = all((folder / n).exists() and (folder / n).read_bytes() == real[n] for n in real)
        if folder.exists() and any(folder.iterdir()) and not ours:
            raise InputError(f"{folder} holds other files than the demo's. Choose another --out.")
    for name, content in contents.items():
        if not (folder / name).exists():
            with writing_file(folder / name) as temporary:
                temporary.write_bytes(content)
    return {"folder": str(folder), "files": sorted(contents)}


def _cancer_data() -> dict[str, bytes]:
    """The Wisconsin breast cancer data (Wolberg, Street and Mangasarian), split 80 to 20."""
    data = load_breast_cancer()
    table = pl.DataFrame(data.data, list(map(str, data.feature_names)), orient="row")
    table = table.with_row_index("id", 1).with_columns(diagnosis=data.target_names[data.target])
    parts = train_test_split(
        np.arange(len(table)), test_size=0.2, stratify=data.target, random_state=0
    )
    train, test = (table[np.sort(rows)].write_csv().encode() for rows in parts)
    return {"train.csv": train, "test.csv": test}
