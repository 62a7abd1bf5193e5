"""Which optional parameters a server takes, learnt from its refusals."""

import re
from typing import Any

from .faults import Fault
from .prompt import Prompt

_NAMED_BY = {
    "max_tokens": r"max_completion_tokens",
    "temperature": r"temperature",
    "json_schema": r"json.schema|response.format|structured.output|grammar",
}


class Capabilities:
    """Builds the parameters of a request, leaving out those that the server has rejected."""

    def __init__(self) -> None:
        self.rejected: set[str] = set()
        self._accepted: set[str] = set()

    def parameters(self, request: Prompt[Any]) -> dict[str, Any]:
        # The older name comes first: a server that lacks the newer one ignores it in silence,
        # and the budget would then have no bound.
        limit = "max_completion_tokens" if "max_tokens" in self.rejected else "max_tokens"
        body: dict[str, Any] = {limit: request.max_tokens}
        if "temperature" in self.features(request):
            body["temperature"] = request.temperature
        if "json_schema" in self.features(request):
            name = re.sub(r"[^\w-]", "_", request.step, flags=re.ASCII)[:64]
            schema = {"name": name, "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def features(self, request: Prompt[Any]) -> set[str]:
        """The optional parameters that the request would be sent with."""
        wanted = set(_NAMED_BY) if request.schema else set(_NAMED_BY) - {"json_schema"}
        return wanted - self.rejected

    def is_untried(self, request: Prompt[Any]) -> bool:
        return not self.features(request) <= self._accepted

    def accept(self, features: set[str]) -> None:
        self._accepted |= features

    def learn(self, fault: Fault, sent: set[str]) -> bool:
        """Stop sending the parameter that the fault blames. False if it blames none."""
        if fault.cause not in ("rejected", "server_error"):
            return False
        suspects = sent if fault.cause == "rejected" else sent - self._accepted
        for feature, pattern in _NAMED_BY.items():
            if feature in suspects and re.search(pattern, fault.body, re.IGNORECASE):
                self.rejected.add(feature)
                return True
        if fault.cause == "rejected":
            # Some servers do not say what they dislike.
            for feature in ("json_schema", "temperature"):
                if feature in sent - self._accepted:
                    self.rejected.add(feature)
                    return True
        return False
