import numpy as np
import pytest

from tabthink.store.base.arrays import Features
from tabthink.tools.drift import Drift, Repeats, TrainingBins
from tabthink.tools.giveaways import find_giveaways
from tabthink.tools.neighbors.space import fit_space


def sample(rows, seed):
    rng = np.random.default_rng(seed)
    return Features(
        rng.normal(size=(rows, 20)), rng.integers(2, 40, (rows, 5), np.int32), (40,) * 5
    )


@pytest.mark.parametrize("rows", [30, 100, 5000])
def test_rows_like_the_training_rows_have_not_drifted(rows):
    for seed in range(1, 21):
        drift = Drift(TrainingBins.of(sample(300, 0)))
        drift.add(sample(rows, seed))
        assert drift.shifted() == {}


def test_a_shift_new_gaps_and_a_new_category_are_drift():
    drift, new = Drift(TrainingBins.of(sample(1000, 0))), sample(500, 1)
    new.numeric[:, 3] += 0.7
    new.numeric[:100, 7] = np.nan
    new.categorical[:400, 1] = 1
    drift.add(new)
    assert set(drift.shifted()) == {3, 7, 21}


def test_training_rows_are_counted_among_new_ones():
    repeats = Repeats(sample(300, 0), None)
    repeats.add(Features.concat([sample(100, 1), sample(300, 0).take(slice(7))]), None)
    assert repeats.count() == 7


def test_rows_that_repeat_by_nature_are_not_called_training_rows():
    def coarse(seed):
        codes = np.random.default_rng(seed).integers(2, 6, (1000, 5), np.int32)
        return Features(np.empty((1000, 0)), codes, (6,) * 5)

    repeats = Repeats(coarse(0), None)
    repeats.add(coarse(1), None)
    assert repeats.count() == 0


def test_only_a_feature_that_settles_the_label_gives_it_away():
    features = sample(400, 0)
    features.numeric[:, 5] = 1  # Constant, while the rows below are sorted by label.
    features = features.take(np.argsort(features.numeric[:, 2]))
    y = (features.numeric[:, 2] > 0.3).astype(int)
    features.numeric[:, 4] += 2 * y
    features.categorical[:, 0] = 2 + y
    assert find_giveaways(features, y, "classification") == [2, 20]
    assert find_giveaways(features, 3 * features.numeric[:, 9], "regression") == [9]


@pytest.mark.parametrize("usual", [0, 1])
def test_a_rare_flag_drifts_and_informs_whichever_way_it_is_coded(usual):
    before, after = sample(2000, 0), sample(200, 1)
    rare = np.arange(2000) % 25 == 0
    before.numeric[:, 0], after.numeric[:, 0] = np.where(rare, 1 - usual, usual), 1 - usual
    drift = Drift(TrainingBins.of(before))
    drift.add(after)
    assert set(drift.shifted()) == {0}
    assert fit_space(before, rare, "classification", "manhattan", 0).weights[0] == 1
