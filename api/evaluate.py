"""`tabthink evaluate`: a model against its own pool and the usual ways to combine one."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..agents.llm.tokens import Estimate
from ..evaluation.audit.audit import rehearse_audit
from ..evaluation.leaderboard.cross_fit import audit_settings, cross_fit
from ..evaluation.leaderboard.earlier_run import EarlierRun
from ..evaluation.leaderboard.from_run import check_run, run_outcomes, with_run
from ..evaluation.leaderboard.labels import Truth, encode_truth, read_truth
from ..evaluation.leaderboard.leaderboard import Leaderboard
from ..evaluation.leaderboard.new_rows import predict_new_rows
from ..evaluation.leaderboard.outcomes import Outcomes
from ..evaluation.leaderboard.scoring import score_outcomes
from ..graph.fit.model import FittedModel, load_model
from ..graph.predict.batches import BatchReader
from ..graph.predict.job import JobSettings, job_identity, rehearse_job
from ..store.base.errors import InputError
from ..store.base.events import Listener, Notice, warn
from ..store.base.wording import option_name
from ..store.runs.identity import differences
from ..store.runs.run_folder import RunFolder, open_run
from ..store.tables.options import DEFAULT_OPTIONS, ReadOptions
from ..store.tables.source import open_table
from ..tools.threshold import parse_threshold
from .blocking import run_blocking


@dataclass(frozen=True)
class Scored:
    """The rows to score, and how."""

    data: object = None
    """A file or a table in memory; None for the training rows, or those of the job's run."""
    labels: Any = None
    """By default, the target column of `data`."""
    predictions: object = None
    threshold: str | None = None
    reading: ReadOptions = DEFAULT_OPTIONS


class NotebookLeaderboard(Leaderboard):
    """A leaderboard that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        from ..views.web.notebook import leaderboard_html

        return leaderboard_html(self)


def evaluate(model: Path, scored: Scored, job: JobSettings, listener: Listener) -> Leaderboard:
    """The leaderboard of a model folder."""
    if job.run is not None and model.resolve() in Path(job.run).resolve().parents:
        raise InputError(f"{job.run} is inside the model folder, which never changes.")
    return run_blocking(evaluate_model(load_model(model), scored, job, listener, model.resolve()))


def estimate_evaluation(
    model: Path, scored: Scored, job: JobSettings, listener: Listener
) -> Estimate:
    """What its LLM would cost. Nothing is sent or written."""
    fitted = load_model(model)
    _check(fitted, scored, job)
    if scored.data is None:
        return run_blocking(rehearse_audit(fitted, audit_settings(fitted, job)))
    reader, _ = _open(fitted, scored, job, listener)
    return run_blocking(rehearse_job(reader, job, listener))


async def evaluate_model(
    model: FittedModel,
    scored: Scored,
    job: JobSettings,
    listener: Listener = warn,
    path: Path | None = None,
) -> Leaderboard:
    """It writes a run folder only for an LLM, or where the job names one.

    `path` is the model's folder, which such a run notes as `predict`'s would.
    """
    outcomes, folder, trained_on = await _predict(model, scored, job, listener, path)
    board = await asyncio.to_thread(score_outcomes, outcomes, scored.threshold)
    return NotebookLeaderboard(**vars(replace(with_run(board, folder), trained_on=trained_on)))


def outcomes_of(model: FittedModel, data: object, listener: Listener = warn) -> Outcomes:
    """Every method's predictions for a labelled table, with no LLM."""
    return run_blocking(_predict(model, Scored(data), JobSettings(), listener))[0]


async def _predict(
    model: FittedModel,
    scored: Scored,
    job: JobSettings,
    listener: Listener,
    path: Path | None = None,
) -> tuple[Outcomes, RunFolder | None, int]:
    """The outcomes, their run, and how many of their rows the model was trained on."""
    _check(model, scored, job)
    job = replace(job, keep_run=False)
    if scored.data is None:
        if job.run is None or job.llm is not None:
            return *await cross_fit(model, job, listener), 0
        stored = open_run(job.run)
        return await asyncio.to_thread(run_outcomes, model, stored, listener), stored, 0
    reader, truth = await asyncio.to_thread(_open, model, scored, job, listener)
    earlier = _earlier_run(reader, job)
    if earlier is None:
        details = {"model": path and str(path), "threshold": scored.threshold}
        predicted = await predict_new_rows(reader, truth, job, listener, details=details)
        return *predicted, reader.trained_on()
    rows = min(earlier.finished_rows(), len(truth.labels))
    if np.isnan(truth.labels[:rows]).all():
        raise InputError(f"None of the rows that the run {job.run} has finished has a label.")
    if rows < len(truth.labels):
        listener(Notice(f"Scoring the first {rows:,} rows: the run has no more.", "warning"))
    truth = Truth(truth.labels[:rows], None if truth.groups is None else truth.groups[:rows])
    outcomes, _ = await predict_new_rows(
        reader, truth, replace(job, run=None, limit=rows), listener, earlier=earlier
    )
    return outcomes, earlier.folder, reader.trained_on()


def _check(model: FittedModel, scored: Scored, job: JobSettings) -> None:
    parse_threshold(scored.threshold, model.card.target)
    if scored.data is None:
        given = {"predictions": scored.predictions, "limit": job.limit, "y": scored.labels}
        for name, value in given.items():
            if value is not None:
                raise InputError(
                    f"{option_name(name)} applies to a table of new rows, and none was given."
                )


def _open(
    model: FittedModel, scored: Scored, job: JobSettings, listener: Listener
) -> tuple[BatchReader, Truth]:
    reader = BatchReader(model, scored.data, listener, scored.reading, scored.predictions)
    if scored.labels is None:
        return reader, read_truth(reader, job.limit, listener)
    labels = scored.labels if isinstance(scored.labels, pd.Series) else np.ravel(scored.labels)
    if len(labels) != (rows := reader.count(None)):
        raise InputError(f"X has {rows} rows, but y has {len(labels)}.")
    raw = open_table(pd.DataFrame({"y": labels}), name="y").read().take(slice(job.limit))
    return reader, Truth(encode_truth(raw, "y", model.card.target, listener))


def _earlier_run(reader: BatchReader, job: JobSettings) -> EarlierRun | None:
    """A run that exists is only read, unless there is an LLM or this very job left it unended."""
    if job.llm is not None or job.run is None or not any(Path(job.run).glob("[!.]*")):
        return None
    folder = open_run(job.run)
    check_run(folder, reader.model)
    earlier = EarlierRun(folder, reader.source.name)
    unended = not folder.parts() or earlier.finished_rows() < folder.details.get("rows", 0)
    same_job = not differences(folder.identity, job_identity(reader, job))
    return None if unended and same_job else earlier
