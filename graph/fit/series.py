"""Each series' recent level: a mean of its last labels that were known before the gap."""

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
from ...tools.pool.mixture import best_mixture, error_products

_WINDOWS = (1, 2, 4, 8, 16, 32, 64)


class Series(Record):
    columns: tuple[str, ...]
    """Those that together name a series."""
    name: str
    """That of the feature."""
    windows: tuple[tuple[int, float], ...]
    """The level is a mix of means. For each: over how many of a series' moments, and its share."""
    gap: float

    @property
    def recipe(self) -> str:
        """How a level is worked out, in words."""
        if len(self.windows) == 1:
            return f"the mean label of a series' last {counted(self.windows[0][0], 'moment')}"
        parts = ", ".join(f"{window} ({share:.0%})" for window, share in self.windows)
        return f"a mix of the mean labels of a series' last {parts} moments"

    def over_at_least(self, moments: int) -> "Series":
        windows = tuple((max(window, moments), share) for window, share in self.windows)
        return self.model_copy(update={"windows": windows})

    def history(self, keys: pl.Series, moments: Floats, y: Labels) -> pl.DataFrame:
        """The `level` of each `series` once each `moment` was known, in order of time."""
        rows = pl.DataFrame({"series": keys, "moment": moments, "level": y})
        means = rows.group_by("series", "moment", maintain_order=True).mean()
        level = pl.sum_horizontal(
            share * pl.col("level").rolling_mean(window, min_samples=1).over("series")
            for window, share in self.windows
        )
        return means.sort("moment", maintain_order=True).with_columns(level=level)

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
        return f"There are {count}. {quoted(self.name)} is {self.recipe} before the gap."


def series_keys(raw: RawTable, columns: Sequence[str]) -> pl.Series:
    cells = [canonical_keys(raw.cells(raw.find(name))).fill_null("") for name in columns]
    return pl.select(series=pl.concat_str(map(pl.lit, cells), separator="\x1f")).to_series()


def fit_series(
    raw: RawTable, columns: Sequence[str], target: Target, moments: Floats, y: Labels, gap: float
) -> Series:
    """With the mix of windows whose level alone comes closest to the labels, half a gap ahead.

    That is how far ahead a batch that fills the gap lies, on average. Several windows are often
    nearly as good as each other, and their mix forecasts better than the one that happens to win.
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
    trials = [Series(columns=names, name=name, windows=((n, 1),), gap=gap / 2) for n in _WINDOWS]
    history = trials[0].history(keys, moments, y)
    series = trials[0].model_copy(update={"gap": gap})
    if np.isnan(series.levels(keys, moments, history)).all():
        raise InputError(
            f"No row has an earlier row of its series before the gap. {option_name('series')} "
            "takes the columns that name a series, such as a shop and a product."
        )
    misses = [one.levels(keys, moments, one.history(keys, moments, y)) - y for one in trials]
    shares = best_mixture(error_products(np.nan_to_num(misses).T[:, :, None]))
    # In whole percents, so that the recipe is exact.
    percents = np.diff(np.round(100 * shares.cumsum()), prepend=0)
    windows = tuple((n, float(p) / 100) for n, p in zip(_WINDOWS, percents, strict=True) if p)
    return series.model_copy(update={"windows": windows})
