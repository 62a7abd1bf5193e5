"""Each series' recent level: the mean of its last labels that were known before the gap."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ...store.base.arrays import Floats, Labels
from ...store.base.errors import InputError
from ...store.base.wording import counted, option_name, quoted
from ...store.schema.column import FeatureColumn, Record
from ...store.schema.schema import Schema
from ...store.schema.target import Target
from ...store.tables.cells.keys import canonical_keys
from ...store.tables.names import spellings
from ...store.tables.raw import RawTable

_WINDOWS = (1, 2, 4, 8, 16, 32, 64)


class Series(Record):
    columns: tuple[str, ...]
    """Those that together name a series."""
    name: str
    """That of the feature."""
    window: int
    """How many of a series' moments its level is the mean of."""
    gap: float

    def history(self, keys: pl.Series, moments: Floats, y: Labels) -> pl.DataFrame:
        """The `level` of each `series` once each `moment` was known, in order of time."""
        rows = pl.DataFrame({"series": keys, "moment": moments, "level": y})
        means = rows.group_by("series", "moment", maintain_order=True).mean()
        level = pl.col("level").rolling_mean(self.window, min_samples=1).over("series")
        return means.sort("moment", maintain_order=True).with_columns(level)

    def levels(self, keys: pl.Series, moments: Floats, history: pl.DataFrame) -> Floats:
        """NaN where nothing is known. A row after the whole history, or of no time, has it all."""
        known = np.where(moments <= history["moment"][-1], moments - self.gap, np.inf)
        rows = pl.DataFrame({"series": keys, "moment": known}).with_row_index().sort("moment")
        found = rows.join_asof(
            history, on="moment", by="series", allow_exact_matches=False, check_sortedness=False
        )
        return found.sort("index")["level"].to_numpy()

    def with_levels(self, raw: RawTable, moments: Floats, history: pl.DataFrame) -> RawTable:
        levels = self.levels(series_keys(raw, self.columns), moments, history)
        column = pl.Series(self.name, levels, nan_to_null=True)
        return replace(raw, frame=raw.frame.with_columns(column))

    def joined_to(self, schema: Schema, order: str) -> Schema:
        """The level is the last numeric feature, and no table has to bring it.

        It holds the trend, so dates of the `order` keep only their calendar. A model would learn
        the latest rise from the date, and add it again to a level that already has it.
        """
        columns = [
            column.model_copy(update={"parts": tuple(p for p in column.parts if p != "days")})
            if column.name == order
            else column
            for column in schema.columns
        ]
        level = FeatureColumn(name=self.name, kind="number", reading="each series' recent level")
        update = {"columns": (*columns, level), "optional": (*schema.optional, self.name)}
        return schema.model_copy(update=update)

    def account(self, history: pl.DataFrame) -> str:
        count = counted(history["series"].n_unique(), "series", "series")
        return (
            f"There are {count}. {quoted(self.name)} is the mean of each one's labels over its "
            f"last {counted(self.window, 'moment')} before the gap."
        )


def series_keys(raw: RawTable, columns: Sequence[str]) -> pl.Series:
    cells = [canonical_keys(raw.cells(raw.find(name))).fill_null("") for name in columns]
    return pl.select(series=pl.concat_str(map(pl.lit, cells), separator="\x1f")).to_series()


def fit_series(
    raw: RawTable, columns: Sequence[str], target: Target, moments: Floats, y: Labels, gap: float
) -> Series:
    """With the window whose level alone comes closest to the labels, half a gap ahead.

    That is how far ahead a batch that fills the gap lies, on average.
    """
    if target.task != "regression":
        raise InputError(
            f"{option_name('series')} is for a target that is a quantity, and "
            f"{quoted(target.name)} has classes. If it is one, give "
            f"{option_name('task', 'regression')}."
        )
    names = tuple(dict.fromkeys(map(raw.find, columns)))
    if target.name in names:
        raise InputError(f"{quoted(target.name)} is the target, and cannot name a series.")
    name, keys = f"recent {target.name}", series_keys(raw, names)
    while spellings(name, raw.frame.columns):
        name += " level"
    trials = [Series(columns=names, name=name, window=window, gap=gap / 2) for window in _WINDOWS]
    misses = [one.levels(keys, moments, one.history(keys, moments, y)) - y for one in trials]
    errors = np.nansum(np.abs(misses), axis=1)
    series = trials[int(errors.argmin())].model_copy(update={"gap": gap})
    if np.isnan(series.levels(keys, moments, series.history(keys, moments, y))).all():
        raise InputError(
            f"No row has an earlier row of its series before the gap. {option_name('series')} "
            "takes the columns that name a series, such as a shop and a product."
        )
    return series
