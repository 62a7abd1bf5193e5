"""What each format gives to a TableSource."""

from collections.abc import Iterator

import polars as pl

from ...base.arrays import Ints

Block = tuple[pl.DataFrame, Ints]


class Reader:
    """A table's columns, and its rows in blocks of any bounded size, each with their places."""

    columns: list[str]
    unit = "row"
    named = True
    separator: str | None = None
    known_rows: int | None = None

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError
