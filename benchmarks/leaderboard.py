"""What `evaluate` costs beside `predict` on a large file, and whether its intervals hold.

Usage: python benchmarks/leaderboard.py [--rows 500000] [--trials 1000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from tabthink.evaluation.leaderboard.bootstrap import Bootstrap, interval
from tabthink.tools.metrics import METRICS


def write_table(path: Path, rows: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 5)).round(3)
    label = np.where(x[:, 0] + x[:, 1] * x[:, 2] + random.normal(size=rows) > 0, "yes", "no")
    pl.DataFrame(x).with_columns(label=label).write_csv(path)


def measure(folder: Path, *arguments: str) -> tuple[float, float]:
    """A command's CPU seconds and peak megabytes."""
    command = [sys.executable, "-m", "tabthink.cli", *arguments, "--jobs", "1"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def cost(rows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_table(folder / "train.csv", 2_000, 0)
        pool = ("--preset", "fast", "--models", "lightgbm,catboost")
        measure(folder, "fit", "train.csv", "--target", "label", "--out", "model", *pool)
        for size in (rows // 10, rows):
            write_table(folder / "test.csv", size, 1)
            base = measure(folder, "predict", "model", "test.csv", "--out", "out.parquet")
            own = measure(folder, "evaluate", "model", "test.csv")
            print(
                f"{size:,} rows: evaluate {own[0]:.1f} s and {own[1]:.0f} MB; "
                f"{own[0] / base[0]:.2f} and {own[1] / base[1]:.2f} times predict's"
            )


def two_models(rows: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Labels, and the probabilities of a better and a worse model."""
    signal = 1.5 * random.normal(size=rows) - 1
    y = (random.random(rows) < expit(signal)).astype(int)
    chances = [expit(signal + noise * random.normal(size=rows)) for noise in (0.5, 1.0)]
    return y, *(np.column_stack([1 - chance, chance]) for chance in chances)


def coverage(trials: int, rows: int = 300) -> None:
    random = np.random.default_rng(0)
    y, better, worse = two_models(2_000_000, random)
    metrics = [metric for metric in METRICS.values() if metric.task == "classification"]
    truth = {m.name: m.score(y, better) - m.score(y, worse) for m in metrics}
    held = dict.fromkeys(truth, 0)
    for _ in range(trials):
        y, better, worse = two_models(rows, random)
        bootstrap = Bootstrap(y)
        for name, difference in truth.items():
            draws = bootstrap.scores(name, better)[1] - bootstrap.scores(name, worse)[1]
            low, high = interval(draws)
            held[name] += low <= difference <= high
    for name, count in held.items():
        print(f"{name}: the paired interval held the true difference in {count / trials:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000, help="0 skips the timing")
    parser.add_argument("--trials", type=int, default=1000, help="0 skips the intervals")
    options = parser.parse_args()
    if options.rows:
        cost(options.rows)
    if options.trials:
        coverage(options.trials)
