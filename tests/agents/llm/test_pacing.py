import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.agents.llm.pacing import Pacer, Stagger
from tabthink.store.base.errors import InputError


def send(pacer, sizes, max_tokens=0, used=None):
    now, sent = 0.0, []
    for size in sizes:
        now += pacer.delay(now, size, max_tokens)
        share = pacer.take(now, size, max_tokens)
        if used is not None:
            share.tokens = size + used
        sent.append((now, share.tokens))
    return sent


@given(
    rpm=st.integers(1, 30),
    sizes=st.lists(st.integers(1, 500), min_size=1, max_size=60),
    max_tokens=st.integers(0, 500),
)
def test_no_minute_holds_more_than_the_limits(rpm, sizes, max_tokens):
    sent = send(Pacer(rpm, 1000), sizes, max_tokens)
    for start, _ in sent:
        minute = [tokens for time, tokens in sent if start <= time <= start + 60]
        assert len(minute) <= rpm
        assert sum(minute) <= 1000


def test_unused_reply_tokens_are_given_back():
    last, _ = send(Pacer(None, 10_000), [90] * 900, max_tokens=1000, used=10)[-1]
    assert last < 10 * 60.5


def test_without_limits_nothing_waits():
    assert {time for time, _ in send(Pacer(None, None), [10**6] * 5)} == {0}


def test_a_prompt_longer_than_a_minutes_tokens_is_refused():
    with pytest.raises(InputError, match="about 101 tokens, more than --tpm 100"):
        Pacer(None, 100).delay(0, 101, 5)


@pytest.mark.parametrize(("latency", "gap"), [(0.064, 0.0007), (30, 0.006)])
def test_a_bunch_of_requests_is_spread_by_less_than_would_lower_the_rate(latency, gap):
    stagger = Stagger(concurrency=64)
    stagger.observe(latency)
    assert [stagger.delay(5.0) for _ in range(3)] == pytest.approx([0, gap, 2 * gap])
    assert stagger.delay(6.0) == 0
