import json

import pytest
from safetensors.numpy import load, save

from support.pools import planted, train
from tabthink.store.base.errors import InputError
from tabthink.tools.pool.pool import Pool

FEATURES, Y = planted(2, rows=60)


@pytest.fixture(scope="module")
def pool():
    return train(FEATURES, Y, 2, ["knn", "lightgbm", "xgboost", "catboost", "extra_trees"]).pool


def use(pool):
    pool.predict(FEATURES)
    pool.contributions(FEATURES)


@pytest.mark.parametrize(
    "file",
    [
        "pool.json",
        "preparation.safetensors",
        "knn-0.safetensors",
        "lightgbm-1.txt",
        "lightgbm-0.forest.safetensors",
        "xgboost-1.ubj",
        "catboost-1.cbm",
    ],
)
def test_a_damaged_or_missing_file_is_a_clear_error(pool, file):
    files = pool.to_files()
    with pytest.raises(InputError, match=r"is damaged .* Copy the model folder again"):
        use(Pool.from_files(files | {file: b"nonsense"}))
    del files[file]
    with pytest.raises(InputError, match=f"'{file}' is missing"):
        Pool.from_files(files)


def test_a_forest_that_points_outside_itself_is_not_walked(pool):
    files = pool.to_files()
    arrays = load(files["extra_trees-0.safetensors"])
    files["extra_trees-0.safetensors"] = save(arrays | {"right": arrays["right"] + 10**6})
    with pytest.raises(InputError, match="a node points outside its forest"):
        Pool.from_files(files).predict(FEATURES)


def test_a_newer_format_asks_for_an_upgrade(pool):
    files = pool.to_files() | {"pool.json": json.dumps({"format": 99}).encode()}
    with pytest.raises(InputError, match="Upgrade tabthink"):
        Pool.from_files(files)
