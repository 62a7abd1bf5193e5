"""The tools of the prediction graph: DuckDB queries over what the pool did on the training rows.

They return labels and predictions, never a feature, so nothing built from them can hold one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..store.base.arrays import Bools, Floats, Ints
from ..store.files.database import connect

MODEL_SCORES = "SELECT model, training_score, validation_score FROM models ORDER BY number"
_OF_NEIGHBORS = "FROM training WHERE position IN (SELECT position FROM wanted)"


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
    """An in-memory database of the tables `training` and `models`. Use it from one thread."""

    def __init__(self, training: pl.DataFrame, models: pl.DataFrame) -> None:
        self.model_count = len(models)
        self._classifying = "support_0" in training.columns
        self._database = connect()
        self._database.execute("SET threads = 1")
        self._database.register("training", training.to_arrow())
        self._database.register("models", models.to_arrow())

    def model_scores(self) -> ModelScores:
        scores = self._database.sql(MODEL_SCORES).pl()
        return ModelScores(
            scores["training_score"].to_numpy(), scores["validation_score"].to_numpy()
        )

    def neighbors(self, positions: Ints, models: Bools | None = None) -> NeighborEvidence:
        """The labels of `positions` [rows, k], -1 for none, and the record of `models` on them.

        `models` is [rows, models]; by default, all. One query serves the whole batch.
        """
        if models is None:
            models = np.ones((len(positions), self.model_count), bool)
        chosen = np.flatnonzero(models.any(axis=0)).tolist()
        wanted, places = _distinct(positions)
        self._database.register("wanted", pl.DataFrame({"position": wanted}).to_arrow())
        found = self._database.sql(neighbor_query(chosen, self._classifying)).pl()

        def spread(kind: str) -> Floats:
            columns = found.select(f"{kind}_{model}" for model in chosen)
            values = _with_blank_row(columns, len(found), chosen, self.model_count)[places]
            if not models[:, chosen].all():
                values[np.broadcast_to(~models[:, None], values.shape)] = np.nan
            return values

        return NeighborEvidence(
            _with_blank_row(found.select("label"), len(found), [0], 1)[places, 0],
            spread("predicted"),
            spread("support") if self._classifying else None,
        )

    def __enter__(self) -> "Evidence":
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()


def _distinct(positions: Ints) -> tuple[Ints, Ints]:
    """The distinct positions in order, and each entry's place among them; -1 stays -1."""
    seen = np.zeros(positions.max(initial=0) + 2, bool)
    seen[positions] = True
    places = np.cumsum(seen) - 1
    places[-1] = -1
    return np.flatnonzero(seen[:-1]), places[positions]


def _with_blank_row(columns: pl.DataFrame, rows: int, chosen: Sequence[int], width: int) -> Floats:
    values = np.full((rows + 1, width), np.nan)
    if rows and chosen:
        values[:-1, chosen] = columns.to_numpy()
    return values
