"""Fit AutoGluon and tabthink's presets side by side: the same splits, one thread, set by set.

    python benchmarks/race/race.py DATA OUT --autogluon PYTHON [--confirmation]

DATA holds tabular/*.csv. PYTHON is the interpreter of an environment with
autogluon.tabular[lightgbm,catboost,xgboost,fastai]. Running it again resumes. Then run judge.py and
report.py. To race the two `best` presets, into an OUT of their own:

    race.py DATA OUT --autogluon PYTHON --presets best --rival best --time-limit 300 --largest 4
"""

import argparse
import json
import os
from contextlib import nullcontext
from pathlib import Path

from rival import ONE_THREAD, autogluon

os.environ.update(ONE_THREAD)

import numpy as np
import pandas as pd
from splits import TARGET, Split, largest, score, set_names, write_split
from stopwatch import time_prediction, timed

from tabthink import TabThinkClassifier, TabThinkRegressor


def race(split: Split, preset: str, time_limit: float | None, model_folder: Path) -> dict:
    """Fit a preset, score it on the test rows, and save it for judge.py."""
    train, test = pd.read_csv(split.train), pd.read_csv(split.test)
    y, truth = train.pop(TARGET), test.pop(TARGET).to_numpy()
    kind = TabThinkRegressor if split.task == "regression" else TabThinkClassifier
    model, result = kind(preset, time_limit=time_limit, n_jobs=1, random_state=split.seed), {}
    with timed(result, "fit"):
        model.fit(train, y)
    result["score"] = score(split.task, model.predict(test), truth)
    model.save(model_folder)
    return result | time_prediction(model.predict, test)


def warm_up() -> None:
    """Pay for imports and compilation before any timing, as AutoGluon's worker does."""
    rows = np.random.default_rng(0).normal(size=(40, 3))
    TabThinkClassifier(n_jobs=1).fit(rows, rows.sum(axis=1) > 0).predict(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--autogluon", type=Path, metavar="PYTHON", help="without it, we race alone"
    )
    parser.add_argument("--confirmation", action="store_true", help="the sets kept from tuning")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--presets", nargs="*", default=["default", "fast"])
    parser.add_argument("--rival", help="AutoGluon's preset, if not its default")
    parser.add_argument("--time-limit", type=float, help="seconds for each fit, of both systems")
    parser.add_argument("--largest", type=int, help="only so many sets of each task")
    arguments = parser.parse_args()
    warm_up()
    rivals = ["autogluon"] if arguments.autogluon else []
    names = set_names(arguments.data, confirmation=arguments.confirmation)
    if arguments.largest:
        names = largest(arguments.data, names, arguments.largest)
    effort = {"presets": arguments.rival, "time_limit": arguments.time_limit}
    with autogluon(arguments.autogluon) if rivals else nullcontext() as rival:
        for seed in arguments.seeds:
            for name in names:
                split = write_split(arguments.data, name, seed, arguments.out)
                for system in (*rivals, *arguments.presets):
                    result = split.folder / f"{system}.json"
                    if result.exists():
                        continue
                    if system == "autogluon":
                        files = {"train": split.train, "test": split.test, "result": result}
                        files["model"] = split.folder / system
                        rival({"task": split.task, "effort": effort, **files})
                    else:
                        raced = race(split, system, arguments.time_limit, split.folder / system)
                        result.write_text(json.dumps(raced))
                print(name, seed, flush=True)


if __name__ == "__main__":
    main()
