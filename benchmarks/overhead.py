"""What the graph, DuckDB and the traces add to the pool's inference and the neighbour search.

python benchmarks/overhead.py [--preset NAME]
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

from scale import table

from tabthink.api.fit import FitInput, fit
from tabthink.graph.fit.model import load_model
from tabthink.graph.fit.settings import FitSettings
from tabthink.graph.predict.batches import BatchReader
from tabthink.graph.predict.job import JobSettings, run_job

TRAINING_ROWS, NEW_ROWS = 5_000, 50_000


def ignore(*_):
    pass


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main(folder, preset):
    fit(
        FitInput(table(folder, TRAINING_ROWS), "label"),
        folder / "model",
        FitSettings(preset),
        ignore,
    )
    model = load_model(folder / "model")
    reader = BatchReader(model, table(folder, NEW_ROWS, 1), ignore)
    # Read beforehand, so that parsing the file counts on neither side.
    batches = list(reader.batches())
    reader.batches = lambda limit: iter(batches[:1] if limit else batches)

    def job(name, limit=None):
        settings = JobSettings(run=folder / name, limit=limit, jobs=1)
        asyncio.run(run_job(reader, settings, ignore, ignore))

    job("warm-up", limit=1)
    features = [batch.queries.features for batch in batches]
    timings = [
        (
            cpu_seconds(lambda: [model.pool.predict(each) for each in features]),
            cpu_seconds(lambda: [model.search.find(each, 10) for each in features]),
            cpu_seconds(lambda attempt=attempt: job(f"run-{attempt}")),
        )
        for attempt in range(3)
    ]
    pool, search, whole = map(min, zip(*timings, strict=True))
    size = sum(path.stat().st_size for path in (folder / "run-0" / "parts").iterdir())
    print(f"{NEW_ROWS:,} rows, CPU s: pool {pool:.2f}, search {search:.2f}, whole job {whole:.2f}")
    print(f"The graph, DuckDB and the traces add {whole / (pool + search) - 1:.0%}.")
    print(f"{NEW_ROWS / whole:,.0f} rows a CPU second; {size / NEW_ROWS:.0f} bytes a row.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="default")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().preset)
