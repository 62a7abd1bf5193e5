"""`tabthink predict`: from a model folder and a file to a file of predictions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from ..agents.llm.tokens import Estimate
from ..evaluation.audit.first import rehearse_audited, run_audited
from ..evaluation.leaderboard.labels import keep_roles
from ..graph.fit.model import load_model
from ..graph.predict.batches import BatchReader, NewRows
from ..graph.predict.job import JobSettings
from ..graph.predict.output import Output
from ..graph.predict.settings import OutputSettings
from ..graph.predict.stored_run import StoredRun
from ..store.base.errors import InputError
from ..store.base.events import Listener
from ..store.model_folder import check_outside_model
from ..store.tables.database_output import (
    check_database_output,
    database_writer,
    is_database_output,
)
from ..store.tables.options import DEFAULT_OPTIONS, ReadOptions
from ..store.tables.writing import check_table_output, table_writer
from .blocking import run_blocking

_TABLE = "predictions"


@dataclass(frozen=True)
class PredictInput:
    model: Path
    data: Path
    predictions: Path | None = None
    reading: ReadOptions = DEFAULT_OPTIONS

    def open(self, listener: Listener) -> BatchReader:
        return BatchReader(
            load_model(self.model), self.data, listener, self.reading, self.predictions
        )


def predict(
    given: PredictInput,
    out: Path,
    output: OutputSettings,
    settings: JobSettings,
    listener: Listener,
    escape: bool = True,
) -> dict[str, Any]:
    """Predict every row into `out`, and return what `predict --json` prints.

    Keys:
        audit: The finding of the audit that weighed the LLM's vote, with the keys of `audit`.
        drift: The stability index of each column that has drifted.
        trained_on: How many of the rows the model was trained on.
    """
    _check_places(given, out, settings)
    reader = given.open(listener)
    table = Output(reader, output)
    details: dict[str, Any] = {"model": str(given.model.resolve())}
    job, written = settings.near(output.threshold), 0
    if table.intervals is not None:
        job = job.on_full_path(listener, "an interval rests on the full path's record")
        details["interval"] = table.intervals.model_dump()
    writer = (
        database_writer(out, _TABLE)
        if is_database_output(out)
        else table_writer(out, escape=escape, listener=listener)
    )
    with writer as write:

        def deliver(rows: NewRows, record: pl.DataFrame) -> None:
            nonlocal written
            write(table.frame(rows, record))
            written += len(rows)

        folder, audit = run_blocking(run_audited(reader, job, deliver, listener, details))
    assert folder is not None
    keep_roles(reader, settings.limit, folder)
    return {
        "out": str(out),
        **StoredRun(folder).overview(limit=written),
        "threshold": folder.details["threshold"],
        "audit": audit and audit.to_json(),
        "drift": reader.drifted(),
        "trained_on": reader.trained_on(),
    }


def estimate_prediction(
    given: PredictInput,
    out: Path,
    output: OutputSettings,
    settings: JobSettings,
    listener: Listener,
) -> Estimate:
    """A dry run. It refuses what `predict` would, runs the pool, and sends and writes nothing."""
    _check_places(given, out, settings)
    reader = given.open(listener)
    Output(reader, output)
    return run_blocking(rehearse_audited(reader, settings.near(output.threshold), listener))


def _check_places(given: PredictInput, out: Path, settings: JobSettings) -> None:
    inputs = (given.model, given.data, given.predictions)
    if is_database_output(out):
        check_database_output(out, _TABLE, inputs)
    else:
        check_table_output(out, inputs)
    for path in (out, settings.run):
        check_outside_model(path, given.model)
    if settings.run is not None and Path(settings.run).resolve() in out.resolve().parents:
        raise InputError(f"{out} is inside the run folder. Write it beside that folder instead.")
