"""MetaXGB, equation 8 of CoT²: XGBoost on the evidence that the reasoners see."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...store.base.arrays import Floats, Labels, Weights, weights_of
from ...store.base.events import Notice
from ...tools.evidence import NeighborEvidence
from ...tools.metrics import root_mean_square

LEFT_OUT = Notice("metaxgb is left out: with so many classes and rows, it would take minutes.")

_SETTINGS = {"max_depth": 4, "subsample": 0.8, "nthread": 1}
_MOST_ROUNDS = 200
_PATIENCE = 10
_STOPPING_PARTS = 5
# Work is rows x features x trees in a round. Unchecked, this one baseline would take minutes.
_HEAVY_WORK = 5_000_000
_MOST_WORK = 50_000_000


@dataclass(frozen=True)
class MetaXGB:
    booster: Any
    center: float
    unit: float
    """With `center`, brings a regression's values within reach of XGBoost's 32-bit floats."""

    @staticmethod
    def fit(
        y: Labels, pool: Floats, evidence: NeighborEvidence, seed: int, weights: Weights = None
    ) -> "MetaXGB":
        """A fifth of the rows decide the number of rounds; a light fit is then redone on all."""
        import xgboost

        width, center, unit = pool.shape[2], 0.0, 1.0
        if width == 1:
            center = float(y.mean())
            unit = root_mean_square(y - center) or 1.0
        features, labels = meta_features(pool, evidence, center, unit), (y - center) / unit
        heavy = _work(pool, evidence) > _HEAVY_WORK
        settings = _SETTINGS | _objective(width) | {"seed": seed, "eta": 0.3 if heavy else 0.15}

        def matrix(rows: Any) -> xgboost.DMatrix:
            return xgboost.DMatrix(
                features[rows], labels[rows], weight=weights_of(weights, rows), nthread=1
            )

        rounds = 1
        if len(y) >= _STOPPING_PARTS:
            stops = np.random.default_rng(seed).permutation(len(y)) % _STOPPING_PARTS == 0
            trial = xgboost.train(
                settings,
                matrix(~stops),
                _MOST_ROUNDS,
                evals=[(matrix(stops), "stopping")],
                early_stopping_rounds=_PATIENCE,
                verbose_eval=False,
            )
            rounds = trial.best_iteration + 1
            if heavy:
                return MetaXGB(trial[:rounds], center, unit)
        return MetaXGB(xgboost.train(settings, matrix(slice(None)), rounds), center, unit)

    def predict(self, pool: Floats, evidence: NeighborEvidence) -> Floats:
        features = meta_features(pool, evidence, self.center, self.unit)
        values = np.asarray(self.booster.inplace_predict(features), np.float64)
        if pool.shape[2] == 2:
            return np.column_stack([1 - values, values])
        return values.reshape(len(pool), -1) * self.unit + self.center


def meta_features(pool: Floats, evidence: NeighborEvidence, center: float, unit: float) -> Floats:
    """The pool's predictions for a row, its neighbours' labels, and the predictions for them."""
    own = pool[:, :, 1:] if pool.shape[2] == 2 else pool
    parts = [part.reshape(len(pool), -1) for part in (own, evidence.labels, evidence.predicted)]
    return np.clip((np.hstack(parts) - center) / unit, -1e30, 1e30).astype(np.float32)


def is_affordable(pool: Floats, evidence: NeighborEvidence) -> bool:
    return _work(pool, evidence) <= _MOST_WORK


def _work(pool: Floats, evidence: NeighborEvidence) -> int:
    """It grows a tree for each class, on a column for each class and model."""
    rows, models, width = pool.shape
    trees = width if width > 2 else 1
    features = models * trees + evidence.labels.shape[1] * (models + 1)
    return int(rows * features * trees)


def _objective(width: int) -> dict[str, Any]:
    if width == 1:
        return {"objective": "reg:squarederror"}
    if width == 2:
        # Left to itself, XGBoost starts from the labels' mean, and refuses one of 0 or 1.
        return {"objective": "binary:logistic", "base_score": 0.5, "max_bin": 64}
    return {"objective": "multi:softprob", "num_class": width, "max_bin": 64}
