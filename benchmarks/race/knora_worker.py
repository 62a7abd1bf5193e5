"""DESlib's KNORA on a pool's stored predictions. It runs in DESlib's own environment.

The argument is an .npz file from judge.py; the accuracies go to stdout as JSON.
"""

import json
import sys

import numpy as np
from deslib.des import KNORAE, KNORAU
from sklearn.base import BaseEstimator, ClassifierMixin

# A row's number rides in a last feature, too small to move any distance.
TINY = 2.0**-60


class Stored(ClassifierMixin, BaseEstimator):
    """A model that answers from a table."""

    def __init__(self, probabilities):
        self.probabilities = probabilities
        self.classes_ = np.arange(probabilities.shape[1])

    def fit(self, rows, y):
        return self

    def predict_proba(self, rows):
        return self.probabilities[np.rint(rows[:, -1] / TINY).astype(int)]

    def predict(self, rows):
        return self.predict_proba(rows).argmax(axis=1)


if __name__ == "__main__":
    data = np.load(sys.argv[1])
    y, known = data["y"], int(data["known"])
    rows = np.column_stack([data["rows"], np.arange(len(y)) * TINY])
    pool = [Stored(model) for model in data["pool"].swapaxes(0, 1)]
    scores = {}
    for name, method in {"knora_u": KNORAU, "knora_e": KNORAE}.items():
        selector = method(pool).fit(rows[:known], y[:known])
        scores[name] = float(np.mean(selector.predict(rows[known:]) == y[known:]))
    print(json.dumps(scores))
