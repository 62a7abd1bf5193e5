"""One attempt at a chat completion, through langchain-openai over aiohttp."""

import asyncio
import os
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langsmith import tracing_context

from ...store.base.errors import InputError
from ...store.base.wording import option_name
from .cleaning import encodable
from .faults import Fault, read_fault
from .prompt import Prompt
from .settings import LLM, OPENAI_URL

# Anything shorter is a placeholder for a local server, and hiding it would garble replies.
_SHORTEST_SECRET = 8
# When HTTP 200 holds no completion, the library raises without the server's own words.
_RESPONSES: ContextVar[list[Any]] = ContextVar("responses")


async def _keep_response(response: object) -> None:
    _RESPONSES.get().append(response)


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str
    tokens: tuple[int, int] | None
    """Input and output, if the server counted them."""


def read_key(url: str) -> str:
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not key and url == OPENAI_URL:
        raise InputError(
            f"OPENAI_API_KEY is not set. Set it, or give {option_name('base_url')} for a server "
            "that needs no key."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError("OPENAI_API_KEY holds a character that no key has. Copy the key again.")
    return key


class Transport:
    """The connections of one run. They belong to the event loop that first uses them."""

    def __init__(self, llm: LLM, url: str, key: str) -> None:
        import openai
        from langchain_openai import ChatOpenAI

        async def api_key() -> str:
            return key or "none"

        self._key, self._timeout = key, llm.timeout
        self._http = openai.DefaultAioHttpClient(
            follow_redirects=False, event_hooks={"response": [_keep_response]}
        )
        self._chat = ChatOpenAI(
            model=llm.name,
            base_url=url,
            # An async key spares us the blocking client that would be built beside this one.
            api_key=api_key,
            http_async_client=self._http,
            openai_proxy=None,
            max_retries=0,
            use_responses_api=False,
            cache=False,
        )

    async def send(self, request: Prompt[Any], parameters: dict[str, Any]) -> Completion | Fault:
        messages = [("system", request.system), ("user", request.prompt)]
        responses: list[Any] = []
        _RESPONSES.set(responses)
        try:
            # The library's own timeout is for each read, which a dripping reply never reaches.
            async with asyncio.timeout(self._timeout):
                with tracing_context(enabled=False):
                    # As `extra_body`, a schema skips the library's parser, which would raise on
                    # a truncated reply and lose its token counts.
                    message = await self._chat.ainvoke(
                        [(role, encodable(text)) for role, text in messages if text],
                        extra_body=parameters,
                    )
        except TimeoutError:
            return Fault("timeout", f"no whole reply in {self._timeout:g} s", maybe_billed=True)
        except Exception as error:  # A malformed body can raise nearly anything in the library.
            return self._fault(error, responses)
        usage = message.usage_metadata
        tokens = None
        if usage and (sent := usage["input_tokens"]) > 0 and usage["output_tokens"] >= 0:
            # Some servers bill thinking as output, yet count it only in the total.
            tokens = sent, max(usage["output_tokens"], usage["total_tokens"] - sent)
        refused = message.additional_kwargs.get("refusal")
        return Completion(
            self._hide_key(str(refused or message.text)),
            "content_filter" if refused else str(message.response_metadata.get("finish_reason")),
            tokens,
        )

    def _fault(self, error: Exception, responses: list[Any]) -> Fault:
        from aiohttp import ClientConnectorError

        # A response whose body broke off cannot be read, and raises a RuntimeError.
        with suppress(IndexError, RuntimeError):
            response = responses[-1]
            return read_fault(response.status_code, self._hide_key(response.text), response.headers)
        chain: list[BaseException] = [error]
        while chain[-1].__cause__ is not None:
            chain.append(chain[-1].__cause__)
        unsent = [link for link in chain if isinstance(link, ClientConnectorError)]
        reason = unsent[0].os_error if unsent else chain[-1]
        detail = " ".join(self._hide_key(str(reason) or type(reason).__name__).split())
        return Fault("connection", detail[:300], maybe_billed=not unsent)

    def _hide_key(self, text: str) -> str:
        secret = len(self._key) >= _SHORTEST_SECRET
        return encodable(text.replace(self._key, "[key]") if secret else text)

    async def close(self) -> None:
        await self._http.aclose()
