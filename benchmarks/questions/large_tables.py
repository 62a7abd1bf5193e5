"""What `ask` costs on large tables, against DuckDB or a small table in the same run.

    python benchmarks/questions/large_tables.py FOLDER [--scale 0.1] [--only csv parquet sqlite]

FOLDER keeps the generated tables, so that a second run need not write them again. The server is
scripted, so this measures only CPU time and memory. Each question runs in a process of its own,
first with an empty cache and then again. Start-up is the CPU time of the same question on a
thousand rows, once the libraries are loaded; it includes starting the process that runs SQL.
"""

import argparse
import json
import os
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import duckdb
import psutil

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.llm_server import LLMServer

GROUPED = "SELECT city, sum(amount) FROM data GROUP BY city ORDER BY city"
RANKED = "SELECT city FROM data WHERE amount > 10 GROUP BY city ORDER BY avg(amount) DESC LIMIT 3"
TOP_ROWS = "SELECT name, amount FROM data ORDER BY amount DESC, name LIMIT 3"
SMALL = "SELECT sum(staff) FROM shop"
CASES = {
    "csv": ("csv", 10_000_000, GROUPED),
    "csv-50": ("csv", 50_000_000, GROUPED),
    "parquet": ("parquet", 10_000_000, RANKED),
    "parquet-rows": ("parquet", 10_000_000, TOP_ROWS),
    "sqlite": ("sqlite", 10_000_000, SMALL),
}
ROUNDS = {"csv": 1, "csv-50": 1, "parquet": 3, "parquet-rows": 3, "sqlite": 9}
FEW, REPEATS = 1000, 3


def timed(work):
    def seconds():
        kinds = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(used.ru_utime + used.ru_stime for used in kinds)

    start = seconds()
    result = work()
    return seconds() - start, result


def median_time(work, repeats=REPEATS):
    return statistics.median(timed(work)[0] for _ in range(repeats))


class Peak(threading.Thread):
    """The most memory that this process and its children hold together."""

    def __init__(self):
        super().__init__(daemon=True)
        self.bytes, self.done = 0, threading.Event()
        self.start()

    def run(self):
        own = psutil.Process()
        while not self.done.wait(0.1):
            with suppress(psutil.Error):
                held = sum(process.memory_info().rss for process in (own, *own.children()))
                self.bytes = max(self.bytes, held)


def measure(case, large, small):
    from tabthink import ask

    kind, _, sql = CASES[case]
    reply = {"request": {"do": "sql", "sql": sql}}
    with LLMServer(lambda asked: reply) as server, tempfile.TemporaryDirectory() as folder:

        def asking(path):
            run = tempfile.mkdtemp(dir=folder)
            return ask(
                path, "Which 3 sell most, over 10?", llm=server.llm(), table_tokens=0, run=run
            )

        def costs():
            os.environ["TABTHINK_CACHE"] = tempfile.mkdtemp(dir=folder)
            return [timed(partial(asking, path))[0] for path in (small, large, large)]

        asking(small)
        peak = Peak()
        rounds = [costs() for _ in range(ROUNDS[case])]
        start_up, first, again = map(statistics.median, zip(*rounds, strict=True))
        answer = asking(large)
        peak.done.set()
    found = {"case": case, "file_mb": large.stat().st_size >> 20, "start_up": start_up}
    if kind == "sqlite":
        found |= {"right": answer.answer == 12, "first": first, "again": again}
        return found | {"first_ratio": first / start_up, "again_ratio": again / start_up}
    with duckdb.connect() as database:
        database.execute(f"SET enable_progress_bar = false; CREATE VIEW data AS FROM '{large}'")
        alone, rows = timed(lambda: database.sql(sql).fetchall())
        if case != "csv-50":
            alone = median_time(lambda: database.sql(sql).fetchall())
    expected = [[round(float(c), 2) if not isinstance(c, str) else c for c in r] for r in rows]
    return found | {
        "right": answer.answer == [row if len(row) > 1 else row[0] for row in expected],
        "rows_behind": answer.matched,
        "duckdb": alone,
        "first": first - start_up,
        "again": again - start_up,
        "first_ratio": (first - start_up) / alone,
        "again_ratio": (again - start_up) / alone,
        "peak_gb": peak.bytes / 2**30,
    }


def write_table(folder, kind, rows):
    path, unfinished = folder / f"{rows}.{kind}", folder / f"partial.{kind}"
    if path.exists():
        return path
    unfinished.unlink(missing_ok=True)
    if kind == "sqlite":
        script = (
            "CREATE TABLE shop(name TEXT, staff INT); INSERT INTO shop VALUES ('a', 5), ('b', 7);"
        )
        script += (rows > FEW) * (
            "CREATE TABLE sale(id INTEGER PRIMARY KEY, city TEXT, amount REAL, note TEXT); "
            f"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT {rows}) "
            "INSERT INTO sale SELECT n, 'City ' || (n * 7919 % 500), n * 31 % 99700 / 100.0, "
            "printf('order %d %.60c', n, '.') FROM c"
        )
        with closing(sqlite3.connect(unfinished)) as database:
            database.executescript(script)
    else:
        table = (
            "SELECT 'customer ' || n AS name, 'City ' || hash(n) % 500 AS city, "
            f"(hash(n, 1) % 99700 / 100)::DECIMAL(9, 2) AS amount FROM range({rows}) t(n)"
        )
        duckdb.execute(f"SET enable_progress_bar = false; COPY ({table}) TO '{unfinished}'")
    return unfinished.rename(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="Of the numbers of rows.")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--measure", nargs=2, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for case in options.only:
        if options.measure:
            found = measure(case, *options.measure)
            print(json.dumps({k: round(v, 2) if type(v) is float else v for k, v in found.items()}))
            continue
        kind, rows, _ = CASES[case]
        sizes = (int(rows * options.scale), FEW)
        paths = [write_table(options.folder, kind, size) for size in sizes]
        command = [sys.executable, __file__, options.folder, "--only", case, "--measure", *paths]
        subprocess.run(command, check=True)
