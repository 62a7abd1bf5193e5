"""`tabthink evaluate`: a model against its own pool and the usual ways to combine one."""

from pathlib import Path

from ..agents.llm.tokens import Estimate
from ..evaluation.leaderboard.evaluating import Evaluation, evaluate_model, rehearse_evaluation
from ..evaluation.leaderboard.leaderboard import Leaderboard
from ..graph.fit.model import load_model
from ..graph.predict.job import JobSettings
from ..store.base.errors import InputError
from ..store.base.events import Listener
from .blocking import run_blocking


class NotebookLeaderboard(Leaderboard):
    """A leaderboard that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        from ..views.web.notebook import leaderboard_html

        return leaderboard_html(self)


def evaluate(
    model: Path, evaluation: Evaluation, job: JobSettings, listener: Listener
) -> Leaderboard:
    """The leaderboard of a model folder."""
    if job.run is not None and model.resolve() in Path(job.run).resolve().parents:
        raise InputError(f"{job.run} is inside the model folder, which never changes.")
    fitted = load_model(model)
    return run_blocking(evaluate_model(fitted, evaluation, job, listener, model.resolve()))


def estimate_evaluation(
    model: Path, evaluation: Evaluation, job: JobSettings, listener: Listener
) -> Estimate:
    return run_blocking(rehearse_evaluation(load_model(model), evaluation, job, listener))
