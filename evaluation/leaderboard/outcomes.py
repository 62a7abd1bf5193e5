"""What every method predicted for the same labelled rows."""

import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO

import numpy as np
import polars as pl

from ...graph.fit.model import Summary
from ...store.base.arrays import Bools, Floats, Ints, Labels, Weights
from ...store.files.atomic import write_errors
from .methods import STEP_ONE, TABTHINK, WITH_LLM

RECORD_COLUMNS = [
    "label",
    "hard",
    "decided_by",
    "values",
    "statistical",
    "pool",
    "neighbors",
    "cause",
]

_IN_MEMORY_BYTES = 2**21


class Predictions(Mapping[str, Floats]):
    """[rows, classes or 1] by method. Large ones wait in temporary files, and load one by one."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._files: dict[str, IO[bytes]] = {}
        self._open = ExitStack()
        weakref.finalize(self, self._open.close)

    def append(self, batch: Mapping[str, Floats]) -> None:
        with write_errors(f"a temporary file in {gettempdir()}"):
            for method, values in batch.items():
                if method not in self._files:
                    file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
                    self._files[method] = self._open.enter_context(file)
                self._files[method].seek(0, 2)
                self._files[method].write(np.asarray(values, np.float64).tobytes())

    def __getitem__(self, method: str) -> Floats:
        file = self._files[method]
        file.seek(0)
        return np.frombuffer(file.read(), np.float64).reshape(-1, self._width)

    def __contains__(self, method: object) -> bool:
        return method in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


@dataclass(frozen=True)
class Outcomes:
    model: Summary
    y: Labels
    hard: Bools
    predictions: Predictions
    groups: Ints | None = None
    """Rows of one group are resampled together."""
    cross_fitted: bool = False
    llm: str | None = None
    fallbacks: Mapping[str, int] = field(default_factory=dict)
    """By cause, the rows that the LLM failed on."""
    weights: Weights = None
    by: pl.Series | None = None
    """Each row's value in the column of `--by`."""
    drift: Mapping[str, float] = field(default_factory=dict)
    rival_threshold: str | None = None
    """The one by which the model of `--against` decides."""


class Collector:
    """Gathers the labelled rows of a run's records, a batch at a time."""

    def __init__(self, model: Summary, llm: str | None) -> None:
        self._model, self._llm = model, llm
        self._predictions = Predictions(model.width)
        self._rows: list[pl.DataFrame] = []

    def add(self, record: pl.DataFrame, others: Mapping[str, Floats]) -> None:
        """`others` holds the remaining methods' predictions for the same rows."""
        delivered = record["values"].to_numpy()
        by_llm = (record["decided_by"] == "llm").to_numpy()[:, None]
        own = {TABTHINK: np.where(by_llm, record["statistical"].to_numpy(), delivered)}
        if self._model.method.vote_on_easy_rows and STEP_ONE in others:
            # The vote on easy rows is no effect of steps 2 to 4, so the ablation takes it too.
            hard = record["hard"].to_numpy()[:, None]
            others = {**others, STEP_ONE: np.where(hard, others[STEP_ONE], delivered)}
        self._predictions.append({**own, **({WITH_LLM: delivered} if self._llm else {}), **others})
        self._rows.append(record.select("label", "hard", pl.col("cause").cast(pl.Categorical)))

    def __len__(self) -> int:
        return sum(map(len, self._rows))

    def outcomes(self, groups: Ints | None = None, weights: Weights = None) -> Outcomes:
        rows = pl.concat(self._rows)
        y = rows["label"].cast(pl.Int64 if self._model.width > 1 else pl.Float64).to_numpy()
        return Outcomes(
            self._model,
            y,
            rows["hard"].to_numpy(),
            self._predictions,
            groups,
            llm=self._llm,
            fallbacks=count_causes(rows["cause"]),
            weights=weights,
        )


def pool_of(record: pl.DataFrame, model: Summary) -> Floats:
    """[rows, models, classes]"""
    return record["pool"].to_numpy().reshape(len(record), len(model.members), model.width)


def count_causes(causes: pl.Series) -> dict[str, int]:
    return dict(sorted(causes.drop_nulls().value_counts().iter_rows()))


def group_numbers(keys: pl.Series) -> Ints | None:
    """None unless every row has a group."""
    return None if keys.has_nulls() else keys.rank("dense").cast(pl.Int64).to_numpy() - 1
