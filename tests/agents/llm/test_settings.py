import numpy as np
import pytest

from tabthink.agents.llm.settings import LLM, OPENAI_URL
from tabthink.agents.llm.transport import read_key
from tabthink.store.base.errors import InputError


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": " "}, "name must be text"),
        ({"concurrency": 0}, "concurrency=0. Input should be greater than or equal to 1"),
        ({"max_calls": 2.5}, "max_calls=2.5. Input should be a valid integer"),
        ({"timeout": float("nan")}, "timeout=nan"),
        ({"temperature": "warm"}, "temperature='warm'. Input should be a valid number"),
        ({"budget": 5}, "A budget needs a price"),
        ({"price": (1, -1)}, "price= takes two amounts"),
        ({"price": 3}, "price=3"),
        ({"base_url": "localhost:8080"}, "http or https URL"),
        ({"base_url": "http://localhost:port/v1"}, "http or https URL"),
        ({"base_url": "http://me:secret@localhost/v1"}, "no user name"),
        ({"base_url": "http://localhost/v1?key=secret"}, "no user name"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message) as caught:
        LLM(**{"name": "model", **settings})
    assert "secret" not in str(caught.value)


def test_numbers_are_kept_as_built_ins():
    llm = LLM("model", concurrency=np.int64(3), temperature=0, price=[1, np.float32(2)])
    assert repr((llm.concurrency, llm.temperature, llm.price)) == "(3, 0.0, (1.0, 2.0))"


def test_a_pasted_completions_url_is_cut_to_its_base():
    url = "http://127.0.0.1:1/v1"
    assert LLM("model", base_url=f"{url}/chat/completions/").endpoint() == url


def test_only_openai_itself_needs_a_key():
    assert read_key(LLM("m", base_url="http://127.0.0.1:1/v1")) == ""
    with pytest.raises(InputError, match="OPENAI_API_KEY is not set"):
        read_key(LLM("m", base_url=OPENAI_URL))


def test_a_key_that_no_header_can_carry_is_refused_unquoted(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret\nX-Other: 1")
    with pytest.raises(InputError, match="Copy the key again") as caught:
        read_key(LLM("m", base_url="http://127.0.0.1:1/v1"))
    assert "secret" not in str(caught.value)
