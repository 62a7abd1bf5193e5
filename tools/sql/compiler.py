"""From a typed request to SQL text, which then runs as any written SQL does."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any, cast

from ...store.base.wording import listed, quoted
from ...store.files.database import quote_name, quote_text
from .literals import as_number, new_values, parsed_literal, spelled, typed_literal, wordings
from .query import CHANGE_KINDS, Comparison, Condition, Query, QueryError
from .spellings import normalize_value
from .table import SqlColumn, Table

TABLE_NAME = "data"
_FUNCTIONS = {"sum": "sum", "mean": "avg", "minimum": "min", "maximum": "max"}
_EXACT_DIGITS = 15


def compile_request(request: Query, table: Table, name: str = TABLE_NAME) -> str:
    """`name` is the table's in SQL. Raises QueryError if the request does not fit the table."""
    if table.live and request.kind in CHANGE_KINDS:
        raise QueryError("A database on a server is only read, so no row can be changed.")
    compiler = _Compiler(request, table, table.table_identifier(name))
    return compiler.answer(compiler.where())


class _Compiler:
    def __init__(self, request: Query, table: Table, name: str) -> None:
        self.request, self.table, self.name = request, table, name
        self.row, self.field = "1" if table.live else quote_name(table.row_name), table.field
        self.dialect, self.folded = table.dialect, table.folded

    def where(self) -> str:
        return self.condition(self.request.where) if self.request.where else "true"

    def answer(self, where: str) -> str:
        request = self.request
        match request.kind:
            case "retrieval" | "projection":
                return f"SELECT {self.shown()} {self.source(where)} ORDER BY {self.row}"
            case "superlative" | "top":
                return self.ranking(where)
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

    def ranking(self, where: str) -> str:
        """By the value that ranks last, which is far cheaper to find than every row's rank."""
        key, n = self.ordered(self.measured()), self.request.n if self.request.kind == "top" else 1
        order, lowest = f"{key} {self.direction()}", self.request.order == "lowest"
        best, worst, test = ("min", "max", "<=") if lowest else ("max", "min", ">=")
        first = (
            f"SELECT {key} {self.source(where, f'{key} IS NOT NULL')} ORDER BY {order} LIMIT {n}"
        )
        last = f"SELECT {worst}({key}) FROM ({first}) AS best"
        ranked = (
            f"{key} {test} ({last})"
            if n != 1
            else f"{key} = (SELECT {best}({key}) {self.source(where)})"
        )
        return f"SELECT {self.shown()} {self.source(where, ranked)} ORDER BY {order}, {self.row}"

    def source(self, where: str, also: str | None = None) -> str:
        tests = [also] if also else []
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
            return name, self.source(where, f"{name} IS NOT NULL")
        if self.dialect != "duckdb":
            raise QueryError(f"A request cannot take apart the lists in {field.name!r} here.")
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
        if (
            kind in ("minimum", "maximum")
            and field.parsed
            and field.notation.clock
            and self.dialect == "duckdb"
        ):
            return f"arg_{_FUNCTIONS[kind]}({_name(field)}, {value})"  # 8:45, not 525.
        return f"{_FUNCTIONS[kind]}({value})"

    def group(self, where: str) -> str:
        value, source = self.each_value(self.field(self.request.by or ""), where)
        measure = self.aggregate(self.request.aggregate or "count")
        sql = f"SELECT {value}, {measure} {source} GROUP BY 1"
        if self.request.order is None:
            return f"{sql} ORDER BY 1"
        order = f"{measure} {self.direction()} NULLS LAST"
        if (n := self.request.n) is None:
            return f"{sql} ORDER BY {order}, 1"
        known, rank = f"HAVING {measure} IS NOT NULL", f"rank() OVER (ORDER BY {order})"
        if self.dialect == "duckdb":
            return f"{sql} {known} QUALIFY {rank} <= {n} ORDER BY {order}, 1"
        ranked = f"SELECT {value}, {measure} AS _value, {rank} AS _rank {source} GROUP BY 1 {known}"
        return (
            f"SELECT {value}, _value FROM ({ranked}) AS ranked WHERE _rank <= {n} "
            f"ORDER BY _value {self.direction()}, 1"
        )

    def update(self, where: str) -> str:
        values = new_values(self.table, self.request)
        cases = ", ".join(
            f"CASE WHEN {where} THEN {_literal(value)} ELSE {_name(field)} END AS {_name(field)}"
            for field, value in values.items()
        )
        return f"SELECT * REPLACE ({cases}) FROM {self.name} ORDER BY {self.row}"

    def numeric(self, field: SqlColumn) -> str:
        if field.type in ("integer", "number", "duration", "other"):
            return _name(field)
        if not self.table.has_values(field):
            return f"CAST({_name(field)} AS DOUBLE PRECISION)"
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
            if self.table.keeps_blanks and field.type == "text":
                return f"coalesce(CAST({_name(field)} AS TEXT), '') = ''"  # It may be an enum.
            return f"{_name(field)} IS NULL"
        if test.op in ("contains", "starts_with", "ends_with"):
            casts = {"text": "{}", "list": "array_to_string({}, '|')"}
            text = casts.get(field.type, "CAST({} AS VARCHAR)").format(_name(field))
            part = spelled(test.values[0])
            if self.dialect == "duckdb":
                return f"{test.op}({self.folded(text)}, {self.folded(_literal(part))})"
            escaped = re.sub("([%_!])", r"!\1", part)
            pattern = "%" * (test.op != "starts_with") + escaped + "%" * (test.op != "ends_with")
            escape = " ESCAPE '!'" * (escaped != part)
            return f"{self.folded(text)} LIKE {self.folded(_literal(pattern))}{escape}"
        if field.type in ("text", "list") and test.op in ("=", "!=", "in", "has"):
            return self.text_equality(field, test)
        if field.stored_as.startswith("ENUM("):
            return self.among_levels(field, test)
        cell, values = self.operands(field, test)
        if test.op == "between":
            return f"{cell} BETWEEN {values[0]} AND {values[1]}"
        if test.op == "in":
            return f"{cell} IN ({', '.join(values)})"
        return f"{cell} {'=' if test.op == 'has' else test.op} {values[0]}"

    def among_levels(self, field: SqlColumn, test: Comparison) -> str:
        """DuckDB would compare an ENUM with a text by its characters."""
        levels = [
            text.replace("''", "'") for text in re.findall("'((?:[^']|'')*)'", field.stored_as)
        ]
        known = {normalize_value(level): at for at, level in enumerate(levels)}
        given = [known.get(normalize_value(spelled(value)), -1) for value in test.values]
        if -1 in given:
            every = listed(map(quoted, levels), len(levels), 30)
            raise QueryError(f"The column {field.name!r} takes only {every}.")
        low, high = given[0], given[-1]
        spans = {
            "<": levels[:low], "<=": levels[: low + 1], ">": levels[low + 1 :], ">=": levels[low:],
            "between": levels[low : high + 1], "!=": levels[:low] + levels[low + 1 :],
        }  # fmt: skip
        passing = spans.get(test.op, [levels[at] for at in given])
        return f"{_name(field)} IN ({', '.join(map(_literal, passing))})" if passing else "false"

    def operands(self, field: SqlColumn, test: Comparison) -> tuple[str, list[str]]:
        literals, between = test.values, test.op == "between"
        values: list[Any]
        if field.type == "list":
            return self.ordered(field), []
        if field.type == "text":
            values = [parsed_literal(field, v) if field.parsed else as_number(v) for v in literals]
            if None in values:
                return self.folded(_name(field)), [
                    self.folded(_literal(spelled(v))) for v in literals
                ]
            if field.parsed is None:
                return self.numeric(field), list(map(_literal, values))
            field = field.parsed
        else:
            values = [typed_literal(field, literal) for literal in literals]
        # "On or before 3 May" takes in the whole of that day.
        by_day = field.type == "datetime" and not any(hasattr(v, "hour") for v in values)
        if between and field.type == "datetime" and not (by_day or hasattr(values[1], "hour")):
            values[1] = datetime.combine(cast(date, values[1]), time.max)
        if self.dialect == "sqlite":  # It has dates only as text.
            values = [str(value) if isinstance(value, date) else value for value in values]
        day = "date({})" if self.dialect == "sqlite" else "CAST({} AS DATE)"
        return day.format(_name(field)) if by_day else _name(field), list(map(_literal, values))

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
            sql = self.has_any(field, list(dict.fromkeys(values)))
            return f"NOT {sql}" if test.op == "!=" else sql
        if len(set(values)) > 1:
            return f"{_name(field)} {'NOT IN' if test.op == '!=' else 'IN'} ({marks})"
        return f"{_name(field)} {'!=' if test.op == '!=' else '='} {marks}"

    def has_any(self, field: SqlColumn, items: list[str]) -> str:
        if self.dialect == "duckdb":
            return f"list_has_any({_items(field)}, {_literal(items)})"
        if field.type == "list":
            return f"(CAST({_name(field)} AS text[]) && ARRAY{_literal(items)})"
        mark, find = field.separator or "|", "instr" if self.dialect == "sqlite" else "strpos"
        cells = f"'{mark}' || replace({_name(field)}, ' ', '') || '{mark}'"
        parted = (_literal(mark + item.replace(" ", "") + mark) for item in items)
        return f"({' OR '.join(f'{find}({cells}, {item}) > 0' for item in parted)})"


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, date):
        return f"{'TIMESTAMP' if isinstance(value, datetime) else 'DATE'} '{value}'"
    if isinstance(value, timedelta):
        return f"INTERVAL '{value.total_seconds():f} seconds'"
    if isinstance(value, str):
        return " || chr(0) || ".join(map(quote_text, value.split("\0")))
    if isinstance(value, float) and len(repr(value)) > _EXACT_DIGITS and "e" not in repr(value):
        return f"{value!r}e0"  # Read as a decimal, it could become a neighbouring float.
    return "NULL" if value is None else repr(value).lower()


def _name(field: SqlColumn) -> str:
    return quote_name(field.sql_name)


def _items(field: SqlColumn) -> str:
    if field.type == "list":
        return _name(field)
    pattern = quote_text(f" *{re.escape(field.separator or '|')} *")
    return f"string_split_regex(trim({_name(field)}, ' '), {pattern})"
