"""Set this code's race against that of an earlier release: scores, speed, one row and start-up.

    python benchmarks/race/against_release.py OUT EARLIER_OUT EARLIER_CODE

EARLIER_CODE is a folder that holds that release as `tabthink`, and EARLIER_OUT is what its race.py
wrote. Both are timed now, in turn, in CPU seconds on one thread: each set's better of two
rounds, and their geometric mean.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from report import geometric, read
from rival import ONE_THREAD

ROUNDS = 2
TIMING = """
import json, sys, time, pandas as pd, tabthink
def seconds(model, batches):
    model.predict(batches[0][:2])
    started = time.process_time()
    for rows in batches:
        model.predict(rows)
    return (time.process_time() - started) / len(batches)
for folder in sys.argv[1:]:
    model = tabthink.load(folder + "/default").set_params(n_jobs=1)
    test = pd.read_csv(folder + "/test.csv").drop(columns="target")
    many = test.sample(10_000, replace=True, random_state=0)
    ones = [test[row : row + 1] for row in range(10)]
    found = {"10,000 rows": seconds(model, [many]), "one row": seconds(model, ones)}
    if hasattr(model, "quick"):
        found["one row, quick"] = seconds(model.set_params(quick=True), ones)
    print(json.dumps(found))
"""


def timed(folders: list[Path], environment: dict[str, str]) -> pd.DataFrame:
    """A row for each folder. The command is timed on every fourth."""
    with tempfile.TemporaryDirectory() as scratch:
        places = {"env": environment, "cwd": scratch, "capture_output": True, "check": True}
        lines = subprocess.run([sys.executable, "-c", TIMING, *folders], **places).stdout
        seconds = pd.DataFrame(map(json.loads, lines.splitlines()), folders)
        for folder in folders[::4]:
            pd.read_csv(folder / "test.csv")[:100].to_csv(Path(scratch, "few.csv"), index=False)
            predict = [sys.executable, "-m", "tabthink.cli", "predict", folder / "default"]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([*predict, "few.csv", "--out", "out.csv"], **places)
            spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            seconds.loc[folder, "the command, 100 rows"] = spent
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("out", "earlier_out", "earlier_code"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    arguments = parser.parse_args()
    now, then = read(arguments.out, "default").align(
        read(arguments.earlier_out, "default"), "inner"
    )
    names = ["-".join(split) for split in now.index]
    labels = (pd.read_csv(arguments.out / name / "test.csv")["target"] for name in names)
    regression = np.array([pd.api.types.is_numeric_dtype(each) for each in labels])
    print(
        f"{len(names)} splits. Accuracy {100 * (now.score - then.score)[~regression].mean():+.2f} "
        f"points, RMSE {geometric((now.score / then.score)[regression]) - 1:+.2%}, fit time "
        f"{now.fit_cpu.sum() / then.fit_cpu.sum():.2f} times."
    )
    environment = os.environ | ONE_THREAD
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    earlier = environment | {"PYTHONPATH": str(arguments.earlier_code)}
    sides = {"earlier": (arguments.earlier_out, earlier), "now": (arguments.out, environment)}
    rounds = {side: [] for side in sides}
    for _ in range(ROUNDS):
        for side, (out, own) in sides.items():
            rounds[side].append(timed([out / name for name in names], own))
    least = {side: pd.concat(each).groupby(level=0).min() for side, each in rounds.items()}
    table = pd.DataFrame({side: seconds.apply(geometric) for side, seconds in least.items()})
    table.loc["one row, quick", "earlier"] = table.loc["one row", "earlier"]
    print(table.assign(ratio=table.now / table.earlier).round(3))


if __name__ == "__main__":
    main()
