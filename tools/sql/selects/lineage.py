"""The rows behind a SELECT's result, found by queries that are derived from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl
from sqlglot import exp

from ..result import RowsBehind
from ..table import Table
from .joins import Joins
from .statement import (
    Node,
    Statement,
    aggregates,
    group_keys,
    own_nodes,
    rank_keys,
    sort_keys,
    sources,
    valued,
)

Probe = Callable[[str], pl.DataFrame | None]
"""Runs a query; None if it fails, which only means that less can be shown."""

_CUTS = ("having", "qualify", "limit", "offset")
_DEEPEST = 8
_SKIPPING_NULLS = (
    exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Median, exp.Count, exp.ArgMin, exp.ArgMax, exp.Stddev,
    exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop,
)  # fmt: skip


@dataclass(frozen=True)
class _Traced:
    table: Table
    base: Node
    """The query that reads the table itself."""
    select: exp.Select
    """A copy of the query, with one more column: the list of row numbers behind each row."""
    column: str
    needed: list[Node]
    """What a row of `base` must have a value for."""


def rows_behind(statement: Statement, probe: Probe) -> RowsBehind | None:
    """Of a join, those of the table that gives the first column. None if they cannot be told."""
    # A natural join would be made on the row numbers too.
    selects = [] if statement.joins_naturally() else list(_answering(statement.tree))
    traced = [_traced(statement, select) for select in selects]
    found = [one for one in traced if one is not None]
    if not found or len(found) < len(traced) or len({one.table for one in found}) > 1:
        return None
    table, first = found[0].table, selects[0]
    plain = first is found[0].base and len(found) == len(sources(first)) == 1 and _is_uncut(first)
    has_value = _has_value(first)
    counting = statement.standalone(
        _over_rows(first, exp.Count(this=exp.Star())).where(has_value), first
    )
    if plain and (count := probe(counting)) is not None:
        # The cheap way, which matters on a large table.
        numbers = statement.standalone(
            _over_rows(first, exp.column(table.row_name)).where(has_value), first
        )
        query = f"SELECT *, {count.item()} FROM ({numbers})"
    else:
        parts = (
            f"SELECT unnest({t.column}) n FROM ({statement.standalone(t.select, first)})"
            for t in found
        )
        numbers = f"SELECT DISTINCT n FROM ({' UNION ALL '.join(parts)}) WHERE n >= 0"
        query = f"SELECT n, count(*) OVER () FROM ({numbers}) ORDER BY n"
    if (rows := probe(f"{query} LIMIT {table.most_listed}")) is None:
        return None
    unknown = max(_unknown(statement, one, probe) for one in found)
    return RowsBehind(table, rows.to_series().to_list(), rows[0, 1] if len(rows) else 0, unknown)


def _answering(query: Node | None) -> Iterator[Node]:
    """The queries whose rows make up a result: both sides of a UNION, or a formula's terms."""
    if isinstance(query, exp.Subquery):
        yield from _answering(query.this)
    elif isinstance(query, exp.Union) and _is_uncut(query):
        yield from _answering(query.this)
        yield from _answering(query.expression)
    elif isinstance(query, exp.Select) and not sources(query):
        for term in query.find_all(exp.Select):
            if term.parent_select is query and not term.find_ancestor(exp.CTE):
                yield from _answering(term)
    elif query is not None:
        yield query


def _traced(statement: Statement, select: Node, depth: int = 0) -> _Traced | None:
    if not isinstance(select, exp.Select) or not sources(select) or depth > _DEEPEST:
        return None
    if any(distinct.args.get("on") for distinct in select.find_all(exp.Distinct)):
        return None
    at, copy, column = _leading(statement, select), select.copy(), f"_behind_{depth}"
    source = sources(select)[at]
    alias = source.alias_or_name or f"_source_{depth}"
    grouped = bool(group_keys(select) or aggregates(select))
    if copy.args.get("distinct") and not copy.args.get("group") and not aggregates(select):
        copy.set("distinct", None)
        copy.set("group", exp.Group(all=True))
    base: Node
    behind: Node
    needed = _needed(select)
    if (table := statement.table_of(source)) is not None:
        base, row = select, exp.column(table.row_name, alias, quoted=True)
        behind = (
            _gathered(row, select)
            if grouped
            else exp.Anonymous(this="list_value", expressions=[row])
        )
    else:
        named = statement.ctes.get(source.name.lower()) if isinstance(source, exp.Table) else None
        if (inner := _traced(statement, named or source.unnest(), depth + 1)) is None:
            return None
        sources(copy)[at].replace(inner.select.subquery(exp.to_identifier(alias, quoted=True)))
        table, base, behind = inner.table, inner.base, exp.column(inner.column, alias, quoted=True)
        if grouped:
            behind = exp.Anonymous(this="flatten", expressions=[_gathered(behind, select)])
        passed = (n for n in needed if isinstance(n, exp.Column) and table.sql_field(n.name))
        needed = inner.needed + [n for n in passed if not n.table and base.is_star]
    return _Traced(table, base, copy.select(exp.alias_(behind, column), copy=False), column, needed)


def _gathered(rows: Node, select: Node) -> Node:
    listed, test = exp.Anonymous(this="list", expressions=[rows]), _has_value(select)
    return exp.Filter(this=listed, expression=exp.Where(this=test)) if test else listed


def _has_value(select: Node) -> Node | None:
    """The test that some aggregate takes a row in; None if all rows count."""
    tests = []
    for aggregate in aggregates(select):
        known = [exp.paren(argument).is_(exp.null()).not_() for argument in _arguments(aggregate)]
        if not known or not isinstance(aggregate, _SKIPPING_NULLS):
            return None
        tests.append(exp.and_(*known))
    return exp.or_(*tests) if tests else None


def _arguments(aggregate: Node) -> list[Node]:
    if isinstance(aggregate.parent, exp.Filter) or aggregate.this is None:
        return []
    if isinstance(aggregate, exp.ArgMin | exp.ArgMax):
        return _of_cells([aggregate.this, aggregate.expression])
    distinct = isinstance(aggregate.this, exp.Distinct)
    return _of_cells(aggregate.this.expressions if distinct else [aggregate.this])


def _of_cells(nodes: list[Node]) -> list[Node]:
    """A CASE leaves values out on purpose, as an outer join does."""
    meant = (exp.Case, exp.If, exp.AggFunc, exp.Window, exp.Order, exp.Star)
    return [node for node in nodes if node.find(exp.Column) and not node.find(*meant)]


def _needed(select: Node) -> list[Node]:
    arguments = [
        argument
        for aggregate in aggregates(select)
        if not isinstance(aggregate, exp.Count) or isinstance(aggregate.this, exp.Distinct)
        for argument in _arguments(aggregate)
    ]
    lists = [n.this for n in own_nodes(select, "expressions") if isinstance(n, exp.Explode)]
    ranked = rank_keys(select) + (sort_keys(select) if select.args.get("limit") else [])
    return arguments + _of_cells(lists + ranked)


def _leading(statement: Statement, select: Node) -> int:
    """The source whose rows are measured: the largest that is aggregated, or the first shown."""
    joins, gathered = Joins(statement, select), aggregates(select)
    every = [at for at in range(len(joins.sources)) if not joins.only_filters(at)]
    if gathered and len(every) > 1:
        measured = {
            at for a in gathered for column in valued(a.this) for at in joins.owners(column)
        }
        return max(sorted(measured) or every, key=lambda at: _size(statement, joins.sources[at]))
    columns = (column for shown in select.expressions for column in shown.find_all(exp.Column))
    return next((at for c in columns if c.parent_select is select for at in joins.owners(c)), 0)


def _size(statement: Statement, source: Node) -> int:
    """Of the largest table that a source reads."""
    if (table := statement.table_of(source)) is not None:
        return table.known_size or len(table.frame)
    query = statement.query_of(source)
    return max((_size(statement, part) for part in (sources(query) if query else ())), default=0)


def _is_uncut(select: Node) -> bool:
    return not any(map(select.args.get, _CUTS))


def _over_rows(select: Node, shown: Node) -> exp.Select:
    """Another value of the rows that a query's FROM and WHERE give."""
    kept = {
        clause: select.copy().args.get(clause) for clause in ("with_", "from_", "joins", "where")
    }
    return exp.Select(expressions=[shown], **kept)


def _unknown(statement: Statement, traced: _Traced, probe: Probe) -> int:
    """How many rows an empty cell keeps out of a condition, an aggregate, a group or a ranking."""
    select, tests = traced.base, []
    empty, where = [f"({_sql(node)}) IS NULL" for node in traced.needed], select.args.get("where")
    keys = [*group_keys(select), *rank_keys(select)]
    for part in _conjuncts(where.this) if where else ():
        # To leave out the rows that have no group or no rank is to leave them unknown.
        if (key := _known(part)) is not None and key in keys:
            empty.append(f"({_sql(key)}) IS NULL")
        else:
            tests.append(f"({_sql(part)})")
    if not (tests or empty) or any(join.side for join in select.args.get("joins") or ()):
        return 0
    condition = " AND ".join(tests) or "true"
    test = f"({condition}) IS NULL OR (({condition}) AND ({' OR '.join(empty) or 'false'}))"
    counting = _over_rows(select, exp.Count(this=exp.Star()))
    found = probe(
        statement.standalone(counting.where(test, append=False, dialect="duckdb"), select)
    )
    return 0 if found is None else int(found.item())


def _conjuncts(condition: Node) -> list[Node]:
    return list(condition.flatten(unnest=False)) if isinstance(condition, exp.And) else [condition]


def _known(test: Node) -> Node | None:
    """The x of `x IS NOT NULL`."""
    inner = test.this if isinstance(test, exp.Not) else test if test.args.get("negate") else None
    is_null = isinstance(inner, exp.Is) and isinstance(inner.expression, exp.Null)
    return inner.this if inner is not None and is_null else None


def _sql(node: Node) -> str:
    return node.sql(dialect="duckdb")
