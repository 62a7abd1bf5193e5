"""A user's scikit-learn estimator as a pool model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ....store.base.arrays import Floats
from ..inputs import Inputs, TargetScale
from ..model import Fold, Params, as_columns


@dataclass(frozen=True)
class UserEstimator:
    """It reads numbers and a regression target in their own units, and categories one-hot.

    If `raw`, it gets a pandas frame of the columns as they were given instead.
    """

    fitted: Any
    n_classes: int
    scale: TargetScale
    raw: bool = False

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        estimator, scale = clone(params["estimator"]), params["scale"]
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, fold.seed))
        table = _table(fold.train, estimator, params["raw"])
        y = fold.y if fold.n_classes else params["y"]
        if fold.weights is None:
            estimator.fit(table, y)
        elif has_fit_parameter(estimator, "sample_weight"):
            estimator.fit(table, y, sample_weight=fold.weights)
        else:  # The first row of each class is kept, however light the class.
            firsts = np.unique(y, return_index=True)[1][: fold.n_classes]
            rows = np.concatenate([firsts, fold.sample_rows(len(y))])
            estimator.fit(_table(fold.train.take(rows), estimator, params["raw"]), y[rows])
        return cls(estimator, fold.n_classes, scale, params["raw"])

    def predict(self, inputs: Inputs) -> Floats:
        table = _table(inputs, self.fitted, self.raw)
        if self.n_classes and hasattr(self.fitted, "predict_proba"):
            return np.asarray(self.fitted.predict_proba(table))
        predicted = np.asarray(self.fitted.predict(table)).reshape(len(inputs))
        if self.n_classes:
            return as_columns(predicted, self.n_classes)
        return self.scale.standardize(predicted)[:, None]


def _table(inputs: Inputs, estimator: Any, raw: bool) -> Any:
    if raw:
        assert inputs.features.cells is not None
        return inputs.features.cells.to_pandas()
    numbers = inputs.features.numeric
    if not (hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan):
        numbers = np.where(np.isnan(numbers), 2 * inputs.preparation.center, numbers)
    return np.concatenate([numbers, inputs.one_hot], axis=1)
