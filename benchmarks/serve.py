"""How many single records `tabthink serve` answers a second, for one client and for many.

    python benchmarks/serve.py MODEL DATA.csv

The two are timed in turns on one server. Every reply is compared with `tabthink predict`'s row.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from statistics import median

import polars as pl
import psutil
from aiohttp import ClientSession

COMMAND = [sys.executable, "-m", "tabthink.cli"]


def batch_results(model: str, data: str) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "predictions.parquet")
        words = ["predict", model, data, "--out", out, "--run", Path(folder, "run")]
        subprocess.run([*COMMAND, *words], check=True, capture_output=True)
        return pl.read_parquet(out).drop("row").to_dicts()


def distance(served: dict, written: dict) -> float:
    """The largest difference of a number, relative if that is above 1. All else must be equal."""
    gaps = [0.0]
    for name, value in written.items():
        if isinstance(value, float):
            gaps.append(abs(served[name] - value) / max(abs(value), 1))
        elif str(served[name]) != str(value):
            raise SystemExit(f"{name} is {served[name]!r}, and the command wrote {value!r}.")
    return max(gaps)


async def load(address: str, clients: int, seconds: float, bodies, replies: list) -> list[float]:
    """Each request's seconds. A client sends its next when it has a reply."""
    waits, end = [], time.perf_counter() + seconds

    async def client(session: ClientSession) -> None:
        while (start := time.perf_counter()) < end:
            row, body = next(bodies)
            async with session.post("/predict", data=body) as reply:
                replies.append((row, await reply.read()))
            waits.append(time.perf_counter() - start)

    async with ClientSession(address, raise_for_status=True) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    return waits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    written, replies = batch_results(options.model, options.data), []
    records = pl.read_csv(options.data, infer_schema_length=None).to_dicts()
    bodies = cycle(enumerate(json.dumps([record]) for record in records))
    found = {1: [], options.clients: []}
    words = [*COMMAND, "serve", options.model, "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, process = server.stdout.readline().split()[-1], psutil.Process(server.pid)
            asyncio.run(load(address, options.clients, 1, bodies, replies))
            for clients in list(found) * options.rounds:
                began, used = time.perf_counter(), sum(process.cpu_times()[:2])
                waits = asyncio.run(load(address, clients, options.seconds, bodies, replies))
                wall, cpu = time.perf_counter() - began, sum(process.cpu_times()[:2]) - used
                found[clients].append((len(waits) / wall, median(waits), cpu / len(waits)))
        finally:
            server.terminate()
    one, many = ([median(each) for each in zip(*rounds, strict=True)] for rounds in found.values())
    for clients, (rate, wait, cpu) in zip(found, (one, many), strict=True):
        print(
            f"{clients:3} clients: {rate:6.0f} records a second, median wait {wait * 1000:.0f} ms, "
            f"server CPU {cpu * 1000:.2f} ms a record"
        )
    print(f"Ratio of the rates {many[0] / one[0]:.1f}, and of the CPU {one[2] / many[2]:.1f}")
    worst = max(distance(json.loads(reply)[0], written[row]) for row, reply in replies)
    print(f"{len(replies):,} replies; largest difference from `predict` {worst:.1g}")


if __name__ == "__main__":
    main()
