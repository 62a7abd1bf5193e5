"""Finding a row's neighbours among the training rows that it may see."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...store.base.arrays import Features, Floats, Ints
from .exact import ExactIndex, Nearest
from .space import Space

if TYPE_CHECKING:
    from .approximate import ApproximateIndex

# Above this many candidates, `--search auto` takes the approximate index.
EXACT_LIMIT = 200_000


@dataclass(frozen=True)
class NeighborSearch:
    """An index over some of the training rows. It answers in their positions among all."""

    space: Space
    positions: Ints
    index: "ExactIndex | ApproximateIndex"

    @staticmethod
    def over(
        space: Space, features: Features, positions: Ints, keys: Floats, cells: Floats | None = None
    ) -> "NeighborSearch":
        """Exact, unless the `cells` of an approximate index are given."""
        points, costs = space.place(features.take(positions)), space.mismatch_costs()
        if cells is None:
            exact = ExactIndex(points, costs, space.distance, keys[positions])
            return NeighborSearch(space, positions, exact)
        from .approximate import ApproximateIndex

        index = ApproximateIndex(points, costs, space.distance, keys[positions], cells)
        return NeighborSearch(space, positions, index)

    def find(
        self, features: Features, k: int, barred: Floats | None = None, threads: int = 1
    ) -> Nearest:
        rows, distances = self.index.search(self.space.place(features), k, barred, threads)
        return Nearest(np.where(rows < 0, -1, self.positions[rows]).astype(np.int32), distances)
