"""`tabthink audit`: is this LLM worth paying for on this model's data?"""

from pathlib import Path

from ..agents.llm.tokens import Estimate
from ..evaluation.audit.audit import AuditSettings, rehearse_audit, run_audit
from ..evaluation.audit.report import Audit
from ..graph.fit.model import FittedModel, load_model
from ..store.base.errors import InputError
from ..store.base.events import Listener
from .blocking import run_blocking


def audit(model: Path, settings: AuditSettings, listener: Listener) -> Audit:
    """Set the LLM against the statistical reasoner on a sample of hard training rows."""
    return run_blocking(run_audit(_load(model, settings), settings, listener))


def estimate_audit(model: Path, settings: AuditSettings) -> Estimate:
    """What that audit would cost. Nothing is sent or written."""
    return run_blocking(rehearse_audit(_load(model, settings), settings))


def _load(model: Path, settings: AuditSettings) -> FittedModel:
    if settings.run is not None and model.resolve() in Path(settings.run).resolve().parents:
        raise InputError(f"{settings.run} is inside the model folder, which never changes.")
    return load_model(model)
