"""How `fit` and `predict` grow with rows and cores, as ratios within one run of the command line.

python benchmarks/scale.py WORK_FOLDER [predict] [fit] [cores] [busy] [text]
"""

import argparse
import contextlib
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from tabthink.graph.fit.model import load_model


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.0f} CPU s), {self.gigabytes:.2f} GB"


def table(folder, rows, seed=0):
    """A CSV of 20 numeric columns, and a label that depends on eight of them."""
    path = folder / f"rows-{rows}-{seed}.csv"
    if not path.exists():
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(rows, 20)).round(4)
        score = (
            x[:, :4].sum(axis=1) + 2 * x[:, 4] * x[:, 5] + 2 * np.sin(2 * x[:, 6]) + x[:, 7] ** 2
        )
        label = np.where(score + rng.normal(size=rows) > 1, "yes", "no")
        pl.DataFrame(x, orient="row").with_columns(label=label).write_csv(path)
    return path


def measure(*arguments):
    """Run a command. Its memory is the peak of the sum over it and its workers."""
    command = [sys.executable, "-m", "tabthink.cli", *map(str, arguments)]
    start, peak, cpu = time.perf_counter(), 0, {}
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"Failed: {' '.join(command)}")
    return Cost(time.perf_counter() - start, sum(cpu.values()), peak / 1e9)


def fit(folder, rows, *options, preset="fast"):
    target = ("--target", "label", "--out", folder / "model")
    return measure("fit", table(folder, rows), *target, "--preset", preset, *options)


def compare(what, small, large):
    print(f"{what}: {small}; {large}")
    print(
        f"  time x{large.seconds / small.seconds:.2f}, "
        f"CPU time x{large.cpu_seconds / small.cpu_seconds:.2f}, "
        f"memory x{large.gigabytes / small.gigabytes:.2f}",
        flush=True,
    )


def predict_growth(folder):
    fit(folder, 20_000)
    costs, runs = [], folder / f"runs-{time.time_ns()}"
    for rows in (100_000, 1_000_000):
        out = ("--out", folder / "out.csv", "--run", runs / str(rows))
        costs.append(measure("predict", folder / "model", table(folder, rows, 1), *out))
    compare("predict 100,000 and 1,000,000 rows", *costs)
    size = sum(path.stat().st_size for path in (runs / str(rows) / "parts").iterdir())
    print(f"  {rows / costs[-1].seconds:,.0f} rows a second, {size / rows:.0f} bytes a row")


def fit_growth(folder):
    compare("fit 50,000 and 500,000 rows", fit(folder, 50_000), fit(folder, 500_000))


def text(folder, rows=200_000, words=80):
    """Texts of 80 words on average, drawn by Zipf's law from 50,000. Some words carry the label."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (50_000, 8), np.uint8)
    lexicon = pl.Series([bytes(word[: rng.integers(3, 9)]).decode() for word in letters])
    shares = 1 / np.arange(1, len(lexicon) + 1)
    drawn = rng.choice(len(lexicon), rows * words, p=shares / shares.sum())
    row = np.sort(rng.integers(rows, size=len(drawn)))
    moods = rng.normal(size=len(lexicon)) * (rng.random(len(lexicon)) < 0.1)
    cells = pl.DataFrame({"row": row, "text": lexicon.gather(drawn), "mood": moods[drawn]})
    texts = cells.group_by("row", maintain_order=True).agg(
        pl.col("text").str.join(" "), pl.col("mood").sum()
    )
    fifths = (pl.col("mood").rank("ordinal") - 1) * 5 // pl.len()
    texts.select("text", label=fifths).write_csv(folder / "text.csv")
    del cells, texts, drawn, row
    cost = measure(
        "fit",
        folder / "text.csv",
        "--target",
        "label",
        "--out",
        folder / "model",
        "--preset",
        "fast",
        "--jobs",
        1,
    )
    print(f"fit {rows:,} texts of {words} words: {cost}")


def cores(folder):
    """Cores that share hardware slow each other, which shows in the models' own CPU time."""
    costs, training = [], []
    for jobs in (1, 2):
        costs.append(fit(folder, 10_000, "--jobs", jobs, preset="default"))
        training.append(sum(each.seconds for each in load_model(folder / "model").card.members))
    one, two = costs
    print(
        f"fit on one core: {one}; on two: {two}; x{one.seconds / two.seconds:.2f} as fast\n"
        f"  the same training took {training[0]:.0f} and {training[1]:.0f} CPU s, "
        f"so this machine allows at most x{2 * training[0] / training[1]:.2f}"
    )


def busy(folder):
    two = fit(folder, 10_000, "--jobs", 2, preset="default")
    neighbor = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        compare(
            "alone and beside a busy process",
            two,
            fit(folder, 10_000, "--jobs", 2, preset="default"),
        )
    finally:
        neighbor.kill()


if __name__ == "__main__":
    parts = {
        "predict": predict_growth,
        "fit": fit_growth,
        "cores": cores,
        "busy": busy,
        "text": text,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        parts[part](options.folder)
