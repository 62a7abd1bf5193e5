"""`tabthink ask` with no question, typed at through a pseudo-terminal."""

import json
import os
import re
import select
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import tabthink
from support.llm_server import LLMServer
from support.query_llm import request, where

pty = pytest.importorskip("pty")

FIRST, SECOND = "How many sales had North?", "And South?"
PROMPT = "\n> "


def count_by_shop(asked):
    shop, own = ("South", 1) if SECOND in asked.prompt else ("North", 2)
    if asked.step == "write_request":
        return request("count", where("shop", "=", shop))
    return {"answer": own}


class Screen:
    def __init__(self, terminal, process):
        self.terminal, self.process = terminal, process

    def type(self, keys, until=PROMPT):
        """What appears up to the text `until`, or with None until the command ends."""
        os.write(self.terminal, keys.encode())
        raw, shown = b"", ""
        with suppress(OSError):  # How Linux says that the other side has closed.
            while until is None or until not in shown:
                assert select.select([self.terminal], [], [], 120)[0], shown
                if not (more := os.read(self.terminal, 4096)):
                    break
                raw += more
                shown = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]|\r", "", raw.decode(errors="replace"))
        assert until is None or until in shown
        return shown


@contextmanager
def conversation(server, *options):
    Path("sales.csv").write_text("shop,amount\nNorth,10\nSouth,5\nNorth,1\n")
    command = [sys.executable, "-m", "tabthink.cli", "ask", "sales.csv", "--run", "run"]
    command += ["--llm", "scripted", "--base-url", server.url, *options]
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        try:
            yield Screen(ours, process)
        finally:
            process.kill()
            os.close(ours)


def test_a_question_builds_on_the_one_before_it_and_exit_ends_the_run():
    with LLMServer(count_by_shop) as server, conversation(server) as screen:
        assert "Type exit" in screen.type("")
        screen.type("\n")
        assert not server.requests

        first = screen.type(f"{FIRST}\n")
        assert re.search(r"Answer +2\b.*Status +agreed", first, re.DOTALL)
        server.requests.clear()
        assert re.search(r"Answer +1\b", screen.type(f"{SECOND}\n"))
        assert all(FIRST in asked.prompt for asked in server.requests)

        screen.type("exit\n", until=None)
        assert screen.process.wait() == 0
    run = tabthink.open_run("run")
    assert run.summary()["status"]["state"] == "finished"
    assert [run.trace(number).item.answer for number in (0, 1)] == [2, 1]


def test_with_json_each_answer_is_printed_and_ctrl_d_ends_it():
    with LLMServer(count_by_shop) as server, conversation(server, "--json") as screen:
        screen.type("", until="to end.")
        shown = screen.type(f"{FIRST}\n", until="\n}\n")
        # No prompt shows when readline is back, and the terminal drops a Ctrl-D from before that.
        for _ in range(120):
            with suppress(OSError, subprocess.TimeoutExpired):
                os.write(screen.terminal, b"\x04")
                screen.process.wait(1)
                break
        assert screen.process.wait(60) == 0
    answer, _ = json.JSONDecoder().raw_decode(shown[shown.index("{") :])
    assert (answer["answer"], answer["status"]) == (2, "agreed")


def test_ctrl_c_at_the_prompt_keeps_the_answers_and_shows_no_traceback():
    with LLMServer(count_by_shop) as server, conversation(server) as screen:
        screen.type("")
        screen.type(f"{FIRST}\n")
        # Python's readline misses a signal that comes between its prompt and its wait for a key.
        for _ in range(6):
            screen.process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                screen.process.wait(10)
                break
        assert "Traceback" not in screen.type("", until=None)
        assert screen.process.wait() == 130
    assert tabthink.open_run("run").trace(0).item.answer == 2
