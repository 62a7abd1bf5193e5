"""Which LLM to call, and within which limits."""

import math
import os
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any
from urllib.parse import parse_qs, urlsplit

from ...store.base.errors import InputError
from ...store.base.settings import Option, Settings, document
from ...store.base.wording import option_name

OPENAI_URL = "https://api.openai.com/v1"
CHECKER_KEY = "TABTHINK_CHECKER_KEY"


def _option(text: str, metavar: str, **limits: Any) -> Option:
    return Option(text, metavar, "LLM", **limits)


@dataclass(frozen=True)
class LLM(Settings):
    """A model behind an OpenAI-compatible server. The key is read from `OPENAI_API_KEY`.

    Args:
        name: The model's name at the server.
        {settings}

    Example:
        >>> LLM("gpt-4o-mini", price=(0.15, 0.60), budget=1).budget
        1.0
    """

    name: str
    _: KW_ONLY
    base_url: Annotated[
        str | None, _option("An OpenAI-compatible server. By default, OPENAI_BASE_URL.", "URL")
    ] = None
    concurrency: Annotated[int, _option("Requests in flight at once; by default 8.", "N", ge=1)] = 8
    temperature: Annotated[
        float | None,
        _option("By default 0.2 for predictions and 0 for questions.", "T", ge=0, lt=math.inf),
    ] = None
    max_tokens: Annotated[
        int | None, _option("The longest reply, thinking included.", "N", ge=1)
    ] = None
    timeout: Annotated[
        float, _option("Seconds for one attempt; by default 120.", "S", gt=0, lt=math.inf)
    ] = 120.0
    rpm: Annotated[int | None, _option("Most requests in a minute.", "N", ge=1)] = None
    tpm: Annotated[int | None, _option("Most tokens in a minute.", "N", ge=1)] = None
    max_calls: Annotated[int | None, _option("Stop before the run passes N calls.", "N", ge=0)] = (
        None
    )
    budget: Annotated[
        float | None, _option("Stop before the run costs more.", "USD", ge=0, lt=math.inf)
    ] = None
    price: Annotated[
        tuple[float, float] | None,
        _option("Dollars for a million input and a million output tokens.", "IN,OUT", typed=str),
    ] = None
    context: Annotated[
        int | None,
        _option("The server's context in tokens. By default, learnt from it.", "N", ge=1),
    ] = None
    reasoning_effort: Annotated[
        str | None,
        _option("How much the model thinks, as in none, low or high.", "LEVEL", pattern=r"^\w+$"),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.name, str) or not self.name.strip() or not self.name.isprintable():
            raise InputError(f"The LLM's name must be text, such as 'gpt-4o'; got {self.name!r}.")
        if not all(0 <= amount < math.inf for amount in self.price or ()):
            raise InputError(f"{option_name('price')} takes two amounts; got {self.price!r}.")
        if self.price is None and self.budget is not None:
            raise InputError(
                f"A budget needs a price: give {option_name('price')}, the US dollars for a "
                "million input tokens and for a million output tokens."
            )
        if self.base_url is not None:
            self.endpoint()

    @property
    def key_variable(self) -> str:
        """The environment variable that holds its key."""
        return "OPENAI_API_KEY"

    def option(self, name: str) -> str:
        """How the user sets `llm` or `base_url` for this model."""
        return option_name(name)

    def identity(self, temperature: float = 0.0) -> dict[str, object]:
        """Its part in a run's identity, given the job's own temperature: none of its limits."""
        chosen = temperature if self.temperature is None else self.temperature
        # `prompts` stays 1, being hashed into folders' names. A reply is found by its own prompt.
        released = {"llm": self.name, "temperature": chosen, "prompts": 1}
        return released | {"reasoning_effort": self.reasoning_effort}

    def endpoint(self) -> str:
        """The base URL that requests go to."""
        if self.base_url is not None:
            return _checked_url(self.base_url, self.option("base_url"))
        return _checked_url(os.environ.get("OPENAI_BASE_URL") or OPENAI_URL, "OPENAI_BASE_URL")


document(LLM, LLM)


@dataclass(frozen=True)
class Checker(LLM):
    """A second model in another's run, whose limits on calls and cost it shares."""

    shares_server: bool = False

    @classmethod
    def beside(
        cls, main: LLM, given: str | LLM, base_url: str | None, price: tuple[float, float] | None
    ) -> "Checker":
        """By default it is on the main model's server, and as patient with it."""
        if not isinstance(given, LLM):
            paces = ("base_url", "concurrency", "timeout", "rpm", "tpm")
            given = LLM(given, **{name: getattr(main, name) for name in paces})
        own: dict[str, Any] = dict(vars(given))
        own |= {"base_url": base_url or given.base_url, "price": price or given.price}
        if given.name == main.name:
            raise InputError(
                f"{option_name('checker')} must name another model than {main.name!r}: one that "
                "agrees with itself proves little."
            )
        if (given.budget, given.max_calls) not in ((None, None), (main.budget, main.max_calls)):
            raise InputError(
                "The main LLM's budget and max_calls cover the checker. Set them there."
            )
        if (own["price"] is None) != (main.price is None):
            lacking = option_name("price" if main.price is None else "checker_price")
            raise InputError(
                f"The cost counts both models, so give {lacking} too; 0,0 if it is free."
            )
        own |= {"budget": main.budget, "max_calls": main.max_calls}
        checker = cls(**own)
        return replace(checker, shares_server=checker.endpoint() == main.endpoint())

    @property
    def key_variable(self) -> str:
        """The main key goes to the main server alone."""
        shared = self.shares_server and not os.environ.get(CHECKER_KEY, "").strip()
        return super().key_variable if shared else CHECKER_KEY

    def option(self, name: str) -> str:
        return option_name("checker" if name == "llm" else f"checker_{name}")


def _checked_url(url: str, setting: str) -> str:
    # The URL is not quoted back, since a wrong one may hold a secret.
    text = url.strip()
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not text.isprintable() or " " in text:
        raise InputError(f"{setting} must be an http or https URL, like http://localhost:8080/v1.")
    query = parse_qs(parts.query, keep_blank_values=True)
    if "@" in parts.netloc or parts.fragment or query.keys() - {"api-version"}:
        raise InputError(
            f"{setting} must hold no user name, password or query, but for Azure's api-version. "
            "Put a key in OPENAI_API_KEY."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path).geturl()


def default_llm_name() -> str | None:
    return os.environ.get("TABTHINK_LLM", "").strip() or None
