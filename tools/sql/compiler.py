"""From a typed request to SQL text, which then runs as any written SQL does."""

import re
from datetime import date, datetime, time
from typing import Any

from ...store.files.database import quote_name, quote_text
from .literals import as_number, new_values, parsed_literal, spelled, typed_literal, wordings
from .query import Comparison, Condition, Query, QueryError
from .table import SqlColumn, Table, identifier

TABLE_NAME = "data"
_FUNCTIONS = {"sum": "sum", "mean": "avg", "minimum": "min", "maximum": "max"}
_EXACT_DIGITS = 15


def compile_request(request: Query, table: Table, name: str = TABLE_NAME) -> str:
    """`name` is the table's in SQL. Raises QueryError if the request does not fit the table."""
    compiler = _Compiler(request, table, identifier(name))
    return compiler.answer(compiler.where())


class _Compiler:
    def __init__(self, request: Query, table: Table, name: str) -> None:
        self.request, self.table, self.name = request, table, name
        self.row, self.field = quote_name(table.row_name), table.field

    def where(self) -> str:
        return self.condition(self.request.where) if self.request.where else "true"

    def answer(self, where: str) -> str:
        request = self.request
        match request.kind:
            case "retrieval" | "projection":
                return f"SELECT {self.shown()} {self.source(where)} ORDER BY {self.row}"
            case "superlative" | "top":
                key = self.ordered(self.measured())
                order = f"{key} {self.direction()}"
                return (
                    f"SELECT {self.shown()} {self.source(where, key)} QUALIFY rank() OVER "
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
            case "distinct":
                value, source = self.each_value(self.measured(), where)
                return f"SELECT DISTINCT {value} {source} ORDER BY 1"
            case "count_distinct" if self.measured().holds_lists:
                value, source = self.each_value(self.measured(), where)
                return f"SELECT count(DISTINCT {value}) {source}"
            case "group":
                return self.group(where)
            case _:
                return f"SELECT {self.aggregate(request.kind)} {self.source(where)}"

    def source(self, where: str, known: str | None = None) -> str:
        tests = [f"{known} IS NOT NULL"] if known else []
        if self.request.where:
            tests.insert(0, f"({where})" if tests else where)
        return f"FROM {self.name}" + (f" WHERE {' AND '.join(tests)}" if tests else "")

    def shown(self) -> str:
        names = [self.table.label] if self.request.names_rows else self.request.columns
        return ", ".join(map(_name, dict.fromkeys(map(self.field, names))))

    def direction(self) -> str:
        return "ASC" if self.request.order == "lowest" else "DESC"

    def measured(self) -> SqlColumn:
        return self.field(self.request.column or "")

    def each_value(self, field: SqlColumn, where: str) -> tuple[str, str]:
        """A column's known values, a list giving one for each item, and the FROM they need."""
        name = _name(field)
        if not field.holds_lists:
            return name, self.source(where, name)
        items = f"unnest(list_distinct({_items(field)})) AS {name}"
        return name, f"FROM (SELECT * REPLACE ({items}) {self.source(where)}) WHERE {name} <> ''"

    def aggregate(self, kind: str) -> str:
        if kind == "count":
            return "count(*)"
        field = self.measured()
        if kind == "count_distinct":
            if field.holds_lists:
                raise QueryError(f"Items of the list {field.name!r} cannot be counted by group.")
            return f"count(DISTINCT {_name(field)})"
        value = self.numeric(field) if kind in ("sum", "mean") else self.ordered(field)
        if kind in ("minimum", "maximum") and field.parsed and field.notation.clock:
            return f"arg_{_FUNCTIONS[kind]}({_name(field)}, {value})"  # 8:45, not 525.
        return f"{_FUNCTIONS[kind]}({value})"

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
            f"CASE WHEN {where} THEN {_literal(value)} ELSE {_name(field)} END AS {_name(field)}"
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
        return _name(field.parsed)

    def ordered(self, field: SqlColumn) -> str:
        if field.type == "list":
            raise QueryError(f"The column {field.name!r} holds lists, which have no order.")
        numbers, others = self.table.numbers_in(field)
        return _name(field.parsed if field.parsed and numbers >= others else field)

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
            return f"{test.op}({_lower(text)}, {_lower(_literal(spelled(test.values[0])))})"
        if field.type in ("text", "list") and test.op in ("=", "!=", "in", "has"):
            return self.text_equality(field, test)
        cell, values = self.operands(field, test)
        if test.op == "between":
            return f"{cell} BETWEEN {values[0]} AND {values[1]}"
        if test.op == "in":
            return f"{cell} IN ({', '.join(values)})"
        return f"{cell} {'=' if test.op == 'has' else test.op} {values[0]}"

    def operands(self, field: SqlColumn, test: Comparison) -> tuple[str, list[str]]:
        literals, between = test.values, test.op == "between"
        if field.type == "list":
            return self.ordered(field), []
        if field.type == "text":
            read = [parsed_literal(field, v) if field.parsed else as_number(v) for v in literals]
            if None not in read:
                cell = _name(field.parsed) if field.parsed else self.numeric(field)
                return cell, [_literal(value) for value in read]
            return _lower(_name(field)), [_lower(_literal(spelled(v))) for v in literals]
        values = [typed_literal(field, literal) for literal in literals]
        # "On or before 3 May" takes in the whole of that day.
        by_day = field.type == "datetime" and not any(hasattr(v, "hour") for v in values)
        if between and field.type == "datetime" and not (by_day or hasattr(values[1], "hour")):
            values[1] = datetime.combine(values[1], time.max)
        cell = f"CAST({_name(field)} AS DATE)" if by_day else _name(field)
        return cell, [_literal(value) for value in values]

    def text_equality(self, field: SqlColumn, test: Comparison) -> str:
        literals = [way for value in test.values for way in wordings(self.table, field, value)]
        divisible = field.separator is not None and field.separator not in literals[0]
        items = field.type == "list" or (test.op == "has" and divisible)
        values = [
            way
            for literal in literals
            for way in self.table.spellings(field, literal, items=items) or [literal]
        ]
        marks = ", ".join(_literal(value) for value in dict.fromkeys(values))
        if items:
            sql = f"list_has_any({_items(field)}, [{marks}])"
            return f"NOT {sql}" if test.op == "!=" else sql
        if len(set(values)) > 1:
            return f"{_name(field)} {'NOT IN' if test.op == '!=' else 'IN'} ({marks})"
        return f"{_name(field)} {'!=' if test.op == '!=' else '='} {marks}"


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, date):
        return f"{'TIMESTAMP' if isinstance(value, datetime) else 'DATE'} '{value}'"
    if isinstance(value, str):
        return " || chr(0) || ".join(map(quote_text, value.split("\0")))
    if isinstance(value, float) and len(repr(value)) > _EXACT_DIGITS and "e" not in repr(value):
        return f"{value!r}e0"  # Read as a decimal, it could become a neighbouring float.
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
