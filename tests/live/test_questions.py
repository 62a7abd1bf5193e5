"""A real server accepts the schemas for tables and requests, and its replies can be used."""

import json

import polars as pl
import pytest

from tabthink import ask, open_run, tabulate

pytestmark = pytest.mark.live


def test_a_table_is_built(llm):
    texts = ["Ada Quill wears number 10.", "Bo Stone wears number 7."]
    columns = {"name": "name", "number": int}
    table = tabulate(texts, llm=llm, columns=columns, row_per="text", small_model=True)
    assert table.frame.select("name", "number").rows() == [("Ada Quill", 10), ("Bo Stone", 7)]


def test_the_full_request_schema_is_accepted(llm):
    table = pl.DataFrame({"name": ["Ada", "Bo"], "club": ["Harbour", "Mill"], "number": [10, 7]})
    answer = ask(table, "How many are there where club is Mill?", llm=llm, table_tokens=0)
    (first, *_) = open_run(answer.run).sql("from calls where step = 'write_request'")["reply"]
    assert json.loads(first)["request"]["do"]
