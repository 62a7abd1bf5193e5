import socket

import pytest

from support.llm_client import ask_all, ask_one, question, questions, quick_retries  # noqa: F401
from support.llm_server import DRIP, DROP, HANG, TORN, Http, LLMServer, error, in_turn
from tabthink.agents.llm import sender
from tabthink.agents.llm.settings import LLM
from tabthink.store.base.errors import InputError, StoppedError
from tabthink.store.runs.journal import read_calls, total_usage

pytestmark = pytest.mark.usefixtures("quick_retries")

GOOD = {"n": 4}
PAGE = "<html><title>Sign in</title></html>"
PASSING = {
    "429": (error(429), "rate_limited"),
    "500": (error(500), "server_error"),
    "502 page": (Http(502, PAGE, content_type="text/html"), "server_error"),
    "dropped": (DROP, "connection"),
    "torn body": (TORN, "connection"),
    "200 error": (error(200, "Upstream failed"), "server_error"),
    "200 holding 429": (error(200, "Slow down", 429), "rate_limited"),
    "200 page": (Http(200, PAGE, content_type="text/html"), "server_error"),
    "200 page as JSON": (Http(200, PAGE), "server_error"),
    "200 empty": (Http(200), "server_error"),
    "200 no choices": (Http(200, '{"choices": []}'), "server_error"),
    "200 null message": (Http(200, '{"choices": [{"message": null}]}'), "server_error"),
    "200 list": (Http(200, "[1]"), "server_error"),
}


@pytest.mark.parametrize(("fault", "cause"), PASSING.values(), ids=PASSING)
async def test_a_passing_fault_is_retried(fault, cause):
    with LLMServer(in_turn(fault, fault, GOOD)) as server:
        assert (await ask_one(server.llm())).value == 4
    calls = read_calls("run")
    assert calls.select("attempt", "cause").rows() == [(1, cause), (2, cause), (3, None)]


@pytest.mark.parametrize("fault", [DRIP, HANG], ids=["drip", "hang"])
async def test_a_reply_that_never_ends_times_out_and_is_charged_in_full(fault):
    with LLMServer(in_turn(fault)) as server, pytest.raises(StoppedError, match="raise timeout="):
        await ask_all(server.llm(timeout=0.15, max_tokens=77), questions(20))
    assert read_calls("run").select("cause", "output_tokens").rows() == [("timeout", 0)] * 3
    assert total_usage("run", (0, 1e6)).unanswered_cost == 3 * 77


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        (error(401, "Incorrect API key"), InputError, "refused the key.*OPENAI_API_KEY"),
        (error(400, "API key not valid."), InputError, "refused the key"),
        (error(404, "No.", "model_not_found"), InputError, "does not serve the model 'scripted'"),
        (error(400, "Model Not Exist"), InputError, "does not serve the model"),
        (Http(307, headers={"Location": "/v1/chat/completions"}), InputError, "base_url="),
        (error(429, "Pay up.", "insufficient_quota"), StoppedError, "quota .* is spent.*Pay up"),
        (error(200, "Pay up.", "insufficient_quota"), StoppedError, "quota .* is spent"),
        (error(402), StoppedError, "quota"),
        (error(429, headers={"Retry-After": "7200"}), StoppedError, "wait of 120 minutes"),
        (error(413, headers={"Retry-After": "7200"}), StoppedError, "wait of 120 minutes"),
    ],
)
async def test_a_fault_that_waiting_cannot_cure_stops_after_one_request(fault, kind, message):
    with LLMServer(in_turn(fault)) as server, pytest.raises(kind, match=message):
        await ask_all(server.llm(concurrency=32), questions(100))
    assert len(server.requests) == 1


@pytest.mark.parametrize("fault", ["429", "500", "dropped", "200 page", "200 error"])
@pytest.mark.parametrize("answered", [0, 10])
async def test_an_endpoint_that_stays_down_stops_the_run_and_loses_nothing(fault, answered):
    with LLMServer(in_turn(*[GOOD] * answered, PASSING[fault][0])) as server:
        with pytest.raises(StoppedError, match=r"keeps .*run the same command again"):
            await ask_all(server.llm(concurrency=4), questions(40))
        sent = len(server.requests)
        assert sent <= answered + 4 * 12
        server.script = in_turn(GOOD)
        replies = await ask_all(server.llm(), questions(40))
    assert {reply.value for reply in replies} == {4}
    assert len(server.requests) - sent == 40 - answered


async def test_a_web_page_in_place_of_a_completion_is_named():
    script = in_turn(PASSING["200 page"][0])
    with LLMServer(script) as server, pytest.raises(StoppedError, match=r"a web page \(Sign in\)"):
        await ask_one(server.llm())


async def test_a_port_where_nothing_listens_is_named_and_costs_nothing():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(StoppedError, match=f"connection to {url} keeps failing"):
            await ask_all(LLM("any", base_url=url), questions(20))
    assert read_calls("run")["input_tokens"].sum() == 0


@pytest.mark.parametrize(
    ("fault", "cause"), [(error(500), "server_error"), (error(400), "rejected")]
)
async def test_a_request_that_a_healthy_server_cannot_answer_fails_alone(fault, cause):
    with LLMServer(lambda asked: fault if "Question 5" in asked.prompt else GOOD) as server:
        replies = await ask_all(server.llm(concurrency=1), questions(6))
    assert [reply.cause for reply in replies] == [None] * 5 + [cause]
    assert read_calls("run")["step"][-1] == "health_check"


async def test_a_server_that_answers_only_health_checks_stops_the_run():
    def script(asked):
        return GOOD if asked.number == 0 or "Question" not in asked.prompt else error(500)

    with LLMServer(script) as server, pytest.raises(StoppedError, match="keeps failing"):
        await ask_all(server.llm(concurrency=1), questions(100))
    assert len(server.requests) < 60


async def test_rate_limits_never_fail_a_request_while_others_are_answered():
    with LLMServer(lambda asked: error(429) if asked.number % 3 else GOOD) as server:
        replies = await ask_all(server.llm(concurrency=4), questions(30))
    assert {reply.value for reply in replies} == {4}


async def test_retry_after_holds_back_every_request():
    with LLMServer(in_turn(error(429, headers={"Retry-After": "0.3"}), GOOD)) as server:
        await ask_all(server.llm(), questions(4))
    first, *later = (asked.time for asked in server.requests)
    assert min(later) - first >= 0.3


@pytest.mark.parametrize(
    ("parameter", "refusal"),
    [
        ("temperature", error(400, "'temperature' does not support 0.2 with this model.")),
        ("response_format", error(400, "This response_format type is unavailable now")),
        ("response_format", error(500, "Input should be 'text', not 'json_schema'")),
        ("response_format", error(422, "Unprocessable")),
        ("max_tokens", error(400, "Use 'max_completion_tokens' instead.")),
    ],
)
async def test_a_rejected_parameter_is_detected_once(parameter, refusal):
    events = []
    with LLMServer(lambda asked: refusal if parameter in asked.body else GOOD) as server:
        replies = await ask_all(server.llm(), questions(20), events)
    assert {reply.value for reply in replies} == {4}
    assert len(server.requests) == 21
    kept = {"temperature", "response_format", "max_tokens"} - {parameter}
    assert kept <= server.requests[-1].body.keys()
    assert ("max_completion_tokens" in server.requests[-1].body) == (parameter == "max_tokens")
    assert len(events) == (parameter != "max_tokens")


async def test_a_server_that_rejects_everything_is_quoted():
    script = in_turn(error(400, "max_tokens is too large"))
    with LLMServer(script) as server, pytest.raises(InputError, match=r"rejects.*is too large"):
        await ask_all(server.llm(), questions(50))
    assert len(server.requests) <= 3


async def test_slow_errors_from_the_start_are_not_waited_out_once_for_each_slot(monkeypatch):
    monkeypatch.setattr(sender, "_LONE_PATIENCE", 0.05)
    with LLMServer(in_turn(error(504)), latency=0.02) as server, pytest.raises(StoppedError):
        await ask_all(server.llm(concurrency=32), questions(100))
    assert len(server.requests) == 6
