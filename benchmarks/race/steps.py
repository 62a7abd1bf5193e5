"""On the race's test rows: what steps 2 to 4 add, the intervals' worth, and the quick path's cost.

    python benchmarks/race/steps.py OUT

OUT is the folder of race.py, whose saved `default` models are used as they are.
"""

import argparse
import os
from pathlib import Path

from rival import ONE_THREAD

os.environ.update(ONE_THREAD)

import numpy as np
import pandas as pd
from splits import TARGET

from tabthink import load
from tabthink.graph.fit.held_out import held_out_rows
from tabthink.store.schema.schema import encode
from tabthink.store.tables.source import open_table
from tabthink.tools.metrics import accuracy, log_loss, rmse

LEVEL = 0.9


def changes(name: str, y: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> dict[str, float]:
    if ours.shape[1] == 1:
        return {f"{name}: RMSE, %": 100 * (rmse(y, ours) / rmse(y, theirs) - 1)}
    return {
        f"{name}: accuracy, points": 100 * (accuracy(y, ours) - accuracy(y, theirs)),
        f"{name}: log loss, %": 100 * (log_loss(y, ours) / log_loss(y, theirs) - 1),
    }


def interval_score(y: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    missed = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return float(np.mean(high - low + 2 / (1 - LEVEL) * missed))


def measure(folder: Path) -> dict[str, float]:
    model, test = load(folder / "default").set_params(n_jobs=1), pd.read_csv(folder / "test.csv")
    truth, card = test.pop(TARGET).to_numpy(), model.model_.card
    classifying = card.width > 1
    y = pd.Index(model.classes_).get_indexer(truth) if classifying else truth

    def results(rows: pd.DataFrame) -> np.ndarray:
        return model.predict_proba(rows) if classifying else model.predict(rows)[:, None]

    pool = model.model_.pool.predict(encode(open_table(test).read(), card.features))
    full, step_1 = results(test), np.einsum("nmc,m->nc", pool, card.strengths.weights)
    figures = changes("steps 2 to 4", y, full, step_1)
    figures["step 4 is learned"] = card.strengths.correction is not None

    found = model.predict_interval(test, LEVEL)
    if classifying:
        held = [label in each for label, each in zip(truth, found["plausible"], strict=True)]
        figures["sets: coverage, %"] = 100 * np.mean(held)
    else:
        rows = held_out_rows(model.model_)
        half = np.quantile(np.abs(rows.y - rows.cross_fit(card.scoring)[:, 0]), LEVEL)
        constant = interval_score(y, full[:, 0] - half, full[:, 0] + half)
        low, high = found["low"].to_numpy(), found["high"].to_numpy()
        figures["intervals: coverage, %"] = 100 * np.mean((low <= y) & (y <= high))
        figures["intervals: score against one width, %"] = 100 * (
            interval_score(y, low, high) / constant - 1
        )

    model.set_params(quick=True)
    return figures | changes("quick", y, results(test), full)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    raced = sorted(parser.parse_args().out.glob("*/default.json"))
    table = pd.DataFrame({path.parent.name: measure(path.parent) for path in raced}).T.astype(float)
    means = table.mean()
    print(table.round(2).to_csv(), f"Means over {len(table)} splits:", means.round(2), sep="\n")


if __name__ == "__main__":
    main()
