"""A stored model predicts without its library what it predicted with it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load, save

from support.pools import table
from tabthink.tools.pool.catalog import CATALOG
from tabthink.tools.pool.inputs import Inputs, Preparation
from tabthink.tools.pool.model import Fold
from tabthink.tools.pool.networks import frozen
from tabthink.tools.pool.networks.design import design_metadata, read_design
from tabthink.tools.pool.registry import model_class
from tabthink.tools.pool.trees.forest import Forest

TASKS = pytest.mark.parametrize("task", ["values", "counts", 2, 3])
OTHER_SHAPE = {"blocks": 3, "width": 14, "heads": 2, "tokens": 64, "trends": (0,)}


def problem(task, levels):
    """A fold with gaps and categories, and new rows that go beyond what it saw."""
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(420, 3)), rng.integers(0, [2, 5, levels], (420, 3))
    signal = numbers[:, 0] + (codes[:, 1] == 2) - (codes[:, 2] % 3 == 0) + codes[:, 0]
    numbers[rng.random(420) < 0.1, 1] = np.nan
    numbers[400:] *= 4
    numbers[410:, 2], codes[415:, 1] = np.nan, 5
    features, known = table(numbers, codes), slice(150)
    inputs = Inputs(features, Preparation.fit(features.take(known)))
    classes = task if isinstance(task, int) else 0
    y = np.digitize(signal, [0.3, 1.2][: classes - 1]) if classes else np.abs(signal, dtype="f4")
    train = inputs.take(known), y[known]
    return Fold(*train, *train, classes, 0, counts=task == "counts"), inputs.take(slice(150, None))


@TASKS
@pytest.mark.parametrize("kind", [name for name, kind in CATALOG.items() if kind.frozen])
def test_a_frozen_network_predicts_what_pytorch_does(kind, task):
    fold, new = problem(task, levels=60)
    params = CATALOG[kind].defaults | {"steps": 6} | (OTHER_SHAPE if task in ("counts", 3) else {})
    network = model_class(kind).fit(fold, params)
    found = model_class(kind, stored=True).from_bytes(network.to_bytes()).predict(new)
    np.testing.assert_allclose(found, network.predict(new), rtol=1e-3, atol=1e-4)


def test_a_network_with_a_layer_of_the_wrong_size_never_reaches_the_compiled_loop():
    stored = model_class("mlp").fit(problem(2, 4)[0], CATALOG["mlp"].defaults | {"steps": 1})
    tensors = load(stored.to_bytes())
    tensors["body.output.weight"] = tensors["body.output.weight"][:, :7].copy()
    damaged = save(tensors, design_metadata(*read_design(stored.to_bytes())))
    with pytest.raises(ValueError, match="does not fit"):
        frozen.MLP.from_bytes(damaged)


@given(st.integers(0, 1000), st.integers(1, 11), st.integers(1, 11), st.integers(1, 600))
def test_a_layer_of_any_size_is_a_matrix_product(seed, outputs, inputs, rows):
    sizes = (outputs, inputs), outputs, (inputs, rows)
    weight, bias, x = (np.random.default_rng(seed).random(size, np.float32) for size in sizes)
    found = frozen._Affine(weight, bias)(x)
    np.testing.assert_allclose(found, weight @ x + bias[:, None], rtol=1e-5)


@TASKS
def test_compiled_catboost_predicts_what_its_library_does(task):
    fold, new = problem(task, levels=12)
    model = model_class("catboost").fit(fold, CATALOG["catboost"].defaults | {"rounds": 30})
    forest = Forest.from_bytes(model.compiled().to_bytes())
    np.testing.assert_allclose(forest.predict(new.table), model.predict(new), rtol=1e-5, atol=1e-6)


def test_catboost_is_compiled_for_a_table_with_no_category():
    features = table(np.arange(40.0)[:, None])
    rows = Inputs(features, Preparation.fit(features)), np.arange(40) // 20
    model = model_class("catboost").fit(Fold(*rows, *rows, 2, 0), CATALOG["catboost"].defaults)
    np.testing.assert_allclose(
        model.compiled().predict(rows[0].table), model.predict(rows[0]), 1e-5
    )


def test_catboost_with_a_category_of_many_levels_is_left_to_its_library():
    fold, _ = problem(2, levels=60)
    model = model_class("catboost").fit(fold, CATALOG["catboost"].defaults | {"rounds": 30})
    assert model.compiled() is None
