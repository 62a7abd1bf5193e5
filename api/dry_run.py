"""`tabthink predict --dry-run`: what a prediction would ask of its LLM."""

from ..agents.llm.tokens import Estimate
from ..graph.job import JobSettings, rehearse_job
from ..store.events import Listener
from .blocking import run_blocking
from .predict import PredictInput


def estimate_prediction(given: PredictInput, settings: JobSettings, listener: Listener) -> Estimate:
    """The pool runs, to find the hard rows. Nothing is sent or written."""
    return run_blocking(rehearse_job(given.open(listener), settings, listener))
