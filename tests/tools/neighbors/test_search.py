import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.store.base.arrays import Features
from tabthink.tools.neighbors.approximate import fit_cells
from tabthink.tools.neighbors.search import NeighborSearch
from tabthink.tools.neighbors.space import WEIGHT_FLOOR, Space, fit_space

DISTANCES = ["manhattan", "euclidean", "cosine"]


def numbers(*columns):
    values = np.array(columns, float).T
    return Features(values, np.empty((len(values), 0), np.int32), ())


def random_features(rng, rows, numeric, categorical):
    values = rng.integers(-3, 4, (rows, numeric)) * rng.choice([1, 1e4], numeric)
    values[rng.random(values.shape) < 0.1] = np.nan
    codes = rng.integers(0, 4, (rows, categorical)).astype(np.int32)
    return Features(values, codes, (4,) * categorical)


def search(space, features, keys=None, cells=None):
    rows = np.arange(len(features))
    return NeighborSearch.over(space, features, rows, rows * 1.0 if keys is None else keys, cells)


def naive_distances(space, queries, training):
    """From the definition, with categories and gaps as one-hot columns."""
    weights, width = np.array(space.weights), len(space.means)

    def expand(features):
        values = [np.nan_to_num((features.numeric - space.means) / space.scales)]
        each = [weights[:width]]
        half = 0.5 if space.distance == "manhattan" else 0.5**0.5
        columns = [(np.isnan(features.numeric[:, j]) * 1, weights[j]) for j in space.gappy]
        for codes, weight in [*columns, *zip(features.categorical.T, weights[width:], strict=True)]:
            values.append(np.eye(4)[codes] * half)
            each.append(np.full(4, weight))
        return np.hstack(values), np.concatenate(each)

    (a, w), (b, _) = expand(queries), expand(training)
    if space.distance == "manhattan":
        return (np.abs(a[:, None] - b) * w).sum(axis=2)
    if space.distance == "euclidean":
        return np.sqrt((np.square(a[:, None] - b) * w).sum(axis=2))
    lengths = np.outer(np.sqrt((a * a * w).sum(axis=1)), np.sqrt((b * b * w).sum(axis=1)))
    return 1 - np.divide((a * w) @ b.T, lengths, np.zeros_like(lengths), where=lengths > 1e-12)


@given(
    seed=st.integers(0, 10_000),
    rows=st.sampled_from([2, 9, 256, 257, 600]),
    numeric=st.integers(0, 12),
    categorical=st.integers(0, 3),
    k=st.integers(1, 12),
    distance=st.sampled_from(DISTANCES),
)
def test_the_kernel_agrees_with_a_naive_search(seed, rows, numeric, categorical, k, distance):
    rng = np.random.default_rng(seed)
    everything = random_features(rng, rows + 20, numeric, categorical or int(numeric == 0))
    queries, training = everything.take(slice(20)), everything.take(slice(20, None))
    space = fit_space(training, rng.integers(0, 2, rows), "classification", distance, 0)
    keys = rng.integers(0, 5, rows).astype(float)
    barred = np.sort(rng.integers(0, 8, (20, 2)), axis=1).astype(float)

    found = search(space, training, keys).find(queries, k, barred)

    truth = naive_distances(space, queries, training)
    truth[(keys >= barred[:, :1]) & (keys <= barred[:, 1:])] = np.inf
    truth = np.hstack([truth, np.full((20, k), np.inf)])
    np.testing.assert_allclose(found.distances, np.sort(truth)[:, :k], rtol=1e-4, atol=1e-4)
    own = np.take_along_axis(truth, found.rows, axis=1)
    np.testing.assert_allclose(found.distances, own, rtol=1e-4, atol=1e-4)
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in found.rows)


def test_ties_go_to_the_earlier_row_and_a_row_is_not_its_own_neighbor():
    training = numbers([5.0] * 700)
    space = fit_space(training, np.arange(700) % 2, "classification", "manhattan", 0)
    found = search(space, training).find(training.take(slice(2)), 3, np.array([[0, 0], [1, 1.0]]))
    assert found.rows.tolist() == [[1, 2, 3], [0, 2, 3]]


def test_a_gap_lies_at_the_mean_and_one_unit_from_any_value():
    space = Space(distance="manhattan", means=[10], scales=[2], weights=[1], gappy=[0])
    found = search(space, numbers([14, np.nan, 10])).find(numbers([np.nan]), 3)
    assert found.rows.tolist() == [[1, 2, 0]]
    assert found.distances.tolist() == [[0, 1, 3]]


def test_the_result_depends_on_neither_threads_nor_batch():
    features = random_features(np.random.default_rng(0), 900, 7, 2)
    index = search(fit_space(features, np.arange(900.0), "regression", "cosine", 0), features)
    serial, threaded = index.find(features, 10), index.find(features, 10, threads=3)
    alone = index.find(features.take(slice(500, 501)), 10)
    np.testing.assert_array_equal(serial, threaded)
    np.testing.assert_array_equal(alone, np.array(serial)[:, 500:501])


def test_weights_follow_information_and_many_categories_are_not_mistaken_for_it():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 2))
    features = Features(values, rng.integers(0, 1000, (2000, 1)).astype(np.int32), (1000,))
    weights = fit_space(features, values[:, 0] > 0, "classification", "manhattan", 0).weights
    assert weights[0] == 1
    assert WEIGHT_FLOOR <= min(weights[1:]) <= max(weights[1:]) < 0.1


@pytest.mark.parametrize("distance", DISTANCES)
def test_the_approximate_index_finds_most_neighbors_at_their_true_distance(distance):
    rng = np.random.default_rng(0)
    values, codes = rng.normal(size=(8000, 4)), rng.integers(0, 4, (8000, 1)).astype(np.int32)
    features = Features(values, codes, (4,))
    space = fit_space(features, values.sum(axis=1) + codes[:, 0], "regression", distance, 0)
    cells = fit_cells(space.place(features), space.mismatch_costs(), distance, 0)
    queries, barred = features.take(slice(100)), np.repeat(np.arange(100.0), 2).reshape(-1, 2)
    barred[0] = 0, 7990  # Leaves so few that the shortlist runs out.

    exact = search(space, features).find(queries, 10, barred)
    found = search(space, features, cells=cells).find(queries, 10, barred)

    same = found.rows == exact.rows
    assert same[0].all()
    assert same.mean() > 0.9
    np.testing.assert_allclose(found.distances[same], exact.distances[same], atol=1e-5)
