"""Plain text-to-SQL, the baseline that `ask` is measured against."""

from contextlib import suppress

from ..llm.cleaning import json_object
from ..llm.prompt import Prompt
from .conversation import UserQuestion
from .guides import DIALECT_NAMES
from .request_writer import RequestWriter

_GUIDE = """\
Write one {} SELECT that answers the question, with only the columns that it asks for. {}Reply \
with the SQL alone."""
_DUCKDB = "_row numbers a table's rows from 0, in their order. No function may stand in FROM. "


def text_to_sql(writer: RequestWriter, question: UserQuestion) -> Prompt[str]:
    """It tells all that `writer` does of the tables. No reply is ever asked for again."""
    dialect = writer.offer.dialect or "duckdb"
    return Prompt(
        "text_to_sql",
        "\n\n".join(writer.knowledge(question)),
        _read,
        _GUIDE.format(DIALECT_NAMES[dialect], _DUCKDB * (dialect == "duckdb")),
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
