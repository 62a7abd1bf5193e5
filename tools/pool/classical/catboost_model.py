"""CatBoost, stored in its own binary format."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import catboost
import numpy as np
import pandas as pd

from ....store.base.arrays import Floats, Weights
from ..inputs import ONE_HOT_LEVELS, Inputs
from ..model import Fold, Params
from ..trees.forest import Forest
from ..trees.translate import from_catboost
from .boosting import Stopper, pace


@dataclass
class _Callback:
    stopper: Stopper
    loss: str

    def after_iteration(self, info: Any) -> bool:
        return not self.stopper.stops_after(info.metrics["validation"][self.loss][-1])


@dataclass(frozen=True)
class CatBoost:
    booster: catboost.CatBoost

    @classmethod
    def fit(cls, fold: Fold, params: Params) -> Self:
        rate, rounds, patience, tree_params = pace(fold, params)
        loss = {0: "Poisson" if fold.counts else "RMSE", 2: "Logloss"}.get(
            fold.n_classes, "MultiClass"
        )
        booster = catboost.CatBoost(
            {
                "loss_function": loss,
                "learning_rate": rate,
                "iterations": rounds,
                "use_best_model": True,
                "boosting_type": "Plain",
                "one_hot_max_size": ONE_HOT_LEVELS,
                "max_ctr_complexity": 1,
                "random_seed": fold.seed,
                "thread_count": 1,
                "allow_writing_files": False,
                "logging_level": "Silent",
                **tree_params,
            }
        )
        booster.fit(
            _pool(fold.train, fold.y, fold.weights),
            eval_set=_pool(fold.valid, fold.valid_y, fold.valid_weights),
            callbacks=[_Callback(Stopper(fold, patience), loss)],
        )
        # The time of day and a random id would make the files of equal models differ.
        metadata = booster.get_metadata()
        for key in {"train_finish_time", "model_guid", "training"} & set(metadata):
            del metadata[key]
        if fold.counts:
            metadata["counts"] = "yes"
        return cls(booster)

    def choices(self) -> dict[str, float]:
        return {"rounds": self.booster.tree_count_}

    def predict(self, inputs: Inputs) -> Floats:
        kind = "Probability" if len(self.booster.classes_) else "RawFormulaVal"
        if "counts" in self.booster.get_metadata():
            kind = "Exponent"
        predicted = self.booster.predict(inputs.form(_pool), prediction_type=kind, thread_count=1)
        return np.asarray(predicted).reshape(len(inputs), -1)

    def contributions(self, inputs: Inputs) -> Floats:
        values = self._explained.get_feature_importance(
            _pool(inputs), type="ShapValues", thread_count=1
        )
        by_output = np.asarray(values).reshape(len(inputs), -1, values.shape[-1])
        return by_output[:, :, :-1].swapaxes(1, 2)

    @cached_property
    def _explained(self) -> catboost.CatBoost:
        """A monotone model has values in leaves that no training row reached. For such a model,
        CatBoost weighs the leaves by the rows being explained, so each would depend on its batch.
        """
        if len(self.booster.classes_) > 2:  # Never monotone, and get_leaf_weights fails on it.
            return self.booster
        weights = self.booster.get_leaf_weights()
        values = self.booster.get_leaf_values().reshape(len(weights), -1)
        if not values[weights == 0].any():
            return self.booster
        with TemporaryDirectory() as folder:  # Only a model that was read from a file can change.
            self.booster.save_model(path := str(Path(folder, "model")))
            explained = catboost.CatBoost().load_model(path)
        explained.set_leaf_values((values * (weights > 0)[:, None]).ravel())
        return explained

    def compiled(self) -> Forest | None:
        # The model knows a category by its hash, and spells out those of the rows that it is shown.
        width, named = len(self.booster.feature_names_), self.booster.get_cat_feature_indices()
        levels = [[level] * width for level in range(1, ONE_HOT_LEVELS + 1)]
        shown = catboost.Pool(levels, cat_features=named, thread_count=1)
        return from_catboost(self._saved(format="json", pool=shown))

    def to_bytes(self) -> bytes:
        return self._saved()

    def _saved(self, **options: Any) -> bytes:
        with TemporaryDirectory() as folder:
            path = Path(folder, "model")
            self.booster.save_model(str(path), **options)
            return path.read_bytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(catboost.CatBoost().load_model(blob=stored))


def _pool(inputs: Inputs, y: Any = None, weights: Weights = None) -> catboost.Pool:
    # Two levels split as well as a number, which CatBoost reads much faster than a category.
    named = np.flatnonzero(inputs.preparation.levels > 2)
    if not len(named):
        return catboost.Pool(np.asfortranarray(inputs.table), y, weight=weights, thread_count=1)
    start = inputs.scaled.shape[1]
    columns: dict[int, Any] = dict(enumerate(np.ascontiguousarray(inputs.table.T)))
    for index in named:
        levels = range(inputs.preparation.levels[index] + 1)
        columns[start + index] = pd.Categorical.from_codes(inputs.codes[:, index], pd.Index(levels))
    cat_features = (start + named).tolist()
    return catboost.Pool(
        pd.DataFrame(columns), y, weight=weights, cat_features=cat_features, thread_count=1
    )
