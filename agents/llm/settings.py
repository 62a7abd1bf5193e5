"""Which LLM to call, and within which limits."""

import math
import os
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from urllib.parse import urlsplit

from ...store.base.errors import InputError

OPENAI_URL = "https://api.openai.com/v1"


@dataclass(frozen=True)
class LLM:
    """A model behind an OpenAI-compatible server. The key is read from `OPENAI_API_KEY`."""

    name: str
    _: KW_ONLY
    base_url: str | None = None
    """By default `OPENAI_BASE_URL`, or else OpenAI's own."""
    concurrency: int = 8
    """The most requests in flight."""
    temperature: float | None = None
    """By default the job's own."""
    max_tokens: int | None = None
    """The longest reply, thinking included. By default the job's own."""
    timeout: float = 120.0
    """Seconds for one attempt, from connecting to the reply's last byte."""
    rpm: int | None = None
    """The most requests a minute."""
    tpm: int | None = None
    """The most tokens a minute, input and output together."""
    max_calls: int | None = None
    """The most requests in the whole run, retries and restarts included."""
    budget: float | None = None
    """The most US dollars for the whole run. Needs `price`."""
    price: tuple[float, float] | None = None
    """US dollars for a million input tokens, and for a million output tokens."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or not self.name.isprintable():
            raise InputError(f"The LLM's name must be text, such as 'gpt-4o'; got {self.name!r}.")
        self._keep_number("concurrency", int, 1)
        self._keep_number("timeout", float, 0.001)
        for name, kind, least in _OPTIONAL_NUMBERS:
            if getattr(self, name) is not None:
                self._keep_number(name, kind, least)
        if self.price is not None:
            object.__setattr__(self, "price", _checked_price(self.price))
        elif self.budget is not None:
            raise InputError(
                "A budget needs a price: give --price IN,OUT, the US dollars for a million input "
                "tokens and for a million output tokens."
            )
        if self.base_url is not None:
            _checked_url(self.base_url, "base_url")

    def identity(self, temperature: float = 0.0) -> dict[str, object]:
        """Its part in a run's identity, given the job's own temperature: none of its limits."""
        chosen = temperature if self.temperature is None else self.temperature
        # `prompts` stays 1, being hashed into folders' names. A reply is found by its own prompt.
        return {"llm": self.name, "temperature": chosen, "prompts": 1}

    def endpoint(self) -> str:
        """The base URL that requests go to."""
        if self.base_url is not None:
            return _checked_url(self.base_url, "base_url")
        return _checked_url(os.environ.get("OPENAI_BASE_URL") or OPENAI_URL, "OPENAI_BASE_URL")

    def _keep_number(self, name: str, kind: type[float], least: float) -> None:
        value = getattr(self, name)
        if not _is_number(value, least) or (kind is int and not isinstance(value, Integral)):
            wanted = "a whole number" if kind is int else "a number"
            raise InputError(f"{name} must be {wanted}, at least {least}; got {value!r}.")
        # As a built-in, so that 0, 0.0 and NumPy's zero hash to the same request.
        object.__setattr__(self, name, kind(value))


_OPTIONAL_NUMBERS: tuple[tuple[str, type[float], float], ...] = (
    ("temperature", float, 0),
    ("max_tokens", int, 1),
    ("rpm", int, 1),
    ("tpm", int, 1),
    ("max_calls", int, 0),
    ("budget", float, 0),
)


def _is_number(value: object, least: float) -> bool:
    if isinstance(value, bool):
        return False
    return isinstance(value, Real) and least <= float(value) < math.inf


def _checked_price(price: object) -> tuple[float, float]:
    if isinstance(price, tuple | list) and len(price) == 2 and all(_is_number(p, 0) for p in price):
        return float(price[0]), float(price[1])
    raise InputError(
        "price must be two amounts, the US dollars for a million input tokens and for a million "
        f"output tokens; got {price!r}."
    )


def _checked_url(url: object, setting: str) -> str:
    # The URL is not quoted back, since a wrong one may hold a secret.
    text = url.strip() if isinstance(url, str) else ""
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not text.isprintable() or " " in text:
        raise InputError(f"{setting} must be an http or https URL, like http://localhost:8080/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            f"{setting} must hold no user name, password or query. Put a key in OPENAI_API_KEY."
        )
    return text.rstrip("/").removesuffix("/chat/completions")
