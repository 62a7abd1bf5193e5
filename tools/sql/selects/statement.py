"""An admitted SELECT, with its names traced to the tables' columns. Nothing here is a guard."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from sqlglot import exp

from ....store.files.database import quote_name
from ..backends.sessions import admitted
from ..table import Place, Table

Node = exp.Expr


class Statement:
    """Raises SqlError if the guard refuses it. If sqlglot cannot read it, it has no parts."""

    def __init__(self, sql: str, tables: Mapping[str, Table]) -> None:
        self.admitted = admitted(sql, tables)
        self.dialect = self.admitted.dialect
        self.tree = self.admitted.tree
        self.tables = {name: tables[name] for name in self.admitted.tables}
        self._folded = {name.lower(): table for name, table in self.tables.items()}
        self.ctes = {cte.alias.lower(): cte.this for cte in self.find(exp.CTE)}

    def find(self, *kinds: type[Node]) -> list[Node]:
        return list(self.tree.find_all(*kinds, bfs=False)) if self.tree else []

    def table_of(self, source: Node) -> Table | None:
        """The given table that an item of FROM names; None for a sub-query or a WITH."""
        if not isinstance(source, exp.Table):
            return None
        name, inside = source.name.lower(), source.find_ancestor(exp.CTE)
        shadowed = name in self.ctes and not (inside and inside.alias.lower() == name)
        return None if shadowed else self._folded.get(name)

    def source_of(self, column: exp.Column) -> Node | None:
        """The item of FROM, in this query or one around it, that is sure to give a column."""
        select = column.parent_select
        while select is not None:
            for source in sources(select):
                if column.table and column.table.lower() == source.alias_or_name.lower():
                    return source
                table = self.table_of(source)
                if not column.table and table is not None and table.sql_field(column.name):
                    return source
            select = select.parent_select
        return None

    def place(self, node: Node) -> Place | None:
        """The table's column that an expression is, if it is one."""
        if not isinstance(node, exp.Column):
            return None
        source = self.source_of(node)
        table = None if source is None else self.table_of(source)
        if table is None and node.name.lower() in self._aliases:
            return None
        # Through a sub-query, a name that nothing renames is still the table's own.
        tables = dict.fromkeys(self.tables.values()) if table is None else [table]
        found = [Place(t, field) for t in tables if (field := t.sql_field(node.name))]
        return found[0] if len(found) == 1 else None

    def places(self, nodes: list[Node]) -> tuple[Place, ...]:
        return tuple(dict.fromkeys(filter(None, map(self.place, nodes))))

    def columns(self) -> tuple[Place, ...]:
        """Those that it names, and those that a star brings into its result."""
        starred = [
            Place(table, field)
            for source in (sources(self.tree) if self.tree and self.tree.is_star else ())
            if (table := self.table_of(source)) is not None
            for field in table.fields.values()
        ]
        return tuple(dict.fromkeys([*self.places(self.find(exp.Column)), *starred]))

    def grouped(self) -> tuple[Place, ...]:
        """The columns in which it tells one value from another."""
        keys = [key for select in self.find(exp.Select) for key in group_keys(select)]
        counted = [key for distinct in self.find(exp.Distinct) for key in distinct.expressions]
        items = [c for node in self.find(exp.Explode) for c in node.find_all(exp.Column)]
        return self.places([*keys, *counted, *(items if keys or counted else ())])

    def is_row_number(self, node: Node) -> bool:
        names = {table.row_name for table in self.tables.values()}
        return isinstance(node, exp.Column) and node.name.lower() in names

    def runnable(self, sql: str) -> str:
        """For this query, or one made from it: a column such as `_row` is there only if named."""
        if self.dialect != "duckdb":  # Its session adds them.
            return sql
        wide = self.find(exp.Star, exp.Columns, exp.Pivot)  # A PIVOT keeps the other columns.
        stars = [node for node in wide if not isinstance(node.parent, exp.Count)]
        narrowed = []
        for name, table in self.tables.items():
            unnamed = [quote_name(n) for n in table.added_names() if n.lower() not in sql.lower()]
            if unnamed:
                rest = f"SELECT * EXCLUDE ({', '.join(unnamed)}) FROM {quote_name(name)}"
                narrowed.append(f"{quote_name(name)} AS ({rest})")
        needed = narrowed and (stars or self.joins_naturally() or self.tree is None)
        return f"WITH {', '.join(narrowed)} SELECT * FROM ({sql}\n)" if needed else sql

    def joins_naturally(self) -> bool:
        return any(join.args.get("method") for join in self.find(exp.Join))

    def stray_columns(self) -> set[str]:
        """The given columns that only a star brought into the result."""
        if not isinstance(self.tree, exp.Query):
            return set()
        named = {name.lower() for name in self.tree.named_selects}
        added = (name for table in self.tables.values() for name in table.added_names())
        return {name for name in added if name.lower() not in named}

    def standalone(self, part: Node) -> str:
        """A query made from a part of this one, with the WITH that it may need."""
        defined = self.tree.args.get("with_") if self.tree else None
        if defined is not None and part.args.get("with_") is None:
            part.set("with_", defined.copy())
        return part.sql(dialect=self.dialect)

    @cached_property
    def _aliases(self) -> set[str]:
        renamed = [
            column.name for a in self.find(exp.TableAlias) for column in a.args.get("columns") or ()
        ]
        return {name.lower() for name in [*renamed, *(a.alias for a in self.find(exp.Alias))]}


def sources(select: Node) -> list[Node]:
    """The items of a query's FROM, with those that it joins."""
    parts = [select.args.get("from_"), *(select.args.get("joins") or ())]
    return [part.this for part in parts if part is not None]


def own_nodes(select: Node, *clauses: str) -> Iterator[Node]:
    """What some clauses of a query hold, without their sub-queries and windows."""
    for clause in clauses:
        parts = select.args.get(clause) or []
        for part in parts if isinstance(parts, list) else [parts]:
            yield from part.walk(prune=lambda node: isinstance(node, exp.Query | exp.Window))


def aggregates(select: Node) -> list[Node]:
    nodes = own_nodes(select, "expressions", "having", "order")
    return [node for node in nodes if isinstance(node, exp.AggFunc)]


def sort_keys(select: Node) -> list[Node]:
    order = select.args.get("order")
    keys = [term.this for term in order.expressions] if order else []
    if any(isinstance(key, exp.Var) for key in keys):  # ORDER BY ALL
        return [shown.unalias() for shown in select.expressions]
    return [_meant(select, key) for key in keys]


def rank_keys(select: Node) -> list[Node]:
    """What the windows of a QUALIFY are ordered by."""
    windows = (node for node in own_nodes(select, "qualify") if isinstance(node, exp.Window))
    orders = filter(None, (window.args.get("order") for window in windows))
    return [term.this for order in orders for term in order.expressions]


def group_keys(select: Node) -> list[Node]:
    group, shown = select.args.get("group"), [part.unalias() for part in select.expressions]
    if group is not None and not group.args.get("all"):
        return [_meant(select, key) for key in group.expressions]
    distinct = group is not None or select.args.get("distinct") is not None
    return [part for part in shown if not part.find(exp.AggFunc)] if distinct else []


def whole_number(select: Node, clause: str) -> int | None:
    """The number after LIMIT or OFFSET."""
    part = select.args.get(clause)
    number = part and (part.args.get("expression") or part.args.get("count"))
    share = part and part.find(exp.LimitOptions) and "PERCENT" in part.sql()
    return int(number.name) if number is not None and number.is_int and not share else None


def _meant(select: Node, key: Node) -> Node:
    """The expression that a position or an alias stands for."""
    shown: list[Node] = select.expressions
    if key.is_int and select.is_star:
        return exp.PositionalColumn(this=key.copy())
    if key.is_int and 0 < int(key.name) <= len(shown):
        return shown[int(key.name) - 1].unalias()
    bare = isinstance(key, exp.Column) and not key.table
    return next((s.unalias() for s in shown if bare and s.alias.lower() == key.name.lower()), key)
