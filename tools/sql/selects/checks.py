"""The ways in which a SELECT can run, and yet not give what its writer meant."""

from collections.abc import Iterable, Iterator

import polars as pl
from sqlglot import exp

from ....store.files.database import quote_name
from ..result import Order, TextLiteral
from ..table import Place
from ..ties import Ties, rows_of
from .lineage import Probe
from .statement import Node, Statement, group_keys, rank_keys, sort_keys

_EQUALITIES = (exp.EQ, exp.NEQ, exp.In)
_PATTERNS = (exp.Like, exp.ILike, exp.Contains, exp.StartsWith, exp.EndsWith, exp.ArrayContains)
_ORDERS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Min, exp.Max)
_MOST_PROBED = 30


def text_literals(statement: Statement, probe: Probe) -> tuple[TextLiteral, ...]:
    """Each text that is compared with a text column, and whether any cell passes that test."""
    found: dict[tuple[Place, str], TextLiteral] = {}
    for place, test, literal in list(_tests(statement))[:_MOST_PROBED]:
        table, field = place
        name = next(name for name, used in statement.tables.items() if used is table)
        passing = probe(f"SELECT 1 FROM {quote_name(name)} WHERE {test.sql('duckdb')} LIMIT 1")
        text = literal.strip("%") if isinstance(test, exp.Like | exp.ILike) else literal
        missed = passing is not None and passing.is_empty()
        items = field.type == "list" or isinstance(test, exp.ArrayOverlaps)
        exact = isinstance(test, exp.EQ) and isinstance(test.this, exp.Column)
        listed = exact and _among_items(place, text)
        miss = (listed or table.lacks(field, text, items=items)) if missed else ""
        found[place, literal] = TextLiteral(place, text, miss, exact)
    return tuple(found.values())


def among_items(texts: Iterable[TextLiteral]) -> Iterator[str]:
    return filter(None, (_among_items(t.place, t.text) for t in texts if t.one_spelling))


def _among_items(place: Place, text: str) -> str:
    table, field = place
    if not field.separator or not table.lists_among_others(field, text):
        return ""
    return (
        f"Some cells of {field.name!r} have {text!r} among other items, and are not equal to it. "
        "To include them, ask which rows list it."
    )


def _tests(statement: Statement) -> Iterator[tuple[Place, Node, str]]:
    """Each test of one column against one literal, made positive and free of its query."""
    for test in statement.find(*_EQUALITIES, *_PATTERNS, exp.ArrayOverlaps):
        cell, values = test.this, test.expressions or [test.args.get("expression")]
        if isinstance(test, exp.EQ | exp.NEQ) and not cell.find(exp.Column):
            cell, values = test.expression, [cell]
        if isinstance(test, exp.ArrayOverlaps) and isinstance(test.expression, exp.Array):
            values = [exp.Array(expressions=[item.copy()]) for item in test.expression.expressions]
        columns = list(cell.find_all(exp.Column))
        place = statement.place(columns[0]) if len(columns) == 1 else None
        if place is None or place.field.type not in ("text", "list"):
            continue
        bare = cell.transform(lambda n: exp.Column(this=n.this) if isinstance(n, exp.Column) else n)
        for value in filter(None, values):
            texts = [node.name for node in value.find_all(exp.Literal) if node.is_string]
            if len(texts) == 1 and texts[0].strip("%") and not value.find(exp.Column, exp.Query):
                kind = exp.EQ if isinstance(test, _EQUALITIES) else type(test)
                yield place, kind(this=bare.copy(), expression=value.copy()), texts[0]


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


def cut_tie(result: pl.DataFrame, ties: Ties) -> str:
    kept = rows_of(result)
    if not (rivals := [row for row in ties.rows if row not in kept]):
        return "A LIMIT cuts a tie, so other rows could as well have been chosen."
    example = ", ".join(str(cell)[:60] for cell in rivals[0][:3])
    return f"A LIMIT cuts a tie: it leaves out others of the same rank, such as {example}."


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
        if field.type == "text":
            numbers, others = table.numbers_in(field)
            digits = place in deciding and table.cells(field).str.contains("[0-9]").any()
            if digits or numbers > others:
                yield (
                    f"{field.name!r} is text, so it is ordered by its characters, not by its "
                    "numbers."
                )


def _unfolded(node: Node) -> Node:
    """What is compared, whatever its case and accents."""
    if isinstance(node, exp.Anonymous) and node.name.lower() == "strip_accents":
        return _unfolded(node.expressions[0])
    return _unfolded(node.this) if isinstance(node, exp.Lower | exp.Upper) else node


def unparsed(statement: Statement) -> Iterator[str]:
    for table, used in statement.places(statement.find(exp.Column)):
        field = table.fields[used.name]
        numbers, others = table.numbers_in(field) if used == field.parsed else (0, 0)
        if others:
            yield (
                f"{field.name!r} is text: {others:,} of its {numbers + others:,} values are not "
                f"plain {used.type}s, and count as unknown."
            )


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
