"""A scripted OpenAI-compatible server on loopback, in a thread of its own.

    with LLMServer(lambda asked: {"answer": 4}) as server:
        llm = server.llm(concurrency=4)

A script takes an `Asked`, may be async, and returns the reply's text, a dict to send as JSON
text, or one of `Completion`, `Http`, `error(...)`, `DROP`, `DRIP`, `HANG` and `TORN`.
"""

import asyncio
import inspect
import json
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web

from tabthink.agents.llm.settings import LLM

DROP, DRIP, HANG, TORN = object(), object(), object(), object()


@dataclass(frozen=True)
class Asked:
    number: int
    body: dict
    headers: dict
    time: float
    query: dict = field(default_factory=dict)

    @property
    def prompt(self):
        return "\n\n".join(message["content"] for message in self.body["messages"])

    @property
    def schema(self):
        return self._format.get("schema")

    @property
    def step(self):
        """The schema's name, which is the request's step; None without a schema."""
        return self._format.get("name")

    @property
    def _format(self):
        return self.body.get("response_format", {}).get("json_schema", {})


@dataclass(frozen=True)
class Completion:
    text: str | None
    finish_reason: str = "stop"
    usage: tuple[int, int] | bool = True
    """Input and output tokens; True for a token in four characters, False for none."""
    message: dict = field(default_factory=dict)
    """More fields of the message."""
    fingerprint: str | None = None


@dataclass(frozen=True)
class Http:
    status: int
    body: str = ""
    headers: dict = field(default_factory=dict)
    content_type: str = "application/json"


def error(status, message="failed", code=None, headers=None):
    body = json.dumps({"error": {"message": message, "type": code, "code": code}})
    return Http(status, body, headers or {})


def truncated(text='{"rows": ['):
    return Completion(text, "length")


def overflow():
    return error(400, "This model's maximum context length is 8192.", "context_length_exceeded")


def in_turn(*replies):
    """A script that gives these replies in order, and then repeats the last."""
    return lambda asked: replies[min(asked.number, len(replies) - 1)]


class LLMServer:
    def __init__(self, script, latency=0.0):
        self.script, self.latency = script, latency
        self.requests = []
        self.in_flight = self.most_in_flight = 0

    def llm(self, name="scripted", **settings):
        return LLM(name, base_url=self.url, **settings)

    async def received(self, count):
        """Wait until this many requests have arrived."""
        async with asyncio.timeout(120):
            while len(self.requests) < count:  # noqa: ASYNC110 (they arrive in another thread)
                await asyncio.sleep(0.01)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._handle)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _handle(self, request):
        body = await request.json()
        headers, query = dict(request.headers), dict(request.query)
        asked = Asked(len(self.requests), body, headers, time.monotonic(), query)
        self.requests.append(asked)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(self.latency)
            reply = self.script(asked)
            reply = await reply if inspect.isawaitable(reply) else reply
            return await _respond(request, asked, reply)
        finally:
            self.in_flight -= 1


async def _respond(request, asked, reply):
    if reply is HANG:
        await asyncio.Event().wait()
    if reply is DROP:
        request.transport.abort()
        return web.Response()
    if reply is DRIP or reply is TORN:
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.02)
            if reply is TORN:
                request.transport.abort()
                return response
    if isinstance(reply, Http):
        return web.Response(
            status=reply.status,
            text=reply.body,
            headers=reply.headers,
            content_type=reply.content_type,
        )
    if not isinstance(reply, Completion):
        reply = Completion(reply if isinstance(reply, str) else json.dumps(reply))
    return web.json_response(_completion_body(asked, reply))


def _completion_body(asked, reply):
    message = {"role": "assistant", "content": reply.text, **reply.message}
    body = {
        "id": f"chatcmpl-{asked.number}",
        "object": "chat.completion",
        "created": 0,
        "system_fingerprint": reply.fingerprint,
        "model": asked.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
    }
    if reply.usage:
        counted = (len(asked.prompt) // 4 + 1, len(reply.text or "") // 4 + 1)
        sent, written = counted if reply.usage is True else reply.usage
        body["usage"] = {
            "prompt_tokens": sent,
            "completion_tokens": written,
            "total_tokens": sent + written,
        }
    return body
