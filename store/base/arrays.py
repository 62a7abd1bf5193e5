"""The array types that pass between the layers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Labels = Floats | Ints
Sparse = Any
"""A `scipy.sparse.csr_array`."""
Weights = Floats | None
"""One for each row; None where all rows count the same."""
Task = Literal["classification", "regression"]

MISSING = 0
OTHER = 1
FIRST_CATEGORY = 2


def weights_of(weights: Weights, rows: Ints | Bools | slice) -> Weights:
    return None if weights is None else weights[rows]


@dataclass(frozen=True)
class Features:
    """Rows as the models see them."""

    numeric: Floats
    """float64 [rows, p]: finite, or NaN where missing."""
    categorical: Ints
    """int32 [rows, q]: MISSING, OTHER (unseen at fit), or a code from FIRST_CATEGORY up."""
    cardinalities: tuple[int, ...]
    """The number of codes in each categorical column, the two reserved ones included."""
    cells: "pl.DataFrame | None" = None
    """The columns of text as they were written; all columns, if a user's estimator wants them."""
    terms: Sparse = None
    """float32 [rows, terms]: the weight of each term of the text. A model folder omits them."""

    def __len__(self) -> int:
        return len(self.numeric)

    def take(self, rows: Ints | Bools | slice) -> "Features":
        cells, terms = self.cells, self.terms
        if cells is not None:
            positions = np.arange(len(self))[rows]
            cells, terms = cells[positions], None if terms is None else terms[positions]
        return Features(
            self.numeric[rows], self.categorical[rows], self.cardinalities, cells, terms
        )

    @staticmethod
    def concat(parts: Iterable["Features"]) -> "Features":
        """The rows' numbers and categories."""
        parts = list(parts)
        return Features(
            np.concatenate([part.numeric for part in parts]),
            np.concatenate([part.categorical for part in parts]),
            parts[0].cardinalities,
        )
