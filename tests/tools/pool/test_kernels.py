"""The hand-written kernels, held to plain versions of themselves."""

import copy

import numpy as np
import pytest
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


@given(SEEDS, st.integers(1, 40), st.integers(1, 12))
def test_knn_averages_the_rows_that_a_stable_sort_finds(seed, rows, width):
    random = np.random.default_rng(seed)
    inputs = inputs_of(table(random.integers(0, 3, (rows + 5, width))))
    kept, queries = np.split(knn._table(inputs), [rows])
    labels, k = random.normal(size=(rows, 1)), int(random.integers(1, rows + 1))
    distances = np.abs(queries[:, None] - kept).cumsum(axis=2)[:, :, -1]
    nearest = np.argsort(distances, kind="stable")[:, :k]
    predicted = knn.KNN(kept.T, labels, k, fading=0).predict(inputs.take(slice(rows, None)))
    np.testing.assert_allclose(predicted, labels[nearest].mean(axis=1), atol=1e-5)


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


def test_the_optimizer_follows_pytorchs_adamw():
    torch.manual_seed(0)
    ours = torch.nn.Linear(3, 2)
    theirs = copy.deepcopy(ours)
    optimizer = Optimizer(ours, {"learning_rate": 0.1, "weight_decay": 0.5})
    groups = [{"params": [theirs.weight]}, {"params": [theirs.bias], "weight_decay": 0}]
    adamw = torch.optim.AdamW(groups, lr=0.1, betas=(0.9, 0.95), weight_decay=0.5)
    for x in torch.randn(8, 5, 3):
        optimizer.step(ours(x).square().sum(), pace=1.0)
        adamw.zero_grad()
        theirs(x).square().sum().backward()
        adamw.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("shape", [(16, 24), (24, 16)])
def test_muon_keeps_the_gradients_directions_and_evens_out_their_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    gradient = left * torch.linspace(1, 8, 16) @ right
    layer = torch.nn.Linear(*shape[::-1], bias=False)
    torch.nn.init.zeros_(layer.weight)
    optimizer = Optimizer(layer, {"learning_rate": 1.0, "weight_decay": 0.0, "muon": True})
    optimizer.step((layer.weight * gradient).sum(), pace=1.0)
    step = -left.T @ layer.weight.detach() @ right.T / (0.2 * 24**0.5)
    torch.testing.assert_close(step, step.diag().diag(), atol=1e-4, rtol=0)
    assert 0.65 < step.diag().min() < step.diag().max() < 1.25


def test_dropout_keeps_the_mean_and_changes_its_mask():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.25), torch.ones(100, 100)
    first, second = dropout(ones), dropout(ones)
    assert abs(first.mean() - 1) < 0.03
    assert abs(((first == 0) & (second == 0)).float().mean() - 0.25**2) < 0.01
    assert torch.equal(dropout.eval()(ones), ones)
