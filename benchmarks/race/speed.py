"""Time `--quick` and AutoGluon in turn, on the models that race.py has saved.

    python benchmarks/race/speed.py OUT --autogluon PYTHON

Each figure is rows a CPU second on one thread, in the best of a few rounds.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from rival import ONE_THREAD, autogluon

os.environ.update(ONE_THREAD)

import pandas as pd
from report import geometric
from splits import TARGET
from stopwatch import time_prediction

from tabthink import load

ROUNDS = 2


def rates(folder: Path, rival: Callable[[dict], None], result: Path) -> pd.Series:
    model = load(folder / "default").set_params(n_jobs=1, quick=True)
    test, rounds = pd.read_csv(folder / "test.csv").drop(columns=TARGET), []
    for _ in range(ROUNDS):
        rival({"model": folder / "autogluon", "test": folder / "test.csv", "result": result})
        timings = {"autogluon": json.loads(result.read_text())}
        timings["quick"] = time_prediction(model.predict, test)
        rounds.append({name: t["predict_rows"] / t["predict_cpu"] for name, t in timings.items()})
    return pd.DataFrame(rounds).max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--autogluon", type=Path, required=True, metavar="PYTHON")
    arguments = parser.parse_args()
    folders = sorted(path.parent for path in arguments.out.glob("*/default.json"))
    with autogluon(arguments.autogluon) as rival, tempfile.TemporaryDirectory() as scratch:
        found = {each.name: rates(each, rival, Path(scratch, "result.json")) for each in folders}
    table = pd.DataFrame(found).T
    table.loc["geometric mean"] = table.apply(geometric)
    print(table.round().astype(int).assign(ratio=(table.quick / table.autogluon).round(2)))


if __name__ == "__main__":
    main()
