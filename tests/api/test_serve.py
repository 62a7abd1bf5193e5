import asyncio
import json
import signal
import subprocess
import sys
import urllib.request
from contextlib import asynccontextmanager
from unittest import mock

import pandas as pd
import polars as pl
import pytest
from aiohttp import ClientSession
from mcp import Client, StdioServerParameters

from support.tables import customers, fitted, tabthink
from tabthink import TabThinkRegressor, load
from tabthink.graph.predict import records as batching

RECORD = {"plan": "monthly", "usage": 0.5, "age": 41, "noise": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    load(fitted(folder, "churn", "--threshold", "yes=0.3")).export(folder / "export")
    return folder


@asynccontextmanager
async def served(model, **settings):
    async with model.serving(0, **settings) as address, ClientSession(address) as session:

        async def call(body=None, path="/predict", **options):
            data = body if isinstance(body, bytes | None) else json.dumps(body)
            method = "GET" if body is None else "POST"
            async with session.request(method, path, data=data, **options) as reply:
                call.headers = reply.headers
                return reply.status, await reply.json()

        yield call


@pytest.mark.parametrize("name", ["model", "export"])
async def test_single_records_share_batches_and_get_what_the_command_writes(folder, name):
    options = ("--reasons", 2, "--interval", 0.9, "--out", "p.parquet")
    tabthink("predict", folder / name, folder / "new.csv", *options)
    written = pl.read_parquet("p.parquet").to_dicts()[:40]
    records = pl.read_csv(folder / "new.csv").to_dicts()[:40]
    path = "/predict?reasons=2&interval=0.9"
    async with served(load(folder / name)) as call:
        with mock.patch.object(batching, "run_job", wraps=batching.run_job) as job:
            alone = await asyncio.gather(*(call([record], path) for record in records))
        _, together = await call(records, path)
    assert job.call_count <= 10
    for row, (_, [one]), other in zip(written, alone, together, strict=True):
        assert list(one) == list(row)
        assert row.pop("plausible") == one.pop("plausible") == other.pop("plausible")
        assert other == pytest.approx(row, abs=1e-6)
        assert one == pytest.approx(row | {"row": 0}, abs=1e-6)


async def test_a_bad_record_fails_its_own_request_alone_and_is_named(folder):
    bad = [
        ("usage", RECORD | {"usage": "plenty"}),
        ("usage", RECORD | {"usage": 1e999}),
        ("age", RECORD | {"age": True}),
        ("age", RECORD | {"age": {"years": 3}}),
        ("plan", RECORD | {"plan": ["monthly"]}),
        ("noise", {"plan": "monthly", "usage": 0.5, "age": 41}),
        (None, 7),
    ]
    async with served(load(folder / "model")) as call:
        expected = await call([RECORD])
        bodies = [body for _, record in bad for body in ([RECORD, record], [RECORD])]
        replies = await asyncio.gather(*map(call, bodies))
        assert replies[1::2] == [expected] * len(bad)
        for (field, _), (status, reply) in zip(bad, replies[::2], strict=True):
            assert (status, reply["record"], reply["field"]) == (400, 1, field)
            assert (field or "object") in reply["error"]
        for body, path in [
            (RECORD, ""),
            (b"[{", ""),
            (b"[" * 99_999, ""),
            ([RECORD], "?reason=1"),
            ([RECORD], "?interval=2"),
            ([RECORD], "?threshold=maybe=0.5"),
        ]:
            assert (await call(body, f"/predict{path}"))[0] == 400
        assert await call([]) == (200, [])
        loose = {"PLAN": " monthly", "usage": "0.5", "age": 41.0, "noise": 0, "other": [1]}
        assert await call([loose]) == expected
        status, [row] = await call([RECORD | {"plan": "weekly\r\né", "age": None, "key": 7}])
        assert (status, row["key"]) == (200, 7)
        assert "'plan' was never 'weekly" in json.loads(call.headers["Tabthink-Warnings"])[0]


@pytest.mark.filterwarnings("ignore:The column")
async def test_one_callers_way_to_write_numbers_is_not_lent_to_another():
    rows = customers(100)
    rows = pd.DataFrame(
        {"size": (rows["usage"].abs() * 999).map("{:,.1f}".format), "y": rows["usage"].abs()}
    )
    model = TabThinkRegressor("fast", models="linear", n_jobs=1).fit(rows, "y")
    async with served(model) as call:
        bodies = [[{"size": size}] for size in (0, "1,234", "2,5", 1234, 1.234, "3,25", "1.234")]
        alone = [await call(body) for body in bodies]
        assert await asyncio.gather(*map(call, bodies)) == alone
    assert alone[1] == alone[3] != alone[4]


async def test_limits_the_token_and_the_schema(folder):
    model, bearer = load(folder / "export"), {"Authorization": "Bearer sesame"}
    async with served(model, token="sesame", max_records=2, max_bytes=400) as call:
        assert await call(path="/health") == (200, {"status": "ok"})
        for headers in ({}, {"Authorization": "Bearer sésame"}):
            assert (await call([RECORD], headers=headers))[0] == 401
            assert (await call(path="/schema", headers=headers))[0] == 401
        bodies = ([RECORD] * 2, [RECORD] * 3, [RECORD | {"plan": "x" * 400}])
        assert [(await call(body, headers=bearer))[0] for body in bodies] == [200, 413, 413]
        _, schema = await call(path="/schema", headers=bearer)
    fields = {field["name"]: field for field in schema["fields"]}
    assert {name for name in fields if fields[name]["required"]} == RECORD.keys()
    assert set(fields["plan"]["categories"]) == {"monthly", "yearly", "lifetime"}
    assert (schema["threshold"], schema["created"]) == ("yes=0.3", model.created_)
    async with served(model) as call:
        assert (await call([RECORD], headers={"Host": "shop.example"}))[0] == 403


def test_another_host_is_refused_without_a_token_before_the_model_is_opened(monkeypatch):
    monkeypatch.delenv("TABTHINK_TOKEN", raising=False)
    assert "needs a token" in tabthink("serve", "absent", "--host", "0.0.0.0", status=2).err


def test_the_command_prints_its_address_and_ends_on_a_signal(folder):
    words = ["-m", "tabthink.cli", "serve", folder / "export", "--port", "0"]
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"{address}/predict", json.dumps([RECORD]).encode()) as reply:
                assert json.load(reply)[0]["prediction"] == "yes"
        finally:
            server.send_signal(signal.SIGTERM)
    assert (address.rpartition(":")[0], server.returncode) == ("http://127.0.0.1", 130)


async def test_an_agent_gets_capped_predictions_and_errors_by_field(folder):
    words = ["-m", "tabthink.cli", "mcp", "--model", str(folder / "model"), "--max-rows", "2"]
    async with Client(StdioServerParameters(command=sys.executable, args=words)) as client:
        [tool] = (await client.list_tools()).tools
        records = [RECORD, RECORD | {"plan": "weekly"}, RECORD]
        good = await client.call_tool("predict", {"records": records, "reasons": 1})
        bad = await client.call_tool("predict", {"records": [RECORD | {"age": "old"}]})
    assert '"usage": "number"' in tool.description
    reply = json.loads(good.content[0].text)
    first = dict(zip(reply["columns"], reply["rows"][0], strict=True))
    expected = await load(folder / "model").apredict_proba(RECORD)
    assert (first["proba_yes"], first["reason_1"]) == (
        pytest.approx(expected[0, 1]),
        "plan = monthly",
    )
    assert (len(reply["rows"]), reply["cut"]) == (2, "Only the first 2 of 3 rows are here.")
    assert "'weekly'" in reply["warnings"][0]
    assert bad.is_error
    assert "'age'" in bad.content[0].text
