"""What `ask` sends for a table of a thousand rows and for one of a million.

    python benchmarks/questions/million_rows.py

The server is scripted, so this measures only bytes and CPU time.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.llm_server import LLMServer
from support.query_llm import request, where
from tabthink import ask

QUESTION = "What is the total amount in city 17?"


def measure(rows, folder):
    row = pl.int_range(rows, eager=True)
    frame = pl.DataFrame(
        {
            "name": "customer " + row.cast(pl.String),
            "city": "City " + (row % 500).cast(pl.String),
            "amount": row % 997,
        }
    )
    frame.write_csv(folder / "table.csv")
    reply = request("sum", where("city", "=", "city 17"), column="amount")
    with LLMServer(lambda asked: reply) as server:
        start = time.process_time()
        answer = ask(folder / "table.csv", QUESTION, llm=server.llm(), run=folder / str(rows))
        return {
            "rows": rows,
            "right": answer.answer == frame.filter(city="City 17")["amount"].sum(),
            "status": answer.status,
            "calls": len(server.requests),
            "prompt_characters": sum(len(asked.prompt) for asked in server.requests),
            "request_bytes": sum(len(json.dumps(asked.body)) for asked in server.requests),
            "cpu_seconds": round(time.process_time() - start, 1),
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for rows in (1000, 1_000_000):
            print(json.dumps(measure(rows, Path(folder))))
