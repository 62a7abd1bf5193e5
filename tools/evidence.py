"""The tools of the prediction graph: DuckDB queries over what the pool did on the training rows.

They return labels and predictions, never a feature, so nothing built from them can hold one.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..store.base.arrays import Bools, Floats, Ints
from ..store.files.database import Connection, connect

MODEL_SCORES = "SELECT model, training_score, validation_score FROM models ORDER BY number"
_OF_NEIGHBORS = "FROM training WHERE position IN (SELECT position FROM wanted)"
FETCHED_WHOLE = 30_000


@dataclass(frozen=True)
class ModelScores:
    """[models] each. A training score is NaN for a model whose predictions the user brought."""

    training: Floats
    validation: Floats


@dataclass(frozen=True)
class NeighborEvidence:
    """What some models did on some neighbours. Whatever was not asked for is NaN."""

    labels: Floats
    """[rows, k]: class indices or target values."""
    predicted: Floats
    """[rows, k, models]: each model's class index or value."""
    support: Floats | None
    """[rows, k, models]: the probability it gave the true class. None for regression."""

    def take(self, rows: Ints | Bools) -> "NeighborEvidence":
        support = None if self.support is None else self.support[rows]
        return NeighborEvidence(self.labels[rows], self.predicted[rows], support)


def evidence_columns(labels: Floats | Ints, predictions: Floats) -> dict[str, NDArray[Any]]:
    """The columns of the `training` table that the tools read, from [rows, models, classes]."""
    models = range(predictions.shape[1])
    if predictions.shape[2] == 1:
        return {"label": labels} | {f"predicted_{m}": predictions[:, m, 0] for m in models}
    predicted = predictions.argmax(axis=2).astype(np.int32)
    support = predictions[np.arange(len(labels)), :, labels.astype(np.intp)]
    return (
        {"label": labels}
        | {f"predicted_{m}": predicted[:, m] for m in models}
        | {f"support_{m}": support[:, m] for m in models}
    )


def neighbor_query(models: Iterable[int], with_support: bool) -> str:
    """The SQL that fetches these models' record on the neighbours listed in `wanted`."""
    kinds = ("predicted", "support") if with_support else ("predicted",)
    columns = "".join(f", {kind}_{model}" for model in models for kind in kinds)
    return f"SELECT position, label{columns} {_OF_NEIGHBORS} ORDER BY position"


class Evidence:
    """The tables `training` and `models`, in DuckDB. Any thread may use it."""

    def __init__(self, training: pl.DataFrame, models: pl.DataFrame) -> None:
        self.model_count = len(models)
        self._training, self._models = training, models
        self._classifying = "support_0" in training.columns
        self._fetched: tuple[Ints, NeighborEvidence] | None = None

    @cached_property
    def model_scores(self) -> ModelScores:
        scores = _query(MODEL_SCORES, models=self._models)
        return ModelScores(
            scores["training_score"].to_numpy(), scores["validation_score"].to_numpy()
        )

    def neighbors(self, positions: Ints, models: Bools | None = None) -> NeighborEvidence:
        """The labels of `positions` [rows, k], -1 for none, and the record of `models` on them.

        `models` is [rows, models]; by default, all.
        """
        places, record = self._record(positions)
        found = record.take(places)
        if models is not None and not models.all():
            unasked = np.where(models, 1.0, np.nan)[:, None]
            for values in (found.predicted, found.support):
                if values is not None:
                    values *= unasked
        return found

    def _record(self, positions: Ints) -> tuple[Ints, NeighborEvidence]:
        """Each position's place in a record of training rows, whose last is NaN, for -1.

        One query serves a whole batch and its later steps; of a small table, every batch.
        """
        fetched = self._fetched
        if fetched is not None and positions.max(initial=0) < len(fetched[0]) - 1:
            places = fetched[0][positions]
            if ((places >= 0) == (positions >= 0)).all():
                return places, fetched[1]
        small = len(self._training) <= FETCHED_WHOLE
        wanted = self._training["position"].to_numpy() if small else positions
        seen = np.zeros(wanted.max(initial=0) + 2, bool)
        seen[wanted] = True
        seen[-1] = False
        found = _query(
            neighbor_query(range(self.model_count), self._classifying),
            training=self._training,
            wanted=pl.DataFrame({"position": np.flatnonzero(seen)}),
        )
        table = np.full((len(found) + 1, found.width - 1), np.nan)
        table[:-1] = found.drop("position").to_numpy()
        kinds = 2 if self._classifying else 1
        predicted, *support = (table[:, 1 + kind :: kinds].copy() for kind in range(kinds))
        record = NeighborEvidence(table[:, 0].copy(), predicted, support[0] if support else None)
        self._fetched = fetched = np.where(seen, np.cumsum(seen) - 1, -1), record
        return fetched[0][positions], record


def _query(query: str, **tables: pl.DataFrame) -> pl.DataFrame:
    with _database(os.getpid()).cursor() as cursor:
        for name, table in tables.items():
            cursor.register(name, table.to_arrow())
        found: pl.DataFrame = cursor.sql(query).pl()
    return found


@cache
def _database(process: int) -> Connection:
    """Starting one costs more than predicting a row. A cursor's tables are its own."""
    database = connect()
    database.execute("SET threads = 1")
    return database
