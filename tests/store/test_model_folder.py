import json
from pathlib import Path

import duckdb
import polars as pl
import pytest

from tabthink import InputError
from tabthink.store.model_folder import StoredModel, read_model, write_model


@pytest.fixture(autouse=True)
def model(isolated):
    write_model("m", StoredModel({"k": 1}, {"rows": pl.DataFrame({"a": [1, 2]})}, {"tree": b"x"}))


def rewrite_manifest(**changes):
    path = Path("m/model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_model_reads_back_and_reading_changes_nothing():
    before = {path: path.read_bytes() for path in Path("m").rglob("*.*")}
    stored = read_model("m")
    assert (stored.settings, stored.pool_files) == ({"k": 1}, {"tree": b"x"})
    assert stored.tables["rows"]["a"].to_list() == [1, 2]
    assert {path: path.read_bytes() for path in Path("m").rglob("*.*")} == before


@pytest.mark.parametrize("name", ["model.json", "training.duckdb", "pool/tree"])
def test_a_changed_or_missing_file_is_named(name):
    Path("m", name).write_bytes(b"torn")
    with pytest.raises(InputError, match=f"damaged: {name}"):
        read_model("m")
    Path("m", name).unlink()
    with pytest.raises(InputError, match=name):
        read_model("m")


def test_a_newer_format_is_neither_read_nor_replaced():
    stored = read_model("m")
    rewrite_manifest(format=99)
    with pytest.raises(InputError, match=r"format 99.*Upgrade tabthink"):
        read_model("m")
    with pytest.raises(InputError, match="will not be replaced"):
        write_model("m", stored)


def test_a_manifest_cannot_name_a_file_outside_its_folder():
    rewrite_manifest(files={"../other": "", "training.duckdb": ""})
    with pytest.raises(InputError, match="names a file outside it"):
        read_model("m")


def test_changed_settings_are_damage():
    rewrite_manifest(settings={"k": 2})
    with pytest.raises(InputError, match=r"model\.json has changed"):
        read_model("m")


def test_a_model_opens_while_its_database_is_open_elsewhere():
    with duckdb.connect("m/training.duckdb", read_only=True):
        assert read_model("m").tables["rows"]["a"].to_list() == [1, 2]
