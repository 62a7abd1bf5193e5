"""What `ask --sql` costs on a three-row file, against another installation's `tabthink`.

python benchmarks/start_up.py OTHER_TABTHINK [--repeats N]
"""

import argparse
import json
import os
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path
from statistics import median

QUERY = "SELECT city, sum(amount) FROM sales GROUP BY city ORDER BY city"


def seconds(program, table):
    """CPU time, with that of the process which runs the SQL, and time by the clock."""
    before, started = os.times(), time.perf_counter()
    command = [program, "ask", table, "--sql", QUERY, "--json"]
    done = subprocess.run(command, check=True, capture_output=True)
    after, clock = os.times(), time.perf_counter() - started
    assert json.loads(done.stdout)["answer"] == [["Oslo", 6], ["Rome", 2]]
    return sum(after[2:4]) - sum(before[2:4]), clock


def main(other, repeats, folder):
    table = folder / "sales.csv"
    table.write_text("city,amount\nOslo,1\nRome,2\nOslo,5\n")
    programs = [Path(sysconfig.get_path("scripts")) / "tabthink", other]
    # The first round fills the caches, and is left out.
    _, *rounds = [[seconds(program, table) for program in programs] for _ in range(repeats + 1)]
    for at, measure in enumerate(["CPU", "Clock"]):
        ours, theirs = (median(pair[side][at] for pair in rounds) for side in (0, 1))
        print(f"{measure}: {ours:.2f} s, against {theirs:.2f} s. Ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="The other installation's tabthink program.")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(arguments.other, arguments.repeats, Path(temporary))
