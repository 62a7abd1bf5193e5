"""What a SELECT's own text shows to be doubtful, and the order that it asks for."""

from collections.abc import Iterator

import polars as pl
from sqlglot import exp

from ....store.base.wording import listed
from ..result import Order
from ..table import Place, json_value
from ..ties import Ties
from .prober import Prober
from .rewriting import Node, edited, fill
from .statement import Statement, group_keys, rank_keys, sort_keys

_ORDERS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Min, exp.Max)
_AS_IN_A_SHEET = (
    exp.Sum, exp.Count, exp.Round, exp.EQ, exp.In, exp.Like, exp.ILike, exp.Connector, exp.Lower,
)  # fmt: skip
_EXTREME = 999_999_937
_OR_EXTREME = "coalesce(:value, CASE WHEN :cell IS NOT NULL THEN :extreme END)"
_SORTS_AS_DATE = r"^\d{4}-\d\d(-\d\d([ T]\d\d:\d\d[\d:.]*Z?)?)?$"


def order(statement: Statement, result: pl.DataFrame, ties: Ties) -> Order | None:
    """The order that a result is in, if the query asks for one."""
    tree = statement.tree and statement.tree.unnest()
    if tree is None or not ties.ranks or all(map(statement.is_row_number, sort_keys(tree))):
        return None
    # Names or groups are often put in ascending order only to be tidy.
    shown = zip(tree.expressions, result, strict=False)
    names = [part.unalias() for part, cells in shown if cells.dtype == pl.String]
    tidy = all(key in [*names, *group_keys(tree)] for key in sort_keys(tree))
    tidy &= not any(term.args.get("desc") for term in tree.args["order"].expressions)
    return Order(list(ties.ranks[: len(result)]), strict=not tidy)


def ordered_as_text(statement: Statement) -> Iterator[str]:
    """A mere sort is doubted if most cells are numbers; a test or a ranking, if any has a digit."""
    selects = statement.find(exp.Select)
    keys = [
        *(n.this for n in statement.find(*_ORDERS)),
        *(k for s in selects for k in rank_keys(s)),
    ]
    deciding = statement.places([_unfolded(key) for key in keys])
    for place in (*deciding, *statement.places([k for s in selects for k in sort_keys(s)])):
        table, field = place.table.sample, place.field
        if field.type == "text" and not table.cells(field).str.contains(_SORTS_AS_DATE).all():
            numbers, others = table.numbers_in(field)
            digits = place in deciding and table.cells(field).str.contains("[0-9]").any()
            if digits or numbers > others:
                yield (
                    f"{field.name!r} is text, so it is ordered by its characters, not by its "
                    "numbers."
                )


def kept_as_text(statement: Statement) -> Iterator[str]:
    """Why a column that is mostly numbers or dates is not, since the engine names only a type."""
    for _, field in statement.places(statement.find(exp.Column)):
        if field.type == "text" and (parsed := field.parsed) is not None:
            yield (
                f"{field.name!r} is text, since not all its cells are plain {parsed.type}s: "
                f"{parsed.sql_name} has those that could be read."
            )


def _unfolded(node: Node) -> Node:
    """What is compared, whatever its case and accents."""
    if isinstance(node, exp.Anonymous) and node.name.lower() == "strip_accents":
        return _unfolded(node.expressions[0])
    return _unfolded(node.this) if isinstance(node, exp.Lower | exp.Upper) else node


def unparsed(
    statement: Statement, probe: Prober, result: pl.DataFrame, unknown: bool
) -> Iterator[str]:
    """`unknown` is whether some rows may have been left out for want of a value."""
    found = []
    for place in statement.places(statement.find(exp.Column)):
        field = place.table.fields[place.field.name]
        numbers, others = place.table.numbers_in(field) if place.field == field.parsed else (0, 0)
        if others and (unknown or _could_change(statement, probe, result, place)):
            found.append((field.name, place.field.type, others, numbers + others))
    for name, kind, others, count in found[:1]:
        more = listed((repr(name) for name, *_ in found[1:]), len(found) - 1)
        yield (
            f"{name!r} is text: {others:,} of its {count:,} values are not plain {kind}s, and "
            f"count as unknown.{f' The same goes for {more}.' * bool(more)}"
        )


def _could_change(statement: Statement, probe: Prober, result: pl.DataFrame, place: Place) -> bool:
    """Whether the result differs once the cells that spell no number are very low or high."""
    uses = [node for node in statement.find(exp.Column) if statement.place(node) == place]
    # A value between the two could pass these.
    tested = any(node.find_ancestor(exp.EQ, exp.In, exp.Between) for node in uses)
    if statement.tree is None or place.field.type != "number" or tested:
        return True
    text = place.table.fields[place.field.name].sql_name
    for extreme in exp.Literal.number(-_EXTREME), exp.Literal.number(_EXTREME):
        edits = []
        for node in uses:
            cell = exp.column(text, node.args.get("table"), quoted=True)
            value = fill(_OR_EXTREME, value=node, cell=cell, extreme=extreme)
            edits.append(
                (
                    node,
                    value.as_(node.this)
                    if node.arg_key == "expressions" and node.parent is node.parent_select
                    else value,
                )
            )
        other = probe.rows(edited(statement.tree, *edits))
        if other is None or sorted(map(repr, json_value(other))) != sorted(
            map(repr, json_value(result.rows()))
        ):
            return True
    return False


def only_sums_and_matches(statement: Statement) -> bool:
    """Whether an empty cell can only add nothing or match nothing, as in a spreadsheet."""
    calls = (n for n in statement.find(exp.Func, exp.Binary, exp.Predicate) if n.find(exp.Column))
    negations = (node for node in statement.find(exp.Not) if not isinstance(node.this, exp.Is))
    plain = all(
        (isinstance(n, _AS_IN_A_SHEET) and not n.args.get("negate")) or isinstance(n, exp.Is)
        for n in calls
    )
    return plain and not any(negations) and not statement.find(exp.Limit, exp.Join)


def uncomputed(statement: Statement) -> Iterator[str]:
    """Signs that a model which saw the rows wrote down its answer, and did not compute it."""
    shown = statement.tree.expressions if isinstance(statement.tree, exp.Select) else []
    constant = shown and all(isinstance(s.unalias(), exp.Literal | exp.Boolean) for s in shown)
    if not statement.tables or (constant and not statement.find(exp.Where, exp.Having)):
        yield "The query computes nothing from a table: its result is the LLM's own."
    for test in statement.find(exp.EQ, exp.In):
        values = test.expressions or [test.args.get("expression")]
        if statement.is_row_number(test.this) and any(
            v and v.is_int and v.name != "0" for v in values
        ):
            yield "The query picks rows by their numbers, so the choice of them is not checked."
