"""Checking that a made suite's gold queries, which anyone may edit, give its stored answers."""

from contextlib import suppress
from typing import Any

import polars as pl

from ...store.base.events import Listener, Notice
from ...store.base.wording import counted, listed
from ...tools.sql.compiler import TABLE_NAME
from ...tools.sql.guard import SqlError
from ...tools.sql.query import QueryError
from ...tools.sql.sandbox import Sandbox
from ...tools.sql.table import Table, json_value
from .answers import SystemAnswer
from .formats import Question, Suite
from .scoring import score_answer

_WORDING = {"id", "question", "wording"}


def check_gold(suite: Suite, listener: Listener) -> None:
    if suite.as_made:
        return
    golds = {q.id: q.model_dump_json(exclude=_WORDING) for q in suite.questions}
    distinct = {golds[q.id]: q for q in suite.questions}
    with Sandbox({TABLE_NAME: suite.table.sql_frame}) as sandbox:
        holds = {gold: _holds(question, suite, sandbox) for gold, question in distinct.items()}
    if wrong := [name for name, gold in golds.items() if not holds[gold]]:
        text = (
            f"The gold sql of {counted(len(wrong), 'question')} fails, or does not give the stored "
            f"answer, by which it is scored all the same: {listed(wrong, len(wrong))}. For "
            "questions of your own, use `tabthink queries import`."
        )
        listener(Notice(text, "warning"))


def _holds(question: Question, suite: Suite, sandbox: Sandbox) -> bool:
    with suppress(QueryError, SqlError, LookupError):
        rows = sandbox.run(question.sql, question.parameters)
        answer = json_value(_in_form(rows, question, suite.table))
        given = SystemAnswer(id=question.id, answer=answer)
        return score_answer(question, given, suite.reference).right
    return False


def _in_form(rows: pl.DataFrame, question: Question, table: Table) -> Any:
    if question.form in ("number", "verdict"):
        return rows.to_series().to_list()[0] or 0
    columns = {column.name: column.to_list() for column in rows}
    first, last = rows.columns[0], rows.columns[-1]
    names = columns.get(table.fields[table.label].sql_name, columns[first])
    if question.form != "pairs":
        return names
    changed = [table.field(change.column).sql_name for change in question.request.changes]
    return list(zip(names, columns[changed[0] if changed else last], strict=True))
