"""A list of rows, calls or answers: its filters, its order and its pages."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import polars as pl

from ...graph.trace.reader import RunReader
from ...store.files.memo import Memo
from ..formatting import value, words

PAGE_ROWS = 50
KEY = "key"
CALLS = "calls"
"""The column, if a list has it, of the keys of each item's LLM requests."""
Line = dict[str, Any]
Reader = TypeVar("Reader", bound=RunReader)


class NoSuchPageError(LookupError):
    """The address names nothing in this run. The text says what."""


@dataclass(frozen=True)
class Filter:
    title: str
    test: pl.Expr
    offered: bool = True
    """False while nothing could pass it. An address that names it still works."""


@dataclass(frozen=True)
class Cell:
    text: str
    style: str = ""
    """Its CSS classes."""
    badge: str | None = None
    """Draws the text as a badge of this tone."""
    share: float | None = None
    """Draws a bar beside the text."""
    at: int | None = None
    """Makes it a link to this part of the item's page."""
    hint: str = ""


@dataclass(frozen=True)
class Heading:
    """A column of a list. The first one links to the item."""

    column: str
    """The column of the list's frame that it shows, and sorts by."""
    title: str
    style: str = ""
    spell: Callable[[Any], str] = value
    draw: Callable[[Line], Cell] | None = None
    """For a cell that is more than its value, spelled and styled."""
    numeric: bool = False


@dataclass(frozen=True)
class Selection:
    """What an address asks of a list. An item's address carries it too, for next and previous."""

    chosen: Mapping[str, str] = field(default_factory=dict)
    search: str = ""
    sort: str = ""
    """A column, after a minus sign to descend."""
    page: int = 1

    def choose(self, facet: str, option: str | None) -> "Selection":
        others = {name: each for name, each in self.chosen.items() if name != facet}
        return replace(self, chosen=others | ({} if option is None else {facet: option}), page=1)

    def sorted_by(self, column: str) -> "Selection":
        return replace(self, sort=f"-{column}" if self.sort == column else column, page=1)

    def on_page(self, page: int) -> "Selection":
        return replace(self, page=page)

    def address(self, path: str, at: int | None = None) -> str:
        page = self.page if self.page > 1 else None
        given = {**self.chosen, "search": self.search, "sort": self.sort, "page": page, "at": at}
        text = urlencode({name: each for name, each in given.items() if each not in ("", None)})
        return f"{path}?{text}" if text else path


class Listing(ABC, Generic[Reader]):
    """The items of one kind in a run, as they stood when it was made."""

    name: str
    """The first part of its addresses."""
    title: str
    noun: str
    template: str
    """For one item."""
    searched: tuple[str, ...] = ()
    search_hint = "Search"
    empty = "There is nothing here yet."
    legend = ""

    def __init__(self, reader: Reader) -> None:
        self.reader, self._selections = reader, Memo()

    @abstractmethod
    def read(self) -> pl.DataFrame:
        """A line for each item, in order of its number `key`."""

    @abstractmethod
    def headings(self) -> list[Heading]: ...

    @abstractmethod
    def facets(self) -> dict[str, dict[str, Filter]]:
        """Groups of filters. Those of `show` go from the most telling to the least."""

    @abstractmethod
    def item(self, key: int) -> dict[str, Any]:
        """What the template needs."""

    @cached_property
    def frame(self) -> pl.DataFrame:
        return self.read()

    def cells(self, line: Line) -> list[Cell]:
        return [
            each.draw(line) if each.draw else Cell(each.spell(line[each.column]), each.style)
            for each in self.headings()
        ]

    def warnings(self) -> list[str]:
        return []

    def keys(self) -> pl.Series:
        return self.frame[KEY]

    def line(self, key: int) -> dict[str, Any]:
        return self.frame.row(by_predicate=pl.col(KEY) == key, named=True)

    def made_with(self, request: str) -> pl.Series:
        """The keys of the items for which this request was sent."""
        used = pl.col(CALLS).list.contains(request) if CALLS in self.frame.columns else False
        return self.frame.filter(used)[KEY]

    def parse(self, given: Mapping[str, str]) -> Selection:
        if not given:  # The filters depend on every item, and one item must open without them.
            return Selection()
        chosen = {}
        for facet, options in self.facets().items():
            if option := given.get(facet):
                # The other facets offer the values that occur, and those come and go.
                if facet == "show" and option not in options:
                    raise NoSuchPageError(f"This run's {self.name} have no filter {option!r}.")
                chosen[facet] = option
        sort, page = given.get("sort", ""), given.get("page", "1")
        if sort and sort.removeprefix("-") not in [heading.column for heading in self.headings()]:
            raise NoSuchPageError(f"This run's {self.name} cannot be sorted by {sort!r}.")
        return Selection(chosen, given.get("search", "").strip(), sort, max(number_in(page), 1))

    def select(self, query: Selection) -> pl.Series:
        """The keys that the query finds, in its order."""
        if not (query.chosen or query.search or query.sort):
            return self.keys()
        return self._selections.get(None, query.on_page(1), lambda: self._select(query))

    def _select(self, query: Selection) -> pl.Series:
        lines = self.frame.lazy().filter(True, *self._tests(query))
        if query.sort:
            column, descending = query.sort.removeprefix("-"), query.sort.startswith("-")
            by = self.order(column)
            lines = lines.sort(by, descending=descending, nulls_last=True, maintain_order=True)
        elif query.search:
            typed = self._typed(query)
            exact = [text.eq_missing(typed) for text in self.texts()]
            by = [pl.any_horizontal(False, *exact), pl.col(KEY).cast(pl.String) == typed]
            lines = lines.sort(by, descending=True, maintain_order=True)
        return lines.select(KEY).collect().to_series()

    def order(self, column: str) -> list[pl.Expr]:
        """What a column sorts by. In text, numbers go by their value: c-9 comes before c-10."""
        if self.frame.schema[column] != pl.String:
            return [pl.col(column)]
        text = folded(pl.col(column))
        padded = text.str.replace_all("[0-9]+", "0" * 20 + "$0").str.replace_all(
            "0*([0-9]{20})", "$1"
        )
        return [text.cast(pl.Float64, strict=False), padded]

    def texts(self) -> list[pl.Expr]:
        """What a search looks through."""
        return [folded(pl.col(name).cast(pl.String)) for name in self.searched]

    def _typed(self, query: Selection) -> str:
        return str(pl.select(folded(pl.lit(query.search))).item())

    def _tests(self, query: Selection) -> list[pl.Expr]:
        facets, nothing = self.facets(), Filter("", pl.col(KEY) < 0)
        tests = [facets[name].get(option, nothing).test for name, option in query.chosen.items()]
        if query.search:
            typed = self._typed(query)
            found = (text.str.contains(typed, literal=True) for text in self.texts())
            tests.append(pl.any_horizontal(pl.col(KEY).cast(pl.String) == typed, *found))
        return tests

    def counts(self, query: Selection, facet: str) -> dict[str | None, int]:
        """How many items each option would find beside the query's other choices; None is all."""
        options = self.facets()[facet]
        lines = self.frame.lazy().filter(True, *self._tests(query.choose(facet, None)))
        sums = (option.test.sum().alias(str(n)) for n, option in enumerate(options.values()))
        return dict(
            zip([None, *options], lines.select(pl.len(), *sums).collect().row(0), strict=True)
        )

    def lines(self, keys: pl.Series) -> list[dict[str, Any]]:
        return self.frame[self.frame[KEY].search_sorted(keys)].to_dicts()


def folded(text: pl.Expr) -> pl.Expr:
    """Without case and accents. exported.js does the same."""
    return text.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()


def number_in(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise NoSuchPageError(f"{text!r} is not a number from 0.")
    return int(text)


def options_of(column: pl.Series) -> dict[str, Filter]:
    """A filter for each value of a column."""
    return {
        name: Filter(words(name), pl.col(column.name) == name)
        for name in column.drop_nulls().unique(maintain_order=True)
    }
