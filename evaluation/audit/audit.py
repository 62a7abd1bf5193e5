"""Whether an LLM is worth paying for: its record on hard rows whose labels it never saw."""

import asyncio
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ...agents.llm.settings import LLM
from ...agents.llm.tokens import Estimate
from ...agents.reasoners.reasoner import Cases, Reasoner, StepNote, Track
from ...agents.reasoners.settings import Reasoning
from ...agents.reasoners.statistical import StatisticalReasoner
from ...graph.fit.model import FittedModel
from ...graph.llm_job import Job, required
from ...graph.predict.graph import Context, decide_batch
from ...graph.predict.llm_reasoning import (
    REPORT_FILE,
    DryRun,
    llm_reasoner,
    reasoning_identity,
    spelled_for,
)
from ...graph.predict.parts import pick
from ...store.base.arrays import Ints
from ...store.base.errors import InputError
from ...store.base.events import Listener, Progress, warn
from ...store.base.wording import option_name
from ...store.files.atomic import PathLike
from .report import Audit, report
from .sample import AuditSample, draw_sample

RESULTS_FILE = "results.parquet"


@dataclass(frozen=True)
class AuditSettings:
    llm: LLM
    reasoning: Reasoning
    rows: int = 200
    seed: int = 0
    run: PathLike | None = None
    among: Ints | None = None
    """The training positions to draw the hard rows from; by default, all that were held out."""
    model_path: str = "MODEL"
    """For the command that the audit recommends."""

    def __post_init__(self) -> None:
        required(self.llm)
        if self.reasoning.trust is not None:
            raise InputError(f"{option_name('trust')} is for a prediction, after its audit.")
        for name, least in (("rows", 1), ("seed", 0)):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < least:
                raise InputError(f"{name} must be a whole number, at least {least}; got {value!r}.")


async def run_audit(model: FittedModel, settings: AuditSettings, listener: Listener) -> Audit:
    reasoning = spelled_for(model, settings.reasoning)
    job, identity = Job(settings.llm, settings.run, listener), audit_identity(model, settings)
    details = {"rows": int(settings.rows), "classes": model.card.target.classes}
    async with job.start("audit", identity, details) as (folder, client):
        sample = await _draw(model, settings)
        done = 0.0

        def advance(rows: float) -> None:
            nonlocal done
            done += rows
            detail = client.usage.brief()
            job.listener(Progress("Auditing", round(done), len(sample.cases), detail))

        advance(0)
        reasoner = llm_reasoner(client, model, reasoning, advance)
        results = _results(model, sample, await _ask(model, sample, reasoner))
        audit = await asyncio.to_thread(
            report, model, settings.model_path, job.llm, reasoning, sample, results, folder.path
        )
        folder.write_frame(RESULTS_FILE, _as_written(model, results))
        folder.write_json(REPORT_FILE, audit.to_json())
    return audit


async def rehearse_audit(model: FittedModel, settings: AuditSettings) -> Estimate:
    counter = Job(settings.llm, settings.run, warn).rehearse(
        "audit", audit_identity(model, settings)
    )
    dry_run = DryRun(counter, model, settings.reasoning)
    sample = await _draw(model, settings)
    await _ask(model, sample, dry_run.reasoner)
    return dry_run.estimate({"hard_rows": sample.hard_rows, "rows": len(sample.cases)})


def audit_identity(model: FittedModel, settings: AuditSettings) -> dict[str, Any]:
    chosen = {"model": model.card.identity, "seed": int(settings.seed)}
    return chosen | reasoning_identity(spelled_for(model, settings.reasoning), settings.llm)


async def _draw(model: FittedModel, settings: AuditSettings) -> AuditSample:
    reasoning = spelled_for(model, settings.reasoning)
    return await asyncio.to_thread(
        draw_sample, model, reasoning, settings.rows, settings.seed, settings.among
    )


async def _ask(model: FittedModel, sample: AuditSample, llm: Reasoner) -> Track | None:
    """The same graph as for new rows. It is given the cases, which hold no label of their own."""

    async def gather() -> Cases:
        return sample.cases

    if not len(sample.cases):
        return None
    statistical = StatisticalReasoner(model.card.strengths)
    context = Context(model.evidence, model.card.gate, Reasoning.agreement, statistical, llm)
    return (await decide_batch(gather, context))["llm"]


def _results(model: FittedModel, sample: AuditSample, track: Track | None) -> pl.DataFrame:
    y, statistical = model.training.y[sample.positions], pick(sample.results[sample.audited])
    llm, notes = statistical, []
    if track is not None and track.decision is not None:
        failed = np.isnan(track.decision.values).any(axis=1)
        llm = np.where(failed, statistical, pick(track.decision.values))
        notes = [_notes(track, row) for row in range(len(y))]
    before, after = np.abs(statistical - y), np.abs(llm - y)
    if model.card.width > 1:
        before, after = np.sign(before), np.sign(after)
    outcomes = np.select([after < before, after > before], ["fixed", "broken"], "tie")
    return model.training.about[sample.positions].select(
        "row",
        "id",
        "fold",
        "label",
        statistical_prediction=pl.Series(statistical),
        prediction=pl.Series(llm),
        outcome=pl.Series(outcomes, dtype=pl.String),
        cause=pl.Series([row[-1].cause for row in notes], dtype=pl.String),
        reason=pl.Series([row[-1].reason for row in notes], dtype=pl.String),
        keys=pl.Series([[note.call for note in row] for row in notes], dtype=pl.List(pl.String)),
    )


def _notes(track: Track, row: int) -> list[StepNote]:
    steps = (track.trusted, track.kept, track.selected, track.decision)
    return [note for step in steps if step and step.notes and (note := step.notes[row])]


def _as_written(model: FittedModel, results: pl.DataFrame) -> pl.DataFrame:
    """With the classes as the user wrote them."""
    if model.card.width == 1:
        return results
    return results.with_columns(
        model.card.target.labels(results[name].to_numpy().astype(np.int64)).alias(name)
        for name in ("label", "statistical_prediction", "prediction")
    )
