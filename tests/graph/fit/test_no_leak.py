"""Where there is nothing to learn, no score may show otherwise."""

import numpy as np
import pandas as pd
import pytest

from tabthink import TabThinkClassifier
from tabthink.graph.fit.held_out import held_out_rows


def classifier(**settings):
    return TabThinkClassifier("fast", models="lightgbm,knn", n_jobs=1, **settings)


def test_shuffled_labels_score_at_chance_through_the_whole_reasoner():
    rng = np.random.default_rng(0)
    model = classifier().fit(rng.normal(size=(3000, 3)), rng.permutation(3000) % 2).model_
    assert model.card.validation_score == pytest.approx(0.5, abs=0.035)
    held_rows, folds = held_out_rows(model), model.training.folds
    assert (folds[held_rows.cases.neighbors] == folds[held_rows.positions, None]).all()
    assert (held_rows.cases.neighbors != held_rows.positions[:, None]).all()


def test_a_label_for_each_group_scores_at_chance_only_under_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), 5)
    X = rng.normal(size=(300, 4))[groups] + rng.normal(scale=0.01, size=(1500, 4))
    y = (rng.permutation(300) % 2)[groups]
    assert classifier().fit(X, y).model_.card.validation_score > 0.85

    model = classifier().fit(X, y, groups=groups).model_
    assert model.card.validation_score == pytest.approx(0.5, abs=0.1)
    held_rows = held_out_rows(model)
    assert (groups[held_rows.cases.neighbors] != groups[held_rows.positions, None]).all()


def test_in_time_neighbors_are_earlier_rows():
    rng = np.random.default_rng(0)
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, 400), "D"))
    model = classifier().fit(rng.normal(size=(400, 3)), np.arange(400) % 2, order_by=days).model_
    held_rows = held_out_rows(model)
    rows, ranks = np.nonzero(held_rows.cases.neighbors >= 0)
    earlier = days.to_numpy()[held_rows.cases.neighbors[rows, ranks]]
    assert len(rows) > 1000
    assert (earlier < days.to_numpy()[held_rows.positions[rows]]).all()
