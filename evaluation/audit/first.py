"""A prediction whose LLM is first audited on training rows, and then counts for what it earned."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ...agents.llm.budget import left_over
from ...agents.llm.tokens import Estimate, total_estimate
from ...graph.fit.model import FittedModel
from ...graph.predict.batches import BatchReader
from ...graph.predict.job import (
    PAID_FOR_AUDIT,
    JobSettings,
    folder_path,
    job_identity,
    rehearse_job,
    run_job,
)
from ...graph.predict.llm_reasoning import REPORT_FILE
from ...graph.predict.runner import Deliver
from ...store.base.events import Listener, Notice
from ...store.base.wording import option_name
from ...store.runs.run_folder import RunFolder, check_run, find_run, run_path
from .audit import AuditSettings, audit_identity, rehearse_audit, run_audit
from .report import Audit

# An audit on more of whose rows the LLM failed says little, if it found no weight.
_MOST_FAILED = 0.1


async def run_audited(
    reader: BatchReader,
    job: JobSettings,
    deliver: Deliver,
    listener: Listener,
    details: dict[str, Any] | None = None,
) -> tuple[RunFolder | None, Audit | None]:
    """`run_job`, and the audit behind it. The limits cover an audit that this run paid for."""
    if not _takes_an_audit(reader.model, job):
        return await run_job(reader, job, deliver, listener, details), None
    assert job.llm is not None
    settings = _audit_settings(reader.model, job)
    paid: bool | None = False
    audit = _finished(settings)
    if (resumed := _resumed(reader, job, listener)) is not None:
        job = resumed
    else:
        if audit is None:
            audit, paid = await run_audit(reader.model, settings, listener), True
        job = replace(job, weight=audit.trust_weight)
    earlier = find_run(folder_path(job, job_identity(reader, job)))
    paid = paid or (earlier.details.get(PAID_FOR_AUDIT) if earlier else False)
    audits = [Path(str(settings.run))] if paid else []
    with left_over(settings.llm, audits, "its audit") as llm:
        details = {**(details or {}), PAID_FOR_AUDIT: paid}
        folder = await run_job(reader, replace(job, llm=llm), deliver, listener, details)
    return folder, audit if audit and audit.trust_weight == job.weight else None


async def rehearse_audited(reader: BatchReader, job: JobSettings, listener: Listener) -> Estimate:
    """An audit that is still to come is counted, and taken to find some weight."""
    if not _takes_an_audit(reader.model, job):
        return await rehearse_job(reader, job, listener)
    if (resumed := _resumed(reader, job, listener)) is not None:
        return await rehearse_job(reader, resumed, listener)
    settings = _audit_settings(reader.model, job)
    if (audit := _finished(settings)) is not None:
        return await rehearse_job(reader, replace(job, weight=audit.trust_weight), listener)
    first = await rehearse_audit(reader.model, settings)
    then = await rehearse_job(reader, replace(job, weight=1.0), listener)
    counts = {**then.counts, "audit_rows": first.counts["rows"], "audit_calls": first.calls}
    return total_estimate([then, first], counts, job.llm)


def _takes_an_audit(model: FittedModel, job: JobSettings) -> bool:
    job.check(model)
    unsaid = job.reasoning.trust is None and not model.card.method.trust_always
    return job.llm is not None and unsaid


def _audit_settings(model: FittedModel, job: JobSettings) -> AuditSettings:
    """In the folder that `tabthink audit` would use, so that either serves for the other."""
    assert job.llm is not None
    settings = AuditSettings(job.llm, job.reasoning)
    name = run_path(None, "audit", audit_identity(model, settings)).name
    return replace(settings, run=job.parent / name)


def _finished(settings: AuditSettings) -> Audit | None:
    run = find_run(str(settings.run))
    if run is None or (stored := run.read_json(REPORT_FILE)) is None:
        return None
    audit = Audit.from_json(stored)
    failed = not audit.trust_weight and sum(audit.fallbacks.values()) > _MOST_FAILED * audit.rows
    whole = audit.trust_weight is not None and audit.rows >= min(settings.rows, audit.hard_rows)
    return audit if whole and not failed else None


def _resumed(reader: BatchReader, job: JobSettings, listener: Listener) -> JobSettings | None:
    """A run that is named, or older than audits by default, goes on as it began.

    Another job's folder is refused before any call.
    """
    path = folder_path(job, job_identity(reader, job))
    begun = find_run(path)
    job = replace(job, weight=begun.identity.get("trust") if begun else None)
    check_run(path, "predict", job_identity(reader, job))
    if begun is None or (job.run is None and begun.details.get(PAID_FOR_AUDIT) is not None):
        return None
    if job.weight is None:
        text = (
            f"The run {path} began with the LLM's answers standing, as under "
            f"{option_name('trust', 'always')}, and goes on so. A new run would audit it first."
        )
        listener(Notice(text, "warning"))
    return job
