"""What a model is told of the tables: their columns, keys and values, within a bounded length."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import Any

import polars as pl

from ...store.base.wording import counted, listed
from ...store.tables.formats.databases import ForeignKey
from ...tools.answers.queried_table import QueriedTable
from ...tools.answers.table_set import TableSet
from ...tools.sql.backends.stored_table import StoredTable
from ...tools.sql.pipe_table import write_pipe_table
from ...tools.sql.spellings import words_of
from ...tools.sql.table import SqlColumn, Table, identifier, json_value
from ..llm.tokens import count_tokens

MOST_VALUES, LONGEST_VALUE, MOST_MENTIONS = 8, 60, 20
DESCRIPTION_CHARACTERS = 24_000
_VALUES_IN_ALL = 240
_NOTE_CHARACTERS = 4000
_SHAPED_VALUES, _FORMS_SHOWN = 2000, 4


class TableDescription:
    """No part of it holds a value of a withheld column."""

    def __init__(self, tables: TableSet, table_tokens: int) -> None:
        self.tables, self._table_tokens = tables.shown(), table_tokens
        self._in_full: dict[str, str] = {}

    @cached_property
    def rows(self) -> str | None:
        """Every row of every table, with `|` between cells; None if that is too much."""
        tables = {name: queried.table for name, queried in self.tables.items()}
        if any(table.sample is not table for table in tables.values()):
            return None
        if sum(len(table) * len(_open(table)) for table in tables.values()) > self._table_tokens:
            return None
        text = "\n\n".join(
            f"Rows of {identifier(n)}:\n{_rows(table)}" for n, table in tables.items()
        )
        fits = len(text) <= 10 * self._table_tokens and count_tokens(text) <= self._table_tokens
        return text if fits else None

    @cached_property
    def lasting(self) -> str | None:
        """Of tables whose rows may change at any time: what stays the same."""
        tables = {name: queried.table for name, queried in self.tables.items()}
        live = any(table.live for table in tables.values())
        return as_json({name: table.definition for name, table in tables.items()}) if live else None

    def with_rows(self) -> str:
        """For tables whose `rows` fit, which then need no sample values."""
        return "\n\n".join([*(self._table(name, 0) for name in self.tables), self.rows or ""])

    def for_reading(self) -> str:
        """The rows, with what a reader who writes no query needs beside them."""
        lines = []
        for name, queried in self.tables.items():
            table = queried.table
            lines.append(
                f"A row of {identifier(name)} is named by {table.fields[table.label].sql_name}."
            )
            lines += [f"{f.sql_name}: {f.description}" for f in _open(table) if f.description]
            lines += [*_keys(queried), *self._notes(name)]
        return "\n".join([*lines, "", self.rows or ""])

    def with_samples(self, wanted: str = "") -> str:
        """If all do not fit, the tables that `wanted` bears on in full, and the rest in brief."""
        names = list(self.tables)
        if sum(len(self._sampled(name)) for name in names) <= DESCRIPTION_CHARACTERS:
            return "\n\n".join(map(self._sampled, names))
        parts: list[str] = []
        room, names = DESCRIPTION_CHARACTERS, self._by_relevance(wanted)
        for at, name in enumerate(names):
            table = self.tables[name].table
            columns = [table.identifier(field.sql_name) for field in table.fields.values()]
            brief = f"Table {table.table_identifier(name)}: {', '.join(columns)}"
            keys = "".join(f"\n{line}" for line in _keys(self.tables[name]))
            in_full = room - len(self._sampled(name)) > DESCRIPTION_CHARACTERS / 3
            text = self._sampled(name) if in_full else brief + keys
            if len(text) > room and parts:
                others = listed(map(table.table_identifier, names[at:]), len(names) - at, 100)
                return "\n\n".join([*parts, f"Other tables: {others}."])
            parts.append(text)
            room -= len(text)
        return "\n\n".join(parts)

    def mentions(self, question: str) -> list[str]:
        """The tables' values that a question names, in each of their spellings."""
        several = len(self.tables) > 1
        found = [
            f"{f'{own.table_identifier(name)}.' * several}{own.identifier(field.sql_name)} has "
            + " and ".join(map(as_json, table.spellings(field, value, items=field.holds_lists)[:3]))
            for name, own, table in ((n, q.table, q.table.sample) for n, q in self.tables.items())
            for field, value in table.mentions(question)
            if len(value) <= 200
        ]
        return found[:MOST_MENTIONS]

    def _sampled(self, name: str) -> str:
        if name not in self._in_full:
            queried = self.tables[name]
            shown = min(MOST_VALUES, _VALUES_IN_ALL // max(len(queried.table.fields), 1))
            self._in_full[name] = self._table(name, shown)
        return self._in_full[name]

    def _notes(self, name: str) -> list[str]:
        """A note that several tables share, as a README is, stands under the first."""
        queried, earlier = self.tables[name], takewhile(name.__ne__, self.tables)
        said = {note for other in earlier for note in self.tables[other].table_notes}
        own = "\n".join(f"The file says: {n}" for n in queried.table_notes if n not in said)
        return [*filter(None, [own[:_NOTE_CHARACTERS]]), *queried.remarks]

    def _table(self, name: str, values: int) -> str:
        queried = self.tables[name]
        table = queried.table
        numbered = "" if table.live else f"numbered in {table.row_name} and "
        head = (
            f"Table {table.table_identifier(name)}: {table.size_text}, {numbered}"
            f"named by {table.identifier(table.fields[table.label].sql_name)}."
        )
        columns = (_column(table, field, values) for field in table.fields.values())
        return "\n".join(
            [head, *columns, *_keys(queried, self._unmatched[name]), *self._notes(name)]
        )

    @cached_property
    def _unmatched(self) -> dict[str, dict[ForeignKey, int | None]]:
        known = {name.lower(): queried.table for name, queried in self.tables.items()}
        return {
            name: {
                key: queried.table.unmatched(key, known[key.table.lower()])
                for key in queried.foreign_keys
                if isinstance(queried.table, StoredTable) and key.table.lower() in known
            }
            for name, queried in self.tables.items()
        }

    def _by_relevance(self, wanted: str) -> list[str]:
        """By the words that a table or its neighbour shares with it, the rare ones most."""
        asked = _stems([wanted])
        shared = {n: asked & _stems([n, *q.table.fields]) for n, q in self.tables.items()}
        spread = {stem: sum(stem in stems for stems in shared.values()) for stem in asked}
        own = {
            name: sum((1 + 2 * (stem in _stems([name]))) / spread[stem] for stem in shared[name])
            + bool(queried.table.sample.mentions(wanted)) / 2
            for name, queried in self.tables.items()
        }
        scores, known = dict(own), {name.lower(): name for name in own}
        for name, queried in self.tables.items():
            for other in filter(
                None, (known.get(key.table.lower()) for key in queried.foreign_keys)
            ):
                scores[name] += own[other] / 4
                scores[other] += own[name] / 4
        return sorted(scores, key=lambda name: -scores[name])


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _open(table: Table) -> list[SqlColumn]:
    return [field for field in table.fields.values() if field.name not in table.private]


def _rows(table: Table) -> str:
    names = [table.row_name, *(field.sql_name for field in _open(table))]
    return write_pipe_table(names, zip(*(table.sql_frame[n].to_list() for n in names), strict=True))


def _keys(
    queried: QueriedTable, unmatched: Mapping[ForeignKey, int | None] | None = None
) -> Iterator[str]:
    def names(columns: Sequence[str]) -> str:
        return ", ".join(map(queried.table.identifier, columns))

    if queried.primary_key:
        yield f"Primary key: {names(queried.primary_key)}"
    for key in queried.foreign_keys:
        other = f"{queried.table.table_identifier(key.table)}({names(key.references)})"
        count = (unmatched or {}).get(key)
        lacked = f", but finds no match in {counted(count, 'row')}" if count else ""
        yield f"Foreign key: {names(key.columns)} refers to {other}{lacked}"


def _column(table: Table, field: SqlColumn, values: int) -> str:
    kind = "list of text" if field.type == "list" else field.type
    if field.name in table.private:
        return f"- {table.identifier(field.sql_name)} ({kind}): its values are withheld from you"
    cells, notes = table.frame[field.name], [field.description]
    if field.type in ("text", "list") and cells.count():
        notes += _text_notes(table, field, values)
    elif field.type != "boolean" and values:
        notes.append(_extent(table, field))
    notes += _added_notes(table, field, ranged=values > 0)
    if cells.null_count() and table.sample is table:
        notes.append(f"{cells.null_count():,} empty")
    return (
        f"- {table.identifier(field.sql_name)} ({kind}): {'; '.join(filter(None, notes))}".rstrip(
            ": "
        )
    )


def _extent(table: Table, field: SqlColumn) -> str:
    """A time is written with a space, not a T, which would sort wrongly against most text."""
    ends = table.extent(field) or ()
    return " to ".join(str(end if isinstance(end, datetime) else json_value(end)) for end in ends)


def _text_notes(table: Table, field: SqlColumn, shown: int) -> Iterator[str]:
    sample = table.sample
    values = sample.values(field, items=field.type == "list")["value"]
    if shown:
        if (dates := field.parsed) and dates.type in ("date", "datetime") and table.extent(dates):
            shown = min(shown, _FORMS_SHOWN)  # Its range says more than further values would.
        more = f", ... ({len(values):,} distinct)" if sample is table else ", ..."
        examples = (as_json(value[:LONGEST_VALUE]) for value in _varied(values, shown))
        yield ", ".join(examples) + more * (len(values) > shown or sample is not table)
    if field.type == "text" and field.holds_lists:
        yield f"items parted by {as_json(field.separator)}"
    if not shown and values.str.contains(r"[^\S ]|  ").any():
        yield "some spaces are line breaks or other white space"


def _added_notes(table: Table, field: SqlColumn, *, ranged: bool) -> Iterator[str]:
    for added in field.family[1:]:
        count, others = table.sample.numbers_in(field)
        share = f", in {count:,} of {count + others:,} cells" if others else ""
        name = table.identifier(added.sql_name)
        yield f"SQL also has {name} ({added.type}): {added.description}{share}"
        if ranged and added == field.parsed:
            yield _extent(table, added)


def _varied(values: pl.Series, count: int) -> list[str]:
    """The commonest values, and one of each other form, such as "6–5 (AET)" among "1–2"."""
    head = values.head(_SHAPED_VALUES)
    forms = head.str.replace_all(r"\d+", "9").str.replace_all(r"\pL[\pL\s]*", "a")
    unusual = head.filter(forms.is_first_distinct()).head(count // 2)
    chosen = list(dict.fromkeys([*unusual, *head.head(count)]))[:count]
    return [value for value in head if value in chosen]


def _stems(texts: Iterable[str]) -> set[str]:
    words = (word for text in texts for word in re.findall(r"[^\W_]{3,}", words_of(text)))
    return {word.removesuffix("s")[:6] for word in words}
