"""A first run on each provider works, or stops at once and says what to change."""

import asyncio
import json
import re

import pytest

from support import providers
from support.llm_client import quick_retries  # noqa: F401
from support.llm_server import Completion, Http, LLMServer, error, truncated
from support.query_llm import COLUMNS, players, text_of
from tabthink import LLM, InputError, StoppedError, tabulate
from tabthink.store.base.events import InputWarning
from tabthink.store.runs.journal import read_calls

pytestmark = pytest.mark.usefixtures("quick_retries")

FILLER = "The season was long and the crowds were loyal through every wet and windy week. " * 2
TEXT = "\n\n".join(f"Ada Quill{n} plays for Mill Town and wears {n}. {FILLER}" for n in range(14))
TEXTS = [f"Bo Marsh{n} plays for Harbour and wears {n}." for n in range(40)]


def reader(asked):
    return {"rows": players(text_of(asked))}


def numbers(llm, texts=TEXT, **options):
    table = tabulate([texts] if texts is TEXT else texts, llm=llm, columns=COLUMNS, **options)
    return table.frame["number"].to_list()


WORKING = {
    "openai": (providers.openai(reader), 1),
    "openai, thinking": (providers.openai(reader, thinking=6000), 4),
    "openai, few tokens a minute": (providers.openai(reader, tpm=1500), 2),
    "openai, short replies": (providers.openai(reader, longest=512), 2),
    "deepseek": (providers.deepseek(reader, thinking=5000), 5),
    "openrouter": (providers.openrouter(reader), 3),
    **{
        f"vllm {number}": (providers.vllm(reader, context=1500, wording=wording), 2)
        for number, wording in enumerate(providers.VLLM_WORDINGS)
    },
    "vllm, gemma": (providers.vllm(reader, system_role=False), 2),
    "vllm, tiny": (providers.vllm(reader, context=512), 6),
    "ollama": (providers.ollama(reader), 2),
    "gemini": (providers.gemini(reader, thinking=6000), 2),
    "groq": (providers.groq(reader, thinking=6000), 3),
    "llama.cpp, tiny": (providers.llama_cpp(reader, context=512), 6),
}


@pytest.mark.parametrize(("script", "most_calls"), WORKING.values(), ids=WORKING)
def test_a_first_run_reads_every_row_and_a_second_buys_nothing(script, most_calls):
    with LLMServer(script) as server:
        assert numbers(server.llm()) == list(range(14))
        assert len(server.requests) <= most_calls
        assert numbers(server.llm(max_calls=0)) == list(range(14))


@pytest.mark.parametrize(
    ("context", "kept", "fingerprint"),
    [
        (512, 512, None),
        (700, 352, None),
        *((n, k, "fp_ollama") for n, k in [(701, 701), (460, 232)]),
    ],
)
def test_a_prompt_that_ollama_cuts_is_split_and_its_reply_never_used(context, kept, fingerprint):
    script = providers.ollama(reader, context=context, kept=kept, fingerprint=fingerprint)
    with LLMServer(script) as server:
        with pytest.warns(InputWarning, match=f"cuts prompts to {kept} tokens"):
            assert numbers(server.llm()) == list(range(14))
        assert sum(providers.tokens(asked) > context for asked in server.requests) == 2


@pytest.mark.parametrize("counted", [lambda _: 256, lambda asked: providers.tokens(asked) // 2])
def test_a_server_that_only_counts_oddly_is_not_taken_to_cut(counted):
    def script(asked):
        return Completion(providers.written(reader, asked).text, usage=(counted(asked), 9))

    with LLMServer(script) as server:
        texts = [f"{TEXT} {number}" for number in range(5)]
        assert numbers(server.llm(concurrency=1), texts) == list(range(14)) * 5
    assert len(server.requests) <= 5 + 2


@pytest.mark.parametrize("provider", [providers.vllm, providers.ollama])
def test_a_given_context_is_kept_to_from_the_first_request(provider):
    with LLMServer(provider(reader, context=600)) as server:
        assert numbers(server.llm(context=600)) == list(range(14))
    assert all(providers.tokens(a) + providers.limit_of(a) <= 600 for a in server.requests)


def test_a_context_too_small_for_any_text_stops_the_run():
    with LLMServer(providers.vllm(reader, context=64)) as server:
        with pytest.raises(InputError, match=r"do not fit .* context of 64.*longer context"):
            numbers(server.llm(), TEXTS)
        assert len(server.requests) == 1


def test_the_reply_limit_counts_within_the_tokens_of_a_minute():
    with LLMServer(providers.openai(reader, tpm=1500)) as server:
        one_chunk = TEXT.partition("\n\nAda Quill10")[0]
        assert numbers(server.llm(tpm=1500), [one_chunk]) == list(range(10))
    (asked,) = server.requests
    assert providers.limit_of(asked) < 1024


@pytest.mark.parametrize("texts", [[TEXT], TEXTS])
def test_endless_thinking_gets_one_higher_limit_and_no_split(texts):
    with LLMServer(providers.openai(reader, thinking=10**5 // 2)) as server:
        with pytest.raises(StoppedError, match=r"on thinking.*max_tokens="):
            numbers(server.llm(), texts, run="run")
        calls = read_calls("run").filter(cause="thinking")
        assert len(calls) <= 4
        assert calls["max_tokens"].n_unique() == 2
        assert numbers(server.llm(reasoning_effort="low"), texts[:2])


def test_the_users_own_limit_is_never_raised():
    with LLMServer(providers.openai(reader, thinking=900)) as server:
        with pytest.raises(StoppedError, match="reasoning_effort='low'"):
            numbers(server.llm(max_tokens=500), TEXTS)
        assert {providers.limit_of(asked) for asked in server.requests} == {500}


def test_a_reasoning_effort_that_the_model_lacks_is_named_at_once():
    with LLMServer(providers.openai(reader)) as server:
        with pytest.raises(InputError, match=r"rejects .*reasoning_effort="):
            numbers(server.llm(reasoning_effort="low"), TEXTS)
        assert len(server.requests) == 1


def test_a_model_that_is_always_cut_off_is_not_split_to_the_end():
    with LLMServer(lambda asked: truncated()) as server, pytest.raises(StoppedError):
        numbers(server.llm())
    assert len(server.requests) < 45


@pytest.mark.parametrize("position", [0, 3])
@pytest.mark.parametrize(
    "provider",
    [
        lambda word: providers.openrouter(reader, flagged=word),
        lambda word: lambda a: error(403, "Forbidden") if word in a.prompt else reader(a),
    ],
)
def test_one_moderated_text_is_a_gap_and_not_a_bad_key(provider, position):
    with LLMServer(provider(f"Marsh{position} ")) as server:
        for _ in range(2):
            with pytest.warns(InputWarning, match="incomplete"):
                assert set(numbers(server.llm(), TEXTS[:5])) == set(range(5)) - {position}


def test_a_key_that_is_forbidden_everything_stops_the_run():
    with LLMServer(lambda asked: error(403, "Forbidden")) as server:
        with pytest.raises(InputError, match="OPENAI_API_KEY"):
            numbers(server.llm(concurrency=1), TEXTS)
        assert len(server.requests) == 2


def test_azure_gets_its_version_and_its_own_header(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "0123456789abcdef")
    with LLMServer(providers.azure(reader, "0123456789abcdef", filtered="Marsh1 ")) as server:
        llm = LLM("gpt", base_url=f"{server.url}/chat/completions?api-version=2024-10-21")
        with pytest.warns(InputWarning, match="refused"):
            assert numbers(llm, TEXTS[:3]) == [0, 2]
    assert server.requests[0].query == {"api-version": "2024-10-21"}


def test_a_quote_in_a_name_or_a_value_leaves_the_schema_on():
    def script(asked):
        (field,) = asked.schema["properties"]["rows"]["items"]["properties"]
        return {"rows": [{field: re.search(r'\d"', text_of(asked))[0]}]}

    columns = [{"name": 'size in "', "values": ['5"', '8"']}]
    with LLMServer(providers.openai(script)) as server:
        table = tabulate(['A 5" disk.', 'An 8" disk.'], llm=server.llm(), columns=columns)
    assert table.frame['size in "'].to_list() == ['5"', '8"']
    assert len(server.requests) == 2


def test_a_full_shared_cache_thins_the_requests_out_and_splits_none():
    async def script(asked):
        await asyncio.sleep(0.02)
        full = error(500, "Context size has been exceeded.", 500)
        return full if server.in_flight > 2 else reader(asked)

    with LLMServer(script) as server:
        assert numbers(server.llm(), TEXTS, run="run") == list(range(40))
    assert set(read_calls("run")["cause"]) == {None, "crowded"}
    assert len({providers.limit_of(asked) for asked in server.requests}) == 1


def test_cached_tokens_are_reported_and_writing_them_costs_a_quarter_more():
    def script(asked):
        message = {"role": "assistant", "content": json.dumps(reader(asked))}
        usage = {"prompt_tokens": 300, "completion_tokens": 0, "total_tokens": 300}
        usage["prompt_tokens_details"] = {"cached_tokens": 100, "cache_write_tokens": 200}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return Http(200, json.dumps({"choices": [choice], "usage": usage}))

    with LLMServer(script) as server:
        usage = tabulate(TEXTS[:1], llm=server.llm(price=(10**6, 0)), columns=COLUMNS).usage
    assert (usage.cached_tokens, usage.cost) == (100, 350)
