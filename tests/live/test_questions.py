"""A real server accepts the schemas for tables and requests, and its replies can be used."""

import polars as pl
import pytest

from tabthink import ask, tabulate

pytestmark = pytest.mark.live


def test_a_table_is_built_and_questioned(llm):
    texts = ["Ada Quill wears number 10.", "Bo Stone wears number 7."]
    columns = {"name": "name", "number": int}
    table = tabulate(texts, llm=llm, columns=columns, row_per="text", small_model=True)
    assert table.frame.select("name", "number").rows() == [("Ada Quill", 10), ("Bo Stone", 7)]
    assert ask(table, "How many wear number 10?", llm=llm, small_model=True).answer == 1


def test_the_full_request_schema_is_accepted(llm):
    table = pl.DataFrame({"name": ["Ada", "Bo"], "club": ["Harbour", "Mill"], "number": [10, 7]})
    answer = ask(table, "How many are there where club is Mill?", llm=llm, table_tokens=0)
    assert answer.request is not None, answer.reason
