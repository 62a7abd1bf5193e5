import shutil
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio

from support.llm_server import LLMServer
from support.viewed_runs import QUESTIONS, marked_up_project, opinionated, text_run
from tabthink.api.kinds import open_site
from tabthink.views.web.server import serving
from tabthink.views.web.viewer import Viewer

_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    return marked_up_project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="session")
def llm_run(project):
    with LLMServer(opinionated) as server:
        run = project.folder / "run"
        project.predict(server.llm(price=(1.0, 2.0)), out=project.folder / "out.csv", run=run)
    return run


@pytest.fixture(scope="session")
def ask_run(tmp_path_factory):
    return text_run(tmp_path_factory.mktemp("ask") / "run", QUESTIONS)


# Playwright's blocking interface would leave an event loop running under every later test.
@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("The viewer's browser tests need `chromium` on PATH.")
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=120_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=_FLAGS)
        page = await browser.new_page()
        page.set_default_timeout(120_000)
        yield page
        await browser.close()


@pytest_asyncio.fixture(loop_scope="session")
async def page(browser):
    """The one tab. A test fails if a script fails, or the page asks another host for anything."""
    faults = []

    def check(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            faults.append(request.url)

    def console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    listeners = {"pageerror": lambda e: faults.append(e), "request": check, "console": console}
    for event, listener in listeners.items():
        browser.on(event, listener)
    yield browser
    await browser.goto("about:blank")
    for event, listener in listeners.items():
        browser.remove_listener(event, listener)
    assert faults == []


@pytest_asyncio.fixture(loop_scope="session")
async def serve(browser):
    """Starts a viewer on a run, lets the browser in with the token, and gives the bare address."""

    async def start(run):
        url = await servers.enter_async_context(serving(Viewer(run, open_site), 0))
        await browser.goto(url.replace("/?", "/viewer.css?"))
        return url.partition("?")[0]

    async with AsyncExitStack() as servers:
        yield start
