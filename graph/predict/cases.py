"""The CPU-bound part of a prediction: the pool's inference and the neighbour search."""

from dataclasses import dataclass

import numpy as np

from ...agents.reasoners.reasoner import Cases
from ...store.base.arrays import Features, Floats
from ...store.base.errors import InputError
from ...tools.neighbors.search import NeighborSearch
from ...tools.pool.pool import Pool
from ..fit.model import FittedModel


@dataclass(frozen=True)
class Queries:
    """What a worker needs to know of a batch."""

    features: Features
    brought: Floats | None = None
    """[rows, brought models, classes]"""
    barred: Floats | None = None
    """[rows, 2]: the keys of the training rows that each may not have as neighbours."""


@dataclass(frozen=True)
class CaseBuilder:
    """What a worker needs of a model."""

    pool: Pool | None
    search: NeighborSearch | None
    """None for an export."""
    k: int

    @staticmethod
    def of(model: FittedModel) -> "CaseBuilder":
        search = None if model.card.exported else model.search
        return CaseBuilder(model.pool, search, model.card.neighbors)


def gather_cases(builder: CaseBuilder, queries: Queries, threads: int = 1) -> Cases:
    own = builder.pool.predict(queries.features) if builder.pool else None
    predictions = np.concatenate([p for p in (own, queries.brought) if p is not None], axis=1)
    if not np.isfinite(predictions).all():
        raise InputError("A model gave no finite prediction: some values are far out of range.")
    if builder.search is None:
        shape = (len(predictions), builder.k)
        return Cases(predictions, np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32))
    nearest = builder.search.find(queries.features, builder.k, queries.barred, threads)
    return Cases(predictions, nearest.rows, nearest.distances)
