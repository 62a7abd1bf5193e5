"""What a query found, and what that rests on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from .query import Query
from .table import Place, Table

if TYPE_CHECKING:  # sqlglot is slow to load.
    from .selects.statement import Statement
    from .ties import Ties


@dataclass(frozen=True)
class RowsBehind:
    table: Table
    numbers: list[int]
    """From 0. Of a table that is scanned in place, only the first few."""
    count: int
    unknown: int
    """The rows left out because a cell that the query needs is empty."""


@dataclass(frozen=True)
class Order:
    ranks: list[int]
    """For each row of the result; rows that tie share one."""
    strict: bool = True
    """False if the order may be there only to be tidy."""


@dataclass(frozen=True)
class CellInterval:
    """Where one number of a result would lie if the LLM judged every text, with 95% confidence."""

    row: int
    column: int
    """Both count from 0."""
    group: list[Any]
    """The values by which that row is grouped."""
    low: int | float
    high: int | float


@dataclass(frozen=True, eq=False)
class Result:
    answer: Any
    """A JSON value: a number, yes or no, a list of values or of rows, or how many rows changed."""
    frame: pl.DataFrame
    """The result as a table. After a deletion or an update, the whole new table."""
    sql: str
    """It has no parameter, so it can be run again as it stands."""
    words: str
    behind: RowsBehind | None
    warnings: tuple[str, ...]
    columns: tuple[Place, ...]
    """Those that it uses."""
    statement: "Statement"
    selected: pl.DataFrame
    """As the statement gave it, before a typed request shapes it."""
    ties: "Ties"
    constants: tuple[str, ...]
    """All its literals, as text."""
    order: Order | None = None
    uses_today: bool = False
    request: Query | None = None
    intervals: tuple[CellInterval, ...] = ()
    is_estimate: bool = False
    """Whether it was scaled up from a sample of the rows."""
    percentages: tuple[str, ...] = ()
    """The columns of `frame` whose fractions stand for percentages."""

    @property
    def rows(self) -> list[int]:
        return self.behind.numbers if self.behind else []

    @property
    def unknown(self) -> int:
        return self.behind.unknown if self.behind else 0
