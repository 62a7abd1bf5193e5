"""Approximate top-k search for large training sets: faiss shortlists, the true distance ranks."""

from typing import Any

import faiss
import numpy as np

from ...store.base.arrays import Floats, Ints
from . import Distance
from .exact import NO_COSTS, ExactIndex, Nearest, lengths
from .space import Points

_PROBES = 16
_SHORTLIST = 6  # Candidates for each neighbour wanted.
_SKETCH = 8  # Columns that stand for one categorical feature.
_CHUNK_VALUES = 4_000_000


def fit_cells(points: Points, costs: Floats, distance: Distance, seed: int) -> Floats:
    """The centres of the index's cells. A model stores them, so every machine searches alike."""
    count = max(1, int(np.sqrt(len(points))))
    sample = points.take(np.random.default_rng(seed).permutation(len(points))[: 40 * count])
    vectors = _vectors(sample, costs, distance)
    faiss.omp_set_num_threads(1)
    means = faiss.Kmeans(
        vectors.shape[1], count, niter=10, seed=seed % 2**31, min_points_per_centroid=1
    )
    means.train(vectors)
    return np.asarray(means.centroids, np.float32)


class ApproximateIndex:
    """An inverted-file index with the interface of ExactIndex."""

    def __init__(
        self, points: Points, costs: Floats, distance: Distance, keys: Floats, cells: Floats
    ) -> None:
        self._points, self._costs, self._distance, self._keys = points, costs, distance, keys
        self._cells = ExactIndex(Points.of_numbers(cells), NO_COSTS, "euclidean")
        self._quantizer = faiss.IndexFlatL2(cells.shape[1])
        self._quantizer.add(cells)
        # Any, since faiss's stubs describe the C++ methods rather than their Python wrappers.
        self._index: Any = faiss.IndexIVFFlat(self._quantizer, cells.shape[1], len(cells))
        self._index.nprobe = min(_PROBES, len(cells))
        faiss.omp_set_num_threads(1)
        self._index.add(_vectors(points, costs, distance))

    def search(
        self, queries: Points, k: int, barred: Floats | None = None, threads: int = 1
    ) -> Nearest:
        faiss.omp_set_num_threads(threads)
        bars = np.full((len(queries), 2), np.nan) if barred is None else barred
        width = queries.numeric.shape[1] + queries.codes.shape[1]
        step = max(1, _CHUNK_VALUES // (k * _SHORTLIST * width))
        chunks = [slice(start, start + step) for start in range(0, len(queries), step)]
        found = [self._search(queries.take(chunk), k, bars[chunk]) for chunk in chunks]
        rows, distances = (np.concatenate(parts) for parts in zip(*found, strict=True))
        short = np.flatnonzero(rows[:, -1] < 0)
        if len(short):  # The shortlist was mostly barred.
            exact = ExactIndex(self._points, self._costs, self._distance, self._keys)
            rows[short], distances[short] = exact.search(
                queries.take(short), k, bars[short], threads
            )
        return Nearest(rows, distances)

    def _search(self, queries: Points, k: int, barred: Floats) -> Nearest:
        vectors = _vectors(queries, self._costs, self._distance)
        # Our kernel picks the cells, since faiss's choice can vary with the size of the batch.
        cells = self._cells.search(Points.of_numbers(vectors), self._index.nprobe)
        _, candidates = self._index.search_preassigned(
            vectors, k * _SHORTLIST, cells.rows.astype(np.int64), cells.distances
        )
        candidates.sort(axis=1)
        keys = self._keys[candidates]
        distances = self._measure(queries, candidates)
        distances[(candidates < 0) | ((keys >= barred[:, :1]) & (keys <= barred[:, 1:]))] = np.inf
        order = np.argsort(distances, axis=1, kind="stable")[:, :k]
        distances = np.take_along_axis(distances, order, axis=1)
        rows = np.where(np.isinf(distances), -1, np.take_along_axis(candidates, order, axis=1))
        return Nearest(rows.astype(np.int32), distances)

    def _measure(self, queries: Points, candidates: Ints) -> Floats:
        others = self._points.take(candidates)
        total: Floats = ((others.codes != queries.codes[:, None]) * self._costs).sum(axis=2)
        if self._distance == "cosine":
            dots = np.einsum("nkp,np->nk", others.numeric, queries.numeric)
            dots += (self._costs.sum() - total) / 2
            sizes = lengths(queries, self._costs)[:, None] * lengths(others, self._costs)
            cosines: Floats = np.divide(dots, sizes, np.zeros_like(dots), where=sizes > 0)
            return np.maximum(1 - cosines, 0)
        gaps = np.abs(others.numeric - queries.numeric[:, None])
        if self._distance == "manhattan":
            return np.asarray(total + np.einsum("nkp->nk", gaps))
        return np.asarray(np.sqrt(total + np.einsum("nkp,nkp->nk", gaps, gaps)))


def _vectors(points: Points, costs: Floats, distance: Distance) -> Floats:
    """Points as vectors whose Euclidean distances are close in rank to the true ones."""
    # A multiplicative hash gives each category fixed signs; two categories differ in about half.
    hashes = (points.codes.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    signs = np.unpackbits((hashes >> np.uint64(56)).astype(np.uint8)[..., None], axis=-1)
    steps = (costs if distance == "manhattan" else np.sqrt(costs)) / np.sqrt(2 * _SKETCH)
    sketch = (signs * np.float32(2) - 1) * steps[:, None]
    vectors = np.hstack([points.numeric, sketch.reshape(len(points), -1)], dtype=np.float32)
    if distance == "cosine":
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
    return vectors
