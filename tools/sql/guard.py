"""The first wall around written SQL: one SELECT, over the given tables, with pure functions.

>>> admit("select count(*) from Sales", ["sales"]).tables
('sales',)

The parser is DuckDB's own, so no text can mean one thing here and another when it runs.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from ...store.base.errors import did_you_mean
from ...store.base.wording import listed, quoted
from ...store.files.database import Connection, connect
from .pure_functions import NOW, PURE, TODAY

if TYPE_CHECKING:
    from sqlglot import exp

LONGEST_SQL = 20_000

Node = dict[str, Any]

_SOURCES = {"BASE_TABLE", "SUBQUERY", "JOIN", "EMPTY", "EXPRESSION_LIST", "PIVOT"}
_QUERIES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
# SQL spells these functions without brackets, so the parser takes them for columns.
_BARE_TODAY = {"current_date", "current_timestamp", "localtimestamp"}
_ONE_SELECT = "Only one SELECT statement can be run."


class SqlError(ValueError):
    """A query was refused, failed or passed a limit. The text is fit to go back to its writer."""


@dataclass(frozen=True)
class Admitted:
    sql: str
    tables: tuple[str, ...]
    """Those that it reads, as the caller named them."""
    uses_today: bool

    @cached_property
    def tree(self) -> "exp.Expression | None":
        """For explaining the query, never for guarding it. None if sqlglot cannot read it."""
        import sqlglot

        try:
            tree: Any = sqlglot.parse_one(self.sql, dialect="duckdb")
        except (sqlglot.errors.SqlglotError, RecursionError):
            return None
        return tree if isinstance(tree, sqlglot.exp.Expression) else None


def admit(sql: str, tables: Collection[str]) -> Admitted:
    """Raises SqlError, with the reason, for anything that may not run."""
    known = {_identifier(name): name for name in tables}
    used: dict[str, None] = {}
    uses_today = False
    try:
        for node, local_names in _walk(_parse(sql), frozenset()):
            if "class" in node:
                uses_today |= _check_expression(node)
            elif node.get("type") == "BASE_TABLE":
                name = _table_name(node, local_names, known)
                used |= {} if name is None else {name: None}
            _check_kinds(node)
    except RecursionError:
        raise SqlError("The query is nested too deeply.") from None
    return Admitted(sql.strip().rstrip("; \t\r\n"), tuple(used), uses_today)


@cache
def _parser() -> Connection:
    parser = connect()
    # The tree would otherwise come in an older version's shape.
    parser.execute("SET storage_compatibility_version = 'latest'").fetchall()
    return parser


def _parse(sql: str) -> Node:
    if len(sql) > LONGEST_SQL:
        raise SqlError(f"The query is longer than the limit of {LONGEST_SQL:,} characters.")
    if "\0" in sql or sql != sql.encode(errors="replace").decode():
        raise SqlError("The query holds a character that is not text.")
    with _parser().cursor() as cursor:
        [(text,)] = cursor.execute("SELECT json_serialize_sql(?::VARCHAR)", [sql]).fetchall()
    parsed = json.loads(text)
    if parsed["error"] and parsed["error_type"] == "parser":
        raise SqlError(f"The query does not parse: {parsed['error_message']}")
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise SqlError(_ONE_SELECT)
    statement: Node = parsed["statements"][0]
    return statement


def _walk(value: Any, local_names: frozenset[str]) -> Iterator[tuple[Node, frozenset[str]]]:
    """Every node, with the names that a WITH has defined where it stands."""
    if isinstance(value, list):
        for item in value:
            yield from _walk(item, local_names)
    elif isinstance(value, dict):
        for entry in (value.get("cte_map") or {}).get("map", ()):
            yield from _walk(entry["value"], local_names)
            local_names |= {_identifier(entry["key"])}
        yield value, local_names
        for key, part in value.items():
            if key == "right" and value.get("type") == "RECURSIVE_CTE_NODE":
                yield from _walk(part, local_names | {_identifier(value["cte_name"])})
            elif key != "cte_map":
                yield from _walk(part, local_names)


def _identifier(name: str) -> str:
    """DuckDB ignores the case of ASCII letters only."""
    return name.encode().lower().decode()


def _table_name(node: Node, local_names: frozenset[str], known: dict[str, str]) -> str | None:
    """The given table that a FROM names, or None for one that the query itself defines."""
    written = ".".join(node["qualified_name"]["path"])
    *schema, name = map(_identifier, node["qualified_name"]["path"])
    if not schema and name in local_names:
        return None
    if schema in ([], ["main"]) and name in known:
        return known[name]
    every = listed(map(quoted, known.values()), len(known), 30)
    hint = did_you_mean(written, known.values()) or f" The tables are {every}."
    raise SqlError(f"There is no table {quoted(written)}.{hint}")


def _check_kinds(node: Node) -> None:
    kind = node.get("type")
    if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _QUERIES:
        raise SqlError(_ONE_SELECT)
    if node.get("sample"):
        raise SqlError("A sample is not allowed, since its result cannot be repeated.")
    places = {"SELECT_NODE": ["from_table"], "JOIN": ["left", "right"], "PIVOT": ["source"]}
    for source in (node[place]["type"] for place in places.get(str(kind), ())):
        if source == "TABLE_FUNCTION":
            raise SqlError(
                "A function in FROM is not allowed: only the given tables can be read. To make "
                "rows from a list, write (SELECT unnest(...) AS item FROM ...)."
            )
        if source not in _SOURCES:
            raise SqlError(_ONE_SELECT)


def _check_expression(node: Node) -> bool:
    """Whether it uses today's date."""
    if node["class"] == "COLUMN_REF":
        return ".".join(node["column_names"]).lower() in _BARE_TODAY
    if "function_name" not in node:
        return False
    name = node["function_name"].lower()
    if name in TODAY | NOW and len(node["qualified_name"]["path"]) == 1:
        return True
    if name == "age" and len(node["arguments"]) < 2:
        raise SqlError("age() needs both dates here, as in age(current_date, born).")
    if name not in PURE:
        raise SqlError(f"The function {quoted(name)} is not allowed.{did_you_mean(name, PURE)}")
    return False
