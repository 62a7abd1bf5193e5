"""Small tables with a planted signal, and the command line run in this process."""

import contextlib
import io
import json
import sys
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pandas as pd

from tabthink import cli

# The cheapest pool that still disagrees with itself, and has SHAP contributions.
CHEAP = ("--preset", "fast", "--models", "lightgbm,knn", "--jobs", "1")


def customers(rows=300, seed=0):
    """`churn` follows `plan` and `usage`, `spend` is a numeric target, and `noise` is just that."""
    rng = np.random.default_rng(seed)
    plan = rng.choice(["monthly", "yearly", "lifetime"], rows)
    usage, age = rng.normal(size=rows).round(4), rng.integers(18, 80, rows).astype(float)
    score = 2.5 * (plan == "monthly") - usage - 1 + rng.normal(scale=0.7, size=rows)
    age[rng.random(rows) < 0.1] = np.nan
    return pd.DataFrame(
        {
            "key": [f"c{seed}-{number}" for number in range(rows)],
            "plan": plan,
            "usage": usage,
            "age": age,
            "noise": rng.normal(size=rows).round(4),
            "churn": np.where(score > 0, "yes", "no"),
            "spend": (100 + 10 * score).round(2),
        }
    )


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def tabthink(*arguments, status=0):
    """Run a command, and assert its exit status."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["tabthink", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as exit:
            code = exit.code or 0
    assert code == status, err.getvalue()
    return Outcome(code, out.getvalue(), err.getvalue())


def fitted(folder, target="churn", *options, rows=300):
    """Write train.csv and new.csv into `folder`, and fit `folder`/model on the first."""
    other = "spend" if target == "churn" else "churn"
    customers(rows).drop(columns=other).to_csv(folder / "train.csv", index=False)
    customers(120, seed=1).drop(columns=other).to_csv(folder / "new.csv", index=False)
    out = ("--out", folder / "model")
    tabthink("fit", folder / "train.csv", "--target", target, "--id", "key", *out, *CHEAP, *options)
    return folder / "model"
