import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.agents.llm.cleaning import clean, json_object

MARKUP = st.sampled_from(["<think>", "</think>", "```", "```json\n", "\n", "{", "}", '"', "\\"])
TEXT = st.lists(MARKUP | st.text(max_size=5), max_size=8).map("".join)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>1?</think>\n2", "2"),
        ("<THINKING>a</THINKING>b<think>c</think>d", "bd"),
        ("opened by the template</think> yes", "yes"),
        ("<think>never closed", ""),
        ("```text\r\nyes\r\n```", "yes"),
        ('```json {"n": 1}```', '{"n": 1}'),
        ('<think>{"n": 0}</think>```json\n{"n": 1}\n```', '{"n": 1}'),
    ],
)
def test_thinking_and_fences_are_removed(reply, answer):
    assert clean(reply) == answer


@given(cell=TEXT, wrapper=st.sampled_from(["%s", "```json\n%s\n```", "<think>{}</think>\n%s"]))
def test_markup_inside_a_json_value_is_kept(cell, wrapper):
    assert json_object(clean(wrapper % json.dumps({"cell": cell}))) == {"cell": cell}


def test_the_last_whole_object_counts():
    assert json_object('Say {"n": 1} or {"n" oops, so: {"n": {"m": 2}}. Done {x}') == {
        "n": {"m": 2}
    }


@pytest.mark.parametrize(
    "text", ["", "[1]", '{"n": NaN}', '{"rows": [{"n": 1}, {"n"', '{"a":' * 100_000], ids=range(5)
)
def test_a_reply_without_a_whole_object_is_invalid(text):
    with pytest.raises(ValueError, match="no valid JSON object"):
        json_object(text)


def test_a_lone_surrogate_is_replaced():
    assert json_object('{"cell": "a\\ud800"}') == {"cell": "a?"}


@given(TEXT)
def test_any_reply_gives_an_object_or_a_value_error(text):
    with suppress(ValueError):
        assert isinstance(json_object(clean(text)), dict)
