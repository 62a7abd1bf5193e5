"""Plain text-to-SQL, the baseline that `ask` is measured against."""

from contextlib import suppress

from ..llm.cleaning import json_object
from ..llm.prompt import Prompt
from .conversation import UserQuestion
from .request_writer import RequestWriter

_GUIDE = """\
Write one DuckDB SELECT that answers the question, with only the columns that it asks for. _row \
numbers a table's rows from 0, in their order. No function may stand in FROM. Reply with the SQL \
alone."""


def text_to_sql(writer: RequestWriter, question: UserQuestion) -> Prompt[str]:
    """It tells all that `writer` does of the tables. No reply is ever asked for again."""
    return Prompt(
        "text_to_sql",
        "\n\n".join(writer.knowledge(question)),
        _read,
        _GUIDE,
        max_tokens=writer.profile.reply_limit(512),
        divisible=True,
    )


def _read(reply: str) -> str:
    """A model may wrap its SQL in JSON unasked, which is no fault of the SQL."""
    with suppress(ValueError):
        found = json_object(reply) if reply.startswith("{") else {}
        inner = found.get("request")
        return str((inner if isinstance(inner, dict) else found).get("sql") or reply)
    return reply
