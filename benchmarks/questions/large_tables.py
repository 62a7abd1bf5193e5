"""What `ask` costs on large tables: ten million Parquet rows, and a million CSV rows.

    python benchmarks/questions/large_tables.py

The server is scripted, so this measures only CPU time, memory and bytes. Each case runs in a
process of its own. Start-up is the CPU time of the same question on a thousand rows, once the
libraries are loaded; it includes starting the process that runs written SQL.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.llm_server import LLMServer
from support.query_llm import request, where

GROUPED = "SELECT city, sum(amount) FROM data GROUP BY city ORDER BY city"
TOP = "SELECT city FROM data WHERE amount > 10 GROUP BY city ORDER BY avg(amount) DESC LIMIT 3"
CASES = {
    "grouped, typed": ("parquet", request("group", by="city", aggregate="sum", column="amount")),
    "grouped, SQL": ("parquet", {"request": {"do": "sql", "sql": GROUPED}}),
    "filtered and ranked, SQL": ("parquet", {"request": {"do": "sql", "sql": TOP}}),
    "one city, typed": ("csv", request("sum", where("city", "=", "city 17"), column="amount")),
}
ROWS = {"parquet": 10_000_000, "csv": 1_000_000}
FEW, REPEATS = 1000, 3


def usage(field):
    kinds = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return sum(getattr(resource.getrusage(kind), field) for kind in kinds)


def timed(work):
    start = usage("ru_utime") + usage("ru_stime")
    result = work()
    return usage("ru_utime") + usage("ru_stime") - start, result


def median_time(work, repeats):
    return statistics.median(timed(work)[0] for _ in range(repeats))


def measure(case, folder):
    from tabthink import ask

    kind, reply = CASES[case]
    large, small = (folder / f"{rows}.{kind}" for rows in (ROWS[kind], FEW))
    with LLMServer(lambda asked: reply) as server:

        def asking(path):
            run = tempfile.mkdtemp(dir=folder)
            return ask(
                path, "How much did each city buy?", llm=server.llm(), table_tokens=0, run=run
            )

        asking(small)
        start_up = median_time(lambda: asking(small), REPEATS)
        first, answer = timed(lambda: asking(large))
        again = [timed(lambda: asking(large))[0] for _ in range(REPEATS - 1) if kind == "parquet"]
        sent = len(json.dumps(server.requests[-1].body))
    peak = usage("ru_maxrss") / 2**20
    with duckdb.connect() as database:
        database.execute(f"CREATE VIEW data AS FROM '{large}'")
        alone = median_time(lambda: database.sql(answer.sql).fetchall(), REPEATS)
        expected = [
            row if len(row) > 1 else row[0]
            for row in map(list, database.sql(answer.sql).fetchall())
        ]
    ours = statistics.median([first, *again]) - start_up
    return {
        "case": f"{ROWS[kind]:,} {kind} rows: {case}",
        "right": expected in (answer.answer, [answer.answer]),
        "cpu_seconds": round(ours, 2),
        "start_up": round(start_up, 2),
        "duckdb_alone": round(alone, 2),
        "ratio": round(ours / alone, 1),
        "peak_gb": round(peak, 2),
        "request_bytes": sent,
    }


def write_tables(folder):
    for kind, rows in [*ROWS.items(), *((kind, FEW) for kind in ROWS)]:
        table = (
            "SELECT 'customer ' || n AS name, 'City ' || hash(n) % 500 AS city, "
            f"(hash(n, 1) % 997)::INT AS amount FROM range({rows}) t(n)"
        )
        duckdb.execute(f"COPY ({table}) TO '{folder}/{rows}.{kind}'")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]))))
    else:
        with tempfile.TemporaryDirectory() as folder:
            write_tables(folder)
            for case in CASES:
                subprocess.run([sys.executable, __file__, case, folder], check=True)
