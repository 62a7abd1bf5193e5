"""The CPU time of the checks beside that of the query, on a large DuckDB file.

    python benchmarks/questions/check_time.py [--rows 10000000]

Both are the least of three runs, in this process and in the one that runs SQL. The search for a
cut tie counts among the checks. Finding the rows behind an answer counts as neither.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import duckdb
import psutil

from tabthink.graph.ask.given import GivenSource
from tabthink.graph.ask.sources import open_source

SHOP = """
CREATE TABLE shop (id INTEGER PRIMARY KEY, town TEXT);
INSERT INTO shop SELECT i, 'Town ' || i % 40 FROM range(500) t(i);
CREATE TABLE opening AS SELECT i % 500 AS shop_id, i // 500 AS shift FROM range(1000) t(i);
CREATE TABLE sale AS SELECT i AS id, (hash(i) % 500)::INTEGER AS shop_id,
    ['tea', 'jam', 'oil', 'rye', 'cod'][1 + (hash(i + 1) % 5)::INTEGER] AS item,
    (hash(i + 2) % 10000 / 100)::DOUBLE AS amount,
    TIMESTAMP '2022-01-01' + to_seconds(i * 63072000 // {rows}) AS sold
FROM range({rows}) t(i);
"""
JOINED = "sale JOIN shop ON shop.id = shop_id"
QUERIES = {
    "A text filter": "SELECT sum(amount) FROM sale WHERE item = 'tea'",
    "Groups": "SELECT item, avg(amount) FROM sale GROUP BY item",
    "A ranking": "SELECT shop_id, sum(amount) FROM sale GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
    "A join": f"SELECT town, sum(amount) FROM {JOINED} GROUP BY town",
    "Months": "SELECT date_trunc('month', sold), sum(amount) FROM sale GROUP BY 1",
    "A range": "SELECT sum(amount) FROM sale WHERE sold >= '2023-01-01' AND sold < '2023-07-01'",
    "NOT IN": "SELECT count(*) FROM shop WHERE id NOT IN (SELECT shop_id FROM sale)",
    "Fault: repeats": "SELECT sum(amount) FROM sale JOIN opening USING (shop_id)",
    "Fault: last day": "SELECT sum(amount) FROM sale WHERE sold <= '2023-06-30'",
    "Fault: a number": "SELECT item, count(*) FROM sale WHERE amount > 77 GROUP BY item",
}
WORDS = "tea"


def cpu():
    children = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


def least(work):
    times = []
    for _ in range(3):
        before = cpu()
        work()
        times.append(cpu() - before)
    return min(times)


def measure(tables, sql):
    def checked():
        for table in (queried.table for queried in tables.tables.values()):
            table._values.clear()  # Each question is taken for the first.
        with patch("tabthink.tools.sql.selects.running.rows_behind", return_value=None):
            return tables.check(tables.run_sql(sql, by_model=True), WORDS)

    failed = [check.name for check in checked().checks if not check.passed]
    query = least(lambda: tables.select(sql))
    return query, least(checked) - query, failed


def main(rows, path):
    with duckdb.connect(path) as database:
        database.execute(SHOP.format(rows=rows))
    source, found = open_source(GivenSource(path), lambda event: None, today=None), []
    print("| Query | Its seconds | The checks' | Ratio | Failed |\n|---|---|---|---|---|")
    with source.without_llm(lambda event: None) as tables:
        for name, sql in QUERIES.items():
            query, checks, failed = measure(tables, sql)
            found.append((query, checks))
            ratio = checks / max(query, 0.01)
            print(f"| {name} | {query:.2f} | {checks:.2f} | {ratio:.1f} | {', '.join(failed)} |")
    query, checks = map(sum, zip(*found, strict=True))
    print(f"| All | {query:.2f} | {checks:.2f} | {checks / query:.1f} | |")
    print(f"\nMedian ratio: {statistics.median(c / max(q, 0.01) for q, c in found):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().rows, Path(folder) / "shop.duckdb")
