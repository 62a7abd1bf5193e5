"""A column whose cells may be read in two ways, as 1,234 and 01/02/2024 can."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from ...base.arrays import Bools, Floats

Way = TypeVar("Way")


@dataclass(frozen=True)
class Readings(Generic[Way]):
    ways: dict[Way, Floats]
    """The values under each decimal mark or date order; NaN where a cell has none that way."""
    words: Bools
    """Cells that have no value either way, and are not missing."""

    @property
    def present(self) -> Bools:
        first, second = self.ways.values()
        return np.asarray(~(np.isnan(first) & np.isnan(second)))

    @property
    def ambiguous(self) -> Bools:
        first, second = self.ways.values()
        return (first < second) | (first > second)

    @property
    def proofs(self) -> dict[Way, Bools]:
        """For each way that some cell proves, the cells that can be read in that way only."""
        first, second = (np.isnan(values) for values in self.ways.values())
        alone = zip(self.ways, (second & ~first, first & ~second), strict=True)
        return {way: cells for way, cells in alone if cells.any()}

    def values(self, way: Way | None = None) -> Floats:
        """The values, with `way` (or else the first) deciding the ambiguous ones."""
        first, second = (self.ways[each] for each in sorted(self.ways, key=lambda w: w != way))
        return np.where(np.isnan(first), second, first)
