"""Fit `default` on a made-up table with almost no noise, with and without longer training.

python benchmarks/low_noise.py
"""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from tabthink import TabThinkRegressor
from tabthink.tools.pool.presets import PRESETS


def table(rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Smooth pieces, of which a category and a threshold choose one."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.uniform(-2, 2, (rows, 6)), columns=list("abcdef"))
    x["kind"] = rng.choice(["p", "q", "r"], rows)
    pieces = [x.a * x.b + x.c, 3 * np.sin(x.a) - x.d**2, np.where(x.e > 0, 2 * x.b, x.c - 1)]
    y = np.select([x.kind == kind for kind in "pqr"], pieces)
    return x, y + 0.01 * rng.normal(size=rows)


def main() -> None:
    (x, y), (new, truth), default = table(5000, 0), table(5000, 1), PRESETS["default"]
    TabThinkRegressor(n_jobs=1).fit(x[:40], y[:40])  # Pays for the imports.
    for name, lengthenings in (("without", 0), ("with", default.lengthenings)):
        PRESETS["default"] = replace(default, lengthenings=lengthenings)
        started = time.process_time()
        model = TabThinkRegressor(n_jobs=1).fit(x, y)
        seconds = time.process_time() - started
        error = np.sqrt(np.mean((model.predict(new) - truth) ** 2))
        print(f"{name}: RMSE {error:.4f}, fit {seconds:.0f} CPU s", flush=True)


if __name__ == "__main__":
    main()
