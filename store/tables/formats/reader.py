"""What each format gives to a TableSource."""

from collections.abc import Iterator
from functools import cached_property

import polars as pl

from ...base.arrays import Ints
from ..raw import Layout

Block = tuple[pl.DataFrame, Ints]


class Reader:
    """A table's columns, and its rows in blocks of any bounded size, each with their places."""

    columns: list[str]
    unit = "row"
    named = True
    separator: str | None = None
    known_rows: int | None = None
    tables = 1
    """How many its sheet or file holds."""
    apart = False
    """Whether its rows have different writers, so that none shows how to read another."""

    @cached_property
    def layout(self) -> Layout:
        return Layout()

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError

    def totals(self) -> Iterator[Block]:
        """The rows that `blocks` leaves out because they add up others."""
        return iter(())
