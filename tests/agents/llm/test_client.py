import asyncio
import json
import time
from pathlib import Path

import pytest

from support.llm_client import SCHEMA, ask_all, ask_one, question, questions
from support.llm_server import (
    HANG,
    Completion,
    Http,
    LLMServer,
    error,
    in_turn,
    overflow,
    truncated,
)
from tabthink.agents.llm.client import Client
from tabthink.agents.llm.settings import LLM
from tabthink.store.base.errors import InputError, StoppedError
from tabthink.store.runs.journal import Journal, read_calls, total_usage

GOOD = {"n": 4}


async def test_a_reply_is_parsed_and_journalled_with_its_tokens_and_cost():
    with LLMServer(in_turn(Completion('{"n": 4}', usage=(100, 10)))) as server:
        request = question(system="Be exact.", temperature=0.2, max_tokens=50)
        reply = await ask_one(server.llm(price=(1, 10)), request)
    assert (reply.value, reply.cause) == (4, None)
    body = server.requests[0].body
    assert [message["role"] for message in body["messages"]] == ["system", "user"]
    assert (body["temperature"], body["max_tokens"]) == (0.2, 50)
    assert server.requests[0].schema == SCHEMA
    call = read_calls("run").row(0, named=True)
    assert (call["key"], call["prompt"]) == (reply.key, "Be exact.\n\nQuestion q")
    assert (call["input_tokens"], call["output_tokens"], call["cost"]) == (100, 10, 0.0002)


async def test_the_users_temperature_and_reply_limit_replace_the_jobs():
    with LLMServer(in_turn(GOOD)) as server:
        await ask_one(server.llm(temperature=0, max_tokens=7), question(temperature=0.2))
    assert (server.requests[0].body["temperature"], server.requests[0].body["max_tokens"]) == (0, 7)


async def test_identical_requests_are_bought_once_even_across_restarts_and_limits():
    with LLMServer(in_turn(GOOD)) as server:
        replies = await ask_all(server.llm(), [question()] * 20)
        replies += await ask_all(server.llm(max_tokens=9, max_calls=0), [question()])
    assert [reply.value for reply in replies] == [4] * 21
    assert len(server.requests) == 1


@pytest.mark.parametrize("slots", [5, 32])
async def test_exactly_the_concurrency_is_in_flight(slots):
    full = asyncio.Event()

    async def script(asked):
        if server.in_flight == slots:
            full.set()
        if asked.number:
            await full.wait()
        return GOOD

    with LLMServer(script, latency=0.01) as server:
        await ask_all(server.llm(concurrency=slots), questions(60))
    assert (server.most_in_flight, len(server.requests)) == (slots, 60)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"n": "four"}', "invalid"),
        ("", "empty"),
        (Completion(None), "empty"),
        ("<think>hm</think>", "empty"),
        (truncated('{"n": 4}'), "truncated"),
        (Completion("No.", "content_filter"), "refused"),
    ],
)
async def test_a_bad_reply_is_asked_again_three_times_in_all_and_again_after_a_restart(bad, cause):
    with LLMServer(in_turn(bad, bad, bad, bad, GOOD)) as server:
        replies = await ask_all(server.llm(), [question(), question()])
        assert [(reply.value, reply.cause) for reply in replies] == [(None, cause)] * 2
        assert len(server.requests) == 3
        assert (await ask_one(server.llm())).value == 4
    assert "could not be used" in server.requests[1].prompt
    assert read_calls("run")["cause"].to_list() == [cause] * 4 + [None]


@pytest.mark.parametrize(
    ("bad", "cause"), [(truncated(), "truncated"), (overflow(), "context_overflow")]
)
async def test_a_divisible_request_that_is_too_long_is_bought_once_for_each_limit(bad, cause):
    with LLMServer(in_turn(GOOD, bad, GOOD)) as server:
        await ask_one(server.llm(), question("half"))
        for _ in range(2):
            reply = await ask_one(server.llm(), question(divisible=True))
            assert (reply.cause, reply.too_long, len(server.requests)) == (cause, True, 2)
        assert (await ask_one(server.llm(max_tokens=4096), question(divisible=True))).value == 4


@pytest.mark.parametrize(
    ("bad", "advice"), [(truncated(), "Raise max_tokens="), ("nonsense", "Try another llm=")]
)
async def test_a_cause_that_fails_every_request_stops_the_run_early(bad, advice):
    with LLMServer(in_turn(bad)) as server, pytest.raises(StoppedError, match=advice):
        await ask_all(server.llm(concurrency=1), questions(200))
    assert len(server.requests) == 8 * 3


async def test_max_calls_covers_restarts_and_keeps_what_was_in_flight():
    with LLMServer(in_turn(GOOD), latency=0.01) as server:
        for limit in (5, 5, 12):
            with pytest.raises(StoppedError, match=f"the {limit} calls that max_calls= allows"):
                await ask_all(server.llm(max_calls=limit), questions(20))
            assert len(server.requests) == limit
        await ask_all(server.llm(max_calls=20), questions(20))
    assert len({asked.prompt for asked in server.requests}) == len(server.requests) == 20


async def test_max_calls_counts_retries():
    with LLMServer(in_turn("nonsense")) as server, pytest.raises(StoppedError, match="max_calls"):
        await ask_one(server.llm(max_calls=2))
    assert len(server.requests) == 2


@pytest.mark.parametrize("usage", [(10, 100), (10, 5), (900, 100)])
async def test_the_budget_is_nearly_spent_and_never_passed(usage):
    budget = 20 * sum(usage) / 1e6 + 1e-4
    with LLMServer(in_turn(Completion('{"n": 4}', usage=usage)), latency=0.005) as server:
        llm = server.llm(budget=budget, price=(1, 1), max_tokens=100)
        with pytest.raises(StoppedError, match="would pass the budget="):
            await ask_all(llm, questions(60))
    spent = len(server.requests) * sum(usage) / 1e6
    assert budget - (1.25 * max(usage[0], 150) + 100) / 1e6 < spent <= budget
    assert total_usage("run").cost == pytest.approx(spent)


async def test_a_budget_counts_calls_that_were_made_without_a_price():
    with LLMServer(in_turn(Completion('{"n": 4}', usage=(10**6, 0)))) as server:
        await ask_one(server.llm())
        with pytest.raises(StoppedError, match=r"has spent \$2\.00"):
            await ask_one(server.llm(budget=1, price=(2, 2)), question("other"))


async def test_tokens_are_estimated_when_the_server_counts_none():
    with LLMServer(in_turn(Completion('{"n": 4}', usage=False))) as server:
        await ask_one(server.llm())
    usage = total_usage("run")
    assert usage.estimated_calls == 1
    assert min(usage.input_tokens, usage.output_tokens) > 0


async def test_requests_are_spaced_by_rpm():
    began = time.time()
    with LLMServer(in_turn(GOOD)) as server:
        await ask_all(server.llm(rpm=300), questions(5))
    # From before the first, since a busy machine may record any one of them late.
    waits = read_calls("run")["started"].sort() - began
    assert all(wait >= 0.199 * before for before, wait in enumerate(waits))


async def test_cancelling_ends_the_requests_in_flight_and_still_counts_them():
    with LLMServer(in_turn(GOOD, HANG)) as server:
        task = asyncio.create_task(ask_all(server.llm(concurrency=3), questions(9)))
        await server.received(4)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    assert read_calls("run")["cause"].to_list() == [None] + ["unfinished"] * 3
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_cancelled_caller_does_not_cancel_its_twin():
    with LLMServer(in_turn(GOOD), latency=0.05) as server:
        async with Client(server.llm(), Journal("run")) as client:
            first, second = (asyncio.create_task(client.ask(question())) for _ in range(2))
            await server.received(1)
            first.cancel()
            assert (await second).value == 4
    assert len(server.requests) == 1


async def test_a_key_that_the_server_echoes_reaches_no_message_or_file(monkeypatch):
    key = "sk-planted-0123456789"
    monkeypatch.setenv("OPENAI_API_KEY", f"{key}\n")
    script = in_turn(f"Your key is {key}", error(401, f"Bad key {key}"))
    with LLMServer(script) as server, pytest.raises(InputError, match=r"key \[key\]") as caught:
        await ask_one(server.llm())
    assert server.requests[0].headers["Authorization"] == f"Bearer {key}"
    assert key not in str(caught.value) + journal_text() + json.dumps(server.requests[1].body)


def journal_text():
    return Path("run/calls.jsonl").read_text()


async def test_the_base_url_comes_from_the_environment(monkeypatch):
    with LLMServer(in_turn(GOOD)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
        assert (await ask_one(LLM("gpt-5-pro"))).value == 4


async def test_langsmith_tracing_stays_off(monkeypatch):
    from langchain_core.tracers import langchain
    from langsmith import utils

    started = []
    monkeypatch.setattr(langchain.LangChainTracer, "__init__", lambda *a, **k: started.append(1))
    with LLMServer(in_turn(GOOD)) as server:
        monkeypatch.setenv("LANGSMITH_TRACING", "true")
        monkeypatch.setenv("LANGSMITH_ENDPOINT", server.url)
        utils.get_env_var.cache_clear()
        try:
            assert utils.tracing_is_enabled()
            assert (await ask_one(server.llm())).value == 4
        finally:
            utils.get_env_var.cache_clear()
    assert not started


async def test_thinking_that_only_the_total_counts_is_charged_to_the_budget():
    choice = {"message": {"role": "assistant", "content": '{"n": 4}'}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 1000}
    script = in_turn(Http(200, json.dumps({"choices": [choice], "usage": usage})))
    with LLMServer(script) as server, pytest.raises(StoppedError, match="budget="):
        await ask_all(server.llm(price=(0, 1000), budget=2), questions(10))
    assert read_calls("run")["output_tokens"].to_list() == [900, 900]
