"""A table that stays where it lies. Only a sample is held, and the rest is looked up."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from ....store.base.wording import counted
from ....store.files.database import quote_name, quote_text
from ....store.schema.column import Notation
from ....store.schema.typed import TypedColumn, as_typed
from ....store.tables.formats.databases import ForeignKey
from ....store.tables.names import find_column
from ..guard import SqlError
from ..spellings import normalize_value, normalize_values
from ..table import SqlColumn, Table, plain_frame
from .backend import SAMPLED_CELLS, SAMPLED_ROWS, VIEW_SECONDS, Backend, Sample

_MOST_LISTED = 50
_LONGEST_TYPE = 300
_FEWEST_SAMPLED = 200
_MOST_JOINED = 200_000
_LOOKUP_SECONDS = 60.0
_VALUE = r"^\W*(?:[A-Z]{1,3}\W*)?[0-9]"
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[ T][0-9]{2}:)"


class StoredTable(Table):
    """`frame` holds the sample. If that is every row, `sample` is the table itself."""

    backend: Backend

    def __init__(
        self, backend: Backend, name: str, table: Table, sample: Sample, columns: Mapping[str, str]
    ) -> None:
        """`table` is the sample, made ready. `columns` has an expression for each of its SQL's."""
        vars(self).update(vars(table), _values={})
        self.backend, self.name, self.dialect = backend, name, backend.dialect
        self.columns, self._size, self._exact = dict(columns), sample.size, sample.exact
        if sample.exact and sample.size == len(table):
            self.sample = self
        else:
            self.most_listed = _MOST_LISTED

    @classmethod
    def of_database(cls, backend: Backend, name: str, key: str | None = None) -> "StoredTable":
        """With the database's own names and types. Raises SqlError."""
        schema = backend.schema(name)
        rows = min(SAMPLED_ROWS, SAMPLED_CELLS // max(len(schema.columns), 1))
        sample = backend.sample(name, max(rows, _FEWEST_SAMPLED))
        typed = {
            cells.name: TypedColumn(cells) if cells.name in schema.opaque else _typed(cells)
            for cells in sample.frame
        }
        notes = {
            column: "; ".join(
                filter(
                    None,
                    [
                        declared[:_LONGEST_TYPE] * (column in schema.opaque),
                        schema.comments.get(column),
                    ],
                )
            )
            for column, declared in schema.columns.items()
        }
        key = key and find_column(key, sample.frame.columns, "The table")
        table = Table(sample.frame, key, descriptions=notes, typed=typed, verbatim=True)
        for column in schema.opaque:
            table.fields[column] = replace(
                table.fields[column],
                type="other",
                separator=None,
                holds_lists=False,
                stored_as=schema.columns[column],
            )
        columns = {field.sql_name: quote_name(field.name) for field in table.fields.values()}
        for field in table.fields.values():
            if field.parsed is not None:
                bare = _bare(field) if field.parsed.type == "number" else quote_name(field.name)
                columns[field.parsed.sql_name] = backend.read_as(bare, field.parsed.type)
        return cls(backend, name, table, sample, columns)

    def select(self, names: Iterable[str], swapped: Mapping[str, str] | None = None) -> str:
        """A query for some of its SQL's columns; `swapped` has other expressions for some."""
        columns = self.columns | dict(swapped or {})
        shown = (
            f"{columns.get(name) or self.backend.row_number(self.name)} AS {quote_name(name)}"
            for name in names
        )
        return f"SELECT {', '.join(shown)} FROM {self.backend.source(self.name)}"

    def __len__(self) -> int:
        if not self._exact or self._size is None:
            counting = f"SELECT count(*) FROM {self.backend.source(self.name)}"
            self._size, self._exact = self.backend.recall(counting, _LOOKUP_SECONDS).item(), True
        return int(self._size or 0)

    def __bool__(self) -> bool:
        return True  # Or Python would count the rows.

    @property
    def known_size(self) -> int | None:
        return self._size if self._exact else None

    @property
    def size_text(self) -> str:
        if self._size is None:
            return "rows not counted"
        return "about " * (not self._exact) + counted(self._size, "row")

    def folded(self, text: str) -> str:
        return self.backend.folded(text)

    def cells(self, field: SqlColumn) -> pl.Series:
        if self.sample is self:
            return super().cells(field)
        return self._plain_rows([field], "")[field.name]

    def take(self, rows: list[int]) -> pl.DataFrame:
        # A sample lacks the dates that are infinite.
        gapped = any(cells.dtype.is_temporal() and cells.has_nulls() for cells in self.frame)
        if (self.sample is self and not gapped) or not rows:
            return super().take(rows)
        order = {row: at for at, row in enumerate(sorted(set(rows)))}
        row, numbers = quote_name(self.row_name), ", ".join(map(str, order))
        # The range lets an engine skip most of the table.
        where = f"WHERE {row} BETWEEN {min(rows)} AND {max(rows)} AND {row} IN ({numbers})"
        return self._plain_rows(list(self.fields.values()), where)[[order[row] for row in rows]]

    def extent(self, field: SqlColumn) -> tuple[Any, Any] | None:
        if self.sample is self:
            return super().extent(field)
        return self._extents.get(field.sql_name)

    def numbers_in(self, field: SqlColumn) -> tuple[int, int]:
        if self.sample is self or field.parsed is None:
            return super().numbers_in(field)
        names = [field.parsed.sql_name, field.sql_name]
        counts = ", ".join(f"count({quote_name(name)}) AS n{at}" for at, name in enumerate(names))
        numbers, cells = self._recall(f"SELECT {counts} FROM {self._from(names)}").row(0)
        return numbers, cells - numbers

    def unmatched(self, key: ForeignKey, other: Table) -> int | None:
        """How many rows have a key that `other` lacks; None unless both are quick to read whole."""
        if not isinstance(other, StoredTable) or len(key.columns) != len(key.references):
            return None
        if any(size is None or size > _MOST_JOINED for size in (self.known_size, other.known_size)):
            return None
        ours = [f"a.{quote_name(name)}" for name in key.columns]
        theirs = [f"b.{quote_name(name)}" for name in key.references]
        query = (
            f"SELECT count(*) FROM {self.backend.source(self.name)} AS a "
            f"LEFT JOIN {other.backend.source(other.name)} AS b "
            f"ON {' AND '.join(map('{} = {}'.format, ours, theirs))} "
            f"WHERE {theirs[0]} IS NULL AND {' AND '.join(map('{} IS NOT NULL'.format, ours))}"
        )
        try:
            return int(self.backend.recall(query, VIEW_SECONDS).item())
        except SqlError:
            return None

    def has_values(self, field: SqlColumn) -> bool:
        if super().has_values(field) or self.sample is self:
            return super().has_values(field)
        known = f"{self._from([field.sql_name])} WHERE {quote_name(field.sql_name)} IS NOT NULL"
        return not self._recall(f"SELECT 1 FROM {known} LIMIT 1").is_empty()

    def spelling_values(self, field: SqlColumn, value: Any) -> list[str]:
        if self.sample is self or field.parsed is None:
            return super().spelling_values(field, value)
        name, parsed = quote_name(field.sql_name), quote_name(field.parsed.sql_name)
        wanted = repr(value) if isinstance(value, int | float) else quote_text(str(value))
        source = self._from([field.sql_name, field.parsed.sql_name])
        found = self._recall(f"SELECT DISTINCT {name} FROM {source} WHERE {parsed} = {wanted}")
        return sorted(found.to_series().cast(pl.String))

    def spellings(self, field: SqlColumn, literal: str, *, items: bool) -> list[str]:
        if items or not self._is_varied(field):
            return super().spellings(field, literal, items=items)
        # Spellings of one value share their digits, and these letters but for their accents.
        folded, cell = normalize_value(literal), f"CAST({quote_name(field.sql_name)} AS TEXT)"
        if digits := re.findall("[0-9]", folded):
            test = f"{cell} LIKE '%{'%'.join(digits)}%'"
        else:
            letters = re.findall("[a-eghjkm-z]", folded)
            test = f"{self.folded(cell)} LIKE '%{'%'.join(letters)}%'"
        found = self._counted(field, f"WHERE {test}")["value"]
        return found.filter(normalize_values(found) == folded).to_list()

    def near(self, field: SqlColumn, literal: str, *, items: bool) -> list[str]:
        return Table.near(self._searched(field), field, literal, items=items)

    def lists_among_others(self, field: SqlColumn, literal: str) -> bool:
        return Table.lists_among_others(self._searched(field), field, literal)

    def value_counts(self, field: SqlColumn) -> pl.DataFrame:
        return super().value_counts(field) if self.sample is self else self._counted(field, "")

    def _is_varied(self, field: SqlColumn) -> bool:
        """Whether there are too many distinct values to fetch them all."""
        cells, large = self.frame[field.name], (self._size or 0) > 20 * SAMPLED_ROWS
        return large and field.type == "text" and 2 * cells.n_unique() > len(cells)

    def _searched(self, field: SqlColumn) -> Table:
        return self.sample if self._is_varied(field) else self

    def _counted(self, field: SqlColumn, where: str) -> pl.DataFrame:
        name, source = quote_name(field.sql_name), self._from([field.sql_name])
        query = f"SELECT {name} AS v, count(*) AS n FROM {source} {where} GROUP BY 1"
        values, counts = self.backend.read(query, _LOOKUP_SECONDS)
        values = values if field.type == "list" else values.cast(pl.String)
        frame = plain_frame(values.to_frame("value"))
        return frame.with_columns(count=counts.cast(pl.Int64)).drop_nulls()

    @cached_property
    def _extents(self) -> dict[str, tuple[Any, Any]]:
        columns = (c for field in self.fields.values() for c in field.family)
        names = [c.sql_name for c in columns if c.type in ("integer", "number", "date", "datetime")]
        if not names or self._size is None or self._size > self.backend.scanned_rows:
            return {}
        ends = ", ".join(f"{f}({quote_name(name)})" for name in names for f in ("min", "max"))
        seconds = _LOOKUP_SECONDS if self.dialect == "duckdb" else VIEW_SECONDS
        try:
            row = self.backend.recall(f"SELECT {ends} FROM {self._from(names)}", seconds).row(0)
        except SqlError:
            return {}
        pairs = zip(names, zip(row[::2], row[1::2], strict=True), strict=True)
        return {name: pair for name, pair in pairs if None not in pair}

    def _plain_rows(self, fields: list[SqlColumn], where: str) -> pl.DataFrame:
        names = [field.sql_name for field in fields]
        shown, source = ", ".join(map(quote_name, names)), self._from([*names, self.row_name])
        query = f"SELECT {shown} FROM {source} {where} ORDER BY {quote_name(self.row_name)}"
        frame = self.backend.read(query, _LOOKUP_SECONDS)
        return plain_frame(pl.DataFrame({f.name: c for f, c in zip(fields, frame, strict=True)}))

    def _from(self, names: Iterable[str]) -> str:
        return f"({self.select(names)}) AS stored"

    def _recall(self, sql: str) -> pl.DataFrame:
        return self.backend.recall(sql, _LOOKUP_SECONDS)


def _typed(cells: pl.Series) -> TypedColumn:
    """Text gets a column of its values only where any engine can work them out."""
    if cells.dtype != pl.String or not cells.head(1000).str.contains(_VALUE).any():
        return TypedColumn(cells)
    spelled = cells.set((cells.str.strip_chars() == "").fill_null(False), None)
    if (typed := as_typed(spelled)).parsed is None:
        return TypedColumn(cells)
    if typed.parsed.dtype.is_numeric():
        for old, new in _replacements(typed.notation):
            spelled = spelled.str.replace_all(old, new, literal=True)
        plain = spelled.str.strip_chars(" ").cast(pl.Float64, strict=False).fill_nan(None)
        same = plain.equals(typed.parsed.cast(pl.String).cast(pl.Float64))
    else:
        dated = spelled.filter(typed.parsed.is_not_null()).str.contains(_ISO_DATE).all()
        same = dated and typed.parsed.dtype in (pl.Date, pl.Datetime)
    return (
        TypedColumn(cells, typed.notation, typed.parsed)
        if same and not typed.refusal
        else TypedColumn(cells)
    )


def _replacements(notation: Notation) -> list[tuple[str, str]]:
    thousands = ("," if notation.decimal == "." else ".") * notation.grouped
    dropped = [(sign, "e-2" * ("%" in sign)) for sign in (*notation.signs, thousands) if sign]
    return dropped + [(",", ".")] * (notation.decimal == ",")


def _bare(field: SqlColumn) -> str:
    text = quote_name(field.name)
    for old, new in _replacements(field.notation):
        text = f"replace({text}, {quote_text(old)}, {quote_text(new)})"
    return text
