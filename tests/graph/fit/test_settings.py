import numpy as np
import pytest

from tabthink import InputError, TabThinkClassifier, TabThinkRegressor
from tabthink.graph.fit.settings import FitSettings


@pytest.mark.parametrize(
    ("keyword", "value", "rule"),
    [
        ("time_limit", 0, "greater than 0"),
        ("time_limit", float("nan"), "a finite number"),
        ("n_neighbors", 201, "less than or equal to 200"),
        ("n_neighbors", 2.5, "a valid integer"),
        ("preset", "quick", "'fast', 'default', 'best' or 'paper'"),
        ("agreement", 75, "less than or equal to 1"),
        ("n_jobs", 0, "-1 for every core"),
    ],
)
def test_a_python_caller_is_told_the_keyword_and_the_rule(keyword, value, rule):
    with pytest.raises(InputError, match=f"{keyword}={value!r}.*{rule}"):
        TabThinkRegressor(**{keyword: value}).fit([[1], [2]], [1, 2])


def test_numpys_numbers_become_pythons():
    assert type(FitSettings(neighbors=np.int64(3)).neighbors) is int


@pytest.mark.parametrize("kind", [TabThinkClassifier, TabThinkRegressor])
def test_the_estimators_document_every_keyword(kind):
    assert [name for name in kind().get_params() if f" {name}: " not in kind.__doc__] == []
