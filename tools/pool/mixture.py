"""Mixing models' predictions for the least squared error."""

import numpy as np

from ...store.base.arrays import Floats

_NEGLIGIBLE = 0.02


def error_products(errors: Floats) -> Floats:
    """[models, models], from [rows, models, classes]. The best model's own product is 1, or 0."""
    errors = errors.swapaxes(0, 1).reshape(errors.shape[1], -1).astype(np.float64)
    # By the best model's worst error, so that a wild model neither overflows nor drowns the rest.
    unit = float(np.abs(errors).max(axis=1).min())
    errors = np.clip(errors, -1e4 * unit, 1e4 * unit) / unit if unit else 1.0 * (errors != 0)
    products = errors @ errors.T
    return np.asarray(products / (products.diagonal().min() or 1.0))


def best_mixture(products: Floats, pull: float = 0.0) -> Floats:
    """Weights that sum to 1. `pull` draws them towards being equal."""
    from scipy.optimize import nnls

    if (perfect := products.diagonal() == 0).any():
        return np.asarray(perfect / perfect.sum())
    count = len(products)
    values, vectors = np.linalg.eigh(products + pull * np.eye(count))
    # A last equation draws the weights' sum away from zero; it changes only their scale.
    system = np.vstack([(vectors * np.sqrt(values.clip(0))).T, np.ones(count)])
    weights = nnls(system, np.eye(count + 1)[-1], maxiter=100 * count)[0]
    weights[weights < _NEGLIGIBLE * weights.max()] = 0
    return np.asarray(weights / weights.sum())
