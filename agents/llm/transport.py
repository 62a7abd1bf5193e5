"""One attempt at a chat completion, through langchain-openai over aiohttp."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from ...store.base.errors import InputError
from .cleaning import encodable
from .faults import Fault, read_fault
from .settings import LLM, OPENAI_URL

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

    from .connection import Exchange

# No reply within its limit comes near this, with its thinking and every character escaped.
_ENVELOPE_BYTES, _BYTES_FOR_A_TOKEN = 2**20, 100
# How OpenRouter, DeepSeek and vLLM end a reply that broke off on their side.
_BROKEN_OFF = ("error", "insufficient_system_resource", "abort")


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str
    tokens: tuple[int, int] | None
    """Input and output, if the server counted them."""
    mostly_thinking: bool = False
    """Whether the server reports thinking apart from the text, and more of it than of text."""
    from_ollama: bool = False
    cache: tuple[int, int] = (0, 0)
    """The input tokens that were read from the server's cache, and those written to it."""


def read_key(llm: LLM) -> str:
    key = os.environ.get(variable := llm.key_variable, "").strip()
    if not key and llm.endpoint() == OPENAI_URL:
        raise InputError(
            f"{variable} is not set. Set it, or give {llm.option('base_url')} for a server "
            "that needs no key."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Copy the key again.")
    return key


class Transport:
    """The connections of one run. They belong to the event loop that first uses them."""

    def __init__(self, llm: LLM, url: str, key: str) -> None:
        from langchain_openai import ChatOpenAI

        from .connection import Connection

        async def api_key() -> str:
            return key or "none"

        base_url, _, query = url.partition("?")
        self._http = Connection(llm, url, key)
        self._chat = ChatOpenAI(
            model=llm.name,
            base_url=base_url,
            # An async key spares us the blocking client that would be built beside this one.
            api_key=api_key,
            # The only query allowed is Azure's version, and Azure has its own header for a key.
            default_query=dict(parse_qsl(query)),
            default_headers={"api-key": key} if query and key else None,
            http_async_client=self._http,
            http_socket_options=(),
            openai_proxy=None,
            max_retries=0,
            use_responses_api=False,
            cache=False,
        )

    async def send(
        self, messages: list[tuple[str, str]], parameters: dict[str, Any], limit: int
    ) -> tuple[Completion | Fault, float]:
        """What came back, and the seconds that it took."""
        from langsmith import tracing_context

        from .connection import EXCHANGE, Exchange

        EXCHANGE.set(exchange := Exchange(_ENVELOPE_BYTES + _BYTES_FOR_A_TOKEN * limit))
        try:
            with tracing_context(enabled=False):
                # As `extra_body`, a schema skips the library's parser, which would raise on a
                # truncated reply and lose its token counts.
                message = await self._chat.ainvoke(messages, extra_body=parameters)
            assert exchange.response is not None
            return _completion(message, exchange.response.json()), exchange.seconds
        except Exception as error:  # A malformed body can raise nearly anything in the library.
            return exchange.fault or self._fault(error, exchange), exchange.seconds

    def _fault(self, error: Exception, exchange: "Exchange") -> Completion | Fault:
        from aiohttp import ClientConnectorError

        if (response := exchange.response) is not None:
            return _withheld_reply(response.text) or read_fault(
                response.status_code, response.text, response.headers
            )
        chain: list[BaseException] = [error]
        while chain[-1].__cause__ is not None:
            chain.append(chain[-1].__cause__)
        unsent = [link for link in chain if isinstance(link, ClientConnectorError)]
        reason = unsent[0].os_error if unsent else chain[-1]
        detail = " ".join(self._http.hide_key(str(reason) or type(reason).__name__).split())
        return Fault("connection", encodable(detail[:300]), maybe_billed=not unsent)

    async def close(self) -> None:
        await self._http.aclose()


def _withheld_reply(body: str) -> Completion | None:
    """Groq answers with an error when a reply is cut off, or does not fit its schema."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if (error := json.loads(body)["error"])["code"] == "json_validate_failed":
            if "max completion tokens" in body.lower():
                return Completion("", "length", None)
            return Completion(encodable(str(error.get("failed_generation") or "")), "stop", None)
    return None


def _completion(message: "AIMessage", body: dict[str, Any]) -> Completion | Fault:
    choice, usage = body["choices"][0], message.usage_metadata
    reason, tokens, thinking = str(choice.get("finish_reason")), None, False
    cache = 0, 0
    if usage and (sent := usage["input_tokens"]) > 0 and usage["output_tokens"] >= 0:
        # Some servers bill thinking as output, yet count it only in the total.
        tokens = sent, max(usage["output_tokens"], usage["total_tokens"] - sent)
        reported = usage.get("output_token_details", {}).get("reasoning", 0)
        thinking = 2 * max(reported, tokens[1] - usage["output_tokens"]) > tokens[1]
        details = body["usage"].get("prompt_tokens_details") or {}
        cache = int(details.get("cached_tokens") or 0), int(details.get("cache_write_tokens") or 0)
    if reason in _BROKEN_OFF or choice.get("error"):
        error = choice.get("error") or f"the reply broke off with finish_reason {reason}"
        return read_fault(200, json.dumps({"error": error}), {}, tokens)
    refused = message.additional_kwargs.get("refusal")
    text = encodable(str(refused or message.text))
    thoughts = choice["message"].get("reasoning_content") or choice["message"].get("reasoning")
    return Completion(
        text,
        "content_filter" if refused else reason,
        tokens,
        thinking or len(str(thoughts or "")) > len(text),
        body.get("system_fingerprint") == "fp_ollama",
        cache,
    )
