"""The request rate of `predict --mode steps`, as a share of the ideal: concurrency over latency.

    python benchmarks/llm_throughput.py [--concurrency 64] [--latency 0.5] [--spread 0]

The server is scripted, and runs in this process; the command runs in another. The clock runs from
the first request's arrival to the last reply, so it includes step 1, which is asked alone.
"""

import argparse
import asyncio
import gc
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.llm_project import make_project
from support.llm_reasoning import follow_model
from support.llm_server import Asked, LLMServer

TARGET = 0.95
FEWEST_REQUESTS = 3000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--latency", type=float, default=0.5, help="mean seconds for a reply")
    parser.add_argument("--spread", type=float, default=0, help="0 to 1: how far latencies vary")
    parser.add_argument("--rows", type=int, default=9000, help="rows to predict")
    parser.add_argument("--agreement", default="0.5", help="higher makes more of them hard")
    options = parser.parse_args()
    reply, draws = follow_model(), random.Random(0)
    latencies: list[float] = []
    ends: list[float] = []

    async def script(asked: Asked) -> object:
        latencies.append(options.latency * (1 + options.spread * draws.uniform(-1, 1)))
        await asyncio.sleep(latencies[-1])
        ends.append(time.monotonic())
        return reply(asked)

    with tempfile.TemporaryDirectory() as folder, LLMServer(script) as server:
        project = make_project(Path(folder), rows=3000, new_rows=options.rows)
        command = [sys.executable, "-c", "from tabthink.cli import main; main()"]
        command += project.arguments(server.llm())
        command += ["--concurrency", str(options.concurrency), "--agreement", options.agreement]
        gc.freeze()  # The server must not pause to collect what the fit left behind.
        subprocess.run(command, cwd=folder, check=True)

    requests, seconds = len(server.requests), max(ends) - server.requests[0].time
    ideal = options.concurrency * requests / sum(latencies)
    share = requests / seconds / ideal
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"\n{requests:,} requests in {seconds:.1f} s, at most {server.most_in_flight} in flight")
    print(f"{requests / seconds:.1f} a second: {share:.1%} of the ideal {ideal:.1f}")
    print(f"The whole command took {used.ru_utime + used.ru_stime:.1f} CPU s")
    print(f"Target: {TARGET:.0%} over at least {FEWEST_REQUESTS:,} requests")
    return 0 if share >= TARGET and requests >= FEWEST_REQUESTS else 1


if __name__ == "__main__":
    sys.exit(main())
