"""Running a written SELECT in the sandbox, and gathering what its answer rests on."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from sqlglot import exp

from ..backends.backend import Session
from ..guard import SqlError
from ..result import Result
from ..table import Table, json_value
from ..ties import Ties, find_ties, rows_of
from . import doubts
from .lineage import one_further, rows_behind
from .percentages import percentages
from .prober import Prober
from .refusals import refuse_doubtful
from .rewriting import Node
from .statement import Statement, sort_keys, whole_number
from .words import describe

_MOST_RANKED = 2000


def result_frame(statement: Statement, sandbox: Session) -> pl.DataFrame:
    return statement.without_strays(sandbox.run(statement.runnable(statement.admitted.sql)))


def run_select(
    sql: str, tables: Mapping[str, Table], sandbox: Session, *, by_model: bool
) -> Result:
    """Raises SqlError."""
    statement = Statement(sql, tables)
    probe = Prober(statement, sandbox)
    refuse_doubtful(statement, probe)
    try:
        frame = result_frame(statement, sandbox)
    except SqlError as error:
        if "VARCHAR" in str(error) and (causes := list(doubts.kept_as_text(statement))):
            raise SqlError(" ".join([*causes, str(error).partition("\n")[0]])) from error
        raise
    ties = _ties(statement, frame, probe, by_model)
    # Run again, a query may choose another of the groups that tie.
    behind = (
        None
        if ties.cuts_tie and statement.find(exp.Group)
        else rows_behind(statement, probe, frame)
    )
    unparsed = doubts.unparsed(statement, probe, frame, bool(behind and behind.unknown))
    warnings = [*doubts.ordered_as_text(statement), *unparsed]
    warnings += doubts.uncomputed(statement) if by_model else ()
    warnings += probe.shortfall()
    return Result(
        answer=shaped(frame),
        frame=frame,
        sql=statement.admitted.sql,
        words=describe(statement),
        behind=behind,
        warnings=tuple(dict.fromkeys(warnings)),
        columns=statement.columns(),
        statement=statement,
        selected=frame,
        ties=ties,
        constants=tuple(node.name for node in statement.find(exp.Literal)),
        order=doubts.order(statement, frame, ties),
        uses_today=statement.admitted.uses_today,
        percentages=percentages(statement, frame),
    )


def _ties(statement: Statement, result: pl.DataFrame, probe: Prober, by_model: bool) -> Ties:
    """Ranks matter only where an LLM may have read the rows. A user's bare LIMIT is a preview."""

    def run(sql: str) -> pl.DataFrame:
        if (frame := probe(sql)) is None:
            raise SqlError("The query could not be run again.")
        return statement.without_strays(frame)

    compared = by_model and all(table.sample is table for table in statement.tables.values())
    cut = any(map(_may_choose, statement.find(exp.Limit, exp.Fetch))) and (
        by_model or statement.find(exp.Order)
    )
    compared &= len(result) <= _MOST_RANKED
    if not compared and (not cut or _cuts_cleanly(statement, len(result), probe)):
        return Ties([], examined=bool(cut))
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


def _may_choose(limit: Node) -> bool:
    """Rows that show nothing but their rank are the same, whichever of a tie are kept."""
    query = limit.parent or limit
    shown = [part.unalias() for part in query.expressions]
    return not shown or not all(part in sort_keys(query) for part in shown)


def _cuts_cleanly(statement: Statement, kept: int, probe: Prober) -> bool:
    """With one more run: whether the only LIMIT falls between two ranks, or after the last row."""
    tree = statement.tree
    if not isinstance(tree, exp.Select) or tree.args.get("offset"):
        return False
    if len(statement.find(exp.Limit, exp.Fetch)) > 1 or not (most := whole_number(tree, "limit")):
        return False
    if kept < most:
        return True
    further = probe.result(one_further(tree)) if (keys := sort_keys(tree)) else None
    edge = () if further is None else further.slice(most - 1).rows()
    ranks = [json_value(row[-len(keys) - 1 : -1]) for row in edge]
    return len(ranks) == 1 or (len(ranks) == 2 and ranks[0] != ranks[1])


def shaped(frame: pl.DataFrame) -> Any:
    """A value for one cell, a list for one column, and otherwise a list of rows."""
    if frame.width > 1:
        return json_value(frame.rows())
    values = json_value(frame.to_series().to_list())
    return values[0] if len(values) == 1 else values
