"""Telling from a server's answer what went wrong. Servers agree on little, so words count too."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from ...store.runs.journal import Cause

_LONGEST_DETAIL = 300
_WORDS: tuple[tuple[Cause, str], ...] = (
    ("refused", r"content.(filter|policy|management)"),
    (
        "quota",
        r"insufficient[_ ](quota|balance|credit|funds)|credit balance|hard.limit"
        r"|(budget|key) limit exceeded",
    ),
    ("bad_key", r"(invalid|incorrect|missing|wrong).api.key|api.key.{0,20}(not valid|invalid)"),
    # llama.cpp's slots share one cache, so this says nothing of the request's own length.
    ("crowded", r"context size has been exceeded"),
    (
        "context_overflow",
        r"context.?(length|size|window)|(prompt|input) is too long|maximum model length"
        r"|input token(s| count).{0,30}exceed|greater than max_model_len",
    ),
    (
        "bad_model",
        r"model.not.(found|exist)|(unknown|invalid|no such|not a valid) model"
        r"|\bmodel\W+\S+\W+(does not exist|(is |was )?not found)",
    ),
)
_STATUSES: dict[int, Cause] = {
    401: "bad_key",
    402: "quota",
    403: "forbidden",
    404: "bad_model",
    405: "bad_model",
    408: "server_error",
    409: "server_error",
    413: "context_overflow",
    429: "rate_limited",
}


@dataclass(frozen=True)
class Fault:
    """An attempt that brought no completion."""

    cause: Cause
    detail: str
    retry_after: float | None = None
    body: str = ""
    """The server's whole answer, in which a parameter that it rejects may be named."""
    maybe_billed: bool = False
    tokens: tuple[int, int] | None = None
    """Input and output, if the server counted them all the same."""
    shorter_limit: int | None = None
    """A limit on the reply with which the request may be taken."""


def read_fault(
    status: int, body: str, headers: Mapping[str, str], tokens: tuple[int, int] | None = None
) -> Fault:
    """The fault in an HTTP answer that holds no completion, whatever its status."""
    message, code = _read_error(body)
    if status < 300 and not message:
        message = "an empty body"
    # Gateways pass an upstream failure on as HTTP 200, with the real status in the body.
    real = code if status < 300 and code is not None else status
    detail = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    wait = retry_after(headers)
    # OpenRouter's 402 with a wait means too much spending in flight, not an empty account.
    cause = "rate_limited" if real == 402 and wait is not None else _cause(real, body[:4000])
    return Fault(cause, detail, wait, body[:4000], tokens=tokens)


def _cause(status: int, body: str) -> Cause:
    if status == 429 and "request too large" in body.lower():
        return "context_overflow"
    # Before the other words, since such an answer quotes the user's text.
    if status == 403 and re.search("moderation|flagged", body, re.IGNORECASE):
        return "refused"
    if status != 401 and not body.lstrip().startswith("<"):
        for cause, pattern in _WORDS:
            if re.search(pattern, body, re.IGNORECASE) and (status != 429 or cause == "quota"):
                return cause
    if status in _STATUSES:
        return _STATUSES[status]
    if 300 <= status < 400:
        return "bad_model"
    return "rejected" if 400 <= status < 500 else "server_error"


def _read_error(body: str) -> tuple[str, int | None]:
    message, code = body, None
    if body.lstrip().startswith("<"):
        title = re.search(r"<title>([^<]*)", body, re.IGNORECASE)
        message = "a web page" + (f" ({title[1].strip()})" if title else "") + ", not a completion"
    with suppress(ValueError, RecursionError, LookupError, TypeError, OverflowError):
        parsed = json.loads(body)
        error: Any = parsed.get("error", parsed) if isinstance(parsed, dict) else body
        message = str(error["message"] if isinstance(error, dict) else error)
        code = int(error["code"])
    message = " ".join(message.split()).encode(errors="replace").decode()
    return message[:_LONGEST_DETAIL], code if code and 400 <= code < 600 else None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait, given as a number or as a date."""
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0.0, mktime_tz(date) - time.time())
    return None
