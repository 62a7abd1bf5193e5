"""What a place that holds tables must offer: their schemas, samples of them, and queries."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, NamedTuple, Protocol

import polars as pl

from ....store.files.database import quote_name
from ....store.tables.formats.databases import ForeignKey
from ..guard import Admitted, Dialect
from ..sandbox import Limits

if TYPE_CHECKING:
    from ..table import FieldType, Table

SAMPLED_ROWS, SAMPLED_CELLS = 10_000, 100_000
VIEW_SECONDS = 2.0
"""For describing a view, which may never end."""


@dataclass(frozen=True)
class TableSchema:
    columns: Mapping[str, str]
    """Each one's type, as it is declared."""
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    is_view: bool = False
    comment: str = ""
    comments: Mapping[str, str] = field(default_factory=dict)
    """By column."""
    opaque: Collection[str] = ()
    """The columns that a sample gives as text, though SQL has them in a type of their own."""


class Sample(NamedTuple):
    frame: pl.DataFrame
    """If it is the whole table, in the order of `Backend.row_number`."""
    size: int | None
    """The table's rows; None if that would take too long to tell."""
    exact: bool = True
    """False if `size` is an estimate."""


class Session(Protocol):
    """Runs written SQL on some tables, behind the guard and within limits."""

    limits: Limits

    def run(self, sql: str) -> pl.DataFrame:
        """Raises SqlError. The columns that `Table.added_names` gives are there if named."""

    def close(self) -> None: ...


class Backend(ABC):
    """Every method raises SqlError if its query fails. A backend needs no closing."""

    dialect: Dialect
    scanned_rows: float = 500_000
    """A table up to this size may be read whole to describe it."""

    @abstractmethod
    def schema(self, table: str) -> TableSchema: ...

    @abstractmethod
    def sample(self, table: str, rows: int) -> Sample:
        """At most `rows` of them, in bounded time."""

    @abstractmethod
    def source(self, table: str) -> str:
        """The table as an item of FROM, which no WITH of the same name hides."""

    @abstractmethod
    def row_number(self, table: str) -> str:
        """An expression over `source` that numbers its rows from 0."""

    @abstractmethod
    def read_as(self, text: str, kind: "FieldType") -> str:
        """An expression: the number, date or datetime that a text spells, or else null."""

    def folded(self, text: str) -> str:
        """An expression: a text without its case and, where the engine can, its accents."""
        return f"lower({text})"

    @abstractmethod
    def read(self, sql: str, seconds: float | None = None) -> pl.DataFrame:
        """A query of our own, over `source`. It passes no guard."""

    def recall(self, sql: str, seconds: float | None = None) -> pl.DataFrame:
        """The same for a small result, which may be kept for as long as the data is unchanged."""
        return self.read(sql, seconds)

    @abstractmethod
    def admit(self, sql: str, tables: Mapping[str, "Table"]) -> Admitted:
        """Raises SqlError for what may not run."""

    @abstractmethod
    def session(self, tables: Mapping[str, "Table"], today: date) -> Session:
        """For some of its tables, under the names that written SQL has for them."""


def with_definitions(sql: str, selects: Mapping[str, str], hint: str = "") -> str:
    """A query in which some names of tables stand for other queries."""
    defined = ", ".join(f"{quote_name(name)} AS {hint}({sql})" for name, sql in selects.items())
    return f"WITH {defined} SELECT * FROM ({sql}\n) AS result" if selects else sql
