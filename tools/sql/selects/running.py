"""Running a written SELECT in the sandbox, and gathering what its answer rests on."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from sqlglot import exp

from ..guard import SqlError
from ..result import Result
from ..sandbox import Sandbox
from ..table import Table, json_value
from . import checks
from .lineage import rows_behind
from .statement import Statement
from .words import describe


def result_frame(statement: Statement, sandbox: Sandbox) -> pl.DataFrame:
    frame = sandbox.run(statement.runnable(statement.admitted.sql))
    stray = statement.stray_columns()
    return pl.DataFrame([column for column in frame if column.name not in stray] or frame)


def run_select(
    sql: str, tables: Mapping[str, Table], sandbox: Sandbox, *, by_model: bool
) -> Result:
    """Raises SqlError."""
    statement = Statement(sql, tables)
    frame = result_frame(statement, sandbox)

    def probe(query: str) -> pl.DataFrame | None:
        try:
            return sandbox.run(statement.runnable(query))
        except SqlError:
            return None

    behind = rows_behind(statement, probe)
    warnings = [*checks.cut_ties(statement, probe), *checks.ordered_as_text(statement)]
    warnings += checks.uncomputed(statement) if by_model else ()
    if statement.tree is None:
        warnings.append("The query ran, but it could not be analysed, so its parts are unchecked.")
    whole = all(table.sample is table for table in statement.tables.values())
    return Result(
        answer=shaped(frame),
        frame=frame,
        sql=statement.admitted.sql,
        words=describe(statement),
        behind=behind,
        warnings=tuple(dict.fromkeys(warnings)),
        columns=statement.columns(),
        grouped=statement.grouped(),
        texts=checks.text_literals(statement, probe),
        constants=tuple(node.name for node in statement.find(exp.Literal)),
        ranking=checks.ranking(statement, frame, probe) if by_model and whole else None,
        uses_today=statement.admitted.uses_today,
    )


def shaped(frame: pl.DataFrame) -> Any:
    """A value for one cell, a list for one column, and otherwise a list of rows."""
    if frame.width > 1:
        return json_value(frame.rows())
    values = json_value(frame.to_series().to_list())
    return values[0] if len(values) == 1 else values
