"""The HTTP client that ChatOpenAI is handed: its proxy, its certificates, and what it lets in."""

import asyncio
import ipaddress
import os
import re
import time
from contextlib import aclosing, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import openai

from ...store.base.errors import InputError, describe
from .faults import Fault
from .settings import LLM

# Anything shorter is a placeholder for a local server, and hiding it would garble replies.
_SHORTEST_SECRET = 8
_HANDOVER_SECONDS = 0.002


@dataclass
class Exchange:
    """One attempt's answer as the server gave it, which the libraries do not pass on."""

    most_bytes: int
    response: httpx2.Response | None = None
    fault: Fault | None = None
    seconds: float = 0.0


EXCHANGE: ContextVar[Exchange] = ContextVar("exchange")


class Connection(openai.DefaultAioHttpClient):
    def __init__(self, llm: LLM, url: str, key: str) -> None:
        secure = url.lower().startswith("https")
        super().__init__(
            follow_redirects=False,
            trust_env=False,
            proxy=_proxy(url),
            verify=_certificates() if secure else True,
        )
        self._slots, self._seconds = asyncio.Semaphore(llm.concurrency), llm.timeout
        self._secret = _spellings(key) if len(key) >= _SHORTEST_SECRET else None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        exchange = EXCHANGE.get()
        # Held only on the wire, so that the libraries' work on a request costs no slot its time.
        async with self._slots:
            start = time.monotonic()
            try:
                # The library's own timeout is for each read, which a dripping reply never reaches.
                async with asyncio.timeout(self._seconds):
                    options["stream"] = True
                    answer = await super().send(request, **options)
                    body = await _read(answer, exchange)
            except TimeoutError:
                detail = f"no whole reply in {self._seconds:g} s"
                exchange.fault = Fault("timeout", detail, maybe_billed=True)
                raise
            finally:
                exchange.seconds = time.monotonic() - start
        # Let the next request take the slot and leave, before the libraries work on this reply.
        await asyncio.sleep(_HANDOVER_SECONDS)
        answer.headers.pop("content-encoding", None)
        text = self.hide_key(body.decode(errors="replace"))
        exchange.response = httpx2.Response(
            answer.status_code, headers=answer.headers, text=text, request=request
        )
        return exchange.response

    def hide_key(self, text: str) -> str:
        return self._secret.sub("[key]", text) if self._secret else text


async def _read(answer: httpx2.Response, exchange: Exchange) -> bytearray:
    body = bytearray()
    async with aclosing(answer.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > exchange.most_bytes:
                detail = f"a reply ran past {exchange.most_bytes / 1e6:.1f} MB"
                exchange.fault = Fault("oversized", detail, maybe_billed=True)
                raise httpx2.ReadError(detail)
    return body


def _spellings(key: str) -> re.Pattern[str]:
    """The key with any of its characters escaped: as in JSON, at any depth, a URL or a page."""

    def forms(character: str) -> str:
        code, plain = ord(character), re.escape(character)
        plain = plain if character.isalnum() else rf"\\{{0,8}}{plain}"
        return rf"(?:{plain}|(?i:\\{{1,8}}u{code:04x}|%{code:02x}|&#x{code:x};|&#{code};))"

    return re.compile("".join(map(forms, key)))


def _proxy(url: str) -> str | None:
    """The environment's proxy for this server. One on this machine is always reached directly."""
    parts, proxies = urlsplit(url), getproxies()
    kind = parts.scheme if parts.scheme in proxies else "all"
    if kind not in proxies or _is_local(parts.hostname or "") or proxy_bypass(parts.netloc):
        return None
    proxy = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    with suppress(httpx2.InvalidURL):
        if httpx2.URL(proxy).scheme in ("http", "https"):
            return proxy
    raise InputError(
        f"{kind.upper()}_PROXY names a proxy that tabthink cannot use, such as a SOCKS one. Set "
        f"{parts.scheme.upper()}_PROXY to an HTTP proxy, or add {parts.hostname} to NO_PROXY."
    )


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host == "localhost" or host.endswith(".localhost")


def _certificates() -> Any:
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        name = "SSL_CERT_FILE" if os.environ.get("SSL_CERT_FILE") else "SSL_CERT_DIR"
        raise InputError(
            f"{name} names {os.environ.get(name)}, from which no certificates can be read "
            f"({describe(error)}). Correct it, or unset it."
        ) from error
