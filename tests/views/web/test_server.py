import asyncio
import json
import signal
import socket
import sys
from subprocess import PIPE

import aiohttp
import pytest

from tabthink.api.kinds import open_site
from tabthink.store.base.errors import InputError
from tabthink.views.web import server
from tabthink.views.web.server import serving
from tabthink.views.web.viewer import Viewer


@pytest.fixture
async def client(llm_run):
    async with serving(Viewer(llm_run, open_site), 0) as url:
        jar = aiohttp.CookieJar(unsafe=True)
        async with aiohttp.ClientSession(url.partition("?")[0], cookie_jar=jar) as session:
            (await session.get(url)).raise_for_status()
            yield session


async def test_nothing_is_shown_without_the_printed_token(client):
    async with client.get("/rows/0") as response:
        assert response.status == 200
    client.cookie_jar.clear()
    for path in ("/", "/rows/0", "/state", "/rows/0?token=0", "/rows/0?token=é"):
        async with client.get(path) as response:
            assert (response.status, "with its token" in await response.text()) == (403, True)


async def test_only_a_name_of_this_machine_is_answered(client):
    hosts = {"localhost:9": 200, "127.0.0.1": 200, "example.test": 403, "localhost.test:80": 403}
    for host, status in hosts.items():
        for path in ("/rows/0", "/state"):
            async with client.get(path, headers={"Host": host}) as response:
                assert response.status == status


async def test_it_takes_no_write_and_leaves_the_run_as_it_was(client, llm_run):
    def files():
        return {path: path.stat().st_mtime_ns for path in llm_run.rglob("*")}

    before = files()
    for method in ("POST", "PUT", "DELETE"):
        async with client.request(method, "/rows/0") as response:
            assert response.status == 405
    for path in ("/", "/rows", "/rows/0", "/calls", "/calls/0", "/panels/leaderboard"):
        async with client.get(path) as response:
            assert response.status == 200
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert files() == before


async def test_an_address_that_names_nothing_gets_a_reason_and_never_a_file(client):
    reasons = {
        "/run.json": "no such page",
        "/assets/served.html": "no such page",
        "/..%2Frun.json": "no such page",
        "/panels/served": "no served",
        "/panels/features/70": "no row 70",
        "/rows/70": "no row 70",
        "/rows/-1": "not a number",
        "/rows/" + "9" * 30: "not a number",
        "/rows?page=two": "not a number",
        "/rows?sort=1;select 1": "cannot be sorted",
        "/rows?show=<b>": "no filter &#39;&lt;b&gt;&#39;",
    }
    for path, reason in reasons.items():
        async with client.get(path) as response:
            assert (response.status, reason in await response.text()) == (404, True), path


async def test_a_port_in_use_is_refused_if_asked_for_and_avoided_if_not(llm_run, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"port {port}: it is in use"):
            async with serving(Viewer(llm_run, open_site), port):
                pass
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        async with serving(Viewer(llm_run, open_site)) as url:
            assert url.startswith("http://127.0.0.1:")
            assert f":{port}/" not in url


async def test_the_command_prints_its_address_and_serves_until_interrupted(llm_run):
    main = ("-c", "from tabthink.cli import main; main()")
    arguments = ("view", llm_run, "--port", "0", "--json")
    process = await asyncio.create_subprocess_exec(
        sys.executable, *main, *arguments, stdout=PIPE, stderr=PIPE
    )
    try:
        url = json.loads(await process.stdout.readuntil(b"\n}"))["url"]
        async with aiohttp.request("GET", url.replace("/?", "/rows/3?")) as response:
            assert "<h1>Row 3</h1>" in await response.text()
    finally:
        process.send_signal(signal.SIGTERM)
    assert (await process.stderr.read(), await process.wait()) == (b"", 130)
