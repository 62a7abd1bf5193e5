import numpy as np
import pandas as pd

from support.tables import tabthink
from tabthink import load


def test_a_mixture_that_validates_worse_than_a_member_is_not_kept():
    # Each wild model is exact but in one fold, so the other folds always trust the wrong one.
    random = np.random.default_rng(0)
    y, fold = random.normal(size=300), np.arange(300) % 3
    own = {f"wild_{n}": y + (fold == n) * 3 * random.normal(size=300) for n in range(3)}
    own["steady"] = y + 0.1 * random.normal(size=300)
    pd.DataFrame({"id": range(300), "x": random.normal(size=300), "y": y}).to_csv(
        "t.csv", index=False
    )
    pd.DataFrame({"id": range(300), "fold": fold, **own}).to_csv("own.csv", index=False)
    given = "--id", "id", "--predictions", "own.csv", "--fold-column", "fold", "--models", "none"
    report = tabthink("fit", "t.csv", "--target", "y", "--out", "model", *given, "--json").json
    steady = next(model for model in report["models"] if model["name"] == "steady")
    assert (report["lean"], steady["weight"]) == ({"model": "steady", "share": 1}, 1)
    assert report["validation_score"] == steady["validation_score"]
    assert load("model").evaluate().scores["tabthink"] == steady["validation_score"]
