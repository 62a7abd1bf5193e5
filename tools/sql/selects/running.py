"""Running a written SELECT in the sandbox, and gathering what its answer rests on."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from sqlglot import exp

from ..backends.backend import Session
from ..guard import SqlError
from ..result import Result
from ..table import Table, json_value
from ..ties import Ties, find_ties, rows_of
from . import checks
from .lineage import rows_behind
from .statement import Statement, sort_keys
from .words import describe

_MOST_RANKED = 2000


def result_frame(statement: Statement, sandbox: Session) -> pl.DataFrame:
    return _without_strays(statement, sandbox.run(statement.runnable(statement.admitted.sql)))


def _without_strays(statement: Statement, frame: pl.DataFrame) -> pl.DataFrame:
    stray = statement.stray_columns()
    return pl.DataFrame([column for column in frame if column.name not in stray] or frame)


@dataclass
class _Prober:
    """Runs the queries that check another, for about as long in all as one query may take."""

    statement: Statement
    sandbox: Session
    seconds: float = 0.0
    gave_up: bool = False

    def __call__(self, sql: str) -> pl.DataFrame | None:
        self.gave_up = self.seconds > self.sandbox.limits.seconds
        if self.gave_up:
            return None
        started = time.monotonic()
        try:
            return self.sandbox.run(self.statement.runnable(sql))
        except SqlError:
            return None
        finally:
            self.seconds += time.monotonic() - started


def run_select(
    sql: str, tables: Mapping[str, Table], sandbox: Session, *, by_model: bool
) -> Result:
    """Raises SqlError."""
    statement = Statement(sql, tables)
    frame = result_frame(statement, sandbox)
    probe = _Prober(statement, sandbox)
    texts, ties = checks.text_literals(statement, probe), _ties(statement, frame, probe, by_model)
    # Run again, a query may choose another of the groups that tie.
    behind = None if ties.cuts_tie and statement.find(exp.Group) else rows_behind(statement, probe)
    warnings = [checks.cut_tie(frame, ties)] if ties.cuts_tie else []
    warnings += [*checks.among_items(texts), *checks.ordered_as_text(statement)]
    warnings += checks.unparsed(statement)
    warnings += checks.uncomputed(statement) if by_model else ()
    if statement.tree is None or probe.gave_up:
        why = "too slow to run again" if probe.gave_up else "too unusual to analyse"
        warnings.append(f"The query is {why}, so it was not checked for ties or empty cells.")
    return Result(
        answer=shaped(frame),
        frame=frame,
        sql=statement.admitted.sql,
        words=describe(statement),
        behind=behind,
        warnings=tuple(dict.fromkeys(warnings)),
        columns=statement.columns(),
        grouped=statement.grouped(),
        texts=texts,
        constants=tuple(node.name for node in statement.find(exp.Literal)),
        order=checks.order(statement, frame, ties),
        uses_today=statement.admitted.uses_today,
    )


def _ties(statement: Statement, result: pl.DataFrame, probe: _Prober, by_model: bool) -> Ties:
    """Ranks matter only where an LLM may have read the rows. A user's bare LIMIT is a preview."""

    def run(sql: str) -> pl.DataFrame:
        if (frame := probe(sql)) is None:
            raise SqlError("The query could not be run again.")
        return _without_strays(statement, frame)

    compared = by_model and all(table.sample is table for table in statement.tables.values())
    cut = statement.find(exp.Limit, exp.Fetch) and (by_model or statement.find(exp.Order))
    if len(result) > _MOST_RANKED or not (compared or cut):
        return Ties([])
    sql = statement.admitted.sql
    if statement.tree and statement.tree.args.get("order") and not statement.tree.args.get("limit"):
        # Rows that only the table's order tells apart still tie.
        tree = statement.tree.copy()
        terms = zip(tree.args["order"].expressions, sort_keys(tree), strict=False)
        if not (ranking := [term for term, key in terms if not statement.is_row_number(key)]):
            return Ties([])
        tree.args["order"].set("expressions", ranking)
        sql = tree.sql(statement.dialect)
    return find_ties(sql, statement.dialect, run, rows_of(result))


def shaped(frame: pl.DataFrame) -> Any:
    """A value for one cell, a list for one column, and otherwise a list of rows."""
    if frame.width > 1:
        return json_value(frame.rows())
    values = json_value(frame.to_series().to_list())
    return values[0] if len(values) == 1 else values
