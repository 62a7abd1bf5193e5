import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load, save

from tabthink.tools.pool.trees.forest import Forest, Split
from tabthink.tools.pool.trees.translate import from_lightgbm, from_xgboost

OBJECTIVES = [
    ("regression", "reg:squarederror", 1),
    ("poisson", "count:poisson", 1),
    ("binary", "binary:logistic", 1),
    ("multiclass", "multi:softprob", 3),
]
STUMP = Split(0, 1.0, Split(1, 2.0, 3.0, True, levels_right=[False, True]), False, 0.5)


def tables(seed):
    """Rows to train on, and new ones with gaps and levels that training never saw."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=(600, 3)).round(1), rng.integers(0, 40, 600)])
    x[rng.random(600) < 0.2, 1] = np.nan
    signal = x[:, 0] + np.isnan(x[:, 1]) - (x[:, 3] % 3 == 0) + x[:, 2] ** 2
    x[300:][rng.random((300, 4)) < 0.1] = np.nan
    x[590:, 3] = 70
    return (
        x[:300].astype(np.float32),
        np.digitize(signal[:300], [0, 1.5]),
        x[300:].astype(np.float32),
    )


def same(forest, new, expected):
    found = Forest.from_bytes(forest.to_bytes()).predict(new)
    expected = expected.reshape(len(new), -1)
    np.testing.assert_allclose(found[:, -expected.shape[1] :], expected, rtol=1e-5, atol=1e-5)
    np.testing.assert_array_equal(forest.predict(new[7:8]), found[7:8])


@settings(max_examples=16)
@given(st.integers(0, 1000), st.sampled_from(OBJECTIVES))
def test_compiled_trees_predict_what_their_library_does(seed, objectives):
    (x, y, new), (light, extreme, classes) = tables(seed), objectives
    y = y > 0 if light == "binary" else y
    options = {"objective": light, "num_class": classes, "verbosity": -1, "num_threads": 1}
    options |= {"min_data_in_leaf": 2, "min_data_per_group": 2, "cat_smooth": 1, "num_leaves": 32}
    booster = lightgbm.train(options, lightgbm.Dataset(x, y, categorical_feature=[3]), 6)
    same(from_lightgbm(booster.model_to_string()), new, booster.predict(new, num_threads=1))

    options = {"objective": extreme, "num_class": classes * (classes > 1), "max_depth": 5}
    kinds = {"feature_types": ["q", "q", "q", "c"], "enable_categorical": True}
    booster = xgboost.train(options | {"nthread": 1}, xgboost.DMatrix(x, y, **kinds), 6)
    same(from_xgboost(bytes(booster.save_raw("json")), 255), new, booster.inplace_predict(new))


def test_a_row_takes_the_branches_that_its_values_and_gaps_give():
    forest = Forest.of([(0, STUMP), (0, 10.0)], [100.0], "identity")
    rows = np.array([[0.5, 1], [0.6, 0], [np.nan, 1], [1, np.nan], [1, 9]])
    assert forest.predict(rows)[:, 0].tolist() == [111, 112, 113, 112, 112]


def test_a_tree_of_too_many_leaves_is_left_to_its_library():
    tree = 0.0
    for _ in range(32):
        tree = Split(0, tree, 0.0, True)
    assert Forest.of([(0, tree)], [0.0], "identity") is None


def test_a_damaged_forest_never_reaches_the_compiled_loop():
    forest = Forest.of([(0, STUMP)], [0.0], "identity")
    with pytest.raises(ValueError, match="points outside"):
        Forest.from_bytes(save(load(forest.to_bytes()) | {"ends": np.array([9], np.int32)}))
    with pytest.raises(ValueError, match="feature that the table lacks"):
        forest.predict(np.zeros((1, 1)))
