"""CPU and wall time of a block, measured the same way for both systems."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


@contextmanager
def timed(record: dict, name: str) -> Iterator[None]:
    """Record the seconds taken as `<name>_cpu` (children included) and `<name>_wall`."""
    cpu, wall = _cpu_seconds(), time.perf_counter()
    yield
    record[f"{name}_cpu"] = _cpu_seconds() - cpu
    record[f"{name}_wall"] = time.perf_counter() - wall
