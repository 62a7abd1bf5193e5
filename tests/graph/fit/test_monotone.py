import numpy as np
import pytest

from support.llm_server import LLMServer
from support.tables import CHEAP, customers, tabthink
from tabthink import InputError, TabThinkClassifier, TabThinkRegressor, load

BOOSTERS = "lightgbm,xgboost,catboost"


def steps(predict, rows, column):
    """How each row's result changes from one value of the column to the next."""
    grid = np.linspace(-3, 3, 40)
    swept = rows.loc[rows.index.repeat(len(grid))].assign(**{column: np.tile(grid, len(rows))})
    return np.diff(predict(swept).reshape(len(rows), -1), axis=1)


def wavy():
    """The label truly rises and falls with `usage`, so only a constraint keeps it one way."""
    rows = customers(400)
    score = np.sin(3 * rows["usage"]) + rows["usage"] / 2 - rows["noise"] + (rows["plan"] > "m")
    return rows[["plan", "usage", "age", "noise"]], score


@pytest.mark.parametrize("rare", ["a", "z"])
@pytest.mark.filterwarnings("ignore:.*(quick|drifted)")
def test_the_positive_class_follows_each_direction(rare):
    X, score = wavy()
    monotone = {"usage": "up", "noise": "down"}
    model = TabThinkClassifier("fast", metric="f1", monotone=monotone, quick=True, n_jobs=1)
    model.fit(X, np.where(score > 1.5, rare, "m")).save("model")
    assert load("model").monotone == monotone
    assert model.model_.card.names == ["xgboost", "catboost"]

    def chance(rows):
        return model.predict_proba(rows)[:, list(model.classes_).index(rare)]

    up, down = (steps(chance, X[:30], name) for name in monotone)
    assert up.min() > -1e-12 < 0.01 < up.max()
    assert down.max() < 1e-12 > -0.01 > down.min()
    with LLMServer(str) as server, pytest.raises(InputError, match="an LLM's vote would break"):
        model.set_params(llm=server.llm()).predict(X)


@pytest.mark.filterwarnings("ignore:.*drifted")
def test_a_skewed_value_keeps_its_direction_where_a_free_model_does_not():
    X, score = wavy()
    free = TabThinkRegressor("fast", models="lightgbm", n_jobs=1).fit(X, np.exp(score))
    held = TabThinkRegressor("fast", models=BOOSTERS, monotone={"usage": "up"}, n_jobs=1)
    assert steps(free.predict, X[:30], "usage").min() < -0.1
    assert steps(held.fit(X, np.exp(score)).predict, X[:30], "usage").min() > -1e-12
    assert held.model_.card.names == BOOSTERS.split(",")
    assert held.reasons(X[:1]).equals(held.reasons(X[:20])[:1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("churn --monotone usage", "up or down, as in income=up. Got 'usage'"),
        ("churn --monotone usag=up", "Did you mean 'usage'"),
        ("churn --monotone plan=up", "'plan' was read as category"),
        ("churn --monotone usage=up --monotone Usage=down", "both directions"),
        ("plan --monotone usage=up", "has 3 classes"),
        ("churn --monotone usage=up", "Take knn out of --models"),
    ],
)
def test_a_direction_that_cannot_hold_is_refused(options, message):
    customers(60).to_csv("t.csv", index=False)
    done = tabthink("fit", "t.csv", "--out", "m", *CHEAP, "--target", *options.split(), status=2)
    assert message in " ".join(done.err.split())
