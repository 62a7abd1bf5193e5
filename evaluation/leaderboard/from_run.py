"""Scoring what a run folder already holds. Nothing is sent, and nothing is written."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from ...graph.fit.model import FittedModel
from ...graph.predict.stored_run import StoredRun
from ...store.base.arrays import Ints, Weights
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
    run = StoredRun(folder)
    model = run.model
    baselines, collector = simple_baselines(model), Collector(model, folder.identity.get("llm"))
    for record in _labelled(run):
        collector.add(record, baselines.predict(pool_of(record, model), None))
    if not len(collector):
        return None
    groups, weights = _roles(run)
    board = score_outcomes(collector.outcomes(groups, weights), run.threshold)
    return with_run(replace(board, weight=None if weights is None else "the weight column"), folder)


def run_outcomes(
    model: FittedModel, folder: RunFolder, listener: Listener, late: Truth | None = None
) -> Outcomes:
    """With its model at hand, a labelled run can be set against every baseline.

    `late` holds labels for its rows, by their numbers, in place of any that the run has.
    """
    check_run(folder, model)
    field = MethodPredictor(model, model.evidence, folder.identity.get("llm"), listener)
    run = StoredRun(folder)
    for record in _labelled(run, late):
        field.add(record)
    if not len(field.collector):
        raise InputError(
            f"The run {folder.path} has no labels. Give them too, as a table of ids and labels."
        )
    known = late.labelled() if late else None
    return field.collector.outcomes(*((known.groups, known.weights) if known else _roles(run)))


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


def _roles(run: StoredRun) -> tuple[Ints | None, Weights]:
    """The groups and the weights of the labelled rows, if each has one."""
    parts = (run.folder.read_frame(path, ["row", "label"]) for path in run.folder.parts().values())
    rows = run.labelled(pl.concat(parts)).drop_nulls("label")
    groups, weights = (None if c.has_nulls() else c.to_numpy() for c in rows["group", "weight"])
    return groups, weights


def _labelled(run: StoredRun, late: Truth | None = None) -> Iterator[pl.DataFrame]:
    for path in run.folder.parts().values():
        record = run.labelled(run.folder.read_frame(path, ["row", *RECORD_COLUMNS]))
        if late is not None:
            record = record.filter(pl.col("row") < len(late.labels))
            labels = late.labels[record["row"].to_numpy()]
            record = record.with_columns(label=pl.Series(labels, nan_to_null=True))
        record = record.drop_nulls("label")
        if len(record):
            yield record
