import json
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.agents.llm.faults import read_fault, retry_after
from tabthink.agents.llm.retry import RetryPolicy


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (400, "request (9000 tokens) exceeds the available context size", "context_overflow"),
        (400, "prompt is too long: 9000 tokens > 8000 maximum", "context_overflow"),
        (413, "Too large", "context_overflow"),
        (400, "The model `gpt-x` does not exist.", "bad_model"),
        (500, "model 'x' not found", "bad_model"),
        (400, "Your credit balance is too low", "quota"),
        (429, "You exceeded your current quota for this minute", "rate_limited"),
        (429, "Too many tokens for this context window tier", "rate_limited"),
        (400, "Blocked by the content management policy", "refused"),
        (503, "Loading model", "server_error"),
        (400, "Something else", "rejected"),
    ],
)
def test_the_cause_is_read_from_the_status_and_the_words(status, message, cause):
    fault = read_fault(status, json.dumps({"error": {"message": message}}), {})
    assert (fault.cause, fault.detail) == (cause, f"HTTP {status}: {message}")


@given(
    status=st.integers(200, 599),
    body=st.text() | st.sampled_from(['{"error": {"message": 1, "code": 1e999}}', '{"error": []}']),
    wait=st.text() | st.floats().map(str),
)
def test_any_answer_gives_one_short_line(status, body, wait):
    fault = read_fault(status, body, {"retry-after": wait})
    assert len(fault.detail.splitlines()) == 1
    assert len(fault.detail) < 320
    assert fault.retry_after is None or 0 <= fault.retry_after < float("inf")


def test_retry_after_may_be_seconds_milliseconds_or_a_date():
    assert retry_after({"retry-after": "150"}) == 150
    assert retry_after({"retry-after": "2", "retry-after-ms": "1500"}) == 1.5
    assert 400 < retry_after({"retry-after": formatdate(time.time() + 500, usegmt=True)}) <= 500
    assert retry_after({"retry-after": "soon"}) is None


@pytest.mark.parametrize(("failures", "ceiling"), [(1, 0.5), (3, 2), (5000, 30)])
def test_waits_double_up_to_a_ceiling_with_jitter(failures, ceiling):
    waits = {RetryPolicy().wait(failures) for _ in range(20)}
    assert len(waits) > 1
    assert ceiling / 2 <= min(waits) <= max(waits) <= ceiling
