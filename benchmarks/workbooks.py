"""How well real workbooks are read."""

import random
from pathlib import Path

SETS = ("hitab", "sstqa")
SEED = 25


def halves(folder: Path) -> dict[str, list[Path]]:
    """Each set's workbooks, shuffled by a fixed seed: half to develop on, and half set aside."""
    found: dict[str, list[Path]] = {"development": [], "set-aside": []}
    for name in SETS:
        books = sorted((folder / name / "tables").glob("*.xlsx"))
        random.Random(SEED).shuffle(books)
        found["development"] += sorted(books[: len(books) // 2])
        found["set-aside"] += sorted(books[len(books) // 2 :])
    return found
