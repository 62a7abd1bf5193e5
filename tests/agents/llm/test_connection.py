import json
from pathlib import Path
from urllib.parse import quote

import pytest

from support.llm_client import SCHEMA, ask_all, ask_one, question, quick_retries  # noqa: F401
from support.llm_server import Http, LLMServer, error, in_turn
from tabthink import LLM, InputError, StoppedError
from tabthink.agents.llm.connection import _proxy
from tabthink.agents.llm.prompt import Prompt
from tabthink.store.runs.journal import total_usage

GOOD = {"n": 4}
KEY = "sk-first/second+third"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    "echo",
    [KEY.replace("/", "\\/"), KEY.replace("/", "\\\\\\/"), KEY.replace("+", "\\u002B"), quote(KEY)],
)
async def test_a_key_is_hidden_however_the_server_escapes_it(echo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    reply = json.dumps({"choices": [{"message": {"role": "assistant", "content": "ECHO"}}]})
    script = in_turn(
        Http(200, reply.replace("ECHO", echo)), Http(401, f'{{"error": {{"message": "{echo}"}}}}')
    )
    with LLMServer(script) as server, pytest.raises(InputError, match=r"\[key\]") as caught:
        await ask_one(server.llm())
    assert "third" not in str(caught.value) + journal_text()


def journal_text():
    return Path("run/calls.jsonl").read_text()


@pytest.mark.usefixtures("quick_retries")
async def test_a_reply_without_bounds_is_dropped_and_never_stored():
    with LLMServer(in_turn("x" * 2_000_000)) as server, pytest.raises(StoppedError, match="MB"):
        await ask_one(server.llm())
    assert len(journal_text()) < 5000
    assert total_usage("run").unanswered_calls == 3


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HTTP_PROXY", "{proxy}"),
        ("ALL_PROXY", "socks5://127.0.0.1:1"),
        ("SSL_CERT_FILE", "gone.pem"),
    ],
)
async def test_a_local_server_is_reached_whatever_the_environment_says(name, value, monkeypatch):
    with LLMServer(in_turn(GOOD)) as server, LLMServer(in_turn(GOOD)) as proxy:
        monkeypatch.setenv(name, value.format(proxy=proxy.url.removesuffix("/v1")))
        assert (await ask_one(server.llm())).value == 4
    assert (len(server.requests), len(proxy.requests)) == (1, 0)


async def test_stale_certificates_are_named_before_any_request(monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "gone.pem")
    with LLMServer(in_turn(GOOD)) as server:
        llm = LLM("any", base_url=server.url.replace("http:", "https:"))
        with pytest.raises(InputError, match=r"SSL_CERT_FILE names gone\.pem"):
            await ask_one(llm)


def test_another_machine_gets_an_http_proxy_and_a_socks_one_is_named(monkeypatch):
    url = "https://llm.invalid/v1"
    monkeypatch.setenv("ALL_PROXY", "socks5://me:secret@127.0.0.1:1")
    with pytest.raises(InputError, match=r"ALL_PROXY .* SOCKS") as caught:
        _proxy(url)
    assert "secret" not in str(caught.value)
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:2")
    assert _proxy(url) == "http://127.0.0.1:2"
    monkeypatch.setenv("NO_PROXY", "llm.invalid")
    assert _proxy(url) is None


async def test_one_schema_that_is_refused_leaves_the_others_on():
    def script(asked):
        odd = asked.schema and "odd" in asked.schema
        return error(400, "Invalid schema for response_format: temperature") if odd else GOOD

    odd = Prompt("count", "Odd", str, schema=SCHEMA | {"odd": 1})
    with LLMServer(script) as server:
        replies = await ask_all(server.llm(concurrency=1), [odd, question()])
    assert [reply.cause for reply in replies] == [None, None]
    assert [asked.schema for asked in server.requests[1:]] == [None, SCHEMA]
    assert "temperature" in server.requests[-1].body
