"""The array types that pass between the layers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Labels = Floats | Ints
Task = Literal["classification", "regression"]

MISSING = 0
OTHER = 1
FIRST_CATEGORY = 2


@dataclass(frozen=True)
class Features:
    """Rows as the models see them."""

    numeric: Floats
    """float64 [rows, p]: finite, or NaN where missing."""
    categorical: Ints
    """int32 [rows, q]: MISSING, OTHER (unseen at fit), or a code from FIRST_CATEGORY up."""
    cardinalities: tuple[int, ...]
    """The number of codes in each categorical column, the two reserved ones included."""

    def __len__(self) -> int:
        return len(self.numeric)

    def take(self, rows: Ints | Bools | slice) -> "Features":
        return Features(self.numeric[rows], self.categorical[rows], self.cardinalities)

    @staticmethod
    def concat(parts: Iterable["Features"]) -> "Features":
        parts = list(parts)
        return Features(
            np.concatenate([part.numeric for part in parts]),
            np.concatenate([part.categorical for part in parts]),
            parts[0].cardinalities,
        )
