"""Why an LLM call gave no answer, and how far a run has come, in sentences."""

from ..store.runs.status import Status
from .formatting import duration, words

_CAUSES = {
    "invalid": "The LLM's reply was not in the form that was asked for.",
    "empty": "The LLM's reply was empty.",
    "truncated": "The LLM's reply was cut off at its limit of tokens.",
    "thinking": "The LLM spent its whole reply on thinking.",
    "context_overflow": "The prompt is longer than the LLM's context.",
    "maybe_cut": "The server seems to have cut the prompt short.",
    "crowded": "The server had no room for the prompt beside the others.",
    "oversized": "The server's response was too large to read.",
    "refused": "The LLM refused to answer.",
    "rejected": "The server rejected the request.",
    "unsupported": "The server does not support a part of the request.",
    "rate_limited": "The server's rate limit was reached.",
    "server_error": "The server answered with an error.",
    "timeout": "The server did not answer in time.",
    "connection": "The connection to the server failed.",
    "bad_key": "The server did not accept the key.",
    "forbidden": "The server forbade the request.",
    "bad_model": "The server does not know the model.",
    "quota": "The account's quota is used up.",
    "unfinished": "The call had not ended.",
}


def failure(error: str) -> str:
    """`error` is a journal's cause, or a sentence already."""
    return _CAUSES.get(error, error)


def progress(status: Status) -> str:
    if (task := status.progress) is None or not task.total:
        return ""
    left = f", about {duration(status.seconds_left)} left" if status.seconds_left else ""
    return f"{words(task.task).capitalize()}: {task.done:,} of {task.total:,}{left}."
