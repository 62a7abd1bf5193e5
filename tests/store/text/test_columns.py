from pathlib import Path
from typing import Literal

import pytest

from tabthink.store.base.errors import InputError
from tabthink.store.text.columns import ColumnSpec, read_columns

EXPECTED = (
    ColumnSpec(name="name"),
    ColumnSpec(name="tags", many=True),
    ColumnSpec(name="weight", type="float", unit="kg", description="without shoes"),
    ColumnSpec(name="foot", values=("Left", "Right")),
)


def test_a_file_and_a_mapping_say_the_same():
    Path("c.toml").write_text(
        'name = "text"\ntags = "list"\n'
        + 'weight = {type = "float", unit = "kg", description = "without shoes"}\n'
        + 'foot = {values = ["Left", "Right"]}\n'
    )
    weight = {"type": float, "unit": "kg", "description": "without shoes"}
    mapping = {"name": str, "tags": list[str], "weight": weight, "foot": Literal["Left", "Right"]}
    assert read_columns("c.toml") == read_columns(mapping) == EXPECTED
    Path("c.json").write_text('{"columns": [{"name": "name"}, "tags:list[text]"]}')
    assert read_columns(Path("c.json")) == read_columns("name, tags:list") == EXPECTED[:2]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("a,b:money", "column 'b': there is no type 'money'"),
        ("a,A", "'A' is named twice"),
        ("source_id", "holds each row's source"),
        (" , ", "names no column"),
        ("c.yaml", "must be JSON or TOML"),
        ({"a": {"units": "kg"}}, "Did you mean 'unit'"),
        ({"a": {"type": int, "values": ["1"]}}, "only a text column"),
    ],
)
def test_a_bad_column_is_named(given, message):
    with pytest.raises(InputError, match=message):
        read_columns(given)
