"""A prediction job from start to end: its identity, run folder, workers and progress."""

from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import polars as pl

from ...agents.llm.settings import LLM
from ...agents.llm.tokens import Estimate
from ...agents.reasoners.reasoner import Reasoner
from ...agents.reasoners.settings import Reasoning
from ...agents.reasoners.statistical import StatisticalReasoner
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice, Progress
from ...store.base.wording import option_name
from ...store.files.atomic import PathLike
from ...store.runs.run_folder import DEFAULT_PARENT, RunFolder, run_path, writing_run
from ...store.runs.status import StatusRecorder
from ...tools.workers.local import CALLER_WAITS, InProcess, Workers, count_jobs, start_workers
from ..fit.model import FittedModel
from ..fit.quick import first_stage
from ..llm_job import Job
from .batches import BATCH_ROWS, BatchReader, NewRows
from .graph import Context
from .llm_reasoning import DryRun, audited_weight, llm_reasoner, reasoning_identity, spelled_for
from .quick import QuickRunner
from .routing import Router
from .runner import Deliver, Runner
from .stored_run import MODEL_FILE, TRAINING_FILE
from .workload import Workload

PAID_FOR_AUDIT = "paid_for_audit"
"""In an LLM run's details: whether its limits also cover an audit. None if 0.1 began the run."""

# Each batch in flight holds memory; further cores go to the neighbour search.
_MOST_BATCHES = 8
# For so few, starting threads takes a good part of the time.
_FEW_ROWS = 100


@dataclass(frozen=True)
class JobSettings:
    reasoning: Reasoning = field(default_factory=Reasoning)
    llm: LLM | None = None
    run: PathLike | None = None
    """The run folder; None for the default one."""
    parent: Path = DEFAULT_PARENT
    """Where the default one goes."""
    keep_run: bool = True
    """False writes no folder, unless one is named or there is an LLM."""
    limit: int | None = None
    jobs: int | None = None
    ray: str | None = None
    quick: bool = False
    weight: float | None = None
    """That of the LLM's vote, where no audit is named for it. With neither, its answer stands."""

    def __post_init__(self) -> None:
        if self.limit is not None and not (isinstance(self.limit, Integral) and self.limit > 0):
            raise InputError(f"limit must be a positive number of rows; got {self.limit!r}.")
        if self.llm is not None and not isinstance(self.llm, LLM):
            raise InputError(
                f"llm must be a tabthink.LLM, such as LLM('gpt-4o'); got {self.llm!r}."
            )
        for name in ("share", "trust"):
            if self.llm is None and getattr(self.reasoning, name):
                raise InputError(f"{option_name(name)} needs {option_name('llm')}.")

    def on_full_path(self, listener: Listener, because: str) -> "JobSettings":
        if self.quick:
            text = f"{option_name('quick', True)} is not used, since {because}."
            listener(Notice(text, "warning"))
        return replace(self, quick=False)

    def near(self, threshold: str | None) -> "JobSettings":
        """With the output's threshold, by which `hard_share` and `quick` find the unsure rows."""
        return replace(self, reasoning=replace(self.reasoning, threshold=threshold))

    def check(self, model: FittedModel) -> None:
        if self.llm is not None:
            model.check_rows("An LLM")
        if self.reasoning.hard_share is not None:
            model.check_rows(option_name("hard_share"))
        if self.llm is not None and model.card.monotone:
            raise InputError(
                f"This model was fitted with {option_name('monotone')}, which an LLM's vote would "
                f"break. Leave out {option_name('llm')}."
            )

    def vote_weight(self, model: FittedModel) -> float | None:
        named = audited_weight(model, self.reasoning, self.llm)
        return self.weight if named is None else named


async def run_job(
    reader: BatchReader,
    settings: JobSettings,
    deliver: Deliver,
    listener: Listener,
    details: dict[str, Any] | None = None,
) -> RunFolder | None:
    """Decide every row, and give each batch to `deliver` in order, perhaps from another thread.

    `details` go into the run's manifest, beside the number of rows.
    """
    return await _run(reader, settings, deliver, listener, details or {})


async def rehearse_job(reader: BatchReader, settings: JobSettings, listener: Listener) -> Estimate:
    """What the job would still ask of its LLM. Nothing is sent or written."""
    if settings.llm is None:
        raise InputError(f"A dry run needs an LLM: give {option_name('llm')}.")
    settings.check(reader.model)
    identity = job_identity(reader, settings)
    job = Job(settings.llm, folder_path(settings, identity), listener)
    dry_run = DryRun(job.rehearse("predict", identity), reader.model, settings.reasoning)
    counts = {"rows": 0, "hard_rows": 0}

    def count(rows: NewRows, record: pl.DataFrame) -> None:
        counts["rows"] += len(rows)
        counts["hard_rows"] += int(record["hard"].sum())

    await _run(reader, settings, count, listener, {}, dry_run.reasoner)
    return dry_run.estimate(counts)


async def _run(
    reader: BatchReader,
    settings: JobSettings,
    deliver: Deliver,
    listener: Listener,
    details: dict[str, Any],
    reasoner: Reasoner | None = None,
) -> RunFolder | None:
    """With a `reasoner` in place of the LLM, it is a dry run, and keeps nothing."""
    model, cores = reader.model, count_jobs(settings.jobs)
    settings.check(model)
    reasoning = spelled_for(model, settings.reasoning)
    if settings.llm is not None or settings.reasoning.hard_share is not None:
        settings = settings.on_full_path(listener, "finding the hard rows takes every model")
    if (stage := first_stage(model, reasoning.threshold) if settings.quick else None) is None:
        settings = settings.on_full_path(listener, "no part of this pool can stand in for it")
    total = reader.count(settings.limit)
    threads = min(cores, _MOST_BATCHES, -(-total // BATCH_ROWS))
    causes: Counter[str] = Counter()
    if (trust := settings.vote_weight(model)) == 0:
        text = (
            "By its audit, the LLM's vote has no weight, so it is not asked about these rows. "
            f"{option_name('trust', 'always')} lets its answers stand."
        )
        listener(Notice(text, "warning"))

    def deliver_and_report(rows: NewRows, record: pl.DataFrame) -> None:
        deliver(rows, record)
        causes.update(record["cause"].drop_nulls())
        listener(Progress("Predicting", rows.start + len(rows), total))

    async with AsyncExitStack() as stack:
        folder = workload = None
        kept = settings.keep_run or settings.run is not None or settings.llm is not None
        if kept and reasoner is None:
            identity = job_identity(reader, settings)
            path = folder_path(settings, identity)
            details = {
                "rows": total,
                "threshold": reasoning.threshold,
                **reader.describe(),
                **details,
            }
            if settings.llm is None:
                listener = StatusRecorder(listener)
                writing = writing_run(path, "predict", identity, details, listener)
                folder = stack.enter_context(writing)
            else:
                job, details = Job(settings.llm, path, listener), {PAID_FOR_AUDIT: False} | details
                starting = job.start("predict", identity, details)
                folder, client = await stack.enter_async_context(starting)
                workload = Workload(client, total, job.listener)
                reasoner = llm_reasoner(client, model, settings.reasoning, workload.advance)
            keep_model(folder, model)
        if trust == 0:
            reasoner = workload = None
        workers: Workers = InProcess()
        if total > _FEW_ROWS or settings.ray or settings.llm or not CALLER_WAITS.get():
            count = cores if settings.ray else threads
            workers = stack.enter_context(start_workers(count, settings.ray, threads=True))
        statistical = StatisticalReasoner(model.card.strengths)
        agreement = settings.reasoning.agreement
        context = Context(model.evidence, model.card.gate, agreement, statistical, reasoner, trust)
        listener(Progress("Predicting", 0, total))
        search_threads = 1 if settings.ray else cores // threads
        router = Router(model, reasoning)
        kind = Runner if stage is None else partial(QuickRunner, stage=stage)
        runner = kind(model, context, router, workers, folder, search_threads, workload)
        await runner.run(reader.batches(settings.limit), deliver_and_report)
    for notice in reader.notices():
        listener(notice)
    # A caller that asked for no run has no summary to find them in.
    if causes and folder is not None and not settings.keep_run:
        listed = ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
        text = f"The LLM failed on some rows ({listed}), which took the statistical answer."
        listener(Notice(f"{text} The run is in {folder.path}.", "warning"))
    return folder


def job_identity(reader: BatchReader, settings: JobSettings) -> dict[str, Any]:
    """What decides the results: content and reasoning, but no path, limit or output option."""
    reasoning = spelled_for(reader.model, settings.reasoning)
    quick = settings.quick and settings.llm is None
    return {
        "model": reader.model.card.identity,
        "data": reader.source.fingerprint(),
        "predictions": reader.brought.fingerprint() if reader.brought else None,
        "quick": quick,
        "quick_threshold": quick and reasoning.threshold,
        "trust": settings.vote_weight(reader.model),
        **reasoning_identity(reasoning, settings.llm),
    }


def folder_path(settings: JobSettings, identity: dict[str, Any]) -> Path:
    return Path(settings.run or settings.parent / run_path(None, "predict", identity).name)


def keep_model(folder: RunFolder, model: FittedModel) -> None:
    """Copy into a run what its trace needs of the model."""
    if not (folder.path / TRAINING_FILE).exists():
        folder.write_frame(TRAINING_FILE, model.training.evidence_table)
    folder.write_json(MODEL_FILE, model.card.summary().model_dump(mode="json"))
