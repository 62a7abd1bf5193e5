"""Time the viewer in a real browser, on a run of a million rows and on one of a thousand.

python benchmarks/viewer.py FOLDER [--rows N]

FOLDER gets the data, a small model and both runs, and a second call reuses them.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from playwright.sync_api import sync_playwright

TABTHINK = [sys.executable, "-c", "from tabthink.cli import main; main()"]
SMALL, OPENINGS = 1000, 15
# By the browser's own clock, from the start of the navigation, which leaves out the driver's delay.
DRAWN = """(selector) => {
  const [paint] = performance.getEntriesByName("first-contentful-paint");
  const [{ domContentLoadedEventEnd: parsed }] = performance.getEntriesByType("navigation");
  const element = document.querySelector(selector);
  if (!paint || !parsed || !element) return null;
  return element.closest(".slot") ? performance.now() : Math.max(paint.startTime, parsed);
}"""


def tabthink(*arguments):
    subprocess.run([*TABTHINK, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def write_rows(path, rows):
    random = np.random.default_rng(rows)
    x = random.normal(size=(rows, 4)).round(3)
    y = np.where(x[:, 0] + x[:, 1] * x[:, 2] + random.normal(size=rows) > 0, "yes", "no")
    table = pl.DataFrame(x, list("abcd")).with_columns(y=y)
    table.with_columns(id=pl.format("{}-{}", rows, pl.int_range(rows))).write_csv(path)


def make_run(folder, rows):
    model, data, out = folder / "model", folder / f"{rows}.csv", folder / f"{rows}.parquet"
    if not model.exists():
        write_rows(folder / "train.csv", 300)
        pool = ("--preset", "fast", "--models", "lightgbm,knn", "--jobs", 1)
        tabthink("fit", folder / "train.csv", "--target", "y", "--id", "id", "--out", model, *pool)
    if not out.exists():
        write_rows(data, rows)
        tabthink("predict", model, data, "--out", out, "--run", folder / f"run-{rows}", "--jobs", 1)
    return folder / f"run-{rows}"


@contextmanager
def fresh_viewer(run):
    command = [*TABTHINK, "view", str(run), "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            report = json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")
            yield report["url"], psutil.Process(process.pid)
        finally:
            process.terminate()


def measure(page, run, rows):
    """For each page: seconds until it is drawn, and the server's CPU seconds by then."""
    with fresh_viewer(run) as (url, server):

        def visit(path, drawn):
            cpu = sum(server.cpu_times()[:2])
            page.goto(url.partition("?")[0] + path, wait_until="commit")
            milliseconds = page.wait_for_function(DRAWN, arg=drawn).json_value()
            return milliseconds / 1000, sum(server.cpu_times()[:2]) - cpu

        def visit_row(row):
            taken = visit(f"rows/{row}", "[data-step=predict] .stack")
            page.wait_for_selector("#features")
            return taken

        page.goto(url.replace("/?", "/state?"))  # So that the browser's own start is not counted.
        times = {"the last row, as the server's first page": visit_row(rows - 1)}
        later = [visit_row(row) for row in np.random.default_rng(0).integers(rows, size=OPENINGS)]
        times[f"a random row, median of {OPENINGS}"] = tuple(
            map(statistics.median, zip(*later, strict=True))
        )
        times[f"a random row, slowest of {OPENINGS}"] = max(later)
        visit_row(0)
        times["a far row with its feature values"] = visit(f"rows/{rows - 2}", "#features")
        times["the list, first time"] = visit("rows", "#list")
        times["wrong rows by probability"] = visit("rows?show=wrong&sort=-probability", "#list")
        times["the overview with its leaderboard, first time"] = visit("", "#leaderboard")
        times["the overview again"] = visit("", "#models")
        return times, server.memory_info().rss / 2**20


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    runs = {rows: make_run(given.folder, rows) for rows in (SMALL, given.rows)}
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking"]
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        ).new_page()
        page.set_default_timeout(300_000)
        (small, _), (large, memory) = (measure(page, run, rows) for rows, run in runs.items())
    print(f"| Page | {SMALL:,} rows | {given.rows:,} rows | Ratio | Server CPU |")
    print("|---|---|---|---|---|")
    for name, (seconds, cpu) in large.items():
        base = small[name][0]
        print(f"| {name} | {base:.2f} s | {seconds:.2f} s | {seconds / base:.1f} | {cpu:.2f} s |")
    print(f"The server ended with {memory:,.0f} MB. Load average: {psutil.getloadavg()[0]:.1f}.")
