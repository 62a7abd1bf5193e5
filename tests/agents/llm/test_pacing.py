from hypothesis import given
from hypothesis import strategies as st

from tabthink.agents.llm.pacing import Pacer


def send(pacer, sizes):
    now, sent = 0.0, []
    for size in sizes:
        while delay := pacer.admit(now, size):
            now += delay
        sent.append((now, size))
    return sent


@given(
    rpm=st.integers(1, 30),
    tpm=st.sampled_from([1000, 1_000_000]),
    sizes=st.lists(st.integers(1, 1000), min_size=1, max_size=60),
)
def test_no_minute_holds_more_than_the_limits(rpm, tpm, sizes):
    sent = send(Pacer(rpm, tpm), [size * tpm // 1000 for size in sizes])
    for start, _ in sent:
        minute = [tokens for time, tokens in sent if start <= time <= start + 60]
        assert len(minute) <= rpm
        assert sum(minute) <= tpm


def test_nearly_all_of_the_tokens_are_used():
    last, _ = send(Pacer(None, 10_000), [100] * 1000)[-1]
    assert last < 10.2 * 60


def test_without_limits_nothing_waits():
    assert {time for time, _ in send(Pacer(None, None), [10**6] * 5)} == {0}
