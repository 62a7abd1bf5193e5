from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabthink.store.base.errors import InputError
from tabthink.store.runs.journal import CALL_COLUMNS, Call, Journal, Usage, read_calls, total_usage


def begin(journal, key):
    call = Call(journal.next_number, key, "step", 1, 0.0, 50, input_tokens=90, output_tokens=50)
    journal.begin(replace(call, estimated=True))
    return call


def record(journal, key, cause=None, reply="yes"):
    call = replace(begin(journal, key), input_tokens=10, output_tokens=2, cost=0.5)
    journal.finish(replace(call, cause=cause, reply=reply))


def test_a_run_without_calls_reads_as_empty_and_is_not_created():
    assert Journal("run").usage == total_usage("run") == Usage()
    assert read_calls("run").schema == CALL_COLUMNS
    assert not Path("run").exists()


def test_valid_replies_are_recalled_and_failed_ones_only_counted():
    journal = Journal("run")
    record(journal, "a")
    record(journal, "b", "invalid")
    for opened in (journal, Journal("run")):
        assert (opened.recall("a").reply, opened.recall("b")) == ("yes", None)
        assert opened.usage == Usage(2, 1, 20, 4, 1.0)
    assert total_usage("run", price=(1e6, 2e6)).cost == 28
    assert read_calls("run", {"b"})["cause"].to_list() == ["invalid"]


def test_an_attempt_that_never_ended_is_no_usage_and_is_reserved_apart():
    begin(Journal("run"), "lost")
    record(Journal("run"), "a")
    assert total_usage("run") == Usage(2, 1, 10, 2, 0.5, unanswered_calls=1)
    assert total_usage("run", (1e6, 1e6)).most_cost == 12 + 140
    assert read_calls("run")["input_tokens"].to_list() == [0, 10]
    assert read_calls("run").select("call", "cause").rows() == [(0, "unfinished"), (1, None)]


def test_a_journal_torn_at_any_byte_keeps_its_whole_lines_and_takes_new_ones():
    journal = Journal("run")
    record(journal, "a")
    safe = journal.path.stat().st_size
    record(journal, "b", reply="é€😀")
    whole = journal.path.read_bytes()
    for size in range(safe, len(whole)):
        journal.path.write_bytes(whole[:size])
        record(Journal("run"), "c")
        reopened = Journal("run")
        assert reopened.recall("a").reply == reopened.recall("c").reply == "yes"
        assert (reopened.recall("b") is not None) == (size == len(whole) - 1)


@given(junk=st.binary(), reply=st.text())
def test_any_reply_survives_beside_any_damaged_line(junk, reply):
    Path("calls.jsonl").write_bytes(junk + b'\n{"call": "x"}\n[]')
    record(Journal("."), "a", reply=reply)
    assert Journal(".").recall("a").reply == reply


def test_a_journal_that_cannot_be_written_is_named():
    Path("run").write_text("a file")
    with pytest.raises(InputError, match=r"Cannot write run.calls\.jsonl"):
        record(Journal("run"), "a")
