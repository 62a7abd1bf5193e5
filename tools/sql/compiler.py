"""From a typed request to SQL. Names are quoted, and literals are passed as parameters."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

from ...store.files.database import quote_name, quote_text
from .literals import as_number, new_values, parsed_literal, spelled, typed_literal, wordings
from .query import CHANGE_KINDS, Comparison, Condition, Query, QueryError
from .result import TextLiteral
from .table import Place, SqlColumn, Table, identifier

TABLE_NAME = "data"
_FUNCTIONS = {"sum": "sum", "mean": "avg", "minimum": "min", "maximum": "max"}


@dataclass(frozen=True)
class BoundSql:
    sql: str
    parameters: tuple[Any, ...]


@dataclass(frozen=True)
class Plan:
    """The SQL of one request."""

    answer: BoundSql
    counts: BoundSql
    """An expression: whether a row counts, or null if an empty cell leaves that unknown."""
    repeatable: str
    """SQL whose result is the answer itself, with the literals written in."""
    columns: tuple[Place, ...]
    texts: tuple[TextLiteral, ...]
    warnings: tuple[str, ...]


def compile_request(request: Query, table: Table, name: str = TABLE_NAME) -> Plan:
    """Raises QueryError if the request does not fit the table."""
    compiler = _Compiler(request, table, TABLE_NAME)
    where = compiler.where()
    of_condition = tuple(compiler.parameters)
    answer = compiler.answer(where)
    known = (f"nullif({expression} IS NOT NULL, false)" for expression in compiler.needed)
    shown = _Spelling(request, table, identifier(name))
    repeatable = shown.answer(shown.where())
    if request.kind in CHANGE_KINDS:
        shown.field(table.label)
    return Plan(
        BoundSql(answer, tuple(compiler.parameters)),
        BoundSql(" AND ".join([f"({where})", *known]), of_condition),
        repeatable,
        tuple(Place(table, field) for field in shown.used),
        tuple(compiler.texts),
        tuple(dict.fromkeys(compiler.warnings)),
    )


class _Compiler:
    def __init__(self, request: Query, table: Table, name: str) -> None:
        self.request, self.table, self.name = request, table, name
        self.row = quote_name(table.row_name)
        self.parameters: list[Any] = []
        self.warnings: list[str] = []
        self.texts: list[TextLiteral] = []
        self.used: dict[SqlColumn, None] = {}
        self.needed: list[str] = []
        """Expressions without whose value a matching row cannot count."""

    def field(self, name: str) -> SqlColumn:
        self.used[field := self.table.field(name)] = None
        return field

    def where(self) -> str:
        return self.condition(self.request.where) if self.request.where else "true"

    def answer(self, where: str) -> str:
        request = self.request
        match request.kind:
            case "retrieval" | "projection":
                return f"SELECT {self.shown()} {self.source(where)} ORDER BY {self.row}"
            case "superlative" | "top":
                order = f"{self.need(self.ordered(self.measured()))} {self.direction()}"
                return (
                    f"SELECT {self.shown()} {self.source(where, self.needed)} QUALIFY rank() OVER "
                    f"(ORDER BY {order}) <= {request.n if request.kind == 'top' else 1} "
                    f"ORDER BY {order}, {self.row}"
                )
            case "existence":
                prefix = "NOT " if request.negated else ""
                return f"SELECT {prefix}EXISTS (SELECT 1 {self.source(where)})"
            case "deletion":
                return f"SELECT * FROM {self.name} WHERE ({where}) IS NOT TRUE ORDER BY {self.row}"
            case "update":
                return self.update(where)
            case "distinct" | "count_distinct":
                value, source = self.each_value(self.measured(), where)
                if request.kind == "distinct":
                    return f"SELECT DISTINCT {value} {source} ORDER BY 1"
                return f"SELECT count(DISTINCT {value}) {source}"
            case "group":
                return self.group(where)
            case _:
                return f"SELECT {self.aggregate(request.kind)} {self.source(where)}"

    def source(self, where: str, known: list[str] | None = None) -> str:
        tests = [f"{expression} IS NOT NULL" for expression in known or ()]
        if self.request.where:
            tests.insert(0, f"({where})" if tests else where)
        return f"FROM {self.name}" + (f" WHERE {' AND '.join(tests)}" if tests else "")

    def shown(self) -> str:
        if self.request.kind == "retrieval" or not self.request.columns:
            return "*"
        fields = dict.fromkeys(self.field(name) for name in self.request.columns)
        return ", ".join([self.row, *(_name(field) for field in fields)])

    def direction(self) -> str:
        return "ASC" if self.request.order == "lowest" else "DESC"

    def measured(self) -> SqlColumn:
        return self.field(self.request.column or "")

    def need(self, expression: str) -> str:
        self.needed.append(expression)
        return expression

    def each_value(self, field: SqlColumn, where: str) -> tuple[str, str]:
        """A column's known values, a list giving one for each item, and the FROM they need."""
        source = self.source(where, [self.need(_name(field))])
        if not field.holds_lists:
            return _name(field), source
        items = f"unnest(list_distinct({_items(field)})) AS {_name(field)}"
        return _name(
            field
        ), f"FROM (SELECT * REPLACE ({items}) {source}) WHERE {_name(field)} <> ''"

    def aggregate(self, kind: str) -> str:
        if kind == "count":
            return "count(*)"
        field = self.measured()
        if kind == "count_distinct":
            if field.holds_lists:
                raise QueryError(f"Items of the list {field.name!r} cannot be counted by group.")
            return f"count(DISTINCT {self.need(_name(field))})"
        value = self.numeric(field) if kind in ("sum", "mean") else self.ordered(field)
        if kind in ("minimum", "maximum") and field.parsed and field.notation.clock:
            return f"arg_{_FUNCTIONS[kind]}({_name(field)}, {self.need(value)})"  # 8:45, not 525.
        return f"{_FUNCTIONS[kind]}({self.need(value)})"

    def group(self, where: str) -> str:
        value, source = self.each_value(self.field(self.request.by or ""), where)
        measure = self.aggregate(self.request.aggregate or "count")
        sql = f"SELECT {value}, {measure} {source} GROUP BY 1"
        if self.request.order is None:
            return f"{sql} ORDER BY 1"
        order = f"{measure} {self.direction()} NULLS LAST"
        if self.request.n is not None:
            sql += f" HAVING {measure} IS NOT NULL"
            sql += f" QUALIFY rank() OVER (ORDER BY {order}) <= {self.request.n}"
        return f"{sql} ORDER BY {order}, 1"

    def update(self, where: str) -> str:
        values = new_values(self.table, self.request)
        cases = ", ".join(
            f"CASE WHEN {where} THEN {self.bind(value)} ELSE {_name(field)} END AS {_name(field)}"
            for field, value in values.items()
        )
        return f"SELECT * REPLACE ({cases}) FROM {self.name} ORDER BY {self.row}"

    def numeric(self, field: SqlColumn) -> str:
        if field.type in ("integer", "number"):
            return _name(field)
        if not self.table.frame[field.name].count():
            return f"CAST({_name(field)} AS DOUBLE)"
        if field.parsed is None or field.parsed.type != "number":
            raise QueryError(f"The column {field.name!r} holds no numbers.")
        return self.parsed(field, field.parsed)

    def parsed(self, field: SqlColumn, parsed: SqlColumn) -> str:
        numbers, others = self.table.numbers_in(field)
        if others:
            self.warnings.append(
                f"{field.name!r} is text: {others:,} of its {numbers + others:,} values are not "
                f"plain {parsed.type}s, and count as unknown."
            )
        return _name(parsed)

    def ordered(self, field: SqlColumn) -> str:
        if field.type == "list":
            raise QueryError(f"The column {field.name!r} holds lists, which have no order.")
        numbers, others = self.table.numbers_in(field)
        parsed = field.parsed if numbers >= others else None
        return self.parsed(field, parsed) if parsed else self.lettered(field)

    def lettered(self, field: SqlColumn) -> str:
        """A column as it is, with a warning if it is text in which 10 comes before 9."""
        if field.type == "text" and self.table.frame[field.name].str.contains("[0-9]").any():
            self.warnings.append(
                f"{field.name!r} is text, so it is ordered by its characters, not by its numbers."
            )
        return _name(field)

    def bind(self, value: Any) -> str:
        if isinstance(value, float) and self.table.sample is not self.table:
            return repr(value)  # As a parameter, 0.1 would not equal a stored 32-bit 0.1.
        self.parameters.append(value)
        return f"${len(self.parameters)}"

    def condition(self, condition: Condition, *, nested: bool = False) -> str:
        if isinstance(condition, Comparison):
            return self.comparison(condition)
        if condition.op == "not":
            return f"NOT ({self.condition(condition.conditions[0])})"
        parts = (self.condition(part, nested=True) for part in condition.conditions)
        joined = f" {condition.op.upper()} ".join(parts)
        return f"({joined})" if nested else joined

    def comparison(self, test: Comparison) -> str:
        field = self.field(test.column)
        if test.op == "missing":
            return f"{_name(field)} IS NULL"
        if test.op in ("contains", "starts_with", "ends_with"):
            casts = {"text": "{}", "list": "array_to_string({}, '|')"}
            text = casts.get(field.type, "CAST({} AS VARCHAR)").format(_name(field))
            part = spelled(test.values[0])
            if field.type in ("text", "list"):
                lacked = field.type == "text" and not self.table.has_part(field, part)
                self.note(field, test, part, self.table.lacks(field, part) if lacked else "")
            return f"{test.op}({_lower(text)}, {_lower(self.bind(part))})"
        if field.type in ("text", "list") and test.op in ("=", "!=", "in", "has"):
            return self.text_equality(field, test)
        cell, values = self.operands(field, test)
        if test.op == "between":
            return f"{cell} BETWEEN {values[0]} AND {values[1]}"
        if test.op == "in":
            return f"{cell} IN ({', '.join(values)})"
        return f"{cell} {'=' if test.op == 'has' else test.op} {values[0]}"

    def note(self, field: SqlColumn, test: Comparison, text: str, miss: str) -> None:
        if miss or text in test.values:
            self.texts.append(TextLiteral(Place(self.table, field), text, miss))

    def operands(self, field: SqlColumn, test: Comparison) -> tuple[str, list[str]]:
        literals, between = test.values, test.op == "between"
        if field.type == "list":
            return self.ordered(field), []
        if field.type == "text":
            read = [parsed_literal(field, v) if field.parsed else as_number(v) for v in literals]
            if None not in read:
                cell = self.parsed(field, field.parsed) if field.parsed else self.numeric(field)
                return cell, [self.bind(value) for value in read]
            return _lower(self.lettered(field)), [_lower(self.bind(spelled(v))) for v in literals]
        values = [typed_literal(field, literal) for literal in literals]
        # "On or before 3 May" takes in the whole of that day.
        by_day = field.type == "datetime" and not any(hasattr(v, "hour") for v in values)
        if between and field.type == "datetime" and not (by_day or hasattr(values[1], "hour")):
            values[1] = datetime.combine(values[1], time.max)
        cell = f"CAST({_name(field)} AS DATE)" if by_day else _name(field)
        return cell, [self.bind(value) for value in values]

    def text_equality(self, field: SqlColumn, test: Comparison) -> str:
        literals = [way for value in test.values for way in wordings(self.table, field, value)]
        divisible = field.separator is not None and field.separator not in literals[0]
        items = field.type == "list" or (test.op == "has" and divisible)
        values: list[str] = []
        for literal in literals:
            found = self.table.spellings(field, literal, items=items)
            values += found or [literal]
            miss = ""
            if field.separator and not items and self.table.lists_among_others(field, literal):
                self.warnings.append(
                    f"Some cells of {field.name!r} have {literal!r} among other items, and are not "
                    "equal to it. To include them, ask which rows list it."
                )
            elif not found:
                miss = self.table.lacks(field, literal, items=items)
            self.note(field, test, literal, miss)
        marks = ", ".join(self.bind(value) for value in dict.fromkeys(values))
        if items:
            sql = f"list_has_any({_items(field)}, [{marks}])"
            return f"NOT {sql}" if test.op == "!=" else sql
        if "," in marks:
            return f"{_name(field)} {'NOT IN' if test.op == '!=' else 'IN'} ({marks})"
        return f"{_name(field)} {'!=' if test.op == '!=' else '='} {marks}"


class _Spelling(_Compiler):
    """The SQL that is shown. If a user runs it, it passes the guard as any other does."""

    def shown(self) -> str:
        names = [self.table.label] if self.request.names_rows else self.request.columns
        return ", ".join(map(_name, dict.fromkeys(map(self.field, names))))

    def bind(self, value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(self.bind, value))}]"
        if isinstance(value, date):
            return f"{'TIMESTAMP' if isinstance(value, datetime) else 'DATE'} '{value}'"
        if isinstance(value, str):
            return " || chr(0) || ".join(map(quote_text, value.split("\0")))
        return "NULL" if value is None else repr(value).lower()


def _name(field: SqlColumn) -> str:
    return quote_name(field.sql_name)


def _lower(expression: str) -> str:
    return f"lower(strip_accents({expression}))"


def _items(field: SqlColumn) -> str:
    if field.type == "list":
        return _name(field)
    pattern = quote_text(f" *{re.escape(field.separator or '|')} *")
    return f"string_split_regex(trim({_name(field)}, ' '), {pattern})"
