"""Flip 5% of the labels, fit, and count how many of `suspects` and of cleanlab's issues are flips.

    python benchmarks/suspects.py DATA --cleanlab PYTHON

PYTHON has cleanlab. It is given the same held-out probabilities, so only the two rules differ.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tabthink import TabThinkClassifier

SETS = ("baseball", "dis", "page-blocks", "segment", "sylvine", "website_phishing", "yeast")
MOST_ROWS = 2000
CLEANLAB = """
import sys, numpy as np
from cleanlab.filter import find_label_issues
for path in sys.argv[1:]:
    given = np.load(path)
    options = {"return_indices_ranked_by": "self_confidence", "n_jobs": 1}
    np.save(path + ".npy", find_label_issues(given["labels"], given["probabilities"], **options))
"""


def trial(path: Path, kept: Path) -> tuple[np.ndarray, np.ndarray]:
    """Which rows were flipped, and our suspects."""
    rng, table = np.random.default_rng(0), pd.read_csv(path)
    table = table.sample(min(len(table), MOST_ROWS), random_state=0).reset_index(drop=True)
    truth = pd.factorize(table.pop("target"), sort=True)[0]
    classes, flipped = truth.max() + 1, rng.random(len(truth)) < 0.05
    labels = (truth + flipped * rng.integers(1, classes, len(truth))) % classes
    model = TabThinkClassifier("fast", n_jobs=1).fit(table, labels)
    held_out, weights = model.model_.training.held_out, model.model_.card.strengths.weights
    np.savez(kept, labels=labels, probabilities=np.einsum("nmc,m->nc", held_out, weights))
    return flipped, model.suspects()["row"].to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cleanlab", required=True, metavar="PYTHON")
    arguments, figures = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        files = {name: Path(scratch, f"{name}.npz") for name in SETS}
        ours = {n: trial(arguments.data / "tabular" / f"{n}.csv", files[n]) for n in SETS}
        subprocess.run([arguments.cleanlab, "-c", CLEANLAB, *files.values()], check=True)
        for name, (flipped, listed) in ours.items():
            theirs = np.load(f"{files[name]}.npy")
            same = min(len(listed), len(theirs))
            figures[name] = {
                (figure, system): value
                for system, rows in (("tabthink", listed), ("cleanlab", theirs))
                for figure, value in (
                    ("precision", flipped[rows].mean()),
                    ("recall", flipped[rows].sum() / flipped.sum()),
                    ("precision at equal length", flipped[rows[:same]].mean()),
                )
            }
    table = pd.DataFrame(figures).T.sort_index(axis=1)
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
