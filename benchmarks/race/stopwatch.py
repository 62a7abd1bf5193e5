"""CPU and wall time of a block, measured the same way for both systems."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pandas as pd

SPEED_ROWS = 10_000


def _cpu_seconds() -> float:
    return time.process_time() + sum(os.times()[2:4])


@contextmanager
def timed(record: dict, name: str) -> Iterator[None]:
    """Record the seconds taken as `<name>_cpu` (children included) and `<name>_wall`."""
    cpu, wall = _cpu_seconds(), time.perf_counter()
    yield
    record[f"{name}_cpu"] = _cpu_seconds() - cpu
    record[f"{name}_wall"] = time.perf_counter() - wall


def time_prediction(predict: Callable[[pd.DataFrame], object], test: pd.DataFrame) -> dict:
    """On rows drawn from `test`, after a first call that loads whatever is needed."""
    predict(test)
    many = test.sample(SPEED_ROWS, replace=True, random_state=0).reset_index(drop=True)
    result = {"predict_rows": SPEED_ROWS}
    with timed(result, "predict"):
        predict(many)
    return result
