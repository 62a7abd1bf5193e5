import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tabthink.tools.pool.training import folds as splits

VALUES = st.lists(st.integers(0, 12), min_size=2, max_size=80).filter(lambda v: len(set(v)) > 1)
COUNTS = st.sampled_from([1, 3, 5])


@given(VALUES, st.sampled_from([3, 5]))
def test_each_class_is_spread_evenly_over_the_folds(labels, count):
    y = np.array(labels + [0] * count)
    folds = splits.random_folds(y, True, count, seed=0)
    assert all(np.ptp(np.bincount(folds[y == c], minlength=count)) <= 1 for c in set(labels))


@given(VALUES, COUNTS)
def test_no_group_is_on_both_sides_of_a_split(values, count):
    groups = np.unique(values, return_inverse=True)[1]
    found = splits.splits_of(splits.grouped_folds(groups, count, seed=0))
    assert found
    for train, held in found:
        assert len(train) > 0
        assert not set(groups[train]) & set(groups[held])


@given(VALUES, COUNTS)
def test_in_time_every_model_is_trained_on_the_past_alone(values, count):
    times = np.array(values, float)
    folds = splits.ordered_folds(times, count)
    every = splits.splits_in_time(folds, times, gap=0, seed=0)
    assert sorted(np.concatenate([held for _, held in every])) == list(range(len(times)))
    found = [(train, held) for train, held in every if folds[held[0]] >= 0]
    assert times[found[-1][1]].max() == times.max()
    assert all(times[train].max() < times[held].min() for train, held in found)
