"""The built-in models: where each is, its defaults, and what tuning may change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Between:
    """A range to search: of integers if its ends are, and in logarithms unless it starts at 0."""

    low: float
    high: float


SearchSpace = Mapping[str, Between | tuple[Any, ...]]


@dataclass(frozen=True)
class ModelKind:
    location: str
    """The module and class, imported only when the model is used."""
    suffix: str
    cost: float = 1.0
    """Its rough share of the training time."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    space: SearchSpace = field(default_factory=dict)
    averages: bool = False
    """Whether it predicts by averaging other rows' labels."""
    work: float = 2.0
    """Its rough time for one prediction, in microseconds; with `rows`, if it keeps 5,000."""
    frozen: bool = False
    """Whether its namesake in `networks.frozen` predicts from its file."""

    def work_after(self, rows: int) -> float:
        if "rows" not in self.defaults:
            return self.work
        return float(self.work * (0.2 + 0.8 * min(rows, self.defaults["rows"]) / 5000))

    @property
    def is_network(self) -> bool:
        return self.location.startswith("networks.")


def _network(
    location: str,
    cost: float,
    defaults: Mapping[str, Any],
    space: SearchSpace,
    averages: bool = False,
    work: float = 2.0,
    frozen: bool = True,
) -> ModelKind:
    training = {
        "learning_rate": 0.02,
        "weight_decay": 0.1,
        "muon": True,
        "dropout": 0.1,
        "batch": 256,
        "epochs": 60,
        "steps": 400,
        "checks": 8,
        "patience": 4,
    }
    searched = {
        "learning_rate": Between(0.002, 0.1),
        "weight_decay": Between(0.01, 0.6),
        "dropout": Between(0.0, 0.4),
    }
    return ModelKind(
        f"networks.{location}",
        "safetensors",
        cost,
        {**training, **defaults},
        {**searched, **space},
        averages,
        work,
        frozen,
    )


_EMBEDDING = {"embedding": 4, "frequency": 0.1}
_FREQUENCY = {"frequency": Between(0.02, 3.0)}
# Attention seldom earns much weight for its time, so it starts small.
_ATTENTION = {
    "blocks": 2,
    "width": 16,
    "heads": 1,
    "tokens": 8,
    "dropout": 0.0,
    "batch": 128,
    "steps": 100,
    "checks": 4,
}
_ATTENTION_SPACE: SearchSpace = {"blocks": Between(1, 3), "width": (16, 32, 64)}

# Under a time limit the models train in this order, and the last are the first to be left out.
CATALOG = {
    "lightgbm": ModelKind(
        "classical.lightgbm_model.LightGBM",
        "txt",
        cost=1.0,
        defaults={
            "learning_rate": 0.08,
            "rounds": 300,
            "patience": 20,
            "num_leaves": 31,
            "min_data_in_leaf": 10,
            "feature_fraction": 0.6,
            "bagging_fraction": 0.8,
            "lambda_l2": 1.0,
            "extra_trees": False,
        },
        space={
            "learning_rate": Between(0.015, 0.15),
            "num_leaves": Between(4, 200),
            "min_data_in_leaf": Between(2, 80),
            "feature_fraction": Between(0.3, 1.0),
            "bagging_fraction": Between(0.6, 1.0),
            "lambda_l2": Between(0.01, 30.0),
            "extra_trees": (False, True),
        },
        work=0.6,
    ),
    "text": ModelKind(
        "classical.linear.TextLinear", "safetensors", defaults={"penalties": (1.0, 4.0, 16.0, 64.0)}
    ),
    "xgboost": ModelKind(
        "classical.xgboost_model.XGBoost",
        "ubj",
        cost=1.0,
        defaults={
            "learning_rate": 0.08,
            "rounds": 500,
            "patience": 25,
            "max_depth": 4,
            "min_child_weight": 0.5,
            "subsample": 0.8,
            "colsample_bynode": 0.6,
            "reg_lambda": 1.0,
            "max_bin": 128,
        },
        space={
            "learning_rate": Between(0.015, 0.2),
            "max_depth": Between(2, 10),
            "min_child_weight": Between(0.01, 20.0),
            "subsample": Between(0.6, 1.0),
            "colsample_bynode": Between(0.3, 1.0),
            "reg_lambda": Between(0.01, 30.0),
        },
        work=0.6,
    ),
    "catboost": ModelKind(
        "classical.catboost_model.CatBoost",
        "cbm",
        cost=2.0,
        defaults={
            "learning_rate": 0.12,
            "rounds": 500,
            "patience": 25,
            "rsm": 0.5,
            "depth": 6,
            "l2_leaf_reg": 3.0,
            "random_strength": 1.0,
            "border_count": 64,
            "leaf_estimation_iterations": 1,
        },
        space={
            "learning_rate": Between(0.02, 0.2),
            "depth": Between(3, 8),
            "l2_leaf_reg": Between(0.3, 20.0),
            "random_strength": Between(0.1, 5.0),
            "border_count": (32, 64, 128, 254),
        },
        work=0.7,
    ),
    "extra_trees": ModelKind(
        "classical.extra_trees.ExtraTrees",
        "safetensors",
        cost=1.0,
        defaults={"trees": 60, "max_features": 0.5, "min_samples_leaf": 1},
        space={"max_features": Between(0.15, 1.0), "min_samples_leaf": Between(1, 16)},
        averages=True,
        work=3.0,
    ),
    "knn": ModelKind(
        "classical.knn.KNN",
        "safetensors",
        cost=0.2,
        defaults={"rows": 10_000, "most_neighbors": 40},
        space={"most_neighbors": Between(8, 128)},
        averages=True,
        work=14.0,
    ),
    "linear": ModelKind(
        "classical.linear.Linear",
        "safetensors",
        cost=0.2,
        defaults={"rows": 30_000, "penalties": (1000.0, 100.0, 10.0, 1.0, 0.1)},
        work=0.3,
    ),
    "modernnca": _network(
        "retrieval.ModernNCA",
        4.0,
        {
            "learning_rate": 0.06,
            "weight_decay": 0.35,
            "scale_rate": 3,
            "width": 22,
            "hidden": 64,
            "batch": 768,
            "epochs": 80,
            "steps": 320,
            "patience": 5,
            "rows": 10_000,
            **_EMBEDDING,
        },
        {"width": (14, 22, 46), "hidden": (64, 128, 256), **_FREQUENCY},
        averages=True,
        work=10.0,
    ),
    "realmlp": _network(
        "dense.RealMLP",
        3.0,
        {
            "learning_rate": 0.01,
            "weight_decay": 0.1,
            "blocks": 3,
            "width": 128,
            "steps": 480,
            "scale_rate": 6,
            **_EMBEDDING,
        },
        {"blocks": Between(2, 4), "width": (64, 128, 256), **_FREQUENCY},
        work=2.5,
    ),
    "resnet": _network(
        "dense.ResNet",
        1.2,
        {"blocks": 2, "width": 64, "steps": 180},
        {"blocks": Between(1, 4), "width": (32, 64, 128, 256)},
    ),
    "mlp": _network(
        "dense.MLP",
        0.7,
        {"learning_rate": 0.01, "blocks": 2, "width": 128, "muon": False},
        {"blocks": Between(1, 5), "width": (64, 128, 256, 512)},
        work=1.3,
    ),
    "ft_transformer": _network(
        "attention.FTTransformer",
        1.0,
        _ATTENTION,
        _ATTENTION_SPACE,
        work=7.0,
    ),
    "autoint": _network(
        "attention.AutoInt",
        0.7,
        _ATTENTION,
        _ATTENTION_SPACE,
        work=5.0,
    ),
    "tabm": _network(
        "dense.TabM",
        6.0,
        {"learning_rate": 0.01, "blocks": 2, "width": 128, "members": 8, **_EMBEDDING},
        {"blocks": Between(1, 4), "width": (64, 128, 256), **_FREQUENCY},
        work=12.0,
        frozen=False,
    ),
    "tabr": _network(
        "retrieval.TabR",
        5.0,
        {
            "learning_rate": 0.01,
            "muon": False,
            "width": 48,
            "context": 24,
            "batch": 512,
            "steps": 200,
            "rows": 10_000,
            **_EMBEDDING,
        },
        {"width": (32, 48, 96), **_FREQUENCY},
        work=20.0,
        frozen=False,
    ),
}
