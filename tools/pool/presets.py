"""The named trade-offs between time and accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

PAPER_MODELS = (
    "xgboost",
    "lightgbm",
    "catboost",
    "mlp",
    "resnet",
    "ft_transformer",
    "autoint",
    "knn",
)


@dataclass(frozen=True)
class Preset:
    models: tuple[str, ...]
    folds: int
    """1 is a single split."""
    params: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For some models, what replaces their defaults."""
    trials: int = 0
    """The most Optuna trials for each model."""
    time_limit: float | None = None
    """Seconds, where the user sets none."""


PRESETS = {
    "fast": Preset(("lightgbm", "catboost", "extra_trees", "knn"), folds=3),
    "default": Preset((*PAPER_MODELS, "extra_trees", "realmlp", "modernnca"), folds=5),
    "best": Preset(
        (*PAPER_MODELS, "extra_trees", "realmlp", "modernnca", "tabm", "tabr"),
        folds=8,
        trials=50,
        time_limit=600,
    ),
    "paper": Preset(PAPER_MODELS, folds=1, trials=100, time_limit=600),
}
