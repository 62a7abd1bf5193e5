"""Labels that only a copy can foretell: they are noise, and every other row is there twice."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from tabthink import TabThinkClassifier

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.normal(size=(300, 4)), columns=list("abcd"))
LABELS = RANDOM.integers(2, size=300)
PLACES = np.r_[0:300, 0:150]


def fitted(groups=None, **settings):
    model = TabThinkClassifier("fast", models=["linear", "knn"], n_jobs=1, **settings)
    return model.fit(ROWS.iloc[PLACES], LABELS[PLACES], groups=groups)


@pytest.fixture(scope="module")
def model():
    return fitted()


def test_a_copy_takes_its_label_and_validation_stays_that_of_unseen_rows(model):
    assert (model.predict(ROWS) == LABELS).all()
    assert (model.predict(ROWS + 0.01) == LABELS).mean() < 0.9
    assert model.model_.card.validation_score < 0.6
    assert model.evaluate().scores["tabthink"] < 0.6


def test_a_copy_is_heeded_though_the_models_miss_it_and_outliers_are_dropped(model):
    card = model.model_.card
    strict = card.strengths.model_copy(update={"discount": 1.0})
    changed = replace(model.model_, card=card.model_copy(update={"strengths": strict}))
    assert (clone(model)._adopt(changed, model.classes_).predict(ROWS) == LABELS).all()


def test_the_quick_path_leaves_a_copy_to_the_four_steps(model):
    quick = clone(model).set_params(quick=True)._adopt(model.model_, model.classes_)
    results = quick.run(pd.concat([ROWS, ROWS + 0.01], ignore_index=True), "run")
    deciders = results.sql("select decided_by from results order by row")["decided_by"]
    assert set(deciders[:300]) == {"statistical"}
    assert "quick" in set(deciders[300:])


@pytest.mark.parametrize("settings", [{"groups": PLACES}, {"distance": "cosine"}])
def test_no_trust_is_learned_within_groups_or_by_cosine(settings):
    assert fitted(**settings).model_.card.strengths.copy_trust == 0
