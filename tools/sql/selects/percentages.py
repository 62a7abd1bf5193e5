"""Which columns of a result are percentages, as `avg(rate)` is and `rate * amount` is not.

Each expression has a dimension, as in physics: the power of each column that is a factor of it.
"""

from collections import Counter

import polars as pl
from sqlglot import exp

from ....store.tables.cells.units import PERCENT
from .rewriting import Node
from .statement import Statement

Dimension = frozenset[tuple[str, int]]
_NONE: Dimension = frozenset()
_SHARE: Dimension = frozenset({(PERCENT, 1)})
_DEEPEST = 24
_AS_THEIR_FIRST = (
    exp.Alias, exp.Paren, exp.Subquery, exp.Cast, exp.Neg, exp.Abs, exp.Round, exp.Nullif, exp.Sum,
    exp.Avg, exp.Min, exp.Max, exp.Median, exp.Mode, exp.Quantile, exp.PercentileCont,
    exp.PercentileDisc, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.AnyValue, exp.First,
    exp.Last, exp.FirstValue, exp.LastValue, exp.Lag, exp.Lead, exp.ArgMin, exp.ArgMax, exp.Filter,
    exp.Window, exp.Order,
)  # fmt: skip
_AS_ALL_PARTS = (exp.Add, exp.Sub, exp.Coalesce, exp.Greatest, exp.Least, exp.Distinct)


def percentages(statement: Statement, result: pl.DataFrame) -> tuple[str, ...]:
    fields = (own for t in statement.tables.values() for f in t.fields.values() for own in f.family)
    if statement.tree is None or not any(field.holds_percentages for field in fields):
        return ()
    return tuple(
        name
        for at, (name, dtype) in enumerate(result.schema.items())
        if dtype.is_numeric() and _dimension(statement, statement.tree, 0, (at, name)) == _SHARE
    )


def _dimension(
    statement: Statement, node: Node, depth: int, column: tuple[int, str] = (0, "")
) -> Dimension:
    """Of a query, that of one `column`, given by its position and its name."""

    def of(part: Node) -> Dimension:
        return _dimension(statement, part, depth + 1, column if is_query else (0, ""))

    def shared(*parts: Node | None) -> Dimension:
        """A constant takes the dimension of what it is added to, or stands in for."""
        found = {
            of(p) for p in parts if p is not None and not isinstance(p, exp.Literal | exp.Null)
        }
        return found.pop() if len(found) == 1 else unknown

    is_query, unknown = isinstance(node, exp.Query), frozenset({(node.sql().lower(), 1)})
    if depth > _DEEPEST:
        return unknown
    if isinstance(node, exp.Select):
        shown = _shown(statement, node, *column)
        return unknown if shown is None else _dimension(statement, shown, depth + 1)
    if isinstance(node, exp.Column):
        if (place := statement.place(node)) is not None:
            return _SHARE if place.field.holds_percentages else unknown
        return unknown if (meant := statement.expanded(node)) is node else of(meant)
    if isinstance(node, _AS_THEIR_FIRST):
        return of(node.this)
    if isinstance(node, exp.SetOperation):
        return shared(node.this, node.expression)
    if isinstance(node, _AS_ALL_PARTS):
        return shared(*node.iter_expressions())
    if isinstance(node, exp.Case | exp.If):
        branches = [branch.args["true"] for branch in node.args.get("ifs") or [node]]
        return shared(*branches, node.args.get("default") or node.args.get("false"))
    if isinstance(node, exp.Mul | exp.Div):
        powers = Counter(dict(of(node.this)))
        (powers.update if isinstance(node, exp.Mul) else powers.subtract)(dict(of(node.expression)))
        return frozenset(item for item in powers.items() if item[1])
    is_one = isinstance(node, exp.Literal) and node.name in ("1", "1.0")
    return _NONE if is_one or isinstance(node, exp.Count) else unknown


def _shown(statement: Statement, select: exp.Select, at: int, name: str) -> Node | None:
    """The expression behind a result's column. Beside a star, only its name tells."""
    if not select.is_star:
        return select.expressions[at] if at < len(select.expressions) else None
    replaced = (
        part for star in select.find_all(exp.Star) for part in star.args.get("replace") or ()
    )
    named = (part for part in (*select.expressions, *replaced) if part.alias == name)
    starred = exp.column(name)
    starred.parent = select
    return next(named, starred)
