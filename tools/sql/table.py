"""A table as questions see it: a few column types, a name for each row, and its known values."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from difflib import get_close_matches
from functools import cache
from typing import Any, Literal, NamedTuple

import polars as pl

from ...store.base.errors import did_you_mean
from ...store.base.wording import counted
from ...store.files.database import connect, quote_name
from ...store.schema.column import Notation
from ...store.schema.quantities import unit_of
from ...store.schema.typed import Refusal, TypedColumn, as_typed
from ...store.tables.cells.durations import spell_seconds
from ...store.tables.cells.units import PERCENT
from ...store.tables.formats.arrow_values import beyond_calendar
from ...store.text.columns import SOURCE_ID
from .guard import Dialect
from .query import QueryError
from .spellings import normalize_value, normalize_values, words_of

FieldType = Literal[
    "text", "integer", "number", "boolean", "date", "datetime", "duration", "list", "other"
]
_SEPARATORS = "|;,"
_RESERVED_ELSEWHERE = (
    "add alter autoincrement commit current_date current_time current_timestamp delete drop escape "
    "index insert nothing set transaction update user"
)
_PROFILED_ROWS = 10_000
_SEARCHED_VALUES = 20_000
_LONGEST_MENTION = 10
_LONGEST_NEAR = 120


@dataclass(frozen=True)
class SqlColumn:
    """One column of a table."""

    name: str
    sql_name: str
    """The same on one line, unless it differs from an earlier name only in case, as SQL ignores."""
    type: FieldType
    separator: str | None = None
    """What parts the items of a text cell that is read as a list."""
    holds_lists: bool = False
    description: str = ""
    notation: Notation = Notation()  # noqa: RUF009 (it is frozen)
    zone: str = "UTC"
    """The time zone in which a column's times are given."""
    stored_as: str = ""
    """For a column of the type "other", its database's name for the type."""
    parsed: "SqlColumn | None" = None
    """For text such as "9 kg" or "8:45", the column of `sql_frame` that holds its values."""
    units: "SqlColumn | None" = None
    """For text such as "$5" beside "€7", the one that holds each value's unit."""
    refusal: Refusal | None = None

    @property
    def holds_percentages(self) -> bool:
        return self.notation.unit == PERCENT and self.type in ("integer", "number")

    @property
    def family(self) -> list["SqlColumn"]:
        """Itself, and the columns that SQL has beside it."""
        return [column for column in (self, self.parsed, self.units) if column]


class Table:
    """A frame made ready for requests. Blanks, NaN, infinities and empty lists are missing."""

    dialect: Dialect = "duckdb"
    live = False
    """Whether it is on a server, where its rows have no order and may change at any time."""

    def __init__(
        self,
        frame: pl.DataFrame,
        key: str | None = None,
        *,
        private: Iterable[str] = (),
        descriptions: dict[str, str] | None = None,
        typed: Mapping[str, TypedColumn] | None = None,
        verbatim: bool = False,
    ) -> None:
        """`key` names the rows, or else a column is chosen. No prompt shows `private` values.

        `typed` is the reader's account of the columns, if the frame came from a user's table.
        With `verbatim`, SQL has the columns under exactly these names, and blank text, as a
        database does.
        """
        self.private, self.keeps_blanks = frozenset(private), verbatim
        self.frame = plain_frame(frame)
        self.fields: dict[str, SqlColumn] = {}
        typed = typed or {column.name: as_typed(column) for column in self.frame}
        self._typed = typed
        taken: set[str] = set()
        for column in self.frame:
            one_line = " ".join(column.name.replace("\0", "").split()) or "column"
            sql_name = _unused(one_line, taken)
            sql_name = column.name if verbatim else sql_name
            separator, holds_lists = _separator(column)
            holds_lists &= column.name != key or column.dtype == pl.List
            self.fields[column.name] = SqlColumn(
                column.name,
                sql_name,
                _type(column.dtype),
                separator,
                holds_lists,
                (descriptions or {}).get(column.name, ""),
                typed[column.name].notation,
                getattr(frame.schema[column.name], "time_zone", None) or "UTC",
                refusal=typed[column.name].refusal,
            )
        columns = {field.sql_name: self.frame[name] for name, field in self.fields.items()}
        given = {field.sql_name: frame[name] for name, field in self.fields.items()}
        for name, field in self.fields.items():
            if (values := typed[name].parsed) is not None:
                parsed = _parsed_column(field, typed[name], taken)
                columns[parsed.sql_name], given[parsed.sql_name] = _plain(values), values
                self.fields[name] = replace(field, parsed=parsed)
            if (units := typed[name].units) is not None:
                sql_name, about = _unused(f"{field.sql_name}_unit", taken), f"the unit of {name}"
                columns[sql_name] = units
                added = SqlColumn(name, sql_name, "text", description=about)
                self.fields[name] = replace(self.fields[name], units=added)
        self.row_name = _unused("_row", taken)
        columns[self.row_name] = pl.int_range(self.frame.height, eager=True)
        self.sql_frame = pl.DataFrame(columns)
        """The columns under their names in SQL, then the `parsed` ones and the row's number."""
        self.exact = {n: cells for n, c in given.items() if (cells := _exact(c)) is not None}
        """What SQL has in place of some of those: decimals, and dates that may be infinite."""
        self.sample: Table
        self.sample, self.most_listed = self, self.frame.height
        self.label = key or self._choose_label()
        self._values: dict[tuple[str, bool], pl.DataFrame] = {}

    def __len__(self) -> int:
        return self.frame.height

    @property
    def known_size(self) -> int | None:
        """The number of rows, unless they would have to be counted."""
        return len(self)

    @property
    def size_text(self) -> str:
        return counted(len(self), "row")

    @property
    def definition(self) -> str:
        """What stays the same when its rows change."""
        return repr(list(self.fields))

    def identifier(self, name: str) -> str:
        """A column's name, as its dialect must have it."""
        return identifier(name)

    def table_identifier(self, name: str) -> str:
        """The same for its own name, or that of a table beside it."""
        return identifier(name)

    def folded(self, text: str) -> str:
        """An expression in its dialect: a text without its case and accents."""
        return f"lower(strip_accents({text}))"

    def changed(self, frame: pl.DataFrame, descriptions: Mapping[str, str]) -> "Table":
        """This table as `frame`, which has its rows, and columns that are new or rewritten."""
        same = [name for name in self.fields if frame[name].equals(self.frame[name])]
        typed = {c.name: self._typed[c.name] if c.name in same else as_typed(c) for c in frame}
        notes = {name: field.description for name, field in self.fields.items()} | {**descriptions}
        table = Table(frame, self.label, private=self.private, descriptions=notes, typed=typed)
        parts = ((self.fields[n], table.fields[n]) for n in same)
        table.exact |= {
            b.sql_name: self.exact[a.sql_name] for a, b in parts if a.sql_name in self.exact
        }
        table.fields |= {n: replace(table.fields[n], zone=self.fields[n].zone) for n in same}
        return table

    def field(self, name: str) -> SqlColumn:
        """A column by its name, up to case, accents, spaces and underscores."""
        if name in self.fields:
            return self.fields[name]
        if exact := next((f for f in self.fields.values() if f.sql_name == name), None):
            return exact
        same = [
            f
            for f in self.fields.values()
            if normalize_value(words_of(f.name)) == normalize_value(words_of(name))
        ]
        if len(same) != 1:
            raise QueryError(f"The table has no column {name!r}.{did_you_mean(name, self.fields)}")
        return same[0]

    def sql_field(self, name: str) -> SqlColumn | None:
        """The column that a name in SQL means, if any."""
        columns = (c for field in self.fields.values() for c in field.family)
        return next((c for c in columns if c.sql_name.lower() == name.lower()), None)

    def added_names(self) -> list[str]:
        """The columns of `sql_frame` that the table itself does not have."""
        return self.sql_frame.columns[len(self.fields) :]

    def cells(self, field: SqlColumn) -> pl.Series:
        return self.frame[field.name]

    def take(self, rows: list[int]) -> pl.DataFrame:
        return self.frame[rows]

    def extent(self, field: SqlColumn) -> tuple[Any, Any] | None:
        """The lowest and the highest value."""
        cells = self.sql_frame[field.sql_name]
        return (cells.min(), cells.max()) if cells.count() else None

    def values(self, field: SqlColumn, *, items: bool | None = None) -> pl.DataFrame:
        """A text column's distinct values, or its items: `value` and `folded`, commonest first."""
        items = field.holds_lists if items is None else items
        if (field.name, items) not in self._values:
            counts = self.value_counts(field)
            if field.type == "list" or items:
                cells = counts["value"]
                lists = cells if field.type == "list" else _split(cells, field.separator or "|")
                counts = counts.with_columns(lists).explode("value").drop_nulls()
                counts = counts.group_by("value").sum()
            ranked = counts.sort("count", "value", descending=[True, False])["value"]
            self._values[field.name, items] = pl.DataFrame(
                {"value": ranked, "folded": normalize_values(ranked)}
            ).filter(pl.col("folded") != "")
        return self._values[field.name, items]

    def value_counts(self, field: SqlColumn) -> pl.DataFrame:
        """Each distinct cell, as `value`, with its `count`."""
        return self.cells(field).drop_nulls().rename("value").value_counts()

    def has_values(self, field: SqlColumn) -> bool:
        return self.frame[field.name].count() > 0

    def spelling_values(self, field: SqlColumn, value: Any) -> list[str]:
        """The distinct cells of a text column whose parsed value is this."""
        assert field.parsed is not None
        same = self.frame[field.name].filter(self.sql_frame[field.parsed.sql_name] == value)
        return same.unique(maintain_order=True).to_list()

    def spellings(self, field: SqlColumn, literal: str, *, items: bool) -> list[str]:
        """The ways in which the column spells a literal; none if it does not hold it."""
        found = self.values(field, items=items).filter(pl.col("folded") == normalize_value(literal))
        return found["value"].to_list()

    def lists_among_others(self, field: SqlColumn, literal: str) -> bool:
        """Whether a literal is one of several items in some cell of a text column."""
        cells = _split(self.values(field, items=False)["folded"], field.separator or "|")
        return bool(((cells.list.len() > 1) & cells.list.contains(normalize_value(literal))).any())

    def near(self, field: SqlColumn, literal: str, *, items: bool) -> list[str]:
        """Values that the user may have meant. They are suggested and never used."""
        values, folded = self.values(field, items=items), normalize_value(literal)
        holding = values.filter(pl.col("folded").str.contains(folded, literal=True))["value"]
        common = {key: value for value, key in values.head(_SEARCHED_VALUES).iter_rows()}
        close = [common[key] for key in get_close_matches(folded, common, cutoff=0.75)]
        return list(dict.fromkeys([*holding.head(2 if len(folded) > 2 else 0), *close]))[:3]

    def lacks(self, field: SqlColumn, literal: str, *, items: bool = False) -> str:
        """The sentence for a literal that matches nothing. It shows no other private column."""
        found = [
            *self.spellings(field, literal, items=items)[:3],
            *self.near(field, literal, items=items),
        ]
        near = " or ".join(repr(value[:_LONGEST_NEAR]) for value in dict.fromkeys(found))
        others = [
            other.name
            for other, value in self.sample.mentions(literal)
            if other.name != field.name and normalize_value(value) == normalize_value(literal)
        ]
        hints = [f" Did you mean {near}?"] * bool(near) + [
            f" The column {n!r} has it." for n in others[:1]
        ]
        return f"No row has {literal!r} in {field.name!r}.{''.join(hints)}"

    def mentions(self, question: str) -> list[tuple[SqlColumn, str]]:
        """The values that a question names, in its order. A longer one hides those inside it."""
        words = list(re.finditer(r"\w+|[^\w\s]", question))
        spans: dict[str, list[tuple[int, int]]] = {}
        for index, first in enumerate(words):
            for last in words[index : index + _LONGEST_MENTION]:
                span = first.start(), last.end()
                spans.setdefault(normalize_value(question[span[0] : span[1]]), []).append(span)
        found = [
            (span, field, value)
            for field in self.fields.values()
            if field.type in ("text", "list") and field.name not in self.private
            for value, folded in self.values(field)
            .filter(pl.col("folded").is_in(list(spans)))
            .unique("folded", keep="first", maintain_order=True)
            .iter_rows()
            for span in spans[folded]
        ]
        outer = [
            (field, value)
            for (start, end), field, value in sorted(found, key=lambda mention: mention[0])
            if not any(s <= start and end <= e and e - s > end - start for (s, e), _, _ in found)
        ]
        return list(dict.fromkeys(outer))

    def numbers_in(self, field: SqlColumn) -> tuple[int, int]:
        """How many cells of a text column have a parsed value, and how many are something else."""
        numbers = self.sql_frame[field.parsed.sql_name].count() if field.parsed else 0
        return numbers, self.frame[field.name].count() - numbers

    def _choose_label(self) -> str:
        names = [name for name in self.fields if name not in self.private & {SOURCE_ID}]
        names = names or list(self.fields)
        texts = [name for name in names if self.fields[name].type == "text"]
        sample = self.frame.head(_PROFILED_ROWS)
        named = [name for name in texts if re.search(r"\b(name|title)$", words_of(name))]
        distinct = [name for name in texts if sample[name].n_unique() >= 0.9 * sample.height]
        return [*named, *distinct, *names][0]


class Place(NamedTuple):
    """A column, and the table that has it."""

    table: Table
    field: SqlColumn

    @property
    def private(self) -> bool:
        return self.field.name in self.table.private


def identifier(name: str) -> str:
    """A name as SQL must have it: in quotes, if it needs them."""
    plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _keywords()
    return name if plain else quote_name(name)


@cache
def _keywords() -> frozenset[str]:
    query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    with connect() as connection:
        words = [word for (word,) in connection.execute(query).fetchall()]
    return frozenset([*words, *_RESERVED_ELSEWHERE.split()])


def json_value(value: Any) -> Any:
    """A cell as JSON holds it: dates as text, and sums without the noise of binary fractions."""
    if isinstance(value, list | tuple):
        return [json_value(item) for item in value]
    if isinstance(value, dict):
        return {name: json_value(item) for name, item in value.items()}
    if isinstance(value, float | Decimal):
        return float(f"{value:.15g}") if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, timedelta):
        return spell_seconds(value.total_seconds(), "hours")
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _parsed_column(field: SqlColumn, typed: TypedColumn, taken: set[str]) -> SqlColumn:
    assert typed.parsed is not None
    notation, what = field.notation, typed.parsed_as
    if typed.parsed.dtype.is_temporal() and what != "utc":
        what = "date"
    unit = "each in its own unit" if typed.units is not None else unit_of(notation)
    if what == "seconds":
        unit = f"8:45 counts {notation.clock}" * (field.type == "text")
    about = f"the {what} in {field.name}{f' ({unit})' * bool(unit)}, NULL where it has none"
    sql_name = _unused(f"{field.sql_name}_{what}", taken)
    kind = "number" if typed.parsed.dtype.is_numeric() else _type(typed.parsed.dtype)
    about = f"{field.name} in UTC, for comparing" if what == "utc" else about
    return SqlColumn(field.name, sql_name, kind, description=about, notation=notation)


def _unused(name: str, taken: set[str]) -> str:
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name


def plain_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """In the few types that questions know."""
    return pl.DataFrame({column.name: _plain(column) for column in frame})


def exact_type(dtype: pl.Decimal, largest: float) -> pl.Decimal:
    """What a column of decimals is computed in. DuckDB is several times as fast on 18 digits."""
    return pl.Decimal(
        18 if largest < 10 ** (16 - dtype.scale) and dtype.scale < 16 else 38, dtype.scale
    )


def _exact(column: pl.Series) -> pl.Series | None:
    if isinstance(column.dtype, pl.Decimal):
        largest: Any = column.cast(pl.Float64).abs().max()
        return column.cast(exact_type(column.dtype, largest or 0))
    if column.dtype in (pl.Date, pl.Datetime("us")) and beyond_calendar(column).any():
        return column
    return None


def _plain(column: pl.Series) -> pl.Series:
    dtype, cell = column.dtype, pl.col("cell")
    if dtype.is_integer():
        return column if dtype in (pl.UInt64, pl.Int128, pl.UInt128) else column.cast(pl.Int64)
    if dtype == pl.Boolean:
        return column
    if dtype == pl.Duration:
        return column.dt.cast_time_unit("us")
    if dtype in (pl.Date, pl.Datetime):
        known = column.set(far, None) if (far := beyond_calendar(column)).any() else column
        return (
            known if dtype == pl.Date else known.dt.replace_time_zone(None).dt.cast_time_unit("us")
        )
    if dtype.is_numeric():
        # Through text, so that a float32 0.1 still equals the literal 0.1.
        exact = column if dtype == pl.Float64 else column.cast(pl.String)
        numbers = exact.cast(pl.Float64)
        return numbers.set(numbers.is_finite().not_().fill_null(False), None)
    if isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
        column, filled = column.cast(pl.List(pl.String)).list.drop_nulls(), cell.list.len() > 0
    else:
        column, filled = _as_text(column), cell.str.strip_chars() != ""
    return column.to_frame("cell").select(pl.when(filled).then(cell)).to_series()


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    return pl.Series([None if v is None else str(v) for v in column.to_list()], dtype=pl.String)


def _type(dtype: pl.DataType) -> FieldType:
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "number"
    types: dict[type, FieldType] = {
        pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "datetime", pl.List: "list",
        pl.Duration: "duration",
    }  # fmt: skip
    return types.get(type(dtype), "text")


def _split(column: pl.Series, separator: str) -> pl.Series:
    return column.str.split(separator).list.eval(pl.element().str.strip_chars(" "))


def _separator(column: pl.Series) -> tuple[str | None, bool]:
    """The separator that most of a column's cells use, and whether they look like lists."""
    if column.dtype != pl.String:
        return None, column.dtype == pl.List
    uses = {mark: column.str.contains(mark, literal=True).sum() for mark in _SEPARATORS}
    if not any(uses.values()):
        return None, False
    # Items can hold commas of their own, so a comma must be well ahead.
    separator = max(uses, key=lambda mark: uses[mark] / (3 if mark == "," else 1))
    cells = _split(column.drop_nulls().head(_PROFILED_ROWS), separator)
    several = int((cells.list.len() > 1).sum())
    if several < (2 if separator == "|" else max(2, len(cells) / 20)):
        return separator, False
    # In "Paris, France" and "Smith, John" a word keeps its place; in a list it moves.
    later = cells.list.slice(1).explode().drop_nulls()
    moved = cells.list.first().is_in(later.unique().to_list()).sum()
    repeated = later.n_unique() <= max(20, len(later) / 2)
    shared = cells.explode().is_duplicated().mean() if separator == ";" else 0
    mixed = moved >= len(cells) / 4 or (isinstance(shared, float) and shared > 0.5)
    return separator, bool(separator == "|" or (repeated and mixed))
