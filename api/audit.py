"""`tabthink audit`: is this LLM worth paying for on this model's data?"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..agents.llm.settings import LLM
from ..agents.llm.tokens import Estimate
from ..agents.reasoners.settings import Reasoning
from ..evaluation.audit.audit import AuditSettings, rehearse_audit, run_audit
from ..evaluation.audit.report import Audit
from ..graph.fit.model import FittedModel, load_model
from ..graph.llm_job import required
from ..store.base.errors import InputError, check_choice
from ..store.base.events import Listener, warn
from ..store.base.wording import keyword_name
from ..store.files.atomic import PathLike
from .blocking import run_blocking


def audit(
    model: Any,
    *,
    llm: LLM | None = None,
    rows: int = AuditSettings.rows,
    seed: int = 0,
    run: PathLike | None = None,
    **reasoning: Any,
) -> Audit:
    """Find out whether an LLM is worth paying for on a model's data, as `tabthink audit` does.

    Args:
        model: A model folder, or a fitted estimator.
        llm: The LLM to try; by default, the estimator's own.
        rows: How many hard training rows to ask about.
        seed: Seeds the sample of rows.
        run: The run folder; by default, one under tabthink-runs/. The same call resumes it.
        reasoning: How the LLM is asked, such as `mode=`, under the estimators' names. By
            default, as the estimator would ask it.

    Returns:
        The finding, whose fields are the keys of `--json`.

    Example:
        audit("model", llm=LLM("gpt-4o-mini"), rows=100).verdict
    """
    for name in reasoning:
        check_choice("A keyword of audit", name, map(keyword_name, Reasoning.options()))
    stored = isinstance(model, str | os.PathLike)
    if not stored and not hasattr(model, "model_"):
        raise InputError("audit takes a model folder, or a tabthink estimator that is fitted.")
    own = {} if stored else model.get_params(deep=False)
    asked = Reasoning.from_keywords(own | {"trust": None} | reasoning)
    asked = replace(asked, threshold=own.get("threshold"))
    settings = AuditSettings(required(llm or own.get("llm")), asked, rows, seed, run)
    if stored:
        return audit_model(Path(model).expanduser(), settings, warn)
    return run_blocking(run_audit(model.model_, settings, warn))


def audit_model(model: Path, settings: AuditSettings, listener: Listener) -> Audit:
    """Set the LLM against the statistical reasoner on a sample of hard training rows."""
    settings = replace(settings, model_path=str(model))
    return run_blocking(run_audit(_load(model, settings), settings, listener))


def estimate_audit(model: Path, settings: AuditSettings) -> Estimate:
    """What that audit would cost. Nothing is sent or written."""
    return run_blocking(rehearse_audit(_load(model, settings), settings))


def _load(model: Path, settings: AuditSettings) -> FittedModel:
    if settings.run is not None and model.resolve() in Path(settings.run).resolve().parents:
        raise InputError(f"{settings.run} is inside the model folder, which never changes.")
    return load_model(model)
