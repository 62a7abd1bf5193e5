"""An answer's result as a reader wants it: named columns, and each column in one notation."""

import re
from dataclasses import dataclass, replace
from datetime import time
from decimal import Decimal
from typing import Any, Literal

import polars as pl

from ...tools.answers.answer import Answer
from ...tools.sql.query import CHANGE_KINDS
from ...tools.sql.spellings import words_of
from ...tools.sql.table import json_value
from .. import formatting

Role = Literal["time", "label", "measure"]

_PERIOD = r"^\d{4}(-(\d\d|Q\d|W\d\d)(-\d\d)?|\s?Q\d)$"
_CODES = re.compile(r"\b(id|code|no|zip|postcode|isbn\d*|phone|key|rank)$")
_YEARS = re.compile(r"\b(year|yr|season)\b")
_MOST_PLACES = 8


@dataclass(frozen=True)
class ShownColumn:
    name: str
    cells: pl.Series
    role: Role
    places: int = 0
    """A measure's decimals."""
    is_share: bool = False
    """Whether its fractions are written as percentages."""
    monthly: bool = False
    orders: bool = False
    """Whether the query sorts its rows by it first."""

    @property
    def heading(self) -> str:
        """Only a name in snake_case is respelled: any other is the user's, or a formula."""
        plain = re.fullmatch(r"[a-z][a-z0-9_]*", self.name)
        return self.name.replace("_", " ").capitalize() if plain else self.name

    @property
    def excel_format(self) -> str:
        if self.role != "measure":
            return "mmm yyyy" if self.monthly else ""
        return f"#,##0{'.' * bool(self.places)}{'0' * self.places}{'%' * self.is_share}"

    def text(self, value: Any) -> str:
        if value is None or value != value:
            return formatting.BLANK
        if self.role == "measure":
            # An integer would be formatted as a float, which has only 16 digits.
            value = Decimal(value) if isinstance(value, int) else value
            return f"{value:z,.{self.places}{'%' if self.is_share else 'f'}}"
        return f"{value:%b %Y}" if self.monthly else formatting.value(value)


def result_frame(answer: Answer) -> pl.DataFrame | None:
    """The answer alone, without the other cells of the rows that a typed request names."""
    frame, request = answer.frame, answer.request
    if frame is None or request is None:
        return frame
    if request.kind in CHANGE_KINDS:
        return None
    if request.names_rows:
        return next(c for c in frame if json_value(c.to_list()) == answer.answer).to_frame()
    return frame


def shown_columns(answer: Answer) -> list[ShownColumn]:
    if (frame := result_frame(answer)) is None:
        return []
    shown = (_shown(cells, cells.name in answer.percentages) for cells in frame)
    return [replace(column, orders=column.name == answer.ordered_by) for column in shown]


def _shown(cells: pl.Series, is_share: bool) -> ShownColumn:
    name, known, words = cells.name, cells.drop_nulls(), words_of(cells.name)
    if cells.dtype == pl.Datetime and (known.dt.time() == time()).all():
        cells, known = cells.dt.date(), known.dt.date()
    if cells.dtype in (pl.Date, pl.Datetime):
        monthly = cells.dtype == pl.Date and known.n_unique() > 2 and (known.dt.day() == 1).all()
        return ShownColumn(name, cells, "time", monthly=monthly)
    if cells.dtype == pl.String and len(known) and known.str.contains(_PERIOD).all():
        return ShownColumn(name, cells, "time")
    if not cells.dtype.is_numeric():
        is_year = cells.dtype == pl.String and _YEARS.search(words)
        return ShownColumn(name, cells, "time" if is_year else "label")
    numbers = known.cast(pl.Float64).filter(known.cast(pl.Float64).is_finite())
    numbers = (numbers * 100).round_sig_figs(14) if is_share else numbers
    whole = (numbers == numbers.round()).all()
    if is_share:
        return ShownColumn(name, cells, "measure", 0 if whole else _places(numbers), is_share=True)
    if whole and _YEARS.search(words) and numbers.is_between(1800, 2200).all():
        return ShownColumn(name, cells, "time")
    if whole and _CODES.search(words):
        return ShownColumn(name, cells, "label")
    return ShownColumn(name, cells, "measure", 0 if whole else _places(numbers))


def _places(numbers: pl.Series) -> int:
    """Two, or as many as leave the smallest number two digits; fewer if that loses nothing."""
    smallest = numbers.abs().filter(numbers != 0).sort()[0]
    most = next((p for p in range(2, _MOST_PLACES) if smallest * 10**p >= 10), _MOST_PLACES)
    return 1 if (numbers == numbers.round(1)).all() and numbers.abs().lt(100).all() else most
