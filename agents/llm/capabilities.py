"""Which optional parts of a request a server takes, learnt from its refusals."""

import re
from typing import Any

from ...store.files.manifest import digest
from .cleaning import encodable
from .faults import Fault
from .prompt import Prompt

_NAMED_BY = {
    # First, since a refusal of a schema may quote a column named `temperature`.
    "json_schema": r"json.schema|response.format|structured.output|grammar",
    "max_tokens": r"max_completion_tokens",
    "temperature": r"temperature",
    "the system role": r"system.{0,3}(role|message|prompt)|role.{0,40}\bsystem|roles must alternate"
    r"|developer instruction|only user and assistant",
}
_BAD_SCHEMA = r"invalid (json )?schema"


class Capabilities:
    """Builds a request, leaving out what the server has rejected."""

    def __init__(self, reasoning_effort: str | None) -> None:
        self._effort = reasoning_effort
        self.rejected: set[str] = set()
        self._accepted: set[str] = set()
        self._bad_schemas: set[str] = set()

    def messages(self, request: Prompt[Any]) -> list[tuple[str, str]]:
        if "the system role" not in self.features(request):
            return [("user", encodable(request.text))]
        return [("system", encodable(request.system)), ("user", encodable(request.prompt))]

    def parameters(self, request: Prompt[Any], limit: int) -> dict[str, Any]:
        features = self.features(request)
        # The older name comes first: a server that lacks the newer one ignores it in silence,
        # and the budget would then have no bound.
        body: dict[str, Any] = {
            "max_tokens" if "max_tokens" in features else "max_completion_tokens": limit
        }
        if self._effort:
            body["reasoning_effort"] = self._effort
        if "temperature" in features:
            body["temperature"] = request.temperature
        if "json_schema" in features:
            name = re.sub(r"[^\w-]", "_", request.step, flags=re.ASCII)[:64]
            schema = {"name": name, "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def features(self, request: Prompt[Any]) -> set[str]:
        """The optional parts that the request would be sent with."""
        wanted = set(_NAMED_BY) - self.rejected
        refused = self._bad_schemas and digest(request.schema) in self._bad_schemas
        if refused or not request.schema:
            wanted.discard("json_schema")
        return wanted if request.system else wanted - {"the system role"}

    def is_untried(self, request: Prompt[Any]) -> bool:
        return not self._accepted or not self.features(request) <= self._accepted

    def accept(self, features: set[str]) -> None:
        self._accepted |= features | {"requests"}

    def learn(self, fault: Fault, request: Prompt[Any], sent: set[str]) -> bool:
        """Stop sending the part that the fault blames. False if it blames none."""
        if fault.cause not in ("rejected", "server_error"):
            return False
        untried = sent - self._accepted
        suspects = sent if fault.cause == "rejected" else untried
        named = (f for f, words in _NAMED_BY.items() if re.search(words, fault.body, re.IGNORECASE))
        blamed = [feature for feature in named if feature in suspects]
        if not blamed and fault.cause == "rejected" and not self._blames_effort(fault):
            # Some servers do not say what they dislike.
            blamed = [f for f in ("json_schema", "temperature", "the system role") if f in untried]
        # One schema that the server dislikes says nothing of the others.
        if blamed[:1] == ["json_schema"] and (
            "json_schema" in self._accepted or re.search(_BAD_SCHEMA, fault.body, re.IGNORECASE)
        ):
            self._bad_schemas.add(digest(request.schema))
        else:
            self.rejected.update(blamed[:1])
        return bool(blamed)

    def _blames_effort(self, fault: Fault) -> bool:
        return bool(self._effort and re.search("reasoning|think", fault.body, re.IGNORECASE))
