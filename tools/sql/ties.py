"""Which rows of a result tie in its ORDER BY, and whether a LIMIT cuts a tie.

The query is run again with every column as a last sort key, once ascending and once descending.
Whatever differs between the two was left to chance.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl
import sqlglot
from sqlglot import exp

from .guard import Dialect, SqlError
from .selects.rewriting import rendered
from .table import json_value

Rows = list[list[Any]]
Run = Callable[[str], pl.DataFrame]

_LONGEST_TIE = 1000


@dataclass(frozen=True)
class Ties:
    rows: Rows
    """The result, with the rest of a tie that its LIMIT cut."""
    ranks: tuple[int, ...] = ()
    """If the query orders, a number for each row, which rows that tie share."""
    least: int | None = None
    """How many rows the LIMIT kept, if `rows` has more."""
    cuts_tie: bool = False
    """Whether some LIMIT, perhaps of a sub-query, chose among equals."""
    examined: bool = True
    """False if that is not known."""


def rows_of(frame: pl.DataFrame) -> Rows:
    """As JSON holds them."""
    columns = (c.bin.encode("hex") if c.dtype == pl.Binary else c for c in frame)
    return [json_value(row) for row in zip(*(c.to_list() for c in columns), strict=True)]


def find_ties(sql: str, dialect: Dialect, run: Run, rows: Rows) -> Ties:
    """`rows` is the query's result. A query that cannot be rewritten is taken to have no ties."""
    try:
        tree: Any = sqlglot.parse_one(sql, dialect=dialect).unnest()
    except (sqlglot.errors.SqlglotError, RecursionError):
        return Ties(rows, examined=False)
    ordered, limited = bool(tree.args.get("order")), bool(tree.find(exp.Limit, exp.Fetch))
    if not rows or not (limited or (ordered and len(rows) > 1)):
        return Ties(rows)

    def both_ways(query: Any) -> list[Rows]:
        broken = (_breaking_ties(query, len(rows[0]), down) for down in (False, True))
        return [rows_of(run(rendered(each, dialect))) for each in broken]

    try:
        up, down = both_ways(tree)
        ranks = _ranks(up, down) if ordered else ()
        if _counts(up) == _counts(down) == _counts(rows):
            return Ties(up, ranks)
        if tree.args.get("limit") and not tree.args.get("offset"):
            up, down = both_ways(tree.limit(len(rows) + _LONGEST_TIE))
            ranks = _ranks(up, down)
            tied = [
                row for row, rank in zip(up, ranks, strict=False) if rank <= ranks[len(rows) - 1]
            ]
            if len(tied) > len(rows) and _counts(rows) <= _counts(tied):
                return Ties(tied, ranks[: len(tied)] if ordered else (), len(rows), True)
        cut, examined = _counts(up) != _counts(down), True
    except (SqlError, sqlglot.errors.SqlglotError, IndexError):
        cut = examined = False
    return Ties(rows, tuple(range(len(rows))) if ordered else (), cuts_tie=cut, examined=examined)


def _breaking_ties(tree: Any, width: int, descending: bool) -> Any:
    tree = tree.copy()
    for query in list(tree.find_all(exp.Select, exp.SetOperation)):
        if query is tree or (query.args.get("limit") and not query.is_star):
            keys = [
                exp.Ordered(
                    this=exp.Literal.number(at), desc=descending, nulls_first=not descending
                )
                for at in range(1, 1 + (width if query is tree else len(query.selects)))
            ]
            query.order_by(*keys, copy=False)
    return tree


def _ranks(up: Rows, down: Rows) -> tuple[int, ...]:
    """A tie ends where both orders have come to the same rows."""
    ranks, rank = [], 0
    balance: Counter[str] = Counter()
    for first, second in zip(map(repr, up), map(repr, down), strict=False):
        ranks.append(rank)
        for key, change in ((first, 1), (second, -1)):
            balance[key] += change
            if not balance[key]:
                del balance[key]
        rank += not balance
    return tuple(ranks)


def _counts(rows: Rows) -> Counter[str]:
    return Counter(map(repr, rows))
