"""A query's counts, sums, shares and means, as what each row of its one table adds to them.

SELECT city, 100 * avg(rude::INT) FROM data GROUP BY city
has the key `city`, and the measure 100 × sum(rude::INT) / sum(1 if it is not NULL).
"""

from dataclasses import dataclass, replace

from sqlglot import exp

from .rewriting import Node
from .statement import Statement, group_keys, sources

_IS_COUNT = "is_count"


@dataclass(frozen=True)
class Total:
    value: Node
    where: Node | None
    is_grouped: bool = True
    """False if it runs over all the groups."""

    @property
    def per_row(self) -> Node:
        return exp.cast(_where(self.where, self.value), "DOUBLE")


@dataclass(frozen=True)
class Measure:
    top: Total
    bottom: Total | None = None
    factor: float = 1.0

    @property
    def is_of_the_whole(self) -> bool:
        """Whether the bottom counts all the rows that the top may count."""
        bottom = self.bottom
        return (
            bottom is not None
            and bottom.where in (None, self.top.where)
            and bottom.value in (exp.Literal.number(1), _counting(self.top.value))
        )


@dataclass(frozen=True)
class Totals:
    """Both are by their place among the result's columns, of which some may be neither."""

    tree: exp.Select
    """The query, with each count and mean written as sums."""
    keys: dict[int, Node]
    measures: dict[int, Measure]

    @property
    def can_be_weighted(self) -> bool:
        only_sums = all(isinstance(call, exp.Sum) for call in self.tree.find_all(exp.AggFunc))
        return only_sums and len(self.keys) + len(self.measures) == len(self.tree.expressions)

    def weighted(self, weight: str) -> str:
        """The query, in which each row counts as often as its column `weight` says."""
        tree = self.tree.copy()
        for call in [c for c in tree.find_all(exp.Sum) if not isinstance(c.parent, exp.Window)]:
            call.set("this", exp.cast(call.this, "DOUBLE") * exp.column(weight))
            if call.meta.get(_IS_COUNT):
                call.replace(exp.cast(exp.func("coalesce", call.copy(), 0), "BIGINT"))
        return tree.sql("duckdb")

    def per_lot(self, table: str, lot: str, totals: list[Total]) -> str:
        """A query for the keys, then `lot`, then each total within those."""
        parts = [*self.keys.values(), exp.column(lot), *(exp.Sum(this=t.per_row) for t in totals)]
        places = range(1, len(self.keys) + 2)
        query = exp.select(*parts).from_(exp.table_(table, quoted=True))
        return query.group_by(*map(exp.Literal.number, places)).sql("duckdb")


def totals_of(statement: Statement) -> Totals | None:
    """None unless it aggregates one table directly, and shows all that it groups by."""
    if not isinstance(statement.tree, exp.Select) or not _is_plain(statement):
        return None
    tree = statement.tree.copy()
    for column in tree.find_all(exp.Column):
        column.set("table", None)
    for call in reversed(list(tree.find_all(exp.Count, exp.CountIf, exp.Sum, exp.Avg))):
        _write_as_sums(call)
    shown = list(enumerate(tree.expressions))
    grouped = group_keys(tree)
    keys = {at: part for at, part in shown if part.unalias() in grouped}
    found = {at: _measure(part, tree) for at, part in shown if at not in keys}
    measures = {at: measure for at, measure in found.items() if measure is not None}
    if not measures or not set(grouped) <= {key.unalias() for key in keys.values()}:
        return None
    return Totals(tree, keys, measures)


def unit_of(value: Node, statement: Statement) -> float | None:
    """What a row adds to a count, as 1 or 100; None if rows may add different amounts."""
    value = value.unnest()
    if isinstance(value, exp.Null | exp.Literal):
        return 0.0 if isinstance(value, exp.Null) else _number(value)
    if isinstance(value, exp.Cast):
        return unit_of(value.this, statement)
    if isinstance(value, exp.Predicate | exp.Connector | exp.Not):
        return 1.0
    if isinstance(value, exp.Column):
        fields = (table.sql_field(value.name) for table in statement.tables.values())
        return 1.0 if all(field and field.type == "boolean" for field in fields) else None
    if isinstance(value, exp.Case):
        outcomes = [*(test.args["true"] for test in value.args["ifs"]), value.args.get("default")]
    elif isinstance(value, exp.If):
        outcomes = [value.args["true"], value.args.get("false")]
    else:
        return None
    units = {unit_of(outcome, statement) for outcome in outcomes if outcome is not None} - {0.0}
    return units.pop() if len(units) == 1 else None


def _is_plain(statement: Statement) -> bool:
    odd = (exp.Join, exp.With, exp.Distinct, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Pivot)
    if len(statement.tables) != 1 or statement.find(*odd, exp.SetOperation, exp.TableSample):
        return False
    for select in statement.find(exp.Select):
        inner = select is not statement.tree
        if inner and (select.find_ancestor(exp.Where, exp.AggFunc) or group_keys(select)):
            return False
        if not all(statement.table_of(source) for source in sources(select)):
            return False
    named = (c for c in statement.find(exp.Column) if isinstance(c, exp.Column) and c.table)
    return all(
        (source := statement.source_of(column)) and source.parent_select is column.parent_select
        for column in named
    )


def _write_as_sums(call: Node) -> None:
    whole = call.parent if isinstance(call.parent, exp.Filter) else call
    if isinstance(whole.parent, exp.Window) and whole.parent.this is whole:
        return
    test = None if whole is call else whole.expression.this
    is_count = isinstance(call, exp.Count | exp.CountIf)
    value = _counting(call.this) if isinstance(call, exp.Count) else call.this
    total: Node = exp.Sum(this=_where(test, value))
    total.meta[_IS_COUNT] = is_count or (isinstance(value, exp.Case) and _is_one_or_none(value))
    if isinstance(call, exp.Avg):
        total = exp.paren(total / exp.Sum(this=_where(test, _counting(value))))
    whole.replace(total)


def _is_one_or_none(case: Node) -> bool:
    outcomes = [*(test.args["true"] for test in case.args["ifs"]), case.args.get("default")]
    return all(outcome is None or outcome.is_int for outcome in outcomes)


def _counting(value: Node | None) -> Node:
    one = exp.Literal.number(1)
    if value is None or isinstance(value, exp.Star | exp.Literal):
        return one
    return _where(exp.paren(value).is_(exp.null()).not_(), one)


def _where(test: Node | None, value: Node) -> Node:
    return value.copy() if test is None else exp.case().when(test, value)


def _measure(node: Node, select: Node) -> Measure | None:
    if isinstance(node, exp.Alias | exp.Paren | exp.Cast | exp.Round):
        return _measure(node.this, select)
    if isinstance(node, exp.Nullif | exp.Coalesce):
        others = node.expressions or [node.expression]
        return _measure(node.this, select) if list(map(_number, others)) == [0] else None
    if isinstance(node, exp.Sum):
        where = select.args.get("where")
        return Measure(Total(node.this, where and where.this))
    if isinstance(node, exp.Subquery) and len(node.this.expressions) == 1:
        return _over_all(node.this.expressions[0], node.this)
    if isinstance(node, exp.Window) and isinstance(node.this, exp.Sum):
        is_cut = any(map(node.args.get, ("partition_by", "order", "spec", "alias")))
        inner = None if is_cut else _over_all(node.this.this, select)
        return inner if inner and inner.bottom is None else None
    return _product(node, select) if isinstance(node, exp.Mul | exp.Div) else None


def _over_all(node: Node, select: Node) -> Measure | None:
    if select.args.get("having") or (found := _measure(node, select)) is None:
        return None
    bottom = found.bottom and replace(found.bottom, is_grouped=False)
    return replace(found, top=replace(found.top, is_grouped=False), bottom=bottom)


def _product(node: Node, select: Node) -> Measure | None:
    left, right = _measure(node.this, select), _measure(node.expression, select)
    divides = isinstance(node, exp.Div)
    if left and (number := _number(node.expression)):
        return replace(left, factor=left.factor / number if divides else left.factor * number)
    if right and not divides and (number := _number(node.this)):
        return replace(right, factor=right.factor * number)
    if divides and left and right and not (left.bottom or right.bottom):
        return Measure(left.top, right.top, left.factor / right.factor)
    return None


def _number(node: Node) -> float | None:
    node = node.this if isinstance(node, exp.Cast) else node.unnest()
    return float(node.name) if isinstance(node, exp.Literal) and node.is_number else None
