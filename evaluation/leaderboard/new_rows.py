"""Every method's predictions for labelled rows that the model has not seen."""

import asyncio
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ...graph.fit.held_out import held_out_rows
from ...graph.fit.model import FittedModel
from ...graph.predict.batches import BatchReader, NewRows
from ...graph.predict.job import JobSettings, run_job
from ...store.base.events import Listener, Progress
from ...store.runs.run_folder import RunFolder
from ...tools.evidence import Evidence
from .baselines import fit_baselines, simple_baselines
from .earlier_run import EarlierRun
from .labels import Truth
from .meta_xgb import LEFT_OUT
from .outcomes import Collector, Outcomes, pool_of


class MethodPredictor:
    """A model's rivals, fitted on its held-out rows, and what they make of a run's records."""

    def __init__(
        self, model: FittedModel, evidence: Evidence, llm: str | None, listener: Listener
    ) -> None:
        listener(Progress("Fitting the baselines", 0, 1))
        self._model, self._evidence = model, evidence
        if (digest := (card := model.card).digest) is None:
            self._baselines = fit_baselines(card, held_out_rows(model), card.seed)
        else:
            self._baselines = replace(simple_baselines(card), constant=np.array(digest.constant))
        listener(Progress("Fitting the baselines", 1, 1))
        if self._baselines.meta is None and not card.exported:
            listener(LEFT_OUT)
        self.collector = Collector(model.card.summary(), llm)

    def add(self, record: pl.DataFrame) -> None:
        record = record.drop_nulls("label")
        if len(record):
            nearby = self._evidence.neighbors(record["neighbors"].to_numpy())
            others = self._baselines.predict(pool_of(record, self._model.card), nearby)
            self.collector.add(record, others)


async def predict_new_rows(
    reader: BatchReader,
    truth: Truth,
    job: JobSettings,
    listener: Listener,
    *,
    details: dict[str, Any] | None = None,
    earlier: EarlierRun | None = None,
) -> tuple[Outcomes, RunFolder | None]:
    """Run the very job that `predict` runs, with the baselines beside it.

    With `earlier`, that run's decisions are scored, and the job only proves that the rows match.
    """
    llm = earlier.folder.identity.get("llm") if earlier else job.llm.name if job.llm else None
    field = await asyncio.to_thread(
        MethodPredictor, reader.model, reader.model.evidence, llm, listener
    )

    def deliver(rows: NewRows, record: pl.DataFrame) -> None:
        labels = truth.labels[rows.start : rows.start + len(rows)]
        record = earlier.swap(record) if earlier else record
        field.add(record.with_columns(label=pl.Series(labels, nan_to_null=True)))

    folder = await run_job(reader, job, deliver, listener, details)
    known = truth.labelled()
    outcomes = field.collector.outcomes(known.groups, known.weights)
    return replace(outcomes, by=known.by, drift=reader.drifted()), folder
