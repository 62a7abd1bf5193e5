"""XGBoost, stored in its own binary JSON."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xgboost

from ....store.base.arrays import Floats, Weights
from ..inputs import Inputs
from ..model import Fold, Params, with_first_class
from ..trees.forest import Forest
from ..trees.translate import from_xgboost
from .boosting import Stopper, pace

# XGBoost keeps a histogram bin for every level, so rarer levels count as missing.
LEVELS = 255


@dataclass(frozen=True)
class XGBoost:
    booster: xgboost.Booster

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        rate, rounds, patience, tree_params = pace(fold, params)
        objectives = {0: "reg:squarederror", 2: "binary:logistic"}
        settings = {
            "objective": objectives.get(fold.n_classes, "multi:softprob"),
            "num_class": fold.n_classes if fold.n_classes > 2 else 0,
            "learning_rate": rate,
            "seed": fold.seed,
            "nthread": 1,
            **tree_params,
        }
        if fold.counts:  # XGBoost halves its Poisson steps.
            settings |= {
                "objective": "count:poisson",
                "eval_metric": "rmse",
                "learning_rate": 2 * rate,
                "base_score": float(np.average(fold.y, weights=fold.weights)),
            }
        train = _matrix(fold.train, fold.y, fold.weights)
        valid = _matrix(fold.valid, fold.valid_y, fold.valid_weights)
        booster = xgboost.Booster(settings, [train, valid])
        stopper = Stopper(fold, patience)
        for index in range(rounds):
            booster.update(train, index)
            if stopper.stops_after(float(booster.eval(valid).rpartition(":")[2])):
                break
        best = booster[: stopper.best_rounds]
        best.set_attr(classes=str(fold.n_classes))
        return cls(best)

    def choices(self) -> dict[str, float]:
        return {"rounds": self.booster.num_boosted_rounds()}

    def predict(self, inputs: Inputs) -> Floats:
        predicted = np.asarray(self.booster.inplace_predict(_table(inputs)))
        if self.booster.attr("classes") == "2":
            return with_first_class(predicted)
        return predicted.reshape(len(inputs), -1)

    def contributions(self, inputs: Inputs) -> Floats:
        values = self.booster.predict(_matrix(inputs), pred_contribs=True, strict_shape=True)
        return values[:, :, :-1].swapaxes(1, 2)

    def compiled(self) -> Forest | None:
        return from_xgboost(bytes(self.booster.save_raw("json")), LEVELS)

    def to_bytes(self) -> bytes:
        return bytes(self.booster.save_raw("ubj"))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(xgboost.Booster({"nthread": 1}, model_file=bytearray(stored)))


def _table(inputs: Inputs) -> Floats:
    if not (inputs.preparation.levels > LEVELS).any():
        return inputs.table
    table = inputs.table.copy()
    table[:, inputs.scaled.shape[1] :][inputs.codes > LEVELS] = np.nan
    return table


def _matrix(inputs: Inputs, y: Any = None, weights: Weights = None) -> xgboost.DMatrix:
    kinds = ["q"] * inputs.scaled.shape[1] + ["c"] * inputs.codes.shape[1]
    return xgboost.DMatrix(
        _table(inputs), y, weight=weights, feature_types=kinds, enable_categorical=True, nthread=1
    )
