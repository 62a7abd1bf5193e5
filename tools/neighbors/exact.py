"""Exact top-k search. Beyond its result it needs one block's worth of memory for each thread."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...store.base.arrays import Floats, Ints
from . import Distance
from .kernel import BLOCK, COSINE, EUCLIDEAN, MANHATTAN, MANHATTAN_IN_ORDER, UNROLL, scan
from .space import Points

_METRICS = {
    "manhattan": MANHATTAN,
    "euclidean": EUCLIDEAN,
    "cosine": COSINE,
    "knn": MANHATTAN_IN_ORDER,
}
_CHUNK = 128
NO_COSTS = np.empty(0, np.float32)


class Nearest(NamedTuple):
    """[queries, k], nearest first. If fewer than k qualify, the rest are -1 and infinity."""

    rows: Ints
    distances: Floats


class ExactIndex:
    """Finds the nearest points; of equally near ones, the earlier.

    Each point has a key, by default its own number. A query can bar an interval of keys: itself,
    its group, or everything from its own time onward.
    """

    def __init__(
        self,
        points: Points,
        costs: Floats,
        distance: Distance | Literal["knn"],
        keys: Floats | None = None,
    ) -> None:
        self._costs, self._metric = costs, _METRICS[distance]
        self._keys = np.array(np.arange(len(points)) if keys is None else keys, np.float64)
        numbers, codes, lengths = self._columns(points)
        self._blocks = (_blocked(numbers), _blocked(codes), _blocked(lengths))

    def search(
        self, queries: Points, k: int, barred: Floats | None = None, threads: int = 1
    ) -> Nearest:
        """`barred` is [queries, 2]: the lowest and highest key to pass over; NaN bars nothing."""
        count = len(queries)
        bars = np.full((count, 2), np.nan) if barred is None else np.array(barred, float, order="C")
        found = Nearest(np.full((count, k), -1, np.int32), np.full((count, k), np.inf, np.float32))

        def search_chunk(start: int) -> None:
            chunk = slice(start, start + _CHUNK)
            scan(
                self._blocks,
                self._columns(queries.take(chunk)),
                self._costs,
                self._metric,
                self._keys,
                bars[chunk],
                found.rows[chunk],
                found.distances[chunk],
            )

        with ThreadPoolExecutor(threads) as executor:
            list((executor.map if threads > 1 else map)(search_chunk, range(0, count, _CHUNK)))
        if self._metric == EUCLIDEAN:
            np.sqrt(found.distances, out=found.distances)
        return found

    def _columns(self, points: Points) -> tuple[Floats, Ints, Floats]:
        width = points.numeric.shape[1]
        numbers = np.zeros((len(points), width + -width % UNROLL), np.float32)
        numbers[:, :width] = points.numeric
        return numbers, np.array(points.codes, np.int32, order="C"), lengths(points, self._costs)


def lengths(points: Points, costs: Floats) -> Floats:
    """Each point's length, a category being one-hot columns scaled to its mismatch cost."""
    squares = np.square(points.numeric, dtype=np.float64).sum(axis=-1) + costs.sum() / 2
    return np.asarray(np.sqrt(squares), np.float32)


def _blocked(values: NDArray[Any]) -> NDArray[Any]:
    """[rows, ...] as [blocks, ..., BLOCK], padded with zeros."""
    count = -(-len(values) // BLOCK)
    padded = np.zeros((count * BLOCK, *values.shape[1:]), values.dtype)
    padded[: len(values)] = values
    return np.moveaxis(padded.reshape(count, BLOCK, *values.shape[1:]), 1, -1).copy()
