import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tabthink.store.runs.call_log import CallLog
from tabthink.store.runs.journal import FILE, read_calls


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, 9000), max_size=3))
def test_a_journal_read_as_it_grows_equals_one_read_whole(llm_run, cuts):
    lines = (llm_run / FILE).read_bytes().splitlines(keepends=True)[:30]
    content = b"".join([*lines[:5], b'{"call": 3, "torn\n', *lines[5:]])
    with tempfile.TemporaryDirectory() as folder:
        log = CallLog(Path(folder))
        for cut in [*sorted(cuts), None]:
            log.path.write_bytes(content[:cut])
            log.index()
        whole = read_calls(folder)
        assert len(whole) > 10
        assert_frame_equal(log.attempts(whole["key"]), whole)
        unindexed, keys = CallLog(Path(folder)), set(whole["key"][2:6])
        assert_frame_equal(unindexed.attempts(keys), read_calls(folder, keys))


def test_a_journal_that_was_replaced_is_read_afresh(llm_run, ask_run, tmp_path):
    log = CallLog(tmp_path)
    for run in (ask_run, llm_run):
        log.path.write_bytes((run / FILE).read_bytes())
        assert log.index()["key"].to_list() == read_calls(run)["key"].to_list()
