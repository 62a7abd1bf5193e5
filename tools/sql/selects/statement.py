"""An admitted SELECT, with its names traced to the tables' columns. Nothing here is a guard."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import polars as pl
from sqlglot import exp

from ....store.files.database import quote_name
from ..backends.sessions import admitted
from ..table import Place, Table
from .rewriting import IS_ALIAS, Node, holds, rendered

_DEEPEST = 12
_LONGEST_PART = 80


class Statement:
    """Raises SqlError if the guard refuses it. If sqlglot cannot read it, it has no parts."""

    def __init__(self, sql: str, tables: Mapping[str, Table]) -> None:
        self.admitted = admitted(sql, tables)
        self.dialect = self.admitted.dialect
        self.tree = self.admitted.tree
        self.tables = {name: tables[name] for name in self.admitted.tables}
        self._folded = {name.lower(): table for name, table in self.tables.items()}
        self.ctes = {cte.alias.lower(): cte.this for cte in self.find(exp.CTE)}
        for select in self.find(exp.Select):
            _lift_joins(select)
        for column in list(self.tree.find_all(exp.Column)) if self.tree else ():
            if column.table or self.source_of(column) is not None:
                continue
            if column.name.lower() in self._aliases:
                column.meta[IS_ALIAS] = True
            elif self.dialect == "sqlite" and column.this.args.get("quoted"):
                # SQLite takes a name in double quotes that it does not know for a text.
                column.replace(exp.Literal.string(column.name))

    def find(self, *kinds: type[Node]) -> list[Node]:
        return list(self.tree.find_all(*kinds, bfs=False)) if self.tree else []

    def table_of(self, source: Node) -> Table | None:
        """The given table that an item of FROM names; None for a sub-query or a WITH."""
        if not isinstance(source, exp.Table):
            return None
        if source.db:  # A server's table outside its search path is known with its schema.
            names = (f"{source.db}.{source.name}".lower(), source.name.lower())
            return next((self._folded[name] for name in names if name in self._folded), None)
        name, inside = source.name.lower(), source.find_ancestor(exp.CTE)
        shadowed = name in self.ctes and not (inside and inside.alias.lower() == name)
        return None if shadowed else self._folded.get(name)

    def named(self, table: Table) -> exp.Table:
        """A given table, as this query names it."""
        named = next(node for node in self.find(exp.Table) if self.table_of(node) is table)
        return exp.Table(
            **{part: named.args[part].copy() for part in ("this", "db") if named.args.get(part)}
        )

    def query_of(self, source: Node) -> Node | None:
        """The sub-query or the WITH that an item of FROM is, unless its columns are renamed."""
        body = self._body(source)
        return None if body is None or _renamed(source, body) else body.unnest()

    def _body(self, source: Node) -> Node | None:
        if isinstance(source, exp.Table) and self.table_of(source) is None:
            body = self.ctes.get(source.name.lower())
            return None if body is None or holds(body, source) else body
        return source if isinstance(source, exp.Subquery) else None

    def names_in(self, source: Node, depth: int = 0) -> list[str]:
        """The columns that an item of FROM is known to have."""
        if (table := self.table_of(source)) is not None:
            return [*(field.sql_name for field in table.fields.values()), *table.added_names()]
        if not isinstance(query := self.query_of(source), exp.Query) or depth > _DEEPEST:
            return _renamed(source, self._body(source))
        starred = sources(query) if query.is_star else []
        return [*query.named_selects, *(n for s in starred for n in self.names_in(s, depth + 1))]

    def gives(self, source: Node, name: str) -> bool:
        return name.lower() in map(str.lower, self.names_in(source))

    def source_of(self, column: exp.Column) -> Node | None:
        """The item of FROM, in this query or one around it, that is sure to give a column."""
        select = column.parent_select
        while select is not None:
            for source in sources(select):
                if column.table and column.table.lower() == source.alias_or_name.lower():
                    return source
                if not column.table and self.gives(source, column.name):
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

    def expanded(self, node: Node, depth: int = 0) -> Node:
        """What a column stands for, if it is an alias in this query or in a sub-query."""
        if not isinstance(node, exp.Column) or depth > _DEEPEST:
            return node
        source = self.source_of(node)
        query = node.parent_select if source is None else self.query_of(source)
        shown = query.expressions if isinstance(query, exp.Select) else []
        same = (part.unalias() for part in shown if part.alias_or_name.lower() == node.name.lower())
        return self.expanded(next(same, node), depth + 1) if shown else node

    def written(self, node: Node) -> str:
        """A part of the query, for a sentence."""
        text = node.name if isinstance(node, exp.Column) else node.sql(self.dialect, comments=False)
        return text if len(text) <= _LONGEST_PART else text[: _LONGEST_PART - 3] + "..."

    def may_read_withheld(self) -> bool:
        """False only if it plainly reads none: it names none, and takes no row whole."""
        hiding = [table for table in self.tables.values() if table.private]
        fields = [f for t in hiding for name, f in t.fields.items() if name in t.private]
        hidden = {c.sql_name.lower() for field in fields for c in (field, field.parsed) if c}
        rows = {s.alias_or_name.lower() for q in self.find(exp.Select) for s in sources(q)}
        wide = self.find(exp.Star, exp.Columns, exp.Pivot, exp.PositionalColumn)
        return bool(hiding) and (
            self.tree is None
            or self.joins_naturally()
            or any(not isinstance(node.parent, exp.Count) for node in wide)
            or any(alias.args.get("columns") for alias in self.find(exp.TableAlias))
            or any(node.name.lower() in hidden for node in self.find(exp.Identifier))
            or any(
                column.name.lower() in rows and self.place(column) is None
                for column in self.find(exp.Column)
            )
        )

    def ordered_by(self, names: list[str]) -> str | None:
        """The column of its result that its rows are sorted by first."""
        tree = self.tree
        if not isinstance(tree, exp.Select) or tree.is_star or not (keys := sort_keys(tree)):
            return None
        shown = zip(names, tree.expressions, strict=False)
        return next((name for name, part in shown if part.unalias() == keys[0]), None)

    def withheld_in(self, names: list[str]) -> list[str]:
        """Of its result's columns, all but those that are plainly made of none that is withheld."""
        if not self.may_read_withheld():
            return []
        tree = self.tree
        given = sources(tree) if isinstance(tree, exp.Select) else []
        tables = list(filter(None, map(self.table_of, given)))
        if (
            tree is None
            or len(tables) != len(given or [tree])
            or self.find(exp.Columns, exp.Pivot, exp.PositionalColumn, exp.Unnest, exp.Explode)
            or any(alias.args.get("columns") for alias in self.find(exp.TableAlias))
            or any(s.args.get("replace") or s.args.get("rename") for s in self.find(exp.Star))
        ):
            return names

        def is_open(part: Node) -> bool:
            places = map(self.place, part.find_all(exp.Column))
            whole = any(not isinstance(s.parent, exp.Count) for s in part.find_all(exp.Star))
            return not (whole or part.find(exp.Query)) and all(p and not p.private for p in places)

        if not tree.is_star:
            return [
                name
                for name, part in zip(names, tree.expressions, strict=True)
                if not is_open(part)
            ]
        places = [Place(table, field) for table in tables for field in table.fields.values()]
        made = [(place.field.sql_name, not place.private) for place in places]
        made += [(p.alias_or_name, is_open(p)) for p in tree.expressions if not p.is_star]
        shown = {n.lower() for n, _ in made} - {n.lower() for n, is_so in made if not is_so}
        return [name for name in names if name.lower() not in shown]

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

    def joined_by_name(self) -> list[Place]:
        """The columns that a USING names, or that a natural join may compare."""
        using = [name for join in self.find(exp.Join) for name in join.args.get("using") or ()]
        names, every = {name.name.lower() for name in using}, self.joins_naturally()
        places = (Place(t, field) for t in self.tables.values() for field in t.fields.values())
        return [place for place in places if every or place.field.sql_name.lower() in names]

    def without_strays(self, result: pl.DataFrame) -> pl.DataFrame:
        """Without the added columns that only a star brought in."""
        if not isinstance(self.tree, exp.Query):
            return result
        named = {name.lower() for name in self.tree.named_selects}
        added = (name for table in self.tables.values() for name in table.added_names())
        stray = {name for name in added if name.lower() not in named}
        return pl.DataFrame([column for column in result if column.name not in stray] or result)

    def standalone(self, query: Node, near: Node | None = None) -> str:
        """A query made from the part `near` of this one, with the WITHs that it may need."""
        query, around = query.copy(), near
        own = query.args.get("with_")
        defined = {cte.alias.lower(): cte for cte in (own.expressions if own else ())}
        recursive = bool(own and own.args.get("recursive"))
        while near is not None and around is not None:
            if clause := around.args.get("with_"):
                recursive |= bool(clause.args.get("recursive"))
                inside = (at for at, cte in enumerate(clause.expressions) if holds(cte, near))
                seen = clause.expressions[: next(inside, None)]
                defined = {cte.alias.lower(): cte.copy() for cte in seen} | defined
            around = around.parent
        if defined:
            query.set("with_", exp.With(expressions=list(defined.values()), recursive=recursive))
        return rendered(query, self.dialect)

    @cached_property
    def _aliases(self) -> set[str]:
        renamed = [
            column.name for a in self.find(exp.TableAlias) for column in a.args.get("columns") or ()
        ]
        return {name.lower() for name in [*renamed, *(a.alias for a in self.find(exp.Alias))]}


def _renamed(source: Node, body: Node | None) -> list[str]:
    defining = body.parent if body is not None and isinstance(body.parent, exp.CTE) else source
    return source.alias_column_names or defining.alias_column_names


def _lift_joins(select: Node) -> None:
    """sqlglot hangs the joins of `FROM (a JOIN b)`, and of a leading FROM, on the first table."""
    first = next(iter(sources(select)), None)
    table = first.this if isinstance(first, exp.Subquery) and not first.alias else first
    if first is not None and isinstance(table, exp.Table) and (joins := table.args.get("joins")):
        table.set("joins", None)
        select.args["from_"].set("this", table)
        select.set("joins", [*joins, *(select.args.get("joins") or ())])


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
    """Those that gather a query's own rows, as the inner one of `sum(sum(x)) OVER ()` does."""
    parts = [*select.expressions, *filter(None, map(select.args.get, ("having", "order")))]
    nodes = (node for part in parts for node in part.walk(prune=lambda n: isinstance(n, exp.Query)))
    return [node for node in nodes if isinstance(node, exp.AggFunc) and not _is_windowed(node)]


def _is_windowed(call: Node) -> bool:
    around = call.parent
    while isinstance(around, exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
        call, around = around, around.parent
    return isinstance(around, exp.Window) and around.this is call


def valued(node: Node | None) -> Iterator[exp.Column]:
    """The columns that give an expression its value, and do not only choose one."""
    if isinstance(node, exp.Column) and not node.is_star:
        yield node
    elif node is not None and not isinstance(node, exp.Predicate | exp.Query | exp.Connector):
        choosing = node.this if isinstance(node, exp.If | exp.Case) else None
        for part in node.iter_expressions():
            yield from () if part is choosing else valued(part)


def passes_rows(query: Node) -> bool:
    """Whether each row of a query's result is one row of its FROM."""
    return isinstance(query, exp.Select) and not (group_keys(query) or aggregates(query))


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
        sets = (
            key.expressions if isinstance(key, exp.Rollup | exp.Cube) else [key]
            for key in group.expressions
        )
        return [_meant(select, key) for keys in sets for key in keys]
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
