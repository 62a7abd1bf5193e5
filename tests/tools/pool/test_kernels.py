"""The hand-written kernels, held to plain versions of themselves."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.tree import ExtraTreeClassifier

from support.pools import planted, table
from tabthink.tools.pool.classical import extra_trees, knn
from tabthink.tools.pool.inputs import CLIP, Inputs, Preparation, TargetScale
from tabthink.tools.pool.model import Fold
from tabthink.tools.pool.networks import retrieval
from tabthink.tools.pool.networks.layers import Dropout
from tabthink.tools.pool.networks.optimizer import Optimizer

SEEDS = st.integers(0, 2**16)
ANY_NUMBER = st.floats(allow_infinity=False, allow_nan=False)


def inputs_of(features):
    return Inputs(features, Preparation.fit(features))


@given(arrays(float, st.integers(1, 30), elements=ANY_NUMBER))
def test_every_form_of_a_column_is_finite_and_keeps_its_order(column):
    inputs = inputs_of(table(np.sort(column)[:, None]))
    for form in (inputs.scaled, inputs.clipped, inputs.ranked):
        assert np.isfinite(form).all()
        assert (np.diff(form[:, 0]) >= -1e-6).all()
    assert np.abs(inputs.clipped).max() <= CLIP + 1e-6


@given(arrays(float, st.integers(1, 30), elements=ANY_NUMBER))
def test_any_target_survives_standardising(y):
    scale = TargetScale.fit(y)
    restored = scale.restore(scale.standardize(y))
    np.testing.assert_allclose(restored / scale.peak, y / scale.peak, atol=1e-12)


def test_categories_are_one_hot_by_frequency_and_two_levels_take_one_column():
    inputs = inputs_of(table(categorical=[[0, 1], [1, 1], [1, 0], [2, 1]]))
    assert inputs.one_hot.tolist() == [[0, 1, 0, 1], [1, 0, 0, 1], [1, 0, 0, 0], [0, 0, 1, 1]]


@given(SEEDS, st.integers(1, 40), st.integers(1, 4))
def test_knn_finds_what_a_stable_sort_finds(seed, rows, width):
    random = np.random.default_rng(seed)
    kept, queries = (random.integers(0, 4, (n, width)).astype(np.float32) for n in (rows, 5))
    k = int(random.integers(1, rows + 1))
    nearest, _ = knn._nearest(queries, np.ascontiguousarray(kept.T), k)
    distances = np.abs(queries[:, None] - kept).sum(axis=2)
    np.testing.assert_array_equal(nearest, np.argsort(distances, kind="stable")[:, :k])


def test_the_forest_predicts_what_scikit_learns_trees_do():
    features, y = planted(3)
    inputs = inputs_of(features)
    known, params = inputs.take(slice(150)), {"max_features": 0.5, "min_samples_leaf": 3}
    forest = extra_trees.ExtraTrees.fit(
        Fold(known, y[:150], inputs, y, 3, 7), params | {"trees": 4}
    )
    tree = ExtraTreeClassifier(**params, random_state=np.random.RandomState(7))
    rows = extra_trees._table(inputs)
    expected = np.mean(
        [tree.fit(rows[:150], y[:150]).predict_proba(rows) for _ in range(4)], axis=0
    )
    np.testing.assert_allclose(forest.predict(inputs), expected, atol=1e-6)


@given(SEEDS, st.integers(2, 90), st.integers(1, 12), st.booleans())
def test_the_grouped_search_finds_the_nearest_keys(seed, rows, count, skip_self):
    keys = torch.tensor(np.random.default_rng(seed).normal(size=(rows, 3)))
    distances = torch.cdist(keys, keys).fill_diagonal_(torch.inf if skip_self else 0)
    expected = distances.argsort(1)[:, : min(count, rows - skip_self)]
    found = retrieval._nearest(keys, keys, count, skip_self=skip_self)
    assert torch.equal(found.sort().values, expected.sort().values)


def test_the_votes_gradient_matches_finite_differences():
    keys, labels = (torch.tensor(np.random.default_rng(n).normal(size=(7, n))) for n in (3, 2))
    assert torch.autograd.gradcheck(
        retrieval._LeaveOneOutVote.apply, (keys.requires_grad_(), labels)
    )


def test_the_optimizer_takes_adamws_first_steps():
    layer, x = torch.nn.Linear(3, 1, bias=False), torch.eye(3)
    torch.nn.init.ones_(layer.weight)
    optimizer = Optimizer(layer, {"learning_rate": 0.1, "weight_decay": 0.5})
    for _ in range(2):
        optimizer.step(layer(x).sum(), pace=1.0)
    np.testing.assert_allclose(layer.weight.detach(), (1 * 0.95 - 0.1) * 0.95 - 0.1, rtol=1e-5)


def test_dropout_keeps_the_mean_and_changes_its_mask():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.25), torch.ones(100, 100)
    first, second = dropout(ones), dropout(ones)
    assert abs(first.mean() - 1) < 0.03
    assert abs(((first == 0) & (second == 0)).float().mean() - 0.25**2) < 0.01
    assert torch.equal(dropout.eval()(ones), ones)
