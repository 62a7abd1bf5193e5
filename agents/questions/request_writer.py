"""The LLM that turns a question into a typed request. It sees the schema and a few values."""

import json
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from ...tools.sql import query
from ...tools.sql.spellings import words_of
from ...tools.sql.table import SqlColumn, Table, json_value
from ..llm.prompt import Prompt
from .request_form import GUIDE, Refusal, read_request, request_schema
from .settings import Profile

MOST_VALUES, LONGEST_VALUE, MOST_MENTIONS = 8, 60, 20
_VALUES_IN_ALL = 240


class RequestWriter:
    """Writes the prompts for one table. All but their last lines are the same, to be cached."""

    def __init__(self, table: Table, profile: Profile) -> None:
        self.table, self.profile = table, profile

    def request(self, question: str) -> Prompt[query.Query | Refusal]:
        table = self.table
        parse = partial(read_request, table=table)
        lines = [self._preamble, f"Q: {question}"]
        if mentions := [m for m in table.mentions(question) if len(m[1]) <= 200][:MOST_MENTIONS]:
            found = "; ".join(f"{field.name} has {_json(value)}" for field, value in mentions)
            lines.append(f"(Values of the table that occur in it: {found}.)")
        schema, limit = request_schema(table), self.profile.reply_limit(512)
        return Prompt("write_request", "\n".join(lines), parse, GUIDE, schema, max_tokens=limit)

    @cached_property
    def _preamble(self) -> str:
        columns = map(self._line, self.table.fields.values())
        head = f"The table has {len(self.table):,} rows. Columns:"
        examples = (f"Q: {q}\n{_json({'request': form})}" for q, form in self._examples())
        return "\n".join([head, *columns, "", *examples])

    def _line(self, field: SqlColumn) -> str:
        column, notes = self.table.frame[field.name], [field.description]
        shown = min(MOST_VALUES, _VALUES_IN_ALL // len(self.table.fields))
        if field.name in self.table.private or column.null_count() == len(column):
            pass
        elif field.type in ("text", "list"):
            values = self.table.values(field)["value"]
            sample = [_json(value[:LONGEST_VALUE]) for value in values.head(shown)]
            notes.append(", ".join([*sample, *["..."] * (len(values) > shown)]))
        elif field.type != "boolean":
            notes.append(f"{json_value(column.min())} to {json_value(column.max())}")
        kind = "list" if field.holds_lists else field.type
        return f"- {field.name} ({kind}): {'; '.join(filter(None, notes))}".rstrip(": ")

    def _examples(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Worked examples in the table's own words, which teach more than another table's would."""
        fields = [f for f in self.table.fields.values() if f.name not in self.table.private]
        texts = [
            (f.name, value)
            for f in sorted(fields[:50], key=lambda f: f.name == self.table.label)
            if f.type == "text" and not f.holds_lists
            for value in self.table.values(f)["value"].head(1)
            if len(value) <= LONGEST_VALUE
        ]
        if not texts:
            return
        (a, x), (b, y) = texts[0], texts[1 % len(texts)]
        is_x, is_y = f"{words_of(a)} is {x}", f"{words_of(b)} is {y}"
        first, second = _test(a, "=", x), _test(b, "=", y)
        yield (
            f"Which ones are there where {is_x} and {is_y}?",
            _form("list", {"and": [first, second]}),
        )
        yield f"How many are there where {is_y} or {is_x}?", _form("count", {"or": [second, first]})
        if number := next((f.name for f in fields if f.type in ("integer", "number")), None):
            named, not_y = words_of(number), _test(b, "!=", y)
            yield (
                f"What is the sum of the {named} where {is_x} and {words_of(b)} is not {y}?",
                _form("sum", {"and": [first, not_y]}, column=number),
            )
            yield (
                f"Which one has the highest {named} where {is_x} or {is_y}?",
                _form("highest", {"or": [first, second]}, column=number, n=1, columns=[]),
            )
            yield (
                f"Is there one where {named} is above 5?",
                _form("exists", _test(number, ">", 5)),
            )


def _form(action: str, where: Any, **fields: Any) -> dict[str, Any]:
    return {"do": action, **fields, "where": where}


def _test(column: str, op: str, value: Any) -> dict[str, Any]:
    return {"column": column, "op": op, "value": value}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
