"""How a leaderboard treats one class, and which groups it scores."""

from dataclasses import dataclass
from typing import Annotated, Any

from ...graph.predict.settings import Threshold
from ...store.base.settings import Option, Settings


@dataclass(frozen=True)
class ScoreSettings(Settings):
    threshold: Threshold = None
    positive: Annotated[
        Any,
        Option(
            "The class for F1, PR AUC and the suggested threshold; by default, the model's.",
            "CLASS",
            typed=str | None,
        ),
    ] = None
    cost: Annotated[
        Any,
        Option(
            "Suggest the threshold for these costs of a false positive and a false negative.",
            "FP,FN",
            typed=str | None,
        ),
    ] = None
    by: Annotated[str | None, Option("Score each group of rows in this column.", "COL")] = None
