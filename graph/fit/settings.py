"""The settings of a fit, checked before any work."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import get_args

from ...store.base.errors import InputError, check_choice
from ...tools.neighbors.space import Distance
from ...tools.pool.registry import ModelChoice, resolve_models
from ...tools.workers.local import count_jobs

MOST_NEIGHBORS = 200


@dataclass(frozen=True)
class FitSettings:
    preset: str = "default"
    models: str | Sequence[ModelChoice] | None = None
    metric: str | None = None
    time_limit: float | None = None
    seed: int = 0
    neighbors: int = 10
    distance: Distance = "manhattan"
    search: str = "auto"
    jobs: int | None = None
    ray: str | None = None
    started: float = field(default_factory=time.monotonic, compare=False)
    """When the time limit began to run."""

    def __post_init__(self) -> None:
        resolve_models(self.preset, self.models)
        count_jobs(self.jobs)
        check_choice("distance", self.distance, get_args(Distance))
        check_choice("search", self.search, ("auto", "exact", "approximate"))
        if not isinstance(self.neighbors, Integral) or not 1 <= self.neighbors <= MOST_NEIGHBORS:
            raise InputError(
                f"The number of neighbours must be from 1 to {MOST_NEIGHBORS}; "
                f"got {self.neighbors!r}."
            )
        if not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**32:
            raise InputError(f"The seed must be from 0 to {2**32 - 1}; got {self.seed!r}.")
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and 0 < limit < math.inf):
            raise InputError(f"The time limit must be a positive number of seconds; got {limit!r}.")
