"""Running the queries that are made from another, to explain it or to check it."""

import time
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from sqlglot.errors import SqlglotError

from ..backends.backend import Session
from ..guard import SqlError
from .rewriting import Node
from .statement import Statement


@dataclass
class Prober:
    """Takes about as long in all as one query may. One that fails gives None: less is known."""

    statement: Statement
    sandbox: Session
    seconds: float = 0.0
    gave_up: bool = False
    _results: dict[str, pl.DataFrame] = field(default_factory=dict)

    def __call__(self, sql: str) -> pl.DataFrame | None:
        if self.gave_up or sql in self._results:
            return self._results.get(sql)
        started = time.monotonic()
        try:
            return self._results.setdefault(sql, self.sandbox.run(self.statement.runnable(sql)))
        except SqlError:
            return None
        finally:
            self.seconds += time.monotonic() - started
            self.gave_up = self.seconds > self.sandbox.limits.seconds

    def shortfall(self) -> list[str]:
        """A warning, if not all could be asked."""
        why = "too slow to run again" if self.gave_up else "too unusual to analyse"
        lacking = self.gave_up or self.statement.tree is None
        return [f"The query is {why}, so it was not fully checked."] * lacking

    def result(self, query: Node, near: Node | None = None) -> pl.DataFrame | None:
        """`near` is the part of the statement whose WITH the query may use."""
        try:
            return self(self.statement.standalone(query, near))
        except SqlglotError:
            return None

    def rows(self, query: Node, near: Node | None = None) -> list[tuple[Any, ...]] | None:
        frame = self.result(query, near)
        return None if frame is None else frame.rows()
