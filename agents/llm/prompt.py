"""What is asked of an LLM, and what comes back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from ...store.files.manifest import digest
from ...store.runs.journal import Cause
from .cleaning import clean, encodable
from .settings import LLM

T = TypeVar("T")


@dataclass(frozen=True)
class Prompt(Generic[T]):
    """One question. The prompt must describe the reply's shape: a server may take no schema."""

    step: str
    """Names the call in the journal, and the schema."""
    prompt: str
    parse: Callable[[str], T]
    """Reads the cleaned reply. The text of a ValueError is shown to the LLM when asking again."""
    system: str = ""
    schema: Mapping[str, Any] | None = None
    """A strict JSON schema: an object, every property required, no additional ones."""
    temperature: float = 0.0
    max_tokens: int = 1024
    """Like `temperature`, the job's default: the user's setting takes its place."""
    expected_tokens: int = 60
    """The likely length of the reply, for dry runs."""
    divisible: bool = False
    """Whether the caller will split a request whose reply is truncated, so it is not re-asked."""
    fitted: bool = False
    """Whether `max_tokens` is known to fit the server, and is sent as it is."""
    gist: str | None = None
    """What stands for `prompt` in the key, if that also has details which may change freely."""

    def under(self, llm: LLM) -> "Prompt[T]":
        """This request with the user's settings in place of the job's."""
        return replace(
            self,
            temperature=self.temperature if llm.temperature is None else llm.temperature,
            max_tokens=llm.max_tokens or self.max_tokens,
        )

    def key(self, llm: LLM) -> str:
        """A hash of what decides the reply. Limits, such as `max_tokens`, are left out."""
        temperature = self.temperature if llm.temperature is None else llm.temperature
        parts = [llm.name, self.system, self.gist or self.prompt, self.schema, float(temperature)]
        return digest([*parts, llm.reasoning_effort] if llm.reasoning_effort else parts)[:32]

    def read(self, key: str, reply: str) -> "Reply[T]":
        """This request's own reading of what the LLM wrote."""
        text = clean(reply)
        try:
            return Reply(key, self.parse(text), text)
        except ValueError as error:
            return Reply(key, None, text, "invalid", encodable(" ".join(str(error).split()))[:300])

    @property
    def text(self) -> str:
        """All the words that are sent."""
        return f"{self.system}\n\n{self.prompt}" if self.system else self.prompt


@dataclass(frozen=True)
class Reply(Generic[T]):
    """The end of a request, after every attempt at it."""

    key: str
    """Joins to the journal's attempts."""
    value: T | None
    """What `parse` returned; None if the request failed."""
    text: str = ""
    """The last reply, without thinking and code fences."""
    cause: Cause | None = None
    detail: str = ""

    @property
    def too_long(self) -> bool:
        """Whether a shorter request might succeed. It would not end a model's thinking."""
        return self.cause in ("truncated", "context_overflow")
