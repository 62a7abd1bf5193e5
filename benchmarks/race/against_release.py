"""Set this code's race against that of an earlier release: scores, speed, one row and start-up.

    python benchmarks/race/against_release.py OUT EARLIER_OUT EARLIER_CODE

EARLIER_CODE is a folder that holds that release as `tabthink`, and EARLIER_OUT is what its race.py
wrote. Both are timed now, in turn, in CPU seconds on one thread.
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

TIMING = """
import json, sys, time, pandas as pd, tabthink
def seconds(model, rows, times):
    model.predict(rows[:2])
    started = time.process_time()
    for _ in range(times):
        model.predict(rows)
    return (time.process_time() - started) / times
for folder in sys.argv[1:]:
    model = tabthink.load(folder + "/default").set_params(n_jobs=1)
    test = pd.read_csv(folder + "/test.csv").drop(columns="target")
    many = test.sample(10_000, replace=True, random_state=0)
    found = {"10,000 rows": seconds(model, many, 1), "one row": seconds(model, test[:1], 4)}
    if hasattr(model, "quick"):
        found["one row, quick"] = seconds(model.set_params(quick=True), test[:1], 4)
    print(json.dumps(found))
"""


def timed(folders: list[Path], environment: dict[str, str]) -> pd.Series:
    command = [sys.executable, "-c", TIMING, *folders]
    with tempfile.TemporaryDirectory() as scratch:
        places = {"env": environment, "cwd": scratch, "stdout": subprocess.PIPE, "check": True}
        lines = subprocess.run(command, **places).stdout.splitlines()
        seconds = pd.DataFrame(map(json.loads, lines)).apply(geometric)
        pd.read_csv(folders[0] / "test.csv")[:100].to_csv(Path(scratch, "small.csv"), index=False)
        predict = [sys.executable, "-m", "tabthink.cli", "predict", folders[0] / "default"]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([*predict, "small.csv", "--out", "out.csv"], **places)
    seconds["the command, 100 rows"] = (
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    )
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
    earlier = environment | {"PYTHONPATH": str(arguments.earlier_code)}
    table = pd.DataFrame(
        {
            "earlier": timed([arguments.earlier_out / name for name in names], earlier),
            "now": timed([arguments.out / name for name in names], environment),
        }
    )
    table.loc["one row, quick", "earlier"] = table.loc["one row", "earlier"]
    print(table.assign(ratio=table.now / table.earlier).round(3))


if __name__ == "__main__":
    main()
