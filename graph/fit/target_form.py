"""Choosing the form in which the pool learns a numeric target: plain, logarithmic or Poisson."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import skew

from ...store.base.arrays import Floats, weights_of
from ...store.base.errors import InputError
from ...store.base.events import Listener, Notice, Progress
from ...store.base.wording import quoted, rounded
from ...tools.metrics import Metric
from ...tools.pool.inputs import TargetScale
from ...tools.pool.training.cross_validation import PoolSettings, train_pool
from ...tools.pool.training.folds import Split
from ...tools.workers.local import Workers
from .training_data import TrainingData

_SKEWED = 0.75
_FEWEST_ROWS = 50
_PILOT_ROWS = 10_000
_PILOT_SHARE = 0.05
_TITLES = {"plain": "as it is", "log": "as a logarithm", "poisson": "as a Poisson mean"}


def suggested_scales(y: Floats, metric: Metric) -> list[TargetScale]:
    """The forms worth trying. Both others need labels with a floor at zero and a long tail."""
    if metric.name == "rmsle":
        return [TargetScale.fit(y, "log", shift=1.0)]
    plain = TargetScale.fit(y)
    if (
        len(y) < _FEWEST_ROWS
        or y.min() < 0
        or np.ptp(y) == 0
        or skew(plain.standardize(y)) < _SKEWED
    ):
        return [plain]
    # Zero has no logarithm, so it is put a usual small step below the other labels.
    shift = 0.0 if y.min() > 0 else float(np.quantile(y[y > 0], 0.01))
    return [plain, TargetScale.fit(y, "poisson"), TargetScale.fit(y, "log", shift)]


def choose_scale(
    data: TrainingData,
    splits: Sequence[Split],
    metric: Metric,
    settings: PoolSettings,
    workers: Workers,
    listener: Listener,
) -> TargetScale:
    """The form in which a LightGBM validates best on the fit's own folds."""
    y = data.y.astype(np.float64)
    scales = suggested_scales(y, metric)
    if len(scales) == 1:
        return scales[0]
    random = np.random.default_rng(settings.seed)
    splits = [
        (np.sort(random.permutation(train)[:_PILOT_ROWS]), random.permutation(held)[:_PILOT_ROWS])
        for train, held in splits
    ]
    held = np.concatenate([rows for _, rows in splits[settings.early :]])
    limit = settings.time_limit and settings.time_limit * _PILOT_SHARE
    pilot = replace(settings, preset="fast", models=["lightgbm"], time_limit=limit, refit_by=0)
    scores = {}
    for done, scale in enumerate(scales):
        listener(Progress("Trying forms of the target", done, len(scales), scale.form))
        try:
            trained = train_pool(
                data.features,
                y,
                0,
                splits,
                replace(pilot, scale=scale),
                workers,
                _ignore,
                data.weights,
            )
        except InputError:  # The pool reports a failure that every form shares.
            continue
        weights = weights_of(data.weights, held)
        scores[scale] = metric.score(y[held], trained.held_out[held, 0], weights)
    listener(Progress("Trying forms of the target", len(scales), len(scales)))
    best = min(scores, key=scores.__getitem__, default=scales[0])
    tried = ", ".join(f"{rounded(x)} {_TITLES[scale.form]}" for scale, x in scores.items())
    name = data.target.name
    text = f"{quoted(name)} is skewed, and is learned {_TITLES[best.form]}."
    listener(Notice(f"{text} A trial model's {metric.title} was {tried}.", column=name))
    return best


def _ignore(_: object) -> None: ...
