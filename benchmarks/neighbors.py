"""Time the neighbour kernel beside scikit-learn and faiss, and the approximate index beside it.

python benchmarks/neighbors.py [--threads N]
"""

import argparse
import time
from functools import partial

import faiss
import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from tabthink.store.base.arrays import Features
from tabthink.tools.neighbors.approximate import ApproximateIndex, fit_cells
from tabthink.tools.neighbors.exact import ExactIndex
from tabthink.tools.neighbors.space import Points, fit_space

QUERIES, K = 1000, 10
NO_COSTS = np.empty(0, np.float32)


def best_cpu_time(search):
    times = []
    for _ in range(3):
        start = time.process_time()
        found = search()
        times.append(time.process_time() - start)
    return min(times), found


def recall(found, truth):
    return np.mean([len(set(a) & set(b)) / K for a, b in zip(found, truth, strict=True)])


def race(width, threads):
    values = np.random.default_rng(0).normal(size=(50_000 + QUERIES, width)).astype(np.float32)
    points = Points(values, np.empty((len(values), 0), np.int32))
    train, queries = points.take(slice(QUERIES, None)), points.take(slice(QUERIES))
    index = ExactIndex(train, NO_COSTS, "manhattan")
    ours, found = best_cpu_time(lambda: index.search(queries, K, threads=threads).rows)
    flat = faiss.IndexFlat(width, faiss.METRIC_L1)
    flat.add(train.numeric)
    rivals = {"faiss": lambda: flat.search(queries.numeric, K)[1]}
    for algorithm in ("brute", "kd_tree") if width <= 15 else ("brute",):
        model = NearestNeighbors(n_neighbors=K, metric="manhattan", algorithm=algorithm)
        model.fit(train.numeric)
        rivals[f"scikit-learn {algorithm}"] = partial(model.kneighbors, queries.numeric, K, False)
    print(f"50,000 rows x {width} features, {QUERIES} queries: {ours:.3f} CPU s")
    for name, search in rivals.items():
        seconds, theirs = best_cpu_time(search)
        print(f"  {seconds / ours:5.1f} x as fast as {name}; {recall(found, theirs):.2%} the same")


def approximate(informative, threads):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500_000 + QUERIES, 20))
    y = values[:, :informative] @ rng.normal(size=informative) > 0
    features = Features(values, np.empty((len(values), 0), np.int32), ())
    points = fit_space(features, y, "classification", "manhattan", 0).place(features)
    train, queries = points.take(slice(QUERIES, None)), points.take(slice(QUERIES))
    cells = fit_cells(train, NO_COSTS, "manhattan", 0)
    indexes = (
        ExactIndex(train, NO_COSTS, "manhattan"),
        ApproximateIndex(train, NO_COSTS, "manhattan", np.zeros(len(train)), cells),
    )
    (slow, truth), (quick, found) = (
        best_cpu_time(partial(index.search, queries, K, threads=threads)) for index in indexes
    )
    share = recall(found.rows, truth.rows)
    print(
        f"500,000 rows x 20 features, {informative} informative: the approximate index is "
        f"{slow / quick:.1f} x as fast as the exact one, recall {share:.3f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    threads = parser.parse_args().threads
    with threadpool_limits(threads):
        for width in (10, 50):
            race(width, threads)
        for informative in (5, 20):
            approximate(informative, threads)
