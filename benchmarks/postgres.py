"""What a question on a small table costs beside a large one, on a PostgreSQL server of its own.

python benchmarks/postgres.py [--rows N] [--repeats N]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.llm_server import LLMServer
from support.postgres import running_postgres
from support.query_llm import Reader
from tabthink import ask

SMALL = """
CREATE TABLE regions (id int PRIMARY KEY, name text, staff int);
INSERT INTO regions VALUES (1, 'North', 12), (2, 'South', 30);
"""
LARGE = """
CREATE UNLOGGED TABLE events AS
SELECT n AS id, 1 + n % 2 AS region, 'kind ' || n % 50 AS kind, (n % 997)::numeric / 4 AS amount
FROM generate_series(1, {}) AS n;
"""
QUESTION, QUERY = "How many staff has the North?", "SELECT staff FROM regions WHERE name = 'North'"


def cpu_seconds(server):
    """Ours, and that of the server's processes that have ended."""
    time.sleep(0.05)
    return time.process_time() + sum(server.cpu_times()[:4])


def main(postgres, llm, rows, repeats):
    urls = [postgres.create("alone", SMALL), postgres.create("beside", SMALL + LARGE.format(rows))]
    for database in ("alone", "beside"):
        postgres.execute("VACUUM ANALYZE", database)
    server = psutil.Process(int((postgres.folder / "data/postmaster.pid").read_text().split()[0]))

    def seconds(url, given):
        with tempfile.TemporaryDirectory() as folder:
            before = cpu_seconds(server)
            assert ask(url, llm=llm, run=Path(folder, "run"), **given).answer == 12
            return cpu_seconds(server) - before

    for name, given in [("Your own SQL", {"sql": QUERY}), ("A question", {"question": QUESTION})]:
        # The first round loads the libraries, and is left out.
        _, *rounds = [[seconds(url, given) for url in urls] for _ in range(repeats + 1)]
        alone, beside = map(median, zip(*rounds, strict=True))
        print(f"{name}: {alone:.3f} s alone, {beside:.3f} s beside. Ratio {beside / alone:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=21)
    arguments = parser.parse_args()
    writer = Reader({QUESTION: {"request": {"do": "sql", "sql": QUERY}}})
    with running_postgres() as started, LLMServer(writer) as scripted:
        main(started, scripted.llm(), arguments.rows, arguments.repeats)
