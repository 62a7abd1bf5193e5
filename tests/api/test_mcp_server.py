import json
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from support.llm_server import LLMServer
from support.query_llm import COLUMNS, TEXTS, Reader, request
from tabthink import atabulate
from tabthink.views.agent_replies import ReplyLimits


def started(*arguments):
    words = ["-m", "tabthink.cli", "mcp", *map(str, arguments)]
    return Client(StdioServerParameters(command=sys.executable, args=words, cwd=Path.cwd()))


async def called(client, tool, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error is fails, result.content
    return result.content[0].text


@pytest.fixture
def club():
    Path("member.csv").write_text("id,fee\n1,30\n2,20\n")
    Path("loan.csv").write_text("member_id\n1\n1\n1\n2\n")
    Path("secret.csv").write_text("word\nMarker\n")
    Path("tabthink-notes.md").write_text("A fee is paid once a year.\n")


async def test_an_agent_gets_checked_and_capped_results_of_its_own_sources_alone(club):
    async with started("member.csv", "loan.csv", "--max-rows", 3) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["describe", "sql"]
        described = await called(client, "describe")
        assert all(text in described for text in ("member_id", "paid once a year", "DuckDB"))
        joined = "SELECT sum(fee) FROM member JOIN loan ON member_id = id"
        reply = json.loads(await called(client, "sql", query=joined))
        assert (reply["rows"], reply["checks"][:6]) == ([[110]], "failed")
        reply = json.loads(await called(client, "sql", query="FROM loan"))
        assert (len(reply["rows"]), reply["cut"]) == (3, "Only the first 3 of 4 rows are here.")
        for query in ("FROM secret", "FROM 'secret.csv'", "FROM read_csv('secret.csv')"):
            assert "Marker" not in await called(client, "sql", query=query, fails=True)


async def test_no_tool_gives_a_withheld_value():
    frame = pl.DataFrame({"text": TEXTS, "scout": ["Marker"] * 3})
    with LLMServer(Reader({"How many?": request("count")}, {"How many?": 4})) as server:
        llm = server.llm()
        await atabulate(
            frame, llm=llm, columns=COLUMNS, text_column="text", keep=["scout"], out="t.csv"
        )
        async with started("t.csv", "--llm", llm.name, "--base-url", llm.base_url) as client:
            replies = [await called(client, "describe")]
            for query in ("FROM data", "SELECT d::VARCHAR FROM data d"):
                replies.append(await called(client, "sql", query=query))
            replies.append(await called(client, "sql", query="SELECT scout FROM data", fails=True))
            answer = json.loads(await called(client, "ask", question="How many?"))
    assert "Ada Quill" in replies[1]
    assert "Marker" not in str(replies)
    assert (answer["rows"], answer["status"][:6]) == ([[4]], "agreed")


@given(st.text(max_size=5), st.integers(0, 900), st.integers(1, 40), st.integers(1, 150))
def test_a_reply_keeps_its_limits_and_says_whenever_it_was_cut(text, repeats, width, height):
    rows = [[text * repeats] * width] * height
    written = ReplyLimits(max_bytes=3000).table({}, [{"rows": rows, "row_count": height}])
    reply = json.loads(written)
    assert len(written.encode()) <= 3000
    assert ("cut" in reply) == (reply.get("rows") != rows)
