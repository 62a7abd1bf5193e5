"""Refusing a query that would compute with cells whose meaning is in doubt, and only such a one."""

from sqlglot import exp

from ....store.schema.typed import Refusal
from ..guard import SqlError
from ..table import Place, identifier
from .prober import Prober
from .rewriting import Node, conjuncts, fill, holds, over_rows
from .statement import Statement, aggregates, group_keys, sort_keys

_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Cast, exp.Extract)
_KEEP_CELLS = (
    exp.Count,
    exp.ArrayAgg,
    exp.GroupConcat,
    exp.AnyValue,
    exp.First,
    exp.Last,
    exp.Mode,
)


def refuse_doubtful(statement: Statement, probe: Prober) -> None:
    """Raises SqlError, with the line and the way out."""
    for table in dict.fromkeys(statement.tables.values()):
        for field in table.fields.values():
            place = Place(table, field)
            if field.refusal and _applies(field.refusal, place, statement, probe):
                raise SqlError(_reason(field.refusal, place))
    for place in statement.places([total.this for total in statement.find(exp.Sum, exp.Avg)]):
        field = place.field
        if field.type == "text" and field.parsed and field.parsed.type == "number":
            if field.refusal and field.refusal.of == "seconds":
                raise SqlError(_reason(field.refusal, place))
            if not _sqlite_adds_up(place, statement, probe):
                number = identifier(field.parsed.sql_name)
                raise SqlError(f"{field.name!r} is text. Its numbers are in {number}.")


def _sqlite_adds_up(place: Place, statement: Statement, probe: Prober) -> bool:
    """It takes '12' for 12, but '1,200' for 1 and 'n/a' for 0."""
    if statement.dialect != "sqlite" or place.field.parsed is None:
        return False
    cell, number = (exp.column(c.sql_name, quoted=True) for c in (place.field, place.field.parsed))
    differs = "NOT :cell IS NULL AND CAST(:cell AS DOUBLE) IS DISTINCT FROM :number"
    query = exp.select("1").from_(statement.named(place.table)).limit(1)
    return probe.rows(query.where(fill(differs, cell=cell, number=number))) == []


def _applies(refusal: Refusal, place: Place, statement: Statement, probe: Prober) -> bool:
    table, field = place
    if statement.tree is None:
        return field.sql_name.lower() in statement.admitted.sql.lower()
    if refusal.of == "any use":
        starred = (s for s in statement.find(exp.Star) if not isinstance(s.parent, exp.Count))
        return place in statement.columns() or any(starred)
    columns = statement.find(exp.Column)
    if refusal.of == "seconds":
        name = f"{field.sql_name}_seconds".lower()
        aliases = {alias.alias.lower() for alias in statement.find(exp.Alias)}
        named = any(column.name.lower() == name for column in columns)
        return named and name not in aliases and table.sql_field(name) is None
    own = {c.sql_name.lower() for c in (field, field.parsed) if c}
    uses = [c for c in columns if c.name.lower() in own and _may_be(statement, c, place)]
    computed = [column for column in uses if _is_computed(column, statement)]
    if refusal.of == "calculation":
        # Whoever names a format has settled the doubt.
        return any(not column.find_ancestor(exp.StrToTime, exp.Replace) for column in computed)
    computed = [c for c in computed if not (field.parsed and _only_sorts_groups(c, field.sql_name))]
    return any(_mixes(column, place, statement, probe) for column in computed)


def _only_sorts_groups(column: Node, text: str) -> bool:
    """Groups that are named by a text may be listed in its order, if that decides on none."""
    select = column.parent_select
    if select is None or column.name.lower() != text.lower() or column not in group_keys(select):
        return False
    deciding = select.args.get("limit") and sort_keys(select)[:1] == [column]
    parent = column.parent
    sorted_by = isinstance(parent, exp.Ordered) and parent.parent is select.args.get("order")
    return not deciding and (parent is select or sorted_by)


def _may_be(statement: Statement, column: Node, place: Place) -> bool:
    found = statement.place(column)
    return found is None or (found.table is place.table and found.field.name == place.field.name)


def _is_computed(column: Node, statement: Statement) -> bool:
    """Whether it is added up, compared or ordered; or renamed, after which it cannot be traced."""
    node = column
    while node.parent is not None and not isinstance(node.parent, exp.Select):
        node, inner = node.parent, node
        if isinstance(node, _KEEP_CELLS) or (
            isinstance(node, exp.ArgMax | exp.ArgMin) and inner is node.this
        ):
            return False
        if isinstance(node, (exp.AggFunc, exp.Ordered, *_COMPARISONS, *_ARITHMETIC)):
            return True
    if not isinstance(node, exp.Alias) and node.arg_key != "expressions":
        return False
    order = node.parent.args.get("order") if node.parent else None
    keys = [term.this for term in order.expressions] if order else []
    position, alias = str((node.index or 0) + 1), node.alias.lower()
    ordered = any(
        isinstance(k, exp.Var) or k.name.lower() in (position, alias or None) for k in keys
    )
    return ordered or (bool(alias) and node.parent is not statement.tree)


def _mixes(column: Node, place: Place, statement: Statement, probe: Prober) -> bool:
    """Whether the rows that a calculation brings together have several units."""
    select, units = column.parent_select, place.field.units
    assert units is not None
    if select is None:
        return True
    for named in select.find_all(exp.Column):
        # It converts them, or keeps them apart.
        if named.name.lower() == units.sql_name.lower() and named.find_ancestor(
            exp.Case, exp.If, exp.Join, exp.Window, exp.Filter
        ):
            return False
    tests = [test for test in conjuncts(select.args.get("where")) if not holds(test, column)]
    apart = any(holds(whole, column) for whole in aggregates(select))
    # Groups that another query reads could be added up there.
    keys = group_keys(select) if apart and select is statement.tree else []
    unit = exp.column(units.sql_name, column.args.get("table"), quoted=True)
    counting = over_rows(select, fill("count(DISTINCT :unit)", unit=unit), where=tests)
    if keys:
        counting = counting.group_by(*(key.copy() for key in keys))
    found = probe.rows(counting.order_by(exp.Literal.number(1).desc()).limit(1), select)
    return found is None or any(count > 1 for (count,) in found)


def _reason(refusal: Refusal, place: Place) -> str:
    field = place.field
    text = f"The cells of {field.name!r} cannot be used so." if place.private else refusal.text
    if field.parsed is None:
        return text
    number = identifier(field.parsed.sql_name)
    if field.units is None:
        return f"{text} Or use {number}, in which 8:30 is 8.5."
    return (
        f"{text} Compute with {number}, and group by {identifier(field.units.sql_name)} or keep "
        "to one of its values."
    )
