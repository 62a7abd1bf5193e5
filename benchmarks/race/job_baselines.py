"""What a practised person would write in a few lines for each job of jobs.py."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

QUIET = {"n_jobs": 1, "verbose": -1, "random_state": 0}


def reviews(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame) -> np.ndarray:
    """TF-IDF of words and character pieces, with logistic regression."""
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, pieces), LogisticRegression(C=3, max_iter=1000))
    return model.fit(train["review"], y).predict(test["review"])


def cars(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame) -> np.ndarray:
    """LightGBM on the log price, with parsed units and the make and model from the name."""
    both = pd.concat([train, test], ignore_index=True)
    for column in ("mileage", "engine", "max_power", "torque"):
        both[column] = both[column].str.extract(r"(\d+\.?\d*)")[0].astype(float)
    words = both.pop("name").str.split()
    both["make"], both["model"] = words.str[0], words.str[1]
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    model = LGBMRegressor(n_estimators=600, learning_rate=0.03, min_child_samples=5, **QUIET)
    return np.exp(model.fit(both[: len(y)], np.log(y)).predict(both[len(y) :]))


def bike(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame) -> np.ndarray:
    """LightGBM with the Poisson loss."""
    model = LGBMRegressor(objective="poisson", n_estimators=600, learning_rate=0.05, **QUIET)
    return model.fit(train.drop(columns="ts"), y).predict(test.drop(columns="ts"))


def caravan(train: pd.DataFrame, y: pd.Series, test: pd.DataFrame) -> np.ndarray:
    """A small LightGBM."""
    model = LGBMClassifier(n_estimators=200, learning_rate=0.02, num_leaves=6, **QUIET)
    return model.fit(train.drop(columns="id"), y).predict_proba(test.drop(columns="id"))[:, 1]


BASELINES = {baseline.__name__: baseline for baseline in (reviews, cars, bike, caravan)}
