"""A leaderboard: every method's scores on the same rows, and how sure their differences are."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from ...store.base.arrays import Task
from ...store.base.wording import rounded
from ...store.runs.journal import Usage
from ...tools.metrics import METRICS
from .diagnostics import Diagnostics
from .groups import Group
from .methods import AGAINST, WITH_LLM, MethodKind
from .suggested_threshold import SuggestedThreshold

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Entry:
    """One method. A score that the rows leave undefined is NaN."""

    name: str
    kind: MethodKind
    rank: int | None
    """From 1; equal scores share one. An ablation has none."""
    score: float
    interval: tuple[float, float]
    """95%, by the bootstrap."""
    difference: float
    """Its score less tabthink's."""
    difference_interval: tuple[float, float]
    """95%, with both methods scored on the same resamples."""
    fixed: int
    """The rows that it gets right and tabthink does not; for regression, where it is closer."""
    broken: int
    metrics: Mapping[str, float]
    hard_metrics: Mapping[str, float]
    """On the hard rows alone."""


@dataclass(frozen=True, repr=False)
class Leaderboard:
    target: str
    task: Task
    metric: str
    """The model's, by which the entries are ranked."""
    higher_is_better: bool
    rows: int
    hard_rows: int
    entries: list[Entry]
    """Best first, and the ablations last."""
    diagnostics: Diagnostics | None
    """For classification, of what `predict` writes: with the LLM, if there is one."""
    cross_fitted: bool = False
    threshold: str | None = None
    llm: str | None = None
    fallbacks: Mapping[str, int] = field(default_factory=dict)
    usage: Usage | None = None
    run: str | None = None
    trained_on: int = 0
    """How many of the rows the model was trained on."""
    metric_class: str | None = None
    """The class that F1 and PR AUC are of; None where they are means over the classes."""
    suggested_threshold: SuggestedThreshold | None = None
    weight: str | None = None
    """The column by which the rows were weighted."""
    against: str | None = None
    """The other model, whose entry is `against`."""
    by: str | None = None
    groups: list[Group] = field(default_factory=list)
    """What `predict` writes, scored in each group of the column `by`."""
    drift: Mapping[str, float] = field(default_factory=dict)
    """The stability index of each column that has drifted from the training rows."""

    @property
    def worse(self) -> bool | None:
        """Whether the model is worse than `against`, beyond luck. None if that cannot be told."""
        if self.against is None or math.isnan((other := self.entry(AGAINST)).difference):
            return None
        low, high = other.difference_interval
        # The same predictions, summed in another order, differ in their last digits.
        return (low if self.higher_is_better else -high) > 1e-9 * abs(other.score)

    def title(self, metric: str | None = None) -> str:
        """A metric as a person reads it; by default, the one that ranks."""
        return METRICS[metric or self.metric].title_for(self.metric_class)

    @property
    def scores(self) -> dict[str, float]:
        """Each ranked method's score, best first."""
        return {entry.name: entry.score for entry in self.entries if entry.rank is not None}

    @property
    def hard_share(self) -> float:
        return self.hard_rows / self.rows

    def entry(self, method: str) -> Entry:
        return {entry.name: entry for entry in self.entries}[method]

    def to_json(self) -> dict[str, Any]:
        """What `evaluate --json` prints.

        Keys:
            scores: Each ranked method's score, best first.
            hard_scores: The same, on the hard rows alone.
            fixed: With an LLM, the rows that only it got right. `broken` has those that it lost.
            worse: Whether the model is worse than `against`, beyond luck.
            against: The other model's entry, with its folder as `model`.
        """
        fields = asdict(self)
        ranked = [entry for entry in self.entries if entry.rank is not None]
        with_llm = self.entry(WITH_LLM) if self.llm else None
        return {
            "metric": self.metric,
            "scores": self.scores,
            "hard_scores": {entry.name: entry.hard_metrics[self.metric] for entry in ranked},
            "hard_share": self.hard_share,
            "fixed": with_llm.fixed if with_llm else None,
            "broken": with_llm.broken if with_llm else None,
            **(fields.pop("diagnostics") or {}),
            **fields,
            "worse": self.worse,
            "against": self.against and {"model": self.against, **asdict(self.entry(AGAINST))},
        }

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each method."""
        import pandas as pd

        rows = {
            entry.name: {
                "rank": entry.rank,
                **entry.metrics,
                "low": entry.interval[0],
                "high": entry.interval[1],
                "difference": entry.difference,
                "difference_low": entry.difference_interval[0],
                "difference_high": entry.difference_interval[1],
                "fixed": entry.fixed,
                "broken": entry.broken,
                **{f"hard_{name}": value for name, value in entry.hard_metrics.items()},
            }
            for entry in self.entries
        }
        frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")
        return frame.astype({"rank": "Int64"})

    def __repr__(self) -> str:
        width = max(map(len, self.scores))
        lines = [f"  {name:<{width}}  {rounded(score)}" for name, score in self.scores.items()]
        return "\n".join([f"Leaderboard by {self.title()} on {self.rows:,} rows:", *lines])
