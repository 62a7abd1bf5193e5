"""How often a request is tried, how long it waits, and what is said when the run must stop."""

import random
from dataclasses import dataclass

from ...store.base.errors import InputError, StoppedError
from ...store.base.wording import option_name
from .faults import Fault
from .settings import LLM

RESUME = "Nothing is lost: run the same command again to go on."


@dataclass(frozen=True)
class RetryPolicy:
    replies: int = 3
    """Replies bought for one request, if all are invalid, empty or truncated."""
    faults: int = 6
    """Server errors and broken connections for one request. A timeout counts as two."""
    rate_limits: int = 9
    """HTTP 429s while no other request is answered. Their waits add up to about a minute."""
    wasted: int = 8
    """Requests that may fail for one cause, besides four for each valid reply, before a stop."""
    first_wait: float = 0.5
    longest_wait: float = 30.0
    longest_retry_after: float = 600.0

    def wait(self, failures: int) -> float:
        """Seconds before the next attempt: doubling, with jitter so that retries spread out."""
        ceiling = min(self.longest_wait, self.first_wait * 2.0 ** min(failures - 1, 20))
        return ceiling * _JITTER.uniform(0.5, 1.0)


# Its own generator, so that retries leave the user's seeded one alone.
_JITTER = random.Random()


def advice(cause: str) -> str:
    """What to change when replies fail for this cause."""
    longer = f"Raise {option_name('max_tokens')}"
    if cause == "thinking":
        return f"{longer}, or give {option_name('reasoning_effort', 'low')} or none"
    return longer if cause == "truncated" else f"Try another {option_name('llm')}"


def stop_error(fault: Fault, model: LLM) -> InputError | StoppedError:
    """The error for a fault that asking again has not cured, or cannot."""
    said = f"({fault.detail.rstrip('.')})"
    name, url, key = model.name, model.endpoint(), model.key_variable
    llm, base_url = model.option("llm"), model.option("base_url")
    match fault.cause:
        case "bad_key":
            return InputError(f"{url} refused the key {said}. Check {key}.")
        case "forbidden":
            return InputError(f"{url} forbids the requests {said}. Check {key} and {llm}.")
        case "context_overflow":
            return InputError(
                f"The prompts do not fit the LLM at {url} {said}. Give the server a longer "
                "context, or send less in each."
            )
        case "thinking" | "truncated" | "invalid" | "empty" | "refused":
            return StoppedError(
                f"Nearly every request gets no usable reply {said}. {advice(fault.cause)}. {RESUME}"
            )
        case "bad_model":
            return InputError(
                f"{url} does not serve the model {name!r} {said}. Check {llm}, and {base_url}, "
                "which usually ends in /v1."
            )
        case "rejected":
            return InputError(
                f"{url} rejects the requests {said}. Check {llm}, {base_url}, "
                f"{option_name('max_tokens')} and {option_name('reasoning_effort')}."
            )
        case "quota":
            return StoppedError(f"The quota at {url} is spent {said}. {RESUME}")
        case "rate_limited":
            return StoppedError(
                f"{url} keeps limiting the rate {said}. Set {option_name('rpm')} or "
                f"{option_name('tpm')}, or wait. {RESUME}"
            )
        case "timeout":
            return StoppedError(
                f"{url} keeps timing out {said}. If it is only slow, raise "
                f"{option_name('timeout')} or lower {option_name('concurrency')}. {RESUME}"
            )
        case "connection":
            return StoppedError(
                f"The connection to {url} keeps failing {said}. Check that the server is running. "
                f"{RESUME}"
            )
        case _:
            return StoppedError(f"{url} keeps failing {said}. {RESUME}")
