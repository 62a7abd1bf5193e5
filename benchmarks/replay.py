"""What replaying a saved review costs, against its bare queries plus tabthink's start-up.

python benchmarks/replay.py DATABASE.sqlite REVIEW.toml --today 2023-07-01

The bare queries run with no check. Start-up is `ask --sql "SELECT 1"` on the same file.
"""

import argparse
import asyncio
import os
import subprocess
import sysconfig
import tempfile
import time
import tomllib
from datetime import date
from pathlib import Path
from statistics import median

import psutil

from tabthink.agents.questions.settings import AskSettings
from tabthink.graph.ask.given import GivenSource
from tabthink.graph.ask.run import AskRun

TABTHINK = Path(sysconfig.get_path("scripts")) / "tabthink"


def command_seconds(*arguments: object) -> tuple[float, float]:
    """By the clock, and CPU time with that of the process which runs the SQL."""
    before, started = os.times(), time.perf_counter()
    subprocess.run([TABTHINK, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])


async def query_seconds(database: Path, review: str, today: date) -> tuple[float, float]:
    saved = tomllib.loads(review)["question"]
    queries = [part["sql"] for q in saved for part in q.get("part", [q]) if "sql" in part]
    async with AskRun.open(GivenSource(database), AskSettings(today=today), print) as run:
        tables = await run.tables()
        tables.select("SELECT 1")
        started, cpu = time.perf_counter(), cpu_seconds()
        for sql in queries:
            tables.select(sql)
        return time.perf_counter() - started, cpu_seconds() - cpu


def cpu_seconds() -> float:
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [own, *own.children()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path)
    parser.add_argument("review", type=Path)
    parser.add_argument("--today", type=date.fromisoformat, required=True)
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    review = given.review.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        replay = ("report", given.database, "--questions", given.review, "--today", given.today)
        jobs = {
            "Replay as a page": lambda: command_seconds(*replay, "--out", f"{folder}/a.html"),
            "Replay as a workbook": lambda: command_seconds(*replay, "--out", f"{folder}/a.xlsx"),
            "Start-up": lambda: command_seconds("ask", given.database, "--sql", "SELECT 1"),
            "Queries": lambda: asyncio.run(query_seconds(given.database, review, given.today)),
        }
        # The first round fills the caches, and is left out.
        _, *rounds = [{name: job() for name, job in jobs.items()} for _ in range(given.repeats + 1)]
    for at, measure in enumerate(["Clock", "CPU"]):
        taken = {name: median(each[name][at] for each in rounds) for name in jobs}
        floor = taken["Start-up"] + taken["Queries"]
        for name, seconds in taken.items():
            print(f"{measure:5}  {name:20}  {seconds:5.2f} s  {seconds / floor:4.2f} times")


if __name__ == "__main__":
    main()
