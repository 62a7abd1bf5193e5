"""The first wall around written SQL: one SELECT, over the given tables, with pure functions.

>>> admit("select count(*) from Sales", ["sales"]).tables
('sales',)

The parser is DuckDB's own, so no text can mean one thing here and another when it runs.
"""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal

import duckdb

from ...store.base.errors import did_you_mean
from ...store.base.wording import listed, quoted
from ...store.files.database import Connection, connect
from .pure_functions import CLOCKS, PURE, ROW_MAKERS

if TYPE_CHECKING:
    from sqlglot import exp

LONGEST_SQL = 20_000

Dialect = Literal["duckdb", "sqlite", "postgres"]
Node = dict[str, Any]

_SOURCES = {"BASE_TABLE", "SUBQUERY", "JOIN", "EMPTY", "EXPRESSION_LIST", "PIVOT", "TABLE_FUNCTION"}
_QUERIES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
# SQL spells these functions without brackets, so the parser takes them for columns.
_BARE_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_AFTER_PIVOT_COLUMNS = ("using", "group", "order", "limit", "offset", "union", "except")

ONE_SELECT = "Only one SELECT statement can be run."
NO_SAMPLE = "A sample is not allowed, since its result cannot be repeated."


class SqlError(ValueError):
    """A query was refused, failed or passed a limit. The text is fit to go back to its writer."""


@dataclass(frozen=True)
class Admitted:
    sql: str
    tables: tuple[str, ...]
    """Those that it reads, as the caller named them."""
    uses_today: bool
    dialect: Dialect = "duckdb"

    @cached_property
    def tree(self) -> "exp.Expression | None":
        """For explaining the query, never for guarding it. None if sqlglot cannot read it."""
        import sqlglot

        try:
            tree: Any = sqlglot.parse_one(self.sql, dialect=self.dialect)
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
            if node.get("type") == "TABLE_FUNCTION":
                _check_row_maker(node["function"])
            elif "class" in node:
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


def check_text(sql: str) -> None:
    if len(sql) > LONGEST_SQL:
        raise SqlError(f"The query is longer than the limit of {LONGEST_SQL:,} characters.")
    if "\0" in sql or sql != sql.encode(errors="replace").decode():
        raise SqlError("The query holds a character that is not text.")


def no_table(written: str, tables: Collection[str]) -> SqlError:
    every = listed(map(quoted, tables), len(tables), 30)
    hint = did_you_mean(written, tables) or f" The tables are {every}."
    return SqlError(f"There is no table {quoted(written)}.{hint}")


def _parse(sql: str) -> Node:
    check_text(sql)
    parsed = _serialized(sql)
    if parsed["error"] and parsed["error_type"] == "parser":
        raise SqlError(f"The query does not parse: {parsed['error_message']}")
    if parsed["error"]:
        parsed = _serialized(_with_pivot_values(sql))
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise SqlError(f"{ONE_SELECT} {_what_it_is(sql)}")
    statement: Node = parsed["statements"][0]
    return statement


def _serialized(sql: str) -> Node:
    with _parser().cursor() as cursor:
        [(text,)] = cursor.execute("SELECT json_serialize_sql(?::VARCHAR)", [sql]).fetchall()
    parsed: Node = json.loads(text)
    return parsed


def _tokens(sql: str) -> list[tuple[int, str]]:
    """The byte at which each starts, and its first word or sign in lower case."""
    text, start = sql.encode().lower(), re.compile(rb"\w+|.|", re.DOTALL)
    found = [(at, start.findall(text[at : at + 20])[0]) for at, _ in duckdb.tokenize(sql)]
    return [(at, word.decode(errors="replace")) for at, word in found]


def _with_pivot_values(sql: str) -> str:
    """DuckDB gives no tree of a PIVOT that takes its columns from the data.

    This is the same query with a list after each such column. It is only checked, never run.
    """
    # For each open bracket: the last keyword of a PIVOT in it, and where that column began.
    clauses, text = [("", 0)], sql.encode()
    additions: list[tuple[int, bytes]] = []
    for at, word in [*_tokens(sql), (len(text), ";")]:
        clause, start = clauses[-1]
        if clause in ("on", "in") and word in (",", ")", ";", *_AFTER_PIVOT_COLUMNS):
            additions += [(start, b" ("), (at, b"\n) IN (NULL) ")] * (clause == "on")
            clauses[-1] = ("on" if word == "," else "", at + 1)
        elif word in ("pivot", "pivot_wider") or (clause and word in ("on", "in")):
            clauses[-1] = (word.removesuffix("_wider"), at + len(word))
        if word in ("(", "[", "{", "case"):
            clauses.append(("", 0))
        elif word in (")", "]", "}", "end") and len(clauses) > 1:
            clauses.pop()
    for at, addition in sorted(additions, reverse=True):
        text = text[:at] + addition + text[at:]
    return text.decode(errors="replace")


def _what_it_is(sql: str) -> str:
    words = [word for _, word in _tokens(sql.rstrip("; \t\r\n"))]
    if not words:
        return "The query is empty."
    if ";" in words:
        return "This is several statements."
    if "pivot" in words and words[0] in ("pivot", "select", "with", "from", "("):
        return "List the values of this PIVOT, as in ON year IN (2023, 2024)."
    first = "another kind" if words[0] in ("with", "(") else words[0].upper()
    return f"This is {first}."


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
    raise no_table(written, known.values())


def _check_kinds(node: Node) -> None:
    kind = node.get("type")
    if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _QUERIES:
        raise SqlError(f"{ONE_SELECT} This holds {kind.split('_')[0]}.")
    if node.get("sample"):
        raise SqlError(NO_SAMPLE)
    places = {"SELECT_NODE": ["from_table"], "JOIN": ["left", "right"], "PIVOT": ["source"]}
    for source in (node[place]["type"] for place in places.get(str(kind), ())):
        if source == "SHOW_REF":
            raise SqlError(f"{ONE_SELECT} DESCRIBE, SHOW and SUMMARIZE cannot.")
        if source not in _SOURCES:
            raise SqlError(ONE_SELECT)


def _check_row_maker(call: Node) -> None:
    """The walk goes on to its arguments, and takes its name for checked."""
    name = call.pop("function_name", "").lower()
    if name not in ROW_MAKERS:
        raise SqlError(
            f"The function {quoted(name)} is not allowed in FROM, since only the given tables can "
            f"be read. These can stand there: {', '.join(ROW_MAKERS)}."
        )


def _check_expression(node: Node) -> bool:
    """Whether it uses today's date."""
    if node["class"] == "COLUMN_REF":
        return ".".join(node["column_names"]).lower() in _BARE_CLOCKS
    if "function_name" not in node:
        return False
    name = node["function_name"].lower()
    if name in CLOCKS and len(node["qualified_name"]["path"]) == 1:
        return True
    if name == "age" and len(node["arguments"]) < 2:
        raise SqlError("age() needs both dates here, as in age(current_date, born).")
    if name not in PURE:
        raise SqlError(f"The function {quoted(name)} is not allowed{_why_not(name)}")
    return False


def _why_not(name: str) -> str:
    if name in CLOCKS:
        return " with a name before it."
    if name in ROW_MAKERS:
        return " outside FROM."
    if name not in (volatile := _other_functions()):
        return f": DuckDB has none of that name.{did_you_mean(name, PURE)}"
    if volatile[name] or name == "reservoir_quantile":
        return ", since its result cannot be repeated, or it has an effect."
    return ", since it reaches beyond the tables' values, to files, settings or DuckDB's workings."


@cache
def _other_functions() -> dict[str, bool]:
    """Each of DuckDB's, and whether it is volatile."""
    query = """SELECT lower(function_name), bool_or(stability IS NOT DISTINCT FROM 'VOLATILE')
        FROM duckdb_functions() GROUP BY ALL"""
    with _parser().cursor() as cursor:
        return dict(cursor.execute(query).fetchall())
