"""The first wall around SQL for PostgreSQL: one SELECT, over its tables, with pure functions.

>>> check("select count(*) from Sales", Names({("sales",): "sales"})).tables
('sales',)

The parser is PostgreSQL's own, so no text can mean one thing here and another on the server.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from pglast import ast, parse_sql
from pglast.parser import ParseError, scan

from .....store.base.errors import did_you_mean
from .....store.base.wording import quoted
from .....store.files.database import quote_name
from ...guard import NO_SAMPLE, ONE_SELECT, SqlError, check_text, no_table
from .pure_functions import CLOCKS, PURE

# A kind of node that is not here is refused, so a later version's additions are too.
_PLAIN_NODES = """
    A_ArrayExpr A_Const A_Expr A_Indices A_Indirection A_Star Alias BitString BoolExpr Boolean
    BooleanTest CaseExpr CaseWhen CoalesceExpr CollateClause ColumnDef ColumnRef CommonTableExpr
    CTECycleClause CTESearchClause Float FuncCall GroupingFunc GroupingSet Integer JoinExpr
    MinMaxExpr NamedArgExpr NullTest RangeFunction RangeSubselect RangeVar ResTarget RowExpr
    SelectStmt SortBy SQLValueFunction String SubLink TypeCast TypeName WindowDef WithClause
"""
_NODES = frozenset(_PLAIN_NODES.split())
_REFUSED_NODES = {
    "IntoClause": "SELECT INTO is not allowed, since it makes a table.",
    "LockingClause": "FOR UPDATE and FOR SHARE are not allowed, since they lock rows.",
    "RangeTableSample": NO_SAMPLE,
    "ParamRef": "The query has a parameter, such as $1. Write its value in its place.",
}
# To make a value of these types is to look into the catalogs, or to parse XML.
_PRYING_TYPES = re.compile(
    r"_?(aclitem|xml|reg(class|collation|config|dictionary|namespace|oper|operator|proc|procedure"
    r"|role|type|database))"
)
# As tokens, in which w is any word or number.
_NAME, _CALL = r"^w(?:\.w)?", r"^w(?:\.w)?(?:\(w?\))?"
_DATE_TYPES = {"date", "time", "timetz", "timestamp", "timestamptz"}
_DAY_WORDS = re.compile(r"\b(now|today|tomorrow|yesterday)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Names:
    """What the names in a query can mean on one server."""

    tables: Mapping[tuple[str, ...], str]
    """Each way to write a table, with the name by which we know it."""
    functions: frozenset[str] = frozenset()
    """Every function that the server has."""
    unsafe: frozenset[str] = frozenset()
    """The database's own functions and operators that may have an effect."""
    unsafe_as_fields: frozenset[str] = frozenset()
    """The impure functions of one argument. PostgreSQL reads `x.f` as `f(x)` if it must."""


@dataclass
class Checked:
    sql: str
    clocks: dict[int, str] = field(default_factory=dict)
    """Where it reads the clock, and the type that it gets there."""
    places: dict[int, tuple[str, str]] = field(default_factory=dict)
    """Where it names a table: which, and the alias that a sub-query in its place would need."""
    columns: set[str] = field(default_factory=set)

    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for _, (name, _) in sorted(self.places.items())))

    def rewritten(self, today: date | None, selects: Mapping[str, str]) -> str:
        """With the start of a day for each look at the clock, and queries for some tables."""
        clocks = self.clocks.items() if today else ()
        new = {at: (f"CAST('{today} 00:00' AS {kind})", _CALL) for at, kind in clocks}
        for at, (name, alias) in self.places.items():
            if name in selects:
                new[at] = f"({selects[name]}){alias}", _NAME
        sql = self.sql
        tokens = [token for token in scan(sql) if "COMMENT" not in token.name] if new else []
        for start, (text, form) in sorted(new.items(), reverse=True):
            words = [token for token in tokens if token.start >= start][:6]
            signs = "".join(self.sql[t.start] if "ASCII" in t.name else "w" for t in words)
            last = words[len(re.findall(form, signs)[0]) - 1]
            sql = f"{sql[:start]} {text} {sql[last.end + 1 :]}"
        return sql


def check(sql: str, names: Names) -> Checked:
    """Raises SqlError, with the reason, for anything that may not run."""
    check_text(sql)
    try:
        statements = parse_sql(sql)
    except ParseError as error:
        raise SqlError(f"The query does not parse: {error.args[0]}") from None
    if len(statements) != 1:
        found = "This is several statements." if statements else "The query is empty."
        raise SqlError(f"{ONE_SELECT} {found}")
    statement: Any = statements[0]
    checked = Checked(
        sql[: statement.stmt_location + statement.stmt_len] if statement.stmt_len else sql
    )
    try:
        for node, local_names in _walk(statement.stmt, frozenset()):
            _check_node(node, names)
            kind = type(node).__name__
            if kind == "ColumnRef":
                checked.columns.update(_words(node.fields))
            elif kind == "RangeVar" and (name := _table(node, local_names, names)):
                alias = "" if node.alias else f" AS {quote_name(node.relname)}"
                checked.places[node.location] = name, alias
            elif kind in ("FuncCall", "SQLValueFunction") and (clock := _check_call(node, names)):
                checked.clocks[node.location] = clock
    except RecursionError:
        raise SqlError("The query is nested too deeply.") from None
    return checked


def _walk(value: Any, local_names: frozenset[str]) -> Iterator[tuple[Any, frozenset[str]]]:
    """Every node, with the names that a WITH has defined where it stands."""
    if isinstance(value, tuple):
        for item in value:
            yield from _walk(item, local_names)
    elif isinstance(value, ast.Node):
        yield value, local_names
        if clause := getattr(value, "withClause", None):
            # Only a recursive WITH lets an entry see itself, and those after it.
            local_names |= {entry.ctename for entry in clause.ctes if clause.recursive}
            for entry in clause.ctes:
                yield from _walk(entry, local_names)
                local_names |= {entry.ctename}
        for part in value:
            if part != "withClause":
                yield from _walk(getattr(value, part), local_names)


def _words(path: Any) -> list[str]:
    return [str(part.sval) for part in path or () if isinstance(part, ast.String)]


def _table(node: Any, local_names: frozenset[str], names: Names) -> str | None:
    """The database's table that a FROM names, or None for one that the query itself defines."""
    path = tuple(filter(None, [node.catalogname, node.schemaname, node.relname]))
    if path == (node.relname,) and node.relname in local_names:
        return None
    if path in names.tables:
        return names.tables[path]
    for other in names.tables:
        if [part.lower() for part in other] == [part.lower() for part in path]:
            written = ".".join(f'"{part}"' for part in other)
            raise SqlError(f"PostgreSQL heeds the case of a table's name. Write {written}.")
    raise no_table(".".join(path), list(dict.fromkeys(names.tables.values())))


def _check_node(node: Any, names: Names) -> None:
    kind = type(node).__name__
    if kind.endswith("Stmt") and kind != "SelectStmt":
        what = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind.removesuffix("Stmt")).upper()
        raise SqlError(f"{ONE_SELECT} This holds {what.removeprefix('VARIABLE ')}.")
    if kind not in _NODES and not kind.startswith("Json"):
        raise SqlError(_REFUSED_NODES.get(kind, f"This part of SQL is not allowed: {kind}."))
    if kind == "TypeName" and _PRYING_TYPES.fullmatch(name := _words(node.names)[-1]):
        raise SqlError(f"The type {name} is not allowed, since it reaches beyond the tables.")
    if kind == "TypeCast" and _words(node.typeName.names)[-1] in _DATE_TYPES:
        text = getattr(getattr(node.arg, "val", None), "sval", "")
        if word := _DAY_WORDS.search(text):
            raise SqlError(f"Work {quoted(word[0])} out from current_date or now().")
    if place := {"A_Expr": "name", "SubLink": "operName", "SortBy": "useOp"}.get(kind):
        *schema, sign = _words(getattr(node, place)) or [""]
        if schema != ["pg_catalog"] and (schema or sign in names.unsafe):
            raise SqlError(
                f"The operator {sign} may be one of the database's own, which could have an "
                f"effect. Write OPERATOR(pg_catalog.{sign}) for PostgreSQL's."
            )
    fields = node.fields[1:] if kind == "ColumnRef" else getattr(node, "indirection", None)
    for name in names.unsafe_as_fields.intersection(_words(fields)):
        raise SqlError(
            f"After a dot, {quoted(name)} could call the function of that name, which is not "
            "allowed. If it is a column, write it with no name before it."
        )


def _check_call(node: Any, names: Names) -> str | None:
    """The type of its result, if it reads the clock."""
    if type(node).__name__ == "SQLValueFunction":
        name = node.op.name.lower().removeprefix("svfop_").removesuffix("_n")
        if name not in CLOCKS:
            raise SqlError(f"{name} is not allowed, since it reaches beyond the tables.")
        return CLOCKS[name]
    *schema, name = _words(node.funcname)
    if schema not in ([], ["pg_catalog"]):
        raise SqlError(
            f"The function {quoted('.'.join([*schema, name]))} is not allowed, since only "
            "PostgreSQL's own are known to be pure."
        )
    if name not in PURE and (name not in CLOCKS or node.args):
        why = (
            ", since it is not known to depend on its arguments alone."
            if name in names.functions
            else f": the server has none of that name.{did_you_mean(name, PURE)}"
        )
        raise SqlError(f"The function {quoted(name)} is not allowed{why}")
    if not schema and name in names.unsafe:
        raise SqlError(
            f"The database has a function {quoted(name)} of its own, which could have an effect. "
            f"Write pg_catalog.{name} for PostgreSQL's."
        )
    if name == "age" and len(node.args or ()) < 2:
        raise SqlError("age() needs both dates here, as in age(current_date, born).")
    return CLOCKS.get(name)
