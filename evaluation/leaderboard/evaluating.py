"""Evaluating a model: on its training rows, on new rows, or on a run whose labels came later."""

import asyncio
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.llm.tokens import Estimate
from ...graph.fit.model import FittedModel, load_model
from ...graph.predict.batches import BatchReader
from ...graph.predict.job import JobSettings, job_identity, rehearse_job
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice, warn
from ...store.base.wording import option_name
from ...store.files.atomic import PathLike
from ...store.runs.identity import differences
from ...store.runs.run_folder import RunFolder, open_run
from ...store.tables.options import DEFAULT_OPTIONS, ReadOptions
from ...store.tables.raw import RawTable
from ...store.tables.source import TableSource, open_table
from ...tools.threshold import parse_positive, parse_threshold
from ..audit.audit import rehearse_audit
from .cross_fit import audit_settings, cross_fit
from .earlier_run import EarlierRun
from .from_run import check_run, run_outcomes, with_run
from .groups import values_in
from .labels import Truth, keep_truth, read_roles, truth_of
from .late_labels import match_to_run
from .leaderboard import Leaderboard
from .methods import AGAINST
from .new_rows import predict_new_rows
from .other_model import check_comparable, predict_with_other
from .outcomes import Outcomes
from .scoring import score_outcomes
from .settings import ScoreSettings
from .suggested_threshold import parse_costs


@dataclass(frozen=True)
class Evaluation:
    """The rows to score, and how."""

    data: object = None
    """A file or a table in memory; None for the training rows, or those of the job's run."""
    labels: Any = None
    """By default, the target column of `data`."""
    predictions: object = None
    settings: ScoreSettings = field(default_factory=ScoreSettings)
    reading: ReadOptions = DEFAULT_OPTIONS
    against: FittedModel | PathLike | None = None
    """Another model, to compare with."""
    fail_on_drift: bool = False
    """Whether the caller relies on the drift, which only rows with their features show."""


async def evaluate_model(
    model: FittedModel,
    evaluation: Evaluation,
    job: JobSettings,
    listener: Listener = warn,
    path: Path | None = None,
) -> Leaderboard:
    """It writes a run folder only for an LLM, or where the job names one.

    `path` is the model's folder, which such a run notes as `predict`'s would.
    """
    threshold = model.card.threshold_in_use(evaluation.settings.threshold)
    outcomes, folder, trained_on = await find_outcomes(model, evaluation, job, listener, path)
    settings = evaluation.settings
    if (positive := parse_positive(settings.positive, model.card.target)) is not None:
        outcomes = replace(outcomes, model=outcomes.model.model_copy(update={"positive": positive}))
    costs = parse_costs(settings.cost)
    board = replace(
        await asyncio.to_thread(score_outcomes, outcomes, threshold, costs),
        trained_on=trained_on,
        by=settings.by,
        weight=None if outcomes.weights is None else model.card.weight_column,
        against=None if evaluation.against is None else _other_name(evaluation),
    )
    return with_run(board, folder)


async def rehearse_evaluation(
    model: FittedModel, evaluation: Evaluation, job: JobSettings, listener: Listener
) -> Estimate:
    """What its LLM would cost. Nothing is sent or written."""
    _check(model, evaluation, job)
    job = job.near(evaluation.settings.threshold)
    if evaluation.data is None:
        return await rehearse_audit(model, audit_settings(model, job))
    reader, _ = _open(model, evaluation, job, listener)
    return await rehearse_job(reader, job, listener)


async def find_outcomes(
    model: FittedModel,
    evaluation: Evaluation,
    job: JobSettings,
    listener: Listener,
    path: Path | None = None,
) -> tuple[Outcomes, RunFolder | None, int]:
    """The outcomes, their run, and how many of their rows the model was trained on."""
    _check(model, evaluation, job)
    job = replace(job, keep_run=False).near(evaluation.settings.threshold)
    if evaluation.data is None:
        if job.run is None or job.llm is not None:
            return *await cross_fit(model, job, listener, evaluation.settings.by), 0
        if evaluation.settings.by is not None:
            raise InputError(f"{option_name('by')} needs a table with the labels and that column.")
        stored = open_run(job.run)
        return await asyncio.to_thread(run_outcomes, model, stored, listener), stored, 0
    if _has_run(job) and not await asyncio.to_thread(_has_features, model, evaluation):
        return *await asyncio.to_thread(_score_late, model, evaluation, job, listener), 0
    reader, truth = await asyncio.to_thread(_open, model, evaluation, job, listener)
    other = _open_other(model, reader.source, evaluation, listener)
    earlier = _earlier_run(reader, job)
    details = {"model": path and str(path)}
    if earlier is not None:
        rows = min(earlier.finished_rows(), len(truth.labels))
        if np.isnan(truth.labels[:rows]).all():
            raise InputError(f"None of the rows that the run {job.run} has finished has a label.")
        if rows < len(truth.labels):
            listener(Notice(f"Scoring the first {rows:,} rows: the run has no more.", "warning"))
        truth, job = truth.take(np.arange(rows)), replace(job, run=None, limit=rows)
    outcomes, folder = await predict_new_rows(
        reader, truth, job, listener, details=details, earlier=earlier
    )
    if other is not None:
        values = await predict_with_other(model.card, other, job, listener)
        outcomes.predictions.append({AGAINST: values[~np.isnan(truth.labels)]})
        theirs = other.model.card.threshold_in_use(evaluation.settings.threshold)
        outcomes = replace(outcomes, rival_threshold=theirs)
    if (folder := earlier.folder if earlier else folder) is not None:
        keep_truth(folder, truth, listener)
    return outcomes, folder, reader.trained_on()


def _check(model: FittedModel, evaluation: Evaluation, job: JobSettings) -> None:
    card, settings = model.card, evaluation.settings
    named = (
        parse_threshold(card.threshold_in_use(settings.threshold), card.target),
        parse_positive(settings.positive, card.target),
    )
    if parse_costs(settings.cost) and card.positive_label is None and named == (None, None):
        need = f"{option_name('positive')}, to say which class" if card.width > 1 else "classes"
        raise InputError(f"{option_name('cost')} needs {need}.")
    if evaluation.data is None:
        _refuse_without_rows(evaluation, job, y=evaluation.labels)


def _refuse_without_rows(evaluation: Evaluation, job: JobSettings, **more: object) -> None:
    given = {
        "predictions": evaluation.predictions,
        "limit": job.limit,
        "against": evaluation.against,
        "fail_on_drift": evaluation.fail_on_drift or None,
    }
    for name, value in (given | more).items():
        if value is not None:
            raise InputError(
                f"{option_name(name)} applies to a table of new rows with their features, and "
                "none was given."
            )


def _open(
    model: FittedModel, evaluation: Evaluation, job: JobSettings, listener: Listener
) -> tuple[BatchReader, Truth]:
    reader = BatchReader(
        model, evaluation.data, listener, evaluation.reading, evaluation.predictions
    )
    table = read_roles(reader.source, model.card, job.limit, evaluation.settings.by)
    return reader, _truth(model, table, reader.source, evaluation, listener)


def _truth(
    model: FittedModel,
    table: RawTable,
    source: TableSource,
    evaluation: Evaluation,
    listener: Listener,
) -> Truth:
    column = evaluation.settings.by
    by = None if column is None else values_in(table, column, model.card)
    if evaluation.labels is None:
        return replace(truth_of(table, model.card, listener), by=by)
    labels = (
        evaluation.labels
        if isinstance(evaluation.labels, pd.Series)
        else np.ravel(evaluation.labels)
    )
    if len(labels) != (rows := source.count()):
        raise InputError(f"X has {rows} rows, but y has {len(labels)}.")
    given = open_table(pd.DataFrame({"y": labels}), name="y").read().take(slice(len(table)))
    return replace(truth_of(table, model.card, listener, given), by=by)


def _has_features(model: FittedModel, evaluation: Evaluation) -> bool:
    source = open_table(evaluation.data, evaluation.reading, lambda _: None)
    first = next(source.batches(1), None)
    try:
        model.card.features.match(source.columns, source.name, first is None or first.named)
    except InputError:
        return False
    return True


def _score_late(
    model: FittedModel, evaluation: Evaluation, job: JobSettings, listener: Listener
) -> tuple[Outcomes, RunFolder]:
    assert job.run is not None
    _refuse_without_rows(evaluation, job)
    source = open_table(evaluation.data, evaluation.reading, listener)
    folder = open_run(job.run)
    table = read_roles(source, model.card, None, evaluation.settings.by)
    check_run(folder, model)
    truth = _truth(model, table, source, evaluation, listener)
    late = match_to_run(table, truth, model.card, folder, listener)
    outcomes = run_outcomes(model, folder, listener, late)
    keep_truth(folder, late, listener)
    return replace(outcomes, by=late.labelled().by), folder


def _open_other(
    model: FittedModel, source: TableSource, evaluation: Evaluation, listener: Listener
) -> BatchReader | None:
    if evaluation.against is None:
        return None
    other = (
        evaluation.against
        if isinstance(evaluation.against, FittedModel)
        else load_model(evaluation.against)
    )
    check_comparable(model.card, other.card, _other_name(evaluation))
    brought = (
        evaluation.predictions if any(member.brought for member in other.card.members) else None
    )
    return BatchReader(other, source, listener, evaluation.reading, brought)


def _other_name(evaluation: Evaluation) -> str:
    return (
        "the other model"
        if isinstance(evaluation.against, FittedModel)
        else str(evaluation.against)
    )


def _has_run(job: JobSettings) -> bool:
    return job.llm is None and job.run is not None and any(Path(job.run).glob("[!.]*"))


def _earlier_run(reader: BatchReader, job: JobSettings) -> EarlierRun | None:
    """A run that exists is only scored, unless there is an LLM or this very job left it unended."""
    if job.run is None or not _has_run(job):
        return None
    folder = open_run(job.run)
    check_run(folder, reader.model)
    earlier = EarlierRun(folder, reader.source.name)
    unended = not folder.parts() or earlier.finished_rows() < folder.details.get("rows", 0)
    same_job = not differences(folder.identity, job_identity(reader, job))
    return None if unended and same_job else earlier
