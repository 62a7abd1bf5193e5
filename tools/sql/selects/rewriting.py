"""Making a query from the parts of another, in SQL that DuckDB, SQLite and PostgreSQL all run.

>>> fill("count(*) - count(:cell)", cell=exp.column("price")).sql()
'COUNT(*) - COUNT(price)'
"""

from functools import cache

import sqlglot
from sqlglot import exp

Node = exp.Expr
Edit = tuple[Node, Node]
"""A part of a query, and what takes its place."""

IS_ALIAS = "is_alias"
"""In a column's `meta`: it names something that its own query shows, and no source has."""

_LOOSE = (exp.Binary, exp.Predicate, exp.Not)


def fill(template: str, **parts: Node) -> Node:
    """`:name` stands for a part, which is copied."""

    def placed(node: Node) -> Node:
        if not isinstance(node, exp.Placeholder):
            return node
        part = parts[node.name].copy()
        return exp.paren(part, copy=False) if isinstance(part, _LOOSE) else part

    return _parsed(template).transform(placed)


@cache
def _parsed(template: str) -> Node:
    return sqlglot.parse_one(template)


def edited(tree: Node, *edits: Edit) -> Node:
    """A copy. No part that is replaced may lie inside another."""
    copy = tree.copy()
    twins = {id(node): twin for node, twin in zip(tree.walk(), copy.walk(), strict=True)}
    for old, new in edits:
        if old is tree:
            return new.copy()
        twins[id(old)].replace(new.copy())
    return copy


def conjuncts(condition: Node | None) -> list[Node]:
    """The tests that AND joins. A WHERE or a HAVING may be given whole."""
    if isinstance(condition, exp.Where | exp.Having | exp.Paren):
        return conjuncts(condition.this)
    if isinstance(condition, exp.And):
        return [*conjuncts(condition.this), *conjuncts(condition.expression)]
    return [] if condition is None else [condition]


def over_rows(select: Node, *shown: Node, where: list[Node] | None = None) -> exp.Select:
    """Other values of the rows that a query's FROM gives: those that pass its WHERE, or `where`."""
    copy = select.copy()
    kept = {clause: copy.args.get(clause) for clause in ("with_", "from_", "joins")}
    tests = conjuncts(select.args.get("where")) if where is None else where
    query = exp.Select(expressions=[node.copy() for node in shown], **kept)
    query = query.where(*(test.copy() for test in tests))
    aliases = {part.alias.lower(): part.this for part in select.expressions if part.alias}
    for column in list(query.find_all(exp.Column)):
        if column.meta.get(IS_ALIAS) and column.name.lower() in aliases:
            column.replace(exp.paren(aliases[column.name.lower()]))
    return query


def over_source(source: Node, *shown: Node) -> exp.Select:
    """Values of every row of one item of a FROM."""
    return exp.select(*(node.copy() for node in shown)).from_(source.copy(), copy=False)


def count_where(test: Node) -> Node:
    return fill("count(CASE WHEN :test THEN 1 END)", test=test)


def holds(whole: Node, part: Node) -> bool:
    return any(node is part for node in whole.walk())


def rendered(query: Node, dialect: str) -> str:
    """sqlglot writes SQLite's comma as CROSS JOIN, which forbids SQLite to reorder the tables."""
    query = query.copy()
    for join in query.find_all(exp.Join) if dialect == "sqlite" else ():
        if join.kind == "CROSS":
            join.set("kind", None)
    return query.sql(dialect=dialect, copy=False)
