"""Finding training rows that are copies of others, as opposed to equal by chance."""

import numpy as np
import polars as pl

from ..store.base.arrays import Features, Ints

# Columns are seldom independent, so the chance of a second such row must be very small.
_BY_CHANCE = 1e-4


def find_originals(features: Features) -> Ints | None:
    """For each row, the first row of which it is a copy, or itself. None if no row is a copy.

    Rows of a few coarse columns repeat in new data too, and are no copies. So equal rows count
    only if the shares of their values, multiplied, make a repeat unlikely.
    """
    columns = [pl.Series(column) for column in (*features.numeric.T, *features.categorical.T)]
    frame = pl.DataFrame({str(number): column for number, column in enumerate(columns)})
    if not frame.is_duplicated().any():
        return None
    rows = np.arange(len(frame))
    chance = np.full(len(frame), np.log(len(frame)))
    for column in frame:
        _, value, counts = np.unique(column.to_numpy(), return_inverse=True, return_counts=True)
        chance += np.log(counts[value] / len(frame))
    first = frame.with_row_index().select(pl.col("index").first().over(frame.columns))
    originals = np.where(chance < np.log(_BY_CHANCE), first.to_series().to_numpy(), rows)
    return originals if (originals != rows).any() else None


def row_hashes(features: Features, ids: pl.Series | None = None) -> Ints:
    numbers = np.where(np.isnan(features.numeric), np.inf, features.numeric + 0.0)
    columns = [*numbers.view(np.uint64).T, *features.categorical.astype(np.uint64).T]
    hashes = np.zeros(len(features), np.uint64) if ids is None else ids.hash().to_numpy()
    for column in columns:
        hashes = (hashes ^ column) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes
