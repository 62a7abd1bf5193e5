"""LightGBM, stored in its own text format."""

from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np

from ....store.base.arrays import Floats
from ..inputs import Inputs
from ..model import Fold, Params, with_first_class
from ..trees.forest import Forest
from ..trees.translate import from_lightgbm
from .boosting import Stopper, pace


@dataclass(frozen=True)
class LightGBM:
    booster: lightgbm.Booster
    binary: bool

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        rate, rounds, patience, tree_params = pace(fold, params)
        settings: dict[str, Any] = {
            "objective": {0: "regression", 2: "binary"}.get(fold.n_classes, "multiclass"),
            "num_class": fold.n_classes if fold.n_classes > 2 else 1,
            "learning_rate": rate,
            "bagging_freq": 1 if len(fold.y) >= 20 else 0,
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "seed": fold.seed,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
            **tree_params,
        }
        if fold.counts:
            settings |= {"objective": "poisson", "metric": "l2", "poisson_max_delta_step": 0.1}
        settings["min_data_in_leaf"] = min(settings["min_data_in_leaf"], len(fold.y) // 20 + 1)
        train = lightgbm.Dataset(
            fold.train.table,
            fold.y,
            weight=fold.weights,
            categorical_feature=fold.train.categorical_columns,
            params=settings,
        )
        booster = lightgbm.Booster(settings, train)
        valid = train.create_valid(fold.valid.table, fold.valid_y, fold.valid_weights)
        booster.add_valid(valid, "valid")
        stopper = Stopper(fold, patience)
        for _ in range(rounds):
            booster.update()
            if stopper.stops_after(booster.eval_valid()[0][2]):
                break
        return cls.from_bytes(booster.model_to_string(num_iteration=stopper.best_rounds).encode())

    def choices(self) -> dict[str, float]:
        return {"rounds": self.booster.current_iteration()}

    def predict(self, inputs: Inputs) -> Floats:
        predicted = np.asarray(self.booster.predict(inputs.table, num_threads=1))
        if self.binary:
            return with_first_class(predicted)
        return predicted.reshape(len(inputs), -1)

    def contributions(self, inputs: Inputs) -> Floats:
        values = np.asarray(self.booster.predict(inputs.table, pred_contrib=True, num_threads=1))
        return values.reshape(len(inputs), -1, inputs.table.shape[1] + 1)[:, :, :-1].swapaxes(1, 2)

    def compiled(self) -> Forest | None:
        return from_lightgbm(self.booster.model_to_string())

    def to_bytes(self) -> bytes:
        return self.booster.model_to_string().encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        # Before 4.7, a booster that is read from text does not know its parameters.
        return cls(lightgbm.Booster(model_str=stored.decode()), b"\nobjective=binary" in stored)
