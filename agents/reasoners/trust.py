"""How much an LLM's vote counts, by its record on rows whose labels it never saw.

For classes, a vote multiplies the odds of its class by exp(weight). For a value, the result moves
that share of the way to the vote. The weight that fits the record best is shrunk towards 0, and is
0 for a record that luck explains.
"""

import numpy as np

from ...store.base.arrays import Floats, Labels

# The standard errors by which a record must beat a useless vote's: 1 in 20 do so by luck.
_LUCK = 1.645
# The spread of a prior on the weight, which keeps a faultless record from promising certainty.
_PRIOR = 3.0


def weigh(statistical: Floats, votes: Floats, weight: float) -> Floats:
    """[rows, classes] results after [rows] votes, each a class or a value; NaN is no vote."""
    if statistical.shape[1] == 1:
        return np.asarray(statistical + weight * np.nan_to_num(votes[:, None] - statistical))
    voted = votes[:, None] == np.arange(statistical.shape[1])
    odds = statistical * np.exp(weight * voted)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def fit_weight(y: Labels, statistical: Floats, votes: Floats) -> float:
    """`statistical` must hold probabilities, without any tilt towards a metric."""
    answered = ~np.isnan(votes)
    y, statistical, votes = y[answered], statistical[answered], votes[answered]
    fit = _step_towards if statistical.shape[1] == 1 else _log_odds
    weight, evidence = fit(y, statistical, votes) if len(y) else (0.0, 0.0)
    return float(weight * (1 - (_LUCK / evidence) ** 2)) if evidence > _LUCK else 0.0


def _log_odds(y: Labels, probabilities: Floats, votes: Floats) -> tuple[float, float]:
    """The most probable weight, and by how many standard errors the votes beat their odds."""
    from scipy.optimize import brentq

    expected = probabilities[np.arange(len(y)), votes.astype(np.intp)].clip(1e-6, 1 - 1e-6)
    right = float((votes == y).sum())

    def surplus(weight: float) -> float:
        raised = expected * np.exp(weight)
        return float(right - (raised / (raised + 1 - expected)).sum() - weight / _PRIOR**2)

    # The misses, and not their expected size, since the probabilities may be too sure.
    spread = np.sqrt(max(np.square((votes == y) - expected).sum(), 1.0))
    return (brentq(surplus, 0, 50), surplus(0) / spread) if surplus(0) > 0 else (0.0, 0.0)


def _step_towards(y: Labels, values: Floats, votes: Floats) -> tuple[float, float]:
    errors, steps = y - values[:, 0], votes - values[:, 0]
    unit = float(np.abs([errors, steps]).max()) or 1.0
    products = (errors / unit) * (steps / unit)
    if products.sum() <= 0:
        return 0.0, 0.0
    weight = products.sum() / np.square(steps / unit).sum()
    return min(weight, 1.0), products.sum() / np.sqrt(np.square(products).sum())
