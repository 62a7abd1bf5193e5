"""The end of step 4: the labels of training rows that equal the row in every feature.

The other strengths are fitted on rows whose copies are hidden, so they know nothing of such a
neighbour. Its trust is learned apart, from how well each copy's label foretells the others'.
"""

import numpy as np
import polars as pl

from ...store.base.arrays import Floats, Ints, Labels, Weights, weights_of

_TRUSTS = np.linspace(0, 1, 21)
# The pull towards no trust is worth this many sets of copies. So no copy is ever certain.
_PRIOR_SETS = 5
# The models that predict have trained on the copy, and go about this far towards its label unaided.
_REMEMBERED = 0.5


def with_copies(trust: float, results: Floats, labels: Floats) -> Floats:
    """`labels` [rows, k] are those of each row's copies, and NaN for its other neighbours."""
    rows, places = np.nonzero(~np.isnan(labels))
    sums = np.zeros_like(results)
    np.add.at(sums, rows, _columns(labels[rows, places], results))
    return _pulled(trust, results, sums, np.bincount(rows, minlength=len(results)))


def fit_copy_trust(
    sets: Ints, labels: Labels, held: Ints, results: Floats, weights: Weights, neighbors: int
) -> float:
    """Equal training rows share a number in `sets`. `results` and `weights` are of those `held`."""
    # A new row meets only as many copies as it has neighbours, and their mean is the noisier.
    lots = pl.int_range(pl.len()).over("set") // (neighbors + 1)
    parted = pl.DataFrame({"set": sets}).select(pl.struct("set", lot=lots).rank("dense"))
    sets = parted.to_series().to_numpy().astype(np.int64)
    sizes = np.bincount(sets)
    copied = sizes[sets[held]] > 1
    if not copied.any():
        return 0.0
    held, results, weights = held[copied], results[copied], weights_of(weights, copied)
    sums, needed = np.zeros((len(sizes), results.shape[1])), sizes[sets] > 1
    np.add.at(sums, sets[needed], _columns(labels[needed], results))
    truth = _columns(labels[held], results)
    sums, counts = sums[sets[held]] - truth, sizes[sets[held]] - 1
    unit = np.abs(truth - results).max() or 1.0

    def error(trust: float) -> float:
        errors = (_pulled(trust, results, sums, counts) - truth) / unit
        return float(np.average(np.square(errors).sum(axis=1), weights=weights))

    rest = max(min(_TRUSTS, key=error) - _REMEMBERED, 0) / (1 - _REMEMBERED)
    seen = len(np.unique(sets[held]))
    return float(rest * seen / (seen + _PRIOR_SETS))


def _pulled(trust: float, results: Floats, sums: Floats, counts: Ints) -> Floats:
    """A mean in which the result counts for 1 - `trust`, and each copy's label for `trust`."""
    mean = ((1 - trust) * results + trust * sums) / (1 - trust + trust * counts[:, None])
    return np.where(counts[:, None] > 0, mean, results)


def _columns(y: Labels, results: Floats) -> Floats:
    width = results.shape[1]
    return np.asarray(y[:, None] if width == 1 else y[:, None] == np.arange(width), float)
