"""Having the LLM fill an addition's columns for some of a table's rows, or for a sample of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

import numpy as np
import polars as pl

from ...agents.llm.client import Client
from ...store.base.arrays import Ints
from ...store.base.events import Listener
from ...store.text.built_table import CELL_COLUMNS, BuiltTable, Failure
from ...store.text.columns import SOURCE_ID, ColumnSpec
from ...tools.extraction.assembly import Mention, Rules, fill
from ...tools.extraction.claims import Claim
from ...tools.extraction.plans import Addition
from ...tools.extraction.readings import items_of, key_of_text
from .column_filling import ColumnFiller
from .consent import Consent, Spend
from .reconciling import weigh_parts

_BILLED_TEXTS = 20_000


@dataclass(frozen=True)
class Filled:
    """Some cells of added columns."""

    rows: Ints
    values: list[pl.Series]
    """For each column, those of these rows."""
    cells: pl.DataFrame
    failures: Sequence[Failure] = ()

    def spread(self, rows: int) -> list[pl.Series]:
        """The columns of a table of so many rows."""
        places = pl.repeat(None, rows, dtype=pl.Int64, eager=True)
        places = places.scatter(self.rows, np.arange(len(self.rows)))
        return [values.gather(places) for values in self.values]


@dataclass(frozen=True)
class Judge:
    table: BuiltTable
    addition: Addition
    size: int
    """The most characters of text in one request."""
    rules: Rules
    read_before: bool
    """Whether the texts are those that this run has the LLM build its table from."""
    filler: ColumnFiller
    consent: Consent
    client: Client
    listener: Listener

    @property
    def has_a_text_a_row(self) -> bool:
        return self.table.about.row_per == "text" and self.table.about.key is None

    @cached_property
    def texts(self) -> pl.Series:
        """Each row's, if it has one."""
        ids = self.table.frame.select(SOURCE_ID)
        return ids.join(self.table.texts, SOURCE_ID, "left", maintain_order="left")["text"]

    @cached_property
    def keys(self) -> Ints:
        """For each row, a number that stands for its text in any table."""
        found = (number_of(key_of_text(text or "")) for text in self.texts)
        return np.fromiter(found, np.int64, len(self.texts))

    def with_text(self, rows: Ints) -> Ints:
        return np.asarray(rows[self.texts.is_not_null().to_numpy()[rows]])

    def names(self, rows: Ints) -> pl.DataFrame:
        """`row`, with `key` and `copy`, by which it is known once other rows have been added."""
        frame = pl.DataFrame({"row": rows, "key": self.keys[rows]})
        return frame.with_columns(copy=pl.int_range(pl.len()).over("key"))

    def require(self, columns: Sequence[ColumnSpec], rows: Ints, *, at_most: bool = False) -> None:
        """Raises StoppedError unless these may be sent. Many are costed from a part of them."""
        if self.consent.given:
            return
        if len(rows) > _BILLED_TEXTS and self.has_a_text_a_row:
            rows = rows[self.texts.gather(rows).is_first_distinct().to_numpy()]
        step = 1 + len(rows) // _BILLED_TEXTS
        items = items_of(self.table, set(rows[::step].tolist()), self.size)
        calls = self.filler.to_buy(columns, items, self.size)
        spend = Spend(columns, self.addition.text_column, calls, step, at_most)
        self.consent.require(spend, read_before=self.read_before)

    async def fill(self, columns: Sequence[ColumnSpec], rows: Ints) -> Filled:
        """With no consent but what `require` has got."""
        places = {row: at for at, row in enumerate(rows.tolist())}
        items = items_of(self.table, places, self.size)
        client, listener = self.client, self.listener
        found, failures = await self.filler.fill(columns, items, self.size, client, listener)
        mentions = [
            Mention(places[item.row], tuple(claims), item.reading.chunk.document.id)
            for item, claims in found.items()
        ]
        by_row: list[list[Claim]] = [[] for _ in places]
        for mention in await weigh_parts(mentions, columns, client, listener):
            by_row[mention.document] += mention.claims
        values, cells = fill(columns, by_row, self.rules)
        cells = cells.with_columns(row=pl.Series(rows, dtype=pl.Int64).gather(cells["row"]))
        return Filled(rows, values, cells, failures)

    async def every_row(self, rows: Ints) -> Filled:
        self.require(self.addition.columns, rows)
        return await self.fill(self.addition.columns, rows)

    async def sample(self, rows: Ints, size: int, seed: int) -> Filled:
        """A row's lot depends on itself alone, so a table that has grown keeps most of them."""
        names = self.names(rows)["key", "copy"].iter_rows()
        lots = [blake2b(repr((seed, name)).encode(), digest_size=8).digest() for name in names]
        drawn, left = map(np.sort, np.split(rows[np.argsort(np.array(lots))], [size]))
        filled = await self.every_row(drawn)
        lines = [
            self.lines(column, pl.DataFrame({"row": own}), mark)
            for column in self.addition.columns
            for own, mark in ((drawn, "drawn"), (left, "unsampled"))
        ]
        return Filled(drawn, filled.values, pl.concat([filled.cells, *lines]), filled.failures)

    def lines(self, column: ColumnSpec, given: pl.DataFrame, mark: str) -> pl.DataFrame:
        """Lines of `cells`, with what `given` has of their columns."""
        ids = self.table.frame[SOURCE_ID].gather(given["row"])
        given = given.with_columns(ids, column=pl.lit(column.name), mark=pl.lit(mark))
        return given.select(
            (pl.col(name) if name in given else pl.lit(None)).cast(kind).alias(name)
            for name, kind in CELL_COLUMNS.items()
        )


def number_of(key: str) -> int:
    return int(key[:15], 16)
