"""The rows behind a SELECT's result, found by queries that are derived from it.

The search goes down from the query, through the sub-queries that it measures, to one table. At each
level a row is known by its marks: a table's by its number, and a group by its keys.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl
from sqlglot import exp

from ..result import RowsBehind
from ..table import Table
from .joins import Joins, qualified
from .prober import Prober
from .rewriting import Node, conjuncts, edited, fill, over_rows
from .statement import (
    Statement,
    aggregates,
    group_keys,
    own_nodes,
    passes_rows,
    rank_keys,
    sort_keys,
    sources,
    valued,
    whole_number,
)

_CUTS = ("having", "qualify", "limit", "offset")
_DEEPEST, _MOST_NAMED = 8, 100
_SKIPPING_NULLS = (
    exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Median, exp.Count, exp.ArgMin, exp.ArgMax, exp.Stddev,
    exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop,
)  # fmt: skip


@dataclass(frozen=True)
class _Level:
    """One query on the way down to the table."""

    original: Node
    select: exp.Select
    """A copy whose measured source shows its marks."""
    marks: list[Node]
    """Those of that source's rows."""
    table: Table
    inner: "_Level | None"

    @property
    def own_marks(self) -> list[Node]:
        """Those of the rows of its result."""
        if passes_rows(self.original):
            return self.marks
        return group_keys(self.original) or [exp.Literal.number(1)]

    @property
    def base(self) -> Node:
        """The query that reads the table itself."""
        return self.original if self.inner is None else self.inner.base


def rows_behind(statement: Statement, probe: Prober, result: pl.DataFrame) -> RowsBehind | None:
    """Of a join, those of the table that is measured. None if they cannot be told."""
    # A natural join would be made on the row numbers too.
    selects = [] if statement.joins_naturally() else list(_answering(statement.tree))
    levels = [_level(statement, select) for select in selects]
    found = [level for level in levels if level is not None]
    if not found or len(found) < len(levels) or len({level.table for level in found}) > 1:
        return None
    numbering = [_of_shown_groups(statement, level, result) or _numbers(level) for level in found]
    parts = (
        f"SELECT * FROM ({statement.standalone(query, level.original)}) AS part"
        for query, level in zip(numbering, found, strict=True)
    )
    rows = f"FROM ({' UNION ALL '.join(parts)}) AS behind WHERE _mark_0 >= 0"
    table, first = found[0].table, selects[0]
    once = len(found) == len(sources(first)) == 1 and found[0].inner is None
    if table.sample is table:
        listed = probe(f"SELECT DISTINCT _mark_0 {rows}")
    elif not once:  # A join is made once, for both the first rows and their count.
        each = f"FROM (SELECT DISTINCT _mark_0 {rows}) AS numbers"
        listed = probe(f"SELECT *, count(*) OVER () {each} ORDER BY 1 LIMIT {table.most_listed}")
    else:
        # Without an order or a DISTINCT, an engine can stop early on a large table.
        plain = not numbering[0].find(exp.Subquery) and _is_uncut(numbering[0])
        order = "" if plain else "ORDER BY 1"
        listed = probe(f"SELECT _mark_0 {rows} {order} LIMIT {table.most_listed}")
    unknown = max(_unknown(statement, level, probe) for level in found)
    if listed is None:  # A server does not number the rows of a large table.
        unnumbered = _numbers(replace(found[0], marks=[exp.Literal.number(0)])).subquery("behind")
        counts = once and probe.rows(exp.select("count(*)").from_(unnumbered), first)
        return RowsBehind(table, [], int(counts[0][0]), unknown) if counts else None
    numbers = listed.to_series().unique().sort().to_list()
    count = len(numbers)
    if count and listed.width > 1:
        count = int(listed[0, 1])
    elif table.sample is not table and count == table.most_listed:
        ranked = first is statement.tree and _counts_groups(first)
        if ranked and (groups := probe.result(one_further(first))) is not None:
            count = int(groups.to_series(-1).head(len(result)).sum())
        elif (counted := probe(f"SELECT count(*) {rows}")) is not None:
            count = int(counted.item())
        else:
            return None
    return RowsBehind(table, numbers, count, unknown)


def one_further(select: Node) -> Node:
    """A query with a LIMIT, taken one row further: its columns, its sort keys, and a group's size.

    One run tells both whether the LIMIT cuts a tie, and how many rows are behind the result.
    """
    assert isinstance(select, exp.Select)
    size: Node = exp.null()
    if _counts_groups(select):
        size = fill("count(CASE WHEN :known THEN 1 END)", known=_has_value(select) or exp.true())
    further = select.select(*_named([*sort_keys(select), size], "_key"))
    return further.limit((whole_number(select, "limit") or 0) + 1)


def _counts_groups(select: Node) -> bool:
    """Whether it keeps the first of some ranked groups, of which no two share a row."""
    if not (select.args.get("group") and sort_keys(select) and whole_number(select, "limit")):
        return False
    spread = select.find(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Explode)
    return not (spread or select.args.get("distinct") or select.args.get("offset"))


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


def _level(statement: Statement, select: Node, depth: int = 0) -> _Level | None:
    if not isinstance(select, exp.Select) or not sources(select) or depth > _DEEPEST:
        return None
    if any(distinct.args.get("on") for distinct in select.find_all(exp.Distinct)):
        return None
    source = sources(select)[_leading(statement, select)]
    if (table := statement.table_of(source)) is not None:
        return _Level(select, select, [qualified(source, table.row_name)], table, None)
    query = statement.query_of(source)
    if query is None or (inner := _level(statement, query, depth + 1)) is None:
        return None
    marks = _named(inner.own_marks, f"_level_{depth}")
    marked = inner.select.select(*marks).subquery(f"_source_{depth}")
    if source.alias_or_name:
        marked.set(
            "alias",
            source.args["alias"].copy()
            if source.alias
            else exp.TableAlias(this=source.this.copy()),
        )
    copy = edited(select, (source, marked))
    assert isinstance(copy, exp.Select)
    return _Level(
        select, copy, [qualified(marked, mark.alias) for mark in marks], inner.table, inner
    )


def _named(nodes: list[Node], stem: str) -> list[Node]:
    return [exp.alias_(node, f"{stem}_{at}") for at, node in enumerate(nodes)]


def _numbers(level: _Level, kept: exp.Select | None = None) -> exp.Select:
    """A query for the numbers of the table's rows behind some rows of a level, or behind all.

    `kept` gives the marks of those rows, as `_mark_0` and so on.
    """
    if kept is None and not _is_uncut(level.original):
        marks = _named(level.own_marks, "_mark")
        result = level.select.select(*marks).subquery("result")
        kept = exp.select(*(mark.alias for mark in marks)).from_(result)
    marks = _named(level.marks, "_mark")
    if kept is None:
        kept = over_rows(level.select, *marks).where(_has_value(level.original))
    elif not passes_rows(level.original):
        keys = _named(level.own_marks, "_key")
        rows = over_rows(level.select, *marks, *keys).where(_has_value(level.original))
        same = (f"_key_{at} IS NOT DISTINCT FROM kept._mark_{at}" for at in range(len(keys)))
        members = exp.select(*(f"members.{mark.alias}" for mark in marks))
        members = members.from_(rows.subquery("members"))
        kept = members.join(kept.distinct().subquery("kept"), on=" AND ".join(same))
    return kept if level.inner is None else _numbers(level.inner, kept)


def _of_shown_groups(
    statement: Statement, level: _Level, result: pl.DataFrame
) -> exp.Select | None:
    """Where a result names the few groups that it kept, they need not be ranked again."""
    select, keys = level.original, group_keys(level.original)
    shown = [part.unalias() for part in select.expressions]
    plain = select is statement.tree and level.inner is None and statement.dialect == "duckdb"
    if not plain or _is_uncut(select) or len(keys) != 1 or keys[0] not in shown:
        return None
    if len(shown) != result.width or not 0 < len(result) <= _MOST_NAMED:
        return None
    place, names = statement.place(keys[0]), result.to_series(shown.index(keys[0]))
    if place is None or place.field.type not in ("text", "integer") or names.has_nulls():
        return None
    rows = over_rows(select, *_named(level.marks, "_mark")).where(_has_value(select))
    return rows.where(keys[0].isin(*names.to_list()))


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
        # `sale JOIN item` takes a price for each sale: the item is only looked up.
        first = [0] if any(map(_counts_repeats, gathered)) else []
        measuring = [*sorted(measured), *first] if measured else every
        return max(measuring, key=lambda at: _size(statement, joins.sources[at]))
    columns = (column for shown in select.expressions for column in shown.find_all(exp.Column))
    return next((at for c in columns if c.parent_select is select for at in joins.owners(c)), 0)


def _counts_repeats(aggregate: Node) -> bool:
    return isinstance(aggregate, exp.Sum | exp.Avg) and not isinstance(aggregate.this, exp.Distinct)


def _size(statement: Statement, source: Node) -> int:
    """Of the largest table that a source reads."""
    if (table := statement.table_of(source)) is not None:
        return table.known_size or len(table.frame)
    query = statement.query_of(source)
    return max((_size(statement, part) for part in (sources(query) if query else ())), default=0)


def _is_uncut(select: Node) -> bool:
    return not any(map(select.args.get, _CUTS))


def _needed_of_table(level: _Level) -> list[Node]:
    """What a row of the table must have a value for."""
    needed = _needed(level.original)
    if level.inner is None:
        return needed
    passed = (n for n in needed if isinstance(n, exp.Column) and level.table.sql_field(n.name))
    return _needed_of_table(level.inner) + [n for n in passed if not n.table and level.base.is_star]


def _unknown(statement: Statement, level: _Level, probe: Prober) -> int:
    """How many rows an empty cell keeps out of a condition, an aggregate, a group or a ranking."""
    select, tests, needed = level.base, [], _needed_of_table(level)
    keys = [*group_keys(select), *rank_keys(select)]
    linking = {id(test) for link in Joins(statement, select).links for test in link.tests}
    written = conjuncts(select.args.get("where"))
    links = [part for part in written if id(part) in linking]
    for part in (part for part in written if id(part) not in linking):
        # To leave out the rows that have no group or no rank is to leave them unknown.
        if (key := _known(part)) is not None and key in keys:
            needed.append(key)
        else:
            tests.append(part)
    if not (tests or needed) or any(join.side for join in select.args.get("joins") or ()):
        return 0
    empty = exp.or_(*[fill(":cell IS NULL", cell=node) for node in needed] or [exp.false()])
    test = fill(
        ":met IS NULL OR (:met AND :empty)", met=exp.and_(*tests or [exp.true()]), empty=empty
    )
    found = probe.rows(over_rows(select, fill("count(*)"), where=[*links, test]), select)
    return int(found[0][0]) if found else 0


def _known(test: Node) -> Node | None:
    """The x of `x IS NOT NULL`."""
    inner = test.this if isinstance(test, exp.Not) else test if test.args.get("negate") else None
    is_null = isinstance(inner, exp.Is) and isinstance(inner.expression, exp.Null)
    return inner.this if inner is not None and is_null else None
