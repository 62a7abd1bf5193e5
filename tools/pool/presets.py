"""The named trade-offs between time and accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

PresetName = Literal["fast", "default", "best", "paper"]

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
    lengthenings: int = 0
    """How often a model that has weight and is still improving may train again, for longer."""
    variants: int = 0
    """The most variants of the models to try in the time that is then left."""
    later: tuple[str, ...] = ()
    """The models that train only in that time."""
    time_limit: float | None = None
    """Seconds, where the user sets none."""
    for_text: tuple[str, ...] = ("text",)
    """The models that join when the table has text."""
    in_sample_evidence: bool = False
    """Whether the neighbours are rows that the models were trained on, not held-out ones."""
    fences: bool = False
    """Whether a regression's row is hard by the paper's fences, not by the models' spread."""
    vote_on_easy_rows: bool = False
    """Whether easy rows take the pool's plain vote, and skip the four steps."""
    trust_always: bool = False
    """Whether an LLM's answer stands by default, with no audit."""
    vote_by_training_score: bool = False
    """Whether weighted voting goes by training score, which rewards memorising."""


_PAPER_TRAINING = {
    "batch": 1024,
    "epochs": 200,
    "steps": 4000,
    "checks": 200,
    "patience": 20,
    "learning_rate": 0.004,
    "muon": False,
}
_FULL_ATTENTION = {"tokens": 64, "width": 32, "heads": 2, "dropout": 0.1}
_LONG_BOOSTING = {"learning_rate": 0.04, "rounds": 2000, "patience": 60}
_BOOSTERS = dict.fromkeys(("xgboost", "lightgbm", "catboost"), _LONG_BOOSTING)
_DEFAULT_MODELS = (*PAPER_MODELS, "extra_trees", "realmlp", "modernnca", "linear")

PRESETS = {
    "fast": Preset(
        # The models that predict fastest for what they add.
        ("xgboost", "catboost", "resnet", "modernnca"),
        folds=3,
        params={
            "xgboost": {"learning_rate": 0.1, "rounds": 300, "patience": 20},
            "catboost": {"learning_rate": 0.16, "rounds": 250, "patience": 15},
            "resnet": {"steps": 120, "checks": 5},
            "modernnca": {"batch": 640, "steps": 200, "checks": 5, "patience": 3, "rows": 4096},
        },
    ),
    "default": Preset(_DEFAULT_MODELS, folds=5, lengthenings=1),
    "best": Preset(
        (*_DEFAULT_MODELS, "tabm", "tabr"),
        folds=5,
        lengthenings=2,
        variants=80,
        later=("tabm", "tabr"),
        time_limit=600,
    ),
    "paper": Preset(
        PAPER_MODELS,
        folds=1,
        for_text=(),
        params={
            **_BOOSTERS,
            **dict.fromkeys(("mlp", "resnet"), _PAPER_TRAINING),
            **dict.fromkeys(("ft_transformer", "autoint"), _PAPER_TRAINING | _FULL_ATTENTION),
        },
        trials=100,
        time_limit=600,
        in_sample_evidence=True,
        fences=True,
        vote_on_easy_rows=True,
        trust_always=True,
        vote_by_training_score=True,
    ),
}
