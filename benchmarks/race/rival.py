"""AutoGluon, in a process of its own environment, as the race sees it."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
ONE_THREAD["POLARS_MAX_THREADS"] = "1"


@contextmanager
def autogluon(python: Path) -> Iterator[Callable[[dict], None]]:
    """Yield a function that has autogluon_worker.py run a job."""
    command = [str(python), str(Path(__file__).with_name("autogluon_worker.py"))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | ONE_THREAD, **pipes) as worker:

        def race(job: dict) -> None:
            print(json.dumps(job, default=str), file=worker.stdin, flush=True)
            if "done\n" not in worker.stdout:
                raise RuntimeError(f"AutoGluon stopped on {job['result']}; its error is above.")

        yield race
