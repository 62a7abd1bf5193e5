"""What a table shows about its writer's decimal mark and date order.

A cell such as 1,234 or 01/02/2024 is settled by cells that can be read in one way only: those in
its own column first, then those in the others.
"""

from functools import cached_property

import polars as pl

from ..options import DateOrder, DecimalMark
from .dates import could_be_dates, read_dates
from .missing import as_text
from .numerals import read_numbers
from .readings import Readings, Way

SAMPLE_ROWS = 2_000


class Conventions:
    """The evidence in a table's first rows, which every batch of it shares."""

    def __init__(self, sample: pl.DataFrame | None = None, separator: str | None = None) -> None:
        columns = [] if sample is None else sample.head(SAMPLE_ROWS).get_columns()
        self._text = {cells.name: cells.alias("") for cells in columns if cells.dtype == pl.String}
        self.names, self.separator = [cells.name for cells in columns], separator

    def decimal(self, column: str) -> DecimalMark | None:
        return _only(self._marks.get(column) or self._table_marks)

    def own_decimal(self, column: str) -> DecimalMark | None:
        return _only(self._marks.get(column, set()))

    def date_order(self, column: str) -> DateOrder | None:
        return _only(self._orders.get(column) or set().union(*self._orders.values()))

    def own_date_order(self, column: str) -> DateOrder | None:
        return _only(self._orders.get(column, set()))

    @property
    def mixes_marks(self) -> bool:
        return self._has_marks and len(self._table_marks) > 1

    def uses_comma(self, column: str) -> bool:
        """Like `decimal(column) == ","`, and nearly free for a table of plain numbers."""
        return self._has_marks and self.decimal(column) == ","

    @cached_property
    def counts_in_thousands(self) -> bool:
        """Whether a column has 846 beside 1,836. With three decimals it would have 846,000."""
        shapes = r"^-?[1-9][0-9]{1,2}$", r"^-?[1-9][0-9]{0,2},[0-9]{3}$"
        return any(all(c.str.contains(s).any() for s in shapes) for c in self._text.values())

    @cached_property
    def _has_marks(self) -> bool:
        pattern = r"[0-9],[0-9]|[0-9]\.[0-9]{3}\.[0-9]"
        return any(cells.str.contains(pattern).any() for cells in self._text.values())

    @cached_property
    def _marks(self) -> dict[str, set[DecimalMark]]:
        return {name: _proved(read_numbers(cells)) for name, cells in self._text.items()}

    @cached_property
    def _table_marks(self) -> set[DecimalMark]:
        return set().union(*self._marks.values())

    @cached_property
    def _orders(self) -> dict[str, set[DateOrder]]:
        dated = (name for name, cells in self._text.items() if could_be_dates(as_text(cells)))
        return {name: _proved(read_dates(self._text[name])) for name in dated}


def _proved(read: Readings[Way]) -> set[Way]:
    return set(read.proofs) if read.present.sum() > 9 * read.words.sum() else set()


def _only(conventions: set[Way]) -> Way | None:
    return next(iter(conventions)) if len(conventions) == 1 else None
