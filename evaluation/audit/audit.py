"""Whether an LLM is worth paying for: its record on hard rows whose labels it never saw."""

import asyncio
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ...agents.llm.settings import LLM
from ...agents.llm.tokens import Estimate
from ...agents.reasoners.reasoner import Cases, Note, Reasoner, Track
from ...agents.reasoners.settings import Reasoning
from ...agents.reasoners.statistical import StatisticalReasoner
from ...graph.fit.held_out import held_out_rows, sample_held_out
from ...graph.fit.model import FittedModel
from ...graph.llm_job import Job, required
from ...graph.predict.graph import Context, decide_batch
from ...graph.predict.llm_reasoning import DryRun, llm_reasoner, reasoning_identity
from ...graph.predict.parts import pick
from ...store.base.arrays import Floats, Ints
from ...store.base.errors import InputError
from ...store.base.events import Listener, Progress, warn
from ...store.files.atomic import PathLike
from .report import Audit, report

RESULTS_FILE = "results.parquet"
REPORT_FILE = "audit.json"


@dataclass(frozen=True)
class AuditSettings:
    llm: LLM
    reasoning: Reasoning
    rows: int = 200
    seed: int = 0
    run: PathLike | None = None
    among: Ints | None = None
    """The training positions to draw the hard rows from; by default, all that were held out."""

    def __post_init__(self) -> None:
        required(self.llm)
        for name, least in (("rows", 1), ("seed", 0)):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < least:
                raise InputError(f"{name} must be a whole number, at least {least}; got {value!r}.")


@dataclass(frozen=True)
class _Sample:
    positions: Ints
    hard_rows: int
    cases: Cases
    statistical: Floats
    """[rows]: the class or value, from strengths that were fitted without the row's fold."""


async def run_audit(model: FittedModel, settings: AuditSettings, listener: Listener) -> Audit:
    job, identity = Job(settings.llm, settings.run, listener), _identity(model, settings)
    details = {"rows": int(settings.rows), "classes": model.card.target.classes}
    async with job.start("audit", identity, details) as (folder, client):
        sample = await asyncio.to_thread(_sample, model, settings)
        done = 0.0

        def advance(rows: float) -> None:
            nonlocal done
            done += rows
            detail = client.usage.brief()
            job.listener(Progress("Auditing", round(done), len(sample.cases), detail))

        advance(0)
        reasoner = llm_reasoner(client, model, settings.reasoning, advance)
        results = _results(model, sample, await _ask(model, settings, sample, reasoner))
        audit = report(
            results, model, sample.hard_rows, settings.llm, settings.reasoning.mode, folder.path
        )
        folder.write_frame(RESULTS_FILE, _as_written(model, results))
        folder.write_json(REPORT_FILE, audit.to_json())
    return audit


async def rehearse_audit(model: FittedModel, settings: AuditSettings) -> Estimate:
    counter = Job(settings.llm, settings.run, warn).rehearse("audit", _identity(model, settings))
    dry_run = DryRun(counter, model, settings.reasoning)
    sample = await asyncio.to_thread(_sample, model, settings)
    await _ask(model, settings, sample, dry_run.reasoner)
    return dry_run.estimate({"hard_rows": sample.hard_rows, "rows": len(sample.cases)})


def _identity(model: FittedModel, settings: AuditSettings) -> dict[str, Any]:
    chosen = {"model": model.card.identity, "seed": int(settings.seed)}
    return chosen | reasoning_identity(settings.reasoning, settings.llm)


def _sample(model: FittedModel, settings: AuditSettings) -> _Sample:
    training = model.training
    held = training.held if settings.among is None else settings.among
    hard = held[model.card.gate.hard(training.held_out[held], settings.reasoning.agreement)]
    # A prefix of one shuffle, so that a larger audit reuses every call of a smaller one.
    chosen = np.sort(np.random.default_rng(settings.seed).permutation(hard)[: settings.rows])
    held_rows = held_out_rows(model, np.union1d(sample_held_out(training, model.card.seed), chosen))
    audited = np.searchsorted(held_rows.positions, chosen)
    statistical = pick(held_rows.cross_fit(model.card.scoring)[audited])
    return _Sample(chosen, len(hard), held_rows.cases.take(audited), statistical)


async def _ask(
    model: FittedModel, settings: AuditSettings, sample: _Sample, llm: Reasoner
) -> Track | None:
    """The same graph as for new rows. It is given the cases, which hold no label of their own."""

    async def gather() -> Cases:
        return sample.cases

    if not len(sample.cases):
        return None
    card, agreement = model.card, settings.reasoning.agreement
    with model.open_evidence() as evidence:
        context = Context(evidence, card.gate, agreement, StatisticalReasoner(card.strengths), llm)
        return (await decide_batch(gather, context))["llm"]


def _results(model: FittedModel, sample: _Sample, track: Track | None) -> pl.DataFrame:
    y, statistical = model.training.y[sample.positions], sample.statistical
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


def _notes(track: Track, row: int) -> list[Note]:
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
