"""`tabthink evaluate`: a model against its own pool and the usual ways to combine one."""

import asyncio
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..agents.llm.tokens import Estimate
from ..evaluation.audit.audit import rehearse_audit
from ..evaluation.leaderboard.cross_fit import audit_settings, cross_fit
from ..evaluation.leaderboard.earlier_run import EarlierRun
from ..evaluation.leaderboard.from_run import check_run, run_outcomes, with_run
from ..evaluation.leaderboard.labels import Truth, read_roles, truth_of
from ..evaluation.leaderboard.late_labels import match_to_run
from ..evaluation.leaderboard.leaderboard import Leaderboard
from ..evaluation.leaderboard.methods import AGAINST
from ..evaluation.leaderboard.new_rows import predict_new_rows
from ..evaluation.leaderboard.other_model import check_comparable, predict_with_other
from ..evaluation.leaderboard.outcomes import Outcomes
from ..evaluation.leaderboard.scoring import score_outcomes
from ..evaluation.leaderboard.settings import ScoreSettings
from ..evaluation.leaderboard.suggested_threshold import parse_costs
from ..graph.fit.model import FittedModel, load_model
from ..graph.predict.batches import BatchReader
from ..graph.predict.job import JobSettings, job_identity, rehearse_job
from ..store.base.errors import InputError
from ..store.base.events import Listener, Notice, warn
from ..store.base.wording import option_name
from ..store.files.atomic import PathLike
from ..store.runs.identity import differences
from ..store.runs.run_folder import RunFolder, open_run
from ..store.tables.options import DEFAULT_OPTIONS, ReadOptions
from ..store.tables.raw import RawTable
from ..store.tables.source import TableSource, open_table
from ..tools.threshold import parse_positive, parse_threshold
from .blocking import run_blocking


@dataclass(frozen=True)
class Scored:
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
    job = job.near(scored.settings.threshold)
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
    settings = scored.settings
    if (positive := parse_positive(settings.positive, model.card.target)) is not None:
        outcomes = replace(outcomes, model=outcomes.model.model_copy(update={"positive": positive}))
    costs = parse_costs(settings.cost)
    board = replace(
        await asyncio.to_thread(score_outcomes, outcomes, settings.threshold, costs),
        trained_on=trained_on,
        weight=None if outcomes.weights is None else model.card.weight_column,
        against=None if scored.against is None else _other_name(scored),
    )
    return NotebookLeaderboard(**vars(with_run(board, folder)))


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
    job = replace(job, keep_run=False).near(scored.settings.threshold)
    if scored.data is None:
        if job.run is None or job.llm is not None:
            return *await cross_fit(model, job, listener), 0
        stored = open_run(job.run)
        return await asyncio.to_thread(run_outcomes, model, stored, listener), stored, 0
    if _has_run(job) and not await asyncio.to_thread(_has_features, model, scored):
        return *await asyncio.to_thread(_score_late, model, scored, job, listener), 0
    reader, truth = await asyncio.to_thread(_open, model, scored, job, listener)
    other = _open_other(model, reader.source, scored, listener)
    earlier = _earlier_run(reader, job)
    details = {"model": path and str(path), "threshold": scored.settings.threshold}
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
    return outcomes, earlier.folder if earlier else folder, reader.trained_on()


def _check(model: FittedModel, scored: Scored, job: JobSettings) -> None:
    card, settings = model.card, scored.settings
    named = (
        parse_threshold(settings.threshold, card.target),
        parse_positive(settings.positive, card.target),
    )
    if parse_costs(settings.cost) and card.positive_label is None and named == (None, None):
        need = f"{option_name('positive')}, to say which class" if card.width > 1 else "classes"
        raise InputError(f"{option_name('cost')} needs {need}.")
    if scored.data is None:
        _refuse_without_rows(scored, job, y=scored.labels)


def _refuse_without_rows(scored: Scored, job: JobSettings, **more: object) -> None:
    given = {"predictions": scored.predictions, "limit": job.limit, "against": scored.against}
    for name, value in (given | more).items():
        if value is not None:
            raise InputError(
                f"{option_name(name)} applies to a table of new rows with their features, and "
                "none was given."
            )


def _open(
    model: FittedModel, scored: Scored, job: JobSettings, listener: Listener
) -> tuple[BatchReader, Truth]:
    reader = BatchReader(model, scored.data, listener, scored.reading, scored.predictions)
    table = read_roles(reader.source, model.card, job.limit)
    return reader, _truth(model, table, reader.source, scored, listener)


def _truth(
    model: FittedModel, table: RawTable, source: TableSource, scored: Scored, listener: Listener
) -> Truth:
    if scored.labels is None:
        return truth_of(table, model.card, listener)
    labels = scored.labels if isinstance(scored.labels, pd.Series) else np.ravel(scored.labels)
    if len(labels) != (rows := source.count()):
        raise InputError(f"X has {rows} rows, but y has {len(labels)}.")
    given = open_table(pd.DataFrame({"y": labels}), name="y").read().take(slice(len(table)))
    return truth_of(table, model.card, listener, given)


def _has_features(model: FittedModel, scored: Scored) -> bool:
    source = open_table(scored.data, scored.reading, lambda _: None)
    first = next(source.batches(1), None)
    try:
        model.card.features.match(source.columns, source.name, first is None or first.named)
    except InputError:
        return False
    return True


def _score_late(
    model: FittedModel, scored: Scored, job: JobSettings, listener: Listener
) -> tuple[Outcomes, RunFolder]:
    assert job.run is not None
    _refuse_without_rows(scored, job)
    source = open_table(scored.data, scored.reading, listener)
    folder, table = open_run(job.run), read_roles(source, model.card, None)
    check_run(folder, model)
    truth = _truth(model, table, source, scored, listener)
    late = match_to_run(table, truth, model.card, folder, listener)
    return run_outcomes(model, folder, listener, late), folder


def _open_other(
    model: FittedModel, source: TableSource, scored: Scored, listener: Listener
) -> BatchReader | None:
    if scored.against is None:
        return None
    other = (
        scored.against if isinstance(scored.against, FittedModel) else load_model(scored.against)
    )
    check_comparable(model.card, other.card, _other_name(scored))
    brought = scored.predictions if any(member.brought for member in other.card.members) else None
    return BatchReader(other, source, listener, scored.reading, brought)


def _other_name(scored: Scored) -> str:
    return "the other model" if isinstance(scored.against, FittedModel) else str(scored.against)


def _has_run(job: JobSettings) -> bool:
    return job.llm is None and job.run is not None and any(Path(job.run).glob("[!.]*"))


def _earlier_run(reader: BatchReader, job: JobSettings) -> EarlierRun | None:
    """A run that exists is only read, unless there is an LLM or this very job left it unended."""
    if job.run is None or not _has_run(job):
        return None
    folder = open_run(job.run)
    check_run(folder, reader.model)
    earlier = EarlierRun(folder, reader.source.name)
    unended = not folder.parts() or earlier.finished_rows() < folder.details.get("rows", 0)
    same_job = not differences(folder.identity, job_identity(reader, job))
    return None if unended and same_job else earlier
