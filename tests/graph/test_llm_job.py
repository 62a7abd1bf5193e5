import asyncio

import pytest

from support.llm_client import question
from support.llm_server import HANG, Completion, LLMServer, in_turn
from tabthink import InputError
from tabthink.api.kinds import read_run
from tabthink.graph.llm_job import Job
from tabthink.store.files.memo import Memo
from tabthink.store.runs.journal import read_calls, total_usage
from tabthink.store.runs.run_folder import open_run
from tabthink.views.web.call_list import CallList

GOOD = Completion('{"n": 4}', usage=(100, 10))


async def ask(llm, *names, run="run", kind="ask", table="a"):
    async with Job(llm, run, print).start(kind, {"table": table}, {}) as (_, client):
        for name in names:
            await client.ask(question(name))
    return client.usage


@pytest.mark.parametrize(
    ("run", "kind", "table", "message"),
    [
        ("run", "ask", "b", "it differs in table"),
        ("run", "suite", "a", "holds a run of `ask`"),
        (".", "ask", "a", "is not a run folder"),
        ("run/run.json/run", "ask", "a", "Cannot write"),
    ],
)
async def test_a_dry_run_refuses_what_the_run_would(run, kind, table, message):
    with LLMServer(in_turn(GOOD)) as server:
        await ask(server.llm())
        with pytest.raises(InputError, match=message):
            await ask(server.llm(), run=run, kind=kind, table=table)
        with pytest.raises(InputError, match=message):
            Job(server.llm(), run, print).rehearse(kind, {"table": table})


async def test_a_stopped_and_resumed_run_costs_the_same_everywhere():
    memo = Memo()

    def in_the_viewer():
        return CallList(read_run(open_run("run"), memo), []).usage()

    with LLMServer(in_turn(GOOD, HANG, GOOD)) as server:
        stopped = asyncio.create_task(ask(server.llm(), "a", "b"))
        await server.received(2)
        stopped.cancel()
        await asyncio.wait([stopped])
        assert in_the_viewer()["cost"] is None
        await ask(server.llm(price=(1e6, 2e6)), "a", "b")
        usage = await ask(server.llm(), "a", "b", "c")
    shown, calls = in_the_viewer(), read_calls("run")
    assert usage == total_usage("run")
    assert usage.cost == shown["cost"] == calls["cost"].sum() == 3 * 120
    assert usage.input_tokens == shown["input_tokens"] == calls["input_tokens"].sum() == 300
    assert (usage.calls, usage.unanswered_calls) == (4, 1)
