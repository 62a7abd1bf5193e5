"""Every method's predictions for the training rows, each fold by what was fitted without it."""

import asyncio
from dataclasses import replace

import numpy as np
import polars as pl

from ...agents.reasoners.statistical import decide
from ...graph.fit.held_out import HeldOutRows, held_out_rows, sample_held_out
from ...graph.fit.model import FittedModel
from ...graph.predict.job import JobSettings
from ...graph.predict.llm_reasoning import audited_weight, spelled_for
from ...graph.predict.parts import majority_vote, pick, with_answers, with_decision
from ...graph.predict.routing import hard_held_out
from ...store.base.arrays import Bools, Floats, weights_of
from ...store.base.events import Listener, Notice, Progress
from ...store.runs.run_folder import RunFolder, open_run
from ...tools.workers.local import start_workers
from ..audit.audit import RESULTS_FILE, AuditSettings, run_audit
from .baselines import refit_baselines
from .groups import training_values
from .meta_xgb import LEFT_OUT, is_affordable
from .outcomes import Collector, Outcomes, group_numbers


async def cross_fit(
    model: FittedModel, job: JobSettings, listener: Listener, by: str | None = None
) -> tuple[Outcomes, RunFolder | None]:
    """On the rows behind the validation score of `fit`. An LLM takes the hard ones, as an audit."""
    held_rows, held = await asyncio.to_thread(held_out_rows, model), len(model.training.held)
    if len(held_rows.y) < held:
        listener(Notice(f"Scoring a sample: {len(held_rows.y):,} of {held:,} held-out rows."))
    if not is_affordable(held_rows.cases.predictions, held_rows.evidence):
        listener(LEFT_OUT)
    rows = model.training.about[held_rows.positions].with_columns(
        hard=await asyncio.to_thread(_hard, model, held_rows, job),
        answer=pl.lit(None, pl.Float64),
        cause=pl.lit(None, pl.String),
    )
    if by is not None:
        rows = rows.with_columns(by=training_values(model, by).gather(held_rows.positions))
    folder = None
    if job.llm is not None:
        folder = open_run((await run_audit(model, audit_settings(model, job), listener)).run)
        rows = rows.update(_answers(model, folder), on="row")
    return await asyncio.to_thread(_by_fold, model, held_rows, rows, job, listener), folder


def _hard(model: FittedModel, held_rows: HeldOutRows, job: JobSettings) -> Bools:
    """As an audit finds them."""
    if job.reasoning.hard_share is None:
        return model.card.gate.hard(held_rows.cases.predictions, job.reasoning.agreement)
    results = held_rows.cross_fit(model.card.scoring)
    return hard_held_out(model, held_rows, results, spelled_for(model, job.reasoning))


def audit_settings(model: FittedModel, job: JobSettings) -> AuditSettings:
    assert job.llm is not None
    among = sample_held_out(model.training, model.card.seed)
    audited_weight(model, job.reasoning, job.llm)  # Another job's audit is refused before any call.
    reasoning = replace(job.reasoning, trust=None)
    return AuditSettings(job.llm, reasoning, len(among), run=job.run, among=among)


def _answers(model: FittedModel, folder: RunFolder) -> pl.DataFrame:
    """`row`, the LLM's `answer` as a class index or a value, and the `cause` where it gave none."""
    results, answer = folder.read_frame(folder.path / RESULTS_FILE), pl.col("prediction")
    if model.card.width > 1:
        indices = np.arange(model.card.width)
        answer = answer.replace_strict(model.card.target.labels(indices), pl.Series(indices))
    answer = pl.when(pl.col("cause").is_null()).then(answer.cast(pl.Float64))
    return results.select("row", "cause", answer=answer)


def _by_fold(
    model: FittedModel,
    held_rows: HeldOutRows,
    rows: pl.DataFrame,
    job: JobSettings,
    listener: Listener,
) -> Outcomes:
    collector = Collector(model.card.summary(), job.llm.name if job.llm else None)
    trust = audited_weight(model, job.reasoning, job.llm)
    folds = [held_rows.parts == part for part in np.unique(held_rows.parts)]
    with start_workers(job.jobs, threads=True) as workers:
        tasks = [workers.submit(_one_fold, model, held_rows, inside) for inside in folds]
        for done, (inside, task) in enumerate(zip(folds, tasks, strict=True)):
            listener(Progress("Cross-fitting", done, len(folds)))
            statistical, others = task.result()
            pool = held_rows.cases.predictions[inside]
            collector.add(_record(model, rows.filter(inside), pool, statistical, trust), others)
    listener(Progress("Cross-fitting", len(folds), len(folds)))
    order = np.concatenate([np.flatnonzero(inside) for inside in folds])
    rows, weights = rows[order], weights_of(held_rows.weights, order)
    outcomes = collector.outcomes(group_numbers(rows["group"]), weights)
    return replace(outcomes, cross_fitted=True, by=rows.get_column("by", default=None))


def _one_fold(
    model: FittedModel, held_rows: HeldOutRows, inside: Bools
) -> tuple[Floats, dict[str, Floats]]:
    others = inside if inside.all() else ~inside
    strengths = held_rows.fit(model.card.scoring, others)
    baselines = refit_baselines(model.card, held_rows, others, strengths, model.card.seed)
    pool, nearby = held_rows.cases.predictions[inside], held_rows.evidence.take(inside)
    return decide(strengths, pool, nearby), baselines.predict(pool, nearby)


def _record(
    model: FittedModel, rows: pl.DataFrame, pool: Floats, statistical: Floats, trust: float | None
) -> pl.DataFrame:
    """What a run would have recorded for these rows."""
    decided = pick(statistical)
    if model.card.method.vote_on_easy_rows:
        decided = np.where(rows["hard"].to_numpy(), decided, majority_vote(pool))
    answers = rows["answer"].to_numpy()
    return rows.with_columns(
        decided_by=np.where(np.isnan(answers), "statistical", "llm"),
        values=pl.Series(with_answers(with_decision(statistical, decided), answers, trust)),
        statistical=pl.Series(statistical),
    )
