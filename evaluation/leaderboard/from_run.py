"""Scoring what a run folder already holds. Nothing is sent, and nothing is written."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from ...graph.fit.model import FittedModel
from ...graph.predict.stored_run import StoredRun
from ...store.base.errors import InputError
from ...store.base.events import Listener
from ...store.runs.journal import total_usage
from ...store.runs.run_folder import RunFolder
from .baselines import simple_baselines
from .labels import Truth
from .leaderboard import Leaderboard
from .new_rows import MethodPredictor
from .outcomes import RECORD_COLUMNS, Collector, Outcomes, pool_of
from .scoring import score_outcomes


def run_leaderboard(folder: RunFolder) -> Leaderboard | None:
    """From a prediction run alone; None until it has a finished row with a label.

    The constant, greedy selection and MetaXGB are left out: they need the training rows.
    """
    if not folder.parts() or folder.identity.get("quick"):
        return None
    model = StoredRun(folder).model
    baselines, collector = simple_baselines(model), Collector(model, folder.identity.get("llm"))
    for record in _labelled(folder):
        collector.add(record, baselines.predict(pool_of(record, model), None))
    if not len(collector):
        return None
    return with_run(score_outcomes(collector.outcomes(), folder.details.get("threshold")), folder)


def run_outcomes(
    model: FittedModel, folder: RunFolder, listener: Listener, late: Truth | None = None
) -> Outcomes:
    """With its model at hand, a labelled run can be set against every baseline.

    `late` holds labels for its rows, by their numbers, in place of any that the run has.
    """
    check_run(folder, model)
    field = MethodPredictor(model, model.evidence, folder.identity.get("llm"), listener)
    for record in _labelled(folder, late):
        field.add(record)
    if not len(field.collector):
        raise InputError(
            f"The run {folder.path} has no labels. Give them too, as a table of ids and labels."
        )
    known = late.labelled() if late else None
    return field.collector.outcomes(*((known.groups, known.weights) if known else ()))


def with_run(board: Leaderboard, folder: RunFolder | None) -> Leaderboard:
    if folder is None:
        return board
    usage = total_usage(folder.path) if board.llm else None
    return replace(board, run=str(folder.path), usage=usage)


def check_run(folder: RunFolder, model: FittedModel) -> None:
    if folder.kind != "predict":
        hint = " Add its --llm: its replies will be reused." if folder.kind == "audit" else ""
        raise InputError(f"{folder.path} holds a run of `{folder.kind}`, not `predict`.{hint}")
    if folder.identity.get("quick"):
        raise InputError(
            f"The run {folder.path} took the quick path, so it lacks the predictions of the models "
            "that a leaderboard ranks. Evaluate the labelled rows without it."
        )
    if folder.identity.get("model") != model.card.identity:
        raise InputError(f"The run {folder.path} was made with another model. Give that model.")


def _labelled(folder: RunFolder, late: Truth | None = None) -> Iterator[pl.DataFrame]:
    for path in folder.parts().values():
        record = folder.read_frame(path, ["row", *RECORD_COLUMNS])
        if late is not None:
            record = record.filter(pl.col("row") < len(late.labels))
            labels = late.labels[record["row"].to_numpy()]
            record = record.with_columns(label=pl.Series(labels, nan_to_null=True))
        record = record.drop_nulls("label")
        if len(record):
            yield record
