"""AutoGluon, in a process of its own environment, as the race sees it."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from splits import Split

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
ONE_THREAD["POLARS_MAX_THREADS"] = "1"


@contextmanager
def autogluon(python: Path) -> Iterator[Callable[["Split", Path], None]]:
    """Yield a function that races AutoGluon on a split and writes the result to a file."""
    command = [str(python), str(Path(__file__).with_name("autogluon_worker.py"))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | ONE_THREAD, **pipes) as worker:

        def race(split: "Split", result: Path) -> None:
            job = {"task": split.task, "train": split.train, "test": split.test, "result": result}
            print(json.dumps(job, default=str), file=worker.stdin, flush=True)
            if "done\n" not in worker.stdout:
                raise RuntimeError(f"AutoGluon stopped on {split.name}; its error is above.")

        yield race
